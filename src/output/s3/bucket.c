/*
 * A request waits for keys if there are none, and is then signed, sent, read and reported. It
 * travels in a slot, which is kept for the next one together with its transfer.
 */
#include "output/s3/bucket.h"

#include <stdlib.h>

#include "base/mem.h"
#include "base/timer.h"
#include "output/s3/key_cache.h"
#include "output/s3/request.h"

struct bucket_slot {
    struct bucket *bucket;
    LIST_ENTRY(bucket_slot) all;
    TAILQ_ENTRY(bucket_slot) queue; /* of free slots, or of those that wait */
    struct transfer *transfer;
    struct s3_request request;
    object_done_fn *done;
    void *context;
};

TAILQ_HEAD(bucket_slots, bucket_slot);

struct bucket {
    struct object_store store;
    uv_loop_t *loop;
    const struct stream_config *stream;
    struct location location;
    struct key_cache *keys;

    /* Set if there is no location. The timer then fails each request with that error. */
    struct error *location_error;
    struct timer *timer;

    /* While connected */
    struct curl_pool *pool;
    LIST_HEAD(, bucket_slot) slots;
    struct bucket_slots free_slots, waiting;
    struct bucket_slots failing; /* those of `waiting` whose failure is being reported */

    /* Several failures are being reported in a row, and any of them may close the bucket. */
    bool reporting, closed;
};

/* The callback may take the slot again or free it, so the request leaves it first. */
static void report(struct bucket_slot *slot, const struct object_reply *reply)
{
    struct s3_request request = slot->request;
    slot->request = (struct s3_request){0};
    TAILQ_INSERT_HEAD(&slot->bucket->free_slots, slot, queue);
    slot->done(slot->context, reply);
    s3_request_free(&request);
}

static void send_or_wait(struct bucket_slot *slot);

static void on_response(void *context, const struct response *response)
{
    struct bucket_slot *slot = context;
    struct bucket *bucket = slot->bucket;
    struct object_reply reply;
    enum s3_next next = s3_request_read(&slot->request, &bucket->location,
                                        key_cache_source(bucket->keys), response, &reply);
    if (next == S3_SEND_AGAIN) {
        send_or_wait(slot);
        return;
    }
    if (next == S3_REPORT_AND_RENEW)
        key_cache_refused(bucket->keys);
    const struct attempt_policy *attempts = &bucket->stream->attempts;
    if (attempt_is_logged(attempts, &reply.verdict))
        reply.verdict.reply =
            s3_request_excerpt(&slot->request, &response->reply, (size_t)attempts->reply_bytes);
    report(slot, &reply);
}

static void sign_and_send(struct bucket_slot *slot, const struct aws_keys *keys)
{
    struct bucket *bucket = slot->bucket;
    struct post post =
        s3_request_sign(&slot->request, bucket->stream, &bucket->location, keys, time(NULL));
    transfer_start(slot->transfer, post, on_response, slot);
}

static void send_or_wait(struct bucket_slot *slot)
{
    struct bucket *bucket = slot->bucket;
    const struct aws_keys *keys =
        key_cache_get(bucket->keys, bucket->location.region, bucket->pool);
    if (keys)
        sign_and_send(slot, keys);
    else
        TAILQ_INSERT_TAIL(&bucket->waiting, slot, queue);
}

static struct bucket_slot *take_first(struct bucket_slots *slots)
{
    struct bucket_slot *slot = TAILQ_FIRST(slots);
    if (slot)
        TAILQ_REMOVE(slots, slot, queue);
    return slot;
}

/* What the callbacks send in turn waits for a fetch of its own. */
static void fail_waiting(struct bucket *bucket, const struct verdict *failure)
{
    struct object_reply reply = {.outcome = OBJECT_FAILED, .verdict = *failure};
    TAILQ_CONCAT(&bucket->failing, &bucket->waiting, queue);
    bucket->reporting = true;
    for (struct bucket_slot *slot; (slot = take_first(&bucket->failing));)
        report(slot, &reply);
    bucket->reporting = false;
    if (bucket->closed)
        free(bucket);
}

static void on_keys(void *context, const struct aws_keys *keys, const struct verdict *failure)
{
    struct bucket *bucket = context;
    if (!keys) {
        fail_waiting(bucket, failure);
        return;
    }
    for (struct bucket_slot *slot; (slot = take_first(&bucket->waiting));)
        sign_and_send(slot, keys);
}

