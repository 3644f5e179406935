/*
 * Combines the claims of many endpoints' workers into one query, and their settlements into
 * another. One query of each kind is under way at a time, and the next takes all that has come
 * meanwhile. So an idle relay adds no delay, and a busy one makes few queries.
 *
 * If the database declines a claim or a settlement, or the query fails, each worker makes its own
 * query instead. So one endpoint's trouble does not affect another. No callback runs from within a
 * call.
 */
#pragma once

#include "source/db_client.h"
#include "store/many_leases.h"

/* Each is given the context that came with the claim or settlement. */
struct combiner_calls {
    /* A claim ends with `claim_alone`, or with `claimed` and then `fetched`. */
    void (*claim_alone)(void *context, const struct claim *claim);
    void (*claimed)(void *context, struct claim_result *result, int64_t database_clock_us);
    /* `events` may lack some of the lease's, or all of them. */
    void (*fetched)(void *context, struct row_range events);
    /* In place of all three: the connection was lost. */
    void (*claim_lost)(void *context, const struct answer *answer);

    void (*settle_alone)(void *context);
    void (*settled)(void *context, const struct answer *answer);
};

struct combiner;

struct combiner *combiner_open(uv_loop_t *loop, struct db_client *database, enum pg_lane lane,
                               const struct combiner_calls *calls);

/* After the database is closed. */
void combiner_close(struct combiner *combiner);

/* What they point to must last until their last callback. */
void combiner_claim(struct combiner *combiner, const struct claim_of_many *claim, void *context);
void combiner_settle(struct combiner *combiner, const struct settlement_of_many *settlement,
                     void *context);
