/* `outboxd replay`: queues retained events again, a few thousand in each transaction. */
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/mem.h"
#include "cli/commands.h"
#include "cli/humanize.h"
#include "cli/period.h"
#include "cli/progress.h"
#include "cli/row.h"
#include "cli/streams.h"
#include "store/sql.h"

struct replay {
    struct database *database;
    const struct known_stream *stream;
    struct time_arg_text began, since, until;
    int64_t from, beyond; /* the positions that are left to look through; none if `from` is 0 */
    struct time_arg_text oldest_retained;
    int64_t queued, already_pending;
    bool full; /* it stopped at max_pending */
};

static enum cli_status find_range(struct database *database, const struct cli_call *call,
                                  struct replay *replay)
{
    int64_t now_us = 0;
    enum cli_status status = period_read_clock(database, call, &now_us);
    if (status != CLI_DONE)
        return status;
    replay->began = time_arg_format(now_us);
    replay->since = period_flag(call, "since", now_us);
    replay->until = cli_has(call, "until") ? period_flag(call, "until", now_us) : replay->began;

    PGresult *span = database_query(database, sql_commands_replay_span,
                                    SESSION_PARAMS(replay->since.text, replay->until.text));
    if (!span)
        return CLI_FAILED;
    replay->from = MAX(replay->from, session_integer(span, 0, "first"));
    replay->beyond = session_integer(span, 0, "beyond");
    replay->oldest_retained = row_time(span, 0, "oldest_retained_at");
    PQclear(span);
    return CLI_DONE;
}

static bool take_steps(struct session *session, struct replay *replay, struct progress *progress,
                       struct error *error)
{
    int64_t first = replay->from;
    int64_t credit = 0;
    do {
        progress_update(progress, replay->from - first);
        PGresult *step = session_query(
            session, sql_commands_replay_step,
            SESSION_PARAMS(replay->stream->id, replay->since.text, replay->until.text,
                           session_number(replay->from).text, session_number(replay->beyond).text,
                           replay->began.text, session_number(credit).text),
            error);
        if (!step)
            return false;
        replay->from = session_integer(step, 0, "next");
        credit = session_integer(step, 0, "credit");
        replay->queued += session_integer(step, 0, "queued");
        replay->already_pending += session_integer(step, 0, "already_pending");
        replay->full = session_boolean(step, 0, "is_full");
        PQclear(step);
    } while (replay->from && !replay->full);
    return true;
}

static const char *or_null(const struct time_arg_text *time)
{
    return time->text[0] ? time->text : NULL;
}

static void print_json(const struct replay *replay)
{
    cJSON *json = mem_must(cJSON_CreateObject());
    cli_json_add_text(json, "stream", replay->stream->name);
    cli_json_add_text(json, "since", replay->since.text);
    cli_json_add_text(json, "until", replay->until.text);
    cli_json_add_integer(json, "queued", replay->queued);
    cli_json_add_integer(json, "already_pending", replay->already_pending);
    cli_json_add_text(json, "oldest_retained_at", or_null(&replay->oldest_retained));
    mem_must(cJSON_AddBoolToObject(json, "stopped_at_limit", replay->full));
    if (replay->full)
        cli_json_add_integer(json, "continue_from", replay->from);
    else
        mem_must(cJSON_AddNullToObject(json, "continue_from"));
    nodes_print_json(replay->database, json);
}

static void print_text(const struct replay *replay)
{
    cli_printf("queued %s", humanize_count_of(replay->queued, "event").text);
    if (replay->already_pending)
        cli_printf(", and left %s that the %s has pending already",
                   humanize_count(replay->already_pending).text, replay->stream->noun);
    cli_printf("\n");
    if (!or_null(&replay->oldest_retained))
        cli_say("no event is retained");
    else if (strcmp(replay->since.text, replay->oldest_retained.text) < 0)
        cli_say("the oldest retained event is from %s", replay->oldest_retained.text);
}

static char *command_for_rest(const struct replay *replay)
{
    const struct cluster_node *node = replay->database->node;
    return mem_printf("outboxd replay %s --since %s --until %s --from %" PRId64 "%s%s",
                      replay->stream->argument, replay->since.text, replay->until.text,
                      replay->from, node ? " --node " : "", node ? node->name : "");
}

static enum cli_status fail(const struct replay *replay, const struct error *error)
{
    char *rest = command_for_rest(replay);
    cli_fail(CLI_FAILED, "%s; %s had been queued; go on with `%s`", error->text,
             humanize_count_of(replay->queued, "event").text, rest);
    free(rest);
    return CLI_FAILED;
}

static void warn_if_differs(const struct known_stream *stream)
{
    if (stream->differs)
        cli_warn("stream %s is registered with other settings than the file's, and the registered "
                 "filter was used; `outboxd migrate` registers the file's",
                 stream->name);
}

static void warn(const struct replay *replay)
{
    const struct known_stream *stream = replay->stream;
    warn_if_differs(stream);
    if (replay->full) {
        char *rest = command_for_rest(replay);
        cli_warn("stopped at the limit: %s %s has reached its max_pending of %s; once it has "
                 "drained, go on with `%s`",
                 stream->noun, stream->name, humanize_count(stream->max_pending).text, rest);
        free(rest);
    }
    if (replay->queued)
        streams_warn_if_stopped(stream);
}

