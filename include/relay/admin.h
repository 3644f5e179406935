/* The read-only HTTP listener: /metrics, /healthz, /readyz and /status. It runs on the loop. */
#pragma once

#include <uv.h>

#include "relay/metrics.h"

struct admin;

/* `metrics` must last until admin_close. NULL if `address` cannot be listened on. */
struct admin *admin_open(uv_loop_t *loop, const char *address, const struct metrics *metrics,
                         struct error *error);
void admin_close(struct admin *admin);
