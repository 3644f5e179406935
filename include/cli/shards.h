/*
 * Where a table's rows are: in the table itself or, under Citus, in shards on the cluster's nodes.
 * Their events must be made on the same node. These functions print their own errors.
 */
#pragma once

#include "cli/source_table.h"

/* Whether a trigger may be put on the table: each node that will run it has an outbox. */
enum cli_status shards_check(struct database *database, const struct source_table *table,
                             const char *verb);

/* `relation` is the name, as SQL, under which `database` has some of the rows. */
typedef bool shards_work(struct database *database, const char *relation, void *context);

/* Calls `work` for each shard, or for the table itself. It fails if a shard has moved meanwhile. */
bool shards_each(struct database *database, const struct source_table *table, shards_work *work,
                 void *context);
