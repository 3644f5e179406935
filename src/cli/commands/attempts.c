/* `outboxd attempts`: the attempt log, newest first. */
#include "cli/attempt_list.h"
#include "cli/commands.h"
#include "cli/listing.h"
#include "cli/streams.h"

#define NO_ATTEMPTS "no attempts; accepted requests are recorded only with `attempts: {log: all}`"

enum {
    DEFAULT_LIMIT = 50,
    PAGE_ROWS = 200, /* a row may have 128 KiB of bodies */
};

static bool print_pages(struct database *database, const struct attempt_filter *filter,
                        struct listing *listing, struct table *table)
{
    for (int64_t before = INT64_MAX; listing_goes_on(listing);) {
        PGresult *page =
            attempt_list_read(database, filter, before, listing_page_size(listing, PAGE_ROWS));
        if (!page)
            return false;
        int count = listing_take(listing, PQntuples(page));
        for (int row = 0; listing->json && row < count; row++)
            listing_print_json(listing, attempt_list_json(page, row, filter->bodies));
        if (count && !listing->json)
            attempt_list_print(table, page, count);
        if (count)
            before = session_integer(page, count - 1, "id");
        PQclear(page);
        if (count == 0)
            break;
    }
    return true;
}

static enum cli_status list(struct database *database, const struct known_streams *streams,
                            const struct cli_call *call, void *listing)
{
    struct attempt_filter filter = {
        .stream = cli_value(call, "stream"),
        .tenant = cli_value(call, "tenant"),
        .event_id = cli_value(call, "id"),
        .failed = cli_has(call, "failed"),
        .bodies = cli_has(call, "reply"),
    };
    if (filter.stream && !streams_find(streams, database->config, filter.stream))
        return CLI_USAGE;

    struct table *table = attempt_list_table();
    bool done = print_pages(database, &filter, listing, table);
    table_free(table);
    if (!done)
        return CLI_FAILED;
    listing_end_part(listing, filter.event_id ? NO_ATTEMPTS
                                  ", and `outboxd trace` shows whether the event exists"
                                              : NO_ATTEMPTS);
    return CLI_DONE;
}

static enum cli_status run(const struct cli_call *call)
{
    struct listing listing;
    if (!listing_start(&listing, call, DEFAULT_LIMIT))
        return CLI_USAGE;
    return listing_finish(&listing, streams_command(call, list, &listing));
}

const struct cli_command cli_attempts = {
    .name = "attempts",
    .summary = "show requests and their replies, newest first",
    .details = "Shows a row for each event of each recorded request. A stream records the\n"
               "requests in which an event was not accepted, unless attempts.log says otherwise.",
    .flags =
        (const struct cli_flag[]){
            {.name = "stream", .value = "S", .help = "of this stream or endpoint"},
            {.name = "tenant", .value = "T", .help = "of this tenant's events"},
            {.name = "id", .value = "ID", .help = "of this event"},
            {.name = "failed", .help = "only where the event was not accepted"},
            {.name = "reply", .help = "also print the start of each reply and request"},
            {.name = "limit", .value = "N", .help = "at most this many; default: 50; 0 is all"},
            {.name = "json", .help = "print a JSON array"},
            {0},
        },
    .examples =
        (const struct cli_example[]){
            {"outboxd attempts --stream audit --failed --reply --limit 5",
             "what a failing destination says"},
            {"outboxd attempts --id order-1042", "each recorded request with this event"},
            {0},
        },
    .run = run,
};
