/* `outboxd dead retry` and `dead purge`, which differ only in what becomes of a dead letter. */
#include <stdlib.h>

#include "base/mem.h"
#include "cli/commands.h"
#include "cli/humanize.h"
#include "cli/progress.h"
#include "cli/selection.h"
#include "store/sql.h"

struct outcome {
    int64_t cleared;
    bool full;     /* it stopped at max_pending */
    bool stranded; /* it has some of the selected, but is removed, or a relay has disabled it */
};

struct clearing {
    bool retries;
    struct database *database;
    const struct known_streams *streams;
    struct selection selection;
    struct outcome *outcomes; /* one for each selected stream */
    int64_t cleared;
    struct progress progress;
    struct error error;
};

static bool find_stranded(struct clearing *clearing, const struct known_stream *stream,
                          struct outcome *outcome)
{
    char *ids = mem_printf("{%s}", stream->id);
    PGresult *page =
        session_query(clearing->database->session, sql_commands_dead_list,
                      SESSION_PARAMS(ids, clearing->selection.json, "0", NULL), &clearing->error);
    free(ids);
    if (!page)
        return false;
    outcome->stranded = PQntuples(page) > 0;
    PQclear(page);
    return true;
}

static bool clear_stream(struct clearing *clearing, const struct known_stream *stream,
                         struct outcome *outcome)
{
    if (clearing->retries && (stream->removed || stream->disabled_reason))
        return find_stranded(clearing, stream, outcome);

    int64_t from = 0;
    int64_t credit = 0;
    do {
        PGresult *step = session_query(
            clearing->database->session, sql_commands_dead_clear,
            SESSION_PARAMS(stream->id, clearing->selection.json, session_number(from).text,
                           clearing->retries ? "true" : "false", session_number(credit).text),
            &clearing->error);
        if (!step)
            return false;
        from = session_integer(step, 0, "next");
        credit = session_integer(step, 0, "credit");
        outcome->full = session_boolean(step, 0, "is_full");
        outcome->cleared += session_integer(step, 0, "cleared");
        clearing->cleared += session_integer(step, 0, "cleared");
        PQclear(step);
        progress_update(&clearing->progress, clearing->cleared);
    } while (from);
    return true;
}

static bool clear_all(struct clearing *clearing)
{
    clearing->progress = progress_start(clearing->retries ? "retrying" : "purging");
    bool done = true;
    for (size_t i = 0; done && i < clearing->selection.stream_count; i++)
        done = clear_stream(clearing, clearing->selection.streams[i], &clearing->outcomes[i]);
    progress_finish(&clearing->progress);
    return done;
}

static const char *verb_of(const struct clearing *clearing)
{
    return clearing->retries ? "retried" : "purged";
}

static void print_json(const struct clearing *clearing)
{
    cJSON *json = mem_must(cJSON_CreateObject());
    cli_json_add_integer(json, verb_of(clearing), clearing->cleared);
    cJSON *streams = mem_must(cJSON_AddObjectToObject(json, "streams"));
    bool full = false;
    for (size_t i = 0; i < clearing->selection.stream_count; i++) {
        const struct outcome *outcome = &clearing->outcomes[i];
        if (outcome->cleared)
            cli_json_add_integer(streams, clearing->selection.streams[i]->name, outcome->cleared);
        full = full || outcome->full;
    }
    if (clearing->retries)
        mem_must(cJSON_AddBoolToObject(json, "stopped_at_limit", full));
    nodes_print_json(clearing->database, json);
}

static void print_text(const struct clearing *clearing)
{
    for (size_t i = 0; i < clearing->selection.stream_count; i++) {
        if (clearing->outcomes[i].cleared)
            cli_say("%s %s of %s %s", verb_of(clearing),
                    humanize_count_of(clearing->outcomes[i].cleared, "dead letter").text,
                    clearing->selection.streams[i]->noun, clearing->selection.streams[i]->name);
    }
    if (clearing->cleared == 0)
        cli_say("%s 0 dead letters", verb_of(clearing));
}

