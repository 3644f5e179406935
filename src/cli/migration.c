#include "cli/migration.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/mem.h"
#include "config/endpoint_json.h"
#include "store/registration.h"
#include "store/schema.h"
#include "store/session.h"
#include "store/sql.h"

/*
 * An upgrade locks the events, so it commits in the same message: producers must not wait for this
 * process, or for the registration. A new schema commits with its streams, so no event misses them.
 */
static bool upgrade(struct session *session, enum schema_state before, struct error *error)
{
    struct buf script = {0};
    schema_add_script(&script, session->schema);
    if (before == SCHEMA_OLDER)
        buf_printf(&script, "COMMIT;\n%s", sql_commands_begin);
    bool done = session_script(session, buf_text(&script), error);
    buf_free(&script);
    return done || error_prefix(error, "cannot migrate");
}

static bool index_dead_letters(struct session *session, struct error *error)
{
    struct buf script = {0};
    sql_add(&script, sql_commands_index_dead, session->schema);
    bool done = session_script(session, buf_text(&script), error);
    buf_free(&script);
    return done || error_prefix(error, "cannot index the dead letters");
}

static PGresult *compare_types(struct session *session, const struct config *config,
                               struct error *error)
{
    struct buf types = {0};
    endpoint_json_add_types(&types, config);
    PGresult *rows =
        session_query(session, sql_commands_compare_types, SESSION_PARAMS(buf_text(&types)), error);
    buf_free(&types);
    return rows;
}

static PGresult *register_streams(struct session *session, const struct config *config,
                                  struct error *error)
{
    struct buf definitions = {0}, destinations = {0}, types = {0};
    registration_add_json(&definitions, config);
    registration_add_destinations(&destinations, config);
    endpoint_json_add_types(&types, config);
    const char *notify = config->database.notify ? "true" : "false";
    PGresult *rows = session_query(session, sql_commands_register,
                                   SESSION_PARAMS(buf_text(&definitions), notify, "true",
                                                  buf_text(&destinations), buf_text(&types)),
                                   error);
    buf_free(&definitions);
    buf_free(&destinations);
    buf_free(&types);
    return rows;
}

static void read_types(struct migration *migration, PGresult *rows)
{
    migration->type_rows = rows;
    migration->type_count = (size_t)PQntuples(rows);
    migration->types = mem_alloc(migration->type_count, sizeof *migration->types);
    for (int row = 0; row < PQntuples(rows); row++) {
        migration->types[row] = (struct migrated_type){
            .name = session_text(rows, row, "type_name"),
            .change = session_text(rows, row, "change"),
            .settings = cJSON_Parse(session_text(rows, row, "changes")),
        };
    }
}

static struct migration *migration_new(enum schema_state before, PGresult *rows, PGresult *types)
{
    struct migration *migration = mem_alloc(1, sizeof *migration);
    migration->schema_change = before == SCHEMA_MISSING ? "created"
                               : before == SCHEMA_OLDER ? "upgraded"
                                                        : "unchanged";
    migration->rows = rows;
    migration->stream_count = (size_t)PQntuples(rows);
    migration->streams = mem_alloc(migration->stream_count, sizeof *migration->streams);
    for (int row = 0; row < PQntuples(rows); row++) {
        migration->streams[row] = (struct migrated_stream){
            .name = session_text(rows, row, "stream_name"),
            .change = session_text(rows, row, "change"),
            .settings = cJSON_Parse(session_text(rows, row, "changes")),
            .warning = session_text(rows, row, "warning"),
        };
    }
    read_types(migration, types);
    return migration;
}

/* Runs on the worker the script that `statement` writes on the coordinator. */
static bool copy_to_worker(struct session *worker, struct session *coordinator,
                           const char *statement, struct session_params params, struct error *error)
{
    PGresult *row = session_query(coordinator, statement, params, error);
    bool done = row && session_script(worker, session_text(row, 0, "script"), error);
    PQclear(row);
    return done;
}

/* Citus copies a table's trigger function with its owner, who must be able to write the event. */
static bool act_as_owner(struct session *worker, struct session *coordinator, struct error *error)
{
    return copy_to_worker(worker, coordinator, sql_commands_worker_owner, SESSION_NO_PARAMS, error);
}

/* Citus copies neither the grants on a local table nor its rows. */
static bool set_up_worker(struct session *worker, struct session *coordinator, bool is_new,
                          struct error *error)
{
    return copy_to_worker(worker, coordinator, sql_commands_worker_setup,
                          SESSION_PARAMS(is_new ? "true" : "false"), error);
}

/*
 * A schema that is current is left alone, so that running again locks nothing.
 * `coordinator` is NULL unless `session` is with a Citus worker.
 */
static struct migration *migrate(struct session *session, struct session *coordinator,
                                 const struct config *config, struct error *error)
{
    enum schema_state before = schema_inspect(session->conn, session->schema, error);
    if (before == SCHEMA_NEWER || before == SCHEMA_UNKNOWN || !session_begin(session, error))
        return NULL;
    if (before == SCHEMA_MISSING && coordinator && !act_as_owner(session, coordinator, error))
        return NULL;
    if (before != SCHEMA_CURRENT && !upgrade(session, before, error))
        return NULL;
    if (!index_dead_letters(session, error))
        return NULL;

    PGresult *types = compare_types(session, config, error);
    PGresult *rows = types ? register_streams(session, config, error) : NULL;
    bool is_set_up = rows && (!coordinator ||
                              set_up_worker(session, coordinator, before == SCHEMA_MISSING, error));
    if (is_set_up && session_commit(session, error))
        return migration_new(before, rows, types);
    PQclear(types);
    PQclear(rows);
    return NULL;
}

