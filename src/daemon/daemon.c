#include "daemon/daemon.h"

#include <time.h>

#include "base/log.h"
#include "base/mem.h"
#include "base/timer.h"
#include "base/version.h"
#include "daemon/admin.h"
#include "daemon/heap.h"
#include "daemon/refresh.h"
#include "daemon/reload.h"
#include "daemon/service.h"
#include "source/stream.h"

enum {
    TICK_MS = 1000
};

struct daemon {
    uv_loop_t *loop;
    const struct config *initial; /* what needs a restart is read from here */
    double started_unix_s;
    bool has_released_manager; /* systemd no longer waits for the start */
    struct heap heap;

    struct budget *budget;
    struct sources *sources;
    struct service *service;
    struct reload *reload;
    struct refresh *refresh;
    struct shutdown *shutdown;
    struct admin *admin; /* NULL while it is off, or cannot have its port */
    struct timer *ticker;
};

/* What others may observe */

static struct metrics observe(void *context)
{
    const struct daemon *daemon = context;
    struct metrics metrics = {.stopping = shutdown_has_begun(daemon->shutdown),
                              .notify_off = !daemon->initial->database.notify,
                              .reload_failed = reload_has_failed(daemon->reload) ||
                                               refresh_has_failed(daemon->refresh),
                              .started_unix_s = daemon->started_unix_s};
    sources_observe(daemon->sources, &metrics);
    return metrics;
}

static bool lacks_admin(const struct daemon *daemon)
{
    return daemon->initial->admin_listen[0] && !daemon->admin;
}

/* Events matter more than metrics, so the relay does without the listener until it can have it. */
static bool try_admin(struct daemon *daemon)
{
    struct error error;
    daemon->admin =
        admin_open(daemon->loop, daemon->initial->admin_listen, observe, daemon, &error);
    if (!daemon->admin)
        log_repeated(LOG_LEVEL_ERROR, NULL, "%s; delivering without it, and trying again",
                     error.text);
    return daemon->admin != NULL;
}

static void tell_manager(const struct daemon *daemon, struct sources_status status)
{
    struct buf line = {0};
    if (shutdown_has_begun(daemon->shutdown))
        buf_add_text(&line, "stopping");
    else if (status.connected == 0)
        buf_add_text(&line, "waiting for the database");
    else if (status.writable == 0)
        buf_add_text(&line, "cannot write to the database");
    else
        buf_printf(&line, "streams: %zu, failing: %zu, paused: %zu", status.streams,
                   status.open_breakers, status.paused);
    if (status.nodes > 1)
        buf_printf(&line, "; nodes up: %zu of %zu", status.writable, status.nodes);
    if (reload_has_failed(daemon->reload))
        buf_add_text(&line, "; the last reload was refused");
    if (lacks_admin(daemon))
        buf_add_text(&line, "; cannot listen on admin.listen");
    service_status(daemon->service, buf_text(&line));
    buf_free(&line);
}

static void tick(void *context)
{
    struct daemon *daemon = context;
    timer_set(daemon->ticker, clock_ms() + TICK_MS);
    if (lacks_admin(daemon) && try_admin(daemon)) {
        log_end_repeats(NULL);
        log_info(NULL, "admin.listen: now listening on %s", daemon->initial->admin_listen);
    }
    log_tick();
    struct sources_status status = sources_status(daemon->sources);
    tell_manager(daemon, status);
    heap_tick(&daemon->heap, status.workers);
}

/* News of the sources */

static void release_manager(struct daemon *daemon)
{
    if (!daemon->has_released_manager)
        service_ready(daemon->service);
    daemon->has_released_manager = true;
    tell_manager(daemon, sources_status(daemon->sources));
}

static void on_started(void *context)
{
    log_info(NULL, "outboxd %s is running", OUTBOXD_VERSION);
    release_manager(context);
}

/* If systemd went on waiting, a database that is away at boot would get the relay killed. */
static void on_disconnected(void *context)
{
    struct daemon *daemon = context;
    release_manager(daemon);
    reload_release_manager(daemon->reload);
}

static void on_failed(void *context, const struct error *error)
{
    shutdown_fail(((struct daemon *)context)->shutdown, error);
}

