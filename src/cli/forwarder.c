#include "cli/forwarder.h"

#include <stdlib.h>

#include "base/mem.h"
#include "cli/progress.h"
#include "cli/shards.h"
#include "cli/time_arg.h"
#include "store/sql.h"

struct job {
    const struct forwarder_setup *setup;
    PGresult *script; /* the row of adopt_script.sql */
    char *backfill;   /* the SQL that copies the whole table; NULL if that is not to be run */
    int64_t copied;
};

/* {"field": "SQL expression"}, for the caller to free. */
static char *print_map(const struct forwarder_setup *setup)
{
    cJSON *map = mem_must(cJSON_CreateObject());
    for (size_t field = 0; field < MAPPING_FIELDS; field++) {
        if (!setup->mapping->sources[field])
            continue;
        struct buf template = {0};
        struct buf value = {0};
        mapping_add_value(setup->mapping, field, &template);
        sql_add(&value, buf_text(&template), setup->database->session->schema);
        mem_must(cJSON_AddStringToObject(map, mapping_field_name(field), buf_text(&value)));
        buf_free(&template);
        buf_free(&value);
    }
    char *text = mem_must(cJSON_PrintUnformatted(map));
    cJSON_Delete(map);
    return text;
}

static bool write_script(struct job *job)
{
    const struct forwarder_setup *setup = job->setup;
    char *map = print_map(setup);
    job->script =
        database_query(setup->database, sql_commands_adopt_script,
                       SESSION_PARAMS(setup->table->name, setup->function, map,
                                      mapping_id_is_unique(setup->mapping) ? "true" : "false"));
    free(map);
    return job->script != NULL;
}

/* The SQL that copies `relation`: the table, or one of its shards. The caller frees it. */
static char *write_backfill(const struct forwarder_setup *setup, const char *relation)
{
    char *map = print_map(setup);
    struct buf order = {0};
    mapping_add_order(setup->mapping, &order);
    PGresult *row = database_query(setup->database, sql_commands_adopt_backfill,
                                   SESSION_PARAMS(setup->table->name, relation, map,
                                                  setup->condition ? setup->condition : "true",
                                                  buf_text(&order)));
    char *sql = row ? mem_strdup(session_text(row, 0, "backfill")) : NULL;
    PQclear(row);
    free(map);
    buf_free(&order);
    return sql;
}

static bool begin_change(struct database *database)
{
    return database_begin(database) && database_script(database, sql_commands_adopt_settings);
}

static bool change_trigger(const struct forwarder_setup *setup, const char *script)
{
    struct error error;
    bool changed = session_script(setup->database->session, script, &error);
    if (!changed)
        cli_fail(CLI_FAILED, "%s is left as it was: %s", setup->table->name, error.text);
    return changed;
}

/* One message, so that the table's lock never waits for this process, which may be suspended. */
static bool change_trigger_and_commit(const struct forwarder_setup *setup, const char *script)
{
    char *whole = mem_printf("%sCOMMIT", script);
    bool changed = change_trigger(setup, whole);
    free(whole);
    return changed;
}

/* Copies the rows in the open transaction of `database`, and commits. */
static bool backfill(struct job *job, struct database *database, const char *sql)
{
    struct error error;
    struct progress progress = progress_start("copying the rows");
    PGresult *result = session_query(database->session, sql, SESSION_NO_PARAMS, &error);
    progress_finish(&progress);
    if (!result) {
        cli_fail(CLI_FAILED, "%s", error.text);
        return false;
    }
    job->copied += strtoll(PQcmdTuples(result), NULL, 10);
    PQclear(result);
    return database_commit(database);
}

/* Finds a wrong --where or a missing grant before anything has changed. */
static bool rehearse_backfill(struct job *job)
{
    const struct forwarder_setup *setup = job->setup;
    char *explain = mem_printf("EXPLAIN %s", job->backfill);
    PGresult *plan = database_query(setup->database, explain, SESSION_NO_PARAMS);
    bool sound = plan != NULL;
    PQclear(plan);
    free(explain);
    return sound;
}

static bool check_grants(const struct forwarder_setup *setup)
{
    if (!source_table_check_grants(setup->table, setup->database, "adopt"))
        return false;
    if (!setup->backfills || setup->table->may_read)
        return true;
    cli_fail(CLI_FAILED, "role \"%s\" needs GRANT SELECT ON %s for --backfill",
             PQuser(setup->database->session->conn), setup->table->name);
    return false;
}

static bool begin_adoption(struct job *job)
{
    return begin_change(job->setup->database) && (!job->backfill || rehearse_backfill(job));
}

