/*
 * Requests wait in one queue until the producer takes their messages, and get their verdict when
 * every message is reported or the stream's timeout has passed. Verdicts come only from the timer,
 * one a turn of the loop and as its last act, so a callback may do anything to the sender.
 */
#include "output/kafka/sender.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "base/mem.h"
#include "base/minmax.h"
#include "base/timer.h"
#include "core/backoff.h"
#include "output/kafka/batch.h"
#include "output/kafka/producer.h"
#include "output/kafka/properties.h"
#include "output/shortage.h"

enum {
    /* A broker remembers each producer for a day, so a quiet stream should reuse its own. */
    KEEP_IDLE_PRODUCER_MS = 5 * 60 * 1000,
    /* A producer that has met more topics is replaced, once it holds no message. */
    MAX_TOPICS = 10000,
};

enum request_state {
    REQUEST_WAITING,
    REQUEST_PRODUCED,
    REQUEST_FAILED,   /* with its producer, for the reason in `cause` */
    REQUEST_NOT_SENT, /* likewise, but the relay itself is at fault */
    REQUEST_EXPIRED,  /* it has had its verdict, but the producer has yet to report on it */
};

struct kafka_request {
    TAILQ_ENTRY(kafka_request) link;
    enum request_state state;
    struct kafka_batch batch;
    bool goes_alone; /* the producer may hold no other message meanwhile */
    struct error cause;
    int64_t began_at_ms;
    output_done_fn *done;
    void *context;
};

struct kafka_sender {
    struct output output;
    uv_loop_t *loop;
    const struct stream_config *stream;
    struct timer *timer;
    TAILQ_HEAD(, kafka_request) requests; /* oldest first */
    struct kafka_message message;

    struct kafka_producer *producer; /* or NULL */
    int64_t connect_by_ms;
    int64_t close_at_ms; /* of an idle producer */
};

#define REQUESTS_EACH(sender, request)                                                \
    for (struct kafka_request * (request) = TAILQ_FIRST(&(sender)->requests), *next_; \
         (request) && (next_ = TAILQ_NEXT(request, link), true); (request) = next_)

static void free_request(struct kafka_sender *sender, struct kafka_request *request)
{
    TAILQ_REMOVE(&sender->requests, request, link);
    kafka_batch_free(&request->batch);
    free(request);
}

static bool is_with_producer(const struct kafka_request *request)
{
    return (request->state == REQUEST_PRODUCED || request->state == REQUEST_EXPIRED) &&
           request->batch.unreported > 0;
}

/* No request may be waiting for the producer's report. */
static void close_producer(struct kafka_sender *sender)
{
    kafka_producer_close(sender->producer);
    sender->producer = NULL;
    REQUESTS_EACH (sender, request) {
        if (request->state == REQUEST_EXPIRED)
            free_request(sender, request);
    }
}

/* Ends every request that is under way. The next one makes a new producer. */
static void fail_all(struct kafka_sender *sender, enum request_state how, const struct error *cause)
{
    REQUESTS_EACH (sender, request) {
        if (request->state == REQUEST_WAITING || request->state == REQUEST_PRODUCED) {
            request->state = request->state == REQUEST_WAITING ? how : REQUEST_FAILED;
            request->cause = *cause;
        }
    }
    close_producer(sender);
}

static void on_producer_changed(void *context)
{
    struct kafka_sender *sender = context;
    timer_set(sender->timer, 0);
}

static void start_producer(struct kafka_sender *sender)
{
    const struct http_config *limits = &sender->stream->http;
    struct error cause;
    rd_kafka_conf_t *conf = kafka_properties_of(sender->stream, &cause);
    if (!conf) {
        fail_all(sender, REQUEST_FAILED, &cause);
        return;
    }
    int shortage = 0;
    struct kafka_listener listener = {kafka_batch_report, on_producer_changed, sender};
    sender->producer = kafka_producer_new(sender->loop, conf, listener, &shortage);
    sender->connect_by_ms = clock_ms() + min_i64(limits->connect_timeout_ms, limits->timeout_ms);
    if (!sender->producer) {
        shortage_explain(shortage, &cause);
        fail_all(sender, REQUEST_NOT_SENT, &cause);
    }
}

