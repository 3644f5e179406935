/*
 * The producer's thread makes the client, wakes the loop, and sleeps until the producer is closed.
 * From then on the loop no longer touches the producer: the thread destroys the client and frees
 * everything. In between, only the loop calls the library.
 */
#include "output/kafka/producer.h"

#include <errno.h>
#include <search.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/timer.h"
#include "output/shortage.h"

enum {
    FINISH_MS = 250
};

struct topic {
    const char *name; /* the handle's */
    rd_kafka_topic_t *handle;
};

struct kafka_producer {
    struct kafka_listener listener;
    int wakeup; /* an eventfd, which the thread and the library write to */
    uv_poll_t poll;
    uv_sem_t closed;
    rd_kafka_conf_t *conf;

    /* The thread writes these, and sets `has_started` last. */
    rd_kafka_t *client; /* NULL if it could not be made */
    rd_kafka_queue_t *events;
    struct error start_error;
    atomic_bool has_started;

    enum kafka_producer_state state;
    struct error trouble;
    bool was_refused; /* the trouble is with TLS or the login, which waiting does not mend */
    void *topics;     /* a tree of struct topic, for tsearch */
    size_t topic_count;
};

static atomic_int living_threads;

/* The thread */

static void make_client(struct kafka_producer *producer)
{
    static const uint64_t one = 1;
    rd_kafka_conf_set_events(producer->conf, RD_KAFKA_EVENT_DR | RD_KAFKA_EVENT_ERROR);
    producer->client = rd_kafka_new(RD_KAFKA_PRODUCER, producer->conf, producer->start_error.text,
                                    sizeof producer->start_error.text);
    if (producer->client) {
        producer->events = rd_kafka_queue_get_main(producer->client);
        rd_kafka_queue_io_event_enable(producer->events, producer->wakeup, &one, sizeof one);
    } else {
        rd_kafka_conf_destroy(producer->conf);
    }
    producer->has_started = true;
    (void)eventfd_write(producer->wakeup, one);
}

static void free_topic(void *node)
{
    struct topic *topic = node;
    rd_kafka_topic_destroy(topic->handle);
    free(topic);
}

static void destroy_client(struct kafka_producer *producer)
{
    (void)rd_kafka_purge(producer->client, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
    for (rd_kafka_event_t *event; (event = rd_kafka_queue_poll(producer->events, 0));)
        rd_kafka_event_destroy(event);
    rd_kafka_queue_io_event_enable(producer->events, -1, NULL, 0);
    rd_kafka_queue_destroy(producer->events);
    tdestroy(producer->topics, free_topic);
    rd_kafka_destroy(producer->client);
}

static void free_producer(struct kafka_producer *producer)
{
    (void)close(producer->wakeup);
    uv_sem_destroy(&producer->closed);
    free(producer);
}

static void *run_thread(void *context)
{
    struct kafka_producer *producer = context;
    sigset_t all;
    sigfillset(&all);
    (void)pthread_sigmask(SIG_BLOCK, &all, NULL);

    make_client(producer);
    uv_sem_wait(&producer->closed);
    if (producer->client)
        destroy_client(producer);
    free_producer(producer);
    living_threads--;
    return NULL;
}

/* The loop */

static void take_reports(struct kafka_producer *producer, rd_kafka_event_t *event)
{
    bool is_shared = rd_kafka_event_message_count(event) > 1;
    for (const rd_kafka_message_t *message; (message = rd_kafka_event_message_next(event));) {
        producer->listener.reported(message->_private, message->err, is_shared);
        if (!message->err && producer->state != KAFKA_BROKEN) {
            producer->state = KAFKA_CONNECTED;
            producer->trouble.text[0] = '\0';
        }
    }
}

static void take_error(struct kafka_producer *producer, rd_kafka_event_t *event)
{
    rd_kafka_resp_err_t code = rd_kafka_event_error(event);
    if (producer->state == KAFKA_BROKEN)
        return;
    if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) {
        /* A refused connection is not final: the name's next address may work. */
        if (producer->was_refused && kafka_producer_state(producer) == KAFKA_CONNECTING)
            producer->state = KAFKA_BROKEN;
        return;
    }
    error_set(&producer->trouble, "%s", rd_kafka_event_error_string(event));
    producer->was_refused =
        code == RD_KAFKA_RESP_ERR__AUTHENTICATION || code == RD_KAFKA_RESP_ERR__SSL;
    if (rd_kafka_event_error_is_fatal(event))
        producer->state = KAFKA_BROKEN;
}

/* The library writes to `wakeup` again only after a poll, so the read must come first. */
static void on_wakeup(uv_poll_t *poll, int status, int flags)
{
    (void)status, (void)flags;
    struct kafka_producer *producer = poll->data;
    eventfd_t unused;
    (void)eventfd_read(producer->wakeup, &unused);
    if (!producer->has_started)
        return;
    if (producer->state == KAFKA_STARTING) {
        producer->state = producer->client ? KAFKA_CONNECTING : KAFKA_BROKEN;
        if (!producer->client)
            producer->trouble = producer->start_error;
    }
    for (rd_kafka_event_t *event;
         producer->client && (event = rd_kafka_queue_poll(producer->events, 0));) {
        if (rd_kafka_event_type(event) == RD_KAFKA_EVENT_DR)
            take_reports(producer, event);
        else if (rd_kafka_event_type(event) == RD_KAFKA_EVENT_ERROR)
            take_error(producer, event);
        rd_kafka_event_destroy(event);
    }
    producer->listener.changed(producer->listener.context);
}

