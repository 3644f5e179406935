#include "daemon/node_watcher.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/mem.h"
#include "base/timer.h"
#include "pg/pool.h"
#include "store/statements.h"

enum {
    INTERVAL_MS = 1000,
    PATIENCE_MS = 10 * 1000,
};

struct removed_worker {
    struct removed_worker *next;
    struct node_watcher *watcher;
    struct cluster_node node;
    struct pg_pool *pool;
    bool is_asking;
};

struct node_watcher {
    struct node_watcher_setup setup;
    struct pg_pool *pool;
    struct timer *timer;
    bool is_listing;
    struct removed_worker *removed;
};

/* The node's source logs its outages, so this connection does not. */
static struct pg_pool *open_pool(struct node_watcher *watcher,
                                 const struct database_config *database, void (*up)(void *))
{
    return pg_pool_open(
        &(struct pg_pool_setup){.loop = watcher->setup.loop,
                                .target = {database->url, database->schema, &store_statements},
                                .patience_ms = PATIENCE_MS,
                                .size = 1,
                                .context = watcher,
                                .up = up});
}

static bool check(const struct answer *answer, const char *doing)
{
    if (!answer->rows && !answer->lost)
        log_repeated(LOG_LEVEL_ERROR, NULL, "cannot %s: %s", doing, answer->error.text);
    return answer->rows != NULL;
}

/* Workers that were removed */

static void on_forgotten(void *context, const struct answer *answer)
{
    (void)context;
    check(answer, "forget a removed node");
}

static void on_asked(void *context, const struct answer *answer)
{
    struct removed_worker *worker = context;
    worker->is_asking = false;
    if (check(answer, "look into a removed node") && cluster_read_is_empty(answer->rows))
        pg_pool_run(worker->watcher->pool, PG_LANE_ALONE,
                    query_on_done(cluster_forget(worker->node.name), on_forgotten, NULL));
}

static void ask_if_empty(struct node_watcher *watcher, const struct cluster_node *node)
{
    struct removed_worker *worker = watcher->removed;
    while (worker && strcmp(worker->node.name, node->name) != 0)
        worker = worker->next;
    if (!worker) {
        log_info(NULL, "node %s was removed from the cluster; serving it until its outbox is empty",
                 node->name);
        worker = mem_alloc(1, sizeof *worker);
        *worker = (struct removed_worker){
            .next = watcher->removed, .watcher = watcher, .node = cluster_node_copy(node)};
        worker->pool = open_pool(watcher, &worker->node.database, NULL);
        watcher->removed = worker;
    }
    if (!worker->is_asking && pg_pool_is_up(worker->pool)) {
        worker->is_asking = true;
        pg_pool_run(worker->pool, PG_LANE_ALONE,
                    query_on_done(cluster_is_empty(), on_asked, worker));
    }
}

static void follow_removed(struct node_watcher *watcher, const struct cluster *cluster)
{
    for (struct removed_worker **link = &watcher->removed, *worker; (worker = *link);) {
        const struct cluster_node *listed = cluster_find(cluster, worker->node.name);
        if (listed && listed->is_removed) {
            link = &worker->next;
            continue;
        }
        *link = worker->next;
        pg_pool_close(worker->pool);
        cluster_node_free(&worker->node);
        free(worker);
    }
    for (size_t i = 0; i < cluster->count; i++) {
        if (cluster->nodes[i].is_removed)
            ask_if_empty(watcher, &cluster->nodes[i]);
    }
}

/* The list */

static void on_listed(void *context, const struct answer *answer)
{
    struct node_watcher *watcher = context;
    const struct node_watcher_setup *setup = &watcher->setup;
    watcher->is_listing = false;
    timer_set(watcher->timer, clock_ms() + INTERVAL_MS);
    if (cluster_is_refused(answer)) {
        setup->refused(setup->context, &answer->error);
    } else if (check(answer, "list the nodes")) {
        struct cluster cluster = cluster_read_list(answer->rows, setup->coordinator);
        follow_removed(watcher, &cluster);
        setup->listed(setup->context, &cluster);
        cluster_free(&cluster);
    }
}

static void list(void *context)
{
    struct node_watcher *watcher = context;
    if (watcher->is_listing || !pg_pool_is_up(watcher->pool))
        return; /* the answer, or the connection's return, calls again */
    watcher->is_listing = true;
    pg_pool_run(watcher->pool, PG_LANE_ALONE, query_on_done(cluster_list(), on_listed, watcher));
}

struct node_watcher *node_watcher_open(const struct node_watcher_setup *setup)
{
    struct node_watcher *watcher = mem_alloc(1, sizeof *watcher);
    watcher->setup = *setup;
    watcher->timer = timer_new(setup->loop, list, watcher);
    watcher->pool = open_pool(watcher, setup->coordinator, list);
    return watcher;
}

void node_watcher_close(struct node_watcher *watcher)
{
    if (!watcher)
        return;
    follow_removed(watcher, &(struct cluster){0});
    pg_pool_close(watcher->pool);
    timer_close(watcher->timer);
    free(watcher);
}
