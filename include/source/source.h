/*
 * A source is one database that a relay serves, with its connections, heartbeat, polls, workers and
 * maintenance. This module opens those parts and connects their callbacks. A process may hold
 * several sources, which then share one budget.
 */
#pragma once

#include "core/problems.h"
#include "source/budget.h"
#include "source/stream_registry.h"

struct source_setup {
    uv_loop_t *loop;
    struct config *config;                  /* the first one */
    const struct database_config *database; /* must outlive the source, like the next */
    const char *node;                       /* its name in a Citus cluster, for the log; or NULL */
    struct budget *budget;
    struct text_list only; /* names of the streams to send; none: all */
    int64_t max_passes;    /* 0: no bound */
    bool is_job;           /* it fails, rather than wait for someone to repair its set-up */
    bool is_observed;      /* someone may read the metrics */

    /* None is called from within a call of this module. */
    void *context;
    void (*started)(void *context);      /* it is ready, for the first time */
    void (*disconnected)(void *context); /* it cannot reach the database, and keeps trying */
    void (*failed)(void *context, const struct error *error); /* it cannot go on; stop it */
    void (*reloaded)(void *context, struct config *config);   /* a proposed file is in force */
    void (*reload_refused)(void *context, struct config *config, const struct error *why);
};

struct source;

struct source *source_open(const struct source_setup *setup);

/* Closes at once, even if it still holds leases. */
struct totals source_close(struct source *source);

/* Has a newer file put into force, as soon as the database can be reached. It is retained. */
void source_propose(struct source *source, struct config *config);

/* The configuration in force. */
struct config *source_config(const struct source *source);

/* The same, but NULL while a newer one waits, and once the source is stopping. */
struct config *source_settled_config(const struct source *source);

/*
 * Replaces source_settled_config at once by one with newer secrets. It is not registered, since
 * that would undo what `migrate` or another relay has registered meanwhile. But if a filter, a
 * limit or a URL has changed too, or no configuration is settled, it is proposed like a newer file.
 */
void source_refresh(struct source *source, struct config *config);

struct source_status {
    bool is_connected;
    bool cannot_write;  /* it is connected, but the database refuses its writes */
    bool is_registered; /* the database has taken a file of this relay's */
    bool is_ready;      /* ... and its last heartbeat, and it is not stopping */
    bool is_listening;  /* notifications are known to arrive */
    bool has_maintenance;
    bool has_leases;
    bool has_made_passes; /* max_passes of every stream */
    size_t streams, open_breakers, paused;
    size_t workers; /* after source_stop: those that still hold something */
};

/* It takes time for each worker, and none for an idle stream. */
struct source_status source_status(const struct source *source);

/* For the admin listener. They last until the loop's next turn. */
struct stream_metrics *source_stream_metrics(const struct source *source);
const struct stream_metrics *source_endpoint_metrics(const struct source *source); /* by type */
const struct source_gauges *source_gauges(const struct source *source);
const struct problems *source_problems(const struct source *source);

/* Whether nothing is left to deliver. The answer takes a query, so call it until it is true. */
bool source_is_drained(struct source *source);

/* Has the workers finish what is in flight and hand back the rest. Then the relay signs off. */
void source_stop(struct source *source);

/* After source_stop: hands back the requests in flight too. */
void source_abandon(struct source *source);

/* After source_stop, call it until it is true: nothing is held, and the relay has signed off. */
bool source_finish_stopping(struct source *source);
