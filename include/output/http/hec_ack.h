/*
 * The wait for a destination to confirm that a request is stored (api/splunk_hec.h).
 *
 * The ackIds are counted per channel and per server, and start again when a server restarts, so two
 * requests can get the same one. A channel therefore carries one request at a time, and is renamed
 * whenever an ackId may have been left behind: a confirmation is never taken for another's.
 */
#pragma once

#include <uv.h>

#include "output/http/api/splunk_hec.h"
#include "output/http/request.h"
#include "output/http_client/transfer.h"

struct hec_ack;

/* Time to ask: the owner posts `body` to `url`, and passes the response to hec_ack_read. */
typedef void hec_ack_poll_fn(void *context, const char *url, struct bytes body);

/* `plan` must last until hec_ack_close returns. */
struct hec_ack *hec_ack_new(uv_loop_t *loop, const struct request_plan *plan, hec_ack_poll_fn *poll,
                            void *context);

/* No more polls; it frees itself as the loop turns. */
void hec_ack_close(struct hec_ack *channel);

const char *hec_ack_channel(const struct hec_ack *channel);

/* Starts to wait for the request that got this reply. False if the reply holds no ackId. */
bool hec_ack_await(struct hec_ack *channel, const struct reply *reply, struct error *error);

/* While it is ACK_PENDING, another poll will follow. `error` says why it failed. */
enum ack_state hec_ack_read(struct hec_ack *channel, const struct response *response,
                            struct error *error);

/* For when a request's fate is unknown. */
void hec_ack_new_channel(struct hec_ack *channel);
