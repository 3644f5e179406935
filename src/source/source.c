#include "source/source.h"

#include <assert.h>
#include <stdlib.h>

#include "base/mem.h"
#include "base/timer.h"
#include "core/backoff.h"
#include "source/drain_check.h"
#include "source/listener.h"
#include "source/maintenance.h"
#include "source/problem_monitor.h"
#include "source/reconcile.h"

enum source_state {
    SOURCE_STARTING, /* it has never been ready */
    SOURCE_READY,
    SOURCE_NOT_READY, /* the database is away, or the last heartbeat failed */
    SOURCE_STOPPING,
};

struct source {
    struct source_setup setup;
    enum source_state state;
    char *log_prefix; /* names the node, if it is one of several */
    int64_t started_at_ms;
    bool has_logged_outage;
    int64_t listener_changed_at_ms; /* NEVER once a heartbeat has told the database of it */
    struct source_gauges gauges;
    struct endpoint_metrics endpoint_metrics;
    struct scan_cursor cursor; /* the poller's */

    struct db_client *database;
    struct stream_registry streams;
    struct registrar *registrar;
    struct heartbeat_sender *heartbeat;
    struct workers *workers;
    struct shedder *shedder;
    struct endpoints *endpoints;
    struct poller *poller;
    struct listener *listener;
    struct maintenance *maintenance;
    struct secret_sealer *sealer;
    struct problem_monitor *problems;
    struct drain_check drain_check;
};

static void set_state(struct source *source, enum source_state state)
{
    assert(state != SOURCE_STARTING);
    enum source_state old = source->state;
    if (old == SOURCE_STOPPING || (old == SOURCE_STARTING && state == SOURCE_NOT_READY))
        return;
    source->state = state;
    if (old == SOURCE_STARTING && state == SOURCE_READY) {
        source->started_at_ms = clock_ms();
        /* Together, the endpoints count as a stream that makes a pass in each poll interval. */
        const struct source_setup *setup = &source->setup;
        int64_t passes_ms =
            min_i64(setup->max_passes, INT32_MAX) * setup->database->poll_interval_ms;
        if (passes_ms > 0)
            endpoints_end_passes(source->endpoints, source->started_at_ms + passes_ms);
        setup->started(setup->context);
    }
}

/* Callbacks of the database */

static void on_database_up(void *context)
{
    struct source *source = context;
    if (source->has_logged_outage) {
        log_end_repeats(NULL);
        log_info(NULL, "%sconnected to the database", source->log_prefix);
    }
    source->has_logged_outage = false;
    if (!registrar_is_current(source->registrar))
        registrar_repeat(source->registrar);
    heartbeat_sender_hasten(source->heartbeat);
    workers_drive(source->workers);
}

static void on_database_down(void *context, enum pg_connection_fault fault,
                             const struct error *error)
{
    struct source *source = context;
    if (fault == PG_CONNECTION_LOST || fault == PG_CONNECTION_SILENT)
        heartbeat_sender_doubt(source->heartbeat);
    if (fault == PG_CONNECTION_SILENT)
        listener_drop(source->listener, error);
    if (db_client_is_up(source->database)) {
        log_debug(NULL, "one connection is down: %s", error->text);
        return;
    }

    set_state(source, SOURCE_NOT_READY);
    if (source->state == SOURCE_STARTING &&
        (fault == PG_CONNECTION_UNFIT || source->setup.is_job)) {
        source->setup.failed(source->setup.context, error);
    } else if (source->state != SOURCE_STOPPING) {
        source->has_logged_outage = true;
        log_repeated(LOG_LEVEL_ERROR, NULL, "%s%s; trying again", source->log_prefix, error->text);
        source->setup.disconnected(source->setup.context);
    }
}

static bool on_denied(void *context, const struct error *error)
{
    struct source *source = context;
    bool is_fatal = source->setup.is_job || source->started_at_ms == 0;
    if (is_fatal)
        source->setup.failed(source->setup.context, error);
    return is_fatal;
}

/* Callbacks of the registrar */

static void on_waits_ended(void *context, const struct answer *answer)
{
    struct source *source = context;
    db_client_check_maintenance(source->database, NULL, "end the waits of a stream's old settings",
                                answer);
    poller_refresh(source->poller);
}

