/*
 * A librdkafka producer, driven from the loop. Making one reads files, and destroying one waits for
 * threads that may hang in a name lookup, so a thread of its own does both. No call here blocks,
 * except kafka_producers_finish.
 */
#pragma once

#include <librdkafka/rdkafka.h>
#include <uv.h>

#include "output/kafka/message.h"

struct kafka_producer;

enum kafka_producer_state {
    KAFKA_STARTING,   /* it takes no message yet */
    KAFKA_CONNECTING, /* it takes messages, and no broker has answered so far */
    KAFKA_CONNECTED,
    KAFKA_BROKEN, /* for good: it could not start, was refused, or had a fatal error */
};

/* Neither callback may close the producer. */
struct kafka_listener {
    /* A message's outcome. `is_shared`: the broker gave it for several messages at once. */
    void (*reported)(void *tag, rd_kafka_resp_err_t outcome, bool is_shared);

    /* Messages have been reported, or the state has changed. */
    void (*changed)(void *context);
    void *context;
};

/* Takes over `conf`. If the relay lacks a descriptor or a thread: NULL, with `*shortage` set. */
struct kafka_producer *kafka_producer_new(uv_loop_t *loop, rd_kafka_conf_t *conf,
                                          struct kafka_listener listener, int *shortage);

/* Drops the messages that it holds, with no more callbacks. Closing NULL does nothing. */
void kafka_producer_close(struct kafka_producer *producer);

enum kafka_producer_state kafka_producer_state(struct kafka_producer *producer);

/* The library's last complaint since a message was delivered, or "". It may hold a secret. */
const char *kafka_producer_trouble(const struct kafka_producer *producer);

/* The library keeps every topic that it was given, and asks about a missing one each second. */
size_t kafka_producer_topic_count(const struct kafka_producer *producer);

/* Copies the message. Unless an error is returned, it is reported later with `tag`. */
rd_kafka_resp_err_t kafka_producer_send(struct kafka_producer *producer,
                                        const struct kafka_message *message, void *tag);

/* Before the process ends: gives closed producers a moment to be destroyed. */
void kafka_producers_finish(void);
