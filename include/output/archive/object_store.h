/*
 * Where an archive's objects are kept: a directory, or a bucket. A store knows nothing of what
 * they hold. It never replaces or deletes one, and never blocks the loop.
 *
 * A key is relative to the stream's URL and has no leading '/'. Those that the archive makes have
 * only letters, digits and "/-_.". A listing may hold any other, since others can write there too.
 *
 * Any number of requests may be under way. The stream's `timeout` bounds each step of one. Its
 * callback runs exactly once, after the call has returned, unless the store is closed first, and
 * may call any function of the store, `close` included. Arguments need last only for the call.
 */
#pragma once

#include <uv.h>

#include "base/buf.h"
#include "config/stream_config.h"
#include "core/verdict.h"
#include "output/archive/notation.h"

enum {
    /* A put may take so many times `timeout`: to read a token, trade it for keys, and upload. */
    OBJECT_MAX_TIMEOUTS = 3,
};

enum object_outcome {
    OBJECT_DONE,    /* stored for good, read whole, or listed */
    OBJECT_EXISTS,  /* put: the key is taken, and nothing was changed */
    OBJECT_MISSING, /* get: there is no such key. A missing bucket is OBJECT_FAILED */
    OBJECT_TOO_BIG, /* get: it has more than `max_bytes` */
    OBJECT_FAILED,  /* `verdict` says why. A put may have stored the object all the same */
};

/* It lasts, with all that it points to, until the callback returns. */
struct object_reply {
    enum object_outcome outcome;

    /*
     * `status`, and `reply` if attempts.log wants it, whatever the outcome. For OBJECT_FAILED also
     * `kind`, `reason` and `retry_after_ms`. The caller fills in `duration_ms` and `request`.
     */
    struct verdict verdict;

    struct bytes body; /* get */

    /* list: in the order of strcmp. With `has_more` there is at least one. */
    const char *const *keys;
    size_t key_count;
    bool has_more;
};

typedef void object_done_fn(void *context, const struct object_reply *reply);

struct object_put {
    const char *key;
    const char *content_type;
    struct buf body;      /* the store takes it over, and frees it */
    struct sha256 sha256; /* of `body` */
};

struct object_range {
    const char *prefix; /* of the keys. It may be empty, and need not end at a '/' */
    const char *after;  /* only greater keys. It may be empty, and need not exist */
    size_t limit;       /* at least 1. A store may give fewer, and set `has_more` */
};

/* The first member of each store's own struct. Its `open` fills it in. */
struct object_store {
    const struct object_store_type *type;
};

struct object_store_type {
    /* Touches no network or disk and holds no descriptor. `stream` lasts until `close` returns. */
    struct object_store *(*open)(uv_loop_t *loop, const struct stream_config *stream);

    /*
     * Stores the object whole or not at all, and only if its key is free. Of several puts of one
     * key, from any machines, at most one is OBJECT_DONE. Every later get and list sees the object.
     */
    void (*put)(struct object_store *store, struct object_put put, object_done_fn *done,
                void *context);
    void (*get)(struct object_store *store, const char *key, size_t max_bytes, object_done_fn *done,
                void *context);
    void (*list)(struct object_store *store, struct object_range range, object_done_fn *done,
                 void *context);

    /* As output_disconnect and output_close. A closed store does not keep the loop running. */
    void (*disconnect)(struct object_store *store);
    void (*close)(struct object_store *store);
};