static void on_stream_replaced(void *context, const struct stream *stream)
{
    struct source *source = context;
    db_client_run_slow(source->database, registration_end_waits(stream->id), on_waits_ended,
                       source);
}

static struct reconciliation reconciliation_of(struct source *source)
{
    return (struct reconciliation){.streams = &source->streams,
                                   .workers = source->workers,
                                   .only = source->setup.only,
                                   .is_job = source->setup.is_job,
                                   .context = source,
                                   .replaced = on_stream_replaced};
}

static void on_registered(void *context, struct config *config, bool is_reload,
                          const PGresult *rows)
{
    struct source *source = context;
    if (source->state == SOURCE_STOPPING)
        return;
    if (is_reload)
        source->setup.reloaded(source->setup.context, config);
    struct reconciliation reconciliation = reconciliation_of(source);
    endpoints_restart(source->endpoints); /* first, since it decides which workers are pinned */
    reconcile_streams(&reconciliation, config, rows);
    source_gauges_clear_unsent(&source->gauges); /* some of them may be sent now */
    poller_restart(source->poller);
    heartbeat_sender_describe(source->heartbeat);
    maintenance_restart(source->maintenance);
    secret_sealer_restart(source->sealer);
}

static void on_refused(void *context, struct config *config, bool is_reload,
                       const struct error *why)
{
    const struct source_setup *setup = &((struct source *)context)->setup;
    if (is_reload)
        setup->reload_refused(setup->context, config, why);
    else
        setup->failed(setup->context, why);
}

/* Callbacks of the heartbeat */

static void fill_heartbeat(void *context, struct heartbeat_request *request, bool describe)
{
    const struct source *source = context;
    request->hearing = listener_hearing(source->listener);
    request->last_lease = workers_list_leases(source->workers, &request->held);
    if (describe) {
        request->config = registrar_config(source->registrar);
        stream_registry_list_enabled(&source->streams, &request->names, &request->ids);
    }
}

static void on_renewed(void *context, const struct heartbeat_effects *effects, int64_t sent_at_ms)
{
    struct source *source = context;
    if (effects->fence)
        workers_fence(source->workers);
    if (effects->register_again)
        registrar_repeat(source->registrar);
    if (effects->rescan) {
        poller_restart(source->poller);
        workers_rescan(source->workers);
    }
    if (!effects->is_valid)
        return;

    /* Until this heartbeat, producers may have seen no reason to notify. */
    if (source->listener_changed_at_ms != NEVER)
        poller_refresh(source->poller);
    if (source->listener_changed_at_ms < sent_at_ms)
        source->listener_changed_at_ms = NEVER;
    listener_expect(source->listener, sent_at_ms);
    set_state(source, SOURCE_READY);
}

static void on_heartbeat_failed(void *context)
{
    set_state(context, SOURCE_NOT_READY);
}

/* News for the poller */

static void refresh_poller(void *context)
{
    poller_refresh(((struct source *)context)->poller);
}

static void on_claimed(void *context, const struct claim_result *result)
{
    poller_claimed(((struct source *)context)->poller, result);
}

static void on_notified(void *context, bool of_state)
{
    poller_notified(((struct source *)context)->poller, of_state);
}

static void on_listener_changed(void *context)
{
    struct source *source = context;
    source->listener_changed_at_ms = clock_ms();
    poller_set_listening(source->poller, listener_hearing(source->listener) == HEARING_YES);
    heartbeat_sender_hasten(source->heartbeat);
}

/* News for the endpoints */

static void on_endpoint_outdated(void *context, struct worker *worker)
{
    endpoints_worker_outdated(((struct source *)context)->endpoints, worker);
}

static void on_endpoint_idle(void *context, struct worker *worker)
{
    endpoints_worker_idle(((struct source *)context)->endpoints, worker);
}

/* Opening and closing */

