/*
 * When and how a relay stops: SIGTERM and SIGINT, the bounds of a run, or a failure.
 *
 * The workers finish what is in flight and hand back the rest, the relay signs off, and the loop is
 * stopped. Near shutdown_timeout, or on a second signal, requests in flight are handed back too.
 */
#pragma once

#include "daemon/sources.h"

struct run_bounds {
    int64_t max_passes, max_seconds; /* 0: no bound */
    bool until_empty;
};

/*
 * A job is a run that ends by itself. It fails, rather than wait for someone to repair its set-up.
 */
static inline bool run_is_job(const struct run_bounds *bounds)
{
    return bounds->until_empty || bounds->max_passes > 0;
}

struct shutdown_setup {
    uv_loop_t *loop;
    struct sources *sources;
    struct run_bounds bounds;
    int64_t timeout_ms;

    void *context;
    void (*begun)(void *context);
};

struct shutdown;

struct shutdown *shutdown_open(const struct shutdown_setup *setup);
void shutdown_close(struct shutdown *shutdown);

void shutdown_set_timeout(struct shutdown *shutdown, int64_t timeout_ms);

/* Logs the error and stops, unless the relay is stopping already. */
void shutdown_fail(struct shutdown *shutdown, const struct error *error);

bool shutdown_has_begun(const struct shutdown *shutdown);

/* Once it has begun: the result line's stop_reason, or NULL for a failure. */
const char *shutdown_reason(const struct shutdown *shutdown);
