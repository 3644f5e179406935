/*
 * The table of what a source does in the background, such as retention, the expiry of endpoints'
 * deliveries, a scan for deliveries that the cursors have missed, and counting for the gauges.
 * source/maintenance.h runs these jobs. A job goes in rounds, and a round in short steps of one
 * query each.
 */
#pragma once

#include "source/poller.h"
#include "source/registrar.h"
#include "store/cleanup.h"

/* What the jobs work with. */
struct job_context {
    const struct registrar *registrar; /* for the configuration in force */
    const struct stream_registry *streams;
    struct poller *poller;
    struct endpoint_metrics *endpoint_metrics;
    struct source_gauges *gauges; /* NULL: nobody reads the gauges */
};

struct job {
    const char *doing; /* for the log: "cannot …" */

    /* A step's query, or NULL if the job is not wanted. `cursor` is 0 for a round's first step. */
    struct query *(*step)(const struct job *job, const struct job_context *context, int64_t cursor);
    struct cleanup_progress (*read)(const struct job *job, const struct job_context *context,
                                    const PGresult *rows);
    /* Optional: the least time between two rounds. */
    int64_t (*rest_ms)(const struct job *job, const struct config *config);

    /* For the jobs of store/cleanup.h: which, and where struct config has the age to keep. */
    enum cleanup_task task;
    size_t keep_ms_offset;
};

extern const struct job maintenance_jobs[];
extern const size_t maintenance_job_count;
