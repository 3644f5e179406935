#include "store/many_leases.h"

#include <stdlib.h>

#include "base/mem.h"
#include "base/minmax.h"
#include "core/backoff.h"
#include "pg/binary.h"
#include "store/attempts.h"
#include "store/sql.h"

/* Adds the list as the next parameter, and frees it. */
static void add_list(struct query *query, struct i64_vec *list)
{
    query_array(query, list);
    i64_vec_free(list);
}

bool many_leases_can_claim(const struct lease_holder *holder, const struct claim *claim)
{
    return claim->kind == CLAIM_FRESH && !holder->policy->ordered &&
           holder->policy->rate_limit == 0;
}

struct query *many_leases_claim(const struct claim_of_many *claims, size_t count)
{
    struct i64_vec leases = {0}, streams = {0}, versions = {0}, counts = {0}, cursors = {0};
    struct scan_cursor watched = {0};
    for (const struct claim_of_many *each = claims; each < claims + count; each++) {
        i64_vec_add(&leases, each->claim.lease);
        i64_vec_add(&streams, each->holder.stream);
        i64_vec_add(&versions, each->holder.version);
        i64_vec_add(&counts, each->claim.count);
        i64_vec_add(&cursors, each->claim.scan_cursor->position);
        scan_cursor_watch_too(&watched, each->claim.scan_cursor);
    }
    struct query *query = query_new_frequent(sql_relay_claim_many);
    query_integer(query, claims->holder.relay);
    query_integer(query, claims->holder.generation);
    struct i64_vec *lists[] = {&leases,  &streams,      &versions,     &counts,
                               &cursors, &watched.xids, &watched.marks};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        add_list(query, lists[i]);
    return query;
}

struct query *many_leases_fetch(const struct claim_of_many *claims, size_t count)
{
    struct i64_vec leases = {0};
    for (size_t i = 0; i < count; i++)
        i64_vec_add(&leases, claims[i].claim.lease);
    struct query *query = query_new_frequent(sql_relay_read_many);
    query_integer(query, claims->holder.relay);
    add_list(query, &leases);
    return query;
}

struct many_claimed many_leases_read_claimed(const PGresult *rows)
{
    struct columns columns = {rows, 0, 0};
    struct many_claimed claimed;
    claimed.totals = columns_array(&columns);
    claimed.scanned_from = columns_array(&columns);
    claimed.scanned_to = columns_array(&columns);
    claimed.head = columns_integer(&columns);
    claimed.open_xids = columns_array(&columns);
    claimed.clock_us = columns_unix_us(&columns);
    return claimed;
}

void many_claimed_free(struct many_claimed *claimed)
{
    i64_vec_free(&claimed->totals);
    i64_vec_free(&claimed->scanned_from);
    i64_vec_free(&claimed->scanned_to);
    i64_vec_free(&claimed->open_xids);
}

bool many_claimed_result(const struct many_claimed *claimed, size_t index,
                         struct claim_result *result)
{
    int64_t total = claimed->totals.items[index];
    if (total < 0)
        return false;
    struct scan scan = {.head = claimed->head,
                        .from = claimed->scanned_from.items[index],
                        .to = claimed->scanned_to.items[index],
                        .found = total > 0,
                        .open_xids = claimed->open_xids};
    *result = (struct claim_result){.answer = CLAIM_GRANTED,
                                    .count = total,
                                    .more = scan.to < scan.head,
                                    .scanned = true,
                                    .scan = scan,
                                    .next_due_ms = NEVER};
    return true;
}

struct row_range many_leases_rows_of(const PGresult *rows, int first, int64_t lease)
{
    int beyond = first;
    while (beyond < PQntuples(rows) &&
           columns_integer(&(struct columns){rows, beyond, PQnfields(rows) - 1}) == lease)
        beyond++;
    return (struct row_range){rows, first, beyond - first, EVENT_ROW_FULL};
}

bool many_leases_can_settle(const struct settlement *settlement)
{
    const struct settled_lease *lease = &settlement->leases[0];
    return !settlement->has_report && !settlement->gives_up_ownership && settlement->count == 1 &&
           !lease->durable && lease->outcomes.group_count == 0 &&
           lease->outcomes.skipped.count == 0;
}

static void add_attempts(struct query *query, const struct settlement_of_many *settlements,
                         size_t count, int64_t now_ms)
{
    const struct attempt_batch **batches = mem_alloc(count, sizeof(struct attempt_batch *));
    struct i64_vec streams = {0}, keys = {0}, lasts = {0};
    int64_t requests = 0;
    for (const struct settlement_of_many *each = settlements; each < settlements + count; each++) {
        if (!each->attempts)
            continue;
        for (const struct attempt *one = each->attempts->first; one; one = one->next)
            requests++;
        batches[streams.count] = each->attempts;
        i64_vec_add(&streams, each->holder.stream);
        i64_vec_add(&keys, each->attempts->key);
        i64_vec_add(&lasts, requests);
    }
    size_t batch_count = streams.count;
    add_list(query, &streams);
    add_list(query, &keys);
    add_list(query, &lasts);
    attempts_add_parameters(query, batches, batch_count, now_ms);
    free(batches);
}

struct query *many_leases_settle(const struct settlement_of_many *settlements, size_t count,
                                 int64_t now_ms)
{
    struct i64_vec leases = {0}, unfinished = {0};
    struct buf delivered = {0};
    for (size_t i = 0; i < count; i++) {
        const struct settled_lease *lease = &settlements[i].settlement->leases[0];
        i64_vec_add(&leases, lease->number);
        if (!lease->finish)
            i64_vec_add(&unfinished, lease->number);
        buf_add_text(&delivered, i == 0 ? "{\"" : "\",\"");
        query_write_set(&delivered, &lease->outcomes.delivered);
    }
    buf_add_text(&delivered, "\"}");

    struct query *query = query_new_frequent(sql_relay_settle_many);
    query_integer(query, settlements->holder.relay);
    add_list(query, &leases);
    query_text(query, buf_text(&delivered));
    buf_free(&delivered);
    add_list(query, &unfinished);
    add_attempts(query, settlements, count, now_ms);
    return query;
}

struct i64_vec many_leases_read_settled(const PGresult *rows)
{
    return columns_array(&(struct columns){rows, 0, 0});
}
