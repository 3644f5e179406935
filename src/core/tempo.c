#include "core/tempo.h"

#include "core/backoff.h"

/* A producer that found it quiet commits a little later. */
enum {
    AFTERGLOW_MS = 150
};

void tempo_notified(struct tempo *tempo, int64_t now_ms)
{
    if (now_ms - tempo->notified_ms >= TEMPO_WINDOW_MS) {
        tempo->notified_ms = now_ms;
        tempo->notifications = 0;
        tempo->notified_head = tempo->claimed_head;
    }
    tempo->notifications++;
    bool is_flood = tempo->notifications >= TEMPO_FLOOD_NOTIFICATIONS &&
                    tempo->claimed_head - tempo->notified_head >= TEMPO_FLOOD_EVENTS;
    if ((is_flood || tempo->notifications >= TEMPO_BUSY_NOTIFICATIONS) && !tempo->hushing) {
        tempo->hushing = true;
        tempo->head_ms = 0;
    }
}

void tempo_claimed(struct tempo *tempo, int64_t head)
{
    tempo->claimed_head = head;
}

int64_t tempo_ask(struct tempo *tempo, int64_t now_ms)
{
    if (!tempo->hushing || now_ms - tempo->asked_ms < TEMPO_QUIET_MS / 2)
        return 0;
    tempo->asked_ms = now_ms;
    return TEMPO_QUIET_MS;
}

void tempo_polled(struct tempo *tempo, struct tempo_poll poll, int64_t now_ms)
{
    if (poll.quiet_ms > 0)
        tempo->fast_until_ms = greater(tempo->fast_until_ms, now_ms + poll.quiet_ms + AFTERGLOW_MS);

    int64_t span_ms = now_ms - tempo->head_ms;
    if (span_ms < TEMPO_WINDOW_MS)
        return;
    if (tempo->head_ms > 0) {
        bool busy = poll.head - tempo->head >= TEMPO_BUSY_EVENTS * span_ms / TEMPO_WINDOW_MS;
        tempo->hushing &= busy;
        if (busy && !poll.listening)
            tempo->fast_until_ms = greater(tempo->fast_until_ms, now_ms + TEMPO_QUIET_MS);
    }
    tempo->head = poll.head;
    tempo->head_ms = now_ms;
}

bool tempo_is_fast(const struct tempo *tempo, int64_t now_ms)
{
    return tempo->hushing || now_ms < tempo->fast_until_ms;
}
