#include "output/syslog/session.h"

#include <assert.h>
#include <stdlib.h>

#include "base/minmax.h"
#include "base/timer.h"
#include "output/connection.h"
#include "output/syslog/message.h"
#include "output/syslog/request.h"

/* Nothing signals TCP's acknowledgement. It is looked for less often the longer it takes. */
enum {
    MIN_CHECK_INTERVAL_MS = 2,
    MAX_CHECK_INTERVAL_MS = 250,
};

enum session_state {
    SESSION_DISCONNECTED,
    SESSION_CONNECTING,
    SESSION_OPENING, /* RELP's `open` awaits its response */
    SESSION_OPEN,
    SESSION_CLOSED, /* by a callback; freed when that has returned */
};

TAILQ_HEAD(request_queue, syslog_request);

struct session {
    struct output output;
    uv_loop_t *loop;
    const struct stream_config *stream;
    const struct syslog_settings *settings;
    struct syslog_url url;

    enum session_state state;
    struct tcp_client *client; /* NULL while disconnected */
    struct timer *timer;
    uint32_t next_txnr;
    int64_t progress_at_ms; /* when the receiver last took the request that was its next */

    struct request_queue in_flight; /* in the order of sending */
    struct request_queue decided;   /* their callbacks are yet to run */
    bool is_reporting;
};

/* Ending requests */

static void decide(struct session *session, struct syslog_request *request,
                   const struct verdict *failure)
{
    TAILQ_REMOVE(&session->in_flight, request, link);
    syslog_request_decide(request, session->stream, failure, clock_ms());
    TAILQ_INSERT_TAIL(&session->decided, request, link);
}

/* The last step of whatever the loop calls, since a callback may close the session. */
static void report(struct session *session)
{
    session->is_reporting = true;
    for (struct syslog_request *request; (request = TAILQ_FIRST(&session->decided));) {
        TAILQ_REMOVE(&session->decided, request, link);
        request->done(request->context, &request->verdict);
        syslog_request_free(request);
    }
    session->is_reporting = false;
    if (session->state == SESSION_CLOSED)
        free(session);
}

/*
 * A reset keeps unacknowledged messages from arriving after their repeats. Without RELP it could
 * lose events: those that count as delivered may still be in the receiver's buffer.
 */
static void end_connection(struct session *session)
{
    bool resets = session->url.is_relp && !TAILQ_EMPTY(&session->in_flight);
    (resets ? tcp_abort : tcp_close)(session->client);
    session->client = NULL;
    session->state = SESSION_DISCONNECTED;
    timer_set(session->timer, INT64_MAX);
}

static void fail_with(struct session *session, const struct verdict *failure)
{
    end_connection(session);
    while (!TAILQ_EMPTY(&session->in_flight))
        decide(session, TAILQ_FIRST(&session->in_flight), failure);
}

/* `reply` is for the attempt log alone, since it may quote an event. */
static void fail_on_reply(struct session *session, struct bytes reply, const char *what)
{
    struct syslog_request *request;
    for (request = TAILQ_FIRST(&session->in_flight); request; request = TAILQ_NEXT(request, link))
        syslog_request_keep_reply(request, session->stream, reply);
    struct verdict failure = {.kind = VERDICT_FAILED};
    error_set(&failure.reason, "reply: %s %s", session->url.peer.name, what);
    fail_with(session, &failure);
}

/* Time */

/* The oldest request that the receiver has yet to take, or NULL. */
static const struct syslog_request *first_untaken(const struct session *session)
{
    const struct syslog_request *request = TAILQ_FIRST(&session->in_flight);
    while (request && request->confirmed_at_ms)
        request = TAILQ_NEXT(request, link);
    return request;
}

/* Time spent behind other requests does not count, or a slow receiver would never get the last. */
static int64_t waits_since_ms(const struct session *session, const struct syslog_request *request)
{
    return max_i64(request->started_at_ms, session->progress_at_ms);
}

static int64_t next_check_at_ms(const struct session *session, int64_t now_ms)
{
    const struct syslog_request *first = TAILQ_FIRST(&session->in_flight);
    const struct syslog_request *untaken = first_untaken(session);
    int64_t at_ms = first != untaken ? first->confirmed_at_ms : INT64_MAX;
    if (!untaken)
        return at_ms;
    int64_t since_ms = waits_since_ms(session, untaken);
    at_ms = min_i64(at_ms, since_ms + session->stream->http.timeout_ms);
    if (session->url.is_relp || session->state != SESSION_OPEN)
        return at_ms;
    int64_t interval_ms = max_i64((now_ms - since_ms) / 4, MIN_CHECK_INTERVAL_MS);
    return min_i64(at_ms, now_ms + min_i64(interval_ms, MAX_CHECK_INTERVAL_MS));
}

