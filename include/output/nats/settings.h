/* What a stream says of NATS: the servers in its URL, and the keys of its section `nats`. */
#pragma once

#include "config/stream_config.h"
#include "net/tcp_peer.h"

enum {
    NATS_KEY_COUNT = 4,
    NATS_MAX_SERVERS = 16,
};

struct nats_settings {
    const char *id_prefix, *inbox_prefix;
};

extern const struct key nats_keys[NATS_KEY_COUNT];

struct nats_url {
    bool tls;
    struct tcp_peer servers[NATS_MAX_SERVERS];
    size_t count;
};

/* Reads nats://HOST[:PORT][,...]. The error follows the key's name. */
bool nats_url_parse(const char *text, struct nats_url *url, struct error *error);
