/*
 * Turns a stream's events into records, in this order: `filter.match`, redaction, an endpoint's
 * own match, the route, the template, the stream's format, its output's message rules.
 */
#pragma once

#include "core/dead.h"
#include "event/event.h"
#include "event/redact.h"
#include "format/format.h"
#include "format/shaping.h"

struct encoder;

/* The arguments must outlive the encoder, but `shaping` is copied. The last two may be NULL. */
struct encoder *encoder_new(const struct format *format, const struct format_settings *settings,
                            const struct redaction *redaction, const struct shaping *shaping);
void encoder_free(struct encoder *encoder);

const struct framing *encoder_framing(const struct encoder *encoder);

enum encoder_result {
    ENCODER_ADDED,
    ENCODER_SKIPPED, /* a match leaves it out */
    ENCODER_UNREDACTABLE,
    ENCODER_UNROUTABLE,
    ENCODER_TOO_LARGE,
};

/* Why an event is dead, for any result but success and ENCODER_SKIPPED. */
enum dead_reason encoder_dead_reason(enum encoder_result result);

/* Appends the event's record, or else leaves `out` unchanged. `error` says why it is dead. */
enum encoder_result encoder_add(struct encoder *encoder, const struct event *event, struct buf *out,
                                struct error *error);

/* Of the event that was just added: its route (event/route.h), which lasts until the next one. */
struct bytes encoder_route(const struct encoder *encoder);

/* Of the event that was just skipped: the path of a condition that it does not meet. */
const char *encoder_unmet_path(const struct encoder *encoder);