static void schedule(struct session *session)
{
    timer_set_earlier(session->timer, next_check_at_ms(session, clock_ms()));
}

/* A connection that the peer has begun to close acknowledges nothing, and on_failed follows. */
static void confirm_acknowledged(struct session *session, int64_t now_ms)
{
    uint64_t acknowledged = tcp_acknowledged(session->client);
    for (struct syslog_request *request = TAILQ_FIRST(&session->in_flight), *next;
         request && request->mark <= acknowledged; request = next) {
        next = TAILQ_NEXT(request, link);
        if (!request->confirmed_at_ms) {
            request->confirmed_at_ms = now_ms + session->settings->confirm_after_ms;
            session->progress_at_ms = now_ms;
        }
        if (request->confirmed_at_ms <= now_ms)
            decide(session, request, NULL);
    }
}

static const char *what_is_late(const struct session *session)
{
    if (session->state == SESSION_CONNECTING)
        return "could not be connected to";
    if (session->state == SESSION_OPENING)
        return "did not answer RELP's open command";
    return session->url.is_relp ? "did not acknowledge the messages" : "did not take the messages";
}

static void on_timer(void *context)
{
    struct session *session = context;
    int64_t now_ms = clock_ms(), timeout_ms = session->stream->http.timeout_ms;
    if (session->state == SESSION_OPEN && !session->url.is_relp)
        confirm_acknowledged(session, now_ms);

    const struct syslog_request *untaken = first_untaken(session);
    if (untaken && now_ms >= waits_since_ms(session, untaken) + timeout_ms) {
        struct verdict failure = {.kind = VERDICT_FAILED};
        error_set(&failure.reason, "timeout: %s %s within %gs (timeout)", session->url.peer.name,
                  what_is_late(session), (double)timeout_ms / 1000);
        fail_with(session, &failure);
    } else {
        /* A timer that is due at once would run again before the loop sees the peer's close. */
        timer_set(session->timer, max_i64(next_check_at_ms(session, now_ms), now_ms + 1));
    }
    report(session);
}

/* The connection */

static void write_request(struct session *session, struct syslog_request *request)
{
    request->mark = tcp_write(session->client, buf_bytes(&request->frames));
    buf_free(&request->frames);
}

static void become_open(struct session *session)
{
    session->state = SESSION_OPEN;
    struct syslog_request *request;
    for (request = TAILQ_FIRST(&session->in_flight); request; request = TAILQ_NEXT(request, link))
        write_request(session, request);
    schedule(session);
}

static void on_ready(void *context)
{
    struct session *session = context;
    if (!session->url.is_relp) {
        become_open(session);
        return;
    }
    struct buf frame = {0};
    relp_add_open(&frame);
    tcp_write(session->client, buf_bytes(&frame));
    buf_free(&frame);
    session->state = SESSION_OPENING;
}

static void take_open_response(struct session *session, const struct relp_reply *response)
{
    if (response->txnr == RELP_OPEN_TXNR && response->status == RELP_OK &&
        relp_offers_syslog(response->data))
        become_open(session);
    else
        fail_on_reply(session, response->data, "refused to open a RELP session for syslog");
}

static void take_response(struct session *session, const struct relp_reply *response)
{
    struct syslog_request *request = TAILQ_FIRST(&session->in_flight);
    while (request && !syslog_request_answer(request, response))
        request = TAILQ_NEXT(request, link);
    if (!request) {
        fail_on_reply(session, response->data, "answered a RELP command that awaits no answer");
        return;
    }
    if (response->status != RELP_OK)
        syslog_request_keep_reply(request, session->stream, response->data);
    if (request->answered < request->count)
        return;
    /* Answers to later requests must not put off the timeout of one that was passed over. */
    if (request == TAILQ_FIRST(&session->in_flight))
        session->progress_at_ms = clock_ms();
    decide(session, request, NULL);
}

