/* `outboxd capture`: a trigger turns the changes of an application's table into events. */
#include <stdlib.h>

#include "base/mem.h"
#include "cli/commands.h"
#include "cli/humanize.h"
#include "cli/shards.h"
#include "cli/snapshot.h"
#include "cli/source_table.h"
#include "store/sql.h"

struct capture {
    const struct cli_call *call;
    struct database database;
    struct source_table table;
    char *columns, *excluded; /* SQL arrays of names; NULL keeps an earlier choice */
    const char *tenant;       /* "" for none; NULL keeps an earlier choice */
    PGresult *plan;           /* the row of capture_plan.sql or capture_plan_undo.sql */
};

static void add_element(struct buf *array, const char *name)
{
    buf_add_text(array, array->size ? ",\"" : "\"");
    for (; *name; name++) {
        if (*name == '"' || *name == '\\')
            buf_add_char(array, '\\');
        buf_add_char(array, *name);
    }
    buf_add_char(array, '"');
}

/* The length of a list's first name, which ends at a comma outside double quotes. */
static size_t name_length(const char *list)
{
    size_t length = 0;
    for (bool is_quoted = false; list[length] && (is_quoted || list[length] != ','); length++)
        is_quoted ^= list[length] == '"';
    return length;
}

static bool add_columns(struct buf *array, const struct source_table *table, const char *list,
                        struct error *error)
{
    for (list += strspn(list, ", "); *list; list += strspn(list, ", ")) {
        size_t length = name_length(list);
        while (list[length - 1] == ' ')
            length--;
        char *name = mem_must(strndup(list, length));
        const struct source_column *column = source_table_require(table, name, error);
        free(name);
        if (!column)
            return false;
        add_element(array, column->name);
        list += length;
    }
    return true;
}

/* Leaves `array` NULL if the flag is not given. */
static bool read_list(const struct capture *capture, const char *flag, char **array,
                      struct error *error)
{
    struct buf elements = {0};
    bool is_sound = true;
    for (size_t i = 0; is_sound && i < cli_count(capture->call, flag); i++)
        is_sound =
            add_columns(&elements, &capture->table, cli_value_at(capture->call, flag, i), error);
    if (cli_has(capture->call, flag))
        *array = mem_printf("{%s}", buf_text(&elements));
    buf_free(&elements);
    return is_sound;
}

static bool read_choices(struct capture *capture, struct error *error)
{
    capture->tenant = cli_value(capture->call, "tenant");
    if (capture->tenant && capture->tenant[0]) {
        const struct source_column *column =
            source_table_require(&capture->table, capture->tenant, error);
        if (!column)
            return false;
        capture->tenant = column->name;
    }
    return read_list(capture, "columns", &capture->columns, error) &&
           read_list(capture, "exclude", &capture->excluded, error);
}

static bool check_grants(const struct capture *capture)
{
    if (!source_table_check_grants(&capture->table, &capture->database, "capture"))
        return false;
    if (!cli_has(capture->call, "snapshot") || capture->table.may_lock_rows)
        return true;
    cli_fail(CLI_FAILED,
             "role \"%s\" needs GRANT SELECT, UPDATE ON %s for --snapshot, which locks rows but "
             "changes none",
             PQuser(capture->database.session->conn), capture->table.name);
    return false;
}

static bool change_triggers(struct capture *capture, const char *statement,
                            struct session_params params)
{
    struct error error;
    PGresult *result =
        session_query_and_commit(capture->database.session, statement, params, &error);
    bool changed = result != NULL;
    PQclear(result);
    if (!changed)
        cli_fail(CLI_FAILED, "%s is left as it was: %s", capture->table.name, error.text);
    return changed;
}

static cJSON *planned_names(const struct capture *capture, const char *list)
{
    return mem_must(cJSON_Parse(session_text(capture->plan, 0, list)));
}

static void print_json(const struct capture *capture, int64_t emitted)
{
    cJSON *json = mem_must(cJSON_CreateObject());
    cli_json_add_text(json, "table", capture->table.name);
    mem_must(cJSON_AddTrueToObject(json, "captured"));
    cJSON_AddItemToObject(json, "key", planned_names(capture, "key"));
    cJSON_AddItemToObject(json, "columns", planned_names(capture, "columns"));
    cJSON_AddItemToObject(json, "excluded", planned_names(capture, "excluded"));
    cli_json_add_text(json, "tenant", session_text(capture->plan, 0, "tenant"));
    cli_json_add_integer(json, "snapshot", emitted);
    cli_print_json(json);
}

static void print_names(const struct capture *capture, const char *list)
{
    cJSON *names = planned_names(capture, list);
    struct buf line = {0};
    for (const cJSON *name = names->child; name; name = name->next)
        buf_printf(&line, "%s%s", line.size ? ", " : "", name->valuestring);
    if (line.size)
        cli_say("%-8s  %s", list, buf_text(&line));
    buf_free(&line);
    cJSON_Delete(names);
}

static void print_summary(const struct capture *capture, int64_t emitted)
{
    const char *tenant = session_text(capture->plan, 0, "tenant");
    cli_say("captured %s: its changes are now events in %s.events", capture->table.name,
            capture->database.session->schema);
    if (cli_has(capture->call, "snapshot"))
        cli_say("the snapshot has %s", humanize_count_of(emitted, "row").text);
    cli_printf("\n");
    cli_say("actions   %s.inserted, .updated, .deleted; one .truncated for a TRUNCATE",
            session_text(capture->plan, 0, "prefix"));
    print_names(capture, "key");
    if (tenant)
        cli_say("tenant    %s", tenant);
    print_names(capture, "columns");
    print_names(capture, "excluded");
}

