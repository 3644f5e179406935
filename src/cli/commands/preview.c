/* outboxd preview: chooses an event, and shows the request that would carry it. */
#include <inttypes.h>

#include "cli/commands.h"
#include "cli/destination.h"
#include "cli/preview_print.h"
#include "store/cluster.h"
#include "store/event_row.h"
#include "store/schema.h"
#include "store/session.h"
#include "store/sql.h"

enum {
    MAX_STORED_BYTES = 64 * 1024 * 1024
};

static struct event sample_event(void)
{
    return (struct event){
        .id = BYTES("01900000-0000-7000-8000-000000000000"),
        .action = BYTES("user.login"),
        .occurred_at_us = sample_request_now_us(),
        .aggregate_id = BYTES("user-7"),
        .has_aggregate_version = true,
        .aggregate_version = 3,
        .category = BYTES("authentication"),
        .outcome = BYTES("success"),
        .severity = BYTES("info"),
        .message = BYTES("A sample event from outboxd preview"),
        .source_ip = BYTES("203.0.113.9"),
        .actor_type = BYTES("user"),
        .actor_id = BYTES("7"),
        .target_type = BYTES("app"),
        .target_id = BYTES("crm"),
        .payload = BYTES("{\"mfa\":true,\"email\":\"user@example.com\"}"),
    };
}

static enum cli_status show(const struct cli_call *call, const struct stream_config *stream,
                            const struct event *event, const char *origin)
{
    struct preview_style style = {cli_has(call, "json"), cli_has(call, "show-url")};
    int id_size = (int)event->id.size;
    struct sample_request sample;
    struct error error;
    enum cli_status status = CLI_DONE;
    bool is_sample = strcmp(origin, "sample") == 0;
    if (!sample_request_build(&sample, stream, event, is_sample ? "sample" : NULL, &error))
        status =
            cli_fail(CLI_FAILED, "event %.*s would be %s", id_size, event->id.data, error.text);
    else if (sample.body.size > (size_t)stream->policy.max_bytes)
        status = cli_fail(CLI_FAILED,
                          "event %.*s would be dead (too_large): its request has %zu bytes, and "
                          "batch.max_bytes is %" PRId64,
                          id_size, event->id.data, sample.body.size, stream->policy.max_bytes);
    else
        preview_print(stream, &sample, event->id, origin, style);
    sample_request_free(&sample);
    return status;
}

static enum cli_status show_sample(const struct cli_call *call, const struct stream_config *stream,
                                   const char *why)
{
    cli_warn("showing a sample event: %s", why);
    struct event event = sample_event();
    event.tenant = bytes_of(stream->tenant ? stream->tenant : "");
    return show(call, stream, &event, "sample");
}

/* Each row of `found` has an event's seq, its size, and whether the stream admits it. */
static PGresult *read_event(struct session *session, const PGresult *found, int row,
                            struct event_row *event, struct error *error)
{
    int64_t bytes = session_integer(found, row, "bytes");
    if (bytes > MAX_STORED_BYTES) {
        error_set(error, "the event has %" PRId64 " bytes; preview reads at most %d", bytes,
                  MAX_STORED_BYTES);
        return NULL;
    }
    PGresult *result = session_query_binary(session, sql_preview_read,
                                            SESSION_PARAMS(session_text(found, row, "seq")), error);
    if (result && PQntuples(result) == 0) {
        PQclear(result);
        error_set(error, "the event was just deleted");
        return NULL;
    }
    if (result)
        event_row_read(result, 0, EVENT_ROW_FULL, event);
    return result;
}

/* The first row whose event meets the stream's conditions; if none does, the first of all. */
static int choose_row(const struct stream_config *stream, struct session *session,
                      const PGresult *found)
{
    for (int row = 0; PQntuples(found) > 1 && row < PQntuples(found); row++) {
        struct event_row event;
        struct error unused;
        PGresult *result = read_event(session, found, row, &event, &unused);
        bool matches = result && !sample_request_unmet_path(stream, &event.event);
        PQclear(result);
        if (matches)
            return row;
    }
    return 0;
}

static enum cli_status show_stored(const struct cli_call *call, const struct stream_config *stream,
                                   struct session *session, const PGresult *found)
{
    int row = choose_row(stream, session, found);
    struct event_row event;
    struct error error;
    PGresult *result = read_event(session, found, row, &event, &error);
    if (!result)
        return cli_fail(CLI_FAILED, "%s", error.text);

