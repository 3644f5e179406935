#include "output/kafka/url.h"

#include <stdlib.h>
#include <strings.h>

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum {
    MAX_HOST_BYTES = 240, /* librdkafka keeps a host with its port in 256 */
    MAX_BROKERS = 32,     /* librdkafka starts a thread for each */
};

static const char *after_scheme(const char *url)
{
    return strstr(url, "://") + strlen("://");
}

/* 0 if no host stands there. */
static size_t host_size(const char *at)
{
    if (*at != '[')
        return strspn(at, LETTERS DIGITS ".-_");
    size_t inside = strspn(at + 1, DIGITS "abcdefABCDEF:.");
    return inside > 0 && at[1 + inside] == ']' ? inside + 2 : 0;
}

/* Moves past HOST or HOST:PORT. */
static bool skip_broker(const char **at, struct error *error)
{
    size_t size = host_size(*at);
    if (size == 0 || size > MAX_HOST_BYTES)
        return error_set(error, "must list brokers as HOST:PORT, with commas and no spaces");
    *at += size;
    if (**at != ':')
        return true;
    size_t digits = strspn(++*at, DIGITS);
    long port = digits > 0 ? strtol(*at, NULL, 10) : 0;
    *at += digits;
    return (port >= 1 && port <= 65535) || error_set(error, "has a port that is not 1 to 65535");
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
    return strncasecmp(url, "kafka+tls:", strlen("kafka+tls:")) == 0;
}

struct bytes kafka_url_brokers(const char *url)
{
    const char *list = after_scheme(url);
    return (struct bytes){list, strcspn(list, "/")};
}
