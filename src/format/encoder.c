#include "format/encoder.h"

#include <assert.h>
#include <stdlib.h>

#include "base/mem.h"
#include "event/envelope.h"
#include "event/redactor.h"

struct encoder {
    const struct format *format;
    const struct format_settings *settings;
    struct framing framing;
    struct redactor *redactor; /* NULL: nothing to redact */
    struct shaping shaping;
    struct field_reader *reader; /* NULL: nothing to shape */
    struct buf route, templated;
    const char *unmet_path;
};

/* Of all of an event's routing values together. */
enum {
    MAX_ROUTE_BYTES = 32 * 1024
};

struct encoder *encoder_new(const struct format *format, const struct format_settings *settings,
                            const struct redaction *redaction, const struct shaping *shaping)
{
    struct encoder *encoder = mem_alloc(1, sizeof *encoder);
    encoder->format = format;
    encoder->settings = settings;
    format->frame(settings, &encoder->framing);
    if (redaction)
        encoder->redactor = redactor_new(redaction);
    if (shaping)
        encoder->shaping = *shaping;
    if (shaping &&
        (shaping->match || shaping->endpoint_match || shaping->record || shaping->routing.count))
        encoder->reader = field_reader_new();
    return encoder;
}

void encoder_free(struct encoder *encoder)
{
    if (!encoder)
        return;
    redactor_free(encoder->redactor);
    field_reader_free(encoder->reader);
    buf_free(&encoder->route);
    buf_free(&encoder->templated);
    buf_free(&encoder->framing.prefix);
    buf_free(&encoder->framing.separator);
    buf_free(&encoder->framing.suffix);
    free(encoder);
}

const struct framing *encoder_framing(const struct encoder *encoder)
{
    return &encoder->framing;
}

enum dead_reason encoder_dead_reason(enum encoder_result result)
{
    assert(result != ENCODER_ADDED && result != ENCODER_SKIPPED);
    if (result == ENCODER_UNREDACTABLE)
        return DEAD_UNREDACTABLE;
    return result == ENCODER_UNROUTABLE ? DEAD_UNROUTABLE : DEAD_TOO_LARGE;
}

/* It tries the way to a destination, so it passes every condition as it passes every filter. */
static bool is_ping(const struct event *event)
{
    return event->is_test && bytes_equal(event->action, BYTES("outboxd.ping"));
}

static bool is_left_out(struct encoder *encoder, const struct match *match,
                        const struct event *event)
{
    encoder->unmet_path =
        match && !is_ping(event) ? match_first_unmet(match, encoder->reader) : NULL;
    return encoder->unmet_path;
}

/* The steps that see only what redaction has left. */
static enum encoder_result shape(struct encoder *encoder, struct envelope *envelope,
                                 struct error *error)
{
    const struct shaping *shaping = &encoder->shaping;
    if (encoder->redactor)
        field_reader_start(encoder->reader, envelope);
    if (is_left_out(encoder, shaping->endpoint_match, &envelope->event))
        return ENCODER_SKIPPED;

    struct filling filling = {encoder->reader, MAX_ROUTE_BYTES,
                              is_ping(&envelope->event) ? SHAPING_PING_STAND_IN
                                                        : shaping->stand_in};
    encoder->route.size = encoder->templated.size = 0;
    if (!routing_fill(&shaping->routing, &filling, &encoder->route, error))
        return ENCODER_UNROUTABLE;

    filling.max_size = shaping->max_record_bytes;
    if (shaping->record && !json_template_fill(shaping->record, &filling, &encoder->templated)) {
        error_set(error, "its template comes to more than batch.max_bytes, which is %zu",
                  shaping->max_record_bytes);
        return ENCODER_TOO_LARGE;
    }
    envelope->templated = buf_bytes(&encoder->templated);
    return ENCODER_ADDED;
}

static enum encoder_result encode(const struct encoder *encoder, const struct envelope *envelope,
                                  struct buf *out, struct error *error)
{
    const struct message_rules *rules = encoder->shaping.message_rules;
    const void *settings = encoder->shaping.message_settings;
    size_t start = out->size;
    if (rules)
        rules->add_header(settings, envelope, out);
    encoder->format->encode(encoder->settings, envelope, out);
    if (!rules || rules->finish(settings, out->data + start, out->size - start, error))
        return ENCODER_ADDED;
    out->size = start;
    return ENCODER_TOO_LARGE;
}

enum encoder_result encoder_add(struct encoder *encoder, const struct event *event, struct buf *out,
                                struct error *error)
{
    struct envelope envelope;
    char version_room[JSON_INTEGER_MAX];
    envelope_init(&envelope, event, version_room);
    if (encoder->reader)
        field_reader_start(encoder->reader, &envelope);
    if (is_left_out(encoder, encoder->shaping.match, event))
        return ENCODER_SKIPPED;
    if (encoder->redactor && !redactor_apply(encoder->redactor, &envelope, error))
        return ENCODER_UNREDACTABLE;

    enum encoder_result result = encoder->reader ? shape(encoder, &envelope, error) : ENCODER_ADDED;
    return result == ENCODER_ADDED ? encode(encoder, &envelope, out, error) : result;
}

struct bytes encoder_route(const struct encoder *encoder)
{
    return buf_bytes(&encoder->route);
}

const char *encoder_unmet_path(const struct encoder *encoder)
{
    return encoder->unmet_path;
}
