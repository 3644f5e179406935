#include "cli/status_cluster.h"

#include <stdlib.h>

#include "base/mem.h"
#include "cli/row.h"
#include "store/sql.h"

static const char UNREACHABLE[] = "node_unreachable";

struct node_report {
    const struct cluster_node *node;
    struct status_report report;
    bool was_read;
    struct error error;
};

static void read_node(struct node_report *own, struct config *config,
                      const struct cluster_node *node)
{
    struct database database = {.config = config, .node = node};
    own->node = node;
    own->was_read = database_reconnect(&database, &own->error) &&
                    status_report_read(&own->report, &database, &own->error);
    session_close(database.session);
}

/* The parameter of status_cluster_streams.sql and status_cluster_nodes.sql. */
static char *print_nodes(const struct node_report *reports, size_t count)
{
    cJSON *nodes = mem_must(cJSON_CreateArray());
    for (const struct node_report *own = reports; own < reports + count; own++) {
        cJSON *node = mem_must(cJSON_CreateObject());
        cJSON_AddItemToArray(nodes, node);
        cli_json_add_text(node, "node", own->node->name);
        mem_must(cJSON_AddBoolToObject(node, "is_removed", own->node->is_removed));
        if (!own->was_read)
            continue;
        cli_json_add_integer(node, "relays", PQntuples(own->report.relays));
        cJSON *streams = mem_must(cJSON_AddArrayToObject(node, "streams"));
        for (int row = 0; row < PQntuples(own->report.streams); row++)
            cJSON_AddItemToArray(streams, row_json(own->report.streams, row));
    }
    char *text = mem_must(cJSON_PrintUnformatted(nodes));
    cJSON_Delete(nodes);
    return text;
}

static bool has_message(const struct status_report *report, const char *message)
{
    for (size_t i = 0; i < report->warning_count; i++) {
        if (strcmp(report->warnings[i].message, message) == 0)
            return true;
    }
    return false;
}

static bool is_on_all(const struct node_report *reports, size_t count, const char *message)
{
    for (size_t i = 0; i < count; i++) {
        if (reports[i].was_read && !has_message(&reports[i].report, message))
            return false;
    }
    return true;
}

static void warn_of_state(struct status_report *all, const struct node_report *own)
{
    const char *name = own->node->name;
    if (!own->was_read)
        status_report_warn(all, UNREACHABLE, name,
                           mem_printf("node %s cannot be read, so its events are not counted "
                                      "here: %s",
                                      name, own->error.text));
    if (own->node->is_removed)
        status_report_warn(
            all, "node_removed", name,
            mem_printf("node %s was removed from the cluster; keep it running until a relay finds "
                       "no pending event and no dead letter there, or give those up with "
                       "SELECT %s.forget_node('%s')",
                       name, own->node->database.schema, name));
}

/* A warning that every node has is given once. Any other names its node. */
static void add_warnings(struct status_report *all, const struct node_report *reports, size_t count)
{
    for (const struct node_report *own = reports; own < reports + count; own++) {
        warn_of_state(all, own);
        for (size_t i = 0; i < own->report.warning_count; i++) {
            const struct status_warning *warning = &own->report.warnings[i];
            if (!is_on_all(reports, count, warning->message))
                status_report_warn(all, warning->kind, warning->subject,
                                   mem_printf("node %s: %s", own->node->name, warning->message));
            else if (!has_message(all, warning->message))
                status_report_warn(all, warning->kind, warning->subject,
                                   mem_strdup(warning->message));
        }
    }
}

static PGresult *take(PGresult **place)
{
    PGresult *rows = *place;
    *place = NULL;
    return rows;
}

static bool combine(struct status_report *all, struct node_report *reports, size_t count,
                    struct session *session, struct error *error)
{
    if (!reports[0].was_read) {
        *error = reports[0].error;
        return false;
    }
    char *nodes = print_nodes(reports, count);
    all->streams =
        session_query(session, sql_commands_status_cluster_streams, SESSION_PARAMS(nodes), error);
    if (all->streams)
        all->nodes =
            session_query(session, sql_commands_status_cluster_nodes, SESSION_PARAMS(nodes), error);
    cJSON_free(nodes);
    add_warnings(all, reports, count);
    all->endpoints = take(&reports[0].report.endpoints);
    all->tables = take(&reports[0].report.tables);
    all->relays = take(&reports[0].report.relays);
    return all->nodes != NULL;
}

bool status_cluster_read(struct status_report *report, struct database *coordinator,
                         struct error *error)
{
    *report = (struct status_report){0};
    struct cluster cluster;
    if (!cluster_read(&cluster, coordinator->session, &coordinator->config->database, error))
        return false;
    struct node_report *reports = mem_alloc(cluster.count, sizeof *reports);
    for (size_t i = 0; i < cluster.count; i++)
        read_node(&reports[i], coordinator->config, &cluster.nodes[i]);

    bool was_read = combine(report, reports, cluster.count, coordinator->session, error);
    for (size_t i = 0; i < cluster.count; i++)
        status_report_free(&reports[i].report);
    free(reports);
    cluster_free(&cluster);
    return was_read;
}

bool status_cluster_lacks_node(const struct status_report *report)
{
    for (size_t i = 0; i < report->warning_count; i++) {
        if (strcmp(report->warnings[i].kind, UNREACHABLE) == 0)
            return true;
    }
    return false;
}
