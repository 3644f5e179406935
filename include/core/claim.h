/*
 * A claim: which deliveries the pump asks the database to lease to it, and the answer.
 *
 * A fresh delivery is one in the table `queue`. A waiting one is in the table `waiting`, such as a
 * retry or a scheduled event, and is due once its time has come.
 */
#pragma once

#include "core/breaker.h"
#include "core/scan_cursor.h"

/* A position among the waiting deliveries: a due time as the database counts it, and an event. */
struct due_cursor {
    int64_t at, seq;
};

#define DUE_CURSOR_START ((struct due_cursor){INT64_MIN, 0})

enum claim_kind {
    CLAIM_FRESH,  /* the oldest deliveries in the queue */
    CLAIM_DUE,    /* waiting deliveries that are due */
    CLAIM_NEWEST, /* the newest of either: see core/refusal_run.h */
};

struct claim {
    int64_t lease;
    int64_t count, bytes; /* at most; but always one event */
    enum claim_kind kind; /* while the breaker is open, the database chooses */
    struct due_cursor due_from;
    const struct scan_cursor *scan_cursor;
};

/* The routine `claim` has the same numbers. */
enum claim_answer {
    CLAIM_GRANTED,   /* though there may have been nothing to take */
    CLAIM_LOCKED,    /* someone is changing the stream this instant */
    CLAIM_HELD,      /* it is paused, backing off or out of its rate's allowance */
    CLAIM_ELSEWHERE, /* another relay has the probe, or sends this ordered stream */

    /* The relay's row is gone or has another generation, or the server has crashed unnoticed. */
    CLAIM_UNKNOWN_RELAY,
    CLAIM_OUTDATED, /* the endpoint is deleted, or its row is newer than the relay's settings */
};

/* `history` below has HISTORY_WIDTH numbers for each event: its position, and a struct history. */
enum {
    HISTORY_SEQ,
    HISTORY_ATTEMPTS,
    HISTORY_CAP,
    HISTORY_EARLY,
    HISTORY_OUTLIVED,
    HISTORY_REFUSALS,
    HISTORY_WIDTH
};

struct claim_result {
    enum claim_answer answer;
    bool paused;
    struct breaker_state breaker; /* while it is open, a grant is the probe */
    int64_t wait_ms;              /* before the rate allows another claim */
    int64_t grace_ms;             /* what is left of the breaker's grace period */

    int64_t count;
    bool newest;            /* they were taken as for CLAIM_NEWEST */
    bool more;              /* further deliveries of this kind are left */
    struct i64_vec history; /* by rising position; empty if the events are fresh */
    bool scanned;
    struct scan scan;
    struct due_cursor due_next;
    int64_t next_due_ms; /* after due ones were asked for: how long until the next, or NEVER */
};
