/*
 * Keeps a source's list of problems (core/problems.h) up to date, and logs each problem when it
 * begins and when it ends.
 *
 * Some problems show in the database, which is asked every few seconds. One of those counts once it
 * has been found twice in a row, because a start or a reload passes through states that look like
 * problems. The others are this relay's own, and are stored in its row for `outboxd status`.
 */
#pragma once

#include "core/problems.h"
#include "source/heartbeat_sender.h"
#include "source/secret_sealer.h"
#include "source/stream_registry.h"

struct problem_monitor_setup {
    uv_loop_t *loop;
    struct db_client *database;
    const struct heartbeat_sender *heartbeat;
    const struct stream_registry *streams;
    const struct secret_sealer *sealer;
    const char *log_prefix;
    bool is_citus; /* database.citus */
    int64_t poll_interval_ms;
};

struct problem_monitor;

struct problem_monitor *problem_monitor_open(const struct problem_monitor_setup *setup);
void problem_monitor_close(struct problem_monitor *monitor);

/* The list lasts until the loop's next turn. */
const struct problems *problem_monitor_list(const struct problem_monitor *monitor);
