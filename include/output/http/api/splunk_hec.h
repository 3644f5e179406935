/*
 * The messages of Splunk's indexer acknowledgement. Each request names a channel, its reply holds
 * an ackId, and the sender polls for that id until Splunk has indexed the events. hec_ack.h does
 * the polling.
 */
#pragma once

#include "config/stream_config.h"
#include "output/http_client/reply.h"

/* Its value is a UUID, on requests and on polls alike. */
#define SPLUNK_CHANNEL_HEADER "X-Splunk-Request-Channel"

enum ack_state {
    ACK_INDEXED,
    ACK_PENDING, /* not yet, or no usable answer this time: ask again */
    ACK_FAILED,  /* asking again will not help */
};

/* How long to wait for an acknowledgement; 0 if the stream asks for none. */
int64_t splunk_ack_timeout_ms(const struct stream_config *stream);

/* Turns the path that events go to into the one that polls go to. */
void splunk_ack_path(struct buf *path);

/* Finds the ackId in the reply to a request that was accepted, wholly or in part. */
bool splunk_ack_id(const struct reply *reply, int64_t *ack_id, struct error *error);

/* Appends the body of a poll. */
void splunk_ack_add_poll(int64_t ack_id, struct buf *body);

/* Reads the reply to a poll. Unless the events are indexed, `error` says why not. */
enum ack_state splunk_ack_read(const struct reply *reply, int64_t ack_id, struct error *error);
