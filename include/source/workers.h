/*
 * The workers of a source. A stream has one only while there is something to do or to watch, so an
 * idle stream costs no time, no descriptor and little memory.
 *
 * This rests on one rule: every fresh delivery of a stream without a worker is still ahead of the
 * poller's cursor (see core/scan_cursor.h). So a new worker starts from a copy of that cursor, and
 * a worker is closed only when it has claimed all that it was told of.
 *
 * The workers of endpoints are here too, but source/endpoints.h decides when they open and close.
 */
#pragma once

#include "source/stream_registry.h"
#include "source/worker.h"

struct workers_setup {
    struct worker_shared shared; /* but for its combiners, context and callbacks */
    struct stream_registry *streams;

    void *context;
    void (*claimed)(void *context, const struct claim_result *result);
    void (*needs_state)(void *context); /* a state poll should go out soon */

    /* As in struct worker_shared, for the workers of endpoints. */
    void (*endpoint_outdated)(void *context, struct worker *worker);
    void (*endpoint_idle)(void *context, struct worker *worker);
};

struct workers;

struct workers *workers_open(const struct workers_setup *setup);

/* After the database is closed. Whatever the workers hold stays leased. */
void workers_close(struct workers *workers);

/* Whether every stream must keep its worker, as with very few streams or --max-passes. */
bool workers_are_pinned(const struct workers *workers);

/* With very few streams, a claim for each costs less than asking first which has work. */
bool workers_claim_without_poll(const struct workers *workers);

/* With endpoints the relay always polls first, since only a poll tells which one has work. */
void workers_serve_endpoints(struct workers *workers, bool has_endpoints);

/* For endpoints: the stream's worker, which is opened if there is none; and closing an idle one. */
struct worker *workers_provide(struct workers *workers, struct stream *stream,
                               const struct scan_cursor *cursor);
void workers_drop(struct workers *workers, struct worker *worker);

/* Gives the stream a worker, if it has none, that scans from zero once it knows the state. */
void workers_start(struct workers *workers, struct stream *stream);

/* Retires the stream's worker, if it has one. See worker_retire. */
void workers_retire(struct stream *stream, bool replaced);

/* Retires every worker, and opens none from now on. */
void workers_stop(struct workers *workers);

/* After workers_stop: hands back the requests in flight. */
void workers_abandon(struct workers *workers);

/* What a scan of the queue has found. */
enum arrivals_kind {
    ARRIVALS_NEW,     /* rows that came since the last poll */
    ARRIVALS_BACKLOG, /* a poll from zero: a new worker must first check max_pending */
    ARRIVALS_SWEPT,   /* a scan of the whole queue: a worker's own cursor goes back too */
};

/* Has these streams claim. `cursor` is the poller's. */
void workers_found(struct workers *workers, const struct arrivals *arrivals,
                   enum arrivals_kind kind, const struct scan_cursor *cursor);

/* Lists the file's streams that have a worker, and where each worker's next scan starts. */
void workers_list_for_state_poll(struct workers *workers, struct i64_vec *streams,
                                 struct i64_vec *cursors);

/* One row of a state poll. A worker that `must_wait` is not told, unless it is active already. */
void workers_state_polled(struct workers *workers, struct stream *stream,
                          const struct polled_stream *polled, bool must_wait,
                          const struct scan_cursor *cursor);

/* Each tells every pump. All but workers_fence let it take its next step too. */
void workers_nudge(struct workers *workers);
void workers_fence(struct workers *workers);
void workers_rescan(struct workers *workers);
void workers_drive(struct workers *workers);

/* The numbers of the leases that they hold. Returns the highest number ever used. */
int64_t workers_list_leases(const struct workers *workers, struct i64_vec *held);

struct workers_status {
    size_t count;
    size_t open_breakers, paused; /* among the file's streams */
    bool have_leases;
    bool are_idle;     /* each knows its stream's state, and holds nothing */
    bool are_finished; /* each of the file's streams has made its passes */
};

struct workers_status workers_status(const struct workers *workers);
