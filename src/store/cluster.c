#include "store/cluster.h"

#include <stdlib.h>

#include "base/mem.h"
#include "pg/binary.h"
#include "pg/url.h"
#include "store/sql.h"

static struct cluster_node read_worker(const PGresult *rows, int row,
                                       const struct database_config *coordinator)
{
    struct columns columns = {rows, row, 0};
    struct cluster_node node = {.name = mem_strdup(columns_bytes(&columns).data),
                                .database = *coordinator};
    const char *host = columns_bytes(&columns).data;
    int port = (int)columns_integer(&columns);
    node.database.url.exposed = node.url = pg_url_at(coordinator->url.exposed, host, port);
    node.database.listen_url.exposed = "";
    node.is_removed = columns_integer(&columns);
    node.may_migrate = columns_integer(&columns);
    return node;
}

struct cluster cluster_read_list(const PGresult *rows, const struct database_config *coordinator)
{
    struct cluster cluster = {.count = (size_t)PQntuples(rows) + 1};
    cluster.nodes = mem_alloc(cluster.count, sizeof *cluster.nodes);
    cluster.nodes[0] = cluster_node_copy(
        &(struct cluster_node){.name = (char[]){CLUSTER_COORDINATOR}, .database = *coordinator});
    for (int row = 0; row < PQntuples(rows); row++)
        cluster.nodes[row + 1] = read_worker(rows, row, coordinator);
    return cluster;
}

bool cluster_read(struct cluster *cluster, struct session *session,
                  const struct database_config *coordinator, struct error *error)
{
    PGresult *rows =
        session_query_binary(session, sql_relay_served_workers, SESSION_NO_PARAMS, error);
    *cluster = rows ? cluster_read_list(rows, coordinator) : (struct cluster){0};
    PQclear(rows);
    return cluster->count > 0;
}

void cluster_free(struct cluster *cluster)
{
    for (size_t i = 0; i < cluster->count; i++)
        cluster_node_free(&cluster->nodes[i]);
    free(cluster->nodes);
    *cluster = (struct cluster){0};
}

const struct cluster_node *cluster_find(const struct cluster *cluster, const char *name)
{
    for (size_t i = 0; i < cluster->count; i++) {
        if (strcmp(cluster->nodes[i].name, name) == 0)
            return &cluster->nodes[i];
    }
    return NULL;
}

struct cluster_node cluster_node_copy(const struct cluster_node *node)
{
    struct cluster_node copy = *node;
    copy.name = mem_strdup(node->name);
    copy.database.url.exposed = copy.url = mem_strdup(node->database.url.exposed);
    return copy;
}

void cluster_node_free(struct cluster_node *node)
{
    explicit_bzero(node->url, strlen(node->url));
    free(node->url);
    free(node->name);
}

struct query *cluster_list(void)
{
    return query_then(query_new(sql_relay_remember_workers, NULL, NULL),
                      query_new(sql_relay_served_workers, NULL, NULL));
}

bool cluster_is_refused(const struct answer *answer)
{
    return !answer->rows && strcmp(answer->state, "42809") == 0; /* see citus_workers */
}

struct query *cluster_is_empty(void)
{
    return query_new(sql_relay_is_empty, NULL, NULL);
}

bool cluster_read_is_empty(const PGresult *rows)
{
    return columns_integer(&(struct columns){rows, 0, 0});
}

struct query *cluster_forget(const char *name)
{
    struct query *query = query_new(sql_relay_forget_node, NULL, NULL);
    query_text(query, name);
    return query;
}
