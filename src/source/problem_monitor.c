#include "source/problem_monitor.h"

#include <stdlib.h>
#include <time.h>

#include "base/mem.h"
#include "base/minmax.h"
#include "base/timer.h"
#include "core/certificate_expiry.h"
#include "store/problems.h"

enum {
    TICK_MS = 1000,
    /* The database and the certificates are checked once in this many poll intervals. */
    POLLS_PER_CHECK = 5,
    MAX_CHECK_INTERVAL_MS = 10 * 1000,
};

struct problem_monitor {
    struct problem_monitor_setup setup;
    struct timer *timer;
    int64_t check_at_ms;
    struct problems all; /* as the log has told them */

    /* The database's problems */
    struct problems last_found, confirmed;
    bool is_searching;

    /* This relay's own */
    struct problems own, certificates; /* `own` includes `certificates` */
    bool is_reporting;
    bool needs_report; /* the relay's row may not match `own` */
};

/* The list */

static void log_changes(const char *prefix, const struct problems *before,
                        const struct problems *after)
{
    for (size_t i = 0; i < before->count; i++) {
        const struct problem *old = &before->items[i];
        if (problems_has(after, old->kind, old->subject))
            continue;
        log_flush_repeats(); /* or the summaries of its errors would follow its end */
        log_info(NULL, "%sresolved %s%s%s", prefix, old->kind, old->subject[0] ? ": " : "",
                 old->subject);
    }
    for (size_t i = 0; i < after->count; i++) {
        const struct problem *problem = &after->items[i];
        if (!problems_has(before, problem->kind, problem->subject))
            log_warn(NULL, "%sproblem %s: %s", prefix, problem->kind, problem->detail);
    }
}

static void update_list(struct problem_monitor *monitor)
{
    struct problems all = {0};
    problems_add_all(&all, &monitor->own);
    problems_add_all(&all, &monitor->confirmed);
    log_changes(monitor->setup.log_prefix, &monitor->all, &all);
    problems_free(&monitor->all);
    monitor->all = all;
}

/* The database's problems */

static void on_searched(void *context, const struct answer *answer)
{
    struct problem_monitor *monitor = context;
    monitor->is_searching = false;
    if (!db_client_check_maintenance(monitor->setup.database, NULL, "look for problems", answer))
        return;
    struct problems found = {0};
    problems_read(answer->rows, &found);
    problems_free(&monitor->confirmed);
    problems_add_common(&monitor->confirmed, &found, &monitor->last_found);
    problems_free(&monitor->last_found);
    monitor->last_found = found;
    update_list(monitor);
}

static void search(struct problem_monitor *monitor)
{
    if (monitor->is_searching)
        return;
    monitor->is_searching = true;
    db_client_run_slow(monitor->setup.database, problems_find(monitor->setup.is_citus), on_searched,
                       monitor);
}

/* This relay's own problems */

static void check_certificates(struct problem_monitor *monitor)
{
    const struct stream_registry *streams = monitor->setup.streams;
    int64_t now_s = time(NULL);
    problems_free(&monitor->certificates);
    for (size_t i = 0; i < streams->count; i++) {
        const struct stream_config *settings = streams->sent[i]->settings;
        if (settings->enabled)
            certificate_expiry_list(&monitor->certificates, settings->name,
                                    &settings->http.tls.dates, now_s);
    }
}

static void find_own(struct problem_monitor *monitor, int64_t now_ms)
{
    struct problems own = {0};
    db_client_list_problems(monitor->setup.database, &own, now_ms);
    secret_sealer_list_problems(monitor->setup.sealer, &own);
    problems_add_all(&own, &monitor->certificates);
    monitor->needs_report |= own.count != monitor->own.count;
    problems_free(&monitor->own);
    monitor->own = own;
}

/* A failure is not logged, since its usual cause is the very problem that was to be stored. */
static void on_reported(void *context, const struct answer *answer)
{
    struct problem_monitor *monitor = context;
    monitor->is_reporting = false;
    monitor->needs_report |= !answer->rows;
}

/* Not on the slow connection, whose absence may be the problem. */
static void report(struct problem_monitor *monitor)
{
    int64_t relay = heartbeat_sender_relay(monitor->setup.heartbeat);
    monitor->is_reporting = true;
    monitor->needs_report = false;
    db_client_run(monitor->setup.database, PG_LANE_BACKGROUND,
                  problems_report(relay, &monitor->own), on_reported, monitor);
}

static void tick(void *context)
{
    struct problem_monitor *monitor = context;
    int64_t now_ms = clock_ms();
    timer_set(monitor->timer, now_ms + TICK_MS);
    if (!db_client_is_up(monitor->setup.database))
        return; /* nothing is learnt meanwhile, so no problem has ended */

    if (now_ms >= monitor->check_at_ms) {
        monitor->check_at_ms = now_ms + min_i64(POLLS_PER_CHECK * monitor->setup.poll_interval_ms,
                                                MAX_CHECK_INTERVAL_MS);
        check_certificates(monitor);
        search(monitor);
        /* Details change, and a relay that was taken for dead has a new, empty row. */
        monitor->needs_report |= monitor->own.count > 0;
    }
    find_own(monitor, now_ms);
    update_list(monitor);
    if (!monitor->is_reporting && monitor->needs_report)
        report(monitor);
}

struct problem_monitor *problem_monitor_open(const struct problem_monitor_setup *setup)
{
    struct problem_monitor *monitor = mem_alloc(1, sizeof *monitor);
    monitor->setup = *setup;
    monitor->timer = timer_new(setup->loop, tick, monitor);
    timer_set(monitor->timer, clock_ms() + TICK_MS);
    return monitor;
}

void problem_monitor_close(struct problem_monitor *monitor)
{
    timer_close(monitor->timer);
    problems_free(&monitor->all);
    problems_free(&monitor->last_found);
    problems_free(&monitor->confirmed);
    problems_free(&monitor->own);
    problems_free(&monitor->certificates);
    free(monitor);
}

const struct problems *problem_monitor_list(const struct problem_monitor *monitor)
{
    return &monitor->all;
}
