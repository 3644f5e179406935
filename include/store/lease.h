/* A pump's claims and settlements as queries, and the answer to a claim as the pump takes it. */
#pragma once

#include "core/attempt_log.h"
#include "core/claim.h"
#include "core/settlement.h"
#include "pg/query.h"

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

/* How a lease's events are read. Each way copes with what the one before it cannot. */
struct fetch {
    int64_t lease;
    int64_t most; /* events that the lease can have */
    enum {
        FETCH_PLAIN,  /* many, if they have no audit fields */
        FETCH_BULK,   /* many */
        FETCH_USUAL,  /* also those that are too large */
        FETCH_CAREFUL /* also those that cannot be read */
    } way;
};

/* Some of a result's rows. */
struct row_range {
    const PGresult *rows;
    int first, count;
};

/* Rows of event_rows by rising position, then stubs: see the routine read_lease. */
struct query *lease_fetch(const struct lease_holder *holder, const struct fetch *fetch);

/* Whether the answer, for a lease of `count` events, calls for another way. If so, it is set. */
bool lease_refetch(struct fetch *fetch, int64_t count, const struct answer *answer);

/*
 * The last query's callback hears of a failure of any part. `attempts`, unless NULL, are written in
 * the transaction of the first lease.
 */
struct query *lease_settle(const struct lease_holder *holder, const struct settlement *settlement,
                           const struct attempt_batch *attempts, int64_t now_ms);
