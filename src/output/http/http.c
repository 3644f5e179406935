/*
 * A batch's way: signed, compressed, given a token, posted, judged, confirmed, reported. Most
 * streams skip all but posting and judging. It travels in a slot, which is kept for the next one
 * together with its transfer, its memory for headers and its channel.
 *
 * Whatever goes wrong on the way ends in a verdict, except for the first 401 to an OAuth2 token:
 * then the request may go once more, with a new token.
 *
 * A sender that is disconnected holds nothing but its OAuth2 token. The next batch makes the rest.
 */
#include <stdlib.h>
#include <time.h>

#include "base/mem.h"
#include "base/timer.h"
#include "config/valid.h"
#include "output/gzip.h"
#include "output/http/hec_ack.h"
#include "output/http/oauth2.h"
#include "output/http/preview.h"
#include "output/http/request.h"
#include "output/http/transcript.h"
#include "output/http_client/transfer.h"
#include "output/join.h"
#include "output/output_type.h"

enum {
    /* About a quarter of a millisecond of work; anything larger goes to the thread pool. */
    MAX_INLINE_GZIP_BYTES = 48 * 1024,
    MAX_REPLY_BYTES = 1024 * 1024,
    /* More for a format that reads the reply, which may have something to say about each event. */
    MAX_REPLY_BYTES_PER_EVENT = 2048,
    UNAUTHORIZED = 401,
};

struct slot {
    struct sender *sender; /* NULL once the sender has closed and only the thread pool holds it */
    LIST_ENTRY(slot) all;
    TAILQ_ENTRY(slot) queue; /* of free slots, or of those that wait for a token */
    struct transfer *transfer;
    struct hec_ack *channel;

    const char *url; /* the plan's, or the one in `url_room` */
    struct buf url_room;
    struct buf body;
    size_t count;
    int64_t began_at_ms;
    output_done_fn *done;
    void *context;

    uv_work_t work;
    bool compressing;

    /* The request in hand: the batch's own, or a poll about it. */
    struct post post;
    transfer_done_fn *on_response;
    struct headers headers;
    size_t size_without_token;
    uint64_t token_serial;
    bool token_replaced;

    struct judgement judgement;
    struct transcript transcript;
};

TAILQ_HEAD(slot_queue, slot);

struct sender {
    struct output output;
    uv_loop_t *loop;
    const struct stream_config *stream;
    const struct framing *framing;
    struct oauth2 *oauth2;

    /* While connected */
    struct request_plan *plan;
    struct curl_pool *pool;
    LIST_HEAD(, slot) slots;
    struct slot_queue free_slots, awaiting_token;
    /* Several verdicts are being reported in a row, and any of them may close the sender. */
    bool reporting, closed;
};

/* Writes the transcript for the attempt log, if the verdict so far calls for that. */
static void transcribe(struct slot *slot, const struct reply *reply)
{
    const struct sender *sender = slot->sender;
    struct exchange exchange = {
        .body = buf_bytes(&slot->body),
        .headers = &slot->headers,
        .token = sender->oauth2 ? oauth2_last_token(sender->oauth2) : (struct bytes){0},
        .reply = reply,
    };
    transcript_write(&slot->transcript, sender->plan, &slot->judgement.verdict, &exchange);
}

/* The callback may take the slot again or free it, so what the verdict points to leaves first. */
static void report(struct slot *slot, const struct reply *reply)
{
    transcribe(slot, reply);
    struct judgement judgement = slot->judgement;
    struct transcript transcript = slot->transcript;
    slot->judgement.items = NULL;
    slot->judgement.reasons = (struct buf){0};
    slot->transcript = (struct transcript){0};
    buf_free(&slot->body);
    TAILQ_INSERT_HEAD(&slot->sender->free_slots, slot, queue);

    judgement.verdict.duration_ms = clock_ms() - slot->began_at_ms;
    judgement.verdict.reply = buf_bytes(&transcript.reply);
    judgement.verdict.request = buf_bytes(&transcript.request);
    slot->done(slot->context, &judgement.verdict);
    transcript_free(&transcript);
    buf_free(&judgement.reasons);
    free(judgement.items);
}

static void report_failure(struct slot *slot, enum verdict_kind kind, const struct reply *reply,
                           const char *reason)
{
    slot->judgement.verdict = (struct verdict){.kind = kind, .status = reply->status};
    error_set(&slot->judgement.verdict.reason, "%s", reason);
    report(slot, reply);
}