static void on_no_location(void *context)
{
    struct bucket *bucket = context;
    fail_waiting(bucket,
                 &(struct verdict){.kind = VERDICT_FAILED, .reason = *bucket->location_error});
}

static struct bucket_slot *new_slot(struct bucket *bucket)
{
    const struct stream_config *stream = bucket->stream;
    if (!bucket->pool)
        bucket->pool =
            curl_pool_new(bucket->loop, (long)stream->policy.max_in_flight + 1, stream->guard);
    struct bucket_slot *slot = mem_alloc(1, sizeof *slot);
    slot->bucket = bucket;
    slot->transfer = transfer_new(bucket->pool, (struct transfer_options){.http = &stream->http});
    LIST_INSERT_HEAD(&bucket->slots, slot, all);
    return slot;
}

/* NULL if there is no location; `done` then gets the failure. */
static struct bucket_slot *take_slot(struct object_store *store, object_done_fn *done,
                                     void *context)
{
    struct bucket *bucket = (struct bucket *)store;
    struct bucket_slot *slot = take_first(&bucket->free_slots);
    if (!slot)
        slot = new_slot(bucket);
    slot->done = done;
    slot->context = context;
    if (!bucket->location_error)
        return slot;
    TAILQ_INSERT_TAIL(&bucket->waiting, slot, queue);
    timer_set(bucket->timer, 0);
    return NULL;
}

static void put_object(struct object_store *store, struct object_put put, object_done_fn *done,
                       void *context)
{
    struct bucket_slot *slot = take_slot(store, done, context);
    if (!slot) {
        buf_free(&put.body);
        return;
    }
    s3_request_put(&slot->request, &slot->bucket->location, put);
    send_or_wait(slot);
}

static void get_object(struct object_store *store, const char *key, size_t max_bytes,
                       object_done_fn *done, void *context)
{
    struct bucket_slot *slot = take_slot(store, done, context);
    if (!slot)
        return;
    s3_request_get(&slot->request, &slot->bucket->location, key, max_bytes);
    send_or_wait(slot);
}

static void list_objects(struct object_store *store, struct object_range range,
                         object_done_fn *done, void *context)
{
    struct bucket_slot *slot = take_slot(store, done, context);
    if (!slot)
        return;
    s3_request_list(&slot->request, &slot->bucket->location, range);
    send_or_wait(slot);
}

static void forget_slots(struct bucket *bucket)
{
    LIST_INIT(&bucket->slots);
    TAILQ_INIT(&bucket->free_slots);
    TAILQ_INIT(&bucket->waiting);
    TAILQ_INIT(&bucket->failing);
}

static struct object_store *open_bucket(uv_loop_t *loop, const struct stream_config *stream)
{
    struct bucket *bucket = mem_alloc(1, sizeof *bucket);
    bucket->store.type = &bucket_store;
    bucket->loop = loop;
    bucket->stream = stream;
    bucket->keys = key_cache_new(loop, stream, on_keys, bucket);
    forget_slots(bucket);
    struct error error;
    if (!location_find(stream, &bucket->location, &error)) {
        bucket->location_error = mem_alloc(1, sizeof error);
        *bucket->location_error = error;
        bucket->timer = timer_new(loop, on_no_location, bucket);
    }
    return &bucket->store;
}

static void disconnect(struct object_store *store)
{
    struct bucket *bucket = (struct bucket *)store;
    if (!bucket->pool)
        return;
    for (struct bucket_slot *slot = LIST_FIRST(&bucket->slots), *next; slot; slot = next) {
        next = LIST_NEXT(slot, all);
        transfer_free(slot->transfer);
        s3_request_free(&slot->request);
        free(slot);
    }
    forget_slots(bucket);
    key_cache_disconnect(bucket->keys);
    curl_pool_close(bucket->pool);
    bucket->pool = NULL;
}

static void close_bucket(struct object_store *store)
{
    struct bucket *bucket = (struct bucket *)store;
    disconnect(store);
    key_cache_close(bucket->keys);
    if (bucket->timer)
        timer_close(bucket->timer);
    free(bucket->location_error);
    location_free(&bucket->location);
    bucket->closed = true;
    if (!bucket->reporting)
        free(bucket);
}

const struct object_store_type bucket_store = {
    .open = open_bucket,
    .put = put_object,
    .get = get_object,
    .list = list_objects,
    .disconnect = disconnect,
    .close = close_bucket,
};