/* Gives up a producer that is broken, or that has reached no broker in time. */
static void check_producer(struct kafka_sender *sender, int64_t now_ms)
{
    enum kafka_producer_state state = kafka_producer_state(sender->producer);
    if (state == KAFKA_CONNECTED)
        sender->connect_by_ms = NEVER;
    if (state != KAFKA_BROKEN && now_ms < sender->connect_by_ms)
        return;

    struct error cause;
    int shortage = sender->connect_by_ms == NEVER ? 0 : shortage_probe();
    if (shortage) {
        /* Without a connection, nothing has left the relay. */
        REQUESTS_EACH (sender, request) {
            if (request->state == REQUEST_PRODUCED)
                request->state = REQUEST_WAITING;
        }
        shortage_explain(shortage, &cause);
        fail_all(sender, REQUEST_NOT_SENT, &cause);
        return;
    }
    const char *trouble = kafka_producer_trouble(sender->producer);
    error_set(&cause, "Kafka: %s",
              trouble[0] ? trouble : "no broker has answered within the connect_timeout");
    fail_all(sender, REQUEST_FAILED, &cause);
}

static void produce(struct kafka_sender *sender, struct kafka_request *request)
{
    request->state = REQUEST_PRODUCED;
    for (size_t i = 0; i < request->batch.count; i++) {
        struct kafka_item *item = &request->batch.items[i];
        kafka_message_fill(&sender->message, sender->stream->output_settings,
                           &request->batch.records[i]);
        rd_kafka_resp_err_t failure = kafka_producer_send(sender->producer, &sender->message, item);
        if (failure)
            kafka_batch_report(item, failure, false);
    }
}

/* The first request that may go to the producer now, or NULL. */
static struct kafka_request *next_to_produce(struct kafka_sender *sender, bool *is_empty)
{
    struct kafka_request *first = NULL;
    *is_empty = true;
    REQUESTS_EACH (sender, request) {
        if (is_with_producer(request) && request->goes_alone)
            return NULL;
        *is_empty &= !is_with_producer(request);
        if (!first && request->state == REQUEST_WAITING)
            first = request;
    }
    return first && (*is_empty || !first->goes_alone) ? first : NULL;
}

static void produce_waiting(struct kafka_sender *sender)
{
    bool is_empty;
    for (struct kafka_request *request; (request = next_to_produce(sender, &is_empty));) {
        if (sender->producer && kafka_producer_topic_count(sender->producer) > MAX_TOPICS) {
            if (!is_empty)
                return;
            close_producer(sender);
        }
        if (!sender->producer)
            start_producer(sender);
        if (!sender->producer || kafka_producer_state(sender->producer) == KAFKA_STARTING)
            return;
        produce(sender, request);
    }
}

static int64_t verdict_due_at_ms(const struct kafka_sender *sender,
                                 const struct kafka_request *request)
{
    if (request->state == REQUEST_EXPIRED)
        return NEVER;
    bool is_over = request->state == REQUEST_FAILED || request->state == REQUEST_NOT_SENT ||
                   request->batch.unreported == 0;
    return is_over ? 0 : request->began_at_ms + sender->stream->http.timeout_ms;
}

static void set_timer(struct kafka_sender *sender)
{
    int64_t at_ms = sender->producer ? min_i64(sender->connect_by_ms, sender->close_at_ms) : NEVER;
    REQUESTS_EACH (sender, request)
        at_ms = min_i64(at_ms, verdict_due_at_ms(sender, request));
    timer_set(sender->timer, at_ms);
}

