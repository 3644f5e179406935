/*
 * The part of the NATS client protocol that a publisher needs, as text to read and to write. It
 * does no I/O.
 *
 * The server greets with INFO, and the client answers with CONNECT and subscribes to its inbox, a
 * subject of its own. Each message that it then publishes (HPUB) names a subject in that inbox, on
 * which JetStream's acknowledgement comes back (MSG).
 */
#pragma once

#include "config/stream_config.h"
#include "output/record.h"

enum {
    NATS_MAX_LINE_BYTES = 64 * 1024, /* INFO lists a cluster's servers; other lines are short */
    NATS_MAX_REPLY_BYTES = 1024 * 1024,
};

/* One thing that a server has said. Its texts are borrowed from the input. */
struct nats_op {
    enum {
        NATS_OP_INCOMPLETE, /* more input is needed */
        NATS_OP_MALFORMED,  /* not NATS, or beyond the limits above */
        NATS_OP_INFO,
        NATS_OP_MESSAGE,
        NATS_OP_ERROR,
        NATS_OP_PING,
        NATS_OP_PONG,
        NATS_OP_OK,
    } kind;
    struct bytes body;             /* INFO's JSON, an error's text or a message's payload */
    struct bytes subject, headers; /* of a message */
};

/* Takes the first one off `*input`, unless it is incomplete or malformed. */
struct nats_op nats_read_op(struct bytes *input);

/* What INFO says of a server. */
struct nats_info {
    size_t max_payload; /* of a message's headers and body together */
    bool takes_headers, requires_tls, offers_tls;
    char nonce[128]; /* for an nkey to sign; may be empty */
};

bool nats_read_info(struct bytes json, struct nats_info *info);

/* Appends CONNECT, with the stream's credentials, and the subscription to `inbox`. */
void nats_add_login(struct buf *out, const struct stream_config *stream,
                    const struct nats_info *info, const char *inbox);

/* Appends a message's headers as "Name: value" and `line_end`, Nats-Msg-Id first. */
void nats_add_headers(struct buf *out, const struct output_record *record, const char *id_prefix,
                      struct bytes line_end);

/* What the messages of one output have in common. */
struct nats_publisher {
    const char *inbox; /* a subject; each reply comes to it with one more token, a number */
    const char *id_prefix;
    struct buf headers; /* scratch */
};

/* Where a message stands in the buffer that it was appended to. */
struct nats_message {
    size_t start, size;
    size_t subject_size; /* the subject follows "HPUB " */
    size_t payload_size; /* what the server compares with its max_payload */
};

struct nats_message nats_add_message(struct buf *out, struct nats_publisher *publisher,
                                     const struct output_record *record, int64_t number);

/* The number of the message that a reply on `subject` is for; -1 if it names none. */
int64_t nats_reply_number(struct bytes subject, const char *inbox);
