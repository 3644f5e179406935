#include "output/archive/verify.h"

#include <stdlib.h>

#include "base/mem.h"
#include "base/timer.h"
#include "output/archive/directory_store.h"
#include "output/archive/kept_reply.h"
#include "output/output_type.h"

enum {
    OBJECTS_AT_ONCE = 4,
    KEYS_PER_PAGE = 100000,
    /* A short outage must not end hours of reading. The waits double, and add up to 25 s. */
    TRIES = 9,
    FIRST_RETRY_MS = 100,
    /* For a 4xx, or a store that has never answered. Renewed keys may still cure that. */
    TRIES_IF_REFUSED = 3,
    DIRECTORY_TIMEOUT_MS = 10 * 60 * 1000,
};

struct reader {
    uv_loop_t loop;
    struct object_store *store;
    struct verifier *verifier;
    size_t objects_under_way;
    bool store_has_answered;
    bool has_failed;
    struct error *error;
};

/* A listing if it has a range; otherwise a get. */
struct request {
    struct reader *reader;
    const struct object_range *range;
    char *key;
    size_t max_bytes;
    int tries;
    struct timer *retry;
    bool has_ended;
    struct kept_reply *kept; /* NULL: it is for an object, whose reply goes to the verifier */
};

static void issue(struct request *request);

static int tries_for(const struct reader *reader, const struct verdict *failure)
{
    bool is_outage = reader->store_has_answered && failure->status / 100 != 4;
    return is_outage || failure->kind == VERDICT_THROTTLED ? TRIES : TRIES_IF_REFUSED;
}

static void on_retry(void *context)
{
    struct request *request = context;
    timer_close(request->retry);
    issue(request);
}

static void on_reply(void *context, const struct object_reply *reply)
{
    struct request *request = context;
    struct reader *reader = request->reader;
    reader->store_has_answered |= reply->outcome != OBJECT_FAILED;
    if (reply->outcome == OBJECT_FAILED && !reader->has_failed) {
        if (request->tries < tries_for(reader, &reply->verdict)) {
            request->retry = timer_new(&reader->loop, on_retry, request);
            timer_set(request->retry, clock_ms() + (FIRST_RETRY_MS << (request->tries - 1)));
            return;
        }
        reader->has_failed = true;
        *reader->error = reply->verdict.reason;
        if (request->key)
            error_prefix(reader->error, "%s", request->key);
    }
    request->has_ended = true;
    if (request->kept) {
        kept_reply_copy(request->kept, reply);
        return;
    }
    if (reply->outcome != OBJECT_FAILED)
        verifier_take_object(reader->verifier, request->key, reply);
    reader->objects_under_way--;
    free(request->key);
    free(request);
}

static void issue(struct request *request)
{
    struct object_store *store = request->reader->store;
    request->tries++;
    if (request->range)
        store->type->list(store, *request->range, on_reply, request);
    else
        store->type->get(store, request->key, request->max_bytes, on_reply, request);
}

static bool await(struct request request)
{
    issue(&request);
    while (!request.has_ended)
        uv_run(&request.reader->loop, UV_RUN_ONCE);
    free(request.key);
    return !request.reader->has_failed;
}

static void await_objects(struct reader *reader, size_t at_most)
{
    while (reader->objects_under_way > at_most)
        uv_run(&reader->loop, UV_RUN_ONCE);
}

static void read_object(struct reader *reader, const char *key)
{
    await_objects(reader, OBJECTS_AT_ONCE - 1);
    struct request *request = mem_alloc(1, sizeof *request);
    *request = (struct request){reader, .key = mem_strdup(key), .max_bytes = OBJECT_MAX_BYTES};
    reader->objects_under_way++;
    issue(request);
}

static void read_objects(struct reader *reader, const struct object_names *names)
{
    struct buf key = {0};
    for (size_t i = 0; i < names->count && !reader->has_failed; i++) {
        key.size = 0;
        object_name_add_key(&key, &names->items[i]);
        read_object(reader, buf_text(&key));
    }
    buf_free(&key);
}

static void visit_manifest(struct reader *reader, const char *key)
{
    if (!verifier_wants_manifest(reader->verifier, key))
        return;
    struct kept_reply kept = {0};
    if (await((struct request){reader, .key = mem_strdup(key), .max_bytes = MANIFEST_MAX_BYTES,
                               .kept = &kept})) {
        const struct object_names *names = verifier_take_manifest(reader->verifier, &kept.reply);
        if (names) {
            read_objects(reader, names);
        } else {
            reader->has_failed = true;
            error_set(reader->error,
                      "its manifests list more than %d objects; check the later "
                      "ones with --from",
                      VERIFIER_MAX_OBJECTS);
        }
    }
    kept_reply_free(&kept);
}

static void visit_key(struct reader *reader, const char *key)
{
    if (verifier_wants_object(reader->verifier, key))
        read_object(reader, key);
}

static void visit_all(struct reader *reader, const char *prefix, const char *start,
                      void (*visit)(struct reader *, const char *key))
{
    struct buf after = {0};
    struct kept_reply page = {.reply.has_more = true};
    buf_add_text(&after, start);
    while (page.reply.has_more && !reader->has_failed) {
        struct object_range range = {prefix, buf_text(&after), KEYS_PER_PAGE};
        await((struct request){reader, &range, .kept = &page});
        for (size_t i = 0; i < page.reply.key_count && !reader->has_failed; i++) {
            /* A store that ignored `after` would keep this going for ever. */
            if (strcmp(page.keys[i], buf_text(&after)) <= 0) {
                reader->has_failed = true;
                error_set(reader->error, "the store does not list its keys in order");
                break;
            }
            after.size = 0;
            buf_add_text(&after, page.keys[i]);
            visit(reader, page.keys[i]);
        }
    }
    await_objects(reader, 0);
    kept_reply_free(&page);
    buf_free(&after);
}

static struct object_store *open_store(uv_loop_t *loop, struct archive_place place)
{
    if (place.directory)
        return directory_store_open(loop, place.directory, DIRECTORY_TIMEOUT_MS);
    return ((const struct output_type *)place.stream->output)->store->open(loop, place.stream);
}

/* Manifests come first. What a running relay writes meanwhile then counts as unsealed. */
bool archive_verify(struct archive_place place, struct verifier *verifier, struct error *error)
{
    struct reader reader = {.verifier = verifier, .error = error};
    int status = uv_loop_init(&reader.loop);
    if (status != 0)
        return error_set(error, "cannot start an event loop: %s", uv_strerror(status));
    reader.store = open_store(&reader.loop, place);
    visit_all(&reader, MANIFEST_PREFIX, "", visit_manifest);
    if (!reader.has_failed)
        visit_all(&reader, "", verifier_end_manifests(verifier), visit_key);
    reader.store->type->close(reader.store);
    uv_run(&reader.loop, UV_RUN_DEFAULT);
    uv_loop_close(&reader.loop);
    return !reader.has_failed;
}
