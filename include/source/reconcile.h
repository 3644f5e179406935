/* Makes the streams that a source sends those of a file that the database has just registered. */
#pragma once

#include "source/workers.h"

struct reconciliation {
    struct stream_registry *streams;
    struct workers *workers;
    struct text_list only; /* names of the streams to send; none: all */
    bool is_job;           /* the run ends by itself */

    void *context;
    /* A stream has new settings, so what failed under the old ones is no reason to wait. */
    void (*replaced)(void *context, const struct stream *stream);
};

/* `rows` are those of registration_register. The poller must scan from zero afterwards. */
void reconcile_streams(const struct reconciliation *reconciliation, const struct config *config,
                       const PGresult *rows);

/*
 * For a file with the same streams as the last. If it returns true, a stream's settings have
 * changed, and the poller must scan.
 */
bool reconcile_settings(const struct reconciliation *reconciliation, const struct config *config);
