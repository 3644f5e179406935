#include "output/kafka/url.h"

#include "base/prefix.h"
#include "net/tcp_peer.h"

enum {
    DEFAULT_PORT = 9092,
    MAX_HOST_BYTES = 240, /* librdkafka keeps a host with its port in 256 */
    MAX_BROKERS = 32,     /* librdkafka starts a thread for each */
};

static const char *after_scheme(const char *url)
{
    return strstr(url, "://") + strlen("://");
}

/* Moves past HOST or HOST:PORT. */
static bool skip_broker(const char **at, struct error *error)
{
    struct bytes text = {*at, strcspn(*at, ",/?#")};
    struct tcp_peer broker;
    *at += text.size;
    if (!tcp_peer_parse(text, DEFAULT_PORT, &broker, error))
        return false;
    return strlen(broker.host) <= MAX_HOST_BYTES ||
           error_set(error, "has a host of more than %d bytes", MAX_HOST_BYTES);
}

bool kafka_url_check(const char *url, struct error *error)
{
    const char *at = after_scheme(url);
    if (strchr(at, '@'))
        return error_set(error, "cannot hold a login; set auth with type: sasl");
    if (strstr(at, "://"))
        return error_set(error, "must have its scheme once, as in kafka://a:9092,b:9092");
    for (int count = 1;; count++, at++) {
        if (count > MAX_BROKERS)
            return error_set(error, "lists more than %d brokers; a few are enough", MAX_BROKERS);
        if (!skip_broker(&at, error))
            return false;
        if (*at != ',')
            break;
    }
    return !*at || strcmp(at, "/") == 0 ||
           error_set(error, "must end after its brokers; the topic goes in kafka.topic");
}

bool kafka_url_has_tls(const char *url)
{
    return starts_with_ignoring_case(url, "kafka+tls:");
}

struct bytes kafka_url_brokers(const char *url)
{
    const char *list = after_scheme(url);
    return (struct bytes){list, strcspn(list, "/")};
}
