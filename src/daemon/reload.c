#include "daemon/reload.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/mem.h"
#include "base/signal_handler.h"
#include "config/load.h"

enum reload_state {
    RELOAD_IDLE,
    RELOAD_READING,
    RELOAD_READING_STALE, /* another SIGHUP has come, so the file is read once more */
    RELOAD_CLOSED,        /* while reading: the thread's callback frees it */
};

struct reload {
    struct reload_setup setup;
    struct signal_handler *hangup;
    enum reload_state state;
    bool is_stopped, has_failed;
    bool manager_waits; /* systemd has been told that a reload began */

    /* The thread's, while it reads */
    uv_work_t work;
    struct config *in_force; /* retained */
    struct config *config;
    struct error error;
};

void reload_apply_logging(const struct config *config)
{
    log_configure(config->log_level, config->log_format);
    for (size_t i = 0; i < config->warnings.count; i++)
        log_warn(NULL, "%s", config->warnings.items[i]);
}

void reload_name_what_needs_restart(const struct config *old, const struct config *new)
{
    const struct database_config *a = &old->database, *b = &new->database;
    const struct {
        const char *name;
        bool differs;
    } settings[] = {
        {"database.url", strcmp(a->url.exposed, b->url.exposed) != 0},
        {"database.listen_url", strcmp(a->listen_url.exposed, b->listen_url.exposed) != 0},
        {"database.schema", strcmp(a->schema, b->schema) != 0},
        {"database.poll_interval", a->poll_interval_ms != b->poll_interval_ms},
        {"database.notify", a->notify != b->notify},
        {"database.lease", a->lease_ms != b->lease_ms},
        {"database.citus", a->citus != b->citus},
        {"admin.listen", strcmp(old->admin_listen, new->admin_listen) != 0},
    };
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        if (settings[i].differs)
            log_warn(NULL, "%s has changed, which takes effect at the next restart",
                     settings[i].name);
    }
}

void reload_release_manager(struct reload *reload)
{
    if (reload->manager_waits && reload->state == RELOAD_IDLE && !reload->is_stopped) {
        reload->manager_waits = false;
        service_ready(reload->setup.service);
    }
}

void reload_accept(struct reload *reload)
{
    log_info(NULL, "reloaded %s", sources_config(reload->setup.sources)->path);
    reload_release_manager(reload);
}

void reload_refuse(struct reload *reload, const struct error *why)
{
    reload->has_failed = true;
    log_error(NULL, "the reload is refused, and the old settings stay: %s", why->text);
    reload_release_manager(reload);
}

bool reload_has_failed(const struct reload *reload)
{
    return reload->has_failed;
}

static void propose(struct reload *reload)
{
    reload->has_failed = false;
    sources_propose(reload->setup.sources, reload->config);
    if (sources_status(reload->setup.sources).connected == 0) {
        log_info(NULL, "the file is valid, and takes effect when the database is back");
        reload_release_manager(reload);
    }
}

static void read_on_thread(uv_work_t *work)
{
    struct reload *reload = work->data;
    reload->config = config_reload(reload->in_force, &reload->error);
}

static void on_hangup(void *context);

static void on_read(uv_work_t *work, int cancelled)
{
    (void)cancelled;
    struct reload *reload = work->data;
    enum reload_state state = reload->state;
    config_release(reload->in_force);
    if (state == RELOAD_CLOSED) {
        config_release(reload->config);
        free(reload);
        return;
    }
    reload->state = RELOAD_IDLE;
    if (reload->config)
        propose(reload);
    else
        reload_refuse(reload, &reload->error);
    config_release(reload->config);
    if (state == RELOAD_READING_STALE)
        on_hangup(reload);
}

static void on_hangup(void *context)
{
    struct reload *reload = context;
    if (reload->is_stopped)
        return;
    service_reloading(reload->setup.service);
    reload->manager_waits = true;
    if (reload->state != RELOAD_IDLE) {
        reload->state = RELOAD_READING_STALE;
        return;
    }
    reload->state = RELOAD_READING;
    reload->in_force = config_retain(sources_config(reload->setup.sources));
    uv_queue_work(reload->setup.loop, &reload->work, read_on_thread, on_read);
}

struct reload *reload_open(const struct reload_setup *setup)
{
    struct reload *reload = mem_alloc(1, sizeof *reload);
    reload->setup = *setup;
    reload->work.data = reload;
    reload->hangup = signal_handler_new(setup->loop, SIGHUP, on_hangup, reload);
    return reload;
}

void reload_stop(struct reload *reload)
{
    reload->is_stopped = true;
}

void reload_close(struct reload *reload)
{
    signal_handler_close(reload->hangup);
    if (reload->state == RELOAD_IDLE)
        free(reload);
    else
        reload->state = RELOAD_CLOSED;
}
