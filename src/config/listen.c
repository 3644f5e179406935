#include "config/listen.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <uv.h>

#include "base/mem.h"

static bool parse_host(char *host, int port, struct sockaddr_storage *address)
{
    size_t size = strlen(host);
    if (host[0] == '[' && host[size - 1] == ']') {
        host[size - 1] = '\0';
        return uv_ip6_addr(host + 1, port, (struct sockaddr_in6 *)address) == 0;
    }
    const char *numeric = size == 0 ? "0.0.0.0" : host;
    if (strcasecmp(host, "localhost") == 0)
        numeric = "127.0.0.1";
    return uv_ip4_addr(numeric, port, (struct sockaddr_in *)address) == 0;
}

bool listen_parse(const char *text, struct sockaddr_storage *address)
{
    const char *colon = strrchr(text, ':');
    if (!colon || !colon[1] || colon[1 + strspn(colon + 1, "0123456789")])
        return false;
    long port = strtol(colon + 1, NULL, 10);
    char *host = mem_must(strndup(text, (size_t)(colon - text)));
    bool ok = port <= UINT16_MAX && parse_host(host, (int)port, address);
    free(host);
    return ok;
}
