#include "cli/streams.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/mem.h"
#include "base/spelling.h"
#include "config/endpoint.h"
#include "store/registration.h"
#include "store/sql.h"

enum cli_status streams_fail_no_endpoint(const char *id)
{
    return cli_fail(CLI_USAGE, "there is no endpoint '%s'; `outboxd endpoints` lists them", id);
}

static char *quote_for_shell(const char *name)
{
    size_t plain = 0;
    while (isalnum((unsigned char)name[plain]) || (name[plain] && strchr("-_.:", name[plain])))
        plain++;
    if (!name[plain])
        return mem_strdup(name);

    struct buf quoted = {0};
    for (; *name; name++) {
        buf_add_text(&quoted, *name == '\'' ? "'\\'" : "");
        buf_add_char(&quoted, *name);
    }
    char *argument = mem_printf("'%s'", buf_text(&quoted));
    buf_free(&quoted);
    return argument;
}

/* Adds the rows of streams.sql, or of known_endpoints.sql. */
static void add_rows(struct known_streams *streams, const PGresult *rows, bool are_endpoints)
{
    streams->items = mem_resize(streams->items, streams->count + (size_t)PQntuples(rows) + 1,
                                sizeof *streams->items);
    for (int row = 0; row < PQntuples(rows); row++) {
        streams->items[streams->count++] = (struct known_stream){
            .id = session_text(rows, row, "id"),
            .name = session_text(rows, row, "name"),
            .noun = are_endpoints ? "endpoint" : "stream",
            .argument = quote_for_shell(session_text(rows, row, "name")),
            .is_endpoint = are_endpoints,
            .enabled = session_boolean(rows, row, "enabled"),
            .paused = session_boolean(rows, row, "paused"),
            .removed = !are_endpoints && session_boolean(rows, row, "removed"),
            .differs = !are_endpoints && session_boolean(rows, row, "differs"),
            .max_pending = session_integer(rows, row, "max_pending"),
            .disabled_reason = are_endpoints ? session_text(rows, row, "disabled_reason") : NULL,
        };
    }
}

static bool read_streams(struct database *database, struct known_streams *streams)
{
    struct buf file = {0};
    registration_add_json(&file, database->config);
    streams->rows = database_query(database, sql_commands_streams, SESSION_PARAMS(buf_text(&file)));
    buf_free(&file);
    if (streams->rows)
        add_rows(streams, streams->rows, false);
    return streams->rows != NULL;
}

static void add_if_endpoint(cJSON *ids, const char *name)
{
    if (name && endpoint_is_id(name))
        cJSON_AddItemToArray(ids, mem_must(cJSON_CreateString(name)));
}

/* There may be any number of endpoints, so only those that the command is about are read. */
static bool read_endpoints(struct database *database, const struct cli_call *call,
                           struct known_streams *streams)
{
    cJSON *ids = mem_must(cJSON_CreateArray());
    bool with_dead = false;
    add_if_endpoint(ids, call->operand);
    for (size_t i = 0; i < call->given_count; i++) {
        const struct cli_given *given = &call->given[i];
        if (strcmp(given->flag->name, "stream") == 0)
            add_if_endpoint(ids, given->value);
        with_dead = with_dead || strcmp(given->flag->name, "endpoints") == 0;
    }
    bool wants_any = with_dead || cJSON_GetArraySize(ids) > 0;
    char *json = mem_must(cJSON_PrintUnformatted(ids));
    cJSON_Delete(ids);
    if (wants_any)
        streams->endpoint_rows = database_query(database, sql_commands_known_endpoints,
                                                SESSION_PARAMS(json, with_dead ? "true" : "false"));
    cJSON_free(json);
    if (streams->endpoint_rows)
        add_rows(streams, streams->endpoint_rows, true);
    return streams->endpoint_rows || !wants_any;
}

struct body {
    streams_work *work;
    void *context;
};

static enum cli_status run_body(struct database *database, const struct cli_call *call,
                                void *context)
{
    const struct body *body = context;
    struct known_streams streams = {0};
    enum cli_status status =
        read_streams(database, &streams) && read_endpoints(database, call, &streams)
            ? body->work(database, &streams, call, body->context)
            : CLI_FAILED;
    for (size_t i = 0; i < streams.count; i++)
        free(streams.items[i].argument);
    free(streams.items);
    PQclear(streams.endpoint_rows);
    PQclear(streams.rows);
    return status;
}

enum cli_status streams_command(const struct cli_call *call, streams_work *work, void *context)
{
    return nodes_each(call, run_body, &(struct body){work, context});
}

enum cli_status streams_command_for_event(const struct cli_call *call, const char *id,
                                          streams_work *work, void *context)
{
    return nodes_with_event(call, id, run_body, &(struct body){work, context});
}

const struct known_stream *streams_find(const struct known_streams *streams,
                                        const struct config *config, const char *name)
{
    struct spelling spelling = {.typed = name};
    for (size_t i = 0; i < streams->count; i++) {
        if (strcmp(streams->items[i].name, name) == 0)
            return &streams->items[i];
        spelling_consider(&spelling, streams->items[i].name);
    }
    if (endpoint_is_id(name))
        streams_fail_no_endpoint(name);
    else if (config_stream(config, name))
        cli_fail(CLI_USAGE, "stream %s is not registered yet; run `outboxd migrate`", name);
    else if (spelling.best)
        cli_fail(CLI_USAGE, "there is no stream '%s'; did you mean '%s'?", name, spelling.best);
    else
        cli_fail(CLI_USAGE, "there is no stream '%s'; `outboxd status` lists them", name);
    return NULL;
}

const struct known_stream *streams_find_present(const struct known_streams *streams,
                                                const struct config *config, const char *name)
{
    const struct known_stream *stream = streams_find(streams, config, name);
    if (!stream || !stream->removed)
        return stream;
    cli_fail(CLI_USAGE,
             "stream %s was removed; with it in the file, `outboxd migrate` brings it back", name);
    return NULL;
}

const struct known_stream *streams_find_collecting(const struct known_streams *streams,
                                                   const struct config *config, const char *name)
{
    const struct known_stream *stream = streams_find_present(streams, config, name);
    if (!stream || !stream->disabled_reason)
        return stream;
    cli_fail(CLI_USAGE, "a relay has disabled endpoint %s (%s); " STREAMS_HOW_TO_ENABLE, name,
             stream->disabled_reason);
    return NULL;
}

void streams_warn_if_stopped(const struct known_stream *stream)
{
    if (!stream->enabled)
        cli_warn("%s %s is disabled, so nothing is sent until it is enabled", stream->noun,
                 stream->name);
    else if (stream->paused)
        cli_warn("%s %s is paused, so nothing is sent until `outboxd resume %s`", stream->noun,
                 stream->name, stream->argument);
}
