#include "base/timer.h"

#include <stdlib.h>
#include <time.h>

#include "base/mem.h"

struct timer {
    uv_timer_t handle;
    int64_t at_ms;
    void (*fire)(void *context);
    void *context;
};

int64_t clock_us(void)
{
    return (int64_t)(uv_hrtime() / 1000);
}

int64_t clock_unix_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

struct timer *timer_new(uv_loop_t *loop, void (*fire)(void *context), void *context)
{
    struct timer *timer = mem_alloc(1, sizeof *timer);
    *timer = (struct timer){.at_ms = INT64_MAX, .fire = fire, .context = context};
    uv_timer_init(loop, &timer->handle);
    timer->handle.data = timer;
    return timer;
}

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

void timer_close(struct timer *timer)
{
    uv_close((uv_handle_t *)&timer->handle, on_closed);
}

static void on_timer(uv_timer_t *handle)
{
    struct timer *timer = handle->data;
    timer->at_ms = INT64_MAX;
    timer->fire(timer->context);
}

void timer_set(struct timer *timer, int64_t at_ms)
{
    if (at_ms == timer->at_ms)
        return;
    timer->at_ms = at_ms;
    if (at_ms == INT64_MAX) {
        uv_timer_stop(&timer->handle);
        return;
    }
    /* uv_now is clock_ms as of the start of this turn of the loop, and libuv counts from it. */
    int64_t wait_ms = at_ms - (int64_t)uv_now(timer->handle.loop);
    uv_timer_start(&timer->handle, on_timer, wait_ms > 0 ? (uint64_t)wait_ms : 0, 0);
}

void timer_set_earlier(struct timer *timer, int64_t at_ms)
{
    if (at_ms < timer->at_ms)
        timer_set(timer, at_ms);
}
