/* `outboxd adopt`: a trigger forwards the rows of an application's own outbox table. */
#include <stdlib.h>

#include "base/mem.h"
#include "cli/commands.h"
#include "cli/database.h"
#include "cli/forwarder.h"
#include "cli/humanize.h"
#include "cli/mapping.h"
#include "cli/shards.h"
#include "cli/table.h"
#include "store/sql.h"

struct adoption {
    const struct cli_call *call;
    struct database database;
    struct source_table table;
    PGresult *found; /* the row of adopt_table.sql */
    PGresult *zones; /* the row of adopt_time_zone.sql */
    int64_t copied;
    struct expression {
        struct source_column column;
        PGresult *checked; /* the row of adopt_expression.sql, which `column` points into */
    } * expressions;       /* one for each --set */
    struct mapping mapping;
};

static enum cli_status refuse(const struct adoption *adoption, const char *why)
{
    return cli_fail(CLI_USAGE, "cannot adopt %s: %s", adoption->table.name, why);
}

static enum cli_status find_table(struct adoption *adoption)
{
    struct database *database = &adoption->database;
    enum cli_status status = source_table_read(&adoption->table, database, adoption->call->operand);
    if (status != CLI_DONE)
        return status;
    adoption->found =
        database_query(database, sql_commands_adopt_table,
                       SESSION_PARAMS(adoption->table.oid, database->session->schema));
    return adoption->found ? CLI_DONE : CLI_FAILED;
}

/* Takes one FIELD=SQL. */
static enum cli_status set_field(struct adoption *adoption, const char *choice,
                                 struct expression *expression)
{
    const char *equals = strchr(choice, '=');
    if (!equals || !equals[1])
        return cli_misuse(adoption->call, "--set needs FIELD=SQL, such as \"category='billing'\"");
    PGresult *row = database_query(&adoption->database, sql_commands_adopt_expression,
                                   SESSION_PARAMS(adoption->table.oid, equals + 1));
    if (!row)
        return CLI_FAILED;
    expression->checked = row;
    if (session_text(row, 0, "error"))
        return cli_fail(CLI_USAGE, "cannot adopt %s: in --set %s: %s", adoption->table.name, choice,
                        session_text(row, 0, "error"));
    if (session_text(row, 0, "warning"))
        cli_warn("--set %s fails for a row that the table holds (%s); such a row leaves the field "
                 "empty",
                 choice, session_text(row, 0, "warning"));

    expression->column = (struct source_column){
        .name = equals + 1,
        .value = session_text(row, 0, "value"),
        .type = session_text(row, 0, "type"),
        .kind = (enum column_kind)session_integer(row, 0, "kind"),
    };
    struct error error;
    char *field_name = mem_must(strndup(choice, (size_t)(equals - choice)));
    bool is_set = mapping_set(&adoption->mapping, field_name, &expression->column, &error);
    free(field_name);
    return is_set ? CLI_DONE : refuse(adoption, error.text);
}

static enum cli_status set_fields(struct adoption *adoption)
{
    enum cli_status status = CLI_DONE;
    for (size_t i = 0; status == CLI_DONE && i < cli_count(adoption->call, "set"); i++)
        status =
            set_field(adoption, cli_value_at(adoption->call, "set", i), &adoption->expressions[i]);
    return status;
}

static bool read_time_zones(struct adoption *adoption)
{
    const char *typed = cli_value(adoption->call, "time-zone");
    adoption->zones = database_query(&adoption->database, sql_commands_adopt_time_zone,
                                     SESSION_PARAMS(typed ? typed : ""));
    return adoption->zones != NULL;
}

static bool map_columns(struct adoption *adoption, struct error *error)
{
    adoption->mapping.table = &adoption->table;
    adoption->mapping.time_zone = session_text(adoption->zones, 0, "literal");
    if (cli_has(adoption->call, "time-zone") && !adoption->mapping.time_zone)
        return error_set(error,
                         "the server knows no time zone '%s'; write a name such as "
                         "Europe/Berlin or UTC",
                         cli_value(adoption->call, "time-zone"));
    for (size_t i = 0; i < cli_count(adoption->call, "map"); i++) {
        if (!mapping_choose(&adoption->mapping, cli_value_at(adoption->call, "map", i), error))
            return false;
    }
    if (!mapping_complete(&adoption->mapping, error))
        return false;
    if (cli_has(adoption->call, "backfill") && adoption->table.has_shards &&
        (!adoption->mapping.sources[MAPPING_ID] || cli_has(adoption->call, "print")))
        return error_set(error, "--backfill of a Citus table runs on each node, so it needs rows "
                                "with an id, and cannot be printed");
    if (cli_has(adoption->call, "backfill") && !adoption->mapping.sources[MAPPING_ID] &&
        session_boolean(adoption->found, 0, "adopted"))
        return error_set(error, "its rows have no id, so --backfill would repeat those that are "
                                "forwarded already");
    return true;
}

