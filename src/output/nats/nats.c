/*
 * The output to NATS JetStream. A stream's requests share one connection, and each of their events
 * is a message with an acknowledgement of its own.
 *
 * A server that cannot be reached or refuses the login gives way to the URL's next one, and the
 * requests fail once each has been tried. When a ready connection breaks, or a request outlasts
 * `timeout`, every message that waits has failed. Nothing is sent again from here: the pump does
 * that, and JetStream drops what it has already by its Nats-Msg-Id.
 */
#include <arpa/inet.h>
#include <assert.h>
#include <inttypes.h>
#include <openssl/rand.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/mem.h"
#include "base/timer.h"
#include "output/messages.h"
#include "output/nats/requests.h"
#include "output/nats/session.h"
#include "output/nats/settings.h"
#include "output/output_type.h"

struct nats_output {
    struct output output;
    uv_loop_t *loop;
    const struct stream_config *stream;
    struct nats_url url;
    char *inbox;
    struct nats_requests requests;
    struct timer *timer; /* verdicts are given from it, so none is given inside another call */

    struct nats_session *session; /* NULL: not connected */
    size_t server;                /* the one in use, or to try next */
    size_t servers_tried;         /* since a connection was needed */
};

static void connect_to_server(struct nats_output *nats);

static void end_session(struct nats_output *nats, bool abandons)
{
    nats_session_close(nats->session, abandons);
    nats->session = NULL;
}

static void leave_server(struct nats_output *nats)
{
    end_session(nats, true);
    nats->server = (nats->server + 1) % nats->url.count;
}

static void look_again(struct nats_output *nats)
{
    timer_set_earlier(nats->timer, 0);
}

static void send_unsent(void *context)
{
    struct nats_output *nats = context;
    size_t max_payload = nats_session_max_payload(nats->session);
    for (;;) {
        struct buf messages = nats_requests_take_unsent(&nats->requests, max_payload);
        if (messages.size == 0)
            break;
        nats_session_write(nats->session, buf_bytes(&messages));
        buf_free(&messages);
    }
    look_again(nats);
}

static void on_replied(void *context, const struct nats_op *message)
{
    struct nats_output *nats = context;
    if (nats_requests_apply_reply(&nats->requests, message))
        look_again(nats);
}

static void on_denied(void *context, struct bytes subject, struct bytes said)
{
    struct nats_output *nats = context;
    nats_requests_deny(&nats->requests, subject, said);
    look_again(nats);
}

static void on_failed(void *context, const struct verdict *verdict, struct bytes said)
{
    struct nats_output *nats = context;
    bool tries_next = !nats_session_is_ready(nats->session) && verdict->kind == VERDICT_FAILED &&
                      nats->servers_tried < nats->url.count;
    if (!tries_next)
        nats_requests_fail(&nats->requests, verdict->kind, verdict->reason.text, said);
    leave_server(nats);
    if (tries_next)
        connect_to_server(nats);
    look_again(nats);
}

static void connect_to_server(struct nats_output *nats)
{
    static const struct nats_handlers handlers = {send_unsent, on_replied, on_denied, on_failed};
    struct nats_session_setup setup = {.stream = nats->stream,
                                       .server = &nats->url.servers[nats->server],
                                       .tls = nats->url.tls,
                                       .inbox = nats->inbox,
                                       .handlers = &handlers,
                                       .context = nats};
    nats->servers_tried++;
    nats->session = nats_session_open(nats->loop, &setup);
}

static void time_out(struct nats_output *nats)
{
    const char *server = nats->url.servers[nats->server].name;
    double seconds = (double)nats->stream->http.timeout_ms / 1000;
    struct error reason;
    if (nats_session_is_ready(nats->session))
        error_set(&reason,
                  "timeout: no acknowledgement from %s within %gs; the server is slow, or the "
                  "subject has subscribers but no JetStream stream",
                  server, seconds);
    else
        error_set(&reason, "timeout: no connection to %s within %gs", server, seconds);
    nats_requests_fail(&nats->requests, VERDICT_FAILED, reason.text, BYTES(""));
    leave_server(nats);
}

static int64_t deadline_ms(const struct nats_output *nats)
{
    int64_t since_ms = nats_requests_waiting_since(&nats->requests);
    return since_ms == INT64_MAX ? INT64_MAX : since_ms + nats->stream->http.timeout_ms;
}

/* Gives one verdict at most, as its last act, since the callback may close the output. */
static void on_timer(void *context)
{
    struct nats_output *nats = context;
    int64_t now_ms = clock_ms();
    if (now_ms >= deadline_ms(nats))
        time_out(nats);
    struct nats_request *request = nats_requests_take_finished(&nats->requests);
    timer_set(nats->timer, request ? 0 : deadline_ms(nats));
    if (!request)
        return;
    if (nats_request_duplicates(request) > 0)
        log_repeated(LOG_LEVEL_INFO, nats->stream->name,
                     "JetStream dropped %zu messages as repeats, as it should after a retry; if "
                     "they were replayed, or another stream sends them too, set nats.id_prefix",
                     nats_request_duplicates(request));
    /* A server that is cut off from its cluster knows no stream, while the others do. */
    if (nats_request_found_no_stream(request) && nats->url.count > 1 && nats->session &&
        deadline_ms(nats) == INT64_MAX)
        leave_server(nats);
    nats_request_finish(request, now_ms);
}

