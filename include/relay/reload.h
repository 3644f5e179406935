/* SIGHUP: reads the file again, off the loop. The last valid one wins; a bad one changes nothing.
 */
#pragma once

#include "relay/relay_state.h"

struct reload *reload_open(struct relay *relay);
void reload_close(struct reload *reload);

/* The relay's present configuration is in force, or cannot be until the database is back. */
void reload_settled(struct reload *reload, bool in_force);

/* Logs what the file was warned about, and logs as it says from now on. */
void reload_greet(const struct config *config);
