/* `outboxd trace`: what happened to one event on each stream. */
#include "base/mem.h"
#include "cli/attempt_list.h"
#include "cli/commands.h"
#include "cli/humanize.h"
#include "cli/nodes.h"
#include "cli/row.h"
#include "cli/table.h"
#include "store/sql.h"

enum {
    MOST_ATTEMPTS = 100
};

static void print_json(struct database *database, const PGresult *event, const PGresult *rows,
                       const PGresult *attempts, const struct cli_call *call)
{
    cJSON *json = row_json(event, 0);
    if (cli_has(call, "payload"))
        row_add_payload(json, event, 0);
    cJSON *deliveries = mem_must(cJSON_AddArrayToObject(json, "deliveries"));
    cJSON *others = mem_must(cJSON_AddObjectToObject(json, "other_streams"));
    for (int row = 0; row < PQntuples(rows); row++) {
        if (session_text(rows, row, "state"))
            cJSON_AddItemToArray(deliveries, row_json(rows, row));
        else
            cli_json_add_text(others, session_text(rows, row, "stream"),
                              session_text(rows, row, "detail"));
    }
    cJSON *list = mem_must(cJSON_AddArrayToObject(json, "attempts"));
    for (int row = 0; row < PQntuples(attempts); row++)
        cJSON_AddItemToArray(list, attempt_list_json(attempts, row, cli_has(call, "reply")));
    nodes_print_json(database, json);
}

static void print_event(const PGresult *event, bool with_payload)
{
    cli_say("event       %s", session_text(event, 0, "id"));
    cli_say("action      %s", session_text(event, 0, "action"));
    cli_say("occurred    %s", row_time(event, 0, "occurred_at").text);
    cli_say("inserted    %s", row_time(event, 0, "inserted_at").text);
    if (session_text(event, 0, "deliver_at"))
        cli_say("deliver at  %s", row_time(event, 0, "deliver_at").text);
    cli_say("size        %s", humanize_count_of(session_integer(event, 0, "bytes"), "byte").text);
    if (with_payload)
        row_print_payload("payload     ", event, 0);
}

/* The details are those of the routine trace_deliveries. */
static const char *explain(const char *detail)
{
    static const char *const explanations[][2] = {
        {"filtered", "the stream's filter does not admit it"},
        {"unmatched", "it does not meet the conditions of match"},
        {"not_queued",
         "never queued (the stream was added or changed since, or a trigger was off), or purged"},
        {"triggers_off", "inserted with the triggers off; a running relay will queue it"},
        {"in_flight", "reserved by a relay"},
        {"disabled", "the stream is disabled"},
        {"paused", "the stream is paused"},
        {"circuit_open", "the stream's breaker is open"},
        {"behind_aggregate", "behind an earlier event of its aggregate"},
        {"retrying", "waits for its next attempt"},
    };
    for (size_t i = 0; i < COUNT_OF(explanations); i++) {
        if (strcmp(explanations[i][0], detail) == 0)
            return explanations[i][1];
    }
    return detail;
}

static enum tone tone_of(const char *state)
{
    if (!state || strcmp(state, "skipped") == 0)
        return TONE_FAINT;
    if (strcmp(state, "pending") == 0)
        return TONE_WARNING;
    return strcmp(state, "dead") == 0 ? TONE_BAD : TONE_GOOD;
}

static void add_delivery(struct table *table, const PGresult *rows, int row)
{
    const char *state = session_text(rows, row, "state");
    const char *detail = session_text(rows, row, "detail");
    const char *reason = session_text(rows, row, "reason");
    const char *error = session_text(rows, row, "last_error");
    struct time_arg_text at = row_time(rows, row, "_at");

    struct buf note = {0};
    if (detail || reason)
        buf_add_text(&note, detail ? explain(detail) : reason);
    if (error)
        buf_printf(&note, ": %s", error);

    table_add(table, TONE_PLAIN, session_text(rows, row, "stream"));
    table_add(table, tone_of(state), state);
    table_add(table, TONE_PLAIN, at.text[0] ? at.text : NULL);
    table_add(table, TONE_PLAIN, session_text(rows, row, "attempts"));
    table_add(table, state ? TONE_PLAIN : TONE_FAINT, buf_text(&note));
    buf_free(&note);
}

