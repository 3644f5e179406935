/*
 * One request at a time, under a stream's `http` settings: deadlines, TLS, proxy, a cap on the
 * reply. It follows no redirect, and in a pool with an address guard it resolves names by
 * net/lookup.h. A transfer is made to be used again and again.
 */
#pragma once

#include "config/config.h"
#include "output/http_client/curl_pool.h"
#include "output/http_client/headers.h"
#include "output/http_client/reply.h"

enum {
    TRANSFER_KEPT_HEADERS = 2
};

struct transfer;

struct transfer_options {
    const struct http_config *http;
    bool fresh_connection; /* close each connection after one request */
    bool keep_cookies;     /* send back what earlier replies to this transfer have set */
    bool trust_system_too; /* `ca_file` adds to the system's authorities, not replaces them */
};

/* Everything it points to must stay as it is until the response. */
struct post {
    const char *method; /* NULL: POST. "GET" sends no body */
    const char *url;
    const struct headers *headers;
    struct bytes body;
    size_t max_reply_bytes;
    /* How much is kept of a 2xx's body, and of any other's. The rest is read and dropped. */
    size_t keep_if_ok, keep_if_not;
    /* The names of the reply's headers to keep, each with its colon; the rest are NULL. */
    const char *keep_headers[TRANSFER_KEPT_HEADERS];
};

struct response {
    struct reply reply;
    int64_t retry_after_ms; /* 0: none, or one that is junk or past */
    const char *failure;    /* why there is no reply, or only part of one; else NULL. No secret */
    bool not_sent;          /* the failure is a limit of the relay (output/shortage.h) */
    /* The values of `keep_headers`, in that order; empty for one that the reply lacks. */
    struct bytes headers[TRANSFER_KEPT_HEADERS];
};

/* The response lasts until the callback returns. It may start the transfer again, or free it. */
typedef void transfer_done_fn(void *context, const struct response *response);

/* Once by each output that uses transfers, from its own hooks of these names. */
void transfer_setup(void);
void transfer_teardown(void);

struct transfer *transfer_new(struct curl_pool *pool, struct transfer_options options);

/* Abandons a request in flight, without a callback. */
void transfer_free(struct transfer *transfer);

/* `done` runs once, after this call has returned. */
void transfer_start(struct transfer *transfer, struct post post, transfer_done_fn *done,
                    void *context);
