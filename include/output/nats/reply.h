/*
 * What a server's replies and errors mean. A reason is always our own text, since the server's may
 * quote a subject or a message.
 */
#pragma once

#include "core/verdict.h"
#include "output/nats/protocol.h"

struct nats_reply {
    enum {
        NATS_REPLY_FOREIGN, /* some subscriber has answered; JetStream may still do so */
        NATS_REPLY_STORED,
        NATS_REPLY_DUPLICATE, /* the stream had a message with this id */
        NATS_REPLY_NO_STREAM,
        NATS_REPLY_ERROR,
    } kind;
    enum verdict_kind verdict; /* of an error */
};

/* Judges a NATS_OP_MESSAGE. `reason` is set for an error. */
struct nats_reply nats_judge_reply(const struct nats_op *message, struct error *reason);

/* The subject, if the text of -ERR denies publishing to one. The connection goes on then. */
struct bytes nats_denied_subject(struct bytes error);

/* Why any other -ERR ends the connection. */
const char *nats_explain_error(struct bytes error);
