#include "daemon/sources.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/log.h"
#include "base/mem.h"
#include "daemon/node_watcher.h"

enum member_state {
    MEMBER_STARTING, /* the relay began with it, and its first attempt has no result yet */
    MEMBER_TRIED,    /* or it has joined later, which must not make the relay unready */
    MEMBER_FAILED,   /* a worker whose source has failed, and has not started since */
};

struct member {
    struct member *next;
    struct sources *sources;
    struct source *source;
    enum member_state state;
    struct cluster_node node;       /* a worker's; zeroed for the file's own database */
    struct node_migrator *migrator; /* NULL unless this relay may give the worker its outbox */
};

struct sources {
    struct source_setup setup;
    node_migrate_fn *migrate_node;
    struct member *members;       /* the first is the file's own database */
    struct node_watcher *watcher; /* NULL without Citus */
    bool knows_nodes, is_stopping;
    struct config *in_force, *proposed; /* retained; `proposed` is NULL once a node has answered */
    struct totals totals;               /* of the members that are closed */
    struct node_metrics *observed;
};

static bool is_worker(const struct member *member)
{
    return member->node.name != NULL;
}

/* NULL without Citus. */
static const char *name_of(const struct member *member)
{
    if (is_worker(member))
        return member->node.name;
    return member->sources->setup.database->citus ? CLUSTER_COORDINATOR : NULL;
}

static bool is_left_out(const struct member *member)
{
    return member->state == MEMBER_FAILED && member->sources->setup.is_job;
}

static void replace_config(struct config **place, struct config *config)
{
    if (config)
        config_retain(config);
    config_release(*place);
    *place = config;
}

/* News of a member */

static void on_started(void *context)
{
    struct member *member = context;
    const struct source_setup *setup = &member->sources->setup;
    member->state = MEMBER_TRIED;
    if (is_worker(member))
        log_info(NULL, "node %s: serving its outbox", member->node.name);
    else
        setup->started(setup->context);
}

static void on_disconnected(void *context)
{
    struct member *member = context;
    const struct source_setup *setup = &member->sources->setup;
    if (member->state == MEMBER_STARTING)
        member->state = MEMBER_TRIED;
    if (!is_worker(member))
        setup->disconnected(setup->context);
}

static void on_failed(void *context, const struct error *error)
{
    struct member *member = context;
    struct sources *sources = member->sources;
    if (!is_worker(member)) {
        sources->setup.failed(sources->setup.context, error);
        return;
    }
    member->state = MEMBER_FAILED;
    if (sources->is_stopping ||
        (member->migrator && node_migrator_try(member->migrator, sources->in_force)))
        return;
    log_repeated(LOG_LEVEL_ERROR, NULL, "node %s: %s; its events wait", member->node.name,
                 error->text);
}

/* Of a cluster's nodes, the first to answer the newest file speaks for all. */
static void on_reloaded(void *context, struct config *config)
{
    struct sources *sources = ((struct member *)context)->sources;
    if (config == sources->proposed)
        replace_config(&sources->proposed, NULL);
    else if (sources->watcher)
        return;
    replace_config(&sources->in_force, config);
    sources->setup.reloaded(sources->setup.context, config);
}

static void on_reload_refused(void *context, struct config *config, const struct error *why)
{
    struct sources *sources = ((struct member *)context)->sources;
    if (config == sources->proposed)
        replace_config(&sources->proposed, NULL);
    else if (sources->watcher)
        return;
    sources->setup.reload_refused(sources->setup.context, config, why);
}

/* Members */

/* `worker` is NULL for the file's own database. */
static struct member *open_member(struct sources *sources, const struct cluster_node *worker)
{
    struct member *member = mem_alloc(1, sizeof *member);
    struct source_setup setup = sources->setup;
    member->sources = sources;
    member->state = sources->knows_nodes ? MEMBER_TRIED : MEMBER_STARTING;
    if (worker) {
        member->node = cluster_node_copy(worker);
        setup.database = &member->node.database;
    }
    if (worker && worker->may_migrate && !worker->is_removed && !setup.is_job)
        member->migrator =
            node_migrator_open(setup.loop, sources->setup.database, worker, sources->migrate_node);

    setup.node = name_of(member);
    setup.config = sources->in_force;
    setup.context = member;
    setup.started = on_started;
    setup.disconnected = on_disconnected;
    setup.failed = on_failed;
    setup.reloaded = on_reloaded;
    setup.reload_refused = on_reload_refused;
    member->source = source_open(&setup);
    if (sources->proposed)
        source_propose(member->source, sources->proposed);
    return member;
}

static void close_member(struct member **link)
{
    struct member *member = *link;
    struct totals *all = &member->sources->totals, own = source_close(member->source);
    all->passes = MAX(all->passes, own.passes);
    all->delivered += own.delivered;
    all->failed += own.failed;
    all->dead += own.dead;
    node_migrator_close(member->migrator);
    if (is_worker(member))
        cluster_node_free(&member->node);
    *link = member->next;
    free(member);
}

static void on_listed(void *context, const struct cluster *cluster)
{
    struct sources *sources = context;
    if (sources->is_stopping)
        return;
    for (struct member **link = &sources->members; *link;) {
        if (cluster_find(cluster, name_of(*link))) {
            link = &(*link)->next;
        } else {
            log_info(NULL, "node %s: no longer serving it", name_of(*link));
            close_member(link);
        }
    }
    for (size_t i = 0; i < cluster->count; i++) {
        struct member **link = &sources->members;
        while (*link && strcmp(name_of(*link), cluster->nodes[i].name) != 0)
            link = &(*link)->next;
        if (!*link)
            *link = open_member(sources, &cluster->nodes[i]);
    }
    sources->knows_nodes = true;
    budget_set_databases(sources->setup.budget, cluster->count);
}

