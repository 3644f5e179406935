/* A pump's claims and settlements as queries, and the answer to a claim as the pump takes it. */
#pragma once

#include "core/claim.h"
#include "core/settlement.h"
#include "store/query.h"

/* Who asks, and for which stream. */
struct lease_holder {
    int64_t relay, generation;
    int64_t stream;
    const struct policy *policy;
};

struct query *lease_claim(const struct lease_holder *holder, const struct claim *claim,
                          query_done_fn *done, void *context);

/* Returns the database's time of the claim, in microseconds since 1970. */
int64_t lease_read_result(const PGresult *rows, struct claim_result *result);
void lease_free_result(struct claim_result *result);

/*
 * Rows of event_rows by rising position, then a stub for each event that cannot be sent: see the
 * routine read_lease. If lease_needs_care says so of a failure, ask again with `carefully`.
 */
struct query *lease_fetch(const struct lease_holder *holder, int64_t lease, bool carefully,
                          query_done_fn *done, void *context);
bool lease_needs_care(const struct answer *answer);

/* `done` hears of a failure of any part. */
struct query *lease_settle(const struct lease_holder *holder, const struct settlement *settlement,
                           query_done_fn *done, void *context);
