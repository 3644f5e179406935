/* Opening a connection without blocking the loop: libpq resolves names, so it gets a thread. */
#pragma once

#include <uv.h>

#include "store/postgres.h"

struct dial;

/* `conn` is the callee's, or NULL with `error`. */
typedef void dial_done_fn(void *context, PGconn *conn, const struct error *error);

struct dial *dial_start(uv_loop_t *loop, struct secret url, dial_done_fn *done, void *context);

/* The callback will not run. The thread cannot be stopped, and keeps the loop alive until it ends.
 */
void dial_abandon(struct dial *dial);
