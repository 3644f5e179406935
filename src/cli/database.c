#include "cli/database.h"

#include "store/schema.h"
#include "store/sql.h"

static bool report(bool succeeded, const struct error *error)
{
    if (!succeeded)
        cli_fail(CLI_FAILED, "%s", error->text);
    return succeeded;
}

bool database_reconnect(struct database *database, struct error *error)
{
    session_close(database->session);
    database->session = session_open(
        database->node ? &database->node->database : &database->config->database, error);
    return database->session &&
           schema_check(database->session->conn, database->session->schema, error);
}

enum cli_status database_open(struct database *database, const struct cli_call *call)
{
    *database = (struct database){.config = cli_config(call, CONFIG_NEEDS_DATABASE)};
    if (!database->config)
        return CLI_USAGE;
    struct error error;
    return report(database_reconnect(database, &error), &error) ? CLI_DONE : CLI_FAILED;
}

void database_close(struct database *database)
{
    session_close(database->session);
    if (database->config)
        config_release(database->config);
}

PGresult *database_query(struct database *database, const char *statement,
                         struct session_params params)
{
    struct error error;
    PGresult *result = session_query(database->session, statement, params, &error);
    report(result != NULL, &error);
    return result;
}

bool database_script(struct database *database, const char *statements)
{
    struct error error;
    return report(session_script(database->session, statements, &error), &error);
}

bool database_begin(struct database *database)
{
    struct error error;
    return report(session_begin(database->session, &error), &error);
}

bool database_commit(struct database *database)
{
    struct error error;
    return report(session_commit(database->session, &error), &error);
}

bool database_read_cluster(struct database *coordinator, struct cluster *cluster)
{
    struct error error;
    return report(
        cluster_read(cluster, coordinator->session, &coordinator->config->database, &error),
        &error);
}

bool database_now(struct database *database, int64_t *now_us)
{
    PGresult *result = database_query(database, sql_commands_now, SESSION_NO_PARAMS);
    if (!result)
        return false;
    *now_us = session_integer(result, 0, "now_us");
    PQclear(result);
    return true;
}
