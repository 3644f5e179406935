#include "output/http/hec_ack.h"

#include <stdlib.h>

#include "base/mem.h"

/* Soon at first, since a waiting request holds one of the stream's max_in_flight. */
enum {
    FIRST_POLL_MS = 100,
    SLOWEST_POLL_MS = 2000
};

struct hec_ack {
    uv_timer_t timer;
    int64_t timeout_ms;
    hec_ack_poll_fn *poll;
    void *context;
    char *url;
    struct buf name;

    int64_t ack_id;
    struct buf question;
    uint64_t interval_ms, deadline_ms;
};

void hec_ack_new_channel(struct hec_ack *channel)
{
    unsigned char random[16];
    if (uv_random(NULL, NULL, random, sizeof random, 0, NULL) != 0)
        abort();
    random[6] = (random[6] & 0x0f) | 0x40; /* a UUID of version 4 */
    random[8] = (random[8] & 0x3f) | 0x80;
    channel->name.size = 0;
    for (size_t i = 0; i < sizeof random; i++)
        buf_printf(&channel->name, i == 4 || i == 6 || i == 8 || i == 10 ? "-%02x" : "%02x",
                   random[i]);
}

const char *hec_ack_channel(const struct hec_ack *channel)
{
    return channel->name.data;
}

static char *poll_url(const struct request_plan *plan)
{
    struct url_parts parts = plan->parts;
    parts.path = (struct buf){0};
    buf_add(&parts.path, buf_bytes(&plan->parts.path));
    splunk_ack_path(&parts.path);
    char *url = url_join(&parts);
    buf_free(&parts.path);
    return url;
}

struct hec_ack *hec_ack_new(uv_loop_t *loop, const struct request_plan *plan, hec_ack_poll_fn *poll,
                            void *context)
{
    struct hec_ack *channel = mem_alloc(1, sizeof *channel);
    uv_timer_init(loop, &channel->timer);
    channel->timer.data = channel;
    channel->timeout_ms = plan->ack_timeout_ms;
    channel->poll = poll;
    channel->context = context;
    channel->url = poll_url(plan);
    hec_ack_new_channel(channel);
    return channel;
}

static void on_closed(uv_handle_t *timer)
{
    struct hec_ack *channel = timer->data;
    buf_free(&channel->question);
    buf_free(&channel->name);
    free(channel->url);
    free(channel);
}

void hec_ack_close(struct hec_ack *channel)
{
    if (channel)
        uv_close((uv_handle_t *)&channel->timer, on_closed);
}

static void on_timer(uv_timer_t *timer)
{
    struct hec_ack *channel = timer->data;
    channel->poll(channel->context, channel->url, buf_bytes(&channel->question));
}

/* The last poll is at the deadline. */
static void poll_later(struct hec_ack *channel)
{
    uint64_t left_ms = channel->deadline_ms - uv_now(channel->timer.loop);
    uint64_t wait_ms = channel->interval_ms < left_ms ? channel->interval_ms : left_ms;
    uv_timer_start(&channel->timer, on_timer, wait_ms, 0);
    channel->interval_ms += channel->interval_ms / 2;
    if (channel->interval_ms > SLOWEST_POLL_MS)
        channel->interval_ms = SLOWEST_POLL_MS;
}

bool hec_ack_await(struct hec_ack *channel, const struct reply *reply, struct error *error)
{
    if (!splunk_ack_id(reply, &channel->ack_id, error))
        return false;
    channel->question.size = 0;
    splunk_ack_add_poll(channel->ack_id, &channel->question);
    channel->interval_ms = FIRST_POLL_MS;
    channel->deadline_ms = uv_now(channel->timer.loop) + (uint64_t)channel->timeout_ms;
    poll_later(channel);
    return true;
}

enum ack_state hec_ack_read(struct hec_ack *channel, const struct response *response,
                            struct error *error)
{
    enum ack_state state = ACK_PENDING;
    if (response->reply.status == 0)
        error_set(error, "%s", response->failure);
    else
        state = splunk_ack_read(&response->reply, channel->ack_id, error);

    if (state == ACK_INDEXED)
        return state;
    if (state == ACK_FAILED) {
        error_prefix(error, "accepted, but not confirmed");
    } else if (uv_now(channel->timer.loop) >= channel->deadline_ms) {
        error_prefix(error, "accepted, but not confirmed within %gs",
                     (double)channel->timeout_ms / 1000);
    } else {
        poll_later(channel);
        return ACK_PENDING;
    }
    hec_ack_new_channel(channel);
    return ACK_FAILED;
}
