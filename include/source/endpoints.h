/*
 * Decides which endpoints have a worker. Nothing is loaded at the start: an endpoint is read when a
 * poll names it, and has a worker only while it can send. One that is paused or backing off has at
 * most a timer, and is in no poll. A bounded number have a worker at once, and the others wait in
 * line.
 *
 * A change of an endpoint's row reaches this relay in two ways. Each claim names the version of the
 * settings, and is refused if the row has another. And an endpoint whose worker holds events is
 * read again within a second, or soon after a notification.
 */
#pragma once

#include "source/endpoint_loader.h"
#include "source/shedder.h"
#include "source/workers.h"

/* An endpoint that can send only after this long gets no timer. A later search finds it. */
enum {
    ENDPOINTS_HORIZON_MS = 60 * 1000
};

struct endpoints_setup {
    uv_loop_t *loop;
    struct db_client *database;
    const struct registrar *registrar;
    struct stream_registry *streams;
    struct endpoint_metrics *metrics;
    struct workers *workers;
    struct shedder *shedder;
    const struct scan_cursor *cursor; /* the poller's */
    struct text_list only;            /* names and ids to send; none: all */
    int64_t max_passes;               /* 0: no bound */
};

struct endpoints;

/* It does nothing until endpoints_restart. Close it after the workers. */
struct endpoints *endpoints_open(const struct endpoints_setup *setup);
void endpoints_close(struct endpoints *endpoints);

/* The file has changed, or this may be another database: every row is read again before its use. */
void endpoints_restart(struct endpoints *endpoints);

/* Whether this relay sends any. */
bool endpoints_are_sent(const struct endpoints *endpoints);

/* Gives no endpoint a worker from now on. */
void endpoints_stop(struct endpoints *endpoints);

/* As workers_found. It leaves out the file's streams. */
void endpoints_found(struct endpoints *endpoints, const struct arrivals *arrivals,
                     enum arrivals_kind kind);

/* The endpoint may have something to send from that time on. */
void endpoints_expect(struct endpoints *endpoints, int64_t number, int64_t at_ms);

/* Something was just done to the endpoint on the application's behalf: it is read without delay. */
void endpoints_changed(struct endpoints *endpoints, int64_t number);

/* Any row may have changed. */
void endpoints_refresh(struct endpoints *endpoints);

/* The callbacks of source/workers.h for an endpoint's worker. */
void endpoints_worker_idle(struct endpoints *endpoints, struct worker *worker);
void endpoints_worker_outdated(struct endpoints *endpoints, const struct worker *worker);

/* Whether an endpoint waits in line, is being read, or has a worker that has more to do. */
bool endpoints_are_busy(const struct endpoints *endpoints);

/* For --max-passes: no endpoint is taken up after that time. Those under way make their passes. */
void endpoints_end_passes(struct endpoints *endpoints, int64_t at_ms);
bool endpoints_have_made_passes(const struct endpoints *endpoints);

/* Those that --until-empty waits for. The caller frees `except`. */
struct endpoint_selection endpoints_select_usable(const struct endpoints *endpoints);
