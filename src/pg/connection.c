/*
 * A round trip is a libpq pipeline with a sync after each query. A query's result counts only once
 * its sync has come, since the commit may fail after the rows were sent.
 *
 * Some poolers pass on nothing after a pipeline's first sync. The greeting is a pipeline of two
 * queries, which shows that. The next connection then sends each query when the last is answered.
 */
#include "pg/connection.h"

#include <openssl/ssl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "base/log.h"
#include "base/mem.h"
#include "base/timer.h"
#include "core/backoff.h"
#include "pg/binary.h"
#include "pg/connect.h"
#include "pg/prepared.h"

enum {
    RECONNECT_BASE_MS = 100,
    RECONNECT_MAX_MS = 3000,
    SLOW_QUERY_MS = 60 * 1000,
    PIPELINE_CHECK_MS = 2000, /* between the greeting's two answers */
    STREAMING_BYTES = 8000,
    MAX_READS = 64, /* in one turn of the loop */
};

enum pg_connection_state {
    STATE_DOWN, /* connecting, or waiting to */
    STATE_CHECKING_SCHEMA,
    STATE_CHECKING_ISOLATION,
    STATE_UP,
    STATE_BROKEN, /* which its users hear on the loop's next turn */
};

struct pg_connection {
    struct pg_connection_setup setup;
    enum pg_connection_state state;
    struct timer *timer;
    struct timer *nap; /* in place of the poll, while a large result comes in */
    struct pg_connect *attempt;
    int64_t failures;
    uint64_t seed;

    PGconn *conn;
    uv_poll_t *poll;
    int events;
    bool must_isolate; /* the database's default is not READ COMMITTED */
    bool pipelines;
    struct prepared prepared;
    struct buf statement;

    struct query *query; /* the first that has not been answered */
    int64_t began_at_ms;
    PGresult *result;
    struct answer answer;
    bool failed; /* this query, or one before it that had no callback */

    enum pg_connection_fault fault;
    struct error why;
};

static void on_ready(uv_poll_t *poll, int status, int events);

/* Going down */

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

static void hang_up(struct pg_connection *connection)
{
    if (connection->poll)
        uv_close((uv_handle_t *)connection->poll, free_handle);
    PQclear(connection->result);
    PQfinish(connection->conn);
    connection->poll = NULL;
    connection->result = NULL;
    connection->conn = NULL;
    connection->events = 0;
    connection->failed = false;
}

static int64_t patience_ms(const struct pg_connection *connection)
{
    bool checks_pipeline = connection->state == STATE_CHECKING_ISOLATION && connection->pipelines;
    return checks_pipeline ? PIPELINE_CHECK_MS : connection->setup.patience_ms;
}

static void break_off(struct pg_connection *connection, enum pg_connection_fault fault,
                      const struct error *why)
{
    if (connection->state == STATE_BROKEN)
        return;
    connection->fault = connection->state == STATE_UP || fault == PG_CONNECTION_UNFIT
                            ? fault
                            : PG_CONNECTION_UNREACHABLE;
    connection->why = *why;
    connection->state = STATE_BROKEN;
    if (connection->poll)
        uv_poll_stop(connection->poll);
    timer_set(connection->nap, NEVER);
    timer_set(connection->timer, 0);
}

/* A server that is shutting down says why before it leaves, which libpq's own message lacks. */
static void lose(struct pg_connection *connection)
{
    struct error why;
    bool has_last_words = PQresultStatus(connection->result) == PGRES_FATAL_ERROR;
    postgres_explain(connection->conn, has_last_words ? connection->result : NULL,
                     connection->setup.target.schema, &why);
    break_off(connection, PG_CONNECTION_LOST, &why);
}

void pg_connection_fail_queries(struct query *query, const struct error *why)
{
    struct answer answer = {.lost = true, .error = *why};
    for (const struct query *each = query; each; each = each->then) {
        if (each->done)
            each->done(each->context, &answer);
    }
    query_free(query);
}

static void go_down(struct pg_connection *connection)
{
    struct query *unanswered = connection->query;
    connection->query = NULL;
    hang_up(connection);
    connection->state = STATE_DOWN;
    connection->pipelines = connection->setup.pipelines;
    timer_set(connection->timer,
              clock_ms() + backoff_ms(RECONNECT_BASE_MS, RECONNECT_MAX_MS, ++connection->failures,
                                      backoff_jitter(&connection->seed)));
    connection->setup.down(connection->setup.context, connection->fault, &connection->why);
    pg_connection_fail_queries(unanswered, &connection->why);
}

