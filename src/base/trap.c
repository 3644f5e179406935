#include "base/trap.h"

#include <signal.h>
#include <stdlib.h>

#include "base/mem.h"

struct trap {
    uv_signal_t handle;
    void (*caught)(void *context);
    void *context;
};

static void on_signal(uv_signal_t *handle, int signal)
{
    (void)signal;
    struct trap *trap = handle->data;
    trap->caught(trap->context);
}

struct trap *trap_new(uv_loop_t *loop, int signal, void (*caught)(void *context), void *context)
{
    struct trap *trap = mem_alloc(1, sizeof *trap);
    trap->caught = caught;
    trap->context = context;
    uv_signal_init(loop, &trap->handle);
    trap->handle.data = trap;
    uv_signal_start(&trap->handle, on_signal, signal);
    return trap;
}

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

/* Closing the handle restores the default action, which is to die; blocking bridges that moment. */
void trap_close(struct trap *trap)
{
    int number = trap->handle.signum;
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    uv_close((uv_handle_t *)&trap->handle, on_closed);
    (void)signal(number, SIG_IGN);
}