static void migration_free(struct migration *migration)
{
    for (size_t i = 0; i < migration->stream_count; i++)
        cJSON_Delete(migration->streams[i].settings);
    free(migration->streams);
    PQclear(migration->rows);
    for (size_t i = 0; i < migration->type_count; i++)
        cJSON_Delete(migration->types[i].settings);
    free(migration->types);
    PQclear(migration->type_rows);
    free(migration);
}

static const char *warn_of_citus(struct session *session)
{
    struct error ignored;
    PGresult *row = session_query(session, sql_commands_citus_role, SESSION_NO_PARAMS, &ignored);
    bool is_citus = row && session_text(row, 0, "role");
    PQclear(row);
    return is_citus
               ? "this database is a node of a Citus cluster, and the other nodes get no outbox; "
                 "to adopt or capture a distributed table, set database.citus: true"
               : NULL;
}

static bool migrate_and_report(struct session *session, struct session *coordinator,
                               const struct config *config, struct migration_result *result,
                               migration_report_fn *report, void *context)
{
    struct migration *migration =
        session ? migrate(session, coordinator, config, &result->error) : NULL;
    if (migration && !config->database.citus)
        migration->warning = warn_of_citus(session);
    result->migration = migration;
    report(result, context);
    if (!migration)
        return false;
    migration_free(migration);
    return true;
}

static enum migration_outcome migrate_workers(struct session *coordinator,
                                              const struct config *config,
                                              migration_report_fn *report, void *context)
{
    struct cluster cluster = {0};
    struct migration_result result = {0};
    enum migration_outcome outcome = MIGRATION_DONE;
    if (!session_execute(coordinator, sql_relay_remember_workers, SESSION_NO_PARAMS,
                         &result.error) ||
        !cluster_read(&cluster, coordinator, &config->database, &result.error)) {
        report(&result, context);
        return MIGRATION_FAILED;
    }
    for (size_t i = 1; i < cluster.count; i++) {
        result.node = cluster.nodes[i].name;
        struct session *worker = session_open(&cluster.nodes[i].database, &result.error);
        if (!migrate_and_report(worker, coordinator, config, &result, report, context))
            outcome = MIGRATION_LACKS_WORKER;
        session_close(worker);
    }
    cluster_free(&cluster);
    return outcome;
}

enum migration_outcome migration_run(const struct config *config, migration_report_fn *report,
                                     void *context)
{
    struct migration_result result = {.node = config->database.citus ? CLUSTER_COORDINATOR : NULL};
    struct session *session = session_open(&config->database, &result.error);
    enum migration_outcome outcome = MIGRATION_DONE;
    if (!migrate_and_report(session, NULL, config, &result, report, context))
        outcome = MIGRATION_FAILED;
    else if (config->database.citus)
        outcome = migrate_workers(session, config, report, context);
    session_close(session);
    return outcome;
}

bool migration_create_on_worker(const struct config *config, const struct database_config *cluster,
                                const struct cluster_node *worker, bool *was_created,
                                struct error *error)
{
    struct session *session = session_open(&worker->database, error);
    bool is_missing =
        session && schema_inspect(session->conn, session->schema, error) == SCHEMA_MISSING;
    struct session *coordinator = is_missing ? session_open(cluster, error) : NULL;
    struct migration *migration = coordinator ? migrate(session, coordinator, config, error) : NULL;
    *was_created = migration != NULL;
    bool has_outbox = *was_created || (session && !is_missing);
    if (migration)
        migration_free(migration);
    session_close(coordinator);
    session_close(session);
    return has_outbox;
}

void migration_describe_setting(struct buf *out, const cJSON *setting)
{
    char *from = mem_must(cJSON_PrintUnformatted(cJSON_GetObjectItem(setting, "from")));
    char *to = mem_must(cJSON_PrintUnformatted(cJSON_GetObjectItem(setting, "to")));
    /* Of a URL only the origin is known, since the rest can hold a token. */
    if (strcmp(from, to) == 0)
        buf_printf(out, "%s: another one on %s", setting->string, to);
    else
        buf_printf(out, "%s: %s -> %s", setting->string, from, to);
    cJSON_free(from);
    cJSON_free(to);
}

static void log_type(const struct migrated_type *type)
{
    if (!type->settings && strcmp(type->change, "same") != 0)
        log_info(NULL, "endpoint type %s: %s", type->name, type->change);
    for (const cJSON *setting = cJSON_GetArrayItem(type->settings, 0); setting;
         setting = setting->next) {
        struct buf line = {0};
        migration_describe_setting(&line, setting);
        log_info(NULL, "endpoint type %s: changed %s", type->name, buf_text(&line));
        buf_free(&line);
    }
}

void migration_log(const struct migration *migration, const char *schema, const char *node)
{
    if (strcmp(migration->schema_change, "unchanged") != 0)
        log_info(NULL, "schema %s%s%s: %s, version %d", schema, node ? " on node " : "",
                 node ? node : "", migration->schema_change, SCHEMA_VERSION);
    if (migration->warning)
        log_warn(NULL, "%s", migration->warning);

    for (size_t i = 0; i < migration->stream_count; i++) {
        const struct migrated_stream *stream = &migration->streams[i];
        if (strcmp(stream->change, "added") == 0)
            log_info(stream->name, "registered: it gets the events that are inserted from now on");
        for (const cJSON *setting = cJSON_GetArrayItem(stream->settings, 0); setting;
             setting = setting->next) {
            struct buf line = {0};
            migration_describe_setting(&line, setting);
            log_info(stream->name, "changed %s", buf_text(&line));
            buf_free(&line);
        }
        if (stream->warning)
            log_warn(stream->name, "%s", stream->warning);
    }
    for (size_t i = 0; i < migration->type_count; i++)
        log_type(&migration->types[i]);
}
