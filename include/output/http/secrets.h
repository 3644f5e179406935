/* What a server could echo that must not be stored or shown: the secrets of an HTTP stream. */
#pragma once

#include "config/stream_config.h"
#include "output/excerpt.h"
#include "output/http_client/headers.h"

/*
 * Credentials, the values of `http.headers`, the parts of a URL that may be a token, and what the
 * references in a template, a path or a webhook's headers hold.
 */
void secrets_add_stream(struct secret_set *set, const struct stream_config *stream);

/* The credentials and signatures in the headers of one request. */
void secrets_add_request(struct secret_set *set, const struct headers *headers);
