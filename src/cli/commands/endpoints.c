/* `outboxd endpoints`: page by page, since there may be any number of them. */
#include <stdlib.h>

#include "base/mem.h"
#include "cli/cells.h"
#include "cli/commands.h"
#include "cli/database.h"
#include "cli/listing.h"
#include "cli/row.h"
#include "store/sql.h"

enum {
    PAGE_ROWS = 2000
};

static void add_row(struct table *table, const PGresult *page, int row)
{
    const char *disabled_reason = session_text(page, row, "disabled_reason");
    table_add(table, TONE_PLAIN, session_text(page, row, "endpoint"));
    table_add(table, TONE_PLAIN, session_text(page, row, "tenant"));
    table_add(table, TONE_PLAIN, session_text(page, row, "type"));
    table_add(table, TONE_PLAIN, session_text(page, row, "origin"));
    cells_add_state(table, session_text(page, row, "state"));
    cells_add_count(table, TONE_PLAIN, page, row, "pending");
    cells_add_count(table, TONE_BAD, page, row, "dead");
    cells_add_ago(table, page, row, "_success_ms");
    table_add(table, TONE_PLAIN,
              disabled_reason ? disabled_reason : session_text(page, row, "last_error"));
}

static void print_page(struct listing *listing, struct table *table, const PGresult *page,
                       int count)
{
    for (int row = 0; row < count; row++) {
        if (listing->json)
            listing_print_json(listing, row_json(page, row));
        else
            add_row(table, page, row);
    }
    if (count && !listing->json)
        table_print(table);
}

static bool print_pages(struct database *database, const struct cli_call *call,
                        struct listing *listing, struct table *table)
{
    char *after = mem_strdup("");
    bool failed = false;
    while (after && listing_goes_on(listing)) {
        PGresult *page = database_query(
            database, sql_commands_endpoints,
            SESSION_PARAMS(cli_value(call, "tenant"), cli_has(call, "failing") ? "true" : "false",
                           after, session_number(listing_page_size(listing, PAGE_ROWS)).text));
        failed = !page;
        int count = page ? listing_take(listing, PQntuples(page)) : 0;
        print_page(listing, table, page, count);
        free(after);
        after = count ? mem_strdup(session_text(page, count - 1, "_after")) : NULL;
        PQclear(page);
    }
    free(after);
    return !failed;
}

static enum cli_status list(struct database *database, const struct cli_call *call,
                            struct listing *listing)
{
    static const struct table_column columns[] = {
        {.heading = "ENDPOINT"},
        {.heading = "TENANT"},
        {.heading = "TYPE"},
        {.heading = "ORIGIN"},
        {.heading = "STATE"},
        {.heading = "PENDING", .numeric = true},
        {.heading = "DEAD", .numeric = true},
        {.heading = "LAST SENT", .numeric = true},
        {.heading = "LAST ERROR"},
    };
    struct table *table = table_new(columns, COUNT_OF(columns));
    bool done = print_pages(database, call, listing, table);
    table_free(table);
    if (!done)
        return CLI_FAILED;
    bool is_narrowed = cli_has(call, "tenant") || cli_has(call, "failing");
    listing_end_part(listing, is_narrowed ? "no endpoints match" : "no endpoints");
    return CLI_DONE;
}

static enum cli_status run(const struct cli_call *call)
{
    struct listing listing;
    if (!listing_start(&listing, call, 0))
        return CLI_USAGE;
    struct database database;
    enum cli_status status = database_open(&database, call);
    if (status == CLI_DONE)
        status = list(&database, call, &listing);
    database_close(&database);
    return listing_finish(&listing, status);
}

const struct cli_command cli_endpoints = {
    .name = "endpoints",
    .summary = "list the endpoints and their health",
    .details = "Shows the rows of outbox.endpoints by id, each with its state, backlog and last\n"
               "error. Of a URL it shows only the origin, and it shows no secret. A command\n"
               "that takes a stream takes an endpoint's id too.",
    .flags =
        (const struct cli_flag[]){
            {.name = "tenant", .value = "T", .help = "of this tenant"},
            {.name = "failing", .help = "only those that fail, or that a relay has disabled"},
            {.name = "limit", .value = "N", .help = "at most this many; 0 is all"},
            {.name = "json", .help = "print a JSON array"},
            {0},
        },
    .examples =
        (const struct cli_example[]){
            {"outboxd endpoints --tenant acme", "answer one customer's question"},
            {"outboxd endpoints --failing", "which customers miss their events?"},
            {0},
        },
    .run = run,
};
