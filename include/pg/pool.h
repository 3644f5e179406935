/*
 * A few connections that share the queries of many streams.
 *
 * Queries wait in lanes, one queue for each kind of query. They leave when the loop is about to
 * sleep, so that all that one turn of the loop has asked for can share a round trip. Each query
 * stays a transaction of its own. A query fails with the connection that it was given, or when the
 * last connection goes. No callback runs from within a call.
 */
#pragma once

#include "pg/connection.h"

enum pg_lane {
    PG_LANE_URGENT,     /* goes before all others, alone */
    PG_LANE_SHARED,     /* quick, and waits for no lock: many go in one round trip */
    PG_LANE_LOCKING,    /* quick, but may wait for a lock: goes at the end of such a round trip */
    PG_LANE_ALONE,      /* large or slow, so it has a round trip to itself */
    PG_LANE_BACKGROUND, /* however many wait here, they take one connection */
    /*
     * As PG_LANE_ALONE, but together with the background it leaves a connection free, and the
     * queries of different parties (query.party, such as a tenant) take turns.
     */
    PG_LANE_BULK,
    PG_LANES
};

struct pg_pool_setup {
    uv_loop_t *loop;
    struct pg_target target;
    int64_t patience_ms;
    size_t size;

    void *context;
    void (*up)(void *context); /* optional: the first connection is up */
    /* Optional: one connection is lost or could not be made. */
    void (*down)(void *context, enum pg_connection_fault fault, const struct error *error);
};

struct pg_pool;

struct pg_pool *pg_pool_open(const struct pg_pool_setup *setup);

/* No callback follows, not even those of its queries. Not from within one of its callbacks. */
void pg_pool_close(struct pg_pool *pool);

bool pg_pool_is_up(const struct pg_pool *pool);

/* Takes over the query and those that follow it, which stay together and in order. */
void pg_pool_run(struct pg_pool *pool, enum pg_lane lane, struct query *query);

/* Gives up every connection and makes new ones. */
void pg_pool_drop(struct pg_pool *pool, const struct error *why);
