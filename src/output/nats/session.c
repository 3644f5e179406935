#include "output/nats/session.h"

#include <assert.h>
#include <stdlib.h>

#include "base/mem.h"
#include "base/timer.h"
#include "output/connection.h"
#include "output/nats/reply.h"

/*
 * A login is confirmed by the answer to a ping. A server announces an account's own max_payload
 * only after that first answer, so a second ping waits for it.
 */
enum session_state {
    SESSION_CONNECTING,
    SESSION_AWAITING_INFO,
    SESSION_STARTING_TLS,
    SESSION_AWAITING_FIRST_PONG,
    SESSION_AWAITING_SECOND_PONG,
    SESSION_READY,
};

struct nats_session {
    struct nats_session_setup setup;
    enum session_state state;
    struct tcp_client *client;
    struct timer *timer; /* for the greeting, and for the login */
    struct nats_info info;
    uint64_t pong_mark; /* of the last one; see tcp_write */
};

/* The session is gone when this returns. */
static void fail(struct nats_session *session, const char *step, const char *cause,
                 struct bytes said)
{
    struct verdict verdict = {.kind = VERDICT_FAILED};
    error_set(&verdict.reason, "%s: %s: %s", step, session->setup.server->name, cause);
    session->setup.handlers->failed(session->setup.context, &verdict, said);
}

static void await(struct nats_session *session, enum session_state state)
{
    session->state = state;
    timer_set(session->timer, clock_ms() + session->setup.stream->http.connect_timeout_ms);
}

static void on_timer(void *context)
{
    struct nats_session *session = context;
    fail(session, "timeout",
         session->state == SESSION_AWAITING_INFO
             ? "no greeting within connect_timeout; is this a NATS server's port for clients?"
             : "no answer to the login within connect_timeout",
         BYTES(""));
}

static void log_in(struct nats_session *session)
{
    struct buf text = {0};
    nats_add_login(&text, session->setup.stream, &session->info, session->setup.inbox);
    buf_add(&text, BYTES("PING\r\nPING\r\n"));
    (void)tcp_write(session->client, buf_bytes(&text));
    buf_free(&text);
    await(session, SESSION_AWAITING_FIRST_PONG);
}

/* NULL if the server will do. */
static const char *why_unfit(const struct nats_info *info, bool tls)
{
    if (!info->takes_headers)
        return "the server takes no headers; JetStream needs nats-server 2.2 or later";
    if (tls && !info->requires_tls && !info->offers_tls)
        return "the server offers no TLS";
    if (!tls && info->requires_tls)
        return "the server requires TLS; use nats+tls://";
    return NULL;
}

/* This, take_error and take return why the session must end, or NULL. */
static const char *take_info(struct nats_session *session, struct bytes json)
{
    if (!nats_read_info(json, &session->info))
        return "the server's INFO cannot be read";
    if (session->state != SESSION_AWAITING_INFO)
        return NULL;
    const char *why = why_unfit(&session->info, session->setup.tls);
    if (why)
        return why;
    if (session->setup.tls) {
        session->state = SESSION_STARTING_TLS;
        timer_set(session->timer, INT64_MAX);
        tcp_start_tls(session->client);
    } else {
        log_in(session);
    }
    return NULL;
}

/* One pong answers every ping so far, so none pile up for a server that does not read. */
static void take_ping(struct nats_session *session)
{
    if (tcp_acknowledged(session->client) >= session->pong_mark)
        session->pong_mark = tcp_write(session->client, BYTES("PONG\r\n"));
}

static void take_pong(struct nats_session *session)
{
    if (session->state == SESSION_AWAITING_FIRST_PONG) {
        session->state = SESSION_AWAITING_SECOND_PONG;
    } else if (session->state == SESSION_AWAITING_SECOND_PONG) {
        session->state = SESSION_READY;
        timer_set(session->timer, INT64_MAX);
        session->setup.handlers->ready(session->setup.context);
    }
}

static const char *take_error(struct nats_session *session, struct bytes text)
{
    struct bytes subject = nats_denied_subject(text);
    if (subject.size == 0)
        return nats_explain_error(text);
    session->setup.handlers->denied(session->setup.context, subject, text);
    return NULL;
}

static const char *take(struct nats_session *session, const struct nats_op *op)
{
    switch (op->kind) {
    case NATS_OP_MALFORMED:
        return "its answer is not the NATS protocol";
    case NATS_OP_INFO:
        return take_info(session, op->body);
    case NATS_OP_ERROR:
        return take_error(session, op->body);
    case NATS_OP_MESSAGE:
        session->setup.handlers->replied(session->setup.context, op);
        break;
    case NATS_OP_PING:
        take_ping(session);
        break;
    case NATS_OP_PONG:
        take_pong(session);
        break;
    case NATS_OP_OK:
    case NATS_OP_INCOMPLETE:
        break;
    }
    return NULL;
}

/* What follows the greeting in plain text is left unread, and the start of TLS drops it. */
static size_t on_received(void *context, struct bytes data)
{
    struct nats_session *session = context;
    struct bytes rest = data;
    while (session->state != SESSION_STARTING_TLS) {
        struct nats_op op = nats_read_op(&rest);
        if (op.kind == NATS_OP_INCOMPLETE)
            break;
        const char *why = take(session, &op);
        if (why) {
            fail(session, "NATS", why, op.kind == NATS_OP_ERROR ? op.body : BYTES(""));
            break;
        }
    }
    return data.size - rest.size;
}

static void on_ready(void *context)
{
    struct nats_session *session = context;
    if (session->state == SESSION_CONNECTING)
        await(session, SESSION_AWAITING_INFO);
    else
        log_in(session);
}

static void on_failed(void *context, const struct tcp_failure *failure)
{
    struct nats_session *session = context;
    struct verdict verdict = connection_verdict(failure);
    session->setup.handlers->failed(session->setup.context, &verdict, BYTES(""));
}

struct nats_session *nats_session_open(uv_loop_t *loop, const struct nats_session_setup *setup)
{
    static const struct tcp_handlers handlers = {on_ready, on_received, on_failed};
    struct nats_session *session = mem_alloc(1, sizeof *session);
    struct tcp_settings settings = connection_settings(setup->stream, setup->server, false);
    session->setup = *setup;
    session->timer = timer_new(loop, on_timer, session);
    session->client = tcp_connect(loop, &settings, &handlers, session);
    return session;
}

void nats_session_close(struct nats_session *session, bool abandons)
{
    if (!session)
        return;
    (abandons ? tcp_abort : tcp_close)(session->client);
    timer_close(session->timer);
    free(session);
}

bool nats_session_is_ready(const struct nats_session *session)
{
    return session->state == SESSION_READY;
}

size_t nats_session_max_payload(const struct nats_session *session)
{
    return session->info.max_payload;
}

void nats_session_write(struct nats_session *session, struct bytes messages)
{
    assert(session->state == SESSION_READY);
    (void)tcp_write(session->client, messages);
}
