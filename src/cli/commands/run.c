#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "base/mem.h"
#include "cli/commands.h"
#include "cli/migration.h"
#include "config/endpoint.h"
#include "daemon/daemon.h"

static void log_migration(const struct migration_result *result, void *context)
{
    const struct config *config = context;
    if (result->migration)
        migration_log(result->migration, config->database.schema, result->node);
    else if (result->node)
        log_error(NULL, "node %s: %s", result->node, result->error.text);
    else
        log_error(NULL, "%s", result->error.text);
}

/*
 * As `outboxd migrate`, but it reports in the log, since stdout is for the result line. A Citus
 * worker that fails must not keep the relay from the others.
 */
static bool migrate(struct config *config)
{
    log_configure(config->log_level, config->log_format);
    if (migration_run(config, log_migration, config) != MIGRATION_FAILED)
        return true;
    log_finish();
    return false;
}

static enum cli_status relay(struct config *config, const struct daemon_options *options,
                             bool migrates)
{
    for (size_t i = 0; i < options->only.count; i++) {
        const char *name = options->only.items[i];
        bool is_endpoint = config->endpoints.type_count > 0 && endpoint_is_id(name);
        if (!is_endpoint && !cli_stream(config, name))
            return CLI_USAGE;
    }
    if (migrates && !migrate(config))
        return CLI_FAILED;

    struct daemon_result result = daemon_run(config, options);
    enum cli_status status = result.stop_reason ? CLI_DONE : CLI_FAILED;
    if (result.stop_reason)
        cli_printf("{\"stop_reason\":\"%s\",\"passes\":%" PRId64 ",\"delivered\":%" PRId64
                   ",\"failed\":%" PRId64 ",\"dead\":%" PRId64 "}\n",
                   result.stop_reason, result.totals.passes, result.totals.delivered,
                   result.totals.failed, result.totals.dead);
    if (result.has_straggler)
        _exit((int)cli_finish(status));
    return status;
}

static enum cli_status run(const struct cli_call *call)
{
    struct daemon_options options = {.bounds.until_empty = cli_has(call, "until-empty"),
                                     .migrate_node = migration_create_on_worker};
    if (!cli_number(call, "max-passes", INT32_MAX, &options.bounds.max_passes) ||
        !cli_number(call, "max-seconds", INT32_MAX, &options.bounds.max_seconds))
        return CLI_USAGE;
    struct config *config = cli_config(call, CONFIG_NEEDS_EVERYTHING);
    if (!config)
        return CLI_USAGE;

    options.only.count = cli_count(call, "stream");
    options.only.items = mem_alloc(options.only.count, sizeof(const char *));
    for (size_t i = 0; i < options.only.count; i++)
        options.only.items[i] = cli_value_at(call, "stream", i);
    enum cli_status status = relay(config, &options, cli_has(call, "migrate"));
    free(options.only.items);
    config_release(config);
    return status;
}

const struct cli_command cli_run = {
    .name = "run",
    .summary = "deliver events until stopped",
    .details = "Registers the file's streams and sends them. Any number of relays may run at\n"
               "once. SIGHUP reloads the file. SIGTERM and SIGINT finish what is in flight and\n"
               "hand back the rest; a second one hands back everything. When it stops, it prints\n"
               "one line of JSON with the reason and its counts. A bound of 0 is off.",
    .flags =
        (const struct cli_flag[]){
            {.name = "migrate", .help = "first do what `outboxd migrate` does"},
            {.name = "stream",
             .value = "S",
             .help = "send only this stream or endpoint",
             .repeatable = true},
            {.name = "max-passes", .value = "N", .help = "stop after N turns of each stream"},
            {.name = "max-seconds", .value = "N", .help = "stop after N seconds"},
            {.name = "until-empty", .help = "stop as soon as nothing is pending"},
            {0},
        },
    .examples =
        (const struct cli_example[]){
            {"outboxd run -c outboxd.yaml", "the relay"},
            {"outboxd run --stream audit --stream billing", "leave the other streams to others"},
            {"outboxd run --until-empty --max-seconds 50", "as a job, once a minute"},
            {0},
        },
    .run = run,
};