static bool create_trigger(struct job *job)
{
    const struct forwarder_setup *setup = job->setup;
    return begin_adoption(job) &&
           change_trigger_and_commit(setup, session_text(job->script, 0, "adoption"));
}

static bool create_trigger_and_keep_lock(struct job *job)
{
    const struct forwarder_setup *setup = job->setup;
    return begin_adoption(job) && database_script(setup->database, sql_commands_adopt_stay_open) &&
           change_trigger(setup, session_text(job->script, 0, "adoption"));
}

static bool backfill_shard(struct database *database, const char *shard, void *context)
{
    struct job *job = context;
    char *sql = write_backfill(job->setup, shard);
    bool done = sql && begin_change(database) && backfill(job, database, sql);
    free(sql);
    return done;
}

static bool backfill_table(struct job *job)
{
    const struct forwarder_setup *setup = job->setup;
    if (setup->table->has_shards)
        return shards_each(setup->database, setup->table, backfill_shard, job);
    return begin_change(setup->database) && backfill(job, setup->database, job->backfill);
}

/* A row that the trigger has forwarded meanwhile is known by its id. */
static bool install_and_backfill_by_id(struct job *job)
{
    const struct forwarder_setup *setup = job->setup;
    if (!create_trigger(job))
        return false;
    if (backfill_table(job))
        return true;
    cli_fail(CLI_FAILED, "%s is adopted, but its rows were not copied; run the command again",
             setup->table->name);
    return false;
}

/*
 * Without ids, the backfill must see exactly the rows from before the trigger. A second connection
 * takes its snapshot while the first still locks the table, and copies after the lock is released.
 */
static bool install_and_backfill_by_snapshot(struct job *job)
{
    const struct forwarder_setup *setup = job->setup;
    struct database copier;
    int64_t snapshot_at_us;
    bool adopted = database_open(&copier, setup->call) == CLI_DONE && begin_change(&copier) &&
                   database_script(&copier, sql_commands_adopt_one_snapshot) &&
                   create_trigger_and_keep_lock(job) && database_now(&copier, &snapshot_at_us) &&
                   database_commit(setup->database);
    bool done = adopted && backfill(job, &copier, job->backfill);
    database_close(&copier);
    if (adopted && !done)
        cli_fail(
            CLI_FAILED,
            "%s is adopted, but its rows were not copied; run the command with --undo and then "
            "again, with a --where that leaves out the rows inserted from %s",
            setup->table->name, time_arg_format(snapshot_at_us).text);
    return done;
}

static bool install(struct job *job)
{
    const struct forwarder_setup *setup = job->setup;
    if (!setup->backfills)
        return create_trigger(job);
    return setup->mapping->sources[MAPPING_ID] ? install_and_backfill_by_id(job)
                                               : install_and_backfill_by_snapshot(job);
}

static bool write_sql(struct job *job, bool with_backfill)
{
    if (!write_script(job))
        return false;
    if (with_backfill)
        job->backfill = write_backfill(job->setup, job->setup->table->name);
    return !with_backfill || job->backfill;
}

static void free_job(struct job *job)
{
    PQclear(job->script);
    free(job->backfill);
}

bool forwarder_install(const struct forwarder_setup *setup, int64_t *copied)
{
    struct job job = {.setup = setup};
    /* A Citus table is copied shard by shard, each with SQL of its own. */
    bool copies_whole = setup->backfills && !setup->table->has_shards;
    bool done = write_sql(&job, copies_whole) && check_grants(setup) && install(&job);
    *copied = job.copied;
    free_job(&job);
    return done;
}

bool forwarder_print(const struct forwarder_setup *setup)
{
    struct job job = {.setup = setup};
    bool done = write_sql(&job, setup->backfills);
    if (done)
        cli_printf("%s", session_text(job.script, 0, "adoption"));
    if (done && setup->backfills)
        cli_printf("\n%s;\n", job.backfill);
    free_job(&job);
    return done;
}

static PGresult *write_removal(const struct forwarder_setup *setup)
{
    return database_query(setup->database, sql_commands_adopt_undo,
                          SESSION_PARAMS(setup->table->name));
}

bool forwarder_remove(const struct forwarder_setup *setup)
{
    PGresult *script = write_removal(setup);
    bool done = script && begin_change(setup->database) &&
                change_trigger_and_commit(setup, session_text(script, 0, "undoing"));
    PQclear(script);
    return done;
}

bool forwarder_print_removal(const struct forwarder_setup *setup)
{
    PGresult *script = write_removal(setup);
    if (!script)
        return false;
    cli_printf("%s", session_text(script, 0, "undoing"));
    PQclear(script);
    return true;
}
