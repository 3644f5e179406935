/*
 * A source's streams, by id and by name. A stream lives while it is sent, and for as long after
 * that as a worker or a query retains it.
 */
#pragma once

#include "source/stream.h"

/* What a relay did in all. `passes` is that of the stream with the most. */
struct totals {
    int64_t passes, delivered, failed, dead;
};

void totals_add(struct totals *totals, const struct tally *tally);

/* A zeroed one is empty. */
struct stream_registry {
    struct stream **sent; /* in the order in which they were added */
    size_t count;

    /* Private */
    struct stream **by_id;
    size_t id_capacity;
    void *by_name;        /* a tree of search.h */
    struct totals totals; /* of the streams that have been freed */
};

/* Frees all streams, which nothing may retain any more, and returns their totals. */
struct totals stream_registry_free(struct stream_registry *registry);

/* NULL unless a stream with that id is sent. */
struct stream *stream_registry_by_id(const struct stream_registry *registry, int64_t id);

/* This one also finds a stream that is no longer sent, for as long as it lives. */
struct stream *stream_registry_by_name(const struct stream_registry *registry, const char *name);

/*
 * Adds the stream that the settings name, or gives it these settings and this id. It must have no
 * worker.
 */
struct stream *stream_registry_put(struct stream_registry *registry, int64_t id,
                                   const struct stream_config *settings);

/* Stops sending the stream, which may free it. It must have no worker. */
void stream_registry_remove(struct stream_registry *registry, struct stream *stream);

/*
 * An endpoint's stream, without settings and with one reference. The registry neither lists nor
 * finds it: source/endpoint_cache.h does.
 */
struct stream *stream_registry_new_endpoint(int64_t number, const char *id);

struct stream *stream_retain(struct stream *stream);
void stream_release(struct stream_registry *registry, struct stream *stream);

/* Of the streams that are sent. The caller frees `ids` and `names->items`. `names` may be NULL. */
void stream_registry_list_enabled(const struct stream_registry *registry, struct text_list *names,
                                  struct i64_vec *ids);

/* Links the metrics of the streams that are sent. The list lasts until the registry changes. */
struct stream_metrics *stream_registry_link_metrics(const struct stream_registry *registry);
