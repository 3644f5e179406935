/*
 * Does what a pump says, for one stream under one set of settings: runs its queries, sends its
 * requests, wakes it on time, and tells it how each went. source/workers.h opens and closes
 * workers.
 */
#pragma once

#include "core/attempt_log.h"
#include "source/budget.h"
#include "source/combiner.h"
#include "source/heartbeat_sender.h"
#include "source/stream.h"

/* What all the workers of a source share. */
struct worker_shared {
    uv_loop_t *loop;
    struct db_client *database;
    struct heartbeat_sender *heartbeat;
    struct budget *budget;
    /* Both are opened with worker_combiner_calls. The second is for endpoints with a backlog. */
    struct combiner *combiner, *bulk_combiner;
    int64_t poll_interval_ms, max_passes;
    bool measures_lag; /* it costs a little for each event */
    int64_t last_lease, last_settlement;

    void *context;
    void (*claimed)(void *context, const struct claim_result *result);
    void (*handed_back)(void *context); /* a retired worker has settled something */
    void (*outdated)(void *context, struct worker *worker); /* a claim was CLAIM_OUTDATED */
    /* The worker holds no lease and has nothing under way. The callback may close it. */
    void (*idle)(void *context, struct worker *worker);
};

enum worker_state {
    WORKER_STARTING, /* it claims nothing until it is told the stream's state */
    WORKER_ACTIVE,
    WORKER_RETIRED, /* it finishes what is in flight, and hands back the rest */
};

struct worker {
    struct stream *stream;
    struct pump *pump;
    enum worker_state state;

    /* For source/workers.h */
    TAILQ_ENTRY(worker) link;
    bool is_in_state_poll; /* a state poll has asked about it */
    bool needs_watching;   /* the stream is stopped or failing, or has waiting deliveries */

    /* Private */
    struct worker_shared *shared;
    int64_t stream_id;
    const struct stream_config *settings;
    struct sender *sender; /* NULL after worker_abandon */
    struct budget_client budget;
    struct timer *timer;
    LIST_HEAD(, pending_op) pending;
    struct attempt_log attempts;
    const struct settlement *settlement;          /* the one under way */
    const struct attempt_batch *settled_attempts; /* those that go with it, or NULL */
    int64_t accepted_at_ms;                       /* when a request was last accepted, or 0 */
    int64_t last_reply_us;                        /* how long the last request took, or 0 */
    int64_t backlog_events; /* claimed since a claim last left nothing behind */
    bool claims_in_bulk;    /* the last claim was large, so the next may be */
    bool has_audit_events;  /* FETCH_PLAIN has missed some events, so it is not tried again */
};

extern const struct combiner_calls worker_combiner_calls;

/* Makes it the stream's worker, with the stream's present settings and a copy of the cursor. */
struct worker *worker_open(struct worker_shared *shared, struct stream *stream,
                           const struct scan_cursor *cursor);

/* It must be idle, or the database closed. */
void worker_close(struct worker *worker);

/* Call it after telling the pump anything. The worker may be gone after it. */
void worker_drive(struct worker *worker);

/* Tells the pump, and ends WORKER_STARTING. */
void worker_set_stream_state(struct worker *worker, const struct stream_state *state);

/* It is no longer the stream's worker. If it is `replaced`, it leaves the breaker to the next. */
void worker_retire(struct worker *worker, bool replaced);

/* Has a retired worker hand back its requests in flight too. */
void worker_abandon(struct worker *worker);

/* Whether closing an idle worker would lose something, such as a connection or a retry time. */
bool worker_is_needed(const struct worker *worker);
