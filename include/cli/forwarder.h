/*
 * For `adopt`: puts the forwarding trigger on an application's table, copies the rows from before
 * it, and takes it off again, all without holding up the table's writers. These functions print
 * their own errors.
 */
#pragma once

#include "cli/mapping.h"

struct forwarder_setup {
    const struct cli_call *call; /* by which a backfill may open a second connection */
    struct database *database;
    const struct source_table *table;
    const char *function; /* the trigger function's name, as SQL */
    const struct mapping *mapping;
    bool backfills;
    const char *condition; /* the SQL that picks the rows to backfill; NULL: all */
};

bool forwarder_install(const struct forwarder_setup *setup, int64_t *copied);
bool forwarder_remove(const struct forwarder_setup *setup);

/* These write the same SQL to stdout, and change nothing. */
bool forwarder_print(const struct forwarder_setup *setup);
bool forwarder_print_removal(const struct forwarder_setup *setup);
