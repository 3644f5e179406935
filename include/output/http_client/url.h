/* A URL in parts. Only `scheme` and `authority` may be shown: any other can hold a token. */
#pragma once

#include "base/buf.h"
#include "base/secret.h"

struct url_parts {
    struct buf scheme;
    struct buf authority;          /* as the Host header has it */
    struct buf username, password; /* decoded */
    struct buf path, query;        /* percent-encoded */
};

/* A URL that does not parse gives empty parts, and requests to it fail. */
struct url_parts url_parse(struct secret url);
void url_free(struct url_parts *parts);

/* The URL without user name and password. The caller frees it. */
char *url_join(const struct url_parts *parts);

/* Appends that URL with `more`, such as "/orders/7?notify=1", after its own path and query. */
void url_add_extended(struct buf *out, const struct url_parts *parts, struct bytes more);