static void open_delivery(struct source *source)
{
    const struct source_setup *setup = &source->setup;
    const struct database_config *config = setup->database;
    source->heartbeat =
        heartbeat_sender_open(&(struct heartbeat_sender_setup){.loop = setup->loop,
                                                               .database = source->database,
                                                               .lease_ms = config->lease_ms,
                                                               .context = source,
                                                               .fill = fill_heartbeat,
                                                               .renewed = on_renewed,
                                                               .failed = on_heartbeat_failed,
                                                               .reaped = refresh_poller});
    struct worker_shared shared = {.loop = setup->loop,
                                   .database = source->database,
                                   .heartbeat = source->heartbeat,
                                   .budget = setup->budget,
                                   .poll_interval_ms = config->poll_interval_ms,
                                   .max_passes = setup->max_passes,
                                   .measures_lag = setup->is_observed};
    source->workers =
        workers_open(&(struct workers_setup){.shared = shared,
                                             .streams = &source->streams,
                                             .context = source,
                                             .claimed = on_claimed,
                                             .needs_state = refresh_poller,
                                             .endpoint_outdated = on_endpoint_outdated,
                                             .endpoint_idle = on_endpoint_idle});
    source->shedder = shedder_open(&(struct shedder_setup){.loop = setup->loop,
                                                           .database = source->database,
                                                           .streams = &source->streams,
                                                           .context = source,
                                                           .first_checked = refresh_poller});
    source->endpoints =
        endpoints_open(&(struct endpoints_setup){.loop = setup->loop,
                                                 .database = source->database,
                                                 .registrar = source->registrar,
                                                 .streams = &source->streams,
                                                 .metrics = &source->endpoint_metrics,
                                                 .workers = source->workers,
                                                 .shedder = source->shedder,
                                                 .cursor = &source->cursor,
                                                 .only = setup->only,
                                                 .max_passes = setup->max_passes});
}

static void open_discovery(struct source *source)
{
    const struct source_setup *setup = &source->setup;
    const struct database_config *config = setup->database;
    source->poller = poller_open(&(struct poller_setup){.loop = setup->loop,
                                                        .database = source->database,
                                                        .heartbeat = source->heartbeat,
                                                        .streams = &source->streams,
                                                        .workers = source->workers,
                                                        .shedder = source->shedder,
                                                        .endpoints = source->endpoints,
                                                        .cursor = &source->cursor,
                                                        .interval_ms = config->poll_interval_ms});
    source->listener = listener_open(&(struct listener_setup){.loop = setup->loop,
                                                              .config = config,
                                                              .database = source->database,
                                                              .context = source,
                                                              .notified = on_notified,
                                                              .changed = on_listener_changed});
}

struct source *source_open(const struct source_setup *setup)
{
    struct source *source = mem_alloc(1, sizeof *source);
    source->setup = *setup;
    source->log_prefix = setup->node ? mem_printf("node %s: ", setup->node) : mem_strdup("");
    source->database = db_client_open(&(struct db_client_setup){.loop = setup->loop,
                                                                .config = setup->database,
                                                                .context = source,
                                                                .up = on_database_up,
                                                                .down = on_database_down,
                                                                .denied = on_denied});
    source->registrar = registrar_open(&(struct registrar_setup){.loop = setup->loop,
                                                                 .database = source->database,
                                                                 .config = setup->config,
                                                                 .notify = setup->database->notify,
                                                                 .context = source,
                                                                 .registered = on_registered,
                                                                 .refused = on_refused});
    open_delivery(source);
    open_discovery(source);
    struct job_context jobs = {.registrar = source->registrar,
                               .streams = &source->streams,
                               .poller = source->poller,
                               .endpoint_metrics = &source->endpoint_metrics,
                               .gauges = setup->is_observed ? &source->gauges : NULL};
    source->maintenance = maintenance_open(setup->loop, source->database, &jobs);
    source->sealer = secret_sealer_open(setup->loop, source->database, source->registrar);
    source->problems = problem_monitor_open(
        &(struct problem_monitor_setup){.loop = setup->loop,
                                        .database = source->database,
                                        .heartbeat = source->heartbeat,
                                        .streams = &source->streams,
                                        .sealer = source->sealer,
                                        .log_prefix = source->log_prefix,
                                        .is_citus = setup->database->citus,
                                        .poll_interval_ms = setup->database->poll_interval_ms});
    source->drain_check = (struct drain_check){.database = source->database,
                                               .streams = &source->streams,
                                               .endpoints = source->endpoints,
                                               .poller = source->poller};
    return source;
}

