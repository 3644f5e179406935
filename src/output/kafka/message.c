#include "output/kafka/message.h"

#include <ctype.h>
#include <strings.h>
#include <unistr.h>

#include "base/text.h"
#include "event/json_write.h"

enum {
    MAX_TOPIC_BYTES = 249,
    MAX_HEADER_BYTES = 4096,
};

static void add_unchanged(struct buf *out, struct bytes value)
{
    buf_add(out, value);
}

/* Replacing an illegal character could merge two topics, so it is refused. */
static bool check_topic(struct bytes name, struct error *error)
{
    for (size_t i = 0; i < name.size; i++) {
        unsigned char c = (unsigned char)name.data[i];
        if (!(isascii(c) && isalnum(c)) && c != '.' && c != '_' && c != '-')
            return error_set(error, "may hold only the letters a-z and A-Z, digits, . _ and -");
    }
    if (name.size == 0 || bytes_equal(name, BYTES(".")) || bytes_equal(name, BYTES("..")))
        return error_set(error, "cannot be empty, . or ..");
    return true;
}

const struct text_place kafka_place_topic = {add_unchanged, check_topic,
                                             .max_bytes = MAX_TOPIC_BYTES, .needs_values = true};

static const char *why_reserved(const char *name)
{
    return strcasecmp(name, "id") == 0 ? "it holds the event's id" : NULL;
}

const struct text_place kafka_place_header = {add_unchanged, .max_bytes = MAX_HEADER_BYTES,
                                              .why_reserved = why_reserved};

/* The schemas that Debezium gives a varchar column that is NOT NULL, and a jsonb column. */
static const char key_schema[] = "{\"type\":\"string\",\"optional\":false}";
static const char value_schema[] =
    "{\"type\":\"string\",\"optional\":true,\"name\":\"io.debezium.data.Json\",\"version\":1}";

/*
 * Escapes as Kafka Connect's JSON writer does, since a key's bytes choose its partition: hex digits
 * are capitals, and a character above U+FFFF becomes a pair of surrogates.
 */
static void add_quoted(struct buf *out, struct bytes text)
{
    buf_add_char(out, '"');
    size_t written = 0;
    for (size_t at = 0, size; at < text.size; at += size) {
        ucs4_t c;
        size = (size_t)u8_mbtouc(&c, (const uint8_t *)text.data + at, text.size - at);
        if (c <= 0xFFFF && (c >= ' ' || (c > 0 && strchr("\b\t\n\f\r", (int)c))))
            continue;
        json_add_escaped(out, (struct bytes){text.data + written, at - written});
        written = at + size;
        if (c <= 0xFFFF)
            buf_printf(out, "\\u%04X", c);
        else
            buf_printf(out, "\\u%04X\\u%04X", 0xD800 + ((c - 0x10000) >> 10), 0xDC00 + (c & 0x3FF));
    }
    json_add_escaped(out, (struct bytes){text.data + written, text.size - written});
    buf_add_char(out, '"');
}

static struct bytes encode(struct bytes text, enum kafka_encoding encoding, const char *schema,
                           struct buf *room)
{
    if (encoding == KAFKA_PLAIN || text.size == 0)
        return text;
    room->size = 0;
    if (encoding == KAFKA_WITH_SCHEMA)
        buf_printf(room, "{\"schema\":%s,\"payload\":", schema);
    add_quoted(room, text);
    if (encoding == KAFKA_WITH_SCHEMA)
        buf_add_char(room, '}');
    return buf_bytes(room);
}

void kafka_message_fill(struct kafka_message *message, const struct kafka_settings *settings,
                        const struct output_record *record)
{
    message->headers[0] = (struct route_value){"id", true, record->id};
    message->header_count = 1;
    struct bytes route = record->route, key = {0};
    for (struct route_value value; route_next(&route, &value);) {
        if (value.is_header)
            message->headers[message->header_count++] = value;
        else if (strcmp(value.name, "topic") == 0)
            message->topic = value.text.data;
        else if (strcmp(value.name, "key") == 0)
            key = value.text;
    }
    message->key = encode(key, settings->key_encoding, key_schema, &message->encoded_key);
    message->value =
        encode(record->data, settings->value_encoding, value_schema, &message->encoded_value);
}

void kafka_message_free(struct kafka_message *message)
{
    buf_free(&message->encoded_key);
    buf_free(&message->encoded_value);
}

static void add_line(struct buf *lines, const char *name, struct bytes value)
{
    buf_printf(lines, "%s: ", name);
    text_add_printable(lines, value);
    buf_add_char(lines, '\n');
}

/* The brackets set the key apart: no header's name can have any. */
void kafka_message_preview(const struct kafka_message *message, struct output_preview *preview)
{
    if (message->key.size > 0)
        add_line(&preview->headers, "(key)", message->key);
    for (size_t i = 0; i < message->header_count; i++)
        add_line(&preview->headers, message->headers[i].name, message->headers[i].text);
    buf_add(&preview->body, message->value);
}
