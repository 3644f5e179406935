#include "net/tcp_peer.h"

#include <arpa/inet.h>
#include <assert.h>
#include <ctype.h>
#include <stdio.h>

static bool parse_port(struct bytes digits, uint16_t *port)
{
    unsigned number = 0;
    for (size_t i = 0; i < digits.size; i++) {
        if (!isdigit((unsigned char)digits.data[i]) || number > UINT16_MAX)
            return false;
        number = 10 * number + (unsigned)(digits.data[i] - '0');
    }
    *port = (uint16_t)number;
    return number >= 1 && number <= UINT16_MAX;
}

static bool is_name(struct bytes host)
{
    for (size_t i = 0; i < host.size; i++) {
        unsigned char c = (unsigned char)host.data[i];
        if (c > '~' || !(isalnum(c) || c == '.' || c == '-' || c == '_'))
            return false;
    }
    return true;
}

bool tcp_peer_parse(struct bytes text, uint16_t default_port, struct tcp_peer *peer,
                    struct error *error)
{
    *peer = (struct tcp_peer){.port = default_port};
    const char *colon = text.size > 0 ? memrchr(text.data, ':', text.size) : NULL;
    struct bytes written = text;
    if (colon && !bytes_end_with(text, BYTES("]"))) {
        written.size = (size_t)(colon - text.data);
        if (!parse_port((struct bytes){colon + 1, text.size - written.size - 1}, &peer->port))
            return error_set(error, "must have a port from 1 to 65535 after its colon");
    }

    bool in_brackets =
        written.size >= 2 && written.data[0] == '[' && bytes_end_with(written, BYTES("]"));
    struct bytes host = in_brackets ? (struct bytes){written.data + 1, written.size - 2} : written;
    if (host.size == 0)
        return error_set(error, "has no host");
    if (host.size >= sizeof peer->host)
        return error_set(error, "has a host of more than %d bytes", TCP_HOST_MAX - 1);
    memcpy(peer->host, host.data, host.size);

    struct in6_addr address;
    if (in_brackets ? inet_pton(AF_INET6, peer->host, &address) != 1 : !is_name(host))
        return error_set(error, "must have a host of ASCII letters, digits, '.', '-' and '_', or "
                                "an IPv6 address in brackets");
    (void)snprintf(peer->name, sizeof peer->name, "%.*s:%u", (int)written.size, written.data,
                   peer->port);
    return true;
}

static bool parse_peers(const char *at, const struct tcp_peer_list *rules, struct tcp_peer *peers,
                        size_t *count, struct error *error)
{
    if (strchr(at, '@'))
        return error_set(error, "cannot hold a login; %s", rules->login_hint);
    if (strstr(at, "://"))
        return error_set(error, "must have its scheme only once, before the first of its %s",
                         rules->noun);
    for (;; at++) {
        if (*count == rules->max_count)
            return error_set(error, "lists more than %zu %s; a few are enough", rules->max_count,
                             rules->noun);
        struct bytes text = {at, strcspn(at, ",/?#")};
        if (!tcp_peer_parse(text, rules->default_port, &peers[(*count)++], error))
            return false;
        at += text.size;
        if (*at != ',')
            break;
    }
    return !*at || strcmp(at, "/") == 0 ||
           error_set(error, "must end after its %s; %s", rules->noun, rules->path_hint);
}

size_t tcp_peer_parse_list(const char *url, const struct tcp_peer_list *rules,
                           struct tcp_peer *peers, struct error *error)
{
    const char *scheme_end = strstr(url, "://");
    assert(scheme_end);
    size_t count = 0;
    return parse_peers(scheme_end + strlen("://"), rules, peers, &count, error) ? count : 0;
}
