/*
 * The circuit breaker: counts a stream's failures in a row, and says how long the stream must wait.
 *
 * The database holds the state that all relays share. This is one relay's copy. It acts at once on
 * what this relay sees, and reports that to the database afterwards. Otherwise it follows the
 * database.
 *
 * In a grace period refusals are not failures of the stream: see core/refusal_run.h.
 */
#pragma once

#include "base/error.h"
#include "core/policy.h"

/* The shared state, as a query found it. */
struct breaker_state {
    int64_t queried_at_ms; /* when the query was sent */
    int64_t failures;
    int64_t hold_ms; /* how much longer nothing may be sent */
    bool open;
    bool has_error;
};

/* What happened since the last report. */
struct breaker_report {
    bool recovered;   /* an event was accepted; what follows came after that */
    int64_t failures; /* in a row, as this relay counts */
    int64_t added;    /* how many of those the database has not counted */
    bool open;
    int64_t hold_ms;
    int64_t asked_ms;   /* the part of hold_ms that the destination asked for */
    bool refusing;      /* the last of the added failures was a refusal */
    int64_t grace_ms;   /* of a grace period that begins now; 0: none */
    struct error error; /* empty: none */
};

/* A zeroed one is closed. */
struct breaker {
    int64_t failures;
    bool open;
    bool has_error;
    int64_t hold_until_ms;  /* for failures; an accepted event ends it */
    int64_t asked_until_ms; /* for Retry-After or a 429; nothing ends it early */
    int64_t throttles;      /* 429s in a row */
    uint64_t epoch;         /* requests that start in one epoch fail as one */
    int64_t grace_until_ms;
    int64_t shared_grace_until_ms; /* as far as other relays have been told */

    bool unreported; /* `pending` has something */
    bool reporting;  /* an earlier report is on its way */
    int64_t reported_at_ms;
    struct breaker_report pending; /* the next report, so far */
};

/* A request, or a finished split, in which nothing was accepted. */
struct breaker_failure {
    uint64_t epoch; /* the breaker's, when it started */
    bool lone;      /* it may be one event's or aggregate's own fault */
    int64_t retry_after_ms;
    const char *reason;
    double jitter;
    bool refused; /* the destination blamed the content */
};

void breaker_succeed(struct breaker *breaker);
void breaker_fail(struct breaker *breaker, const struct policy *policy,
                  const struct breaker_failure *failure, int64_t now_ms);
void breaker_throttle(struct breaker *breaker, const struct policy *policy,
                      const struct breaker_failure *failure, int64_t now_ms);

/* Keeps the failure's error and Retry-After, and does not count it. */
void breaker_excuse(struct breaker *breaker, const struct policy *policy,
                    const struct breaker_failure *failure, int64_t now_ms);

/* Starts a grace period of breaker_grace_ms, or starts the present one anew. */
void breaker_begin_grace(struct breaker *breaker, const struct policy *policy, int64_t now_ms);
int64_t breaker_grace_ms(const struct policy *policy);
bool breaker_in_grace(const struct breaker *breaker, int64_t now_ms);

/* The database has a grace period with `left_ms` to go, or 0. */
void breaker_adopt_grace(struct breaker *breaker, int64_t left_ms, int64_t now_ms);

/* Nothing is sent before this time. */
int64_t breaker_held_until_ms(const struct breaker *breaker);

/* One report at a time, and only if `unreported`. */
void breaker_take_report(struct breaker *breaker, int64_t now_ms, struct breaker_report *report);
void breaker_reported(struct breaker *breaker, int64_t now_ms);

/* Takes over the shared state, unless this relay has newer information of its own. */
void breaker_adopt(struct breaker *breaker, const struct breaker_state *shared, int64_t now_ms);
