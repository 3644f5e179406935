/* SIGHUP: reads the file again, off the loop. The last valid one wins; a bad one changes nothing.
 */
#pragma once

#include "relay/relay_state.h"

struct reload *reload_open(struct relay *relay);
void reload_close(struct reload *reload);

/* What became of the relay's proposed configuration. */
void reload_accept(struct reload *reload);
void reload_refuse(struct reload *reload, const struct error *why);

/* Ends systemd's wait for a reload, if it waits. The two above do that too. */
void reload_release_manager(struct reload *reload);

/* Logs what the file was warned about, and logs as it says from now on. */
void reload_greet(const struct config *config);
