/*
 * One database connection on the loop. It connects, checks the schema, carries one round trip at
 * a time, and after any failure connects again with a backoff. No callback runs from within a call.
 */
#pragma once

#include <uv.h>

#include "base/secret.h"
#include "store/query.h"

enum link_fault {
    LINK_UNREACHABLE, /* it could not connect */
    LINK_UNFIT,       /* it could, but the schema or a grant is wrong */
    LINK_LOST,        /* it was up */
    LINK_SILENT,      /* it was up, and an answer did not come */
};

struct link_setup {
    uv_loop_t *loop;
    struct secret url; /* these two must outlive the link */
    const char *schema;
    int64_t patience_ms; /* with a server that owes an answer and says nothing */
    /* Optional, shared by links to one server: while another hears from it, a query is only slow.
     */
    int64_t *heard_ms;

    void *context;
    void (*idle)(void *context, bool is_new); /* it can take a query */
    void (*down)(void *context, enum link_fault fault, const struct error *error);
    void (*notified)(void *context, const char *payload); /* optional */
};

struct link;

struct link *link_open(const struct link_setup *setup);

/* No callback follows, not even those of its queries. Not from within one of its callbacks. */
void link_close(struct link *link);

bool link_is_up(const struct link *link);
bool link_is_idle(const struct link *link);

/* Takes over the query and those that follow it. The link must be idle. */
void link_run(struct link *link, struct query *query);

/* Gives up the connection, if there is one, as if it were lost. */
void link_drop(struct link *link, const struct error *why);

/* Calls back and frees a query and those that follow it, as lost. */
void link_fail_queries(struct query *query, const struct error *why);
