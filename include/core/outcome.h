/*
 * From a reply to the outcome of each event, and of the stream. docs/delivery.md has the rules.
 *
 * A refused request becomes a split: its events return to the window in two parts, which go one
 * request at a time and are halved again if refused. An event that is refused alone may be at
 * fault, or the destination may refuse everything. Only the acceptance of another event tells
 * which, so the event waits in ITEM_REFUSED until that happens or its split is over.
 * core/refusal_run.h has what changes when many events in a row are refused.
 */
#pragma once

#include "core/refusal_run.h"
#include "core/verdict.h"
#include "core/window.h"

/* A split ends once this many events were refused alone and none was accepted. */
enum {
    SPLIT_MAX_REFUSALS = 8
};

struct split {
    struct split *next;
    uint64_t refused_after; /* as in struct item */
    uint64_t epoch;         /* the breaker's, when the refused request started */
    bool in_flight;
    bool lone;    /* as in struct breaker_failure */
    int refusals; /* lone ones, of events that are not known to be at fault */
    struct error reason;
};

struct request {
    struct request *next;
    uint64_t number; /* from 1, in the order of sending */
    uint64_t epoch;
    struct split *split;
    bool lone; /* as in struct breaker_failure */
    int64_t sent_at_ms;
    int64_t bytes;
    size_t count;
    struct item *items[];
};

/* Counts of events, which only grow. */
struct tally {
    uint64_t delivered, failed, skipped;
    uint64_t dead[DEAD_REASONS];
};

struct outcomes {
    const struct policy *policy;
    struct window *window;
    struct breaker *breaker;
    struct tally *tally;
    uint64_t seed;

    uint64_t sent;     /* the latest request's number */
    uint64_t accepted; /* the highest of a request in which something was accepted */
    uint64_t parts;
    struct split *splits;
    struct refusal_run run;
};

void outcome_apply(struct outcomes *outcomes, const struct request *request,
                   const struct verdict *verdict, int64_t now_ms);

/* Ends the splits that have nothing left to send. */
void outcome_end_splits(struct outcomes *outcomes, int64_t now_ms);

/* Makes a failed attempt of each ITEM_REFUSED event that is no longer part of a split. */
void outcome_end_refusals(struct outcomes *outcomes, int64_t now_ms);

void outcome_dead_letter(struct outcomes *outcomes, struct item *item, enum dead_reason reason,
                         const char *error, int64_t now_ms);

bool outcome_is_last_attempt(const struct policy *policy, const struct item *item);

void outcome_free(struct outcomes *outcomes);
