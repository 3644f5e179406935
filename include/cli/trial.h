/* What `preview` and `ping` share: the body of a request that carries a single event. */
#pragma once

#include "config/config.h"
#include "format/event.h"

struct trial {
    struct encoder *encoder;
    const struct framing *framing;
    struct buf body;
};

/* Redacts and encodes as the relay does. False if it cannot be redacted. Free it either way. */
bool trial_build(struct trial *trial, const struct stream_config *stream, const struct event *event,
                 struct error *error);
void trial_free(struct trial *trial);

/* For the occurred_at of an event that was never in the database. */
int64_t trial_now_us(void);
