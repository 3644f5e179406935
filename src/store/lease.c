#include "store/lease.h"

#include <cJSON.h>

#include "base/mem.h"
#include "base/text.h"
#include "core/backoff.h"
#include "pg/binary.h"
#include "store/attempts.h"
#include "store/sql.h"

/* Redaction may shrink an event, so one that is this much above max_bytes is still fetched. */
enum {
    FETCH_MARGIN_BYTES = 4 * 1024 * 1024
};

struct query *lease_claim(const struct lease_holder *holder, const struct claim *claim)
{
    struct query *query = query_new_frequent(sql_relay_claim);
    query_integer(query, holder->relay);
    query_integer(query, holder->generation);
    query_integer(query, claim->lease);
    query_integer(query, holder->stream);
    query_integer(query, claim->count);
    query_integer(query, claim->bytes);
    query_flag(query, holder->policy->ordered);
    query_real(query, holder->policy->rate_limit);
    query_integer(query, claim->scan_cursor->position);
    query_array(query, &claim->scan_cursor->xids);
    query_array(query, &claim->scan_cursor->marks);
    if (claim->kind == CLAIM_DUE)
        query_timestamp(query, claim->due_from.at);
    else
        query_text(query, NULL);
    query_integer(query, claim->due_from.seq);
    query_flag(query, claim->kind == CLAIM_NEWEST);
    query_integer(query, holder->version);
    return query;
}

int64_t lease_read_result(const PGresult *rows, struct claim_result *result)
{
    struct columns columns = {rows, 0, 0};
    result->answer = (enum claim_answer)columns_integer(&columns);
    result->paused = columns_integer(&columns);
    result->breaker.failures = columns_integer(&columns);
    result->breaker.open = columns_integer(&columns);
    result->breaker.hold_ms = columns_integer(&columns);
    result->breaker.has_error = columns_integer(&columns);
    result->wait_ms = columns_integer(&columns);
    result->count = columns_integer(&columns);
    result->more = columns_integer(&columns);
    result->history = columns_array(&columns);
    result->scan.head = columns_integer(&columns);
    result->scan.from = columns_integer(&columns);
    result->scanned = !columns_null(&columns);
    result->scan.to = columns_integer(&columns);
    result->scan.found = result->count > 0 && result->history.count == 0;
    result->scan.open_xids = columns_array(&columns);
    result->due_next.at = columns_integer(&columns);
    result->due_next.seq = columns_integer(&columns);
    result->next_due_ms = columns_integer_or(&columns, NEVER);
    result->newest = columns_integer(&columns);
    result->grace_ms = columns_integer(&columns);
    return columns_unix_us(&columns);
}

void lease_free_result(struct claim_result *result)
{
    i64_vec_free(&result->history);
    i64_vec_free(&result->scan.open_xids);
}

bool lease_fetch_is_bulk(const struct fetch *fetch)
{
    return fetch->way == FETCH_PLAIN || fetch->way == FETCH_BULK;
}

struct query *lease_fetch(const struct lease_holder *holder, const struct fetch *fetch)
{
    static const char *const statements[] = {[FETCH_PLAIN] = sql_relay_read_plain,
                                             [FETCH_BULK] = sql_relay_read_bulk,
                                             [FETCH_USUAL] = sql_relay_read_lease,
                                             [FETCH_CAREFUL] = sql_relay_read_lease_carefully};
    struct query *query = fetch->way == FETCH_USUAL ? query_new_frequent(statements[fetch->way])
                                                    : query_new(statements[fetch->way], NULL, NULL);
    query_integer(query, holder->relay);
    query_integer(query, fetch->lease);
    query_integer(query, holder->policy->max_bytes + FETCH_MARGIN_BYTES);
    if (lease_fetch_is_bulk(fetch))
        query_integer(query, fetch->most);
    return query;
}

struct row_range lease_fetched_rows(const struct fetch *fetch, const PGresult *rows)
{
    return (struct row_range){rows, 0, PQntuples(rows),
                              fetch->way == FETCH_PLAIN ? EVENT_ROW_PLAIN : EVENT_ROW_FULL};
}

bool lease_refetch(struct fetch *fetch, int64_t count, const struct answer *answer)
{
    /* Text without a UTF-8 form, bytes that are no text, a damaged value. */
    bool is_one_events_fault = answer->state[0] && strstr("22P05 22021 XX001", answer->state);
    if (answer->rows && lease_fetch_is_bulk(fetch) && PQntuples(answer->rows) < count)
        fetch->way = fetch->way == FETCH_PLAIN ? FETCH_BULK : FETCH_USUAL;
    else if (!answer->rows && fetch->way != FETCH_CAREFUL && is_one_events_fault)
        fetch->way = FETCH_CAREFUL;
    else
        return false;
    return true;
}

