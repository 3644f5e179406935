/*
 * When a relay polls the queue between its regular polls, and when it asks producers not to notify.
 *
 * Transactions that notify commit one at a time, so producers notify as little as they can:
 *
 * - A producer that finds another one notifying skips its own notification, and may commit a moment
 *   after that one arrives. So each notification is followed by polls, at growing intervals, for as
 *   long as a transaction that may have inserted an event is open.
 * - While many events come, the relay asks producers not to notify for a moment, polls often
 *   instead, and asks again for as long as events keep coming. If it stops asking, or dies, the
 *   moment passes and producers notify again.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    NOTIFY_THROTTLE_FOLLOW_UP_MS = 2, /* the first interval; each further one is twice the last */
    NOTIFY_THROTTLE_FAST_POLL_MS = 20,
    NOTIFY_THROTTLE_QUIET_MS = 200,  /* what is asked for at a time */
    NOTIFY_THROTTLE_WINDOW_MS = 100, /* over which those below are counted */
    NOTIFY_THROTTLE_BUSY_NOTIFICATIONS = 30,
    NOTIFY_THROTTLE_BUSY_EVENTS = 15,
    /* Fewer notifications count as busy if they bring many events, as with slow commits. */
    NOTIFY_THROTTLE_FLOOD_NOTIFICATIONS = 4,
    NOTIFY_THROTTLE_FLOOD_EVENTS = 100,
};

/* A zeroed one has heard of nothing. A head is the highest position handed out. */
struct notify_throttle {
    bool suppressing; /* it is this relay that asks for quiet */

    /* Private */
    int64_t head; /* as a claim or a poll last saw it */
    struct notify_window {
        int64_t began_at_ms, head;
    } notified, polled;    /* the windows over which notifications and polled events are counted */
    int64_t notifications; /* in the window `notified` */
    int64_t asked_at_ms;
    int64_t fast_until_ms;
    int64_t follow_up_ms; /* the next interval; 0: no notification is being followed up */
    bool notified_during_poll;
};

void notify_throttle_notified(struct notify_throttle *throttle, int64_t now_ms);

/* What a claim saw. Returns when to poll because of it, or NEVER. */
int64_t notify_throttle_claimed(struct notify_throttle *throttle, int64_t head,
                                bool saw_open_transactions, int64_t now_ms);

/* A poll starts. Returns for how long it is to ask for quiet; 0: not this time. */
int64_t notify_throttle_ask(struct notify_throttle *throttle, int64_t now_ms);

struct notify_throttle_poll {
    int64_t head;
    int64_t quiet_ms;        /* how long producers stay quiet, whoever asked */
    bool listening;          /* if not, a flow of events is reason enough to poll fast */
    bool may_have_late_rows; /* an open transaction may hold a position up to `head` */
};

/* What a poll found. Returns when to poll again, or NEVER if the regular poll will do. */
int64_t notify_throttle_polled(struct notify_throttle *throttle, struct notify_throttle_poll poll,
                               int64_t now_ms);
