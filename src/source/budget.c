#include "source/budget.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/mem.h"
#include "base/minmax.h"
#include "base/timer.h"
#include "output/shortage.h"

enum {
    /* Its record, a request's body, libcurl's buffer, and the slack of buffers that double. */
    COPIES_OF_AN_EVENT = 4,
    /* What a connection with TLS takes in buffers. */
    CONNECTION_BYTES = 128 * 1024,
    /* Its socket, the two of a stream's libcurl handle, and one toward the name's lookup. */
    CONNECTION_FILES = 4,
    /* Kept for the database, the admin listener and the libraries. */
    RESERVED_FILES = 64,
    FILES_PER_FURTHER_DATABASE = 8,
    LOG_GAP_MS = 1000,
};

/* It exists while one of its endpoints has a worker. */
struct tenant {
    struct scheduler_tenant scheduled; /* first, so that a client's pointer names the whole */
    char *name;
    size_t clients;
};

struct budget {
    struct scheduler scheduler;
    struct timer *timer;
    int64_t max_files, max_memory_bytes, further_databases;
    void *tenants; /* a tree of tsearch(3) */
    int64_t max_connections, max_endpoint_requests;
    const char *connection_limit; /* what sets max_connections, for the log */
    int64_t log_at_ms;
};

static void schedule(struct budget *budget)
{
    timer_set(budget->timer, scheduler_due_at_ms(&budget->scheduler));
}

static void take_turns(void *context)
{
    struct budget *budget = context;
    for (;;) {
        struct scheduler_step step = scheduler_next(&budget->scheduler, clock_ms());
        struct budget_client *client = (struct budget_client *)step.client;
        switch (step.action) {
        case SCHEDULER_RUN:
            client->run(client->context);
            break;
        case SCHEDULER_DISCONNECT:
            client->disconnect(client->context);
            break;
        case SCHEDULER_WAIT:
            timer_set(budget->timer, step.wake_at_ms);
            return;
        }
    }
}

struct budget *budget_open(uv_loop_t *loop, const struct config *config)
{
    struct budget *budget = mem_alloc(1, sizeof *budget);
    scheduler_init(&budget->scheduler);
    budget->timer = timer_new(loop, take_turns, budget);
    budget->max_files = shortage_raise_limit();
    budget_set_limits(budget, config);
    return budget;
}

void budget_close(struct budget *budget)
{
    timer_close(budget->timer);
    free(budget);
}

static void apply_limits(struct budget *budget)
{
    int64_t max_memory_bytes = budget->max_memory_bytes;
    int64_t reserved = RESERVED_FILES + budget->further_databases * FILES_PER_FURTHER_DATABASE;
    int64_t by_files = (budget->max_files - reserved) / CONNECTION_FILES;
    int64_t by_memory = max_memory_bytes / CONNECTION_BYTES;
    budget->max_connections = max_i64(min_i64(by_files, by_memory), 1);
    budget->connection_limit =
        by_files < by_memory ? "its limit of open files (ulimit -n, LimitNOFILE)" : "max_memory";
    /* The other half is for the connections and the process itself. */
    scheduler_set_limit(&budget->scheduler, RESOURCE_MEMORY, max_memory_bytes / 2);
    scheduler_set_limit(&budget->scheduler, RESOURCE_CONNECTIONS, budget->max_connections);
    scheduler_limit_endpoints(&budget->scheduler, budget->max_endpoint_requests);
    schedule(budget);
}

void budget_set_limits(struct budget *budget, const struct config *config)
{
    budget->max_memory_bytes = config->max_memory_bytes;
    budget->max_endpoint_requests = max_i64(config->endpoints.max_in_flight, 1);
    apply_limits(budget);
}

void budget_set_databases(struct budget *budget, size_t count)
{
    budget->further_databases = (int64_t)count - 1;
    apply_limits(budget);
}

static int compare_tenants(const void *a, const void *b)
{
    return strcmp(((const struct tenant *)a)->name, ((const struct tenant *)b)->name);
}