/* NULL for none. It lasts until `scratch` is next used. */
static const char *storable(struct buf *scratch, const char *error)
{
    if (!error || !error[0])
        return NULL;
    scratch->size = 0;
    text_add_ascii(scratch, bytes_of(error));
    return buf_text(scratch);
}

static cJSON *disposition_json(const struct disposition_group *group, struct buf *scratch)
{
    static const char *const dispositions[] = {[DISPOSITION_HAND_BACK] = "back",
                                               [DISPOSITION_RETRY] = "retry",
                                               [DISPOSITION_DEAD] = "dead",
                                               [DISPOSITION_PIN] = "pin"};
    const struct disposition *disposition = &group->disposition;
    cJSON *json = mem_must(cJSON_CreateObject());

    scratch->size = 0;
    query_write_set(scratch, &group->seqs);
    cJSON_AddStringToObject(json, "seqs", buf_text(scratch));
    cJSON_AddStringToObject(json, "fate", dispositions[disposition->kind]);
    cJSON_AddStringToObject(json, "reason", dead_reason_name(disposition->reason));
    cJSON_AddNumberToObject(json, "spent", disposition->spent);
    cJSON_AddNumberToObject(json, "delay_ms", (double)disposition->delay_ms);
    cJSON_AddBoolToObject(json, "refused", disposition->refused);
    cJSON_AddBoolToObject(json, "outlived", disposition->outlived);
    if (disposition->cap > 0)
        cJSON_AddNumberToObject(json, "cap", (double)disposition->cap);
    const char *error = storable(scratch, disposition->error);
    if (error)
        cJSON_AddStringToObject(json, "error", error);
    return json;
}

static void add_dispositions(struct query *query, const struct lease_outcomes *outcomes,
                             struct buf *scratch)
{
    if (outcomes->group_count == 0) {
        query_text(query, NULL);
        return;
    }
    cJSON *dispositions = mem_must(cJSON_CreateArray());
    for (size_t i = 0; i < outcomes->group_count; i++)
        cJSON_AddItemToArray(dispositions, disposition_json(&outcomes->groups[i], scratch));
    char *text = mem_must(cJSON_PrintUnformatted(dispositions));
    query_text(query, text);
    cJSON_free(text);
    cJSON_Delete(dispositions);
}

static struct query *on_lease(const char *statement, const struct lease_holder *holder,
                              int64_t lease)
{
    struct query *query = query_new_frequent(statement);
    query_integer(query, holder->relay);
    query_integer(query, lease);
    query_integer(query, holder->stream);
    return query;
}

struct query *lease_settle(const struct lease_holder *holder, const struct settlement *settlement,
                           const struct attempt_batch *attempts, int64_t now_ms)
{
    struct buf scratch = {0};
    struct query *first = NULL;
    if (settlement->has_report) {
        const struct breaker_report *report = &settlement->report;
        first = on_lease(sql_relay_report, holder, settlement->leases[0].number);
        query_flag(first, report->recovered);
        query_integer(first, min_i64(report->failures, INT32_MAX / 2));
        query_integer(first, report->added);
        query_flag(first, report->open);
        query_integer(first, report->hold_ms);
        query_integer(first, report->asked_ms);
        query_text(first, storable(&scratch, report->error.text));
        query_flag(first, report->refusing);
        query_integer(first, report->grace_ms);
    }
    for (size_t i = 0; i < settlement->count; i++) {
        const struct settled_lease *lease = &settlement->leases[i];
        bool has_attempts = attempts && i == 0;
        struct query *query =
            on_lease(has_attempts ? sql_relay_settle_with_attempts : sql_relay_settle, holder,
                     lease->number);
        query_set(query, &lease->outcomes.delivered);
        add_dispositions(query, &lease->outcomes, &scratch);
        query_flag(query, lease->finish);
        query_flag(query, lease->durable);
        query_set(query, &lease->outcomes.skipped);
        query_integer(query, lease->refund_us);
        if (has_attempts) {
            query_integer(query, attempts->key);
            attempts_add_parameters(query, &attempts, 1, now_ms);
        }
        first = query_then(first, query);
    }
    if (settlement->gives_up_ownership) {
        struct query *query = query_new(sql_relay_give_up_ownership, NULL, NULL);
        query_integer(query, holder->relay);
        query_integer(query, holder->stream);
        first = query_then(first, query);
    }
    buf_free(&scratch);
    return first;
}
