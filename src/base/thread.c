#include "base/thread.h"

#include <stdlib.h>

#include "base/mem.h"

struct thread {
    uv_thread_t id;
    uv_async_t ended;
    int status;
    thread_work_fn *work;
    thread_done_fn *done;
    void *context;
};

static void run(void *argument)
{
    struct thread *thread = argument;
    thread->work(thread->context);
    uv_async_send(&thread->ended);
}

static void on_closed(uv_handle_t *ended)
{
    free(ended->data);
}

static void on_ended(uv_async_t *ended)
{
    struct thread *thread = ended->data;
    if (thread->status == 0)
        uv_thread_join(&thread->id);
    thread->done(thread->context, thread->status);
    uv_close((uv_handle_t *)ended, on_closed);
}

void thread_run(uv_loop_t *loop, thread_work_fn *work, thread_done_fn *done, void *context)
{
    struct thread *thread = mem_alloc(1, sizeof *thread);
    *thread = (struct thread){.work = work, .done = done, .context = context};
    uv_async_init(loop, &thread->ended, on_ended);
    thread->ended.data = thread;
    thread->status = uv_thread_create(&thread->id, run, thread);
    if (thread->status != 0)
        uv_async_send(&thread->ended);
}
