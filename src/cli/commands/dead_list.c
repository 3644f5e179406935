/* `outboxd dead list`: page by page, so that neither memory nor a snapshot is held for a reader. */
#include "base/mem.h"
#include "cli/commands.h"
#include "cli/listing.h"
#include "cli/row.h"
#include "cli/selection.h"
#include "cli/table.h"
#include "store/sql.h"

static const struct table_column columns[] = {
    {.heading = "DIED"},
    {.heading = "STREAM"},
    {.heading = "EVENT"},
    {.heading = "ACTION"},
    {.heading = "REASON"},
    {.heading = "ATTEMPTS", .numeric = true},
    {.heading = "LAST ERROR", .elastic = true},
};

static void print_json(struct listing *listing, const PGresult *page, int count, bool payloads)
{
    for (int row = 0; row < count; row++) {
        cJSON *letter = row_json(page, row);
        if (payloads)
            row_add_payload(letter, page, row);
        listing_print_json(listing, letter);
    }
}

static void print_table(struct table *table, const PGresult *page, int count, bool payloads)
{
    for (int row = 0; row < count; row++) {
        table_add(table, TONE_FAINT, row_second(page, row, "dead_at").text);
        table_add(table, TONE_PLAIN, session_text(page, row, "stream"));
        table_add(table, TONE_PLAIN, session_text(page, row, "event_id"));
        table_add(table, TONE_PLAIN, session_text(page, row, "action"));
        table_add(table, TONE_WARNING, session_text(page, row, "reason"));
        table_add(table, TONE_PLAIN, session_text(page, row, "attempts"));
        table_add(table, TONE_PLAIN, session_text(page, row, "last_error"));
        if (payloads) {
            table_print(table);
            row_print_payload("    ", page, row);
        }
    }
    table_print(table);
}

static bool print_pages(struct database *database, struct selection *selection, bool payloads,
                        struct listing *listing, struct table *table)
{
    for (int64_t from = 0; listing_goes_on(listing);) {
        PGresult *page = database_query(database, sql_commands_dead_list,
                                        SESSION_PARAMS(buf_text(&selection->stream_ids),
                                                       selection->json, session_number(from).text,
                                                       payloads ? ROW_LARGEST_PAYLOAD : NULL));
        if (!page)
            return false;
        int count = listing_take(listing, PQntuples(page));
        if (count) {
            if (listing->json)
                print_json(listing, page, count, payloads);
            else
                print_table(table, page, count, payloads);
            from = session_integer(page, count - 1, "_seq") + 1;
        }
        PQclear(page);
        if (count == 0)
            break;
    }
    return true;
}

static enum cli_status list(struct database *database, const struct known_streams *streams,
                            const struct cli_call *call, void *listing)
{
    struct selection selection;
    struct table *table = table_new(columns, COUNT_OF(columns));
    enum cli_status status = selection_make(&selection, database, streams, call);
    if (status == CLI_DONE &&
        !print_pages(database, &selection, cli_has(call, "payload"), listing, table))
        status = CLI_FAILED;
    selection_free(&selection);
    table_free(table);
    if (status == CLI_DONE)
        listing_end_part(listing, selection_describe_none(call, database->config));
    return status;
}

static enum cli_status run(const struct cli_call *call)
{
    struct listing listing;
    if (!selection_check(call) || !listing_start(&listing, call, 0))
        return CLI_USAGE;
    return listing_finish(&listing, streams_command(call, list, &listing));
}

const struct cli_command cli_dead_list = {
    .name = "dead list",
    .summary = "show dead letters, oldest first",
    .details = "Shows the deliveries that were given up, and why. The flags select as they do\n"
               "for `dead retry` and `dead purge`, so this shows what those would take.\n"
               "T is 2026-03-01, '2026-03-01 09:30' (UTC), RFC 3339, or an age such as 2h.",
    .flags =
        (const struct cli_flag[]){
            SELECTION_FLAGS,
            SELECTION_ENDPOINTS_FLAG,
            {.name = "limit", .value = "N", .help = "at most this many; 0 is all"},
            {.name = "payload", .help = "also print each stored payload, not redacted"},
            {.name = "json", .help = "print a JSON array"},
            {0},
        },
    .examples =
        (const struct cli_example[]){
            {"outboxd dead list --died-since 2h", "what was given up in the last two hours"},
            {"outboxd dead list --stream audit --reason rejected --payload --json",
             "what one destination refused, in full"},
            {0},
        },
    .run = run,
};
