/*
 * The database as a command meets it: the file loaded, the connection made, the schema checked.
 * Where one of these fails the user has been told, and the command only has to return.
 */
#pragma once

#include "cli/cli.h"
#include "store/session.h"

struct database {
    struct config *config;
    struct session *session;
};

/* Close it whatever the status. */
enum cli_status database_open(struct database *database, const struct cli_call *call);
void database_close(struct database *database);

/* Drops the connection and makes a new one, telling nobody if that fails. */
bool database_reconnect(struct database *database, struct error *error);

/* As in store/session.h. After NULL or false the command returns CLI_FAILED. */
PGresult *database_query(struct database *database, const char *statement,
                         struct session_params params);
bool database_script(struct database *database, const char *statements);
bool database_begin(struct database *database);
bool database_commit(struct database *database);

/* The database's clock, in microseconds since 1970. */
bool database_now(struct database *database, int64_t *now_us);
