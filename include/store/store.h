/*
 * A few connections that take queries in turn. A query waits for a free connection, and fails with
 * the one that it was given, or when the last one goes. No callback runs from within a call.
 */
#pragma once

#include "store/link.h"

struct store_setup {
    uv_loop_t *loop;
    struct secret url; /* these two must outlive the store */
    const char *schema;
    int64_t patience_ms;
    size_t size;

    void *context;
    void (*up)(void *context); /* optional: the first connection is up */
    /* Optional: one connection is lost or could not be made. */
    void (*down)(void *context, enum link_fault fault, const struct error *error);
};

struct store;

struct store *store_open(const struct store_setup *setup);

/* No callback follows, not even those of its queries. Not from within one of its callbacks. */
void store_close(struct store *store);

bool store_is_up(const struct store *store);

/* Both take over the query and those that follow it. The second goes to the head of the line. */
void store_run(struct store *store, struct query *query);
void store_run_first(struct store *store, struct query *query);

/* Gives up every connection and makes new ones. */
void store_drop(struct store *store, const struct error *why);
