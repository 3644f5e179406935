#include "output/syslog/settings.h"

#include <assert.h>

#include "base/prefix.h"

const char *const syslog_schemes[] = {"syslog+tls://", "syslog+tcp://", "relp+tls://", "relp://",
                                      NULL};

/* RFC 5425 assigns the first; the others are the customary ones. */
static uint16_t default_port(const struct syslog_url *url)
{
    if (url->is_relp)
        return 2514;
    return url->has_tls ? 6514 : 514;
}

bool syslog_url_parse(const char *text, struct syslog_url *url, struct error *error)
{
    const char *const *scheme = syslog_schemes;
    while (*scheme && !starts_with_ignoring_case(text, *scheme))
        scheme++;
    assert(*scheme);
    *url = (struct syslog_url){.scheme = *scheme,
                               .is_relp = strstr(*scheme, "relp") != NULL,
                               .has_tls = strstr(*scheme, "+tls") != NULL};

    const char *rest = text + strlen(*scheme);
    size_t size = strcspn(rest, "/?#@");
    if (rest[size] && strcmp(rest + size, "/") != 0)
        return error_set(error, "must have only a host and a port, as in %slogs.example.com:%u",
                         *scheme, default_port(url));
    return tcp_peer_parse((struct bytes){rest, size}, default_port(url), &url->peer, error);
}
