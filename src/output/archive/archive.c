/*
 * A request's way: it waits until the sealer is ready, if the stream has one; is compressed, hashed
 * and named on the thread pool; is put; and is handed to the sealer.
 *
 * A request that is tried again gets a new name, since names hold the time. So a put whose reply
 * was lost leaves the events in two objects, and both are sealed.
 */
#include "output/archive/archive.h"

#include <stdlib.h>

#include "base/mem.h"
#include "base/timer.h"
#include "output/archive/sealer.h"
#include "output/excerpt.h"
#include "output/gzip.h"
#include "output/messages.h"

#define CONTENT_TYPE "application/gzip"

const char *const archive_formats[] = {"ndjson", "ocsf", NULL};

enum upload_state {
    UPLOAD_AWAITING_SEALER,
    UPLOAD_PACKING,
    UPLOAD_PUTTING,
};

struct upload {
    struct archive *archive; /* NULL once that has closed and only the thread pool holds this */
    LIST_ENTRY(upload) link;
    enum upload_state state;
    int64_t began_at_ms;
    output_done_fn *done;
    void *context;
    struct buf excerpt; /* for the attempt log */

    struct sealer_wait wait;
    uv_work_t work;
    struct ed25519_private *key; /* or NULL */
    struct buf body;
    struct object_name name;
};

struct archive {
    struct output output;
    uv_loop_t *loop;
    const struct stream_config *stream;
    struct object_store *store;
    struct sealer *sealer; /* NULL without a signing key */
    LIST_HEAD(, upload) uploads;
};

static const struct output_type *type_of(const struct stream_config *stream)
{
    return (const struct output_type *)stream->output;
}

static void free_upload(struct upload *upload)
{
    ed25519_release(upload->key);
    buf_free(&upload->excerpt);
    buf_free(&upload->body);
    free(upload);
}

static void report(struct upload *upload, struct verdict verdict)
{
    verdict.duration_ms = clock_ms() - upload->began_at_ms;
    if (attempt_is_logged(&upload->archive->stream->attempts, &verdict))
        verdict.request = buf_bytes(&upload->excerpt);
    else
        verdict.reply = (struct bytes){0};
    LIST_REMOVE(upload, link);
    upload->done(upload->context, &verdict);
    free_upload(upload);
}

/* A key that is taken holds the same content, since its hash is part of the key. */
static void on_put(void *context, const struct object_reply *reply)
{
    struct upload *upload = context;
    struct verdict verdict = reply->verdict;
    if (reply->outcome != OBJECT_FAILED) {
        verdict =
            (struct verdict){VERDICT_ACCEPTED, .status = verdict.status, .reply = verdict.reply};
        if (upload->archive->sealer)
            sealer_add(upload->archive->sealer, &upload->name);
    }
    report(upload, verdict);
}

static void put(struct upload *upload)
{
    struct object_store *store = upload->archive->store;
    struct buf key = {0};
    object_name_add_key(&key, &upload->name);
    struct object_put object = {buf_text(&key), CONTENT_TYPE, upload->body, upload->name.hash};
    upload->body = (struct buf){0};
    upload->state = UPLOAD_PUTTING;
    store->type->put(store, object, on_put, upload);
    buf_free(&key);
}

static void pack_on_thread(uv_work_t *work)
{
    struct upload *upload = work->data;
    gzip_compress(&upload->body);
    upload->name = object_name_make(clock_unix_ms(), buf_bytes(&upload->body), upload->key);
}

static void on_packed(uv_work_t *work, int status)
{
    (void)status;
    struct upload *upload = work->data;
    if (!upload->archive) {
        free_upload(upload);
    } else if (upload->body.size > OBJECT_MAX_BYTES) {
        struct verdict verdict = {.kind = VERDICT_TOO_LARGE};
        error_set(&verdict.reason, "the object would be larger than %d MiB, compressed",
                  OBJECT_MAX_BYTES >> 20);
        report(upload, verdict);
    } else {
        put(upload);
    }
}

static void pack(struct upload *upload)
{
    upload->state = UPLOAD_PACKING;
    uv_queue_work(upload->archive->loop, &upload->work, pack_on_thread, on_packed);
}

static void on_sealer_tried(void *context, const struct verdict *failure)
{
    if (failure)
        report(context, *failure);
    else
        pack(context);
}

