/*
 * The frames of RELP: "TXNR COMMAND DATALEN DATA" and a line feed. The server answers each of the
 * client's commands with an `rsp` that has the same transaction number. It does no I/O.
 */
#pragma once

#include <stdint.h>

#include "base/buf.h"

enum {
    RELP_OPEN_TXNR = 1,
    RELP_MAX_TXNR = 999999999, /* 1 follows it */
    RELP_OK = 200,
    RELP_MAX_REPLY_BYTES = 128 * 1024,
};

static inline uint32_t relp_next_txnr(uint32_t txnr)
{
    return txnr % RELP_MAX_TXNR + 1;
}

/* How many commands after `first` the one numbered `txnr` came. */
static inline size_t relp_distance(uint32_t first, uint32_t txnr)
{
    return (txnr + RELP_MAX_TXNR - first) % RELP_MAX_TXNR;
}

void relp_add_open(struct buf *out);
void relp_add_message(struct buf *out, uint32_t txnr, struct bytes message);
void relp_add_close(struct buf *out, uint32_t txnr);

struct relp_reply {
    enum {
        RELP_INCOMPLETE, /* more must arrive */
        RELP_INVALID,
        RELP_RESPONSE,
        RELP_SERVER_CLOSE,
        RELP_OTHER_HINT, /* which a client may ignore */
    } kind;
    size_t size; /* of the whole frame */

    /* Of a response */
    uint32_t txnr;
    int status; /* 0 if it has none */
    struct bytes data;
};

/* The frame that `received` starts with. */
struct relp_reply relp_read(struct bytes received);

/* Whether the response to `open` offers the command `syslog`. */
bool relp_offers_syslog(struct bytes data);