static void free_tenant(struct tenant *tenant)
{
    free(tenant->name);
    free(tenant);
}

void budget_add(struct budget *budget, struct budget_client *client, const char *tenant)
{
    if (!tenant)
        return;
    struct tenant *fresh = mem_alloc(1, sizeof *fresh);
    fresh->name = mem_strdup(tenant);
    struct tenant **found = mem_must(tsearch(fresh, &budget->tenants, compare_tenants));
    if (*found != fresh)
        free_tenant(fresh);
    (*found)->clients++;
    client->scheduled.tenant = &(*found)->scheduled;
}

void budget_check(struct budget *budget, struct budget_client *client,
                  struct budget_standing standing, const struct pump_status *status,
                  struct pump_permits *permits)
{
    struct scheduler *scheduler = &budget->scheduler;
    struct scheduler_usage usage = {.stream_class = standing.stream_class,
                                    .bytes = COPIES_OF_AN_EVENT * status->held_bytes,
                                    .requests = status->in_flight,
                                    .accepted_at_ms = standing.accepted_at_ms};
    scheduler_report(scheduler, &client->scheduled, &usage, clock_ms());
    permits->lacks_memory = !scheduler_allows(scheduler, &client->scheduled, RESOURCE_MEMORY);
    permits->lacks_connection =
        !scheduler_allows(scheduler, &client->scheduled, RESOURCE_CONNECTIONS);
}

/* Whether endpoints reach endpoints.max_in_flight before they run out of connections. */
static bool max_in_flight_limits_endpoints(const struct budget *budget)
{
    /* The scheduler keeps a quarter of the connections for the file's streams. */
    int64_t endpoint_connections = budget->max_connections * 3 / 4;
    return budget->max_endpoint_requests <= endpoint_connections;
}

/* Names the limit to raise, for a client that waits for a connection. */
static void warn_of_limit(const struct budget *budget, const struct scheduler_client *client)
{
    bool is_endpoint = client->tenant != NULL;
    if (is_endpoint && max_in_flight_limits_endpoints(budget))
        log_repeated(LOG_LEVEL_WARN, NULL,
                     "requests to endpoints wait their turn: tenants share %" PRId64
                     " at once, as endpoints.max_in_flight allows",
                     budget->max_endpoint_requests);
    else
        log_repeated(LOG_LEVEL_WARN, NULL,
                     "requests wait their turn: this relay shares %" PRId64
                     " connections among its streams, as %s allows",
                     budget->max_connections, budget->connection_limit);
}

void budget_yield(struct budget *budget, struct budget_client *client, const struct pump_step *wait)
{
    const bool waits_for[RESOURCES] = {[RESOURCE_MEMORY] = wait->waits_for_memory,
                                       [RESOURCE_CONNECTIONS] = wait->waits_for_connection};
    scheduler_yield(&budget->scheduler, &client->scheduled, waits_for);
    schedule(budget);

    /* That failing endpoints wait is no reason to raise a limit. */
    const struct scheduler_client *scheduled = &client->scheduled;
    bool is_expected = scheduled->tenant && scheduled->stream_class == STREAM_FAILING;
    if (scheduler_is_in_line(scheduled, RESOURCE_CONNECTIONS) && !is_expected &&
        clock_ms() >= budget->log_at_ms) {
        budget->log_at_ms = clock_ms() + LOG_GAP_MS;
        warn_of_limit(budget, scheduled);
    }
}

void budget_remove(struct budget *budget, struct budget_client *client)
{
    scheduler_remove(&budget->scheduler, &client->scheduled);
    schedule(budget);
    struct tenant *tenant = (struct tenant *)client->scheduled.tenant;
    if (tenant && --tenant->clients == 0) {
        tdelete(tenant, &budget->tenants, compare_tenants);
        free_tenant(tenant);
    }
}

size_t budget_tenant_clients(const struct budget_client *client)
{
    return ((const struct tenant *)client->scheduled.tenant)->clients;
}
