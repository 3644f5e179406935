#include "cli/shards.h"

#include "store/sql.h"

static bool connect_to(struct database *database, const struct cluster_node *node)
{
    struct error error;
    database->node = node;
    if (database_reconnect(database, &error))
        return true;
    cli_fail(CLI_FAILED, "node %s: %s", node->name, error.text);
    return false;
}

enum cli_status shards_check(struct database *database, const struct source_table *table,
                             const char *verb)
{
    if (!table->has_shards)
        return CLI_DONE;
    if (!database->config->database.citus)
        return cli_fail(CLI_USAGE,
                        "cannot %s %s: it is a Citus table, so each node needs an outbox; set "
                        "database.citus: true and run `outboxd migrate`",
                        verb, table->name);

    struct cluster cluster;
    struct database other = {.config = database->config};
    bool is_sound = database_read_cluster(database, &cluster);
    for (size_t i = 1; is_sound && i < cluster.count; i++)
        is_sound = cluster.nodes[i].is_removed || connect_to(&other, &cluster.nodes[i]);
    session_close(other.session);
    cluster_free(&cluster);
    return is_sound ? CLI_DONE : CLI_FAILED;
}

static bool work_on_shards(struct database *coordinator, const PGresult *shards, shards_work *work,
                           void *context)
{
    struct cluster cluster;
    struct database holder = {.config = coordinator->config};
    bool done = database_read_cluster(coordinator, &cluster);
    for (int row = 0; done && row < PQntuples(shards); row++) {
        const struct cluster_node *node = cluster_find(&cluster, session_text(shards, row, "node"));
        if (!node)
            cli_fail(CLI_FAILED, "the nodes of the cluster have changed meanwhile");
        done = node && (node == holder.node || connect_to(&holder, node)) &&
               work(&holder, session_text(shards, row, "shard"), context);
    }
    session_close(holder.session);
    cluster_free(&cluster);
    return done;
}

static bool have_stayed(const PGresult *before, const PGresult *after)
{
    bool is_same = PQntuples(before) == PQntuples(after);
    for (int row = 0; is_same && row < PQntuples(before); row++)
        is_same =
            session_integer(before, row, "placement") == session_integer(after, row, "placement");
    if (!is_same)
        cli_fail(CLI_FAILED, "a shard was moved meanwhile, so some rows may have been outdated");
    return is_same;
}

bool shards_each(struct database *database, const struct source_table *table, shards_work *work,
                 void *context)
{
    if (!table->has_shards)
        return work(database, table->name, context);

    struct session_params params = SESSION_PARAMS(table->oid);
    PGresult *before = database_query(database, sql_commands_table_shards, params);
    PGresult *after = before && work_on_shards(database, before, work, context)
                          ? database_query(database, sql_commands_table_shards, params)
                          : NULL;
    bool done = after && have_stayed(before, after);
    PQclear(before);
    PQclear(after);
    return done;
}
