/*
 * The connection that hears notifications, and passes them to the watch.
 *
 * Every heartbeat notifies. A listener that does not hear its own relay's is deaf: its connection
 * has died without a word, or leads through a transaction pooler. It says so and connects again.
 */
#pragma once

#include "relay/relay_state.h"

/* With database.notify off it does nothing. */
struct listener *listener_open(struct relay *relay);
void listener_close(struct listener *listener);

/* A heartbeat that began at that time has committed. */
void listener_expect(struct listener *listener, int64_t sent_ms);

/* Whether the relay's metrics.listening is more than a guess. */
bool listener_has_verdict(const struct listener *listener);

/* The database has stopped answering on other connections. */
void listener_drop(struct listener *listener, const struct error *why);
