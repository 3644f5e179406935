/* Creates the outbox on a Citus worker that has joined. That blocks, so it runs on a thread. */
#pragma once

#include <uv.h>

#include "store/cluster.h"

/*
 * Creates the worker's outbox if it has none, and upgrades nothing. It must not log. `cluster`
 * leads to the coordinator; after a reload, `config` may name a database that is not in use yet.
 */
typedef bool node_migrate_fn(const struct config *config, const struct database_config *cluster,
                             const struct cluster_node *node, bool *was_created,
                             struct error *error);

struct node_migrator;

/* It copies the node. `cluster` must last as long as the process. */
struct node_migrator *node_migrator_open(uv_loop_t *loop, const struct database_config *cluster,
                                         const struct cluster_node *node, node_migrate_fn *migrate);

/* Takes NULL too. A migration under way goes on. */
void node_migrator_close(struct node_migrator *migrator);

/* Begins a migration, which logs its result, unless one has just ended. True while one runs. */
bool node_migrator_try(struct node_migrator *migrator, struct config *config);
