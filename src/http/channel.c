#include "http/channel.h"

#include <stdlib.h>

#include "base/mem.h"

/* Soon at first, since a waiting request holds one of the stream's max_in_flight. */
enum {
    FIRST_POLL_MS = 100,
    SLOWEST_POLL_MS = 2000
};

struct channel {
    uv_timer_t timer;
    const struct confirmation *protocol;
    int64_t timeout_ms;
    channel_poll_fn *poll;
    void *context;
    char *url;
    struct buf name;

    int64_t ticket;
    struct buf question;
    uint64_t interval_ms, deadline_ms;
};

void channel_rename(struct channel *channel)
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

const char *channel_name(const struct channel *channel)
{
    return channel->name.data;
}

static char *poll_url(const struct request_plan *plan)
{
    struct endpoint endpoint = plan->endpoint;
    endpoint.path = (struct buf){0};
    buf_add(&endpoint.path, buf_bytes(&plan->endpoint.path));
    plan->confirmation->locate(&endpoint.path);
    char *url = endpoint_url(&endpoint);
    buf_free(&endpoint.path);
    return url;
}

struct channel *channel_new(uv_loop_t *loop, const struct request_plan *plan, channel_poll_fn *poll,
                            void *context)
{
    struct channel *channel = mem_alloc(1, sizeof *channel);
    uv_timer_init(loop, &channel->timer);
    channel->timer.data = channel;
    channel->protocol = plan->confirmation;
    channel->timeout_ms = channel->protocol->timeout_ms(&plan->stream->format_settings);
    channel->poll = poll;
    channel->context = context;
    channel->url = poll_url(plan);
    channel_rename(channel);
    return channel;
}

static void on_closed(uv_handle_t *timer)
{
    struct channel *channel = timer->data;
    buf_free(&channel->question);
    buf_free(&channel->name);
    free(channel->url);
    free(channel);
}

void channel_close(struct channel *channel)
{
    if (channel)
        uv_close((uv_handle_t *)&channel->timer, on_closed);
}

static void on_timer(uv_timer_t *timer)
{
    struct channel *channel = timer->data;
    channel->poll(channel->context, channel->url, buf_bytes(&channel->question));
}

/* The last poll is at the deadline. */
static void poll_later(struct channel *channel)
{
    uint64_t left_ms = channel->deadline_ms - uv_now(channel->timer.loop);
    uint64_t wait_ms = channel->interval_ms < left_ms ? channel->interval_ms : left_ms;
    uv_timer_start(&channel->timer, on_timer, wait_ms, 0);
    channel->interval_ms += channel->interval_ms / 2;
    if (channel->interval_ms > SLOWEST_POLL_MS)
        channel->interval_ms = SLOWEST_POLL_MS;
}

bool channel_await(struct channel *channel, const struct reply *reply, struct error *error)
{
    if (!channel->protocol->ticket(reply, &channel->ticket, error))
        return false;
    channel->question.size = 0;
    channel->protocol->ask(channel->ticket, &channel->question);
    channel->interval_ms = FIRST_POLL_MS;
    channel->deadline_ms = uv_now(channel->timer.loop) + (uint64_t)channel->timeout_ms;
    poll_later(channel);
    return true;
}

enum confirmation_state channel_read(struct channel *channel, const struct response *response,
                                     struct error *error)
{
    enum confirmation_state state = CONFIRMATION_PENDING;
    if (response->reply.status == 0)
        error_set(error, "%s", response->failure);
    else
        state = channel->protocol->answer(&response->reply, channel->ticket, error);

    if (state == CONFIRMATION_STORED)
        return state;
    if (state == CONFIRMATION_FAILED) {
        error_prefix(error, "accepted, but not confirmed");
    } else if (uv_now(channel->timer.loop) >= channel->deadline_ms) {
        error_prefix(error, "accepted, but not confirmed within %gs",
                     (double)channel->timeout_ms / 1000);
    } else {
        poll_later(channel);
        return CONFIRMATION_PENDING;
    }
    channel_rename(channel);
    return CONFIRMATION_FAILED;
}
