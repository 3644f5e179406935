#include "source/registrar.h"

#include <stdlib.h>

#include "base/mem.h"
#include "base/timer.h"

enum {
    RETRY_MS = 1000
};

struct registrar {
    struct registrar_setup setup;
    struct timer *timer;
    bool is_registered;

    /* Each is retained. The last two may be NULL. */
    struct config *in_force, *under_way, *wanted;
};

static void want(struct registrar *registrar, struct config *config, int64_t at_ms)
{
    config_retain(config);
    config_release(registrar->wanted);
    registrar->wanted = config;
    timer_set(registrar->timer, at_ms);
}

static void on_answer(void *context, const struct answer *answer)
{
    struct registrar *registrar = context;
    const struct registrar_setup *setup = &registrar->setup;
    struct config *config = registrar->under_way;
    bool is_reload = config != registrar->in_force;
    registrar->under_way = NULL;
    timer_set(registrar->timer, 0);

    if (registration_is_refused(answer)) {
        struct error why = answer->error;
        error_prefix(&why, "cannot register the streams");
        /* A file before this one may have been committed, and its answer lost. */
        if (is_reload)
            registrar_repeat(registrar);
        setup->refused(setup->context, config, is_reload, &why);
    } else if (db_client_check(setup->database, NULL, "register the streams", answer)) {
        config_release(registrar->in_force);
        registrar->in_force = config_retain(config);
        registrar->is_registered = true;
        setup->registered(setup->context, config, is_reload, answer->rows);
    } else if (!registrar->wanted) {
        want(registrar, config, clock_ms() + RETRY_MS);
    }
    config_release(config);
}

static void send_wanted(void *context)
{
    struct registrar *registrar = context;
    if (registrar->under_way || !registrar->wanted)
        return;
    registrar->under_way = registrar->wanted;
    registrar->wanted = NULL;
    db_client_run(registrar->setup.database, PG_LANE_URGENT,
                  registration_register(registrar->under_way, registrar->setup.notify), on_answer,
                  registrar);
}

struct registrar *registrar_open(const struct registrar_setup *setup)
{
    struct registrar *registrar = mem_alloc(1, sizeof *registrar);
    registrar->setup = *setup;
    registrar->timer = timer_new(setup->loop, send_wanted, registrar);
    registrar->in_force = config_retain(setup->config);
    return registrar;
}

void registrar_close(struct registrar *registrar)
{
    timer_close(registrar->timer);
    config_release(registrar->in_force);
    config_release(registrar->under_way);
    config_release(registrar->wanted);
    free(registrar);
}

void registrar_propose(struct registrar *registrar, struct config *config)
{
    want(registrar, config, 0);
}

bool registrar_exchange(struct registrar *registrar, struct config *config)
{
    if (!registrar_is_current(registrar) || !registration_equal(registrar->in_force, config))
        return false;
    config_release(registrar->in_force);
    registrar->in_force = config_retain(config);
    return true;
}

void registrar_repeat(struct registrar *registrar)
{
    /* One that is under way is either taken, or tried again, or followed by the one in force. */
    if (registrar->wanted || !registrar->under_way)
        want(registrar, registrar->wanted ? registrar->wanted : registrar->in_force, 0);
}

struct config *registrar_config(const struct registrar *registrar)
{
    return registrar->in_force;
}

struct config *registrar_current_config(const struct registrar *registrar)
{
    return registrar_is_current(registrar) ? registrar->in_force : NULL;
}

bool registrar_is_registered(const struct registrar *registrar)
{
    return registrar->is_registered;
}

bool registrar_is_current(const struct registrar *registrar)
{
    return registrar->is_registered && !registrar->wanted && !registrar->under_way;
}
