/* Adds up the JSON results that one command has had on several nodes. No I/O. */
#pragma once

#include <cJSON.h>

/*
 * `results` is an array of objects; those with an "error" are left out. Counts are added, a flag is
 * true if any is, and arrays are joined. Of texts, the first in sort order is kept, which for times
 * is the earliest. NULL if no result is left. The caller deletes the totals.
 */
cJSON *json_totals(const cJSON *results);
