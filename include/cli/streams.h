/*
 * The streams and endpoints that a command may act on: all streams that the database knows, whether
 * or not the file has them, and the endpoints that the command line names. --endpoints adds every
 * endpoint that has a dead letter.
 */
#pragma once

#include "cli/nodes.h"

struct known_stream {
    const char *id; /* as a statement's parameter */
    const char *name;
    const char *noun; /* "stream" or "endpoint" */
    char *argument;   /* the name for a shell, since a customer may have chosen an endpoint's id */
    bool is_endpoint;
    bool enabled, paused, removed;
    bool differs; /* its registered settings are not those in the file */
    int64_t max_pending;
    const char *disabled_reason; /* NULL unless a relay has disabled the endpoint */
};

struct known_streams {
    struct known_stream *items; /* the streams by name, then the endpoints by id */
    size_t count;
    PGresult *rows, *endpoint_rows;
};

/* Prints that there is no such endpoint, and returns CLI_USAGE. */
enum cli_status streams_fail_no_endpoint(const char *id);

/* A command's body, which streams_command calls with its `context`. */
typedef enum cli_status streams_work(struct database *database, const struct known_streams *streams,
                                     const struct cli_call *call, void *context);

/* On each node (see cli/nodes.h): reads the streams, calls `work` and cleans up. */
enum cli_status streams_command(const struct cli_call *call, streams_work *work, void *context);

/* The same, but only on the node that has the event with this id. */
enum cli_status streams_command_for_event(const struct cli_call *call, const char *id,
                                          streams_work *work, void *context);

/* Finds removed ones too. On NULL an error has been printed, and the command returns CLI_USAGE. */
const struct known_stream *streams_find(const struct known_streams *streams,
                                        const struct config *config, const char *name);

/* As streams_find, but a removed stream is refused. */
const struct known_stream *streams_find_present(const struct known_streams *streams,
                                                const struct config *config, const char *name);

/* As streams_find_present, but an endpoint that a relay has disabled is refused too. */
const struct known_stream *streams_find_collecting(const struct known_streams *streams,
                                                   const struct config *config, const char *name);

/* What to do about an endpoint that has a `disabled_reason`. */
#define STREAMS_HOW_TO_ENABLE "the SQL function enable_endpoint undoes that"

/* After queueing events: warns if the stream is disabled or paused. */
void streams_warn_if_stopped(const struct known_stream *stream);
