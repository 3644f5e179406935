/*
 * What a running relay knows about itself, kept in memory so that a scrape runs no query. The
 * relay writes the fields; the admin listener renders them.
 */
#pragma once

#include "base/buf.h"
#include "config/config.h"
#include "core/dead.h"
#include "core/verdict.h"

enum {
    HISTOGRAM_BUCKETS = 20
};

struct histogram {
    uint64_t buckets[HISTOGRAM_BUCKETS]; /* not cumulative; the last has no upper bound */
    uint64_t count;
    double sum_s;
};

/* A negative time, which a clock that was set back can give, counts as 0. */
void histogram_observe(struct histogram *histogram, double seconds);

struct stream_metrics {
    struct stream_metrics *next;
    const char *name; /* a configured stream's, which needs no escaping */

    /* What this relay did since it started. */
    uint64_t delivered, failed_attempts, unnamed_drops;
    uint64_t dead[DEAD_REASONS];
    uint64_t overflow[OVERFLOW_REJECT_NEW + 1];
    uint64_t requests[VERDICT_FAILED + 1];
    struct histogram delivery_lag, request_duration;

    /* The stream's state among all relays, some seconds old. */
    int64_t pending, dead_letters, consecutive_failures;
    double oldest_pending_s;
    double last_success_unix_s; /* 0: never */
    bool enabled, paused, circuit_open;
    struct error last_error;
};

struct metrics {
    struct stream_metrics *streams;
    bool ready; /* registered, connected and not stopping */
    bool database_up;
    bool listening;  /* notifications are known to arrive */
    bool notify_off; /* database.notify is false, so none are expected */
    bool reload_failed;
    int64_t storage_bytes;
    double oldest_transaction_s; /* age of the transaction that holds back vacuum */
    double started_unix_s;
};

/* Append Prometheus text, and the JSON of /status. */
void metrics_render(const struct metrics *metrics, struct buf *out);
void metrics_render_status(const struct metrics *metrics, struct buf *out);
