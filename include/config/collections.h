/*
 * Reads a stream's KEY_CUSTOM keys, such as `redact` and `http.headers`, whose entries the user
 * names. Call these functions after scope_read.
 */
#pragma once

#include "config/scope.h"

/* One entry of a merged mapping. */
struct member {
    const struct node_entry *entry;
    bool inherited;
};

struct members {
    struct member *items;
    size_t count;
};

/* Merges a stream's mapping with that of `defaults`. Names are compared ignoring case. */
bool collections_merge(struct scope *scope, const char *path, struct members *merged);

/* `http.headers`, and `auth.form` */
bool collections_read_headers(struct scope *scope, struct http_config *http);
bool collections_read_form(struct scope *scope, struct auth_config *auth);

/* Each KEY_PROPERTIES of the stream's output. */
bool collections_read_properties(struct scope *scope, struct stream_config *stream);

/* `keep` and `redact` */
bool collections_read_redaction(struct scope *scope, struct stream_config *stream);
