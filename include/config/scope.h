/* A part of the file that has one set of keys: the top level, `defaults`, a stream or a type. */
#pragma once

#include <openssl/evp.h>

#include "config/keys.h"
#include "config/tree.h"

/* What the file says about one key. Either may be NULL; neither is blank or null. */
struct layers {
    const struct node_entry *own;
    const struct node_entry *inherited; /* from `defaults`, unless cancelled or replaced */
};

struct scope {
    struct reader *reader;
    const struct keys *keys;
    bool of_stream;
    struct endpoint_type *type; /* if this is an entry of `endpoints.types`, else NULL */
    const char *name;           /* such as "streams.NAME" or "defaults"; "" for the top */
    void *target;               /* struct stream_config or struct config */
    struct arena *kept;         /* owns the texts and lists that `target` points to */
    struct layers root;
    struct layers *layers; /* one for each key; filled in by scope_read */
    EVP_MD_CTX *digest;    /* of a stream: every value that was read, to tell whether it changed */
};

void scope_free(struct scope *scope);

/* Whether `key` is one of this scope's keys. */
bool scope_has(const struct scope *scope, const struct key *key);

/* `own` if there is one, else `inherited`, else NULL. */
const struct node_entry *layers_deciding(struct layers layers);

struct layers *scope_layers_of(const struct scope *scope, const struct key *key);
struct layers scope_layers(const struct scope *scope, const char *path);

/* The entry that decides a key, or NULL if the key has its default. */
const struct node_entry *scope_given(const struct scope *scope, const char *path);

/* "streams.NAME.path", for a message. */
const char *scope_label(const struct scope *scope, const char *path);

/* Adds a setting to the stream's digest. Whatever changes how the stream behaves must go here. */
void scope_digest(struct scope *scope, const char *path, struct bytes value);
