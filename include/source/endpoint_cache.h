/*
 * The endpoints that a relay knows of, by number: those that have work, and a bounded number that
 * had some lately. Keeping those saves reading a row, and fetching an OAuth2 token, for each event.
 */
#pragma once

#include "source/stream_registry.h"

/* Endpoints wait for a worker in separate lines, so that backlogs do not delay a new event. */
enum endpoint_line {
    ENDPOINT_LINE_NEW,     /* an event has just come */
    ENDPOINT_LINE_BACKLOG, /* retries, and what a start or a sweep has found */
    ENDPOINT_LINE_CROWDED, /* its tenant has very many busy endpoints */
    ENDPOINT_LINE_FAILING,
    ENDPOINT_LINES
};

enum endpoint_state {
    ENDPOINT_IDLE,      /* it has nothing to do before its timer, if it has one */
    ENDPOINT_WAITING,   /* in its line */
    ENDPOINT_ADMITTED,  /* it counts against its line's limit, and has a worker or is being read */
    ENDPOINT_CONNECTED, /* its worker is kept only for its open connections */
};

struct endpoint {
    int64_t number;

    /* For source/endpoint_loader.h */
    struct stream *stream; /* NULL: never read. It has no settings if it cannot be sent to. */
    int64_t version;       /* of the row that was read last; 0: read the row again */
    int64_t expires_at_ms; /* when an earlier secret stops signing, or NEVER */
    bool is_stale;         /* its state may have changed since the last read began */
    bool is_being_read;

    /* For source/endpoints.h */
    enum endpoint_state state;
    enum endpoint_line line;
    enum endpoint_line best_line; /* the best that it may join, given its last results */
    TAILQ_ENTRY(endpoint) link;
    int64_t admitted_at_ms;
    int64_t first_fresh;      /* the lowest position that no worker has been told of; 0: none */
    struct timer *wake_timer; /* or NULL */
    struct endpoints *endpoints;

    /* Private */
    TAILQ_ENTRY(endpoint) cached; /* while it is idle and has a stream */
    int64_t cached_at_ms;
    size_t row_bytes, cached_bytes;
};

TAILQ_HEAD(endpoint_list, endpoint);

struct endpoint_cache {
    struct stream_registry *streams;

    /* Private */
    void *by_number; /* a tree of search.h */
    struct endpoint_list idle;
    size_t idle_bytes;
};

void endpoint_cache_init(struct endpoint_cache *cache, struct stream_registry *streams);

/* No endpoint may have a worker any more. */
void endpoint_cache_free(struct endpoint_cache *cache);

/* NULL if it is not known. */
struct endpoint *endpoint_cache_find(const struct endpoint_cache *cache, int64_t number);

/* One that is not known is added as idle and stale. Follow it with one of the next two calls. */
struct endpoint *endpoint_cache_get(struct endpoint_cache *cache, int64_t number);

/* An endpoint that is in use is never evicted. One that is released may be freed at once. */
void endpoint_cache_use(struct endpoint_cache *cache, struct endpoint *endpoint);
void endpoint_cache_release(struct endpoint_cache *cache, struct endpoint *endpoint);

/*
 * Frees the endpoints that have been idle longest, until the cache is within its limits of size and
 * age. One that has a `wake_timer` loses its settings and keeps the timer.
 */
void endpoint_cache_evict(struct endpoint_cache *cache, int64_t now_ms);

/* `visit` must not add or free one. */
void endpoint_cache_each(const struct endpoint_cache *cache,
                         void (*visit)(struct endpoint *endpoint, void *context), void *context);

static inline struct worker *endpoint_worker(const struct endpoint *endpoint)
{
    return endpoint->stream ? endpoint->stream->worker : NULL;
}

static inline bool endpoint_is_usable(const struct endpoint *endpoint)
{
    return endpoint->stream && endpoint->stream->settings;
}
