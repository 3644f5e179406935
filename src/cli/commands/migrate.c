#include "base/version.h"
#include "cli/commands.h"
#include "cli/migration.h"
#include "store/registration.h"
#include "store/schema.h"

static void print_script(const struct config *config, bool with_streams)
{
    struct buf script = {0};
    buf_printf(&script, "-- outboxd %s, schema version %d. It may be run again.\n\n",
               OUTBOXD_VERSION, SCHEMA_VERSION);
    schema_add_script(&script, config->database.schema);
    if (with_streams)
        registration_add_script(&script, config);
    cli_write(buf_bytes(&script));
    buf_free(&script);
}

static void print_settings(const cJSON *settings)
{
    for (const cJSON *setting = cJSON_GetArrayItem(settings, 0); setting; setting = setting->next) {
        struct buf line = {0};
        migration_describe_setting(&line, setting);
        cli_say("  %s", buf_text(&line));
        buf_free(&line);
    }
}

static void print_text(const struct migration *migration, const char *schema)
{
    cli_printf("schema %s: %s, version %d\n", schema, migration->schema_change, SCHEMA_VERSION);
    for (size_t i = 0; i < migration->stream_count; i++) {
        const struct migrated_stream *stream = &migration->streams[i];
        if (strcmp(stream->change, "absent") != 0)
            cli_printf("stream %s: %s\n", stream->name, stream->change);
        print_settings(stream->settings);
    }
    for (size_t i = 0; i < migration->type_count; i++) {
        const struct migrated_type *type = &migration->types[i];
        cli_say("endpoint type %s: %s", type->name, type->change);
        print_settings(type->settings);
    }
}

static void add_types(cJSON *result, const struct migration *migration)
{
    cJSON *types = cJSON_AddObjectToObject(result, "endpoint_types");
    cJSON *settings = cJSON_AddObjectToObject(result, "endpoint_type_settings");
    for (size_t i = 0; i < migration->type_count; i++) {
        const struct migrated_type *type = &migration->types[i];
        cli_json_add_text(types, type->name, type->change);
        if (type->settings)
            cJSON_AddItemToObject(settings, type->name, cJSON_Duplicate(type->settings, true));
    }
}

static cJSON *describe(const struct migration *migration, const char *schema)
{
    cJSON *result = cJSON_CreateObject();
    cli_json_add_text(result, "schema", schema);
    cli_json_add_integer(result, "version", SCHEMA_VERSION);
    cli_json_add_text(result, "change", migration->schema_change);
    cJSON *streams = cJSON_AddObjectToObject(result, "streams");
    cJSON *settings = cJSON_AddObjectToObject(result, "settings");
    for (size_t i = 0; i < migration->stream_count; i++) {
        const struct migrated_stream *stream = &migration->streams[i];
        cli_json_add_text(streams, stream->name, stream->change);
        if (stream->settings)
            cJSON_AddItemToObject(settings, stream->name, cJSON_Duplicate(stream->settings, true));
    }
    if (migration->type_count > 0)
        add_types(result, migration);
    return result;
}

static void print_warnings(const struct migration *migration)
{
    (void)cli_flush(); /* so that they follow the changes which they are about */
    if (migration->warning)
        cli_warn("%s", migration->warning);
    for (size_t i = 0; i < migration->stream_count; i++) {
        const struct migrated_stream *stream = &migration->streams[i];
        if (strcmp(stream->change, "absent") == 0)
            cli_warn("stream %s is not in the file but keeps collecting; `outboxd remove %s` "
                     "drops it",
                     stream->name, stream->name);
        if (stream->warning)
            cli_warn("stream %s: %s", stream->name, stream->warning);
    }
}

struct printing {
    const char *schema;
    bool json;
    cJSON *nodes; /* with Citus and --json: the result of each */
};

static void add_node(cJSON *nodes, const struct migration_result *result, const char *schema)
{
    cJSON *node = result->migration ? describe(result->migration, schema) : cJSON_CreateObject();
    if (!result->migration)
        cli_json_add_text(node, "error", result->error.text);
    cli_json_add_text(node, "node", result->node);
    cJSON_AddItemToArray(nodes, node);
}

static void print_result(const struct migration_result *result, void *context)
{
    const struct printing *printing = context;
    cli_set_node(result->node, result->node && !printing->json);
    if (printing->json && result->node)
        add_node(printing->nodes, result, printing->schema);
    else if (printing->json && result->migration)
        cli_print_json(describe(result->migration, printing->schema));
    else if (result->migration)
        print_text(result->migration, printing->schema);

    if (result->migration)
        print_warnings(result->migration);
    else
        cli_fail(CLI_FAILED, "%s", result->error.text);
    cli_set_node(NULL, false);
}

static enum cli_status migrate(const struct config *config, bool json)
{
    struct printing printing = {config->database.schema, json, cJSON_CreateArray()};
    enum migration_outcome outcome = migration_run(config, print_result, &printing);
    if (outcome != MIGRATION_FAILED && printing.nodes->child) {
        cJSON *coordinator = cJSON_Duplicate(printing.nodes->child, true);
        cJSON_DeleteItemFromObject(coordinator, "node");
        cJSON_AddItemReferenceToObject(coordinator, "nodes", printing.nodes);
        cli_print_json(coordinator);
    }
    cJSON_Delete(printing.nodes);
    if (outcome == MIGRATION_LACKS_WORKER)
        cli_fail(CLI_FAILED, "not every node is migrated; run it again for the others");
    return outcome == MIGRATION_DONE ? CLI_DONE : CLI_FAILED;
}

static enum cli_status run(const struct cli_call *call)
{
    bool print = cli_has(call, "print"), json = cli_has(call, "json");
    bool schema_only = cli_has(call, "schema-only");
    if (print && json)
        return cli_misuse(call, "--print writes SQL, so it does not go with --json");
    if (schema_only && !print)
        return cli_misuse(call, "--schema-only needs --print");
    struct config *config = print ? cli_config_or_defaults(call, CONFIG_NEEDS_NOTHING)
                                  : cli_config(call, CONFIG_NEEDS_DATABASE);
    if (!config)
        return CLI_USAGE;

    enum cli_status status = CLI_DONE;
    if (print)
        print_script(config, !schema_only && config->path[0] != '\0');
    else
        status = migrate(config, json);
    config_release(config);
    return status;
}

const struct cli_command cli_migrate = {
    .name = "migrate",
    .summary = "create or upgrade the schema, and register the streams",
    .details = "Safe to repeat, and to run twice at once. It needs a role that may create the\n"
               "schema, or that owns it; no superuser and no extension.",
    .flags =
        (const struct cli_flag[]){
            {.name = "print", .help = "write the SQL instead; needs no database and no secret"},
            {.name = "schema-only", .help = "with --print: leave the streams out"},
            {.name = "json", .help = "print the result as JSON"},
            {0},
        },
    .examples =
        (const struct cli_example[]){
            {"outboxd migrate -c outboxd.yaml", "set up the database that the file names"},
            {"outboxd migrate --print --schema-only > V7.sql", "leave it to a migration tool"},
            {0},
        },
    .run = run,
};
