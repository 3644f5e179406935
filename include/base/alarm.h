/* The relay's clock, which is monotonic, and a timer that is set by it. */
#pragma once

#include <uv.h>

int64_t clock_us(void);

static inline int64_t clock_ms(void)
{
    return clock_us() / 1000;
}

struct alarm;

struct alarm *alarm_new(uv_loop_t *loop, void (*ring)(void *context), void *context);

/* It will not ring again, so the context may be freed at once; also from within `ring`. */
void alarm_close(struct alarm *alarm);

/* Rings once, at that time or on the loop's next turn if it has passed. INT64_MAX: never. */
void alarm_set(struct alarm *alarm, int64_t at_ms);

/* As alarm_set, unless it is set to ring earlier. */
void alarm_hasten(struct alarm *alarm, int64_t at_ms);
