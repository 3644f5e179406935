/*
 * Follows the workers of a Citus cluster, by asking the coordinator once a second on a connection
 * of its own. While the coordinator is away, the last list stands.
 *
 * A worker that was removed from Citus stays in the list for as long as its outbox holds a pending
 * delivery or a dead letter. This module looks there too, and then has the coordinator forget it.
 */
#pragma once

#include <uv.h>

#include "store/cluster.h"

struct node_watcher_setup {
    uv_loop_t *loop;
    const struct database_config *coordinator; /* must outlive the watcher */

    void *context;
    void (*listed)(void *context, const struct cluster *cluster); /* changed or not */
    /* The database is no coordinator of a Citus cluster. */
    void (*refused)(void *context, const struct error *why);
};

struct node_watcher;

struct node_watcher *node_watcher_open(const struct node_watcher_setup *setup);

/* Takes NULL too. */
void node_watcher_close(struct node_watcher *watcher);
