/*
 * What an output needs of each event besides its record, such as a request's path or a message's
 * topic. A stream's `routing` has a template for each such value. Filled in for one event they are
 * its route: a run of bytes that travels with the record, and that only this module reads.
 */
#pragma once

#include "event/text_template.h"

struct route_rule {
    const char *name;  /* the key's, such as "path"; or the header's */
    const char *label; /* for a message, such as "webhook.path" */
    bool is_header;
    const struct text_template *text;
};

/* A zeroed one has no rules, and gives every event an empty route. It owns nothing. */
struct routing {
    struct route_rule *rules;
    size_t count;
};

/* Whether the value of that key has a placeholder, and so can differ between events. */
bool routing_varies(const struct routing *routing, const char *name);

/* Appends the route of the reader's envelope. False if the event is unroutable. */
bool routing_fill(const struct routing *routing, const struct filling *filling, struct buf *route,
                  struct error *error);

struct route_value {
    const char *name;
    bool is_header;
    struct bytes text; /* escaped for its place; a NUL follows it */
};

/* Takes the first value off `*route`, in the order of the rules. False if none is left. */
bool route_next(struct bytes *route, struct route_value *value);

/* The value of that key; empty if the stream does not set the key. */
struct bytes route_find(struct bytes route, const char *name);
