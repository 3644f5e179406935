/*
 * Housekeeping on the slow connection: retention, what deleted events and removed streams leave
 * behind, a look behind the cursors, and the figures for the gauges. Each chore goes in short steps
 * with rests between them.
 */
#pragma once

#include "relay/relay_state.h"

/* It does nothing until chores_restart. */
struct chores *chores_open(struct relay *relay);
void chores_close(struct chores *chores);

/* Makes every chore due, since the settings are new. */
void chores_restart(struct chores *chores);

/* Whether a chore is due or half done. */
bool chores_are_busy(const struct chores *chores);
