/*
 * A round alternates between a request to the store and a step of the chain. The steps run on the
 * thread pool, since one may check thousands of signatures.
 *
 * A round that fails is tried again: for ever while an output uses the sealer, a few times after
 * that, and not at all once the process is stopping. What stays unsealed joins the next manifest
 * that any relay writes.
 */
#include "output/archive/sealer.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/mem.h"
#include "base/minmax.h"
#include "base/timer.h"
#include "core/backoff.h"
#include "output/archive/chain.h"
#include "output/archive/kept_reply.h"

enum {
    RETRY_BASE_MS = 500,
    RETRY_MAX_MS = 60000,
    TRIES_WITHOUT_USERS = 3,
};

enum sealer_state {
    SEALER_IDLE,
    SEALER_DUE, /* the timer is set */
    SEALER_IN_ROUND,
};

struct sealer {
    LIST_ENTRY(sealer) link;
    uv_loop_t *loop;
    const struct stream_config *stream;
    struct ed25519_private *key;
    struct object_store *store;
    struct timer *timer;
    size_t users;

    enum sealer_state state;
    int64_t due_at_ms; /* of the next round; NEVER if there is nothing for one */
    bool is_ready;
    int64_t failures;            /* in a row */
    struct object_names written; /* since the last round began */
    TAILQ_HEAD(, sealer_wait) waits;

    /* The round. While a step runs, these are the thread's. */
    struct chain *chain;
    uv_work_t work;
    struct kept_reply reply;
    const struct chain_step *step;
    bool must_be_repeated; /* if it fails. One that only requests wait for is retried with them */
};

static LIST_HEAD(, sealer) sealers;
static bool is_finishing;

static void destroy(struct sealer *sealer)
{
    assert(TAILQ_EMPTY(&sealer->waits));
    LIST_REMOVE(sealer, link);
    timer_close(sealer->timer);
    sealer->store->type->close(sealer->store);
    chain_free(sealer->chain);
    object_names_free(&sealer->written);
    ed25519_release(sealer->key);
    stream_config_release(sealer->stream);
    free(sealer);
}

/* Decides what comes next, outside a round. It may free the sealer. */
static void schedule(struct sealer *sealer)
{
    if (sealer->state == SEALER_IN_ROUND)
        return;
    bool has_work = sealer->due_at_ms != NEVER;
    if (!has_work && sealer->users == 0) {
        destroy(sealer);
        return;
    }
    bool hurries = is_finishing || (sealer->users == 0 && sealer->failures == 0);
    sealer->state = has_work ? SEALER_DUE : SEALER_IDLE;
    timer_set(sealer->timer, has_work && hurries ? 0 : sealer->due_at_ms);
}

static void make_due(struct sealer *sealer, int64_t at_ms)
{
    sealer->due_at_ms = min_i64(sealer->due_at_ms, at_ms);
}

static void log_report(const struct sealer *sealer)
{
    const struct chain_report *report = chain_report(sealer->chain);
    const char *name = sealer->stream->name;
    if (report->number > 0) {
        struct buf hash = {0};
        notation_add_sha256(&hash, &report->hash);
        log_write(LOG_LEVEL_INFO, name,
                  "sealed %zu object%s with manifest %" PRId64 ", whose SHA-256 is %s",
                  report->sealed, report->sealed == 1 ? "" : "s", report->number, buf_text(&hash));
        buf_free(&hash);
    }
    if (report->strange > 0)
        log_repeated(LOG_LEVEL_WARN, name,
                     "the archive has recent files that no relay has signed (%zu); they are not "
                     "sealed, and `outboxd verify` names them",
                     report->strange);
    if (report->unusable > 0)
        log_repeated(LOG_LEVEL_WARN, name,
                     "the archive has damaged manifests (%zu); `outboxd verify` names them",
                     report->unusable);
}

static void note_failure(struct sealer *sealer, const struct verdict *failure)
{
    sealer->failures++;
    if (!sealer->must_be_repeated)
        return; /* the requests that waited report it */
    bool gives_up = is_finishing || (sealer->users == 0 && sealer->failures >= TRIES_WITHOUT_USERS);
    log_repeated(LOG_LEVEL_WARN, sealer->stream->name, "%s; %s", failure->reason.text,
                 gives_up ? "what is unsealed will join the next manifest" : "trying again");
    int64_t delay_ms = (int64_t)RETRY_BASE_MS << min_i64(sealer->failures - 1, 16);
    sealer->must_be_repeated = !gives_up;
    sealer->due_at_ms = gives_up ? NEVER : clock_ms() + min_i64(delay_ms, RETRY_MAX_MS);
}

static void end_round(struct sealer *sealer, const struct verdict *failure)
{
    log_report(sealer);
    if (!failure && !sealer->is_ready && sealer->stream->archive.seal_unsigned)
        log_repeated(LOG_LEVEL_WARN, sealer->stream->name,
                     "the archive has its first manifests; remove archive.seal_unsigned, or "
                     "whoever empties the archive can have other objects sealed");
    sealer->is_ready = !failure;
    if (failure) {
        note_failure(sealer, failure);
    } else {
        sealer->failures = 0;
        sealer->must_be_repeated = false;
    }

    /* Those that the callbacks add wait for the next round. */
    struct sealer_wait end = {0};
    TAILQ_INSERT_TAIL(&sealer->waits, &end, link);
    for (struct sealer_wait *wait = NULL; wait != &end;) {
        wait = TAILQ_FIRST(&sealer->waits);
        TAILQ_REMOVE(&sealer->waits, wait, link);
        if (wait != &end)
            wait->done(wait->context, failure);
    }
    sealer->store->type->disconnect(sealer->store);
    if (!TAILQ_EMPTY(&sealer->waits))
        make_due(sealer, 0);
    sealer->state = SEALER_IDLE;
    schedule(sealer);
}

