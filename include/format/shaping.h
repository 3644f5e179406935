/* Which events a stream sends, and what it makes of them, besides its redaction and its format. */
#pragma once

#include "event/json_template.h"
#include "event/match.h"
#include "event/route.h"

/* Stands in a ping's path for each value that the ping lacks. */
#define SHAPING_PING_STAND_IN "outboxd-ping"

struct envelope; /* event/envelope.h */

/* How an output makes a message of each record. Both hooks get the stream's `output_settings`. */
struct message_rules {
    /* Appends what goes before the record. */
    void (*add_header)(const void *settings, const struct envelope *envelope, struct buf *out);

    /* May change the bytes of the whole message. False if it is too large to send. */
    bool (*finish)(const void *settings, char *message, size_t size, struct error *error);
};

/* A zeroed one changes nothing. It owns nothing, and each pointer may be NULL. */
struct shaping {
    const struct match *match;          /* the operator's, which sees the event as it is stored */
    const struct match *endpoint_match; /* a tenant's, which sees only what redaction leaves */
    const struct json_template *record; /* `template` */
    size_t max_record_bytes;            /* what the template may come to */
    struct routing routing;
    const struct message_rules *message_rules;
    const void *message_settings;
    const char *stand_in; /* for an event that a command has made up: see struct filling */
};
