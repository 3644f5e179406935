#include "cli/streams.h"

#include <stdlib.h>

#include "base/mem.h"
#include "base/spelling.h"
#include "store/registration.h"
#include "store/sql.h"

static bool read_streams(struct database *database, struct known_streams *streams)
{
    struct buf file = {0};
    registration_add_json(&file, database->config);
    PGresult *rows =
        database_query(database, sql_commands_streams, SESSION_PARAMS(buf_text(&file)));
    buf_free(&file);
    if (!rows)
        return false;

    streams->rows = rows;
    streams->count = (size_t)PQntuples(rows);
    streams->items = mem_alloc(streams->count, sizeof *streams->items);
    for (int row = 0; row < PQntuples(rows); row++) {
        streams->items[row] = (struct known_stream){
            .id = session_text(rows, row, "id"),
            .name = session_text(rows, row, "name"),
            .enabled = session_boolean(rows, row, "enabled"),
            .paused = session_boolean(rows, row, "paused"),
            .removed = session_boolean(rows, row, "removed"),
            .differs = session_boolean(rows, row, "differs"),
            .max_pending = session_integer(rows, row, "max_pending"),
        };
    }
    return true;
}

enum cli_status streams_command(const struct cli_call *call, streams_work *work, void *context)
{
    struct database database;
    struct known_streams streams = {0};
    enum cli_status status = database_open(&database, call);
    if (status == CLI_DONE)
        status = read_streams(&database, &streams) ? work(&database, &streams, call, context)
                                                   : CLI_FAILED;
    free(streams.items);
    PQclear(streams.rows);
    database_close(&database);
    return status;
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
    if (config_stream(config, name))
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

void streams_warn_if_stopped(const struct known_stream *stream)
{
    if (!stream->enabled)
        cli_warn("stream %s is disabled, so nothing is sent until it is enabled", stream->name);
    else if (stream->paused)
        cli_warn("stream %s is paused, so nothing is sent until `outboxd resume %s`", stream->name,
                 stream->name);
}
