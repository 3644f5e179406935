/*
 * Lets requests that are written one after another leave together.
 *
 * Sending a packet can wake another core, and the code that runs after that is slow for a while.
 * So the sockets are corked (TCP_CORK) while their requests are built and encrypted, and uncorked
 * in a row. The bytes are the same, and a socket that is not in the burst sends as usual.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    BURST_MAX_SOCKETS = 64
};

/* A zeroed one is empty. */
struct burst {
    int sockets[BURST_MAX_SOCKETS];
    size_t count;
    bool is_corked;
};

/* The socket is likely to carry one of the next requests. A full or corked burst leaves it out. */
void burst_add(struct burst *burst, int socket);

/* Uncorks the socket if the burst has corked it. Must come before the socket is closed. */
void burst_remove(struct burst *burst, int socket);

/* The kernel holds back what is written from now on, except for full packets. */
void burst_cork(struct burst *burst);

/* Sends what was held back, and empties the burst. It must follow burst_cork without a wait. */
void burst_release(struct burst *burst);
