#include "output/archive/directory_store.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "base/mem.h"
#include "base/timer.h"
#include "output/archive/directory_files.h"
#include "output/shortage.h"

enum {
    /* With so many threads that have outlived their request, further requests fail at once. */
    MAX_STUCK_THREADS = 16
};

enum operation {
    OPERATION_PUT,
    OPERATION_GET,
    OPERATION_LIST,
};

struct job {
    TAILQ_ENTRY(job) link;
    object_done_fn *done; /* NULL once its time is up */
    void *context;
    pthread_t thread;
    bool has_thread;

    /* Under `lock` */
    struct directory *directory; /* NULL once that has closed. The thread then frees the job */
    bool has_ended;

    /* The thread's, until it has ended */
    enum operation operation;
    char *top, *key, *after; /* a listing's `key` is its prefix */
    size_t limit;            /* of bytes or keys */
    int64_t deadline_ms;
    bool has_synced_path;
    struct buf content;
    struct file_list list;
    int status; /* an errno value */
};

struct directory {
    struct object_store store;
    char *top;
    int64_t timeout_ms;
    uv_async_t wake;
    struct timer *timer;
    TAILQ_HEAD(, job) jobs; /* by deadline */
    size_t stuck;
    char *synced_key; /* the last that was put; or NULL */
    bool is_closed;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void free_job(struct job *job)
{
    buf_free(&job->content);
    buf_free(&job->list.keys);
    free(job->top);
    free(job->key);
    free(job->after);
    free(job);
}

static int perform(struct job *job)
{
    switch (job->operation) {
    case OPERATION_PUT:
        return directory_files_put(&(struct file_to_put){job->top, job->key,
                                                         buf_bytes(&job->content), job->deadline_ms,
                                                         .has_synced_path = job->has_synced_path});
    case OPERATION_GET:
        return directory_files_get(job->top, job->key, job->limit, &job->content);
    case OPERATION_LIST:
        break;
    }
    return directory_files_list(job->top, (struct object_range){job->key, job->after, job->limit},
                                &job->list);
}

static void *run_job(void *context)
{
    struct job *job = context;
    job->status = perform(job);
    pthread_mutex_lock(&lock);
    job->has_ended = true;
    bool is_abandoned = !job->directory;
    if (!is_abandoned)
        uv_async_send(&job->directory->wake);
    pthread_mutex_unlock(&lock);
    if (is_abandoned)
        free_job(job);
    return NULL;
}

static const char *remedy_for(const struct job *job, int status)
{
    switch (status) {
    case EROFS:
        return "; under systemd, add it to the unit's ReadWritePaths=";
    case EACCES:
        return job->operation == OPERATION_PUT ? "; the relay's user needs to write there" : "";
    case ELOOP:
    case ENOTDIR:
        return "; a file or a symbolic link stands where a directory should";
    default:
        return "";
    }
}

static struct object_reply failure_of(const struct directory *directory, const struct job *job,
                                      int status)
{
    static const char *const verbs[] = {
        [OPERATION_PUT] = "write to", [OPERATION_GET] = "read from", [OPERATION_LIST] = "list"};
    struct object_reply reply = {OBJECT_FAILED, .verdict.kind = VERDICT_FAILED};
    struct error *reason = &reply.verdict.reason;
    if (shortage_of(status) || (status == EAGAIN && !job->has_thread)) {
        reply.verdict.kind = VERDICT_NOT_SENT;
        shortage_explain(status, reason);
        return reply;
    }
    if (status == FILES_ARE_AWAY) {
        error_set(reason, "the directory %s is missing; make it, or mount its disk",
                  directory->top);
        return reply;
    }
    if (status == ETIMEDOUT)
        error_set(reason, "its disk did not answer within %" PRId64 " ms", directory->timeout_ms);
    else if (status == E2BIG)
        error_set(reason, "a directory in it has more than %d entries", FILES_MAX_ENTRIES);
    else
        error_set(reason, "%s%s", strerror(status), remedy_for(job, status));
    error_prefix(reason, "cannot %s the directory %s", verbs[job->operation], directory->top);
    return reply;
}

static struct object_reply reply_of(const struct directory *directory, const struct job *job)
{
    if (job->status == 0)
        return (struct object_reply){.outcome = OBJECT_DONE};
    if (job->status == EEXIST && job->operation == OPERATION_PUT)
        return (struct object_reply){.outcome = OBJECT_EXISTS};
    if (job->status == ENOENT && job->operation == OPERATION_GET)
        return (struct object_reply){.outcome = OBJECT_MISSING};
    if (job->status == EFBIG && job->operation == OPERATION_GET)
        return (struct object_reply){.outcome = OBJECT_TOO_BIG};
    return failure_of(directory, job, job->status);
}

static void report(struct directory *directory, const struct job *job)
{
    struct object_reply reply = reply_of(directory, job);
    const char **keys = mem_alloc(job->list.count, sizeof *keys);
    if (reply.outcome == OBJECT_DONE && job->operation == OPERATION_PUT) {
        free(directory->synced_key);
        directory->synced_key = mem_strdup(job->key);
    } else if (reply.outcome == OBJECT_DONE) {
        for (size_t i = 0; i < job->list.count; i++)
            keys[i] = i == 0 ? job->list.keys.data : strchr(keys[i - 1], '\0') + 1;
        reply.body = buf_bytes(&job->content);
        reply.keys = keys;
        reply.key_count = job->list.count;
        reply.has_more = job->list.has_more;
    }
    job->done(job->context, &reply);
    free(keys);
}

static struct job *first_ended(struct directory *directory)
{
    pthread_mutex_lock(&lock);
    struct job *job = TAILQ_FIRST(&directory->jobs);
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misses that TAILQ_REMOVE changes the head
    while (job && !job->has_ended)
        job = TAILQ_NEXT(job, link);
    pthread_mutex_unlock(&lock);
    return job;
}

static struct job *first_awaited(struct directory *directory)
{
    struct job *job = TAILQ_FIRST(&directory->jobs);
    while (job && !job->done)
        job = TAILQ_NEXT(job, link);
    return job;
}

/* A callback may close the store. Its memory lasts until the loop has closed `wake`. */
static void review(void *context)
{
    struct directory *directory = context;
    while (!directory->is_closed) {
        struct job *ended = first_ended(directory), *awaited = first_awaited(directory);
        if (ended) {
            TAILQ_REMOVE(&directory->jobs, ended, link);
            if (ended->has_thread)
                pthread_join(ended->thread, NULL);
            if (ended->done)
                report(directory, ended);
            else
                directory->stuck--;
            free_job(ended);
        } else if (awaited && clock_ms() >= awaited->deadline_ms) {
            struct object_reply reply = failure_of(directory, awaited, ETIMEDOUT);
            object_done_fn *done = awaited->done;
            awaited->done = NULL;
            directory->stuck++;
            done(awaited->context, &reply);
        } else {
            timer_set(directory->timer, awaited ? awaited->deadline_ms : INT64_MAX);
            return;
        }
    }
}

static void on_wake(uv_async_t *wake)
{
    review(wake->data);
}

static void start(struct object_store *store, struct job request, const char *key)
{
    struct directory *directory = (struct directory *)store;
    struct job *job = mem_alloc(1, sizeof *job);
    *job = request;
    job->directory = directory;
    job->top = mem_strdup(directory->top);
    job->key = mem_strdup(key);
    job->deadline_ms = clock_ms() + directory->timeout_ms;
    TAILQ_INSERT_TAIL(&directory->jobs, job, link);
    timer_set_earlier(directory->timer, job->deadline_ms);

    int status = directory->stuck >= MAX_STUCK_THREADS ? ETIMEDOUT : shortage_probe();
    if (status == 0)
        status = pthread_create(&job->thread, NULL, run_job, job);
    job->has_thread = status == 0;
    if (!job->has_thread) {
        job->status = status;
        job->has_ended = true;
        uv_async_send(&directory->wake);
    }
}

static bool share_directory(const char *key, const char *other)
{
    const char *slash = strrchr(key, '/');
    return other && slash && strncmp(key, other, (size_t)(slash - key) + 1) == 0;
}

static void put(struct object_store *store, struct object_put object, object_done_fn *done,
                void *context)
{
    const char *synced_key = ((struct directory *)store)->synced_key;
    start(store,
          (struct job){.done = done,
                       .context = context,
                       .operation = OPERATION_PUT,
                       .has_synced_path = share_directory(object.key, synced_key),
                       .content = object.body},
          object.key);
}

static void get(struct object_store *store, const char *key, size_t max_bytes, object_done_fn *done,
                void *context)
{
    start(store,
          (struct job){
              .done = done, .context = context, .operation = OPERATION_GET, .limit = max_bytes},
          key);
}

static void list(struct object_store *store, struct object_range range, object_done_fn *done,
                 void *context)
{
    start(store,
          (struct job){.done = done,
                       .context = context,
                       .operation = OPERATION_LIST,
                       .after = mem_strdup(range.after),
                       .limit = range.limit},
          range.prefix);
}

static void disconnect(struct object_store *store)
{
    (void)store; /* it holds nothing between requests */
}

static void on_closed(uv_handle_t *wake)
{
    struct directory *directory = wake->data;
    free(directory->synced_key);
    free(directory->top);
    free(directory);
}

static void close_store(struct object_store *store)
{
    struct directory *directory = (struct directory *)store;
    pthread_mutex_lock(&lock);
    for (struct job *job = TAILQ_FIRST(&directory->jobs), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        job->directory = NULL;
        if (job->has_thread)
            pthread_detach(job->thread);
        if (job->has_ended)
            free_job(job);
    }
    pthread_mutex_unlock(&lock);
    directory->is_closed = true;
    timer_close(directory->timer);
    uv_close((uv_handle_t *)&directory->wake, on_closed);
}

struct object_store *directory_store_open(uv_loop_t *loop, const char *top, int64_t timeout_ms)
{
    struct directory *directory = mem_alloc(1, sizeof *directory);
    directory->store.type = &directory_store;
    directory->top = mem_strdup(top);
    directory->timeout_ms = timeout_ms;
    directory->timer = timer_new(loop, review, directory);
    TAILQ_INIT(&directory->jobs);
    uv_async_init(loop, &directory->wake, on_wake);
    directory->wake.data = directory;
    uv_unref((uv_handle_t *)&directory->wake); /* the timer keeps the loop running for a request */
    return &directory->store;
}

static bool decode_path(const char *text, struct buf *path, struct error *error)
{
    for (; *text; text++) {
        char c = *text;
        if (c == '?' || c == '#')
            return error_set(error, "takes no query or fragment; in a name, write %%%02X for %c",
                             (unsigned)c, c);
        if (c == '%') {
            if (!isxdigit((unsigned char)text[1]) || !isxdigit((unsigned char)text[2]))
                return error_set(error, "has a %% without two hex digits; write %%25 for %%");
            c = (char)strtol((char[]){text[1], text[2], '\0'}, NULL, 16);
            text += 2;
        }
        if (iscntrl((unsigned char)c))
            return error_set(error, "has a control character or a line break");
        buf_add_char(path, c);
    }
    while (path->size > 0 && path->data[path->size - 1] == '/')
        path->size--;
    if (path->size >= PATH_MAX)
        return error_set(error, "names a path of more than %d bytes", PATH_MAX - 1);
    return path->size > 0 || error_set(error, "needs a directory, as in file:///srv/archive");
}

char *directory_of_url(const char *url, struct error *error)
{
    const char *text = url + strlen("file://");
    if (*text && *text != '/') {
        error_set(error, "needs three slashes and an absolute path, as in file:///srv/archive");
        return NULL;
    }
    struct buf path = {0};
    if (decode_path(text, &path, error))
        return buf_text(&path);
    buf_free(&path);
    return NULL;
}

static struct object_store *open_store(uv_loop_t *loop, const struct stream_config *stream)
{
    struct error unused; /* the URL was checked when the file was loaded */
    char *top = mem_must(directory_of_url(stream->url.exposed, &unused));
    struct object_store *store = directory_store_open(loop, top, stream->http.timeout_ms);
    free(top);
    return store;
}

const struct object_store_type directory_store = {
    .open = open_store,
    .put = put,
    .get = get,
    .list = list,
    .disconnect = disconnect,
    .close = close_store,
};