static void authorize_and_post(struct slot *slot);
static void on_poll_response(void *context, const struct response *response);

static void on_authorized_response(void *context, const struct response *response)
{
    struct slot *slot = context;
    struct oauth2 *oauth2 = slot->sender->oauth2;
    int status = response->reply.status;
    if (status == UNAUTHORIZED && !slot->token_replaced &&
        oauth2_refused(oauth2, slot->token_serial)) {
        slot->token_replaced = true;
        authorize_and_post(slot);
        return;
    }
    if (status != UNAUTHORIZED && status != 0)
        oauth2_accepted(oauth2);
    slot->on_response(slot, response);
}

/* A reply that decides the verdict is kept whole; any other only as far as the log wants it. */
static void start_transfer(struct slot *slot, transfer_done_fn *done)
{
    const struct request_plan *plan = slot->sender->plan;
    struct post post = slot->post;
    if (plan->api) {
        post.keep_if_ok = post.keep_if_not = post.max_reply_bytes;
    } else {
        post.keep_if_ok = transcript_reply_window(plan, &slot->headers, VERDICT_ACCEPTED);
        post.keep_if_not = transcript_reply_window(plan, &slot->headers, VERDICT_FAILED);
    }
    transfer_start(slot->transfer, post, done, slot);
}

static void post_with_token(struct slot *slot, const struct access_token *token)
{
    slot->headers.lines.size = slot->size_without_token;
    request_add_token(slot->sender->plan, token->secret, &slot->headers);
    slot->token_serial = token->serial;
    start_transfer(slot, on_authorized_response);
}

static void authorize_and_post(struct slot *slot)
{
    struct sender *sender = slot->sender;
    if (!sender->oauth2) {
        start_transfer(slot, slot->on_response);
        return;
    }
    const struct access_token *token = oauth2_token(sender->oauth2, sender->pool);
    if (token)
        post_with_token(slot, token);
    else
        TAILQ_INSERT_TAIL(&sender->awaiting_token, slot, queue);
}

static void on_token(void *context, const struct access_token *token,
                     const struct token_failure *failure)
{
    struct sender *sender = context;
    /* What the callbacks send waits for a token request of its own. */
    struct slot_queue waiting = TAILQ_HEAD_INITIALIZER(waiting);
    TAILQ_CONCAT(&waiting, &sender->awaiting_token, queue);

    sender->reporting = true;
    while (!sender->closed && !TAILQ_EMPTY(&waiting)) {
        struct slot *slot = TAILQ_FIRST(&waiting);
        TAILQ_REMOVE(&waiting, slot, queue);
        if (token) {
            post_with_token(slot, token);
        } else {
            slot->judgement.verdict = failure->verdict;
            /* A poll waited for the token, so the events themselves have been sent. */
            if (slot->on_response == on_poll_response)
                slot->judgement.verdict.kind = VERDICT_FAILED;
            report(slot, &failure->refusal);
        }
    }
    sender->reporting = false;
    if (sender->closed)
        free(sender);
}

/* Sends the slot's headers with `post`. */
static void begin_request(struct slot *slot, struct post post, transfer_done_fn *on_response)
{
    slot->post = post;
    slot->post.headers = &slot->headers;
    slot->on_response = on_response;
    slot->size_without_token = slot->headers.lines.size;
    slot->token_replaced = false;
    authorize_and_post(slot);
}

static void on_poll_response(void *context, const struct response *response)
{
    struct slot *slot = context;
    struct error error;
    switch (hec_ack_read(slot->channel, response, &error)) {
    case ACK_INDEXED:
        report(slot, &response->reply);
        break;
    case ACK_FAILED:
        report_failure(slot, VERDICT_FAILED, &response->reply, error.text);
        break;
    case ACK_PENDING:
        break;
    }
}

/* It goes by the transfer that carried the events, which holds the load balancer's cookie. */
static void on_poll_due(void *context, const char *url, struct bytes body)
{
    struct slot *slot = context;
    struct request_content content = {
        .body = body, .time_s = time(NULL), .channel = hec_ack_channel(slot->channel)};
    headers_clear(&slot->headers);
    request_add_poll_headers(slot->sender->plan, content, &slot->headers);
    struct post post = {.url = url, .body = body, .max_reply_bytes = MAX_REPLY_BYTES};
    begin_request(slot, post, on_poll_response);
}

