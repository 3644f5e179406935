/*
 * One TCP connection on the loop, with or without TLS. It resolves the host (net/lookup.h), asks
 * the address guard about each address, and tries them in turn.
 *
 * A handler never runs inside one of these calls, and may make any of them, tcp_close included.
 */
#pragma once

#include <uv.h>

#include "net/address_guard.h"
#include "net/tcp_peer.h"
#include "net/tls.h"

/* It is copied, but what it points to must last until tcp_close. */
struct tcp_settings {
    struct tcp_peer peer;
    const struct address_guard *guard; /* NULL: any address will do */
    int64_t timeout_ms;                /* for the lookup, connecting and TLS together */
    bool starts_with_tls;              /* otherwise see tcp_start_tls */
    struct tls_settings tls;
    int (*open_socket)(int family, int type, int protocol); /* as socket(2) */
};

struct tcp_failure {
    struct error reason; /* as in "connect: cannot reach host:514: Connection refused" */
    int number;          /* errno, if a system call failed; else 0 */
    bool never_ready;    /* it came before `ready`, so nothing has been sent */
};

struct tcp_handlers {
    /* The connection can be written to. After tcp_start_tls it runs a second time. */
    void (*ready)(void *context);

    /*
     * All that has arrived and was not consumed before. Returns how much of it is consumed now.
     * The rest is kept without a limit, so the handler must refuse a message that is too long.
     */
    size_t (*received)(void *context, struct bytes data);

    /* Also when the peer closes. No handler runs after it, and only tcp_close may be called. */
    void (*failed)(void *context, const struct tcp_failure *failure);
};

struct tcp_client;

struct tcp_client *tcp_connect(uv_loop_t *loop, const struct tcp_settings *settings,
                               const struct tcp_handlers *handlers, void *context);

/*
 * For a protocol that begins in plain text. The handshake has `timeout_ms` anew. What was received
 * before and is not consumed is dropped, since anyone on the way could have sent it.
 */
void tcp_start_tls(struct tcp_client *client);

/*
 * Queues a copy of the bytes on a ready connection; the caller limits how much. Returns a mark: the
 * peer has them once tcp_acknowledged reaches it.
 */
uint64_t tcp_write(struct tcp_client *client, struct bytes data);

/* How many bytes the peer's TCP has acknowledged; 0 once the peer has begun to close. */
uint64_t tcp_acknowledged(const struct tcp_client *client);

/*
 * Both free the client at once, and allow NULL. tcp_close first sends what is queued, as far as the
 * socket takes it now. tcp_abort resets the connection, so that nothing more is sent; the peer may
 * then drop what it has acknowledged and not yet read.
 */
void tcp_close(struct tcp_client *client);
void tcp_abort(struct tcp_client *client);
