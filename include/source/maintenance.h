/*
 * Runs the jobs of source/maintenance_jobs.h on the slow connection, one step at a time. To bound
 * the cost of finding nothing, a job rests between its rounds for twenty times as long as its
 * fruitless steps took.
 */
#pragma once

#include "source/maintenance_jobs.h"

struct maintenance;

/* It does nothing until maintenance_restart. */
struct maintenance *maintenance_open(uv_loop_t *loop, struct db_client *database,
                                     const struct job_context *context);
void maintenance_close(struct maintenance *maintenance);

/* Makes every job due, since the settings are new. */
void maintenance_restart(struct maintenance *maintenance);

/* Whether a job is due or half done. */
bool maintenance_is_busy(const struct maintenance *maintenance);