static void warn(const struct known_stream *stream, const struct outcome *outcome)
{
    if (outcome->stranded && stream->is_endpoint)
        cli_warn(
            "a relay has disabled endpoint %s, so its dead letters stay; " STREAMS_HOW_TO_ENABLE,
            stream->name);
    else if (outcome->stranded)
        cli_warn("stream %s was removed, so its dead letters stay; with it in the file, "
                 "`outboxd migrate` brings it back",
                 stream->name);
    if (outcome->full)
        cli_warn("stopped at the limit: %s %s has reached its max_pending of %s; run the "
                 "command again once it has drained",
                 stream->noun, stream->name, humanize_count(stream->max_pending).text);
    if (outcome->cleared)
        streams_warn_if_stopped(stream);
}

static enum cli_status clear_and_report(struct clearing *clearing, const struct cli_call *call)
{
    for (size_t i = 0; clearing->retries && i < cli_count(call, "stream"); i++) {
        if (!streams_find_collecting(clearing->streams, clearing->database->config,
                                     cli_value_at(call, "stream", i)))
            return CLI_USAGE;
    }
    if (!clear_all(clearing))
        return cli_fail(CLI_FAILED, "%s; %s had been %s, and running it again goes on from there",
                        clearing->error.text,
                        humanize_count_of(clearing->cleared, "dead letter").text,
                        verb_of(clearing));

    (cli_has(call, "json") ? print_json : print_text)(clearing);
    for (size_t i = 0; clearing->retries && i < clearing->selection.stream_count; i++)
        warn(clearing->selection.streams[i], &clearing->outcomes[i]);
    return CLI_DONE;
}

static enum cli_status clear(struct database *database, const struct known_streams *streams,
                             const struct cli_call *call, void *unused)
{
    (void)unused;
    struct clearing clearing = {
        .retries = call->command == &cli_dead_retry,
        .database = database,
        .streams = streams,
        .outcomes = mem_alloc(streams->count, sizeof *clearing.outcomes),
    };
    enum cli_status status = selection_make(&clearing.selection, database, streams, call);
    if (status == CLI_DONE)
        status = clear_and_report(&clearing, call);
    selection_free(&clearing.selection);
    free(clearing.outcomes);
    return status;
}

static enum cli_status run(const struct cli_call *call)
{
    if (!selection_is_narrowed(call) && !cli_has(call, "all"))
        return cli_misuse(call, "say which dead letters, with --stream, --reason, --id, --since, "
                                "--until or --died-since, or take them all with --all");
    return selection_check(call) ? streams_command(call, clear, NULL) : CLI_USAGE;
}

static const struct cli_flag flags[] = {
    SELECTION_FLAGS,
    SELECTION_ENDPOINTS_FLAG,
    {.name = "all", .help = "those of every stream; needed if no other flag selects"},
    {.name = "json", .help = "print the result as JSON"},
    {0},
};

const struct cli_command cli_dead_retry = {
    .name = "dead retry",
    .summary = "queue dead letters again",
    .details = "Makes the selected dead letters pending again, oldest first, with their attempts\n"
               "back at 0. It stops where a stream reaches its max_pending, and says so.\n"
               "`dead list` with the same flags shows what it would take.",
    .flags = flags,
    .examples =
        (const struct cli_example[]){
            {"outboxd dead retry --stream audit --reason max_attempts", "after a long outage"},
            {"outboxd dead retry --id order-1042", "one event, on each stream where it died"},
            {0},
        },
    .run = run,
};

const struct cli_command cli_dead_purge = {
    .name = "dead purge",
    .summary = "delete dead letters",
    .details = "Deletes the selected dead letters for good. Their events stay until retention\n"
               "takes them. `dead list` with the same flags shows what it would take.",
    .flags = flags,
    .examples =
        (const struct cli_example[]){
            {"outboxd dead purge --until 30d", "those of events more than 30 days old"},
            {"outboxd dead purge --all", "those of every stream of the file"},
            {"outboxd dead purge --all --endpoints", "those of every endpoint too"},
            {0},
        },
    .run = run,
};
