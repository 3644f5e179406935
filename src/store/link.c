/*
 * A round trip is a libpq pipeline with a sync after each query. A query's result counts only once
 * its sync has come, since the commit may fail after the rows were sent.
 */
#include "store/link.h"

#include <openssl/ssl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "base/alarm.h"
#include "base/mem.h"
#include "core/backoff.h"
#include "store/binary.h"
#include "store/dial.h"
#include "store/schema.h"
#include "store/sql.h"

enum {
    REDIAL_BASE_MS = 100,
    REDIAL_MAX_MS = 3000,
    SLOW_QUERY_MS = 60 * 1000,
    STREAMING_BYTES = 8000,
    MAX_READS = 64, /* in one turn of the loop */
};

enum link_state {
    STATE_DOWN, /* dialling, or waiting to */
    STATE_GREETING,
    STATE_UP,
    STATE_BROKEN, /* which its users hear on the loop's next turn */
};

struct link {
    struct link_setup setup;
    enum link_state state;
    struct alarm *alarm;
    struct alarm *nap; /* in place of the poll, while a large result comes in */
    struct dial *dial;
    int64_t failures;
    uint64_t seed;

    PGconn *conn;
    uv_poll_t *poll;
    int events;
    bool must_isolate; /* the database's default is not READ COMMITTED */
    struct buf statement;

    struct query *query; /* the first that has not been answered */
    int64_t began_ms;
    PGresult *result;
    struct answer answer;
    bool failed; /* this query, or one before it that had no callback */

    enum link_fault fault;
    struct error why;
};

static void on_ready(uv_poll_t *poll, int status, int events);

/* Going down */

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

static void hang_up(struct link *link)
{
    if (link->poll)
        uv_close((uv_handle_t *)link->poll, free_handle);
    PQclear(link->result);
    PQfinish(link->conn);
    link->poll = NULL;
    link->result = NULL;
    link->conn = NULL;
    link->events = 0;
    link->failed = false;
}

static void break_off(struct link *link, enum link_fault fault, const struct error *why)
{
    if (link->state == STATE_BROKEN)
        return;
    link->fault = link->state == STATE_UP || fault == LINK_UNFIT ? fault : LINK_UNREACHABLE;
    link->why = *why;
    link->state = STATE_BROKEN;
    if (link->poll)
        uv_poll_stop(link->poll);
    alarm_set(link->nap, NEVER);
    alarm_set(link->alarm, 0);
}

/* A server that is shutting down says why before it leaves, which libpq's own message lacks. */
static void lose(struct link *link)
{
    struct error why;
    bool has_last_words = PQresultStatus(link->result) == PGRES_FATAL_ERROR;
    postgres_explain(link->conn, has_last_words ? link->result : NULL, link->setup.schema, &why);
    break_off(link, LINK_LOST, &why);
}

void link_fail_queries(struct query *query, const struct error *why)
{
    struct answer answer = {.lost = true, .error = *why};
    for (const struct query *each = query; each; each = each->then) {
        if (each->done)
            each->done(each->context, &answer);
    }
    query_free(query);
}

static void go_down(struct link *link)
{
    struct query *unanswered = link->query;
    link->query = NULL;
    hang_up(link);
    link->state = STATE_DOWN;
    alarm_set(link->alarm, clock_ms() + backoff_ms(REDIAL_BASE_MS, REDIAL_MAX_MS, ++link->failures,
                                                   backoff_jitter(&link->seed)));
    link->setup.down(link->setup.context, link->fault, &link->why);
    link_fail_queries(unanswered, &link->why);
}

/* Sending */

static void flush(struct link *link)
{
    int unsent = PQflush(link->conn);
    int events = UV_READABLE | (unsent ? UV_WRITABLE : 0);
    if (unsent < 0)
        lose(link);
    else if (events != link->events)
        uv_poll_start(link->poll, link->events = events, on_ready);
}

