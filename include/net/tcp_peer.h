/* A host and port to connect to, as a URL has them. */
#pragma once

#include <stdint.h>

#include "base/bytes.h"
#include "base/error.h"

enum {
    TCP_HOST_MAX = 256 /* with its NUL */
};

struct tcp_peer {
    char host[TCP_HOST_MAX];      /* a name, or an address without brackets */
    char name[TCP_HOST_MAX + 16]; /* host:port, for messages */
    uint16_t port;
};

/* Reads HOST, HOST:PORT or [IPV6]:PORT. The error follows a URL's name and shows no value. */
bool tcp_peer_parse(struct bytes text, uint16_t default_port, struct tcp_peer *peer,
                    struct error *error);
