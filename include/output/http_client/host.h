/* The host of a URL as libcurl reads it, and the way to give libcurl that host's addresses. */
#pragma once

#include <curl/curl.h>
#include <stdbool.h>

#include "net/lookup.h"

struct host {
    char *name, *port; /* NULL if the URL did not parse */
    bool is_address;   /* in any spelling, such as 0x7f.1, so that it needs no lookup */
};

struct host host_of(CURLU *url);
void host_free(struct host *host);

/* For CURLOPT_RESOLVE. libcurl keeps the addresses for a minute, as it does those that it finds. */
struct curl_slist *host_entries(const struct host *host, const struct lookup_result *found);
