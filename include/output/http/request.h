/*
 * What a stream's requests look like: their URL and headers. It does no I/O, and `preview` prints
 * what it builds.
 */
#pragma once

#include "config/stream_config.h"
#include "output/excerpt.h"
#include "output/http/api.h"
#include "output/http_client/headers.h"
#include "output/http_client/url.h"

/* What stands for a secret in a request that is built to be shown. */
#define REQUEST_MASK "****"

struct request_plan {
    const struct stream_config *stream;
    const struct framing *framing;
    bool masked;
    struct url_parts parts; /* completed for the format's API; never masked */
    char *url;              /* likewise */
    struct headers common;  /* of every request to the destination, whatever its body */
    struct headers content; /* of every request that carries events */
    struct signer *signer;
    struct secret_set secrets;  /* to blank in excerpts */
    const struct http_api *api; /* NULL: the format has none */
    int64_t ack_timeout_ms;     /* Splunk's; 0: an accepted request is a delivered one */
};

/* What differs from one request to the next. */
struct request_content {
    struct bytes body;     /* before compression */
    struct bytes event_id; /* of the only event, else empty */
    struct bytes route;    /* likewise */
    int64_t time_s;        /* since 1970 */
    const char *channel;   /* if the plan has an `ack_timeout_ms` */
};

/* `stream` and `framing` must outlive the plan. */
struct request_plan *request_plan_new(const struct stream_config *stream,
                                      const struct framing *framing, bool masked);
void request_plan_free(struct request_plan *plan);

/* The URL for an event with this route. It is the plan's own, or else made in `room`. */
const char *request_url(const struct request_plan *plan, struct bytes route, struct buf *room);

const char *request_method(const struct request_plan *plan);

/* Adds the headers of a request that carries events, signed if the stream signs. */
void request_add_headers(const struct request_plan *plan, struct request_content content,
                         struct headers *headers);

/* Adds the headers of a poll for Splunk's acknowledgement, signed likewise. */
void request_add_poll_headers(const struct request_plan *plan, struct request_content content,
                              struct headers *headers);

/* Adds an OAuth2 access token. */
void request_add_token(const struct request_plan *plan, struct secret token,
                       struct headers *headers);

/* Adds User-Agent and Accept, unless they are there. */
void request_add_identity(struct headers *headers);

/* As request_url, with the configured path and query masked but for what the format would put. */
char *request_masked_url(const struct request_plan *plan, struct bytes route);
