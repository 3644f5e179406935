/* Reads `filter.match`, `template`, and the keys that take placeholders, such as `kafka.topic`. */
#pragma once

#include "config/scope.h"

/* Call it after scope_read and collections_read_headers. */
bool shaping_read(struct scope *scope, struct stream_config *stream);
