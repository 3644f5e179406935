/*
 * One connection to one NATS server: the greeting, TLS, the login, and then messages both ways. It
 * answers the server's pings, and never connects again.
 *
 * This is not libnats, whose TLS handshake blocks a thread without a deadline, so that a server
 * which hangs at that moment could hold up its stream for good.
 */
#pragma once

#include <uv.h>

#include "core/verdict.h"
#include "net/tcp_peer.h"
#include "output/nats/protocol.h"

/* No handler runs from within a call below. Only `failed` may close the session, and it must. */
struct nats_handlers {
    void (*ready)(void *context);
    void (*replied)(void *context, const struct nats_op *message);

    /* `said` is the server's own text, which may quote an event; it is empty if there is none. */
    void (*denied)(void *context, struct bytes subject, struct bytes said);
    void (*failed)(void *context, const struct verdict *verdict, struct bytes said);
};

/* It is copied, but what it points to must last until nats_session_close. */
struct nats_session_setup {
    const struct stream_config *stream;
    const struct tcp_peer *server;
    bool tls;
    const char *inbox;
    const struct nats_handlers *handlers;
    void *context;
};

struct nats_session;

struct nats_session *nats_session_open(uv_loop_t *loop, const struct nats_session_setup *setup);

/* With `abandons`, what the server has not received yet will not reach it. NULL is allowed. */
void nats_session_close(struct nats_session *session, bool abandons);

bool nats_session_is_ready(const struct nats_session *session);

/* These two need a session that is ready. */
size_t nats_session_max_payload(const struct nats_session *session);
void nats_session_write(struct nats_session *session, struct bytes messages);