/* Someone who means to exclude one more column may not expect to lose the earlier exclusions. */
static void warn_of_revealed_columns(const struct capture *capture)
{
    cJSON *names = planned_names(capture, "revealed");
    for (const cJSON *name = names->child; name; name = name->next)
        cli_warn("column '%s' is no longer excluded, since --exclude replaces the earlier list",
                 name->valuestring);
    cJSON_Delete(names);
}

static enum cli_status start(struct capture *capture)
{
    const struct source_table *table = &capture->table;
    struct error error;
    if (!read_choices(capture, &error))
        return cli_fail(CLI_USAGE, "cannot capture %s: %s", table->name, error.text);

    struct session_params choices =
        SESSION_PARAMS(table->oid, capture->columns, capture->excluded, capture->tenant);
    capture->plan = database_query(&capture->database, sql_commands_capture_plan, choices);
    if (!capture->plan)
        return CLI_FAILED;
    const char *objection = session_text(capture->plan, 0, "objection");
    if (objection)
        return cli_fail(CLI_USAGE, "cannot capture %s: %s", table->name, objection);
    enum cli_status status = shards_check(&capture->database, table, "capture");
    if (status != CLI_DONE)
        return status;
    warn_of_revealed_columns(capture);
    if (cli_has(capture->call, "print")) {
        cli_printf("%s", session_text(capture->plan, 0, "script"));
        return CLI_DONE;
    }

    int64_t emitted = 0;
    if (!check_grants(capture) || !change_triggers(capture, sql_commands_capture_start, choices))
        return CLI_FAILED;
    if (cli_has(capture->call, "snapshot") && !snapshot_take(&capture->database, table, &emitted))
        return CLI_FAILED;
    (cli_has(capture->call, "json") ? print_json : print_summary)(capture, emitted);
    source_table_warn_of_problems(table, &capture->database);
    return CLI_DONE;
}

static enum cli_status undo(struct capture *capture)
{
    const struct source_table *table = &capture->table;
    capture->plan = database_query(&capture->database, sql_commands_capture_plan_undo,
                                   SESSION_PARAMS(table->oid, table->name));
    if (!capture->plan)
        return CLI_FAILED;
    const char *objection = session_text(capture->plan, 0, "objection");
    if (objection)
        return cli_fail(CLI_USAGE, "nothing to undo for %s: %s", table->name, objection);
    if (cli_has(capture->call, "print")) {
        cli_printf("%s", session_text(capture->plan, 0, "script"));
        return CLI_DONE;
    }
    if (!change_triggers(capture, sql_commands_capture_end, SESSION_PARAMS(table->oid)))
        return CLI_FAILED;

    if (cli_has(capture->call, "json")) {
        cJSON *json = mem_must(cJSON_CreateObject());
        cli_json_add_text(json, "table", table->name);
        mem_must(cJSON_AddFalseToObject(json, "captured"));
        cli_print_json(json);
    } else {
        cli_say("changes of %s no longer make events", table->name);
    }
    return CLI_DONE;
}

static const char *find_clash(const struct cli_call *call)
{
    if (cli_has(call, "undo") && (cli_has(call, "columns") || cli_has(call, "exclude") ||
                                  cli_has(call, "tenant") || cli_has(call, "snapshot")))
        return "--undo goes with none of --columns, --exclude, --tenant and --snapshot";
    if (cli_has(call, "print") && cli_has(call, "snapshot"))
        return "a snapshot takes many transactions, so it cannot be printed; run --snapshot after "
               "the printed SQL";
    if (cli_has(call, "print") && cli_has(call, "json"))
        return "--print writes SQL, so it does not go with --json";
    return NULL;
}

static enum cli_status run(const struct cli_call *call)
{
    const char *clash = find_clash(call);
    if (clash)
        return cli_misuse(call, "%s", clash);

    struct capture capture = {.call = call};
    enum cli_status status = database_open(&capture.database, call);
    if (status == CLI_DONE)
        status = source_table_read(&capture.table, &capture.database, call->operand);
    if (status == CLI_DONE)
        status = cli_has(call, "undo") ? undo(&capture) : start(&capture);

    PQclear(capture.plan);
    free(capture.columns);
    free(capture.excluded);
    source_table_free(&capture.table);
    database_close(&capture.database);
    return status;
}

const struct cli_command cli_capture = {
    .name = "capture",
    .operand = "TABLE",
    .summary = "turn the changes of a table's rows into events",
    .details = "Puts a trigger on a table, which makes an event of each insert, update and\n"
               "delete in the same transaction: TABLE.inserted, .updated or .deleted, with the\n"
               "old and the new row. A TRUNCATE is one TABLE.truncated. Run it again to change\n"
               "a choice: one that is not given stays, and an empty one is removed.",
    .flags =
        (const struct cli_flag[]){
            {"columns", "A,B", "send only these columns", true},
            {"exclude", "A,B", "never send these columns", true},
            {"tenant", "COLUMN", "take each event's tenant from this column", false},
            {"snapshot", NULL, "also send the rows that the table holds now", false},
            {"undo", NULL, "stop capturing", false},
            {"print", NULL, "write the SQL to stdout and change nothing", false},
            {"json", NULL, "print the result as JSON", false},
            {0},
        },
    .examples =
        (const struct cli_example[]){
            {"outboxd capture users --exclude password_hash", "every column but one"},
            {"outboxd capture orders --tenant shop_id --snapshot",
             "for each shop's endpoints, beginning with the present rows"},
            {"outboxd capture orders --undo", "remove the triggers"},
            {0},
        },
    .run = run,
};
