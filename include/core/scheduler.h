/*
 * Shares a relay's memory and connections among its streams, and says whose turn it is. No I/O.
 *
 * A client is one stream's worker. It asks before each claim and each request, reports what it
 * holds afterwards, and waits in line if it was refused. Each client is in a group (the file's
 * streams, or endpoints) and a class (healthy, unproven or failing). The clients of one tenant's
 * endpoints wait together; a stream of the file counts as a tenant of its own. Both resources
 * follow these rules:
 *
 * - Endpoints together get at most 3/4 of the limit, and at most endpoints.max_in_flight requests.
 *   The file's streams may use all that endpoints leave.
 * - Healthy clients may use all that their group gets. The other classes must leave a reserve, and
 *   failing clients get only a small share. So destinations that hang leave room for those that
 *   answer.
 * - A tenant that already holds some gets more only while its class uses less than half of what it
 *   may. So one busy tenant may run far ahead, and a thousand get one claim or request each.
 * - An endpoint that has a request out gets nothing more, unless it has just had one accepted. So
 *   one that hangs holds one request. After a second without a reply it is no longer healthy.
 * - Tenants that wait take turns, as do the clients of each, and a newcomer goes behind them.
 *
 * The check comes before a claim's size is known, so the total can pass the limit by one claim.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

enum stream_group {
    GROUP_FILE,
    GROUP_ENDPOINTS,
    STREAM_GROUPS
};

enum stream_class {
    STREAM_HEALTHY,  /* its destination accepted the last request */
    STREAM_UNPROVEN, /* nothing tells yet whether its destination answers */
    STREAM_FAILING,
    STREAM_CLASSES
};

enum resource {
    RESOURCE_MEMORY,      /* bytes; a claim takes it */
    RESOURCE_CONNECTIONS, /* a request takes one */
    RESOURCES
};

enum {
    /* A connection that is not in use is closed after this long, unless it is one of the latest. */
    SCHEDULER_IDLE_MS = 5000,
    SCHEDULER_KEPT_CONNECTIONS = 24,
    /* For so long after an accepted request, an endpoint may send several at once. */
    SCHEDULER_TRUST_MS = 1000,
    /* An endpoint that takes this long to reply does not count as healthy. */
    SCHEDULER_SLOW_MS = 1000,
};

/* A place in one line. */
struct scheduler_place {
    TAILQ_ENTRY(scheduler_place) link;
    struct scheduler_line *line; /* NULL: it is in none */
    void *owner;
};

TAILQ_HEAD(scheduler_line, scheduler_place);

/* Private. What one tenant's clients of one class hold of one resource, and which of them wait. */
struct scheduler_account {
    int64_t charged;
    struct scheduler_line clients;
    struct scheduler_place place; /* in a line of the scheduler, while any client waits */
};

/* A zeroed one holds nothing. It must outlast its clients. */
struct scheduler_tenant {
    struct scheduler_account accounts[RESOURCES][STREAM_CLASSES];
};

/* A zeroed one holds nothing, and is a stream of the file. */
struct scheduler_client {
    struct scheduler_tenant *tenant; /* of an endpoint; set it before the first call */
    int64_t connections; /* open ones: the most requests at once since it last disconnected */
    enum stream_class stream_class; /* as last reported, or worse */

    /* Private */
    int64_t charged[RESOURCES], requests;
    bool is_at_cap;    /* it holds half of all memory, and gets no more */
    bool awaits_reply; /* an endpoint that gets nothing until its request has ended */
    struct scheduler_place waiting[RESOURCES], idle, sending;
    int64_t idle_since_ms, silent_since_ms;
    struct scheduler_tenant alone; /* stands in for `tenant` */
};

/*
 * Private. Accounts wait in `lines`: two for each resource, group and class, of which one is for
 * the accounts that hold nothing yet.
 */
struct scheduler {
    int64_t limits[RESOURCES];
    int64_t used[RESOURCES][STREAM_GROUPS][STREAM_CLASSES];
    int64_t max_endpoint_requests, endpoint_requests[STREAM_CLASSES];
    struct scheduler_line lines[RESOURCES * STREAM_GROUPS * STREAM_CLASSES * 2];
    unsigned last_line;
    const struct scheduler_client *turn; /* whom scheduler_next has named to run */

    struct scheduler_line sending; /* healthy endpoints with a request out, longest silent first */
    struct scheduler_line idle;    /* clients with connections and no request, longest idle first */
    int64_t idle_connections;
};

void scheduler_init(struct scheduler *scheduler);
void scheduler_set_limit(struct scheduler *scheduler, enum resource resource, int64_t limit);
void scheduler_limit_endpoints(struct scheduler *scheduler, int64_t max_requests);

bool scheduler_allows(const struct scheduler *scheduler, const struct scheduler_client *client,
                      enum resource resource);

struct scheduler_usage {
    enum stream_class stream_class;
    int64_t bytes, requests;
    int64_t accepted_at_ms; /* when a request was last accepted; 0: never */
};

void scheduler_report(struct scheduler *scheduler, struct scheduler_client *client,
                      const struct scheduler_usage *usage, int64_t now_ms);

/*
 * The client has done all that it can, which ends its turn. `waits_for` tells for each resource
 * whether it was refused something. If it waited for that before, it keeps its place in line.
 */
void scheduler_yield(struct scheduler *scheduler, struct scheduler_client *client,
                     const bool waits_for[RESOURCES]);

/* After a yield: whether the client waits for others, and not for its own requests. */
static inline bool scheduler_is_in_line(const struct scheduler_client *client,
                                        enum resource resource)
{
    return client->waiting[resource].line;
}

/* The client holds nothing any more, and may be freed. */
void scheduler_remove(struct scheduler *scheduler, struct scheduler_client *client);

struct scheduler_step {
    enum {
        SCHEDULER_WAIT,
        SCHEDULER_RUN,        /* the client must report, take what it is allowed, and yield */
        SCHEDULER_DISCONNECT, /* the client must close its connections, which count no more */
    } action;
    struct scheduler_client *client;
    int64_t wake_at_ms; /* of a wait; or NEVER */
};

/* When scheduler_next will have something to do: 0 for now, or NEVER. Ask after each yield. */
int64_t scheduler_due_at_ms(const struct scheduler *scheduler);
struct scheduler_step scheduler_next(struct scheduler *scheduler, int64_t now_ms);
