/*
 * A fetch has up to two steps. The credentials file or the web identity's token is read, and STS
 * trades that token for keys. Fixed keys need neither. The reading has a thread of its own: on
 * libuv's pool, a file system that stalls would hold up every other stream's compression.
 */
#include "output/s3/key_cache.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/mem.h"
#include "base/minmax.h"
#include "base/prefix.h"
#include "base/thread.h"
#include "base/timer.h"
#include "base/version.h"
#include "config/file.h"
#include "output/excerpt.h"
#include "output/http_client/transfer.h"
#include "output/s3/sts.h"
#include "output/shortage.h"

enum {
    MAX_FILE_KIB = 1024,
    MAX_TOKEN_KIB = 64,
    MAX_REPLY_BYTES = 256 * 1024,
    REREAD_MS = 60 * 1000,
    MAX_LIFETIME_S = 24 * 3600,
    MAX_RENEWAL_LEAD_MS = 10 * 60 * 1000,
    RENEWAL_RETRY_MS = 5000,
    MIN_REPLACEMENT_WAIT_MS = 1000,
};

/* It may outlast the cache, since a read cannot be stopped. */
struct file_job {
    struct key_cache *cache; /* NULL once the cache has closed */
    char *path;
    size_t max_kib;
    struct buf content;
    bool ok;
    struct error error;
};

enum fetch_state {
    FETCH_IDLE,
    FETCH_FAILING, /* the timer reports `source_error` */
    FETCH_READING, /* the timer ends the wait for `job` */
    FETCH_ASKING,
};

struct key_cache {
    uv_loop_t *loop;
    const struct stream_config *stream;
    key_cache_done_fn *done;
    void *context;
    struct key_source source;
    struct error source_error;

    enum fetch_state state;
    int64_t asked_at_ms;
    struct timer *timer;
    struct file_job *job; /* also one that is overdue, so that a stalled file takes one thread */
    struct curl_pool *pool;
    struct transfer *transfer;
    struct headers headers;
    struct buf token, form;

    struct profile texts;
    struct aws_keys keys;
    int64_t renew_at_ms, expires_at_ms;
};

static void keep(struct key_cache *cache, struct profile texts, int64_t renew_at_ms,
                 int64_t expires_at_ms)
{
    profile_free(&cache->texts);
    cache->texts = texts;
    cache->keys = (struct aws_keys){buf_text(&cache->texts.id),
                                    {buf_text(&cache->texts.secret)},
                                    {buf_text(&cache->texts.session_token)}};
    cache->renew_at_ms = renew_at_ms;
    cache->expires_at_ms = expires_at_ms;
}

static void end_fetch(struct key_cache *cache)
{
    cache->state = FETCH_IDLE;
    timer_set(cache->timer, INT64_MAX);
    if (cache->transfer)
        transfer_free(cache->transfer);
    cache->transfer = NULL;
    headers_free(&cache->headers);
    file_discard(&cache->token);
    file_discard(&cache->form);
}

static void succeed(struct key_cache *cache)
{
    end_fetch(cache);
    cache->done(cache->context, &cache->keys, NULL);
}

static void fail(struct key_cache *cache, struct verdict *failure)
{
    end_fetch(cache);
    if (failure->kind != VERDICT_NOT_SENT)
        error_prefix(&failure->reason, "AWS credentials");
    cache->renew_at_ms = clock_ms() + RENEWAL_RETRY_MS;
    if (clock_ms() < cache->expires_at_ms)
        log_repeated(LOG_LEVEL_WARN, cache->stream->name, "%s; the old keys serve for now",
                     failure->reason.text);
    cache->done(cache->context, NULL, failure);
}

/* The lifetime is counted by the server's clock, if its reply has a date. */
static bool keep_grant(struct key_cache *cache, const struct response *response,
                       struct error *error)
{
    struct profile texts = {0};
    time_t expires_at_s = 0;
    if (!sts_read_reply(&response->reply, &texts, &expires_at_s, error)) {
        profile_free(&texts);
        return false;
    }
    struct buf date = {0};
    buf_add(&date, response->headers[0]);
    time_t now_s = curl_getdate(buf_text(&date), NULL);
    buf_free(&date);