static enum cli_status replay_range(struct database *database, const struct known_streams *streams,
                                    const struct cli_call *call, void *from)
{
    struct replay replay = {
        .database = database,
        .stream = streams_find_collecting(streams, database->config, call->operand),
        .from = *(const int64_t *)from,
    };
    enum cli_status status = replay.stream ? find_range(database, call, &replay) : CLI_USAGE;
    if (status != CLI_DONE)
        return status;
    if (database->node && cli_has(call, "from") && !cli_has(call, "node"))
        return cli_misuse(call, "--from is a position on one node, so it needs --node");

    bool json = cli_has(call, "json");
    if (!json)
        cli_say("replaying to %s %s the events inserted from %s until %s", replay.stream->noun,
                replay.stream->name, replay.since.text, replay.until.text);
    (void)cli_flush();

    struct error error;
    struct progress progress = progress_start("replaying");
    progress.total = replay.beyond - replay.from;
    bool done = take_steps(database->session, &replay, &progress, &error);
    progress_finish(&progress);
    if (!done)
        return fail(&replay, &error);

    (json ? print_json : print_text)(&replay);
    warn(&replay);
    return CLI_DONE;
}

/* `outcome` is what the routine replay_event returned. */
static enum cli_status report_event(struct database *database, const struct known_stream *stream,
                                    const struct cli_call *call, const char *outcome)
{
    const char *id = cli_value(call, "id");
    if (strcmp(outcome, "unknown") == 0)
        return cli_fail(CLI_FAILED, "there is no event '%s': " ROW_WHY_NO_EVENT, id);
    warn_if_differs(stream);
    if (strcmp(outcome, "filtered") == 0 && stream->is_endpoint)
        return cli_fail(CLI_FAILED,
                        "endpoint %s does not get event '%s': it is not its tenant's, or the "
                        "filters do not admit it",
                        stream->name, id);
    if (strcmp(outcome, "filtered") == 0)
        return cli_fail(CLI_FAILED, "the filter of stream %s does not admit event '%s'",
                        stream->name, id);
    if (strcmp(outcome, "full") == 0)
        return cli_fail(CLI_FAILED,
                        "%s %s has reached its max_pending of %s; try again once it has drained",
                        stream->noun, stream->name, humanize_count(stream->max_pending).text);

    bool queued = strcmp(outcome, "queued") == 0;
    if (cli_has(call, "json")) {
        cJSON *json = mem_must(cJSON_CreateObject());
        cli_json_add_text(json, "stream", stream->name);
        cli_json_add_text(json, "id", id);
        cli_json_add_integer(json, "queued", queued);
        cli_json_add_integer(json, "already_pending", !queued);
        nodes_print_json(database, json);
    } else if (queued) {
        cli_say("queued event %s on %s %s", id, stream->noun, stream->name);
    } else {
        cli_say("%s %s has event %s pending already; `outboxd flush %s` ends a wait for a retry",
                stream->noun, stream->name, id, stream->argument);
    }
    streams_warn_if_stopped(stream);
    return CLI_DONE;
}

static enum cli_status replay_event(struct database *database, const struct known_streams *streams,
                                    const struct cli_call *call, void *unused)
{
    (void)unused;
    const struct known_stream *stream =
        streams_find_collecting(streams, database->config, call->operand);
    if (!stream)
        return CLI_USAGE;
    PGresult *result = database_query(database, sql_commands_replay_event,
                                      SESSION_PARAMS(stream->id, cli_value(call, "id")));
    if (!result)
        return CLI_FAILED;
    enum cli_status status =
        report_event(database, stream, call, session_text(result, 0, "outcome"));
    PQclear(result);
    return status;
}

static enum cli_status run(const struct cli_call *call)
{
    if (cli_has(call, "id")) {
        if (cli_has(call, "since") || cli_has(call, "until") || cli_has(call, "from"))
            return cli_misuse(call, "--id names one event, and goes with no time range");
        return streams_command_for_event(call, cli_value(call, "id"), replay_event, NULL);
    }
    if (!cli_has(call, "since"))
        return cli_misuse(
            call,
            "say from when, such as --since 2h or --since 2026-03-01, or name one event with --id");
    int64_t from = 0;
    if (!period_check_flag(call, "since") || !period_check_flag(call, "until") ||
        !cli_number(call, "from", INT64_MAX, &from))
        return CLI_USAGE;
    return streams_command(call, replay_range, &from);
}

const struct cli_command cli_replay = {
    .name = "replay",
    .operand = "STREAM",
    .summary = "queue retained events again",
    .details = "Queues one retained event, or those of a time range, that the stream's filter\n"
               "admits, but none that it has pending. It stops at the stream's max_pending.\n"
               "STREAM may be an endpoint's id, which gets only its own tenant's events.\n"
               "T is 2026-03-01, '2026-03-01 09:30' (UTC), RFC 3339, or an age such as 2h.",
    .flags =
        (const struct cli_flag[]){
            {.name = "id", .value = "ID", .help = "this one event"},
            {.name = "since", .value = "T", .help = "inserted at or after this time"},
            {.name = "until", .value = "T", .help = "inserted before this time; default: now"},
            {.name = "from", .value = "N", .help = "go on where a replay said that it stopped"},
            {.name = "node", .value = "NODE", .help = "only on this node of a Citus cluster"},
            {.name = "json", .help = "print the result as JSON"},
            {0},
        },
    .examples =
        (const struct cli_example[]){
            {"outboxd replay audit --id order-1042", "send one event again"},
            {"outboxd replay audit --since 3d", "fill a new destination"},
            {"outboxd replay audit --since '2026-03-01 09:30' --until '2026-03-01 11:00'",
             "repair one that lost data"},
            {0},
        },
    .run = run,
};
