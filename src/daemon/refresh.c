#include "daemon/refresh.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/mem.h"
#include "base/timer.h"
#include "config/load.h"

enum {
    MIN_INTERVAL_MS = 1000,
    INTERVAL_PER_FILE_MS = 10,
    /* A certificate that is not valid yet becomes so without any change to its file. */
    RETRY_MS = 60 * 1000,
};

enum refresh_state {
    REFRESH_IDLE,
    REFRESH_LOOKING,
    REFRESH_CLOSED, /* while looking: the thread's callback frees it */
};

struct refresh {
    struct refresh_setup setup;
    struct timer *timer;
    enum refresh_state state;
    bool has_failed;

    /* The thread's, while it looks */
    uv_work_t work;
    struct config *watched;    /* retained */
    struct file_stamp *stamps; /* of its files, at the last look */
    const char *changed_path;  /* one of the files that have changed and not been read since */
    int64_t retry_at_ms;
    bool has_read;
    struct config *fresh; /* what was read, or NULL with `error` */
    struct error error;
};

static void set_failed(struct refresh *refresh, bool has_failed)
{
    refresh->has_failed = has_failed;
    refresh->retry_at_ms = has_failed ? clock_ms() + RETRY_MS : INT64_MAX;
}

static void watch(struct refresh *refresh, struct config *config)
{
    config_release(refresh->watched);
    refresh->watched = config_retain(config);
    free(refresh->stamps);
    refresh->stamps = mem_alloc(config->files.count, sizeof *refresh->stamps);
    for (size_t i = 0; i < config->files.count; i++)
        refresh->stamps[i] = config->files.items[i].stamp;
    refresh->changed_path = NULL;
    set_failed(refresh, config->stale_stream_count > 0);
}

/* True if no file has changed since the last look. */
static bool update_stamps(struct refresh *refresh)
{
    const struct named_files *files = &refresh->watched->files;
    bool is_quiet = true;
    for (size_t i = 0; i < files->count; i++) {
        struct file_stamp stamp = file_stamp_of(files->items[i].path);
        if (!file_stamp_equal(stamp, refresh->stamps[i])) {
            refresh->stamps[i] = stamp;
            refresh->changed_path = files->items[i].path;
            is_quiet = false;
        }
    }
    return is_quiet;
}

/* It reads only after a quiet interval: a file may be half written, or its key still to come. */
static void look_on_thread(uv_work_t *work)
{
    struct refresh *refresh = work->data;
    refresh->has_read =
        update_stamps(refresh) && (refresh->changed_path || clock_ms() >= refresh->retry_at_ms);
    refresh->fresh = refresh->has_read ? config_refresh(refresh->watched, &refresh->error) : NULL;
}

/* A retry logs nothing of its own, since its cause has been logged. */
static void apply(struct refresh *refresh)
{
    const char *path = refresh->changed_path;
    if (!refresh->fresh) {
        if (path)
            log_error(NULL, "%s has changed, but the old settings stay: %s", path,
                      refresh->error.text);
        refresh->changed_path = NULL;
        set_failed(refresh, true);
        return;
    }
    if (path) {
        log_info(NULL, "%s has changed, so the secrets and TLS files were read again", path);
        refresh->setup.changed(refresh->setup.context, refresh->fresh);
    }
    sources_refresh(refresh->setup.sources, refresh->fresh);
    refresh->changed_path = NULL;
}

static void look_later(struct refresh *refresh)
{
    int64_t files = refresh->watched ? (int64_t)refresh->watched->files.count : 0;
    timer_set(refresh->timer, clock_ms() + MIN_INTERVAL_MS + files * INTERVAL_PER_FILE_MS);
}

static void free_refresh(struct refresh *refresh)
{
    config_release(refresh->watched);
    free(refresh->stamps);
    free(refresh);
}

static void on_looked(uv_work_t *work, int cancelled)
{
    (void)cancelled;
    struct refresh *refresh = work->data;
    if (refresh->state == REFRESH_CLOSED) {
        config_release(refresh->fresh);
        free_refresh(refresh);
        return;
    }
    refresh->state = REFRESH_IDLE;
    /* If a reload has begun meanwhile, what was read would undo it. */
    if (refresh->has_read && sources_settled_config(refresh->setup.sources) == refresh->watched)
        apply(refresh);
    config_release(refresh->fresh);
    look_later(refresh);
}

static void on_timer(void *context)
{
    struct refresh *refresh = context;
    struct config *config = sources_settled_config(refresh->setup.sources);
    if (config && config != refresh->watched)
        watch(refresh, config);
    if (!config || config->files.count == 0) {
        look_later(refresh);
        return;
    }
    refresh->state = REFRESH_LOOKING;
    uv_queue_work(refresh->setup.loop, &refresh->work, look_on_thread, on_looked);
}

struct refresh *refresh_open(const struct refresh_setup *setup)
{
    struct refresh *refresh = mem_alloc(1, sizeof *refresh);
    refresh->setup = *setup;
    refresh->work.data = refresh;
    refresh->timer = timer_new(setup->loop, on_timer, refresh);
    look_later(refresh);
    return refresh;
}

void refresh_close(struct refresh *refresh)
{
    timer_close(refresh->timer);
    if (refresh->state == REFRESH_IDLE)
        free_refresh(refresh);
    else
        refresh->state = REFRESH_CLOSED;
}

bool refresh_has_failed(const struct refresh *refresh)
{
    return refresh->has_failed;
}
