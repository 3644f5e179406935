/*
 * AWS Signature Version 4. libcurl has its own, but before 8.14 it signs too few headers or encodes
 * the path and the query differently from S3.
 */
#pragma once

#include <time.h>

#include "base/secret.h"
#include "output/archive/notation.h"
#include "output/http_client/headers.h"

struct aws_keys {
    const char *id;
    struct secret secret;
    struct secret session_token; /* "" for keys that do not expire */
};

struct sigv4_request {
    const char *method;
    const char *path;  /* as it is sent, and encoded by sigv4_add_encoded */
    const char *query; /* likewise, and sorted by name; "" for none */
    struct sha256 body_sha256;
    const char *region, *service;
    time_t time_s;
};

/* Appends `text` percent-encoded, as the signature wants it. In a path, '/' stays as it is. */
void sigv4_add_encoded(struct buf *out, const char *text, bool is_path);

/*
 * Adds the time, the body's hash and the session token to `headers`, and then an Authorization that
 * covers them all. `headers` must have Host, no name twice, and no value with a run of spaces.
 */
void sigv4_sign(const struct sigv4_request *request, const struct aws_keys *keys,
                struct headers *headers);
