/* Choosing the events of the next request. */
#pragma once

#include "core/window.h"

/* What a stream's format adds to its records, and allows. */
struct shape {
    int64_t frame_bytes;     /* around the records */
    int64_t separator_bytes; /* between two */
    bool single;             /* one event a request */
    bool itemized;           /* a later event may be accepted while an earlier one fails */
};

struct batch_rules {
    const struct policy *policy;
    struct shape shape;
    int64_t max_records; /* the policy's, or fewer */
    bool one_by_one;     /* send the oldest events singly: see core/refusal_run.h */
    bool newest_only;    /* take only events that a CLAIM_NEWEST has brought */
};

struct batch {
    struct item **items; /* the caller's room for `max_records` */
    size_t count;
    int64_t bytes;        /* of the whole body */
    int64_t oldest_at_us; /* the earliest `since_us` */
    bool complete;        /* nothing more could join it, however long it waited */
};

/*
 * Picks the oldest ready events that may go together, and changes nothing. In an ordered stream, an
 * event is left out while an earlier one of its aggregate is in another request, or has an outcome
 * that the database has not yet recorded.
 */
void batch_cut(struct window *window, const struct batch_rules *rules, struct batch *batch);
