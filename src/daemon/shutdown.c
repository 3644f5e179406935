#include "daemon/shutdown.h"

#include <assert.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/mem.h"
#include "base/signal_handler.h"
#include "base/timer.h"
#include "core/backoff.h"
#include "output/output.h"

enum {
    REVIEW_MS = 5,
    /* What is kept of shutdown_timeout for handing back: a quarter, within these bounds. */
    MIN_HAND_BACK_MS = 250,
    MAX_HAND_BACK_MS = 2000,
    /* A relay that runs only as a job must still do maintenance, so it stays up to this long. */
    MAINTENANCE_MS = 2000,
};

enum shutdown_state {
    SHUTDOWN_NOT_BEGUN,
    SHUTDOWN_BEGUN,        /* the source is told at the next review */
    SHUTDOWN_FINISHING,    /* requests in flight may end */
    SHUTDOWN_HANDING_BACK, /* they have been given up */
};

struct shutdown {
    struct shutdown_setup setup;
    enum shutdown_state state;
    const char *reason;
    struct signal_handler *terminate, *interrupt;
    struct timer *timer;
    int64_t started_at_ms, bound_at_ms, abandon_at_ms, deadline_at_ms;
};

static void advance(struct shutdown *shutdown, enum shutdown_state state)
{
    assert(state == shutdown->state + 1);
    shutdown->state = state;
}

static void begin(struct shutdown *shutdown, const char *reason)
{
    int64_t timeout_ms = shutdown->setup.timeout_ms;
    int64_t hand_back_ms = min_i64(max_i64(timeout_ms / 4, MIN_HAND_BACK_MS), MAX_HAND_BACK_MS);
    advance(shutdown, SHUTDOWN_BEGUN);
    shutdown->reason = reason;
    shutdown->abandon_at_ms = clock_ms() + max_i64(timeout_ms - hand_back_ms, 0);
    shutdown->deadline_at_ms = shutdown->abandon_at_ms + hand_back_ms * 9 / 10;
    shutdown->setup.begun(shutdown->setup.context);
    timer_set(shutdown->timer, 0);
}

static void wind_down(struct shutdown *shutdown, int64_t now_ms)
{
    struct sources *sources = shutdown->setup.sources;
    if (shutdown->state == SHUTDOWN_BEGUN) {
        advance(shutdown, SHUTDOWN_FINISHING);
        sources_stop(sources);
    }
    if (shutdown->state == SHUTDOWN_FINISHING && now_ms >= shutdown->abandon_at_ms) {
        advance(shutdown, SHUTDOWN_HANDING_BACK);
        if (sources_status(sources).has_leases)
            log_warn(NULL, "not waiting any longer; what is in flight may arrive twice");
        sources_abandon(sources);
    }

    bool has_left_database = sources_finish_stopping(sources);
    bool sends_no_more = has_left_database || shutdown->state == SHUTDOWN_HANDING_BACK;
    bool has_sealed = sends_no_more && output_finish();
    if (has_left_database && has_sealed) {
        uv_stop(shutdown->setup.loop);
    } else if (now_ms >= shutdown->deadline_at_ms) {
        if (!has_left_database)
            log_warn(NULL, "the database did not answer in time; what this relay held flows again "
                           "within database.lease");
        if (!has_sealed)
            log_warn(NULL, "an archive did not answer in time; what is unsealed will join its next "
                           "manifest");
        uv_stop(shutdown->setup.loop);
    }
}

static void on_signal(void *context)
{
    struct shutdown *shutdown = context;
    if (shutdown->state == SHUTDOWN_NOT_BEGUN) {
        log_info(NULL, "stopping: finishing what is in flight");
        begin(shutdown, "signal");
    } else {
        shutdown->abandon_at_ms = 0;
        shutdown->deadline_at_ms = min_i64(shutdown->deadline_at_ms, clock_ms() + MAX_HAND_BACK_MS);
    }
}

static void end_at_bound(struct shutdown *shutdown, const char *reason)
{
    struct error error;
    if (sources_check_all_served(shutdown->setup.sources, &error))
        begin(shutdown, reason);
    else
        shutdown_fail(shutdown, &error);
}

static void check_bounds(struct shutdown *shutdown, int64_t now_ms)
{
    const struct shutdown_setup *setup = &shutdown->setup;
    struct sources_status status = sources_status(setup->sources);
    bool awaits_maintenance =
        status.has_maintenance && now_ms < shutdown->started_at_ms + MAINTENANCE_MS;

    if (now_ms >= shutdown->bound_at_ms && !status.is_registered) {
        struct error error;
        error_set(&error, "--max-seconds ran out before the database had registered the streams");
        shutdown_fail(shutdown, &error);
    } else if (now_ms >= shutdown->bound_at_ms) {
        end_at_bound(shutdown, "max_seconds");
    } else if (setup->bounds.max_passes > 0 && status.has_made_passes) {
        end_at_bound(shutdown, "max_passes");
    } else if (setup->bounds.until_empty && !awaits_maintenance &&
               sources_are_drained(setup->sources)) {
        end_at_bound(shutdown, "empty");
    }
}

static void review(void *context)
{
    struct shutdown *shutdown = context;
    int64_t now_ms = clock_ms();
    if (!shutdown_has_begun(shutdown))
        check_bounds(shutdown, now_ms);
    if (shutdown_has_begun(shutdown))
        wind_down(shutdown, now_ms);
    bool may_end_soon = shutdown_has_begun(shutdown) || run_is_job(&shutdown->setup.bounds);
    timer_set(shutdown->timer, may_end_soon ? now_ms + REVIEW_MS : shutdown->bound_at_ms);
}

struct shutdown *shutdown_open(const struct shutdown_setup *setup)
{
    struct shutdown *shutdown = mem_alloc(1, sizeof *shutdown);
    int64_t max_seconds = setup->bounds.max_seconds;
    shutdown->setup = *setup;
    shutdown->terminate = signal_handler_new(setup->loop, SIGTERM, on_signal, shutdown);
    shutdown->interrupt = signal_handler_new(setup->loop, SIGINT, on_signal, shutdown);
    shutdown->started_at_ms = clock_ms();
    shutdown->bound_at_ms = max_seconds > 0 ? shutdown->started_at_ms + 1000 * max_seconds : NEVER;
    shutdown->timer = timer_new(setup->loop, review, shutdown);
    timer_set(shutdown->timer, 0);
    return shutdown;
}

void shutdown_close(struct shutdown *shutdown)
{
    signal_handler_close(shutdown->terminate);
    signal_handler_close(shutdown->interrupt);
    timer_close(shutdown->timer);
    free(shutdown);
}

void shutdown_set_timeout(struct shutdown *shutdown, int64_t timeout_ms)
{
    shutdown->setup.timeout_ms = timeout_ms;
}

void shutdown_fail(struct shutdown *shutdown, const struct error *error)
{
    if (shutdown_has_begun(shutdown))
        return;
    log_error(NULL, "%s", error->text);
    begin(shutdown, NULL);
}

bool shutdown_has_begun(const struct shutdown *shutdown)
{
    return shutdown->state != SHUTDOWN_NOT_BEGUN;
}

const char *shutdown_reason(const struct shutdown *shutdown)
{
    return shutdown->reason;
}
