/* The messages of one output_send, from then until their verdict. It does no I/O. */
#pragma once

#include <sys/queue.h>

#include "config/stream_config.h"
#include "output/record.h"
#include "output/syslog/relp.h"

struct syslog_request {
    TAILQ_ENTRY(syslog_request) link;
    output_done_fn *done;
    void *context;
    size_t count;
    int64_t started_at_ms;
    struct buf frames; /* until they are written */

    /* Without RELP */
    uint64_t mark;           /* see tcp_write */
    int64_t confirmed_at_ms; /* when it will count as delivered; 0 until the peer's TCP has it */

    /* With RELP */
    uint32_t first_txnr;
    size_t answered;
    struct item_verdict *items; /* VERDICT_UNREAD until the message is answered */
    int refusal;                /* the first status that was not 200, or -1 for none at all */

    struct verdict verdict;
    struct buf sent_excerpt, reply_excerpt;
};

/* Its `frames` are still empty. */
struct syslog_request *syslog_request_new(size_t count, output_done_fn *done, void *context,
                                          int64_t now_ms);
void syslog_request_free(struct syslog_request *request);

/* Each keeps as much as the stream's attempt log wants: of `frames`, or of the first reply. */
void syslog_request_keep_frames(struct syslog_request *request, const struct stream_config *stream);
void syslog_request_keep_reply(struct syslog_request *request, const struct stream_config *stream,
                               struct bytes reply);

/* Makes it a RELP request, whose messages have the numbers from `first_txnr` on. */
void syslog_request_number(struct syslog_request *request, uint32_t first_txnr);

/* Records a response. False if it is for none of the messages that still await one. */
bool syslog_request_answer(struct syslog_request *request, const struct relp_reply *response);

/*
 * Sets `verdict`. `failure` is NULL if the request has run its course; otherwise it applies to each
 * message that was not acknowledged.
 */
void syslog_request_decide(struct syslog_request *request, const struct stream_config *stream,
                           const struct verdict *failure, int64_t now_ms);
