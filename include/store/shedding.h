/* The queries that give up the pending deliveries above max_pending, or of a removed stream. */
#pragma once

#include "pg/query.h"

/* The positions that are still to be shed. */
struct overflow {
    bool any;
    int64_t first, last;
};

struct query *shedding_find_overflow(int64_t stream);
struct overflow shedding_read_overflow(const PGresult *rows);

/* Sheds a few thousand. Reading returns how many, and takes them off `overflow`. */
struct query *shedding_step(int64_t stream, const struct overflow *overflow);
int64_t shedding_read_step(const PGresult *rows, struct overflow *overflow);

/*
 * A few thousand of what reached a stream after it was removed. Reading returns the stream's name,
 * which lasts as long as the rows, or NULL if there was nothing.
 */
struct query *shedding_removed(void);
const char *shedding_read_removed(const PGresult *rows, int64_t *count);

struct endpoint_shedding {
    int64_t next;     /* for the next step; 0: all endpoints have been looked at */
    int64_t count;    /* of the events that were shed, all of one endpoint */
    const char *type; /* that endpoint's; it lasts as long as the rows */
};

/* Looks for an endpoint above its max_pending, and sheds a few thousand. `after` is 0 at first. */
struct query *shedding_endpoints(int64_t after);
struct endpoint_shedding shedding_read_endpoints(const PGresult *rows);
