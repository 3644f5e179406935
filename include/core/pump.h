/*
 * The pump makes one stream's decisions, with no I/O. It is told the time and what happened, and
 * answers what to do next: claim events, send a request, settle (record what became of events), or
 * wait. After telling it anything, call pump_next until it says to wait.
 *
 * Claims, requests and settlements overlap: the next lease is read while the last is being sent.
 */
#pragma once

#include "core/batch.h"
#include "core/claim.h"
#include "core/outcome.h"

struct pump;

struct pump_setup {
    struct policy policy;
    struct shape shape;
    int64_t poll_interval_ms;
    int64_t max_passes; /* 0: no limit */
    int64_t throttles;  /* the 429s in a row that the stream's last pump saw */
    uint64_t seed;
    struct tally *tally; /* added to; must outlive the pump */
    int64_t *last_lease; /* the relay's counter, shared by its pumps; likewise */
};

struct pump *pump_new(const struct pump_setup *setup);
void pump_free(struct pump *pump);

/* Has a new pump scan from a copy of this cursor, and claim only once it is told of work. */
void pump_start_at(struct pump *pump, const struct scan_cursor *cursor);

/* What the relay can do at present. */
struct pump_permits {
    bool claim;  /* a heartbeat since the last fault has handed back any lease that was lost */
    bool send;   /* its leases cannot have run out */
    bool settle; /* the database can be reached */

    /* The relay's budget has no room for a claim, or for a request: see core/scheduler.h. */
    bool lacks_memory, lacks_connection;
};

struct pump_step {
    enum {
        PUMP_WAIT,
        PUMP_CLAIM,
        PUMP_SEND,
        PUMP_SETTLE
    } action;
    union {
        int64_t wake_at_ms;                  /* or NEVER */
        struct claim claim;                  /* then pump_claimed, or pump_claim_failed */
        struct request *request;             /* then pump_replied */
        const struct settlement *settlement; /* then pump_settled */
    };
    bool waits_for_memory, waits_for_connection; /* of a wait: only the budget prevents a step */
};

struct pump_step pump_next(struct pump *pump, struct pump_permits permits, int64_t now_ms);

/*
 * Returns the lease if the claim got any events. Then, for each event by rising position, put its
 * record in the lease's `records` and call pump_add, or call pump_add_dead or pump_add_skipped. End
 * with pump_loaded, or with pump_lost if the events could not be read.
 *
 * A skipped event is no success and no failure, holds up no aggregate, and spends none of a rate
 * limit.
 */
struct lease *pump_claimed(struct pump *pump, const struct claim_result *result, int64_t now_ms);
void pump_add(struct pump *pump, struct lease *lease, const struct item *item, int64_t now_ms);
void pump_add_dead(struct pump *pump, struct lease *lease, int64_t seq, enum dead_reason reason,
                   const char *error, int64_t now_ms);
void pump_add_skipped(struct pump *pump, struct lease *lease, int64_t seq, int64_t now_ms);
void pump_loaded(struct pump *pump, struct lease *lease, int64_t now_ms);

/*
 * The claim, or the reading of its events, has failed. The database may then hold a lease that
 * pump_list_leases no longer names; the next heartbeat hands that lease back.
 */
void pump_claim_failed(struct pump *pump, int64_t now_ms);
void pump_lost(struct pump *pump, struct lease *lease, int64_t now_ms);

/* The request is freed. */
void pump_replied(struct pump *pump, struct request *request, const struct verdict *verdict,
                  int64_t now_ms);

/* In place of pump_replied: its events are handed back as if they had not been sent. */
void pump_withdraw(struct pump *pump, struct request *request, int64_t now_ms);

/* Ends a PUMP_SETTLE. If the settlement was not `recorded`, pump_next offers it again. */
void pump_settled(struct pump *pump, bool recorded, int64_t now_ms);

/* A stream's state, as the poll finds it. Nothing is claimed before the first. */
struct stream_state {
    bool stopped; /* paused or disabled */
    struct breaker_state breaker;
    int64_t due_ms; /* how long until a waiting delivery is due, or NEVER */
    bool has_waiting;
};

void pump_state_polled(struct pump *pump, const struct stream_state *polled, int64_t now_ms);

/* A poll has found a fresh delivery at position `first`, which may be before pump_cursor. */
void pump_queue_polled(struct pump *pump, int64_t first);
int64_t pump_cursor(const struct pump *pump);

/* An event was probably inserted: claim without waiting for a poll. */
void pump_nudge(struct pump *pump);

/*
 * The database may be another one now, or an earlier state of the same: scan from zero. An ordered
 * stream also hands back what it has not sent.
 */
void pump_rescan(struct pump *pump);

/* The relay's leases may have run out, so the pump hands back every event that it has not sent. */
void pump_fence(struct pump *pump, int64_t now_ms);

/*
 * Finishes the requests in flight and hands back the other events. A pump that a reload has
 * `replaced` reports nothing to the breaker, since its failures are those of the old settings.
 */
void pump_stop(struct pump *pump, bool replaced);

/* Stops, and hands back what is in flight too. Its requests are freed, and no reply may follow. */
void pump_abandon(struct pump *pump, int64_t now_ms);

void pump_list_leases(const struct pump *pump, struct i64_vec *numbers);

struct pump_status {
    bool idle;           /* it holds nothing */
    bool finished;       /* ... and never will again: it was stopped or has made its passes */
    bool has_work;       /* it knows of deliveries that it has yet to claim, now or later */
    bool is_well;        /* the stream is on, and has no failure since its last success */
    int64_t claim_at_ms; /* of an idle one: when it will next claim, or NEVER */
    int64_t passes;
    int64_t in_flight;  /* requests */
    int64_t held_bytes; /* of its leases, counting one that is on its way as a full claim */
    const struct breaker *breaker;
};

struct pump_status pump_status(const struct pump *pump);
