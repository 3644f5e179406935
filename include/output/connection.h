/* For an output that speaks its own protocol over net/tcp_client.h. */
#pragma once

#include "config/stream_config.h"
#include "core/verdict.h"
#include "net/tcp_client.h"

/* The stream's guard, `connect_timeout` and `tls`, within the relay's limit on descriptors. */
struct tcp_settings connection_settings(const struct stream_config *stream,
                                        const struct tcp_peer *peer, bool starts_with_tls);

/* VERDICT_FAILED; or VERDICT_NOT_SENT, if a limit of the relay kept it from connecting. */
struct verdict connection_verdict(const struct tcp_failure *failure);
