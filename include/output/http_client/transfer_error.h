/* Why libcurl gave a transfer up, in one line for an operator. */
#pragma once

#include <curl/curl.h>

#include "base/error.h"
#include "config/config.h"

struct transfer_error {
    CURL *easy;
    CURLcode code;
    const char *detail; /* libcurl's error buffer */
    const struct http_config *http;
    const char *url;
    size_t max_reply_bytes;
    bool lookup_timed_out; /* net/lookup.h did, and not libcurl */
    bool is_refused;       /* the address guard allowed none of the host's addresses */
};

/*
 * The limit of the relay (output/shortage.h) that caused a failure without a reply, or 0. `noted`
 * is one that the transfer ran into on its way.
 */
int transfer_error_shortage(const struct transfer_error *failure, int noted);

/*
 * The line begins with the step that failed: DNS, connect, proxy, TLS, timeout, network or reply.
 * Of a URL it names only host and port, and it is the same each time the same thing happens.
 */
void transfer_error_explain(const struct transfer_error *failure, struct error *reason);
