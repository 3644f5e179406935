/* The relay's clock, which is monotonic, and a timer that is set by it. */
#pragma once

#include <uv.h>

int64_t clock_us(void);

static inline int64_t clock_ms(void)
{
    return clock_us() / 1000;
}

/* Since 1970. It can jump, so it is only for times that leave the process. */
int64_t clock_unix_ms(void);

struct timer;

struct timer *timer_new(uv_loop_t *loop, void (*fire)(void *context), void *context);

/* The timer will not fire again, so its context may be freed at once. `fire` may call this. */
void timer_close(struct timer *timer);

/* Fires once, at that time or on the loop's next turn if it has passed. INT64_MAX: never. */
void timer_set(struct timer *timer, int64_t at_ms);

/* As timer_set, unless it is set to fire earlier. */
void timer_set_earlier(struct timer *timer, int64_t at_ms);
