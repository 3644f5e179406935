/*
 * Reads one scope, the top of the file or a stream, by the table of keys: refuses unknown keys,
 * lays the stream over `defaults`, and stores each value or its default.
 */
#pragma once

#include "config/keys.h"
#include "config/tree.h"

/* What the file says about one key. Either may be NULL; neither is blank or null. */
struct layers {
    const struct node_entry *own;
    const struct node_entry *inherited; /* from `defaults`, unless cancelled or replaced */
};

struct scope {
    struct source *source;
    const struct keys *keys;
    bool of_stream;
    const char *name;                   /* "streams.NAME", "defaults", or "" for the top */
    void *target;                       /* struct stream_config or struct config */
    const struct format *const *format; /* where the target keeps its format, if it has one */
    struct layers root;
    struct layers *layers; /* one for each key; filled in by scope_read */
    struct buf digest;     /* every value that was read, for telling whether a stream changed */
};

/* Reads every key but the custom ones. Free `digest` afterwards. */
bool scope_read(struct scope *scope);

struct layers scope_layers(const struct scope *scope, const char *path);

/* The entry that decides a key, or NULL if the key has its default. */
const struct node_entry *scope_given(const struct scope *scope, const char *path);

/* "streams.NAME.path", for a message. */
const char *scope_label(const struct scope *scope, const char *path);
