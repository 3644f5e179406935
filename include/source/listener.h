/*
 * The connection that receives the database's notifications.
 *
 * Every heartbeat notifies, which tests this connection. If the relay's own notification does not
 * arrive, the connection has died silently or leads through a transaction pooler. The listener then
 * logs that and connects again.
 */
#pragma once

#include "source/db_client.h"
#include "store/relays.h"

struct listener_setup {
    uv_loop_t *loop;
    const struct database_config *config; /* with `notify` off the listener does nothing */
    const struct db_client *database;

    void *context;
    /* Events were inserted or, with `of_state`, anything may have changed. */
    void (*notified)(void *context, bool of_state);
    /* LISTEN has taken effect, or listener_hearing has changed. */
    void (*changed)(void *context);
};

struct listener;

struct listener *listener_open(const struct listener_setup *setup);
void listener_close(struct listener *listener);

enum hearing listener_hearing(const struct listener *listener);

/* A heartbeat that was sent at that time has committed. */
void listener_expect(struct listener *listener, int64_t sent_at_ms);

/* The database has stopped answering on other connections. */
void listener_drop(struct listener *listener, const struct error *why);
