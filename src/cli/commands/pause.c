/* `outboxd pause` and `outboxd resume`. */
#include "base/mem.h"
#include "cli/commands.h"
#include "cli/streams.h"
#include "store/sql.h"

static void print_json(struct database *database, const struct known_stream *stream, bool pauses)
{
    cJSON *json = mem_must(cJSON_CreateObject());
    cli_json_add_text(json, "stream", stream->name);
    mem_must(cJSON_AddBoolToObject(json, "paused", pauses));
    mem_must(cJSON_AddBoolToObject(json, "changed", pauses != stream->paused));
    nodes_print_json(database, json);
}

static void print_text(const struct known_stream *stream, bool pauses, bool breaker_open)
{
    if (pauses)
        cli_say("%s %s %s; its events keep queueing until `outboxd resume %s`", stream->noun,
                stream->name, stream->paused ? "was paused already" : "is paused",
                stream->argument);
    else
        cli_say("%s %s %s%s", stream->noun, stream->name,
                stream->paused ? "is resumed" : "was not paused",
                breaker_open ? "; its breaker is open, and may probe at once" : "");
}

static enum cli_status set_paused(struct database *database, const struct known_streams *streams,
                                  const struct cli_call *call, void *unused)
{
    (void)unused;
    bool pauses = call->command == &cli_pause;
    const struct known_stream *stream =
        streams_find_present(streams, database->config, call->operand);
    if (!stream)
        return CLI_USAGE;
    PGresult *state = database_query(
        database, stream->is_endpoint ? sql_commands_pause_endpoint : sql_commands_pause,
        SESSION_PARAMS(stream->id, pauses ? "true" : "false"));
    if (!state)
        return CLI_FAILED;

    if (cli_has(call, "json"))
        print_json(database, stream, pauses);
    else
        print_text(stream, pauses, session_boolean(state, 0, "open"));
    if (stream->disabled_reason)
        cli_warn(
            "a relay has disabled endpoint %s (%s), so it gets no events; " STREAMS_HOW_TO_ENABLE,
            stream->name, stream->disabled_reason);
    else if (!stream->enabled)
        cli_warn("%s %s is disabled, so it gets no new events and sends none", stream->noun,
                 stream->name);
    PQclear(state);
    return CLI_DONE;
}

static enum cli_status run(const struct cli_call *call)
{
    return streams_command(call, set_paused, NULL);
}

static const struct cli_flag flags[] = {
    {.name = "json", .help = "print the result as JSON"},
    {0},
};

const struct cli_command cli_pause = {
    .name = "pause",
    .operand = "STREAM",
    .summary = "stop sending a stream, on every relay",
    .details = "Relays reserve nothing more for the stream; what they have reserved may still be\n"
               "sent. Events keep queueing, up to max_pending. The pause outlasts restarts.\n"
               "For an endpoint's id it sets the row's column `paused`.",
    .flags = flags,
    .examples =
        (const struct cli_example[]){
            {"outboxd pause audit", "before the destination's maintenance"},
            {"outboxd pause ep:acme-orders", "hold one endpoint's events"},
            {0},
        },
    .run = run,
};

const struct cli_command cli_resume = {
    .name = "resume",
    .operand = "STREAM",
    .summary = "send a paused stream again",
    .details = "Also ends the stream's wait after failures, so an open breaker probes at once.\n"
               "STREAM may be an endpoint's id.",
    .flags = flags,
    .examples =
        (const struct cli_example[]){
            {"outboxd resume audit", "once the destination is back"},
            {0},
        },
    .run = run,
};