/* Sending */

static void flush(struct pg_connection *connection)
{
    int unsent = PQflush(connection->conn);
    int events = UV_READABLE | (unsent ? UV_WRITABLE : 0);
    if (unsent < 0)
        lose(connection);
    else if (events != connection->events)
        uv_poll_start(connection->poll, connection->events = events, on_ready);
}

static bool send_command(struct pg_connection *connection, const char *command)
{
    return PQsendQueryParams(connection->conn, command, 0, NULL, NULL, NULL, NULL, 1);
}

/* It lasts until the next call. */
static const char *text_of(struct pg_connection *connection, const struct query *query)
{
    const struct pg_target *target = &connection->setup.target;
    connection->statement.size = 0;
    target->statements->add(&connection->statement, query->statement, target->schema);
    return buf_text(&connection->statement);
}

static bool send_statement(struct pg_connection *connection, struct query *query)
{
    const char *values[QUERY_MAX_PARAMETERS];
    const char *text = buf_text(&query->values);
    for (int i = 0; i < query->count; i++)
        values[i] = query->offsets[i] < 0 ? NULL : text + query->offsets[i];

    PGconn *conn = connection->conn;
    struct prepared_use use = {0};
    if (query->is_frequent)
        use = prepared_use(&connection->prepared, query->statement);
    if (!use.name[0])
        return PQsendQueryParams(conn, text_of(connection, query), query->count, NULL, values,
                                 query->lengths, query->formats, 1);
    if (use.must_deallocate &&
        !send_command(connection, connection->setup.target.statements->deallocate))
        return false;
    if (use.must_prepare && !PQsendPrepare(conn, use.name, text_of(connection, query), 0, NULL))
        return false;
    return PQsendQueryPrepared(conn, use.name, query->count, values, query->lengths, query->formats,
                               1);
}

static bool send_query(struct pg_connection *connection, struct query *query)
{
    /* At a stricter level the relay would see stale rows, and could make producers fail. */
    if (connection->must_isolate &&
        !send_command(connection, connection->setup.target.statements->set_isolation))
        return false;
    return send_statement(connection, query) && PQpipelineSync(connection->conn);
}

/* Sends all the queries that wait or, without pipelines, the first of them. */
static void send_queries(struct pg_connection *connection)
{
    struct query *query = connection->query;
    const struct query *end = connection->pipelines ? NULL : query->then;
    while (query != end && send_query(connection, query))
        query = query->then;
    if (query != end)
        lose(connection);
    else
        flush(connection);
}

void pg_connection_run(struct pg_connection *connection, struct query *query)
{
    connection->query = query;
    connection->began_at_ms = clock_ms();
    timer_set(connection->timer, connection->began_at_ms + connection->setup.patience_ms);
    send_queries(connection);
}

/* Receiving */

static void on_schema_checked(struct pg_connection *connection)
{
    const struct pg_target *target = &connection->setup.target;
    enum pg_connection_fault fault;
    struct error why;
    if (target->statements->judge_schema(connection->conn, connection->result, target->schema,
                                         &fault, &why))
        connection->state = STATE_CHECKING_ISOLATION;
    else
        break_off(connection, fault, &why);
}

static void on_isolation_checked(struct pg_connection *connection)
{
    if (connection->failed) {
        break_off(connection, PG_CONNECTION_UNREACHABLE, &connection->answer.error);
        return;
    }
    struct columns columns = {connection->result, 0, 0};
    connection->must_isolate = !columns_integer(&columns);
    /* A pooler makes up the process id that it gives at the login. */
    bool is_direct = columns_integer(&columns) == PQbackendPID(connection->conn);
    prepared_start(&connection->prepared, is_direct, uv_hrtime());
    connection->failures = 0;
    connection->state = STATE_UP;
}

static void note_failure(struct pg_connection *connection)
{
    const char *state = PQresultErrorField(connection->result, PG_DIAG_SQLSTATE);
    connection->failed = true;
    (void)snprintf(connection->answer.state, sizeof connection->answer.state, "%s",
                   state ? state : "");
    postgres_explain(connection->conn, connection->result, connection->setup.target.schema,
                     &connection->answer.error);
    if (connection->query->is_frequent)
        prepared_failed(&connection->prepared, connection->answer.state);

    /* The server has become a standby; another host may be the primary now. */
    if (strcmp(connection->answer.state, "25006") == 0)
        break_off(connection, PG_CONNECTION_LOST, &connection->answer.error);
}

