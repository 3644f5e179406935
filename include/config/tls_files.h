/* Checks the content of a stream's TLS files. Call it after scope_read, which has read them. */
#pragma once

#include "config/scope.h"

/*
 * Keeps the client's certificate and key in the stream, and warns of files with which no handshake
 * can succeed. That is no error, since one stream's certificate must not keep the others from
 * starting. In a running relay, such a certificate does not replace one that works.
 */
bool tls_files_read(struct scope *scope, struct stream_config *stream);