static bool accepts_any(const struct verdict *verdict, size_t count)
{
    for (size_t i = 0; verdict->items && i < count; i++)
        if (verdict->items[i].kind == VERDICT_ACCEPTED)
            return true;
    return verdict->kind == VERDICT_ACCEPTED;
}

static void confirm(struct slot *slot, const struct reply *reply)
{
    struct judgement *judgement = &slot->judgement;
    struct error error;
    transcribe(slot, reply);
    buf_free(&slot->body);
    if (hec_ack_await(slot->channel, reply, &error))
        return;
    if (!judgement->verdict.items) {
        report_failure(slot, VERDICT_FAILED, reply, error.text);
        return;
    }
    /* A partial refusal may come without an ackId. What cannot be confirmed is sent again. */
    for (size_t i = 0; i < slot->count; i++)
        if (judgement->items[i].kind == VERDICT_ACCEPTED)
            judgement->items[i].kind = VERDICT_UNREAD;
    report(slot, reply);
}

static void judge(struct slot *slot, const struct response *response)
{
    struct verdict *verdict = &slot->judgement.verdict;
    api_judge(slot->sender->plan->api, &response->reply, slot->count, &slot->judgement);
    verdict->retry_after_ms = response->retry_after_ms;
    if (slot->sender->plan->stream->http.refusals_are_failures &&
        (verdict->kind == VERDICT_REFUSED || verdict->kind == VERDICT_TOO_LARGE))
        verdict->kind = VERDICT_FAILED;
    /* The status said yes, and the format needed the rest of the reply to agree. */
    if (response->failure && response->reply.status / 100 == 2 && verdict->kind == VERDICT_FAILED)
        error_set(&verdict->reason, "HTTP %d, but %s", verdict->status, response->failure);
}

static void on_batch_response(void *context, const struct response *response)
{
    struct slot *slot = context;
    if (slot->channel && response->failure)
        hec_ack_new_channel(slot->channel);
    if (response->reply.status == 0) {
        report_failure(slot, response->not_sent ? VERDICT_NOT_SENT : VERDICT_FAILED,
                       &response->reply, response->failure);
        return;
    }
    judge(slot, response);
    if (slot->channel && accepts_any(&slot->judgement.verdict, slot->count))
        confirm(slot, &response->reply);
    else
        report(slot, &response->reply);
}

static void post_batch(struct slot *slot)
{
    bool judged = slot->sender->plan->api;
    struct post post = {
        .method = slot->sender->framing->method,
        .url = slot->url,
        .body = buf_bytes(&slot->body),
        .max_reply_bytes = MAX_REPLY_BYTES + (judged ? slot->count * MAX_REPLY_BYTES_PER_EVENT : 0),
    };
    begin_request(slot, post, on_batch_response);
}

static void free_slot(struct slot *slot)
{
    buf_free(&slot->judgement.reasons);
    free(slot->judgement.items);
    transcript_free(&slot->transcript);
    headers_free(&slot->headers);
    buf_free(&slot->url_room);
    buf_free(&slot->body);
    free(slot);
}

static void compress_on_thread(uv_work_t *work)
{
    struct slot *slot = work->data;
    gzip_compress(&slot->body);
}

static void on_compressed(uv_work_t *work, int status)
{
    (void)status;
    struct slot *slot = work->data;
    slot->compressing = false;
    if (slot->sender)
        post_batch(slot);
    else
        free_slot(slot);
}

static void connect_sender(struct sender *sender)
{
    long for_tokens = 1;
    sender->plan = request_plan_new(sender->stream, sender->framing, false);
    sender->pool =
        curl_pool_new(sender->loop, (long)sender->stream->policy.max_in_flight + for_tokens,
                      sender->stream->guard);
}

static struct slot *take_slot(struct sender *sender)
{
    struct slot *slot = TAILQ_FIRST(&sender->free_slots);
    if (slot) {
        TAILQ_REMOVE(&sender->free_slots, slot, queue);
        return slot;
    }
    if (!sender->pool)
        connect_sender(sender);
    const struct request_plan *plan = sender->plan;
    struct transfer_options options = {.http = &sender->stream->http,
                                       .fresh_connection = plan->framing->fresh_connection,
                                       .keep_cookies = plan->ack_timeout_ms > 0};
    slot = mem_alloc(1, sizeof *slot);
    slot->sender = sender;
    slot->work.data = slot;
    slot->transfer = transfer_new(sender->pool, options);
    if (plan->ack_timeout_ms > 0)
        slot->channel = hec_ack_new(sender->loop, plan, on_poll_due, slot);
    LIST_INSERT_HEAD(&sender->slots, slot, all);
    return slot;
}