static void print_json(const struct adoption *adoption)
{
    cJSON *json = mem_must(cJSON_CreateObject());
    cli_json_add_text(json, "table", adoption->table.name);
    mem_must(cJSON_AddTrueToObject(json, "adopted"));
    cJSON *map = mem_must(cJSON_AddObjectToObject(json, "map"));
    for (size_t field = 0; field < MAPPING_FIELDS; field++) {
        const struct source_column *column = adoption->mapping.sources[field];
        if (column)
            cli_json_add_text(map, mapping_field_name(field), column->name);
    }
    cli_json_add_integer(json, "backfilled", adoption->copied);
    cli_print_json(json);
}

static const char *remark_on(const struct mapping *mapping, size_t field)
{
    if (field == MAPPING_ID && mapping->sources[MAPPING_TENANT])
        return mapping_prefixes_id(mapping) ? "after the tenant and the table's name"
                                            : "after the tenant";
    if (field == MAPPING_ID && mapping_prefixes_id(mapping))
        return "after the table's name, to be unique among all events";
    if (mapping->sources[field]->kind != COLUMN_TIMESTAMP)
        return "";
    if (mapping->time_zone)
        return "read in the zone of --time-zone";
    return field == MAPPING_OCCURRED_AT ? "read as UTC, unless now() filled it" : "read as UTC";
}

static void print_summary(const struct adoption *adoption)
{
    static const struct table_column headings[] = {
        {.heading = "FIELD"}, {.heading = "COLUMN"}, {.heading = ""}};
    struct table *table = table_new(headings, COUNT_OF(headings));
    for (size_t field = 0; field < MAPPING_FIELDS; field++) {
        if (adoption->mapping.sources[field]) {
            table_add(table, TONE_PLAIN, mapping_field_name(field));
            table_add(table, TONE_PLAIN, adoption->mapping.sources[field]->name);
            table_add(table, TONE_FAINT, remark_on(&adoption->mapping, field));
        }
    }
    cli_say("adopted %s: rows inserted there are now forwarded to %s.events", adoption->table.name,
            adoption->database.session->schema);
    if (cli_has(adoption->call, "backfill"))
        cli_say("backfilled %s", humanize_count_of(adoption->copied, "row").text);
    cli_printf("\n");
    table_print(table);
    table_free(table);
}

static void warn_of_local_times(const struct adoption *adoption)
{
    const char *server_zone = session_text(adoption->zones, 0, "server_zone");
    if (!server_zone || adoption->mapping.time_zone)
        return;
    for (size_t field = 0; field < MAPPING_FIELDS; field++) {
        const struct source_column *column = adoption->mapping.sources[field];
        if (column && column->kind == COLUMN_TIMESTAMP)
            cli_warn(
                "column '%s' has no time zone and is read as UTC, but the server's zone is %s; "
                "if it holds local times, adopt with --time-zone %s",
                column->name, server_zone, server_zone);
    }
}

static void warn_of_risks(const struct adoption *adoption)
{
    const struct source_column *id = adoption->mapping.sources[MAPPING_ID];
    if (!mapping_id_is_unique(&adoption->mapping))
        cli_warn(
            "nothing keeps column '%s' unique, and a row with the id and content of an earlier "
            "one is not forwarded; --map id= gives every row a new id",
            id->name);
    if (id && id->kind == COLUMN_INTEGER && !mapping_prefixes_id(&adoption->mapping))
        cli_warn("the numbers in column '%s' become event ids as they are, so no other table or "
                 "producer may use the same",
                 id->name);
    if (cli_has(adoption->call, "print") && cli_has(adoption->call, "backfill"))
        cli_warn("in one transaction, this SQL makes writers of %s wait for the whole backfill; "
                 "without --print they go on",
                 adoption->table.name);
    warn_of_local_times(adoption);
    cli_warn("stop the old relay of %s, or events arrive twice", adoption->table.name);
}

static struct forwarder_setup forwarder_of(struct adoption *adoption)
{
    return (struct forwarder_setup){.call = adoption->call,
                                    .database = &adoption->database,
                                    .table = &adoption->table,
                                    .function = session_text(adoption->found, 0, "function"),
                                    .mapping = &adoption->mapping,
                                    .backfills = cli_has(adoption->call, "backfill"),
                                    .condition = cli_value(adoption->call, "where")};
}

static enum cli_status adopt(struct adoption *adoption)
{
    const char *objection = session_text(adoption->found, 0, "objection");
    if (objection)
        return refuse(adoption, objection);
    enum cli_status status = shards_check(&adoption->database, &adoption->table, "adopt");
    if (status == CLI_DONE)
        status = read_time_zones(adoption) ? set_fields(adoption) : CLI_FAILED;
    if (status != CLI_DONE)
        return status;
    struct error error;
    if (!map_columns(adoption, &error))
        return refuse(adoption, error.text);

