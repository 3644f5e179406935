/* Compression of request bodies. */
#pragma once

#include "base/buf.h"

/* Replaces `body` by its gzip form. Safe on any thread. */
void gzip_compress(struct buf *body);
