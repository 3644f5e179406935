/* One event as a Kafka message: its topic, key, headers and value. */
#pragma once

#include "config/limits.h"
#include "event/route.h"
#include "output/kafka/settings.h"
#include "output/record.h"

enum {
    KAFKA_MAX_HEADERS = CONFIG_MAX_ROUTE_HEADERS + 1 /* the event's id */
};

/* A topic's name. An event that would make an illegal one is unroutable. */
extern const struct text_place kafka_place_topic;

/* A header's value, in which any bytes may stand. */
extern const struct text_place kafka_place_header;

/* It points into its record and its own buffers. A zeroed one is ready, and can be used again. */
struct kafka_message {
    const char *topic;
    struct bytes key; /* empty: the message has none */
    struct bytes value;
    struct route_value headers[KAFKA_MAX_HEADERS];
    size_t header_count;

    struct buf encoded_key, encoded_value;
};

void kafka_message_fill(struct kafka_message *message, const struct kafka_settings *settings,
                        const struct output_record *record);
void kafka_message_free(struct kafka_message *message);

/* Fills in the headers and the body. */
void kafka_message_preview(const struct kafka_message *message, struct output_preview *preview);
