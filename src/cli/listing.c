#include "cli/listing.h"

#include <inttypes.h>

#include "base/minmax.h"

bool listing_start(struct listing *listing, const struct cli_call *call, int64_t default_limit)
{
    *listing = (struct listing){.json = cli_has(call, "json"),
                                .is_default_limit = !cli_has(call, "limit"),
                                .limit = default_limit};
    if (!cli_number(call, "limit", INT64_MAX, &listing->limit))
        return false;
    if (listing->limit == 0)
        listing->limit = INT64_MAX;
    return true;
}

int64_t listing_page_size(const struct listing *listing, int64_t page_size)
{
    return min_i64(page_size - 1, listing->limit - listing->listed) + 1;
}

int listing_take(struct listing *listing, int rows)
{
    int count = (int)min_i64(rows, listing->limit - listing->listed);
    listing->listed += count;
    listing->is_cut = count < rows;
    return count;
}

bool listing_goes_on(const struct listing *listing)
{
    return !listing->is_cut && cli_flush();
}

void listing_print_json(struct listing *listing, cJSON *element)
{
    cli_printf("%s", listing->has_element ? ",\n" : "[\n");
    listing->has_element = true;
    if (cli_node())
        cli_json_add_text(element, "node", cli_node());
    cli_write_json(element);
}

void listing_end_part(struct listing *listing, const char *if_empty)
{
    if (!listing->json && listing->listed == 0)
        cli_note("%s", if_empty);
    if (listing->is_cut && listing->is_default_limit)
        cli_note("there are more than these %" PRId64 "; --limit 0 shows all", listing->limit);
    listing->listed = 0;
    listing->is_cut = false;
    listing->has_part = true;
}

enum cli_status listing_finish(const struct listing *listing, enum cli_status status)
{
    if (listing->json && listing->has_part)
        cli_printf("%s", listing->has_element ? "\n]\n" : "[]\n");
    return status;
}
