/*
 * The client's side of TLS 1.2 or later, as a filter between plain text and the bytes on the wire.
 * It touches no socket. Sessions share nothing but the authorities (net/authorities.h).
 */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/*
 * The most that tls_receive sends in return, over a whole session. Each request to renegotiate gets
 * a refusal, and those would pile up without end if the server read none of them.
 */
enum {
    TLS_MAX_ANSWER_BYTES = 256 * 1024
};

struct tls_settings {
    bool verify;                    /* the server's certificate, and that it names the host */
    const char *ca_file;            /* "": the system's authorities */
    struct bytes cert_pem, key_pem; /* the client's, or empty. The key may be in `cert_pem` */
};

enum tls_state {
    TLS_HANDSHAKING,
    TLS_ESTABLISHED,
    TLS_CLOSED, /* by the server, in good order */
    TLS_FAILED,
};

struct tls;

/* `host` is a name, or an address without brackets. The error follows "TLS: HOST: ". */
struct tls *tls_new(const struct tls_settings *settings, const char *host, struct error *error);
void tls_free(struct tls *tls);

/*
 * Takes bytes from the server; none, to begin the handshake. Appends what they hold to `plain`, and
 * what must be sent in return to `wire`.
 */
enum tls_state tls_receive(struct tls *tls, struct bytes received, struct buf *plain,
                           struct buf *wire, struct error *error);

/* Both append to `wire`, and need an established session. False if that has broken since. */
bool tls_send(struct tls *tls, struct bytes plain, struct buf *wire);
void tls_shut_down(struct tls *tls, struct buf *wire);
