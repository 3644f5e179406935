/* A pump's claims and settlements as queries, and the answer to a claim as the pump takes it. */
#pragma once

#include "core/attempt_log.h"
#include "core/claim.h"
#include "core/settlement.h"
#include "pg/query.h"
#include "store/event_row_layout.h"

/* Who asks, and for which stream. */
struct lease_holder {
    int64_t relay, generation;
    int64_t stream;
    const struct policy *policy;
    int64_t version; /* of the row from which an endpoint's settings were made */
};

struct query *lease_claim(const struct lease_holder *holder, const struct claim *claim);

/* Returns the database's time of the claim, in microseconds since 1970. */
int64_t lease_read_result(const PGresult *rows, struct claim_result *result);
void lease_free_result(struct claim_result *result);

/* How a lease's events are read. The bulk ways cost less for many events, but can miss some. */
enum fetch_way {
    FETCH_PLAIN,   /* bulk; misses tests, events with audit fields, and those that are too large */
    FETCH_BULK,    /* bulk; misses the events that are too large */
    FETCH_USUAL,   /* misses none, but fails if one cannot be read */
    FETCH_CAREFUL, /* copes with that too */
};

struct fetch {
    int64_t lease;
    int64_t most; /* events that the lease can have */
    enum fetch_way way;
};

/* Some of a result's rows, each of them an event. */
struct row_range {
    const PGresult *rows;
    int first, count;
    enum event_row_layout layout;
};

bool lease_fetch_is_bulk(const struct fetch *fetch);

/*
 * Gives the events by rising position. After them comes a stub for each that is too large or cannot
 * be read: see the routine read_lease.
 */
struct query *lease_fetch(const struct lease_holder *holder, const struct fetch *fetch);
struct row_range lease_fetched_rows(const struct fetch *fetch, const PGresult *rows);

/* Whether the answer, for a lease of `count` events, calls for another way. If so, it is set. */
bool lease_refetch(struct fetch *fetch, int64_t count, const struct answer *answer);

/*
 * The last query's callback hears of a failure of any part. `attempts`, unless NULL, are written in
 * the transaction of the first lease.
 */
struct query *lease_settle(const struct lease_holder *holder, const struct settlement *settlement,
                           const struct attempt_batch *attempts, int64_t now_ms);