static bool send_query(struct link *link, struct query *query)
{
    const char *values[QUERY_MAX_PARAMETERS];
    const char *text = buf_text(&query->values);
    for (int i = 0; i < query->count; i++)
        values[i] = query->offsets[i] < 0 ? NULL : text + query->offsets[i];
    link->statement.size = 0;
    sql_add(&link->statement, query->statement, link->setup.schema);

    /* At a stricter level the relay would see stale rows, and could make producers fail. */
    if (link->must_isolate &&
        !PQsendQueryParams(link->conn, sql_relay_isolate, 0, NULL, NULL, NULL, NULL, 1))
        return false;
    return PQsendQueryParams(link->conn, buf_text(&link->statement), query->count, NULL, values,
                             query->lengths, query->formats, 1) &&
           PQpipelineSync(link->conn);
}

void link_run(struct link *link, struct query *query)
{
    link->query = query;
    link->began_ms = clock_ms();
    alarm_set(link->alarm, link->began_ms + link->setup.patience_ms);
    while (query && send_query(link, query))
        query = query->then;
    if (query)
        lose(link);
    else
        flush(link);
}

/* Receiving */

static void greeted(struct link *link, const PGresult *result)
{
    struct error why;
    enum schema_state schema = schema_judge(link->conn, result, link->setup.schema, &why);
    if (schema != SCHEMA_CURRENT) {
        bool unfit = schema != SCHEMA_UNKNOWN || strcmp(link->answer.state, "42501") == 0;
        break_off(link, unfit ? LINK_UNFIT : LINK_UNREACHABLE, &why);
        return;
    }
    link->must_isolate = !columns_integer(&(struct columns){result, 0, 1});
    link->failures = 0;
    link->state = STATE_UP;
}

static void note_failure(struct link *link)
{
    const char *state = PQresultErrorField(link->result, PG_DIAG_SQLSTATE);
    link->failed = true;
    (void)snprintf(link->answer.state, sizeof link->answer.state, "%s", state ? state : "");
    postgres_explain(link->conn, link->result, link->setup.schema, &link->answer.error);

    /* The server has become a standby; another host may be the primary now. */
    if (strcmp(link->answer.state, "25006") == 0)
        break_off(link, LINK_LOST, &link->answer.error);
}

static void finish_query(struct link *link)
{
    if (PQresultStatus(link->result) == PGRES_FATAL_ERROR)
        note_failure(link);
    struct query *query = link->query;
    bool is_greeting = link->state == STATE_GREETING;
    if (is_greeting) {
        greeted(link, link->result);
    } else if (query->done) {
        link->answer.rows = link->failed ? NULL : link->result;
        query->done(query->context, &link->answer);
        link->failed = false;
    }
    PQclear(link->result);
    link->result = NULL;
    link->query = query->then;
    query->then = NULL;
    query_free(query);

    if (link->state == STATE_UP && !link->query) {
        alarm_set(link->alarm, NEVER);
        link->setup.idle(link->setup.context, is_greeting);
    }
}

static void take_results(struct link *link)
{
    /* A NULL ends a statement's results. Two in a row mean that nothing is left. */
    for (int nulls = 0;
         nulls < 2 && link->query && link->state != STATE_BROKEN && !PQisBusy(link->conn);) {
        PGresult *result = PQgetResult(link->conn);
        nulls = result ? 0 : nulls + 1;
        if (result && PQresultStatus(result) == PGRES_PIPELINE_SYNC) {
            PQclear(result);
            finish_query(link);
        } else if (result && (!link->result || PQresultStatus(link->result) != PGRES_FATAL_ERROR)) {
            PQclear(link->result);
            link->result = result;
        } else {
            PQclear(result);
        }
    }
}

/* A pooler may pass on notifications that were meant for another client, so all are read. */
static void take_notifications(struct link *link)
{
    for (PGnotify *note; (note = PQnotifies(link->conn)); PQfreemem(note)) {
        if (link->setup.notified)
            link->setup.notified(link->setup.context, note->extra);
    }
}

/* What TLS has decrypted and libpq has not yet taken counts too: no poll would tell of it. */
static int unread_bytes(const struct link *link)
{
    int bytes = 0;
    ioctl(PQsocket(link->conn), FIONREAD, &bytes);
    SSL *ssl = PQsslStruct(link->conn, "OpenSSL");
    return bytes + (ssl ? SSL_pending(ssl) : 0);
}

