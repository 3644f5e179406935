#include "output/http_client/burst.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

static void set_cork(int socket, int on)
{
    (void)setsockopt(socket, IPPROTO_TCP, TCP_CORK, &on, sizeof on);
}

void burst_add(struct burst *burst, int socket)
{
    if (!burst->is_corked && burst->count < BURST_MAX_SOCKETS)
        burst->sockets[burst->count++] = socket;
}

void burst_remove(struct burst *burst, int socket)
{
    size_t kept = 0;
    for (size_t i = 0; i < burst->count; i++) {
        if (burst->sockets[i] != socket)
            burst->sockets[kept++] = burst->sockets[i];
        else if (burst->is_corked)
            set_cork(socket, 0);
    }
    burst->count = kept;
}

void burst_cork(struct burst *burst)
{
    for (size_t i = 0; i < burst->count; i++)
        set_cork(burst->sockets[i], 1);
    burst->is_corked = true;
}

void burst_release(struct burst *burst)
{
    for (size_t i = 0; burst->is_corked && i < burst->count; i++)
        set_cork(burst->sockets[i], 0);
    burst->count = 0;
    burst->is_corked = false;
}
