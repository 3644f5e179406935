/*
 * `outboxd remove`: the stream stops collecting at once, and its backlog becomes dead letters. An
 * endpoint's row is deleted, as the application would do it.
 */
#include "base/mem.h"
#include "cli/commands.h"
#include "cli/humanize.h"
#include "cli/progress.h"
#include "cli/streams.h"
#include "store/sql.h"

struct removal {
    int64_t dead, in_flight;
};

static bool reap_dead_relays(struct session *session, struct error *error)
{
    for (bool found = true; found;) {
        PGresult *reaped =
            session_query(session, sql_commands_remove_reap, SESSION_NO_PARAMS, error);
        if (!reaped)
            return false;
        found = PQntuples(reaped) > 0;
        PQclear(reaped);
    }
    return true;
}

static bool dead_letter_backlog(struct session *session, const struct known_stream *stream,
                                struct removal *removal, struct progress *progress,
                                struct error *error)
{
    int64_t from = 0;
    do {
        PGresult *step =
            session_query(session, sql_commands_remove_step,
                          SESSION_PARAMS(stream->id, session_number(from).text), error);
        if (!step)
            return false;
        if (PQntuples(step) == 0) {
            PQclear(step);
            return error_set(error, "`outboxd migrate` has brought it back meanwhile");
        }
        removal->dead += session_integer(step, 0, "dead_count");
        removal->in_flight = session_integer(step, 0, "in_flight");
        from = session_integer(step, 0, "next");
        PQclear(step);
        progress_update(progress, removal->dead);
    } while (from);
    return true;
}

static void print_json(struct database *database, const struct known_stream *stream,
                       const struct removal *removal)
{
    cJSON *json = mem_must(cJSON_CreateObject());
    cli_json_add_text(json, "stream", stream->name);
    cli_json_add_integer(json, "dead", removal->dead);
    cli_json_add_integer(json, "in_flight", removal->in_flight);
    nodes_print_json(database, json);
}

static void print_text(const struct known_stream *stream, const struct removal *removal)
{
    cli_say("stream %s %s", stream->name, stream->removed ? "was removed already" : "is removed");
    if (removal->dead)
        cli_say("%s became dead; `outboxd dead purge --stream %s` deletes dead letters",
                humanize_count_of(removal->dead, "pending event").text, stream->name);
    if (removal->in_flight)
        cli_say("%s in flight will be delivered or dead",
                humanize_count_of(removal->in_flight, "event").text);
}

static enum cli_status remove_endpoint(struct database *database,
                                       const struct known_stream *endpoint, bool as_json)
{
    PGresult *result =
        database_query(database, sql_commands_remove_endpoint, SESSION_PARAMS(endpoint->id));
    if (!result)
        return CLI_FAILED;
    int64_t discarded = session_integer(result, 0, "discarded");
    PQclear(result);

    if (as_json) {
        cJSON *json = mem_must(cJSON_CreateObject());
        cli_json_add_text(json, "stream", endpoint->name);
        cli_json_add_integer(json, "discarded", discarded);
        nodes_print_json(database, json);
    } else {
        cli_say("endpoint %s is deleted, with %s", endpoint->name,
                humanize_count_of(discarded, "undelivered event").text);
    }
    return CLI_DONE;
}

static enum cli_status remove_stream(struct database *database, const struct known_streams *streams,
                                     const struct cli_call *call, void *unused)
{
    (void)unused;
    const char *name = call->operand;
    if (config_stream(database->config, name))
        return cli_fail(CLI_USAGE,
                        "stream %s is still in %s; take it out there first, or hold its events "
                        "with `outboxd pause %s`",
                        name, database->config->path, name);
    const struct known_stream *stream = streams_find(streams, database->config, name);
    if (!stream)
        return CLI_USAGE;
    if (stream->is_endpoint)
        return remove_endpoint(database, stream, cli_has(call, "json"));

    struct session *session = database->session;
    struct removal removal = {0};
    struct error error;
    struct progress progress = progress_start("removing");
    bool done = session_execute(session, sql_commands_remove, SESSION_PARAMS(stream->id), &error) &&
                reap_dead_relays(session, &error) &&
                dead_letter_backlog(session, stream, &removal, &progress, &error);
    progress_finish(&progress);
    if (!done)
        return cli_fail(CLI_FAILED, "cannot finish removing stream %s: %s", name, error.text);

    if (cli_has(call, "json"))
        print_json(database, stream, &removal);
    else
        print_text(stream, &removal);
    return CLI_DONE;
}

static enum cli_status run(const struct cli_call *call)
{
    return streams_command(call, remove_stream, NULL);
}

const struct cli_command cli_remove = {
    .name = "remove",
    .operand = "STREAM",
    .summary = "drop a stream that has left the file, or an endpoint",
    .details = "A stream that is taken out of the file keeps collecting events until it is\n"
               "removed. What it has pending then becomes dead letters, with the reason\n"
               "`removed`. Only `outboxd migrate` brings it back.\n"
               "For an endpoint's id it deletes the row, with its backlog and dead letters.",
    .flags =
        (const struct cli_flag[]){
            {.name = "json", .help = "print the result as JSON"},
            {0},
        },
    .examples =
        (const struct cli_example[]){
            {"outboxd remove old-siem", "after taking old-siem out of the file"},
            {0},
        },
    .run = run,
};