/* 0, or the errno value of what is lacking. */
static int start_thread(struct kafka_producer *producer)
{
    pthread_t thread;
    int failure = pthread_create(&thread, NULL, run_thread, producer);
    if (!failure) {
        living_threads++;
        (void)pthread_detach(thread);
    }
    return failure;
}

struct kafka_producer *kafka_producer_new(uv_loop_t *loop, rd_kafka_conf_t *conf,
                                          struct kafka_listener listener, int *shortage)
{
    struct kafka_producer *producer = mem_alloc(1, sizeof *producer);
    producer->listener = listener;
    producer->conf = conf;
    producer->poll.data = producer;
    (void)uv_sem_init(&producer->closed, 0);
    producer->wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    *shortage = producer->wakeup < 0 ? errno : shortage_probe();
    if (!*shortage)
        *shortage = start_thread(producer);
    if (*shortage) {
        rd_kafka_conf_destroy(conf);
        free_producer(producer);
        return NULL;
    }
    mem_must(uv_poll_init(loop, &producer->poll, producer->wakeup) == 0 ? producer : NULL);
    (void)uv_poll_start(&producer->poll, UV_READABLE, on_wakeup);
    return producer;
}

static void on_poll_closed(uv_handle_t *poll)
{
    struct kafka_producer *producer = poll->data;
    uv_sem_post(&producer->closed);
}

void kafka_producer_close(struct kafka_producer *producer)
{
    if (producer)
        uv_close((uv_handle_t *)&producer->poll, on_poll_closed);
}

/* No event tells of a connection, but the first answer of a broker has the cluster's id. */
enum kafka_producer_state kafka_producer_state(struct kafka_producer *producer)
{
    char *id = producer->state == KAFKA_CONNECTING ? rd_kafka_clusterid(producer->client, 0) : NULL;
    if (id) {
        producer->state = KAFKA_CONNECTED;
        rd_kafka_mem_free(producer->client, id);
    }
    return producer->state;
}

const char *kafka_producer_trouble(const struct kafka_producer *producer)
{
    return producer->trouble.text;
}

size_t kafka_producer_topic_count(const struct kafka_producer *producer)
{
    return producer->topic_count;
}

static int compare_topics(const void *left, const void *right)
{
    const struct topic *a = left;
    const struct topic *b = right;
    return strcmp(a->name, b->name);
}

/* A new handle asks for its topic's partitions at once. A mere name would wait up to a second. */
static rd_kafka_topic_t *handle_of(struct kafka_producer *producer, const char *name)
{
    struct topic **known = tfind(&(struct topic){.name = name}, &producer->topics, compare_topics);
    if (known)
        return (*known)->handle;
    rd_kafka_topic_t *handle = rd_kafka_topic_new(producer->client, name, NULL);
    if (!handle)
        return NULL;
    struct topic *topic = mem_alloc(1, sizeof *topic);
    *topic = (struct topic){rd_kafka_topic_name(handle), handle};
    mem_must(tsearch(topic, &producer->topics, compare_topics));
    producer->topic_count++;
    return handle;
}

rd_kafka_resp_err_t kafka_producer_send(struct kafka_producer *producer,
                                        const struct kafka_message *message, void *tag)
{
    rd_kafka_topic_t *topic = handle_of(producer, message->topic);
    if (!topic)
        return rd_kafka_last_error();
    rd_kafka_headers_t *headers = rd_kafka_headers_new(message->header_count);
    for (size_t i = 0; i < message->header_count; i++) {
        const struct route_value *header = &message->headers[i];
        (void)rd_kafka_header_add(headers, header->name, -1, header->text.data,
                                  (ssize_t)header->text.size);
    }
    const void *key = message->key.size > 0 ? message->key.data : NULL;
    rd_kafka_resp_err_t failure = rd_kafka_producev(
        producer->client, RD_KAFKA_V_RKT(topic), RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
        RD_KAFKA_V_KEY(key, message->key.size),
        RD_KAFKA_V_VALUE((void *)message->value.data, message->value.size),
        RD_KAFKA_V_HEADERS(headers), RD_KAFKA_V_OPAQUE(tag), RD_KAFKA_V_END);
    if (failure)
        rd_kafka_headers_destroy(headers);
    return failure;
}

/* Skips the exit handlers of OpenSSL, which would free what a remaining thread still uses. */
static void exit_at_once(int status, void *unused)
{
    (void)unused;
    (void)fflush(NULL);
    _exit(status);
}

void kafka_producers_finish(void)
{
    int64_t deadline_ms = clock_ms() + FINISH_MS;
    while (living_threads > 0 && clock_ms() < deadline_ms)
        uv_sleep(1);
    if (living_threads > 0)
        (void)on_exit(exit_at_once, NULL);
}
