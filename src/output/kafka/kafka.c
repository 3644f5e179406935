/* The Kafka output as the configuration and the commands see it. sender.c does the sending. */
#include <stdlib.h>

#include "base/mem.h"
#include "output/kafka/producer.h"
#include "output/kafka/properties.h"
#include "output/kafka/sender.h"
#include "output/kafka/url.h"
#include "output/messages.h"

#define SETTING(field) .offset = offsetof(struct kafka_settings, field)
#define ENCODINGS WORDS("plain", "quoted", "with_schema")

static const struct key keys[] = {
    {"topic", KEY_ROUTE, .place = &kafka_place_topic, .is_required = true},
    {"key", KEY_ROUTE, .place = &place_bytes, .fallback = "{{aggregate_id}}", .may_be_empty = true},
    {"headers", KEY_ROUTE_HEADERS, .place = &kafka_place_header},
    {"key_encoding", KEY_CHOICE, SETTING(key_encoding), "plain", ENCODINGS},
    {"value_encoding", KEY_CHOICE, SETTING(value_encoding), "plain", ENCODINGS},
    {"properties", KEY_PROPERTIES, SETTING(properties), .check_property = kafka_property_check},
};

static const char *review(const struct stream_config *stream, struct error *warning)
{
    bool has_tls = kafka_url_has_tls(stream->url.exposed);
    if (!has_tls && stream->auth.type == AUTH_SASL && stream->auth.mechanism == SASL_PLAIN) {
        error_set(warning, "sends the password unencrypted; use kafka+tls://");
        return "url";
    }
    if (!has_tls && messages_warn_of_tls(stream, "kafka", warning))
        return "url";
    if (stream->policy.ordered && !routing_varies(&stream->shaping.routing, "key")) {
        error_set(warning, "is empty or fixed; an ordered stream wants {{aggregate_id}} in it, "
                           "which gives each aggregate one partition");
        return "kafka.key";
    }
    return NULL;
}

static char *describe(const struct stream_config *stream)
{
    struct bytes brokers = kafka_url_brokers(stream->url.exposed);
    return mem_printf("kafka%s://%.*s", kafka_url_has_tls(stream->url.exposed) ? "+tls" : "",
                      (int)brokers.size, brokers.data);
}

static struct output_preview preview(const struct stream_config *stream,
                                     const struct framing *framing,
                                     const struct output_record *record, bool show_url)
{
    (void)framing, (void)show_url;
    struct kafka_message message = {0};
    kafka_message_fill(&message, stream->output_settings, record);
    char *cluster = describe(stream);
    struct output_preview shown = {"PRODUCE", .url = mem_printf("%s/%s", cluster, message.topic)};
    kafka_message_preview(&message, &shown);
    free(cluster);
    kafka_message_free(&message);
    return shown;
}

const struct output_type output_kafka = {
    .kind = {.name = "kafka",
             .schemes = KAFKA_SCHEMES,
             .keys = keys,
             .key_count = COUNT_OF(keys),
             .settings_size = sizeof(struct kafka_settings),
             .sends_messages = true,
             /* The library can fail one message and deliver the next of the same partition. */
             .itemized = true,
             .unused_keys = (const char *const[]){OUTPUT_HTTP_KEYS, NULL},
             .auth_types = 1U << AUTH_SASL,
             .check_url = kafka_url_check,
             .review = review},
    .protocol = "Kafka",
    .teardown = kafka_producers_finish,
    .open = kafka_sender_open,
    .send = kafka_sender_send,
    .disconnect = kafka_sender_disconnect,
    .close = kafka_sender_close,
    .describe = describe,
    .preview = preview,
};