static bool has_open_request(struct kafka_sender *sender)
{
    REQUESTS_EACH (sender, request) {
        if (request->state == REQUEST_WAITING || request->state == REQUEST_PRODUCED)
            return true;
    }
    return false;
}

static void give_verdict(struct kafka_sender *sender, struct kafka_request *request)
{
    struct kafka_failure failure = {
        .cause = request->cause.text[0] ? request->cause.text : NULL,
        .trouble = sender->producer ? kafka_producer_trouble(sender->producer) : "",
    };
    struct kafka_judgement judgement;
    kafka_batch_judge(&request->batch, sender->stream, failure, &judgement);
    if (request->state == REQUEST_NOT_SENT)
        judgement.verdict = (struct verdict){VERDICT_NOT_SENT, .reason = request->cause};
    judgement.verdict.duration_ms = clock_ms() - request->began_at_ms;
    output_done_fn *done = request->done;
    void *context = request->context;

    if (is_with_producer(request)) {
        request->state = REQUEST_EXPIRED;
        /* Its messages are then not sent late, and a producer that is stuck does not stay so. */
        if (!has_open_request(sender))
            close_producer(sender);
    } else {
        free_request(sender, request);
    }
    produce_waiting(sender);
    set_timer(sender);
    done(context, &judgement.verdict);
    kafka_judgement_free(&judgement);
}

static void on_timer(void *context)
{
    struct kafka_sender *sender = context;
    int64_t now_ms = clock_ms();
    if (now_ms >= sender->close_at_ms)
        close_producer(sender);
    REQUESTS_EACH (sender, request) {
        if (request->state == REQUEST_EXPIRED && request->batch.unreported == 0) {
            free_request(sender, request);
        } else if (request->state == REQUEST_PRODUCED &&
                   kafka_batch_reopen_if_blamed_with_others(&request->batch)) {
            request->state = REQUEST_WAITING;
            request->goes_alone = true;
        }
    }
    if (sender->producer)
        check_producer(sender, now_ms);
    REQUESTS_EACH (sender, request) {
        if (verdict_due_at_ms(sender, request) <= now_ms) {
            give_verdict(sender, request);
            return;
        }
    }
    produce_waiting(sender);
    set_timer(sender);
}

struct output *kafka_sender_open(uv_loop_t *loop, const struct stream_config *stream,
                                 const struct framing *framing)
{
    (void)framing;
    struct kafka_sender *sender = mem_alloc(1, sizeof *sender);
    sender->loop = loop;
    sender->stream = stream;
    sender->timer = timer_new(loop, on_timer, sender);
    TAILQ_INIT(&sender->requests);
    return &sender->output;
}

void kafka_sender_send(struct output *output, const struct output_record *records, size_t count,
                       output_done_fn *done, void *context)
{
    struct kafka_sender *sender = (struct kafka_sender *)output;
    struct kafka_request *request = mem_alloc(1, sizeof *request);
    kafka_batch_init(&request->batch, records, count);
    request->began_at_ms = clock_ms();
    request->done = done;
    request->context = context;
    TAILQ_INSERT_TAIL(&sender->requests, request, link);
    sender->close_at_ms = NEVER;
    produce_waiting(sender);
    set_timer(sender);
}

void kafka_sender_disconnect(struct output *output)
{
    struct kafka_sender *sender = (struct kafka_sender *)output;
    kafka_message_free(&sender->message);
    sender->close_at_ms = shortage_probe() ? 0 : clock_ms() + KEEP_IDLE_PRODUCER_MS;
    set_timer(sender);
}

void kafka_sender_close(struct output *output)
{
    struct kafka_sender *sender = (struct kafka_sender *)output;
    kafka_producer_close(sender->producer);
    REQUESTS_EACH (sender, request)
        free_request(sender, request);
    kafka_message_free(&sender->message);
    timer_close(sender->timer);
    free(sender);
}
