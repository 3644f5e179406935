#include "cli/nodes.h"

#include "base/mem.h"
#include "cli/json_totals.h"
#include "store/sql.h"

struct tour {
    const struct cli_call *call;
    const char *event_id; /* NULL: every node */
    nodes_work *work;
    void *context;
    struct config *config;
    struct cluster cluster;
    cJSON *results;
    size_t worked, failed;
};

static bool has_event(struct database *database, const char *id, bool *is_here, struct error *error)
{
    PGresult *event =
        session_query(database->session, sql_commands_trace_event, SESSION_PARAMS(id, NULL), error);
    bool was_read = event != NULL;
    *is_here = PQntuples(event) > 0;
    PQclear(event);
    return was_read;
}

static enum cli_status fail_node(struct database *database, const struct error *error)
{
    cJSON *result = mem_must(cJSON_CreateObject());
    cli_json_add_text(result, "error", error->text);
    nodes_print_json(database, result);
    return cli_fail(CLI_FAILED, "%s", error->text);
}

static enum cli_status visit(struct tour *tour, const struct cluster_node *node)
{
    struct database database = {.config = tour->config, .node = node, .results = tour->results};
    struct error error;
    bool is_wanted = true;
    enum cli_status status = CLI_DONE;
    cli_set_node(node->name, !cli_has(tour->call, "json"));
    if (!database_reconnect(&database, &error) ||
        (tour->event_id && !has_event(&database, tour->event_id, &is_wanted, &error))) {
        status = fail_node(&database, &error);
    } else if (is_wanted) {
        tour->worked++;
        status = tour->work(&database, tour->call, tour->context);
    }
    cli_set_node(NULL, false);
    session_close(database.session);
    return status;
}

static const char *chosen_node(const struct cli_call *call)
{
    for (size_t i = 0; i < call->given_count; i++) {
        if (strcmp(call->given[i].flag->name, "node") == 0)
            return call->given[i].value;
    }
    return NULL;
}

static enum cli_status visit_all(struct tour *tour)
{
    const char *chosen = chosen_node(tour->call);
    if (chosen && !cluster_find(&tour->cluster, chosen))
        return cli_fail(CLI_USAGE, "there is no node '%s'; `outboxd status` lists them", chosen);

    for (size_t i = 0; i < tour->cluster.count; i++) {
        const struct cluster_node *node = &tour->cluster.nodes[i];
        if (chosen && strcmp(chosen, node->name) != 0)
            continue;
        enum cli_status status = visit(tour, node);
        if (status == CLI_USAGE && tour->worked == 1)
            return CLI_USAGE; /* the other nodes would say the same */
        tour->failed += status != CLI_DONE;
    }

    cJSON *totals = json_totals(tour->results);
    if (totals) {
        cJSON_AddItemReferenceToObject(totals, "nodes", tour->results);
        cli_print_json(totals);
    }
    if (tour->failed == 0)
        return CLI_DONE;
    if (chosen)
        return CLI_FAILED;
    return cli_fail(
        CLI_FAILED, "the command failed on %zu of %zu nodes%s", tour->failed, tour->cluster.count,
        tour->worked == 0 && tour->event_id ? ", and the others do not have the event" : "");
}

static enum cli_status visit_cluster(struct tour *tour, struct database *coordinator)
{
    if (!database_read_cluster(coordinator, &tour->cluster))
        return CLI_FAILED;
    tour->config = coordinator->config;
    tour->results = mem_must(cJSON_CreateArray());
    enum cli_status status = visit_all(tour);
    if (status == CLI_DONE && tour->worked == 0)
        status = tour->work(coordinator, tour->call, tour->context);
    cJSON_Delete(tour->results);
    cluster_free(&tour->cluster);
    return status;
}

enum cli_status nodes_with_event(const struct cli_call *call, const char *id, nodes_work *work,
                                 void *context)
{
    struct database database;
    enum cli_status status = database_open(&database, call);
    if (status == CLI_DONE && database.config->database.citus)
        status = visit_cluster(
            &(struct tour){.call = call, .event_id = id, .work = work, .context = context},
            &database);
    else if (status == CLI_DONE && chosen_node(call))
        status = cli_misuse(call, "--node needs database.citus");
    else if (status == CLI_DONE)
        status = work(&database, call, context);
    database_close(&database);
    return status;
}

enum cli_status nodes_each(const struct cli_call *call, nodes_work *work, void *context)
{
    return nodes_with_event(call, NULL, work, context);
}

void nodes_print_json(struct database *database, cJSON *result)
{
    if (!database->results) {
        cli_print_json(result);
        return;
    }
    cli_json_add_text(result, "node", database->node->name);
    cJSON_AddItemToArray(database->results, result);
}
