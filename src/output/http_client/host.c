#include "output/http_client/host.h"

#include <arpa/inet.h>

#include "base/buf.h"
#include "base/mem.h"

struct host host_of(CURLU *url)
{
    struct host host = {0};
    if (curl_url_get(url, CURLUPART_PORT, &host.port, CURLU_DEFAULT_PORT) != CURLUE_OK ||
        curl_url_get(url, CURLUPART_HOST, &host.name, 0) != CURLUE_OK)
        return host;
    /* libcurl's parser has rewritten every other spelling of an IPv4 address in the usual one. */
    struct in_addr ipv4;
    host.is_address = host.name[0] == '[' || inet_pton(AF_INET, host.name, &ipv4) == 1;
    return host;
}

void host_free(struct host *host)
{
    curl_free(host->name);
    curl_free(host->port);
    *host = (struct host){0};
}

static struct curl_slist *add_entry(struct curl_slist *entries, struct bytes name, const char *port,
                                    const struct lookup_result *found)
{
    struct buf entry = {0};
    buf_printf(&entry, "+%.*s:%s", (int)name.size, name.data, port);
    for (size_t i = 0; i < found->count; i++) {
        const union lookup_address *address = &found->addresses[i];
        char text[INET6_ADDRSTRLEN];
        buf_add_char(&entry, i == 0 ? ':' : ',');
        if (address->any.sa_family == AF_INET)
            buf_add_text(&entry, inet_ntop(AF_INET, &address->ipv4.sin_addr, text, sizeof text));
        else
            buf_printf(&entry, "[%s]",
                       inet_ntop(AF_INET6, &address->ipv6.sin6_addr, text, sizeof text));
    }
    entries = mem_must(curl_slist_append(entries, buf_text(&entry)));
    buf_free(&entry);
    return entries;
}

struct curl_slist *host_entries(const struct host *host, const struct lookup_result *found)
{
    struct bytes name = bytes_of(host->name);
    struct curl_slist *entries = add_entry(NULL, name, host->port, found);
    /* Some versions of libcurl look a name up without its final dot. */
    if (name.size > 1 && name.data[--name.size] == '.')
        entries = add_entry(entries, name, host->port, found);
    return entries;
}