static void finish_query(struct pg_connection *connection)
{
    if (PQresultStatus(connection->result) == PGRES_FATAL_ERROR)
        note_failure(connection);
    struct query *query = connection->query;
    bool is_new = connection->state == STATE_CHECKING_ISOLATION;
    if (connection->state == STATE_CHECKING_SCHEMA) {
        on_schema_checked(connection);
    } else if (is_new) {
        on_isolation_checked(connection);
    } else if (query->done) {
        connection->answer.rows = connection->failed ? NULL : connection->result;
        query->done(query->context, &connection->answer);
        connection->failed = false;
    }
    PQclear(connection->result);
    connection->result = NULL;
    connection->query = query->then;
    query->then = NULL;
    query_free(query);

    if (connection->state == STATE_UP && !connection->query) {
        timer_set(connection->timer, NEVER);
        connection->setup.idle(connection->setup.context, is_new);
    } else if (connection->state != STATE_BROKEN && !connection->pipelines) {
        send_queries(connection);
    }
}

static void take_results(struct pg_connection *connection)
{
    /* A NULL ends a statement's results. Two in a row mean that nothing is left. */
    for (int nulls = 0; nulls < 2 && connection->query && connection->state != STATE_BROKEN &&
                        !PQisBusy(connection->conn);) {
        PGresult *result = PQgetResult(connection->conn);
        nulls = result ? 0 : nulls + 1;
        if (result && PQresultStatus(result) == PGRES_PIPELINE_SYNC) {
            PQclear(result);
            finish_query(connection);
        } else if (result && (!connection->result ||
                              PQresultStatus(connection->result) != PGRES_FATAL_ERROR)) {
            PQclear(connection->result);
            connection->result = result;
        } else {
            PQclear(result);
        }
    }
}

/* A pooler may pass on notifications that were meant for another client, so all are read. */
static void take_notifications(struct pg_connection *connection)
{
    for (PGnotify *note; (note = PQnotifies(connection->conn)); PQfreemem(note)) {
        if (connection->setup.notified)
            connection->setup.notified(connection->setup.context, note->extra);
    }
}

/* What TLS has decrypted and libpq has not yet taken counts too: no poll would tell of it. */
static int unread_bytes(const struct pg_connection *connection)
{
    int bytes = 0;
    ioctl(PQsocket(connection->conn), FIONREAD, &bytes);
    SSL *ssl = PQsslStruct(connection->conn, "OpenSSL");
    return bytes + (ssl ? SSL_pending(ssl) : 0);
}

/* Returns about how many bytes there were, or -1 if the connection is lost. */
static int read_input(struct pg_connection *connection)
{
    int found = unread_bytes(connection);
    for (int reads = 0; reads < MAX_READS; reads++) {
        if (!PQconsumeInput(connection->conn))
            return -1;
        if (unread_bytes(connection) == 0)
            return found;
        (void)PQisBusy(connection->conn); /* it parses, so that libpq's buffer stays small */
    }
    return INT32_MAX;
}

static void receive(void *context)
{
    struct pg_connection *connection = context;
    int found = read_input(connection);
    if (found < 0) {
        lose(connection);
        return;
    }
    int64_t now_ms = clock_ms();
    if (connection->setup.heard_at_ms)
        *connection->setup.heard_at_ms = now_ms;

    const struct query *query = connection->query;
    take_results(connection);
    take_notifications(connection);
    if (connection->state == STATE_BROKEN)
        return;
    if (connection->query)
        timer_set(connection->timer, now_ms + patience_ms(connection));

    /* A large result comes 8 kB at a time. Waking for each piece would slow the server too. */
    bool is_streaming =
        found == INT32_MAX || (found >= STREAMING_BYTES && query && connection->query == query);
    if (PQstatus(connection->conn) != CONNECTION_OK) {
        lose(connection);
    } else if (is_streaming) {
        connection->events = 0;
        uv_poll_stop(connection->poll);
        timer_set(connection->nap, now_ms + 1);
    } else {
        flush(connection);
    }
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    (void)events;
    struct pg_connection *connection = poll->data;
    if (status < 0)
        connection->events = 0; /* libuv has stopped the poll; a read tells what is wrong */
    receive(connection);
}