static struct buf join_lines(const struct output_record *records, size_t count)
{
    size_t size = count;
    for (size_t i = 0; i < count; i++)
        size += records[i].data.size;
    struct buf lines = {0};
    buf_room(&lines, size);
    for (size_t i = 0; i < count; i++) {
        buf_add(&lines, records[i].data);
        buf_add_char(&lines, '\n');
    }
    return lines;
}

static void save_excerpt(struct upload *upload, const struct stream_config *stream)
{
    if (stream->attempts.log == ATTEMPTS_NONE || stream->attempts.request_bytes == 0)
        return;
    struct secret_set secrets = {0};
    messages_add_secrets(&secrets, stream);
    excerpt_add(&upload->excerpt, buf_bytes(&upload->body), true,
                (size_t)stream->attempts.request_bytes, &secrets);
    secret_set_free(&secrets);
}

void archive_send(struct output *output, const struct output_record *records, size_t count,
                  output_done_fn *done, void *context)
{
    struct archive *archive = (struct archive *)output;
    struct upload *upload = mem_alloc(1, sizeof *upload);
    *upload = (struct upload){
        .archive = archive,
        .began_at_ms = clock_ms(),
        .done = done,
        .context = context,
        .wait = {.done = on_sealer_tried, .context = upload},
        .work.data = upload,
        .key = archive->sealer ? ed25519_retain(sealer_key(archive->sealer)) : NULL,
        .body = join_lines(records, count),
    };
    save_excerpt(upload, archive->stream);
    LIST_INSERT_HEAD(&archive->uploads, upload, link);
    if (archive->sealer && !sealer_is_ready(archive->sealer))
        sealer_seal_now(archive->sealer, &upload->wait);
    else
        pack(upload);
}

static struct sealer *acquire_sealer(uv_loop_t *loop, const struct stream_config *stream)
{
    if (!secret_is_set(stream->archive.signing_key))
        return NULL;
    return sealer_acquire(loop, stream, type_of(stream)->store);
}

struct output *archive_open(uv_loop_t *loop, const struct stream_config *stream,
                            const struct framing *framing)
{
    (void)framing;
    struct archive *archive = mem_alloc(1, sizeof *archive);
    archive->loop = loop;
    archive->stream = stream;
    archive->store = type_of(stream)->store->open(loop, stream);
    archive->sealer = acquire_sealer(loop, stream);
    LIST_INIT(&archive->uploads);
    return &archive->output;
}

void archive_disconnect(struct output *output)
{
    struct object_store *store = ((struct archive *)output)->store;
    store->type->disconnect(store);
}

static void abandon(struct upload *upload)
{
    switch (upload->state) {
    case UPLOAD_AWAITING_SEALER:
        sealer_cancel_wait(upload->archive->sealer, &upload->wait);
        free_upload(upload);
        break;
    case UPLOAD_PACKING:
        upload->archive = NULL;
        (void)uv_cancel((uv_req_t *)&upload->work);
        break;
    case UPLOAD_PUTTING:
        free_upload(upload);
        break;
    }
}

void archive_close(struct output *output)
{
    struct archive *archive = (struct archive *)output;
    archive->store->type->close(archive->store);
    for (struct upload *upload = LIST_FIRST(&archive->uploads), *next; upload; upload = next) {
        next = LIST_NEXT(upload, link);
        abandon(upload);
    }
    if (archive->sealer)
        sealer_release(archive->sealer);
    free(archive);
}

void archive_recover(uv_loop_t *loop, const struct stream_config *stream)
{
    struct sealer *sealer = acquire_sealer(loop, stream);
    if (!sealer)
        return;
    sealer_seal_now(sealer, NULL);
    sealer_release(sealer);
}

bool archive_finish(void)
{
    return sealer_finish_all();
}

struct output_preview archive_preview(const struct stream_config *stream,
                                      const struct framing *framing,
                                      const struct output_record *record, bool show_url)
{
    (void)framing;
    (void)show_url;
    char *top = type_of(stream)->describe(stream);
    struct output_preview preview = {
        .method = "PUT",
        .url = mem_printf("%s/YYYY/MM/DD/HH/TIME-SHA256%s" OBJECT_SUFFIX, top,
                          secret_is_set(stream->archive.signing_key) ? "-SIGNATURE" : ""),
        .body = join_lines(record, 1),
    };
    buf_add_text(&preview.headers, "Content-Type: " CONTENT_TYPE "\n");
    free(top);
    return preview;
}
