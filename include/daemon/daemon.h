/*
 * The relay's process: one loop that sends a file's streams until a signal or a bound stops it.
 * This module opens the sources and the process's other parts, and connects their callbacks.
 */
#pragma once

#include "daemon/shutdown.h"

struct daemon_options {
    struct text_list only; /* names of the streams to send; none: all */
    struct run_bounds bounds;
    node_migrate_fn *migrate_node;
};

struct daemon_result {
    const char *stop_reason; /* NULL: it failed, and has logged why */
    struct totals totals;
    /* A thread is still connecting and cannot be stopped, so the caller must end with _exit. */
    bool has_straggler;
};

struct daemon_result daemon_run(struct config *config, const struct daemon_options *options);