static void send_records(struct output *output, const struct output_record *records, size_t count,
                         output_done_fn *done, void *context)
{
    struct sender *sender = (struct sender *)output;
    struct slot *slot = take_slot(sender);
    slot->body = join_records(sender->plan->framing, records, count);
    slot->url = request_url(sender->plan, records[0].route, &slot->url_room);
    slot->count = count;
    slot->began_at_ms = clock_ms();
    slot->done = done;
    slot->context = context;

    struct request_content content = {
        .body = buf_bytes(&slot->body),
        .event_id = sender->plan->framing->single ? records[0].id : (struct bytes){0},
        .route = records[0].route,
        .time_s = time(NULL),
        .channel = slot->channel ? hec_ack_channel(slot->channel) : NULL,
    };
    headers_clear(&slot->headers);
    request_add_headers(sender->plan, content, &slot->headers);

    bool gzip = sender->stream->http.compression == COMPRESSION_GZIP;
    if (gzip || slot->channel)
        transcript_save_body(&slot->transcript, sender->plan, buf_bytes(&slot->body));
    if (gzip && slot->body.size > MAX_INLINE_GZIP_BYTES) {
        slot->compressing = true;
        uv_queue_work(sender->loop, &slot->work, compress_on_thread, on_compressed);
        return;
    }
    if (gzip)
        gzip_compress(&slot->body);
    post_batch(slot);
}

static struct output *open_output(uv_loop_t *loop, const struct stream_config *stream,
                                  const struct framing *framing)
{
    struct sender *sender = mem_alloc(1, sizeof *sender);
    sender->loop = loop;
    sender->stream = stream;
    sender->framing = framing;
    if (stream->auth.type == AUTH_OAUTH2)
        sender->oauth2 = oauth2_new(loop, stream, on_token, sender);
    LIST_INIT(&sender->slots);
    TAILQ_INIT(&sender->free_slots);
    TAILQ_INIT(&sender->awaiting_token);
    return &sender->output;
}

static void close_slot(struct slot *slot)
{
    transfer_free(slot->transfer);
    hec_ack_close(slot->channel);
    slot->sender = NULL;
    if (slot->compressing)
        (void)uv_cancel((uv_req_t *)&slot->work);
    else
        free_slot(slot);
}

static void disconnect(struct output *output)
{
    struct sender *sender = (struct sender *)output;
    if (!sender->pool)
        return;
    for (struct slot *slot = LIST_FIRST(&sender->slots), *next; slot; slot = next) {
        next = LIST_NEXT(slot, all);
        close_slot(slot);
    }
    LIST_INIT(&sender->slots);
    TAILQ_INIT(&sender->free_slots);
    TAILQ_INIT(&sender->awaiting_token);
    oauth2_disconnect(sender->oauth2);
    curl_pool_close(sender->pool);
    request_plan_free(sender->plan);
    sender->pool = NULL;
    sender->plan = NULL;
}

static void close_output(struct output *output)
{
    struct sender *sender = (struct sender *)output;
    disconnect(output);
    oauth2_free(sender->oauth2);
    sender->closed = true;
    if (!sender->reporting)
        free(sender);
}

static char *describe(const struct stream_config *stream)
{
    struct url_parts parts = url_parse(stream->url);
    char *name = mem_printf("%s://%s", buf_text(&parts.scheme), buf_text(&parts.authority));
    url_free(&parts);
    return name;
}

const struct output_type output_http = {
    /* Its keys are in the general table, since other outputs share the timeouts and TLS. */
    .kind = {.name = "http",
             .schemes = (const char *const[]){"https://", "http://", NULL},
             .endpoint_schemes = (const char *const[]){"https", "http", NULL},
             .auth_types = 1U << AUTH_BEARER | 1U << AUTH_BASIC | 1U << AUTH_SPLUNK |
                           1U << AUTH_API_KEY | 1U << AUTH_HMAC | 1U << AUTH_STANDARD_WEBHOOKS |
                           1U << AUTH_OAUTH2,
             .check_url = valid_url,
             .review = api_review},
    .protocol = "HTTP",
    .setup = transfer_setup,
    .teardown = transfer_teardown,
    .open = open_output,
    .send = send_records,
    .disconnect = disconnect,
    .close = close_output,
    .describe = describe,
    .preview = http_preview,
};
