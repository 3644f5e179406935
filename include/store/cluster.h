/* The nodes of a Citus cluster, as its coordinator lists them. Each has an outbox of its own. */
#pragma once

#include "pg/query.h"
#include "store/session.h"

#define CLUSTER_COORDINATOR "coordinator" /* the name of that node */

struct cluster_node {
    char *name; /* a worker's is "host:port" */
    char *url;
    struct database_config database; /* the file's, with `url` */
    bool is_removed;                 /* from Citus, but its outbox may still hold events */
    bool may_migrate;                /* this role owns the coordinator's outbox */
};

/* A zeroed one is empty. */
struct cluster {
    struct cluster_node *nodes; /* the coordinator, then the workers by name */
    size_t count;
};

/* Blocks. `coordinator` is the file's section, and must outlive the cluster. */
bool cluster_read(struct cluster *cluster, struct session *session,
                  const struct database_config *coordinator, struct error *error);
void cluster_free(struct cluster *cluster);

/* NULL if there is no node of that name. */
const struct cluster_node *cluster_find(const struct cluster *cluster, const char *name);

/* A copy that outlives the cluster. Release it with cluster_node_free. */
struct cluster_node cluster_node_copy(const struct cluster_node *node);
void cluster_node_free(struct cluster_node *node);

/* For a relay: has the coordinator remember its workers, and lists them. */
struct query *cluster_list(void);
struct cluster cluster_read_list(const PGresult *rows, const struct database_config *coordinator);

/* Whether the list failed because the database is not the coordinator of a Citus cluster. */
bool cluster_is_refused(const struct answer *answer);

/* Asks a worker whether its outbox holds neither a pending delivery nor a dead letter. */
struct query *cluster_is_empty(void);
bool cluster_read_is_empty(const PGresult *rows);

/* Has the coordinator leave a removed worker out of the list. */
struct query *cluster_forget(const char *name);
