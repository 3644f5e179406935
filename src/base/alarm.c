#include "base/alarm.h"

#include <stdlib.h>

#include "base/mem.h"

struct alarm {
    uv_timer_t timer;
    int64_t at_ms;
    void (*ring)(void *context);
    void *context;
};

int64_t clock_us(void)
{
    return (int64_t)(uv_hrtime() / 1000);
}

struct alarm *alarm_new(uv_loop_t *loop, void (*ring)(void *context), void *context)
{
    struct alarm *alarm = mem_alloc(1, sizeof *alarm);
    *alarm = (struct alarm){.at_ms = INT64_MAX, .ring = ring, .context = context};
    uv_timer_init(loop, &alarm->timer);
    alarm->timer.data = alarm;
    return alarm;
}

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

void alarm_close(struct alarm *alarm)
{
    uv_close((uv_handle_t *)&alarm->timer, on_closed);
}

static void on_timer(uv_timer_t *timer)
{
    struct alarm *alarm = timer->data;
    alarm->at_ms = INT64_MAX;
    alarm->ring(alarm->context);
}

void alarm_set(struct alarm *alarm, int64_t at_ms)
{
    if (at_ms == alarm->at_ms)
        return;
    alarm->at_ms = at_ms;
    if (at_ms == INT64_MAX) {
        uv_timer_stop(&alarm->timer);
        return;
    }
    /* The loop's time is this same clock, read a moment ago. */
    int64_t wait_ms = at_ms - (int64_t)uv_now(alarm->timer.loop);
    uv_timer_start(&alarm->timer, on_timer, wait_ms > 0 ? (uint64_t)wait_ms : 0, 0);
}

void alarm_hasten(struct alarm *alarm, int64_t at_ms)
{
    if (at_ms < alarm->at_ms)
        alarm_set(alarm, at_ms);
}
