/*
 * The part of a stream that outlasts its workers and its settings. source/stream_registry.h makes
 * and frees streams. The functions here update a stream's metrics and log what happens to it.
 *
 * An endpoint is a stream too. There may be any number of endpoints, and customers can make them
 * fail, so the log only summarises them, except at the level debug.
 */
#pragma once

#include <sys/queue.h>

#include "source/sender.h"
#include "source/stream_metrics.h"
#include "store/endpoints.h"

enum breaker_phase {
    BREAKER_PHASE_WELL,
    BREAKER_PHASE_FAILING,
    BREAKER_PHASE_OPEN,
};

struct stream {
    char *name;
    int64_t id;                           /* in the database */
    const struct stream_config *settings; /* NULL: it is not sent any more */
    struct stream_metrics metrics;
    struct stream_metrics *counters; /* where it counts: `metrics`, or an endpoint's type's */
    int64_t version;                 /* of the endpoint's row from which `settings` were made */
    int64_t throttles;               /* the 429s in a row that its last worker saw */
    int64_t passes;                  /* of its workers that are gone */
    bool has_success;                /* its destination has accepted a request */

    struct sender *sender; /* kept here while no worker has it; or NULL */

    /* For source/stream_registry.h */
    size_t references;

    /* For source/worker.h */
    struct worker *worker; /* NULL while the stream is idle */
    size_t retired_workers;

    /* For source/shedder.h */
    struct {
        TAILQ_ENTRY(stream) link;
        bool is_queued;
        bool is_checked; /* at least once under the present settings */
        int64_t next_at_ms;
    } shedding;

    /* Its state as the log last told it */
    struct {
        enum breaker_phase breaker;
        bool disabled, paused;
    } logged;
};

static inline bool stream_is_endpoint(const struct stream *stream)
{
    return stream->id >= FIRST_ENDPOINT_STREAM;
}

/* For log_repeated, in which all endpoints share one series: NULL for an endpoint. */
static inline const char *stream_log_name(const struct stream *stream)
{
    return stream_is_endpoint(stream) ? NULL : stream->name;
}

/* Whether --stream, with these values, has the stream of that name sent. */
bool stream_is_chosen(struct text_list only, const char *name);

/* Retains the settings, which may be NULL. The stream must have no worker. */
void stream_set_settings(struct stream *stream, const struct stream_config *settings);

void stream_note_reply(struct stream *stream, const struct request *request,
                       const struct verdict *verdict, int64_t took_us);
void stream_note_lag(struct stream *stream, const struct request *request,
                     const struct verdict *verdict, int64_t now_us);
void stream_note_breaker(struct stream *stream, const struct breaker *breaker);
void stream_note_settlement(struct stream *stream, const struct settlement *settlement);
void stream_note_shed(struct stream *stream, const struct stream_config *settings, int64_t count);
void stream_note_state(struct stream *stream, const struct polled_stream *polled);