static void on_not_a_coordinator(void *context, const struct error *why)
{
    const struct source_setup *setup = &((struct sources *)context)->setup;
    setup->failed(setup->context, why);
}

struct sources *sources_open(const struct source_setup *setup, node_migrate_fn *migrate_node)
{
    struct sources *sources = mem_alloc(1, sizeof *sources);
    sources->setup = *setup;
    sources->migrate_node = migrate_node;
    sources->in_force = config_retain(setup->config);
    sources->members = open_member(sources, NULL);
    sources->knows_nodes = !setup->database->citus;
    if (setup->database->citus)
        sources->watcher =
            node_watcher_open(&(struct node_watcher_setup){.loop = setup->loop,
                                                           .coordinator = setup->database,
                                                           .context = sources,
                                                           .listed = on_listed,
                                                           .refused = on_not_a_coordinator});
    return sources;
}

struct totals sources_close(struct sources *sources)
{
    node_watcher_close(sources->watcher);
    while (sources->members)
        close_member(&sources->members);
    struct totals totals = sources->totals;
    config_release(sources->in_force);
    config_release(sources->proposed);
    free(sources->observed);
    free(sources);
    return totals;
}

/* The configuration */

void sources_propose(struct sources *sources, struct config *config)
{
    replace_config(&sources->proposed, config);
    for (struct member *member = sources->members; member; member = member->next)
        source_propose(member->source, config);
}

struct config *sources_config(const struct sources *sources)
{
    return sources->in_force;
}

struct config *sources_settled_config(const struct sources *sources)
{
    for (const struct member *member = sources->members; member; member = member->next) {
        if (source_settled_config(member->source) == sources->in_force)
            return sources->in_force;
    }
    return NULL;
}

void sources_refresh(struct sources *sources, struct config *config)
{
    bool is_in_force = false;
    for (struct member *member = sources->members; member; member = member->next) {
        source_refresh(member->source, config);
        is_in_force |= source_config(member->source) == config;
    }
    replace_config(is_in_force ? &sources->in_force : &sources->proposed, config);
}

/* What the process asks */

struct sources_status sources_status(const struct sources *sources)
{
    struct sources_status all = {.has_made_passes = sources->knows_nodes};
    for (const struct member *member = sources->members; member; member = member->next) {
        struct source_status own = source_status(member->source);
        all.nodes++;
        all.connected += own.is_connected;
        all.writable += own.is_connected && !own.cannot_write;
        all.is_registered |= own.is_registered;
        all.has_maintenance |= own.has_maintenance && !is_left_out(member);
        all.has_leases |= own.has_leases;
        all.has_made_passes &= own.has_made_passes || is_left_out(member);
        all.streams = MAX(all.streams, own.streams);
        all.open_breakers = MAX(all.open_breakers, own.open_breakers);
        all.paused = MAX(all.paused, own.paused);
        all.workers += own.workers;
    }
    return all;
}

static struct node_metrics observe(const struct member *member)
{
    struct source_status status = source_status(member->source);
    const struct source_gauges *gauges = source_gauges(member->source);
    bool is_starting = member->state == MEMBER_STARTING && !status.cannot_write;
    return (struct node_metrics){.name = name_of(member),
                                 .streams = source_stream_metrics(member->source),
                                 .unsent_streams = gauges->unsent,
                                 .endpoint_types = source_endpoint_metrics(member->source),
                                 .problems = source_problems(member->source),
                                 .starting = is_starting || !member->sources->knows_nodes,
                                 .ready = status.is_ready && !status.cannot_write,
                                 .database_up = status.is_connected && !status.cannot_write,
                                 .cannot_write = status.cannot_write,
                                 .listening = status.is_listening,
                                 .database = gauges->database};
}

void sources_observe(struct sources *sources, struct metrics *metrics)
{
    size_t count = 0;
    for (const struct member *member = sources->members; member; member = member->next) {
        sources->observed = mem_resize(sources->observed, count + 1, sizeof *sources->observed);
        sources->observed[count++] = observe(member);
    }
    metrics->nodes = sources->observed;
    metrics->node_count = count;
}

bool sources_check_all_served(const struct sources *sources, struct error *error)
{
    if (!sources->watcher)
        return true;
    if (!sources->knows_nodes)
        return error_set(error, "the coordinator has not listed its workers, so none was served");
    for (const struct member *member = sources->members; member; member = member->next) {
        if (is_left_out(member) || !source_status(member->source).is_registered)
            return error_set(error, "node %s could not be served, and may have events waiting",
                             name_of(member));
    }
    return true;
}

bool sources_are_drained(struct sources *sources)
{
    bool are_drained = sources->knows_nodes;
    for (struct member *member = sources->members; member; member = member->next)
        are_drained &= is_left_out(member) || source_is_drained(member->source);
    return are_drained;
}

void sources_stop(struct sources *sources)
{
    sources->is_stopping = true;
    for (struct member *member = sources->members; member; member = member->next)
        source_stop(member->source);
}

void sources_abandon(struct sources *sources)
{
    for (struct member *member = sources->members; member; member = member->next)
        source_abandon(member->source);
}

bool sources_finish_stopping(struct sources *sources)
{
    bool have_stopped = true;
    for (struct member *member = sources->members; member; member = member->next)
        have_stopped &= source_finish_stopping(member->source);
    return have_stopped;
}