/* Coming up */

static void on_connected(void *context, PGconn *conn, const struct error *error)
{
    struct pg_connection *connection = context;
    connection->attempt = NULL;
    if (!conn) {
        break_off(connection, PG_CONNECTION_UNREACHABLE, error);
        return;
    }
    connection->conn = conn;
    connection->state = STATE_CHECKING_SCHEMA;
    connection->must_isolate = false;
    connection->answer = (struct answer){0};
    connection->poll = mem_alloc(1, sizeof *connection->poll);
    uv_poll_init_socket(connection->setup.loop, connection->poll, PQsocket(conn));
    connection->poll->data = connection;
    const struct pg_statements *statements = connection->setup.target.statements;
    if (PQsetnonblocking(conn, true) == 0 && PQenterPipelineMode(conn))
        pg_connection_run(connection,
                          query_then(query_new(statements->check_schema, NULL, NULL),
                                     query_new(statements->check_isolation, NULL, NULL)));
    else
        lose(connection);
}

static void lose_patience(struct pg_connection *connection)
{
    const struct pg_connection_setup *setup = &connection->setup;
    int64_t now_ms = clock_ms(), waited_ms = now_ms - connection->began_at_ms;
    bool is_server_alive =
        setup->heard_at_ms && now_ms - *setup->heard_at_ms < setup->patience_ms / 2;
    if (is_server_alive && connection->state == STATE_UP && waited_ms < SLOW_QUERY_MS) {
        timer_set(connection->timer, now_ms + setup->patience_ms / 2);
        return;
    }
    struct error why;
    error_set(&why, "database at %s:%s: no answer for %.0f s", PQhost(connection->conn),
              PQport(connection->conn), (double)waited_ms / 1000);
    break_off(connection, PG_CONNECTION_SILENT, &why);
}

static void give_up_pipelines(struct pg_connection *connection)
{
    log_repeated(LOG_LEVEL_WARN, NULL,
                 "database at %s:%s: only the first query of a pipeline is answered, as by some "
                 "poolers; sending one query at a time, which is slower",
                 PQhost(connection->conn), PQport(connection->conn));
    query_free(connection->query);
    connection->query = NULL;
    hang_up(connection);
    connection->pipelines = false;
    connection->state = STATE_DOWN;
    timer_set(connection->timer, 0);
}

static void on_timer(void *context)
{
    struct pg_connection *connection = context;
    switch (connection->state) {
    case STATE_DOWN:
        connection->attempt = pg_connect_start(connection->setup.loop, connection->setup.target.url,
                                               on_connected, connection);
        break;
    case STATE_CHECKING_ISOLATION:
        (connection->pipelines ? give_up_pipelines : lose_patience)(connection);
        break;
    case STATE_CHECKING_SCHEMA:
    case STATE_UP:
        lose_patience(connection);
        break;
    case STATE_BROKEN:
        go_down(connection);
        break;
    }
}

struct pg_connection *pg_connection_open(const struct pg_connection_setup *setup)
{
    struct pg_connection *connection = mem_alloc(1, sizeof *connection);
    connection->setup = *setup;
    connection->seed = uv_hrtime();
    connection->pipelines = setup->pipelines;
    connection->timer = timer_new(setup->loop, on_timer, connection);
    connection->nap = timer_new(setup->loop, receive, connection);
    timer_set(connection->timer, 0);
    return connection;
}

void pg_connection_close(struct pg_connection *connection)
{
    if (connection->attempt)
        pg_connect_abandon(connection->attempt);
    hang_up(connection);
    query_free(connection->query);
    timer_close(connection->timer);
    timer_close(connection->nap);
    buf_free(&connection->statement);
    free(connection);
}

bool pg_connection_is_up(const struct pg_connection *connection)
{
    return connection->state == STATE_UP;
}

bool pg_connection_is_idle(const struct pg_connection *connection)
{
    return connection->state == STATE_UP && !connection->query;
}

void pg_connection_drop(struct pg_connection *connection, const struct error *why)
{
    if (connection->state == STATE_UP)
        break_off(connection, PG_CONNECTION_LOST, why);
}
