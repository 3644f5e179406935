/* `outboxd history`: who changed what, newest first. */
#include "base/mem.h"
#include "cli/commands.h"
#include "cli/listing.h"
#include "cli/period.h"
#include "cli/row.h"
#include "cli/streams.h"
#include "cli/table.h"
#include "config/endpoint.h"
#include "store/sql.h"

enum {
    DEFAULT_LIMIT = 50,
    PAGE_ROWS = 1000,
};

static void print_page(struct listing *listing, struct table *table, const PGresult *page,
                       int count)
{
    for (int row = 0; row < count; row++) {
        if (listing->json) {
            listing_print_json(listing, row_json(page, row));
            continue;
        }
        table_add(table, TONE_FAINT, row_second(page, row, "at").text);
        table_add(table, TONE_PLAIN, session_text(page, row, "role"));
        table_add(table, TONE_PLAIN, session_text(page, row, "command"));
        table_add(table, TONE_PLAIN, session_text(page, row, "stream"));
        table_add(table, TONE_PLAIN, session_text(page, row, "_detail"));
    }
    if (!listing->json)
        table_print(table);
}

static bool print_pages(struct database *database, const struct cli_call *call, int64_t now_us,
                        struct listing *listing, struct table *table)
{
    struct time_arg_text since = period_flag(call, "since", now_us);
    struct time_arg_text until = period_flag(call, "until", now_us);
    while (listing_goes_on(listing)) {
        PGresult *page = database_query(
            database, sql_commands_history,
            SESSION_PARAMS(cli_value(call, "stream"), since.text[0] ? since.text : NULL,
                           until.text[0] ? until.text : NULL,
                           session_number(listing_page_size(listing, PAGE_ROWS)).text));
        if (!page)
            return false;
        int count = listing_take(listing, PQntuples(page));
        if (count) {
            print_page(listing, table, page, count);
            until = row_time(page, count - 1, "at");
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
    static const struct table_column columns[] = {
        {.heading = "AT"},     {.heading = "ROLE"},   {.heading = "COMMAND"},
        {.heading = "STREAM"}, {.heading = "DETAIL"},
    };
    const char *stream = cli_value(call, "stream");
    /* A deleted endpoint's entries stay. */
    if (stream && !endpoint_is_id(stream) && !streams_find(streams, database->config, stream))
        return CLI_USAGE;
    int64_t now_us = 0;
    enum cli_status status = period_read_clock(database, call, &now_us);
    if (status != CLI_DONE)
        return status;

    struct table *table = table_new(columns, COUNT_OF(columns));
    bool done = print_pages(database, call, now_us, listing, table);
    table_free(table);
    if (!done)
        return CLI_FAILED;
    listing_end_part(listing, "no entries");
    return CLI_DONE;
}

static enum cli_status run(const struct cli_call *call)
{
    struct listing listing;
    if (!period_check_flag(call, "since") || !period_check_flag(call, "until") ||
        !listing_start(&listing, call, DEFAULT_LIMIT))
        return CLI_USAGE;
    return listing_finish(&listing, streams_command(call, list, &listing));
}

const struct cli_command cli_history = {
    .name = "history",
    .summary = "show who changed what, newest first",
    .details = "Shows which database role added, changed, paused, resumed, flushed, replayed or\n"
               "removed a stream, retried or purged dead letters, or deleted undelivered events.\n"
               "T is 2026-03-01, '2026-03-01 09:30' (UTC), RFC 3339, or an age such as 2h.",
    .flags =
        (const struct cli_flag[]){
            {.name = "stream", .value = "S", .help = "of this stream or endpoint"},
            {.name = "since", .value = "T", .help = "at or after this time"},
            {.name = "until", .value = "T", .help = "before this time"},
            {.name = "limit", .value = "N", .help = "at most this many; default: 50; 0 is all"},
            {.name = "json", .help = "print a JSON array"},
            {0},
        },
    .examples =
        (const struct cli_example[]){
            {"outboxd history --stream audit --since 1d", "what was done to one stream"},
            {0},
        },
    .run = run,
};
