#include "daemon/node_migrator.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/mem.h"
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
    struct cluster_node node;
    node_migrate_fn *migrate;
    enum migrator_state state;
    int64_t retry_at_ms;

    /* The thread's, while it migrates */
    uv_work_t work;
    struct config *config; /* retained */
    bool has_succeeded, was_created;
    struct error error;
};

static void free_migrator(struct node_migrator *migrator)
{
    cluster_node_free(&migrator->node);
    free(migrator);
}

static void migrate_on_thread(uv_work_t *work)
{
    struct node_migrator *migrator = work->data;
    migrator->has_succeeded = migrator->migrate(migrator->config, &migrator->node,
                                                &migrator->was_created, &migrator->error);
}

static void on_migrated(uv_work_t *work, int cancelled)
{
    (void)cancelled;
    struct node_migrator *migrator = work->data;
    config_release(migrator->config);
    if (migrator->state == MIGRATOR_CLOSED) {
        free_migrator(migrator);
        return;
    }
    migrator->state = MIGRATOR_IDLE;
    migrator->retry_at_ms = clock_ms() + RETRY_MS;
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
        uv_queue_work(migrator->loop, &migrator->work, migrate_on_thread, on_migrated);
    }
    return migrator->state == MIGRATOR_MIGRATING;
}

struct node_migrator *node_migrator_open(uv_loop_t *loop, const struct cluster_node *node,
                                         node_migrate_fn *migrate)
{
    struct node_migrator *migrator = mem_alloc(1, sizeof *migrator);
    migrator->loop = loop;
    migrator->node = cluster_node_copy(node);
    migrator->migrate = migrate;
    migrator->work.data = migrator;
    return migrator;
}

void node_migrator_close(struct node_migrator *migrator)
{
    if (migrator && migrator->state == MIGRATOR_MIGRATING)
        migrator->state = MIGRATOR_CLOSED;
    else if (migrator)
        free_migrator(migrator);
}