    const char *unmet_path = sample_request_unmet_path(stream, &event.event);
    if (!session_boolean(found, row, "admitted"))
        cli_warn("the filter of %s does not admit this event", stream->name);
    else if (unmet_path)
        cli_warn("%s would skip this event: it does not meet the condition on %s", stream->name,
                 unmet_path);
    enum cli_status status =
        show(call, stream, &event.event, cli_has(call, "id") ? "id" : "newest");
    PQclear(result);
    return status;
}

static PGresult *find_event(struct session *session, const struct stream_config *stream,
                            const char *id, struct error *error)
{
    if (!session || !schema_check(session->conn, session->schema, error))
        return NULL;
    const char *most = stream->shaping.match || stream->shaping.endpoint_match ? "1000" : "1";
    const char *by_id = stream->tenant ? sql_preview_endpoint_by_id : sql_preview_by_id;
    const char *newest = stream->tenant ? sql_preview_endpoint_newest : sql_preview_newest;
    return id ? session_query(session, by_id, SESSION_PARAMS(stream->name, id), error)
              : session_query(session, newest, SESSION_PARAMS(stream->name, most), error);
}

/* Leaves `*session` at the first worker of a Citus cluster that has the event. */
static PGresult *find_event_on_workers(struct session **session, const struct config *config,
                                       const struct stream_config *stream, const char *id,
                                       struct error *error)
{
    struct cluster cluster;
    PGresult *found = NULL;
    cluster_read(&cluster, *session, &config->database, error);
    for (size_t i = 1; i < cluster.count && PQntuples(found) == 0; i++) {
        PQclear(found);
        session_close(*session);
        *session = session_open(&cluster.nodes[i].database, error);
        found = find_event(*session, stream, id, error);
        if (!found)
            cli_warn("node %s: %s", cluster.nodes[i].name, error->text);
    }
    cluster_free(&cluster);
    return found;
}

/* Without --id no database is needed, so a new file can be tried before `migrate`. */
static enum cli_status preview(const struct cli_call *call, const struct config *config,
                               const struct stream_config *stream)
{
    const char *id = cli_value(call, "id");
    struct error error;
    struct session *session = session_open(&config->database, &error);
    PGresult *found = find_event(session, stream, id, &error);
    PGresult *elsewhere = config->database.citus && found && PQntuples(found) == 0
                              ? find_event_on_workers(&session, config, stream, id, &error)
                              : NULL;
    if (elsewhere) {
        PQclear(found);
        found = elsewhere;
    }

    enum cli_status status;
    bool has_event = found && PQntuples(found) > 0;
    if (has_event && id && stream->tenant && session_boolean(found, 0, "is_foreign"))
        status = cli_fail(CLI_FAILED, "event '%s' is not of the tenant of endpoint %s", id,
                          stream->name);
    else if (has_event)
        status = show_stored(call, stream, session, found);
    else if (!id)
        status = show_sample(call, stream, found ? "the stream has no recent event" : error.text);
    else if (found)
        status =
            cli_fail(CLI_FAILED, "no event has the id '%s'; retention may have removed it", id);
    else
        status = cli_fail(CLI_FAILED, "%s", error.text);
    PQclear(found);
    session_close(session);
    return status;
}

static enum cli_status run(const struct cli_call *call)
{
    return destination_command(call, preview);
}

const struct cli_command cli_preview = {
    .name = "preview",
    .operand = "STREAM",
    .summary = "print the request that would be sent for an event",
    .details = "Takes the event with --id, else the newest that the stream admits, else a\n"
               "sample, and sends nothing. The body is redacted, and shown before compression.\n"
               "Credentials, signatures, the values of http.headers and the URL's own path and\n"
               "query appear as ****. STREAM may be an endpoint's id.",
    .flags =
        (const struct cli_flag[]){
            {.name = "id", .value = "ID", .help = "the event to show"},
            {.name = "show-url", .help = "do not mask the URL's path and query"},
            {.name = "json", .help = "print the request as JSON, its body byte for byte"},
            {0},
        },
    .examples =
        (const struct cli_example[]){
            {"outboxd preview audit", "see what the stream audit makes of its newest event"},
            {"outboxd preview audit --id order-1042", "check the redaction of one event"},
            {0},
        },
    .run = run,
};