    int64_t lifetime_s = expires_at_s - (now_s > 0 ? now_s : time(NULL));
    int64_t lifetime_ms = min_i64(max_i64(lifetime_s, 1), MAX_LIFETIME_S) * 1000;
    int64_t lead_ms = min_i64(lifetime_ms / 2, MAX_RENEWAL_LEAD_MS);
    /* Keys must not run out between here and the bucket. */
    keep(cache, texts, cache->asked_at_ms + lifetime_ms - lead_ms,
         cache->asked_at_ms + lifetime_ms - lead_ms / 10);
    return true;
}

static void on_response(void *context, const struct response *response)
{
    struct key_cache *cache = context;
    const struct reply *reply = &response->reply;
    struct verdict failure = {.kind = response->not_sent ? VERDICT_NOT_SENT : VERDICT_FAILED,
                              .retry_after_ms = response->retry_after_ms};
    if (response->failure) {
        error_set(&failure.reason, "%s", response->failure);
    } else if (keep_grant(cache, response, &failure.reason)) {
        succeed(cache);
        return;
    }

    struct buf excerpt = {0};
    const struct attempt_policy *attempts = &cache->stream->attempts;
    if (reply->status / 100 != 2 && attempt_is_logged(attempts, &failure)) {
        struct secret_set secrets = {0};
        secret_set_add(&secrets, buf_bytes(&cache->token));
        excerpt_add(&excerpt, reply->body, !reply->truncated, (size_t)attempts->reply_bytes,
                    &secrets);
        secret_set_free(&secrets);
    }
    failure.reply = buf_bytes(&excerpt);
    fail(cache, &failure);
    buf_free(&excerpt);
}

static bool ask_sts(struct key_cache *cache, struct buf *file, struct error *error)
{
    const struct key_source *source = &cache->source;
    const char *token = buf_text(file);
    if (starts_with(token, "\xef\xbb\xbf"))
        token += 3;
    token += strspn(token, " \t\r\n");
    buf_add(&cache->token, (struct bytes){token, strcspn(token, " \t\r\n")});
    if (cache->token.size == 0)
        return error_set(error, "it holds no token");

    sts_add_form(&cache->form, source->role_arn, source->session_name, buf_text(&cache->token));
    headers_add(&cache->headers, "Content-Type", "application/x-www-form-urlencoded");
    headers_add(&cache->headers, "User-Agent", "outboxd/" OUTBOXD_VERSION);
    struct post post = {.url = source->sts_url,
                        .headers = &cache->headers,
                        .body = buf_bytes(&cache->form),
                        .max_reply_bytes = MAX_REPLY_BYTES,
                        .keep_if_ok = MAX_REPLY_BYTES,
                        .keep_if_not = MAX_REPLY_BYTES,
                        .keep_headers = {"Date:"}};
    /* A bucket with a private authority may have a public STS. */
    struct transfer_options options = {
        .http = &cache->stream->http, .fresh_connection = true, .trust_system_too = true};
    cache->state = FETCH_ASKING;
    timer_set(cache->timer, INT64_MAX);
    cache->transfer = transfer_new(cache->pool, options);
    transfer_start(cache->transfer, post, on_response, cache);
    return true;
}

static bool keep_profile(struct key_cache *cache, struct bytes file, struct error *error)
{
    struct profile texts = {0};
    if (!profile_read(file, cache->source.profile, &texts, error)) {
        profile_free(&texts);
        return false;
    }
    keep(cache, texts, clock_ms() + REREAD_MS, INT64_MAX);
    return true;
}

static void fail_on_file(struct key_cache *cache, const char *cause)
{
    struct verdict failure = {.kind = VERDICT_FAILED};
    int shortage = shortage_probe();
    if (shortage) {
        failure.kind = VERDICT_NOT_SENT;
        shortage_explain(shortage, &failure.reason);
    } else if (cache->source.is_last_resort) {
        error_set(&failure.reason,
                  "there are none in the stream's auth, the environment or %s: %s. outboxd asks no "
                  "metadata service, so the role of an instance or a task does not count",
                  cache->source.path, cause);
    } else {
        error_set(&failure.reason, "%s: %s", cache->source.path, cause);
    }
    fail(cache, &failure);
}

static void use_file(struct key_cache *cache, struct file_job *job)
{
    if (cache->source.kind == KEY_SOURCE_WEB_IDENTITY) {
        if (!job->ok || !ask_sts(cache, &job->content, &job->error))
            fail_on_file(cache, job->error.text);
    } else if (job->ok && keep_profile(cache, buf_bytes(&job->content), &job->error)) {
        succeed(cache);
    } else {
        fail_on_file(cache, job->error.text);
    }
}

