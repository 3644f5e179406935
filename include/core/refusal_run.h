/*
 * Getting past a run of events that the destination refuses. docs/delivery.md has the user's view.
 *
 * To a pump that sends the oldest events first, such a run looks like a destination that refuses
 * everything. So when refusals have made the stream wait, the pump also claims the newest delivery.
 * If that one is accepted, the breaker gets a grace period, in which refusals are not failures of
 * the stream. Good events may also lie between two runs. So once the newest have been refused too,
 * the database answers every other such claim with a sample from inside the backlog.
 *
 * During the grace period the pump works from both ends of the backlog. At the oldest end it goes
 * through the run as fast as the destination answers. At the newest end it keeps good events
 * flowing, and their acceptance is what allows the refused ones to become dead letters.
 */
#pragma once

#include "core/breaker.h"

/* A zeroed one has seen no refusal. All counts are of events that were refused alone. */
struct refusal_run {
    int64_t length;   /* since a request from the oldest end was accepted */
    int64_t in_a_row; /* since any request was accepted, without repeats of `last_seq` */
    int64_t last_seq; /* the latest of those, or 0 */

    /* Claims at the newest end */
    bool wants_newest;      /* one is to be made even without a grace period */
    int64_t newest_extra;   /* events beyond the first; grows while they are accepted */
    int64_t newest_at_ms;   /* when the next may be made */
    int64_t earliest_at_ms; /* the same, if the last one's events are accepted */
};

/*
 * An event was refused alone; `newest` if it came from the newest end. False if that says nothing
 * new about the destination, because this event was refused before and no other since.
 */
bool refusal_run_refused(struct refusal_run *run, int64_t seq, bool refused_before, bool newest);

/* Refusals have just been counted as a failure of the stream. */
void refusal_run_failed(struct refusal_run *run, const struct breaker *breaker, int64_t now_ms);

/* `count` events were accepted. Call it before breaker_succeed. True if a grace period is due. */
bool refusal_run_accepted(struct refusal_run *run, const struct breaker *breaker, int64_t count,
                          bool newest, int64_t now_ms);

/* Whether the pump is to work from both ends. */
bool refusal_run_is_long(const struct refusal_run *run, const struct breaker *breaker,
                         int64_t now_ms);

/* When to claim at the newest end, which may be NEVER, and how many events. */
int64_t refusal_run_newest_at_ms(const struct refusal_run *run, const struct breaker *breaker,
                                 int64_t now_ms);
int64_t refusal_run_newest_count(const struct refusal_run *run);

/* Such a claim was granted, after `took_ms`. */
void refusal_run_claimed(struct refusal_run *run, int64_t took_ms, int64_t now_ms);
