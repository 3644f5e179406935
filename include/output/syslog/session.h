/*
 * A stream's one connection to its receiver, and the requests on it. Up to `max_in_flight` requests
 * follow each other without waiting for an answer.
 *
 * With RELP a request ends when each of its messages is answered. Plain syslog has no answers: a
 * request is accepted once the peer's TCP has acknowledged its last byte, and the connection has
 * lasted `syslog.confirm_after` longer. When the connection ends, every unfinished request fails.
 *
 * These are the hooks of output/output_type.h.
 */
#pragma once

#include "output/output_type.h"

struct output *syslog_session_open(uv_loop_t *loop, const struct stream_config *stream,
                                   const struct framing *framing);
void syslog_session_send(struct output *output, const struct output_record *records, size_t count,
                         output_done_fn *done, void *context);
void syslog_session_disconnect(struct output *output);
void syslog_session_close(struct output *output);
