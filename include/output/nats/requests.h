/*
 * The requests that an output has in flight, and what has become of each of their messages. It does
 * no I/O and is told the time.
 *
 * Messages are numbered in the order of sending, and a number is never used again, so a late reply
 * cannot be taken for another message's.
 */
#pragma once

#include "output/excerpt.h"
#include "output/nats/protocol.h"

/*
 * A missing stream is first blamed on the event's own subject, so that other subjects go on. But a
 * cluster without a leader answers alike for every subject. After this many such failures without
 * an acknowledgement between them, they count for the breaker, which spares the backlog.
 */
enum {
    NATS_MAX_SUBJECT_FAILURES = 1000
};

struct nats_request;

struct nats_requests {
    const struct stream_config *stream;
    struct nats_publisher publisher;
    struct secret_set secrets;
    struct buf shown_subject;   /* with its placeholders, since a reason may quote no event */
    struct nats_request *first; /* the oldest */
    int64_t subject_failures;   /* since the last acknowledgement */
    int64_t next_number;
    int64_t next_deniable; /* denials come in the order of sending; none is for a lower number */
};

/* `stream` and `inbox` must last until nats_requests_free, which makes no callback. */
void nats_requests_init(struct nats_requests *requests, const struct stream_config *stream,
                        const char *inbox);
void nats_requests_free(struct nats_requests *requests);

void nats_requests_add(struct nats_requests *requests, const struct output_record *records,
                       size_t count, output_done_fn *done, void *context, int64_t now_ms);

/*
 * The messages of the oldest request that is not sent yet, which the caller sends and frees; empty
 * if there is none. Those above `max_payload` are refused here, as the server would hang up.
 */
struct buf nats_requests_take_unsent(struct nats_requests *requests, size_t max_payload);

/* Takes a NATS_OP_MESSAGE. True if that has finished a request. */
bool nats_requests_apply_reply(struct nats_requests *requests, const struct nats_op *message);

/* The server has said that publishing to `subject` is not allowed. */
void nats_requests_deny(struct nats_requests *requests, struct bytes subject, struct bytes said);

/* Ends every message that still waits. `said` is the server's last word, and may be empty. */
void nats_requests_fail(struct nats_requests *requests, enum verdict_kind kind, const char *reason,
                        struct bytes said);

/* When the oldest request that still waits was added; INT64_MAX if none waits. */
int64_t nats_requests_waiting_since(const struct nats_requests *requests);

/* Takes out a request whose messages have all ended; NULL if there is none. */
struct nats_request *nats_requests_take_finished(struct nats_requests *requests);

/* How many of its messages JetStream had already. */
size_t nats_request_duplicates(const struct nats_request *request);

/* Whether the server knew no stream for any of its messages. */
bool nats_request_found_no_stream(const struct nats_request *request);

/* Calls its `done`, which may free the `requests` that it came from, and frees it. */
void nats_request_finish(struct nats_request *request, int64_t now_ms);