/* Whatever the store makes of a manifest, no event is to blame. */
static void fail_round(struct sealer *sealer, struct verdict failure)
{
    if (failure.kind != VERDICT_NOT_SENT && failure.kind != VERDICT_THROTTLED)
        failure.kind = VERDICT_FAILED;
    error_prefix(&failure.reason, "cannot seal the archive");
    end_round(sealer, &failure);
}

static void take_step(struct sealer *sealer);

static void step_on_thread(uv_work_t *work)
{
    struct sealer *sealer = work->data;
    sealer->step = chain_continue(sealer->chain, &sealer->reply.reply, clock_unix_ms());
}

static void on_stepped(uv_work_t *work, int status)
{
    (void)status;
    struct sealer *sealer = work->data;
    kept_reply_free(&sealer->reply);
    take_step(sealer);
}

static void on_reply(void *context, const struct object_reply *reply)
{
    struct sealer *sealer = context;
    if (reply->outcome == OBJECT_FAILED) {
        fail_round(sealer, reply->verdict);
        return;
    }
    kept_reply_copy(&sealer->reply, reply);
    uv_queue_work(sealer->loop, &sealer->work, step_on_thread, on_stepped);
}

static void put_manifest(struct sealer *sealer, const char *key, struct bytes text)
{
    struct object_put put = {.key = key, .content_type = "text/plain", .sha256 = sha256_of(text)};
    buf_add(&put.body, text);
    sealer->store->type->put(sealer->store, put, on_reply, sealer);
}

static void take_step(struct sealer *sealer)
{
    const struct chain_step *step = sealer->step;
    struct object_store *store = sealer->store;
    switch (step->action) {
    case CHAIN_LIST:
        store->type->list(store, step->range, on_reply, sealer);
        break;
    case CHAIN_GET:
        store->type->get(store, step->key, MANIFEST_MAX_BYTES, on_reply, sealer);
        break;
    case CHAIN_PUT:
        put_manifest(sealer, step->key, step->body);
        break;
    case CHAIN_DONE:
        end_round(sealer, NULL);
        break;
    case CHAIN_FAILED:
        fail_round(sealer, (struct verdict){.kind = VERDICT_FAILED, .reason = step->error});
        break;
    }
}

static void begin_round(void *context)
{
    struct sealer *sealer = context;
    assert(sealer->state == SEALER_DUE);
    sealer->state = SEALER_IN_ROUND;
    sealer->due_at_ms = NEVER;
    sealer->must_be_repeated |= sealer->written.count > 0 || TAILQ_EMPTY(&sealer->waits);
    sealer->step = chain_begin(sealer->chain, &sealer->written, clock_unix_ms());
    object_names_free(&sealer->written);
    take_step(sealer);
}

static struct sealer *find(const struct stream_config *stream)
{
    struct sealer *sealer = LIST_FIRST(&sealers);
    while (sealer && !stream_config_equal(sealer->stream, stream))
        sealer = LIST_NEXT(sealer, link);
    return sealer;
}

struct sealer *sealer_acquire(uv_loop_t *loop, const struct stream_config *stream,
                              const struct object_store_type *store)
{
    assert(!stream->type);
    struct sealer *sealer = find(stream);
    if (!sealer) {
        struct error unused; /* the key was checked when the file was loaded */
        sealer = mem_alloc(1, sizeof *sealer);
        sealer->loop = loop;
        sealer->stream = stream_config_retain(stream);
        sealer->key =
            mem_must(ed25519_read_private(bytes_of(stream->archive.signing_key.exposed), &unused));
        sealer->store = store->open(loop, stream);
        sealer->timer = timer_new(loop, begin_round, sealer);
        sealer->due_at_ms = NEVER;
        sealer->chain = chain_new((struct chain_setup){
            .key = sealer->key,
            .stream = stream->name,
            .put_timeout_ms = OBJECT_MAX_TIMEOUTS * stream->http.timeout_ms,
            .seals_unsigned = stream->archive.seal_unsigned,
        });
        sealer->work.data = sealer;
        TAILQ_INIT(&sealer->waits);
        LIST_INSERT_HEAD(&sealers, sealer, link);
    }
    sealer->users++;
    return sealer;
}

void sealer_release(struct sealer *sealer)
{
    assert(sealer->users > 0);
    sealer->users--;
    schedule(sealer);
}

struct ed25519_private *sealer_key(const struct sealer *sealer)
{
    return sealer->key;
}

bool sealer_is_ready(const struct sealer *sealer)
{
    return sealer->is_ready;
}

void sealer_seal_now(struct sealer *sealer, struct sealer_wait *wait)
{
    if (wait)
        TAILQ_INSERT_TAIL(&sealer->waits, wait, link);
    if (sealer->state == SEALER_IN_ROUND)
        return;
    make_due(sealer, 0);
    schedule(sealer);
}

void sealer_cancel_wait(struct sealer *sealer, struct sealer_wait *wait)
{
    TAILQ_REMOVE(&sealer->waits, wait, link);
}

void sealer_add(struct sealer *sealer, const struct object_name *name)
{
    object_names_add(&sealer->written, name);
    make_due(sealer, clock_ms() + sealer->stream->archive.seal_every_ms);
    schedule(sealer);
}

bool sealer_finish_all(void)
{
    bool is_first_call = !is_finishing, all_idle = true;
    is_finishing = true;
    for (struct sealer *sealer = LIST_FIRST(&sealers); sealer; sealer = LIST_NEXT(sealer, link)) {
        if (is_first_call && sealer->state == SEALER_DUE)
            timer_set(sealer->timer, 0);
        all_idle &= sealer->state == SEALER_IDLE;
    }
    return all_idle;
}