static void print_deliveries(const PGresult *rows)
{
    static const struct table_column columns[] = {
        {.heading = "STREAM"}, {.heading = "STATE"},
        {.heading = "AT"},     {.heading = "FAILED", .numeric = true},
        {.heading = "DETAIL"},
    };
    if (PQntuples(rows) == 0) {
        cli_say("no stream is registered");
        return;
    }
    struct table *table = table_new(columns, COUNT_OF(columns));
    for (int row = 0; row < PQntuples(rows); row++)
        add_delivery(table, rows, row);
    table_print(table);
    table_free(table);
}

static void print_text(const PGresult *event, const PGresult *rows, const PGresult *attempts,
                       const struct cli_call *call)
{
    print_event(event, cli_has(call, "payload"));
    cli_printf("\n");
    print_deliveries(rows);
    if (PQntuples(attempts) == 0)
        return;
    cli_printf("\n");
    struct table *table = attempt_list_table();
    attempt_list_print(table, attempts, PQntuples(attempts));
    table_free(table);
}

static enum cli_status trace(struct database *database, const struct cli_call *call,
                             const PGresult *event)
{
    if (PQntuples(event) == 0)
        return cli_fail(CLI_FAILED, "there is no event '%s': " ROW_WHY_NO_EVENT, call->operand);
    PGresult *rows =
        database_query(database, sql_commands_trace_deliveries, SESSION_PARAMS(call->operand));
    if (!rows)
        return CLI_FAILED;
    struct attempt_filter filter = {.event_id = call->operand, .bodies = cli_has(call, "reply")};
    PGresult *attempts = attempt_list_read(database, &filter, INT64_MAX, MOST_ATTEMPTS);
    enum cli_status status = attempts ? CLI_DONE : CLI_FAILED;
    if (attempts && cli_has(call, "json"))
        print_json(database, event, rows, attempts, call);
    else if (attempts)
        print_text(event, rows, attempts, call);
    if (PQntuples(attempts) == MOST_ATTEMPTS)
        cli_note("these are the newest %d attempts; `outboxd attempts --id` can show more",
                 MOST_ATTEMPTS);
    PQclear(attempts);
    PQclear(rows);
    return status;
}

static enum cli_status find_and_trace(struct database *database, const struct cli_call *call,
                                      void *unused)
{
    (void)unused;
    const char *largest = cli_has(call, "payload") ? ROW_LARGEST_PAYLOAD : NULL;
    PGresult *event =
        database_query(database, sql_commands_trace_event, SESSION_PARAMS(call->operand, largest));
    enum cli_status status = event ? trace(database, call, event) : CLI_FAILED;
    PQclear(event);
    return status;
}

static enum cli_status run(const struct cli_call *call)
{
    return nodes_with_event(call, call->operand, find_and_trace, NULL);
}

const struct cli_command cli_trace = {
    .name = "trace",
    .operand = "ID",
    .summary = "show what happened to one event on each stream",
    .details = "For each stream: when the event was delivered, why it is dead, what it is\n"
               "waiting for, or why the stream never had it. Its recorded attempts follow,\n"
               "newest first. The event must still be retained.",
    .flags =
        (const struct cli_flag[]){
            {.name = "payload", .help = "also print the stored payload, not redacted"},
            {.name = "reply", .help = "also print each attempt's reply and request"},
            {.name = "json", .help = "print the result as JSON"},
            {0},
        },
    .examples =
        (const struct cli_example[]){
            {"outboxd trace order-1042", "follow the event with this id"},
            {0},
        },
    .run = run,
};
