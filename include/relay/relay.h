/* The relay: one loop that sends a file's streams until a signal or a bound stops it. */
#pragma once

#include "config/config.h"

struct relay_options {
    struct text_list only;           /* names of the streams to send; none: all */
    int64_t max_passes, max_seconds; /* 0: no bound */
    bool until_empty;
};

struct relay_result {
    const char *stop_reason; /* NULL: it failed, and has logged why */
    int64_t passes, delivered, failed, dead;
    /* A thread is still connecting and cannot be stopped: leave by _exit, which does not wait. */
    bool has_straggler;
};

struct relay_result relay_run(struct config *config, const struct relay_options *options);
