/* A stream's `syslog` section, and what its URL says. */
#pragma once

#include "net/tcp_peer.h"

enum syslog_framing {
    SYSLOG_OCTET_COUNTED,
    SYSLOG_LINE_FEED,
};

enum {
    SYSLOG_FACILITIES = 24
};

struct syslog_settings {
    int facility; /* its number; that plus SYSLOG_FACILITIES, if it was given by name */
    const char *hostname, *app_name;
    enum syslog_framing framing;
    int64_t max_message_bytes;
    int64_t confirm_after_ms;
};

struct syslog_url {
    const char *scheme; /* in lower case, with "://" */
    bool is_relp, has_tls;
    struct tcp_peer peer;
};

/* Ends with NULL. */
extern const char *const syslog_schemes[];

/* For a URL with one of those schemes. The error follows the key's name. */
bool syslog_url_parse(const char *text, struct syslog_url *url, struct error *error);
