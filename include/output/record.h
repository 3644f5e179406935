/* What goes into an output and what comes out of it. */
#pragma once

#include "base/buf.h"
#include "core/verdict.h"

/* One event, as the stream's format has encoded it. */
struct output_record {
    struct bytes data;
    struct bytes id;    /* the event's; empty unless `single` or `sends_messages` asks for it */
    struct bytes route; /* its own path, topic, headers and the like: see event/route.h */
};

/*
 * The verdict, and all that it points to, lasts until the callback returns. The callback may call
 * any function of output/output.h, output_close included.
 */
typedef void output_done_fn(void *context, const struct verdict *verdict);

/* A request as it would be sent, with its secrets masked. */
struct output_preview {
    const char *method; /* the protocol's word for sending, such as POST */
    char *url;
    struct buf headers; /* "Name: value" and a line feed for each, in the order of sending */
    struct buf body;    /* before compression */
};