    struct forwarder_setup setup = forwarder_of(adoption);
    if (cli_has(adoption->call, "print")) {
        if (!forwarder_print(&setup))
            return CLI_FAILED;
    } else if (!forwarder_install(&setup, &adoption->copied)) {
        return CLI_FAILED;
    } else {
        if (cli_has(adoption->call, "json"))
            print_json(adoption);
        else
            print_summary(adoption);
        source_table_warn_of_problems(&adoption->table, &adoption->database);
    }
    warn_of_risks(adoption);
    return CLI_DONE;
}

static enum cli_status undo(struct adoption *adoption)
{
    const char *objection = session_text(adoption->found, 0, "undo_objection");
    if (objection)
        return cli_fail(CLI_USAGE, "nothing to undo for %s: %s", adoption->table.name, objection);

    struct forwarder_setup setup = forwarder_of(adoption);
    if (cli_has(adoption->call, "print"))
        return forwarder_print_removal(&setup) ? CLI_DONE : CLI_FAILED;
    if (!forwarder_remove(&setup))
        return CLI_FAILED;

    if (cli_has(adoption->call, "json")) {
        cJSON *json = mem_must(cJSON_CreateObject());
        cli_json_add_text(json, "table", adoption->table.name);
        mem_must(cJSON_AddFalseToObject(json, "adopted"));
        cli_print_json(json);
    } else {
        cli_say("rows inserted into %s are no longer forwarded", adoption->table.name);
    }
    return CLI_DONE;
}

static const char *find_clash(const struct cli_call *call)
{
    if (cli_has(call, "undo") && (cli_has(call, "map") || cli_has(call, "backfill")))
        return "--undo goes with neither --map nor --backfill";
    if (cli_has(call, "undo") && (cli_has(call, "set") || cli_has(call, "time-zone")))
        return "--undo goes with neither --set nor --time-zone";
    if (cli_has(call, "where") && !cli_has(call, "backfill"))
        return "--where picks the rows for --backfill, which is missing";
    if (cli_has(call, "print") && cli_has(call, "json"))
        return "--print writes SQL, so it does not go with --json";
    return NULL;
}

static enum cli_status run(const struct cli_call *call)
{
    const char *clash = find_clash(call);
    if (clash)
        return cli_misuse(call, "%s", clash);

    struct adoption adoption = {
        .call = call,
        .expressions = mem_alloc(cli_count(call, "set"), sizeof *adoption.expressions),
    };
    enum cli_status status = database_open(&adoption.database, call);
    if (status == CLI_DONE)
        status = find_table(&adoption);
    if (status == CLI_DONE)
        status = cli_has(call, "undo") ? undo(&adoption) : adopt(&adoption);

    PQclear(adoption.found);
    PQclear(adoption.zones);
    for (size_t i = 0; i < cli_count(call, "set"); i++)
        PQclear(adoption.expressions[i].checked);
    free(adoption.expressions);
    source_table_free(&adoption.table);
    database_close(&adoption.database);
    return status;
}

const struct cli_command cli_adopt = {
    .name = "adopt",
    .operand = "TABLE",
    .summary = "forward the rows of an existing outbox table",
    .details = "Puts a trigger on an application's own outbox table, which forwards each row\n"
               "inserted there to the outbox in the same transaction. Columns with a usual\n"
               "name, such as Debezium's, need no --map. Run it again to change the map.\n"
               "Stop the table's old relay, or events arrive twice.",
    .flags =
        (const struct cli_flag[]){
            {"map", "FIELD=COLUMN", "fill an event's field from this column", true},
            {"set", "FIELD=SQL", "fill it from an expression over the row", true},
            {"time-zone", "ZONE", "the zone of columns of type timestamp", false},
            {"backfill", NULL, "also forward the rows that the table holds now", false},
            {"where", "CONDITION", "backfill only the rows that meet this SQL condition", false},
            {"undo", NULL, "stop forwarding", false},
            {"print", NULL, "write the SQL to stdout and change nothing", false},
            {"json", NULL, "print the result as JSON", false},
            {0},
        },
    .examples =
        (const struct cli_example[]){
            {"outboxd adopt outboxevent", "a table in Debezium's layout"},
            {"outboxd adopt app.messages --map action=topic --map payload=body --backfill",
             "another layout, with the rows that are waiting there"},
            {"outboxd adopt jobs --set \"action=lower(kind)\" --set \"category='jobs'\"",
             "fields from an expression and a constant"},
            {"outboxd adopt outboxevent --undo", "remove the trigger"},
            {0},
        },
    .run = run,
};
