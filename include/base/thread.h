/*
 * Runs a function that may block for many seconds on a thread of its own. uv_queue_work is only for
 * short work, since everything shares its four threads.
 */
#pragma once

#include <uv.h>

typedef void thread_work_fn(void *context);

/* `status` is 0, or libuv's error if no thread could be started, and the work was not done. */
typedef void thread_done_fn(void *context, int status);

/* `done` is called on the loop, which is kept alive until then. The work cannot be stopped. */
void thread_run(uv_loop_t *loop, thread_work_fn *work, thread_done_fn *done, void *context);
