/*
 * A stream's access token, by the client credentials grant. One token request runs at a time, and
 * only when a token is asked for: an idle stream renews nothing.
 */
#pragma once

#include "config/config.h"
#include "core/verdict.h"
#include "output/http_client/curl_pool.h"
#include "output/http_client/reply.h"

struct oauth2;

struct access_token {
    struct secret secret; /* valid until the loop next turns */
    uint64_t serial;      /* tells one token from the next */
};

struct token_failure {
    struct verdict verdict;
    struct reply refusal; /* empty unless the status was an error: a 2xx may hold a token */
};

/* Ends a token request: one of `token` and `failure` is NULL. It may free the oauth2. */
typedef void oauth2_done_fn(void *context, const struct access_token *token,
                            const struct token_failure *failure);

struct oauth2 *oauth2_new(uv_loop_t *loop, const struct stream_config *stream, oauth2_done_fn *done,
                          void *context);

/* Abandons a token request in flight, without a callback, and keeps the token. */
void oauth2_disconnect(struct oauth2 *oauth2);

/* Disconnects too. Both take NULL. */
void oauth2_free(struct oauth2 *oauth2);

/*
 * NULL if there is no good token: one is then being fetched, and `done` will follow. A token near
 * its end is still given out, while its successor is fetched. `pool` must stay the same, and
 * open, until oauth2_disconnect.
 */
const struct access_token *oauth2_token(struct oauth2 *oauth2, struct curl_pool *pool);

/* The newest token, good or not; empty before the first. */
struct bytes oauth2_last_token(const struct oauth2 *oauth2);

/*
 * The destination answered this token with 401. True if another token is worth a try, which
 * oauth2_token will then supply. While new tokens are refused too, they come ever more rarely.
 */
bool oauth2_refused(struct oauth2 *oauth2, uint64_t serial);

/* The destination answered with any other status. */
void oauth2_accepted(struct oauth2 *oauth2);
