/*
 * Finds the streams that have work, and tells their workers. There are two polls, and neither costs
 * anything for a stream that is idle and well:
 *
 * - The queue poll scans the new positions of all streams at once, with one cursor. It follows each
 *   notification, and runs by the rules of core/notify_throttle.h.
 * - The state poll reads the file's streams that have a worker, and any other that is paused,
 *   failing or has waiting deliveries.
 *
 * Both run at least once in each database.poll_interval. For endpoints, source/endpoint_poller.h
 * stands in for the state poll.
 */
#pragma once

#include "source/endpoint_poller.h"

struct poller_setup {
    uv_loop_t *loop;
    struct db_client *database;
    const struct heartbeat_sender *heartbeat;
    const struct stream_registry *streams;
    struct workers *workers;
    struct shedder *shedder;
    struct endpoints *endpoints;
    struct scan_cursor *cursor; /* zeroed; the poller keeps it, and frees what it holds */
    int64_t interval_ms;
};

struct poller;

/* It does nothing until poller_restart. */
struct poller *poller_open(const struct poller_setup *setup);
void poller_close(struct poller *poller);

/*
 * Scans the queue from zero, and has endpoints read anew: the file has changed, or this may be
 * another database.
 */
void poller_restart(struct poller *poller);

/* Has both polls go out soon. */
void poller_refresh(struct poller *poller);

/* Events were inserted or, with `of_state`, anything may have changed. */
void poller_notified(struct poller *poller, bool of_state);

/* Whether notifications are known to arrive. */
void poller_set_listening(struct poller *poller, bool is_listening);

/* What a worker's claim saw may call for a poll. */
void poller_claimed(struct poller *poller, const struct claim_result *result);

/* What a scan of the whole queue has found: see poll_sweep. */
void poller_swept(struct poller *poller, const struct arrivals *arrivals);
