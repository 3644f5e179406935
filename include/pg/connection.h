/*
 * One database connection on the loop. It connects, checks the schema, carries one round trip at
 * a time, and after any failure connects again with a backoff. No callback runs from within a call.
 */
#pragma once

#include <uv.h>

#include "base/secret.h"
#include "pg/query.h"

enum pg_connection_fault {
    PG_CONNECTION_UNREACHABLE, /* it could not connect */
    PG_CONNECTION_UNFIT,       /* it could, but the schema or a grant is wrong */
    PG_CONNECTION_LOST,        /* it was up */
    PG_CONNECTION_SILENT,      /* it was up, and an answer did not come */
};

/* What a connection needs to know of the SQL that it carries. */
struct pg_statements {
    /* Appends a statement with the schema's name filled in. */
    void (*add)(struct buf *out, const char *statement, const char *schema);

    /* The first query of a connection, and whether its result lets the connection be used. */
    const char *check_schema;
    bool (*judge_schema)(const PGconn *conn, const PGresult *result, const char *schema,
                         enum pg_connection_fault *fault, struct error *error);

    /*
     * The second: whether the default is READ COMMITTED, and the id of the server's process. It
     * answers a moment after the first.
     */
    const char *check_isolation;
    const char *set_isolation; /* precedes each query if the default is another */
    const char *deallocate;    /* drops all prepared statements */
};

/* All that it points to must outlive the connection. */
struct pg_target {
    struct secret url;
    const char *schema;
    const struct pg_statements *statements;
};

struct pg_connection_setup {
    uv_loop_t *loop;
    struct pg_target target;
    int64_t patience_ms; /* with a server that owes an answer and says nothing */
    /*
     * Optional, and shared by connections to one server: when any of them last heard from it.
     * While another one hears from the server, a query without an answer is only slow.
     */
    int64_t *heard_at_ms;
    /* Send a round trip's queries all at once, unless a pooler is seen to lose their answers. */
    bool pipelines;

    void *context;
    void (*idle)(void *context, bool is_new); /* it can take a query */
    void (*down)(void *context, enum pg_connection_fault fault, const struct error *error);
    void (*notified)(void *context, const char *payload); /* optional */
};

struct pg_connection;

struct pg_connection *pg_connection_open(const struct pg_connection_setup *setup);

/* No callback follows, not even those of its queries. Not from within one of its callbacks. */
void pg_connection_close(struct pg_connection *connection);

bool pg_connection_is_up(const struct pg_connection *connection);
bool pg_connection_is_idle(const struct pg_connection *connection);

/* Takes over the query and those that follow it. The connection must be idle. */
void pg_connection_run(struct pg_connection *connection, struct query *query);

/* Gives up the connection, if there is one, as if it were lost. */
void pg_connection_drop(struct pg_connection *connection, const struct error *why);

/* Calls back and frees a query and those that follow it, as lost. */
void pg_connection_fail_queries(struct query *query, const struct error *why);
