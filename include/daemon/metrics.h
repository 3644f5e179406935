/* What a running relay knows about itself, as text. A scrape reads memory and runs no query. */
#pragma once

#include "base/buf.h"
#include "core/problems.h"
#include "source/stream_metrics.h"

/* One database: the file's, or a node of its Citus cluster. */
struct node_metrics {
    const char *name; /* NULL without Citus */
    struct stream_metrics *streams;
    const struct stream_metrics *unsent_streams; /* see struct source_gauges */
    const struct stream_metrics *endpoint_types;
    const struct problems *problems;
    bool starting;     /* the first attempt to serve it has no result yet */
    bool ready;        /* registered, connected and able to write */
    bool database_up;  /* connected and able to write */
    bool cannot_write; /* it has that problem */
    bool listening;    /* notifications are known to arrive */
    struct database_gauges database;
};

struct metrics {
    const struct node_metrics *nodes; /* at least one; the first is the file's own database */
    size_t node_count;
    bool stopping;
    bool notify_off; /* database.notify is false, so none are expected */
    bool reload_failed;
    double started_unix_s;
};

/* A node that is away delays only its own events, so one that is served is enough. */
bool metrics_are_ready(const struct metrics *metrics);

/* Append Prometheus text, and the JSON of /status. */
void metrics_render(const struct metrics *metrics, struct buf *out);
void metrics_render_status(const struct metrics *metrics, struct buf *out);
