/* A URL in parts. Only `scheme` and `authority` may be shown: any other can hold a token. */
#pragma once

#include "base/buf.h"
#include "base/secret.h"

struct endpoint {
    struct buf scheme;
    struct buf authority;          /* as the Host header has it */
    struct buf username, password; /* decoded */
    struct buf path, query;        /* percent-encoded */
};

/* A URL that does not parse gives empty parts, and requests to it fail. */
struct endpoint endpoint_parse(struct secret url);
void endpoint_free(struct endpoint *endpoint);

/* The URL without user name and password. The caller frees it. */
char *endpoint_url(const struct endpoint *endpoint);
