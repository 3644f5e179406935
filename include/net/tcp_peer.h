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

/* What a protocol allows in a URL of several hosts, and the words of its errors. */
struct tcp_peer_list {
    uint16_t default_port;
    size_t max_count;
    const char *noun;       /* such as "brokers" */
    const char *login_hint; /* where a login goes instead */
    const char *path_hint;  /* where that goes which a user might write as the path */
};

/*
 * Reads SCHEME://PEER,PEER into `peers`, which has room for max_count, and returns how many there
 * are. The caller has checked the scheme. On 0 the error is set, as tcp_peer_parse sets it.
 */
size_t tcp_peer_parse_list(const char *url, const struct tcp_peer_list *rules,
                           struct tcp_peer *peers, struct error *error);