struct totals source_close(struct source *source)
{
    /* A poll interval in which a stream sends nothing is a pass, also if it has no worker. */
    int64_t idle_passes = 0;
    if (source->started_at_ms > 0 && !workers_are_pinned(source->workers))
        idle_passes =
            (clock_ms() - source->started_at_ms) / source->setup.database->poll_interval_ms;

    db_client_close(source->database);
    problem_monitor_close(source->problems);
    secret_sealer_close(source->sealer);
    maintenance_close(source->maintenance);
    listener_close(source->listener);
    poller_close(source->poller);
    shedder_close(source->shedder);
    workers_close(source->workers);
    endpoints_close(source->endpoints);
    heartbeat_sender_close(source->heartbeat);
    registrar_close(source->registrar);
    struct totals totals = stream_registry_free(&source->streams);
    totals.passes = max_i64(totals.passes, idle_passes);
    for (const struct stream_metrics *type = source->endpoint_metrics.types; type;
         type = type->next)
        totals_add(&totals, &type->tally);
    endpoint_metrics_free(&source->endpoint_metrics);
    source_gauges_clear_unsent(&source->gauges);
    free(source->log_prefix);
    free(source);
    return totals;
}

/* What the process asks */

void source_propose(struct source *source, struct config *config)
{
    registrar_propose(source->registrar, config);
}

struct config *source_config(const struct source *source)
{
    return registrar_config(source->registrar);
}

struct config *source_settled_config(const struct source *source)
{
    return source->state == SOURCE_STOPPING ? NULL : registrar_current_config(source->registrar);
}

void source_refresh(struct source *source, struct config *config)
{
    if (!registrar_exchange(source->registrar, config)) {
        registrar_propose(source->registrar, config);
        return;
    }
    struct reconciliation reconciliation = reconciliation_of(source);
    if (reconcile_settings(&reconciliation, config)) {
        poller_restart(source->poller);
        heartbeat_sender_describe(source->heartbeat);
    } else {
        endpoints_restart(source->endpoints); /* a type's secrets, or the keys, may be new */
    }
}

static bool is_settled(const struct source *source)
{
    return source->state == SOURCE_READY && registrar_is_current(source->registrar);
}

struct source_status source_status(const struct source *source)
{
    struct workers_status workers = workers_status(source->workers);
    bool is_connected = db_client_is_up(source->database);
    bool cannot_write = is_connected && problems_has(source_problems(source), "cannot_write", "");
    return (struct source_status){.is_connected = is_connected,
                                  .cannot_write = cannot_write,
                                  .is_registered = registrar_is_registered(source->registrar),
                                  .is_ready = source->state == SOURCE_READY,
                                  .is_listening = listener_hearing(source->listener) == HEARING_YES,
                                  .has_maintenance = maintenance_is_busy(source->maintenance) ||
                                                     secret_sealer_is_busy(source->sealer),
                                  .has_leases = workers.have_leases,
                                  .has_made_passes = is_settled(source) && workers.are_finished &&
                                                     endpoints_have_made_passes(source->endpoints),
                                  .streams = source->streams.count,
                                  .open_breakers = workers.open_breakers,
                                  .paused = workers.paused,
                                  .workers = workers.count};
}

struct stream_metrics *source_stream_metrics(const struct source *source)
{
    return stream_registry_link_metrics(&source->streams);
}

const struct stream_metrics *source_endpoint_metrics(const struct source *source)
{
    return source->endpoint_metrics.types;
}

const struct source_gauges *source_gauges(const struct source *source)
{
    return &source->gauges;
}

const struct problems *source_problems(const struct source *source)
{
    return problem_monitor_list(source->problems);
}

bool source_is_drained(struct source *source)
{
    return is_settled(source) && !endpoints_are_busy(source->endpoints) &&
           workers_status(source->workers).are_idle && drain_check_poll(&source->drain_check);
}

void source_stop(struct source *source)
{
    set_state(source, SOURCE_STOPPING);
    endpoints_stop(source->endpoints);
    workers_stop(source->workers);
}

void source_abandon(struct source *source)
{
    workers_abandon(source->workers);
}

bool source_finish_stopping(struct source *source)
{
    assert(source->state == SOURCE_STOPPING);
    if (workers_status(source->workers).count > 0)
        return false;
    heartbeat_sender_leave(source->heartbeat);
    return heartbeat_sender_is_gone(source->heartbeat);
}
