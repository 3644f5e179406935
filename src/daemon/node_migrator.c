#include "daemon/node_migrator.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/mem.h"
#include "base/thread.h"
#include "base/timer.h"

enum {
    RETRY_MS = 5000
};

enum migrator_state {
    MIGRATOR_IDLE,
    MIGRATOR_MIGRATING,
    MIGRATOR_CLOSED, /* while migrating: the thread's callback frees it */
};

struct node_migrator {
    uv_loop_t *loop;
    const struct database_config *cluster;
    struct cluster_node node;
    node_migrate_fn *migrate;
    enum migrator_state state;
    int64_t retry_at_ms;

    /* The thread's, while it migrates */
    struct config *config; /* retained */
    bool has_succeeded, was_created;
    struct error error;
};

static void free_migrator(struct node_migrator *migrator)
{
    cluster_node_free(&migrator->node);
    free(migrator);
}

static void migrate_on_thread(void *context)
{
    struct node_migrator *migrator = context;
    migrator->has_succeeded =
        migrator->migrate(migrator->config, migrator->cluster, &migrator->node,
                          &migrator->was_created, &migrator->error);
}

static void on_migrated(void *context, int status)
{
    struct node_migrator *migrator = context;
    config_release(migrator->config);
    if (migrator->state == MIGRATOR_CLOSED) {
        free_migrator(migrator);
        return;
    }
    migrator->state = MIGRATOR_IDLE;
    migrator->retry_at_ms = clock_ms() + RETRY_MS;
    if (status != 0)
        migrator->has_succeeded =
            error_set(&migrator->error, "cannot start a thread: %s", uv_strerror(status));
    if (!migrator->has_succeeded)
        log_repeated(LOG_LEVEL_ERROR, NULL, "node %s: cannot create its outbox: %s",
                     migrator->node.name, migrator->error.text);
    else if (migrator->was_created)
        log_info(NULL, "node %s: created its outbox", migrator->node.name);
}

bool node_migrator_try(struct node_migrator *migrator, struct config *config)
{
    if (migrator->state == MIGRATOR_IDLE && clock_ms() >= migrator->retry_at_ms) {
        migrator->state = MIGRATOR_MIGRATING;
        migrator->config = config_retain(config);
        thread_run(migrator->loop, migrate_on_thread, on_migrated, migrator);
    }
    return migrator->state == MIGRATOR_MIGRATING;
}

struct node_migrator *node_migrator_open(uv_loop_t *loop, const struct database_config *cluster,
                                         const struct cluster_node *node, node_migrate_fn *migrate)
{
    struct node_migrator *migrator = mem_alloc(1, sizeof *migrator);
    migrator->loop = loop;
    migrator->cluster = cluster;
    migrator->node = cluster_node_copy(node);
    migrator->migrate = migrate;
    return migrator;
}

void node_migrator_close(struct node_migrator *migrator)
{
    if (migrator && migrator->state == MIGRATOR_MIGRATING)
        migrator->state = MIGRATOR_CLOSED;
    else if (migrator)
        free_migrator(migrator);
}