/* Returns how much of `data` it has consumed. */
static size_t take_relp_frames(struct session *session, struct bytes data)
{
    size_t at = 0;
    while (session->client) {
        struct bytes rest = {data.data + at, data.size - at};
        struct relp_reply reply = relp_read(rest);
        at += reply.size;
        switch (reply.kind) {
        case RELP_INCOMPLETE:
            return at;
        case RELP_INVALID:
            fail_on_reply(session, rest, "does not speak RELP; check the scheme and the port");
            break;
        case RELP_SERVER_CLOSE:
            fail_on_reply(session, reply.data, "ended the RELP session");
            break;
        case RELP_RESPONSE:
            (session->state == SESSION_OPENING ? take_open_response : take_response)(session,
                                                                                     &reply);
            break;
        case RELP_OTHER_HINT:
            break;
        }
    }
    return at;
}

static size_t on_received(void *context, struct bytes data)
{
    struct session *session = context;
    size_t consumed = data.size;
    if (session->url.is_relp)
        consumed = take_relp_frames(session, data);
    else
        fail_on_reply(
            session, data,
            "sent data, which a syslog receiver never does; check the scheme and the port");
    report(session);
    return consumed;
}

static void on_failed(void *context, const struct tcp_failure *failure)
{
    struct session *session = context;
    struct verdict verdict = connection_verdict(failure);
    fail_with(session, &verdict);
    report(session);
}

static void start_connecting(struct session *session)
{
    static const struct tcp_handlers handlers = {on_ready, on_received, on_failed};
    struct tcp_settings settings =
        connection_settings(session->stream, &session->url.peer, session->url.has_tls);
    session->client = tcp_connect(session->loop, &settings, &handlers, session);
    session->state = SESSION_CONNECTING;
    session->next_txnr = relp_next_txnr(RELP_OPEN_TXNR);
}

/* The hooks */

struct output *syslog_session_open(uv_loop_t *loop, const struct stream_config *stream,
                                   const struct framing *framing)
{
    (void)framing;
    struct session *session = mem_alloc(1, sizeof *session);
    session->loop = loop;
    session->stream = stream;
    session->settings = stream->output_settings;
    session->timer = timer_new(loop, on_timer, session);
    struct error unused; /* the configuration has checked the URL */
    (void)syslog_url_parse(stream->url.exposed, &session->url, &unused);
    TAILQ_INIT(&session->in_flight);
    TAILQ_INIT(&session->decided);
    return &session->output;
}

static void add_frames(struct session *session, struct syslog_request *request,
                       const struct output_record *records)
{
    const size_t framing_bytes = 32; /* at most, for each message */
    size_t size = 0;
    for (size_t i = 0; i < request->count; i++)
        size += records[i].data.size + framing_bytes;
    buf_room(&request->frames, size);

    if (!session->url.is_relp) {
        for (size_t i = 0; i < request->count; i++)
            syslog_add_frame(&request->frames, session->settings->framing, records[i].data);
        return;
    }
    syslog_request_number(request, session->next_txnr);
    for (size_t i = 0; i < request->count; i++) {
        relp_add_message(&request->frames, session->next_txnr, records[i].data);
        session->next_txnr = relp_next_txnr(session->next_txnr);
    }
}

void syslog_session_send(struct output *output, const struct output_record *records, size_t count,
                         output_done_fn *done, void *context)
{
    struct session *session = (struct session *)output;
    if (session->state == SESSION_DISCONNECTED)
        start_connecting(session);
    struct syslog_request *request = syslog_request_new(count, done, context, clock_ms());
    add_frames(session, request, records);
    syslog_request_keep_frames(request, session->stream);
    TAILQ_INSERT_TAIL(&session->in_flight, request, link);
    if (session->state == SESSION_OPEN)
        write_request(session, request);
    schedule(session);
}

void syslog_session_disconnect(struct output *output)
{
    struct session *session = (struct session *)output;
    assert(TAILQ_EMPTY(&session->in_flight));
    if (session->state == SESSION_OPEN && session->url.is_relp) {
        struct buf frame = {0};
        relp_add_close(&frame, session->next_txnr);
        tcp_write(session->client, buf_bytes(&frame));
        buf_free(&frame);
    }
    end_connection(session);
}

static void abandon(struct request_queue *requests)
{
    for (struct syslog_request *request = TAILQ_FIRST(requests), *next; request; request = next) {
        next = TAILQ_NEXT(request, link);
        syslog_request_free(request);
    }
    TAILQ_INIT(requests);
}

void syslog_session_close(struct output *output)
{
    struct session *session = (struct session *)output;
    if (TAILQ_EMPTY(&session->in_flight))
        syslog_session_disconnect(output);
    else
        end_connection(session);
    abandon(&session->in_flight);
    abandon(&session->decided);
    timer_close(session->timer);
    session->state = SESSION_CLOSED;
    if (!session->is_reporting)
        free(session);
}