static void read_url(const struct stream_config *stream, struct nats_url *url)
{
    struct error error;
    bool ok = nats_url_parse(stream->url.exposed, url, &error);
    assert(ok);
}

static struct output *nats_open(uv_loop_t *loop, const struct stream_config *stream,
                                const struct framing *framing)
{
    (void)framing;
    const struct nats_settings *settings = stream->output_settings;
    uint64_t random;
    mem_must(RAND_bytes((unsigned char *)&random, sizeof random) == 1 ? &random : NULL);

    struct nats_output *nats = mem_alloc(1, sizeof *nats);
    nats->loop = loop;
    nats->stream = stream;
    nats->inbox = mem_printf("%s.%016" PRIx64, settings->inbox_prefix, random);
    nats->timer = timer_new(loop, on_timer, nats);
    read_url(stream, &nats->url);
    nats_requests_init(&nats->requests, stream, nats->inbox);
    return &nats->output;
}

static void nats_send(struct output *output, const struct output_record *records, size_t count,
                      output_done_fn *done, void *context)
{
    struct nats_output *nats = (struct nats_output *)output;
    nats_requests_add(&nats->requests, records, count, done, context, clock_ms());
    if (!nats->session) {
        nats->servers_tried = 0;
        connect_to_server(nats);
    } else if (nats_session_is_ready(nats->session)) {
        send_unsent(nats);
    }
    look_again(nats);
}

static void nats_disconnect(struct output *output)
{
    end_session((struct nats_output *)output, false);
}

static void nats_close(struct output *output)
{
    struct nats_output *nats = (struct nats_output *)output;
    end_session(nats, nats_requests_waiting_since(&nats->requests) != INT64_MAX);
    timer_close(nats->timer);
    nats_requests_free(&nats->requests);
    free(nats->inbox);
    free(nats);
}

static char *nats_describe(const struct stream_config *stream)
{
    struct nats_url url;
    read_url(stream, &url);
    struct buf text = {0};
    buf_add_text(&text, url.tls ? "nats+tls://" : "nats://");
    for (size_t i = 0; i < url.count; i++)
        buf_printf(&text, "%s%s", i > 0 ? "," : "", url.servers[i].name);
    return buf_text(&text);
}

static struct output_preview nats_preview(const struct stream_config *stream,
                                          const struct framing *framing,
                                          const struct output_record *record, bool show_url)
{
    (void)framing;
    (void)show_url;
    const struct nats_settings *settings = stream->output_settings;
    char *servers = nats_describe(stream);
    struct output_preview preview = {
        .method = "HPUB",
        .url = mem_printf("%s/%s", servers, route_find(record->route, "subject").data),
    };
    free(servers);
    nats_add_headers(&preview.headers, record, settings->id_prefix, BYTES("\n"));
    buf_add(&preview.body, record->data);
    return preview;
}

static bool check_url(const char *text, struct error *error)
{
    struct nats_url url;
    return nats_url_parse(text, &url, error);
}

static bool is_local(const struct tcp_peer *server)
{
    struct in_addr address;
    if (inet_pton(AF_INET, server->host, &address) == 1)
        return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return strcasecmp(server->host, "localhost") == 0 || strcmp(server->host, "::1") == 0;
}

static const char *review(const struct stream_config *stream, struct error *warning)
{
    struct nats_url url;
    read_url(stream, &url);
    bool sends_secret = stream->auth.type == AUTH_BASIC || stream->auth.type == AUTH_BEARER;
    for (size_t i = 0; i < url.count; i++) {
        if (sends_secret && !url.tls && !is_local(&url.servers[i])) {
            error_set(warning, "sends credentials unencrypted to another machine; use nats+tls://");
            return "url";
        }
    }
    return !url.tls && messages_warn_of_tls(stream, "nats", warning) ? "url" : NULL;
}

const struct output_type output_nats = {
    .kind =
        {
            .name = "nats",
            .schemes = (const char *const[]){"nats://", "nats+tls://", NULL},
            .keys = nats_keys,
            .key_count = NATS_KEY_COUNT,
            .settings_size = sizeof(struct nats_settings),
            .sends_messages = true,
            .itemized = true,
            .unused_keys = (const char *const[]){OUTPUT_HTTP_KEYS, NULL},
            .auth_types = 1U << AUTH_BASIC | 1U << AUTH_BEARER | 1U << AUTH_NKEY | 1U << AUTH_CREDS,
            .check_url = check_url,
            .review = review,
        },
    .protocol = "NATS",
    .open = nats_open,
    .send = nats_send,
    .disconnect = nats_disconnect,
    .close = nats_close,
    .describe = nats_describe,
    .preview = nats_preview,
};
