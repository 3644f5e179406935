#include "output/kafka/url.h"

#include "base/prefix.h"
#include "net/tcp_peer.h"

enum {
    DEFAULT_PORT = 9092,
    MAX_HOST_BYTES = 240, /* librdkafka keeps a host with its port in 256 */
    MAX_BROKERS = 32,     /* librdkafka starts a thread for each */
};

bool kafka_url_check(const char *url, struct error *error)
{
    static const struct tcp_peer_list rules = {.default_port = DEFAULT_PORT,
                                               .max_count = MAX_BROKERS,
                                               .noun = "brokers",
                                               .login_hint = "set auth with type: sasl",
                                               .path_hint = "the topic goes in kafka.topic"};
    struct tcp_peer brokers[MAX_BROKERS];
    size_t count = tcp_peer_parse_list(url, &rules, brokers, error);
    for (size_t i = 0; i < count; i++) {
        if (strlen(brokers[i].host) > MAX_HOST_BYTES)
            return error_set(error, "has a host of more than %d bytes", MAX_HOST_BYTES);
    }
    return count > 0;
}

bool kafka_url_has_tls(const char *url)
{
    return starts_with_ignoring_case(url, "kafka+tls:");
}

struct bytes kafka_url_brokers(const char *url)
{
    const char *list = strstr(url, "://") + strlen("://");
    return (struct bytes){list, strcspn(list, "/")};
}
