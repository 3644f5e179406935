/*
 * The AWS keys that a stream signs with, kept fresh. Those of STS are renewed before they expire,
 * and the credentials file is read again every minute. Both happen only when keys are asked for,
 * and while they happen, or if they fail, the old keys serve.
 */
#pragma once

#include "core/verdict.h"
#include "output/http_client/curl_pool.h"
#include "output/s3/key_source.h"

struct key_cache;

/* One of `keys` and `failure` is NULL. The callback may close the cache. */
typedef void key_cache_done_fn(void *context, const struct aws_keys *keys,
                               const struct verdict *failure);

/* `stream` must last until key_cache_close. */
struct key_cache *key_cache_new(uv_loop_t *loop, const struct stream_config *stream,
                                key_cache_done_fn *done, void *context);

/* Abandons a fetch, without a callback, and leaves the pool. The keys stay. */
void key_cache_disconnect(struct key_cache *cache);
void key_cache_close(struct key_cache *cache);

/*
 * The keys, which last until the loop's next turn. If it returns NULL, `done` brings them later,
 * within twice the stream's timeout. `done` may also run unasked, after a renewal.
 */
const struct aws_keys *key_cache_get(struct key_cache *cache, const char *region,
                                     struct curl_pool *pool);

/* S3 did not take the keys. The next key_cache_get fetches others, at most once a second. */
void key_cache_refused(struct key_cache *cache);

/* Once there have been keys: where they are from, as in "the profile audit". */
const char *key_cache_source(const struct key_cache *cache);
