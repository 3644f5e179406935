/* `outboxd dead summary`: dead letters counted by stream, reason and error. */
#include "base/mem.h"
#include "cli/commands.h"
#include "cli/humanize.h"
#include "cli/listing.h"
#include "cli/row.h"
#include "cli/selection.h"
#include "cli/table.h"
#include "store/sql.h"

static void print_table(const PGresult *groups, int count)
{
    static const struct table_column columns[] = {
        {.heading = "COUNT", .numeric = true},
        {.heading = "STREAM"},
        {.heading = "REASON"},
        {.heading = "LAST DIED"},
        {.heading = "LAST ERROR"},
    };
    struct table *table = table_new(columns, COUNT_OF(columns));
    for (int row = 0; row < count; row++) {
        table_add(table, TONE_PLAIN, humanize_count(session_integer(groups, row, "count")).text);
        table_add(table, TONE_PLAIN, session_text(groups, row, "stream"));
        table_add(table, TONE_WARNING, session_text(groups, row, "reason"));
        table_add(table, TONE_FAINT, row_second(groups, row, "last_dead_at").text);
        table_add(table, TONE_PLAIN, session_text(groups, row, "last_error"));
    }
    table_print(table);
    table_free(table);
}

static bool print_groups(struct database *database, struct selection *selection,
                         struct listing *listing)
{
    PGresult *groups =
        database_query(database, sql_commands_dead_summary,
                       SESSION_PARAMS(buf_text(&selection->stream_ids), selection->json,
                                      session_number(listing_page_size(listing, INT32_MAX)).text));
    if (!groups)
        return false;
    int count = listing_take(listing, PQntuples(groups));
    for (int row = 0; listing->json && row < count; row++)
        listing_print_json(listing, row_json(groups, row));
    if (count && !listing->json)
        print_table(groups, count);
    PQclear(groups);
    return true;
}

static enum cli_status summarize(struct database *database, const struct known_streams *streams,
                                 const struct cli_call *call, void *listing)
{
    struct selection selection;
    enum cli_status status = selection_make(&selection, database, streams, call);
    if (status == CLI_DONE && !print_groups(database, &selection, listing))
        status = CLI_FAILED;
    selection_free(&selection);
    if (status == CLI_DONE)
        listing_end_part(listing, selection_describe_none(call, database->config));
    return status;
}

static enum cli_status run(const struct cli_call *call)
{
    struct listing listing;
    if (!selection_check(call) || !listing_start(&listing, call, 0))
        return CLI_USAGE;
    return listing_finish(&listing, streams_command(call, summarize, &listing));
}

const struct cli_command cli_dead_summary = {
    .name = "dead summary",
    .summary = "count dead letters by stream, reason and error",
    .details = "Shows the largest group first. The flags select as they do for `dead list`.\n"
               "T is 2026-03-01, '2026-03-01 09:30' (UTC), RFC 3339, or an age such as 2h.",
    .flags =
        (const struct cli_flag[]){
            SELECTION_FLAGS,
            SELECTION_ENDPOINTS_FLAG,
            {.name = "limit", .value = "N", .help = "at most this many groups; 0 is all"},
            {.name = "json", .help = "print a JSON array"},
            {0},
        },
    .examples =
        (const struct cli_example[]){
            {"outboxd dead summary --died-since 1d", "why deliveries were given up lately"},
            {0},
        },
    .run = run,
};
