/*
 * The memory and the connections that a process may use for all of its streams, shared by the rules
 * of core/scheduler.h. This module sets the limits, and calls a worker back when its turn has come.
 */
#pragma once

#include <uv.h>

#include "config/config.h"
#include "core/pump.h"
#include "core/scheduler.h"

struct budget;

/* Embedded in a worker. Zero `scheduled`, fill in the rest, and call budget_add. */
struct budget_client {
    struct scheduler_client scheduled;
    void *context;
    void (*run)(void *context);        /* its turn has come; it must call budget_yield */
    void (*disconnect)(void *context); /* it must close its idle connections */
};

/* Raises the process's limit of open files as far as it may. */
struct budget *budget_open(uv_loop_t *loop, const struct config *config);
void budget_close(struct budget *budget);

/* Takes `max_memory` and `endpoints.max_in_flight` from the file. */
void budget_set_limits(struct budget *budget, const struct config *config);

/* Keeps open files for the connections to this many databases; at first, to one. */
void budget_set_databases(struct budget *budget, size_t count);

/* `tenant` is an endpoint's, or NULL for a stream of the file. */
void budget_add(struct budget *budget, struct budget_client *client, const char *tenant);

/* How the client's destination has answered; see struct scheduler_usage. */
struct budget_standing {
    enum stream_class stream_class;
    int64_t accepted_at_ms;
};

/* Records what the client's pump holds, and sets what it lacks in `permits`. */
void budget_check(struct budget *budget, struct budget_client *client,
                  struct budget_standing standing, const struct pump_status *status,
                  struct pump_permits *permits);

/* The client's pump waits. If that is for the budget, the client is called back in its turn. */
void budget_yield(struct budget *budget, struct budget_client *client,
                  const struct pump_step *wait);

/* The client holds nothing any more, and may be freed. */
void budget_remove(struct budget *budget, struct budget_client *client);

/* How many clients the tenant of this endpoint's client has. */
size_t budget_tenant_clients(const struct budget_client *client);

static inline bool budget_has_connections(const struct budget_client *client)
{
    return client->scheduled.connections > 0;
}
