/* `outboxd flush`: ends the waits for retries, a few thousand in each transaction. */
#include "base/mem.h"
#include "cli/commands.h"
#include "cli/humanize.h"
#include "cli/progress.h"
#include "cli/streams.h"
#include "cli/time_arg.h"
#include "store/sql.h"

static bool take_steps(struct session *session, const struct known_stream *stream, int64_t now_us,
                       int64_t *flushed, struct error *error)
{
    struct progress progress = progress_start("flushing");
    PGresult *step = NULL;
    do {
        PGresult *last = step;
        step = session_query(session, sql_commands_flush_step,
                             SESSION_PARAMS(stream->id, time_arg_format(now_us).text,
                                            last ? session_text(last, 0, "from_at") : NULL,
                                            last ? session_text(last, 0, "from_seq") : NULL),
                             error);
        PQclear(last);
        *flushed += step ? session_integer(step, 0, "flushed") : 0;
        progress_update(&progress, *flushed);
    } while (step && session_text(step, 0, "from_at"));
    progress_finish(&progress);
    bool done = step != NULL;
    PQclear(step);
    return done;
}

static void print_json(struct database *database, const struct known_stream *stream,
                       int64_t flushed)
{
    cJSON *json = mem_must(cJSON_CreateObject());
    cli_json_add_text(json, "stream", stream->name);
    cli_json_add_integer(json, "flushed", flushed);
    nodes_print_json(database, json);
}

static enum cli_status flush(struct database *database, const struct known_streams *streams,
                             const struct cli_call *call, void *unused)
{
    (void)unused;
    const struct known_stream *stream =
        streams_find_present(streams, database->config, call->operand);
    if (!stream)
        return CLI_USAGE;
    int64_t now_us = 0;
    if (!database_now(database, &now_us))
        return CLI_FAILED;

    int64_t flushed = 0;
    struct error error;
    if (!take_steps(database->session, stream, now_us, &flushed, &error))
        return cli_fail(CLI_FAILED, "%s; %s had been made due, and running it again does the rest",
                        error.text, humanize_count_of(flushed, "event").text);

    if (cli_has(call, "json"))
        print_json(database, stream, flushed);
    else
        cli_say("made %s of %s %s due now", humanize_count_of(flushed, "waiting event").text,
                stream->noun, stream->name);
    streams_warn_if_stopped(stream);
    return CLI_DONE;
}

static enum cli_status run(const struct cli_call *call)
{
    return streams_command(call, flush, NULL);
}

const struct cli_command cli_flush_stream = {
    .name = "flush",
    .operand = "STREAM",
    .summary = "retry now what waits for a retry",
    .details = "Makes every event that waits for a retry due now, and ends the stream's own wait\n"
               "after failures or a Retry-After. An event with a future deliver_at keeps it.\n"
               "STREAM may be an endpoint's id.",
    .flags =
        (const struct cli_flag[]){
            {.name = "json", .help = "print the result as JSON"},
            {0},
        },
    .examples =
        (const struct cli_example[]){
            {"outboxd flush audit", "once the destination is repaired"},
            {0},
        },
    .run = run,
};