static void read_on_thread(void *context)
{
    struct file_job *job = context;
    job->ok = file_read(job->path, job->max_kib, &job->content, &job->error);
}

static void on_read(void *context, int status)
{
    struct file_job *job = context;
    if (status != 0)
        error_set(&job->error, "cannot start a thread to read it: %s", uv_strerror(status));
    if (job->cache)
        job->cache->job = NULL;
    if (job->cache && job->cache->state == FETCH_READING)
        use_file(job->cache, job);
    file_discard(&job->content);
    free(job->path);
    free(job);
}

static void start_reading(struct key_cache *cache)
{
    cache->state = FETCH_READING;
    timer_set(cache->timer, cache->asked_at_ms + cache->stream->http.timeout_ms);
    if (cache->job)
        return;
    struct file_job *job = cache->job = mem_alloc(1, sizeof *job);
    job->cache = cache;
    job->path = mem_strdup(cache->source.path);
    job->max_kib = cache->source.kind == KEY_SOURCE_PROFILE ? MAX_FILE_KIB : MAX_TOKEN_KIB;
    thread_run(cache->loop, read_on_thread, on_read, job);
}

static void on_timer(void *context)
{
    struct key_cache *cache = context;
    if (cache->state == FETCH_READING)
        fail_on_file(cache, "reading it took longer than the stream's timeout");
    else
        fail(cache, &(struct verdict){.kind = VERDICT_FAILED, .reason = cache->source_error});
}

static bool keep_fixed(struct key_cache *cache, struct error *error)
{
    const struct aws_keys *keys = &cache->source.keys;
    struct profile texts = {0};
    buf_add_text(&texts.id, keys->id);
    buf_add_text(&texts.secret, keys->secret.exposed);
    buf_add_text(&texts.session_token, keys->session_token.exposed);
    if (!profile_check(&texts, error)) {
        profile_free(&texts);
        return error_prefix(error, "in %s", cache->source.name);
    }
    keep(cache, texts, INT64_MAX, INT64_MAX);
    return true;
}

static void start_fetch(struct key_cache *cache, const char *region)
{
    struct error *error = &cache->source_error;
    cache->asked_at_ms = clock_ms();
    key_source_free(&cache->source);
    if (!key_source_choose(cache->stream, region, &cache->source, error) ||
        (cache->source.kind == KEY_SOURCE_FIXED && !keep_fixed(cache, error))) {
        cache->state = FETCH_FAILING;
        timer_set(cache->timer, 0);
    } else if (cache->source.kind != KEY_SOURCE_FIXED) {
        start_reading(cache);
    }
}

const struct aws_keys *key_cache_get(struct key_cache *cache, const char *region,
                                     struct curl_pool *pool)
{
    int64_t now_ms = clock_ms();
    cache->pool = pool;
    if (cache->state == FETCH_IDLE && now_ms >= min_i64(cache->renew_at_ms, cache->expires_at_ms))
        start_fetch(cache, region);
    return now_ms < cache->expires_at_ms ? &cache->keys : NULL;
}

void key_cache_refused(struct key_cache *cache)
{
    if (cache->source.kind != KEY_SOURCE_FIXED &&
        clock_ms() >= cache->asked_at_ms + MIN_REPLACEMENT_WAIT_MS)
        cache->expires_at_ms = 0;
}

const char *key_cache_source(const struct key_cache *cache)
{
    return cache->source.name;
}

struct key_cache *key_cache_new(uv_loop_t *loop, const struct stream_config *stream,
                                key_cache_done_fn *done, void *context)
{
    struct key_cache *cache = mem_alloc(1, sizeof *cache);
    cache->loop = loop;
    cache->stream = stream;
    cache->done = done;
    cache->context = context;
    cache->timer = timer_new(loop, on_timer, cache);
    return cache;
}

void key_cache_disconnect(struct key_cache *cache)
{
    end_fetch(cache);
    cache->pool = NULL;
}

void key_cache_close(struct key_cache *cache)
{
    end_fetch(cache);
    if (cache->job)
        cache->job->cache = NULL;
    timer_close(cache->timer);
    key_source_free(&cache->source);
    profile_free(&cache->texts);
    free(cache);
}
