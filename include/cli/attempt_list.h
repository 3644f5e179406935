/* Reading and printing the attempt log, for `attempts` and `trace`. */
#pragma once

#include "cli/database.h"
#include "cli/table.h"

/* A NULL text matches every attempt. */
struct attempt_filter {
    const char *stream, *tenant, *event_id;
    bool failed; /* only attempts in which the event was not accepted */
    bool bodies; /* also read the reply and the request, which needs more than the viewer's grant */
};

/* The newest `limit` attempts with an `id` below `before`, newest first; as database_query. */
PGresult *attempt_list_read(struct database *database, const struct attempt_filter *filter,
                            int64_t before, int64_t limit);

cJSON *attempt_list_json(const PGresult *attempts, int row, bool bodies);

/* An empty table for attempt_list_print. Release it with table_free. */
struct table *attempt_list_table(void);

/* Prints the first `count` rows. A request's bodies, if read, follow its last row. */
void attempt_list_print(struct table *table, const PGresult *attempts, int count);
