/*
 * A command's database connection. Opening it loads the configuration file, connects, and checks
 * the schema's version. These functions print their own errors, unless they take a `struct error`.
 */
#pragma once

#include "cli/cli.h"
#include "store/cluster.h"

struct database {
    struct config *config;
    struct session *session;
    const struct cluster_node *node; /* NULL: the file's own database */
    cJSON *results;                  /* for cli/nodes.h */
};

/* Call database_close also after a failure. */
enum cli_status database_open(struct database *database, const struct cli_call *call);
void database_close(struct database *database);

/* Closes the connection and opens a new one. */
bool database_reconnect(struct database *database, struct error *error);

/* As in store/session.h. After NULL or false the command returns CLI_FAILED. */
PGresult *database_query(struct database *database, const char *statement,
                         struct session_params params);
bool database_script(struct database *database, const char *statements);
bool database_begin(struct database *database);
bool database_commit(struct database *database);

/* With database.citus: the cluster's nodes. Call cluster_free also after a failure. */
bool database_read_cluster(struct database *coordinator, struct cluster *cluster);

/* The database's clock, in microseconds since 1970. */
bool database_now(struct database *database, int64_t *now_us);
