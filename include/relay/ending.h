/*
 * When and how a relay stops: SIGTERM and SIGINT, the bounds of its options, or a failure.
 *
 * Its couriers finish what is in flight and hand back the rest, the relay signs off, and the loop
 * is stopped. Near shutdown_timeout, or on a second signal, requests in flight are handed back too.
 */
#pragma once

#include "relay/relay_state.h"

struct ending *ending_open(struct relay *relay);
void ending_close(struct ending *ending);

/* Stops because of something that has been logged. */
void ending_fail(struct ending *ending);

bool ending_has_begun(const struct ending *ending);

/* Once it has begun: the result line's stop_reason, or NULL for a failure. */
const char *ending_reason(const struct ending *ending);
