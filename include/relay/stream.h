/*
 * A stream that this relay sends, or did before a reload: what outlasts its settings. One lives
 * as long as the relay, so a query may point at it.
 */
#pragma once

#include "core/outcome.h"
#include "relay/relay_state.h"

struct stream {
    struct stream *next;
    struct relay *relay;
    char *name;
    struct courier *courier; /* NULL: it is not sent any more */
    struct courier *retired; /* those that are still finishing their requests */

    struct tally tally;
    int64_t passes; /* of couriers that are gone */
    struct stream_metrics metrics;

    struct shedding {
        bool checked; /* at least once under the present settings */
        bool under_way;
        int64_t id, last, count;
        int64_t began_ms, next_ms;
    } shedding;
    bool told_open, told_failing; /* what the log last said */
};

/* The streams that are sent now. */
#define STREAMS_EACH(relay, stream)                                          \
    for (struct stream * (stream) = stream_sent((relay)->streams); (stream); \
         (stream) = stream_sent((stream)->next))

static inline struct stream *stream_sent(struct stream *from)
{
    while (from && !from->courier)
        from = from->next;
    return from;
}

/* NULL if this relay has never sent one of that name; stream_add then makes it. */
struct stream *stream_find(const struct relay *relay, const char *name);
struct stream *stream_add(struct relay *relay, const char *name);
void stream_free(struct stream *stream);

/* These keep the metrics and the log in step with what happened. */
void stream_note_reply(struct stream *stream, const struct request *request,
                       const struct verdict *verdict);
void stream_note_breaker(struct stream *stream, const struct breaker *breaker);
void stream_note_settlement(struct stream *stream, const struct settlement *settlement);
void stream_note_switches(struct stream *stream, bool enabled, bool paused);
void stream_note_tally(struct stream *stream);
