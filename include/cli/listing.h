/*
 * A list that a command prints page by page, as a table or as one JSON array, up to its --limit.
 * In a Citus cluster the list has a part for each node, and the limit holds for each part.
 */
#pragma once

#include "cli/cli.h"

struct listing {
    bool json;
    bool is_default_limit; /* the user gave no --limit */
    bool is_cut;           /* rows beyond the limit were seen */
    int64_t limit;
    int64_t listed; /* rows taken so far */
    bool has_element, has_part;
};

/* Reads --json and --limit, where 0 is no limit. On false the user has been told. */
bool listing_start(struct listing *listing, const struct cli_call *call, int64_t default_limit);

/* How many rows to ask for, at most `page_size`. Near the limit it is one more than will fit. */
int64_t listing_page_size(const struct listing *listing, int64_t page_size);

/* Counts a page's rows, and returns how many of them to print. */
int listing_take(struct listing *listing, int rows);

/* Whether another page is of use: the limit has cut nothing off, and stdout still takes text. */
bool listing_goes_on(const struct listing *listing);

/* Prints the next element of the JSON array, with its node if any, and deletes it. */
void listing_print_json(struct listing *listing, cJSON *element);

/* After a node's last page: says `if_empty`, or tells of rows that a default limit has left out. */
void listing_end_part(struct listing *listing, const char *if_empty);

/* Ends the array, unless no part was complete, and returns `status`. */
enum cli_status listing_finish(const struct listing *listing, enum cli_status status);