/* Returns about how many bytes there were, or -1 if the connection is lost. */
static int read_input(struct link *link)
{
    int found = unread_bytes(link);
    for (int reads = 0; reads < MAX_READS; reads++) {
        if (!PQconsumeInput(link->conn))
            return -1;
        if (unread_bytes(link) == 0)
            return found;
        (void)PQisBusy(link->conn); /* it parses, so that libpq's buffer stays small */
    }
    return INT32_MAX;
}

static void receive(void *context)
{
    struct link *link = context;
    int found = read_input(link);
    if (found < 0) {
        lose(link);
        return;
    }
    int64_t now_ms = clock_ms();
    if (link->setup.heard_ms)
        *link->setup.heard_ms = now_ms;
    if (link->query)
        alarm_set(link->alarm, now_ms + link->setup.patience_ms);

    const struct query *query = link->query;
    take_results(link);
    take_notifications(link);
    if (link->state == STATE_BROKEN)
        return;

    /* A large result comes 8 kB at a time. Waking for each piece would slow the server too. */
    bool is_streaming =
        found == INT32_MAX || (found >= STREAMING_BYTES && query && link->query == query);
    if (PQstatus(link->conn) != CONNECTION_OK) {
        lose(link);
    } else if (is_streaming) {
        link->events = 0;
        uv_poll_stop(link->poll);
        alarm_set(link->nap, now_ms + 1);
    } else {
        flush(link);
    }
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    (void)events;
    struct link *link = poll->data;
    if (status < 0)
        link->events = 0; /* libuv has stopped the poll; a read tells what is wrong */
    receive(link);
}

/* Coming up */

static void on_dialled(void *context, PGconn *conn, const struct error *error)
{
    struct link *link = context;
    link->dial = NULL;
    if (!conn) {
        break_off(link, LINK_UNREACHABLE, error);
        return;
    }
    link->conn = conn;
    link->state = STATE_GREETING;
    link->must_isolate = false;
    link->answer = (struct answer){0};
    link->poll = mem_alloc(1, sizeof *link->poll);
    uv_poll_init_socket(link->setup.loop, link->poll, PQsocket(conn));
    link->poll->data = link;
    if (PQsetnonblocking(conn, true) == 0 && PQenterPipelineMode(conn))
        link_run(link, query_new(sql_relay_greet, NULL, NULL));
    else
        lose(link);
}

static void lose_patience(struct link *link)
{
    const struct link_setup *setup = &link->setup;
    int64_t now_ms = clock_ms(), waited_ms = now_ms - link->began_ms;
    bool is_server_alive = setup->heard_ms && now_ms - *setup->heard_ms < setup->patience_ms / 2;
    if (is_server_alive && link->state == STATE_UP && waited_ms < SLOW_QUERY_MS) {
        alarm_set(link->alarm, now_ms + setup->patience_ms / 2);
        return;
    }
    struct error why;
    error_set(&why, "database at %s:%s: no answer for %.0f s", PQhost(link->conn),
              PQport(link->conn), (double)waited_ms / 1000);
    break_off(link, LINK_SILENT, &why);
}

static void on_alarm(void *context)
{
    struct link *link = context;
    switch (link->state) {
    case STATE_DOWN:
        link->dial = dial_start(link->setup.loop, link->setup.url, on_dialled, link);
        break;
    case STATE_GREETING:
    case STATE_UP:
        lose_patience(link);
        break;
    case STATE_BROKEN:
        go_down(link);
        break;
    }
}

struct link *link_open(const struct link_setup *setup)
{
    struct link *link = mem_alloc(1, sizeof *link);
    link->setup = *setup;
    link->seed = uv_hrtime();
    link->alarm = alarm_new(setup->loop, on_alarm, link);
    link->nap = alarm_new(setup->loop, receive, link);
    alarm_set(link->alarm, 0);
    return link;
}

void link_close(struct link *link)
{
    if (link->dial)
        dial_abandon(link->dial);
    hang_up(link);
    query_free(link->query);
    alarm_close(link->alarm);
    alarm_close(link->nap);
    buf_free(&link->statement);
    free(link);
}

bool link_is_up(const struct link *link)
{
    return link->state == STATE_UP;
}

bool link_is_idle(const struct link *link)
{
    return link->state == STATE_UP && !link->query;
}

void link_drop(struct link *link, const struct error *why)
{
    if (link->state == STATE_UP)
        break_off(link, LINK_LOST, why);
}