static void apply_settings(void *context, const struct config *config)
{
    struct daemon *daemon = context;
    budget_set_limits(daemon->budget, config);
    shutdown_set_timeout(daemon->shutdown, config->shutdown_timeout_ms);
    reload_apply_logging(config);
    reload_name_what_needs_restart(daemon->initial, config);
    heap_trim_soon(&daemon->heap);
}

static void on_reloaded(void *context, struct config *config)
{
    apply_settings(context, config);
    reload_accept(((struct daemon *)context)->reload);
}

static void on_reload_refused(void *context, struct config *config, const struct error *why)
{
    (void)config;
    reload_refuse(((struct daemon *)context)->reload, why);
}

static void on_shutdown_begun(void *context)
{
    struct daemon *daemon = context;
    reload_stop(daemon->reload);
    service_stopping(daemon->service);
}

/* Opening and closing */

static void open_parts(struct daemon *daemon, struct config *config,
                       const struct daemon_options *options)
{
    uv_loop_t *loop = daemon->loop;
    daemon->service = service_open(loop);
    daemon->budget = budget_open(loop, config);
    struct source_setup setup = {.loop = loop,
                                 .config = config,
                                 .database = &config->database,
                                 .budget = daemon->budget,
                                 .only = options->only,
                                 .max_passes = options->bounds.max_passes,
                                 .is_job = run_is_job(&options->bounds),
                                 .is_observed = config->admin_listen[0],
                                 .context = daemon,
                                 .started = on_started,
                                 .disconnected = on_disconnected,
                                 .failed = on_failed,
                                 .reloaded = on_reloaded,
                                 .reload_refused = on_reload_refused};
    daemon->sources = sources_open(&setup, options->migrate_node);
    daemon->reload = reload_open(&(struct reload_setup){
        .loop = loop, .sources = daemon->sources, .service = daemon->service});
    daemon->refresh = refresh_open(&(struct refresh_setup){
        .loop = loop, .sources = daemon->sources, .context = daemon, .changed = apply_settings});
    daemon->shutdown =
        shutdown_open(&(struct shutdown_setup){.loop = loop,
                                               .sources = daemon->sources,
                                               .bounds = options->bounds,
                                               .timeout_ms = config->shutdown_timeout_ms,
                                               .context = daemon,
                                               .begun = on_shutdown_begun});
    daemon->ticker = timer_new(loop, tick, daemon);
    timer_set(daemon->ticker, clock_ms() + TICK_MS);
    if (lacks_admin(daemon))
        try_admin(daemon);
}

static struct totals close_parts(struct daemon *daemon)
{
    admin_close(daemon->admin);
    timer_close(daemon->ticker);
    struct totals totals = sources_close(daemon->sources);
    shutdown_close(daemon->shutdown);
    refresh_close(daemon->refresh);
    reload_close(daemon->reload);
    budget_close(daemon->budget);
    service_close(daemon->service);
    return totals;
}

static void recover_outputs(uv_loop_t *loop, const struct config *config, struct text_list only)
{
    for (size_t i = 0; i < config->stream_count; i++)
        if (config->streams[i]->enabled && stream_is_chosen(only, config->streams[i]->name))
            output_recover(loop, config->streams[i]);
}

/* Lets handles close, and gives threads a moment to end. False if one has not. */
static bool close_loop(uv_loop_t *loop)
{
    enum {
        STRAGGLER_MS = 20
    };
    int64_t deadline_ms = clock_ms() + STRAGGLER_MS;
    while (uv_run(loop, UV_RUN_NOWAIT) && clock_ms() < deadline_ms)
        uv_sleep(1);
    return uv_loop_close(loop) == 0;
}

struct daemon_result daemon_run(struct config *config, const struct daemon_options *options)
{
    reload_apply_logging(config);
    heap_setup();
    output_setup();
    struct daemon daemon = {.loop = mem_must(uv_default_loop()),
                            .initial = config,
                            .started_unix_s = (double)time(NULL)};
    open_parts(&daemon, config, options);
    recover_outputs(daemon.loop, config, options->only);
    uv_run(daemon.loop, UV_RUN_DEFAULT);

    struct daemon_result result = {.stop_reason = shutdown_reason(daemon.shutdown)};
    result.totals = close_parts(&daemon);
    result.has_straggler = !close_loop(daemon.loop);
    if (!result.has_straggler)
        output_teardown();
    log_finish();
    return result;
}
