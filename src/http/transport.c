/*
 * libcurl says which sockets to watch and when to call again; the loop calls it when either is
 * due; what has finished is queued, and reported once libcurl has returned.
 *
 * libcurl gives a socket up after each reply and asks for it again with the next request, which
 * would cost three epoll_ctl calls each time. So a connection's watch is parked instead, still
 * armed, and ends only when libcurl closes the socket.
 */
#include "http/transport.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/mem.h"

struct watch {
    uv_poll_t poll;
    struct transport *transport;
    curl_socket_t socket;
    int armed; /* UV_READABLE and UV_WRITABLE, as the loop has them */
    bool parked;
    LIST_ENTRY(watch) link;
};

struct transport {
    CURLM *multi;
    uv_timer_t timer;
    uv_idle_t next_turn; /* a timer of 0 that restarts itself would starve all I/O */
    int open_handles;
    bool due; /* libcurl wants to be called without waiting */
    LIST_HEAD(, watch) watches;
    TAILQ_HEAD(, transport_job) finished;
    size_t finished_count;
};

static void on_next_turn(uv_idle_t *idle);

static void queue_finished(struct transport *transport, struct transport_job *job, CURLcode result)
{
    job->state = TRANSPORT_JOB_FINISHED;
    job->result = result;
    TAILQ_INSERT_TAIL(&transport->finished, job, link);
    transport->finished_count++;
}

static void run_curl(struct transport *transport, curl_socket_t socket, int events)
{
    if (socket == CURL_SOCKET_TIMEOUT)
        transport->due = false;
    int count;
    curl_multi_socket_action(transport->multi, socket, events, &count);

    const CURLMsg *message;
    while ((message = curl_multi_info_read(transport->multi, &count))) {
        char *job;
        CURLcode result = message->data.result;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &job);
        curl_multi_remove_handle(transport->multi, message->easy_handle);
        queue_finished(transport, (struct transport_job *)(void *)job, result);
    }
}

static void plan_next_turn(struct transport *transport)
{
    if (transport->multi && (transport->due || transport->finished_count > 0))
        uv_idle_start(&transport->next_turn, on_next_turn);
    else
        uv_idle_stop(&transport->next_turn);
}

/* Jobs that start and finish during these callbacks wait a turn, so that other streams get one. */
static void report_finished(struct transport *transport)
{
    for (size_t left = transport->finished_count; left > 0 && transport->finished_count; left--) {
        struct transport_job *job = TAILQ_FIRST(&transport->finished);
        transport_cancel(transport, job);
        job->done(job->context, job->result);
    }
    plan_next_turn(transport);
}

static void on_next_turn(uv_idle_t *idle)
{
    struct transport *transport = idle->data;
    if (transport->due)
        run_curl(transport, CURL_SOCKET_TIMEOUT, 0);
    report_finished(transport);
}

static void on_timer(uv_timer_t *timer)
{
    run_curl(timer->data, CURL_SOCKET_TIMEOUT, 0);
    report_finished(timer->data);
}

static int on_curl_timer(CURLM *multi, long timeout_ms, void *context)
{
    (void)multi;
    struct transport *transport = context;
    transport->due = timeout_ms == 0;
    if (timeout_ms > 0)
        uv_timer_start(&transport->timer, on_timer, (uint64_t)timeout_ms, 0);
    else
        uv_timer_stop(&transport->timer);
    return 0;
}

static struct watch *find_watch(const struct transport *transport, curl_socket_t socket)
{
    struct watch *watch = LIST_FIRST(&transport->watches);
    while (watch && watch->socket != socket)
        watch = LIST_NEXT(watch, link);
    return watch;
}

static void on_watch_closed(uv_handle_t *handle)
{
    free(handle->data);
}

/* Must come before the socket is closed: later it would deafen the number's next owner. */
static void end_watch(struct watch *watch)
{
    LIST_REMOVE(watch, link);
    uv_close((uv_handle_t *)&watch->poll, on_watch_closed);
}

static void on_socket_ready(uv_poll_t *poll, int status, int events)
{
    struct watch *watch = poll->data;
    struct transport *transport = watch->transport;
    if (watch->parked) {
        /* The peer hung up or spoke out of turn. libcurl looks before it reuses a connection. */
        end_watch(watch);
        return;
    }
    if (status < 0) {
        /* libuv has stopped the watch. Only a read or a write tells libcurl what went wrong. */
        events = watch->armed;
        uv_poll_start(poll, events, on_socket_ready);
    }
    run_curl(transport, watch->socket,
             (events & UV_READABLE ? CURL_CSELECT_IN : 0) |
                 (events & UV_WRITABLE ? CURL_CSELECT_OUT : 0));
    report_finished(transport);
}

static struct watch *begin_watch(struct transport *transport, curl_socket_t socket)
{
    struct watch *watch = mem_alloc(1, sizeof *watch);
    if (uv_poll_init_socket(transport->timer.loop, &watch->poll, socket) != 0) {
        free(watch);
        return NULL;
    }
    watch->poll.data = watch;
    watch->transport = transport;
    watch->socket = socket;
    LIST_INSERT_HEAD(&transport->watches, watch, link);
    return watch;
}

/*
 * Only a socket that has carried a reply is sure to go through on_curl_close. libcurl closes its
 * resolver's, and those that never connected, without telling.
 */
static bool may_park(CURL *easy)
{
    long status = 0;
    curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &status);
    return status > 0;
}

static int on_curl_socket(CURL *easy, curl_socket_t socket, int what, void *context, void *unused)
{
    (void)unused;
    struct watch *watch = find_watch(context, socket);
    if (what == CURL_POLL_REMOVE) {
        if (watch && may_park(easy))
            watch->parked = true;
        else if (watch)
            end_watch(watch);
        return 0;
    }
    if (!watch)
        watch = begin_watch(context, socket);
    if (!watch)
        return 0; /* the transfer will time out; an error here would end all the others too */

    int events = (what & CURL_POLL_IN ? UV_READABLE : 0) | (what & CURL_POLL_OUT ? UV_WRITABLE : 0);
    watch->parked = false;
    if (events != watch->armed)
        uv_poll_start(&watch->poll, events, on_socket_ready);
    watch->armed = events;
    return 0;
}

static int on_curl_close(void *context, curl_socket_t socket)
{
    struct watch *watch = find_watch(context, socket);
    if (watch)
        end_watch(watch);
    return close(socket);
}

struct transport *transport_new(uv_loop_t *loop, long connections)
{
    struct transport *transport = mem_alloc(1, sizeof *transport);
    LIST_INIT(&transport->watches);
    TAILQ_INIT(&transport->finished);
    uv_timer_init(loop, &transport->timer);
    uv_idle_init(loop, &transport->next_turn);
    transport->timer.data = transport;
    transport->next_turn.data = transport;
    transport->open_handles = 2;

    CURLM *multi = transport->multi = mem_must(curl_multi_init());
    curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, on_curl_socket);
    curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, transport);
    curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, on_curl_timer);
    curl_multi_setopt(multi, CURLMOPT_TIMERDATA, transport);
    /* Left to itself the pool shrinks with the load, and each burst would connect anew. */
    curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, connections);
    return transport;
}

static void on_handle_closed(uv_handle_t *handle)
{
    struct transport *transport = handle->data;
    if (--transport->open_handles == 0)
        free(transport);
}

void transport_close(struct transport *transport)
{
    curl_multi_cleanup(transport->multi);
    transport->multi = NULL;
    while (!LIST_EMPTY(&transport->watches))
        end_watch(LIST_FIRST(&transport->watches));
    uv_close((uv_handle_t *)&transport->timer, on_handle_closed);
    uv_close((uv_handle_t *)&transport->next_turn, on_handle_closed);
}

void transport_adopt(struct transport *transport, struct transport_job *job)
{
    curl_easy_setopt(job->easy, CURLOPT_PRIVATE, job);
    curl_easy_setopt(job->easy, CURLOPT_CLOSESOCKETFUNCTION, on_curl_close);
    curl_easy_setopt(job->easy, CURLOPT_CLOSESOCKETDATA, transport);
}

void transport_start(struct transport *transport, struct transport_job *job)
{
    job->state = TRANSPORT_JOB_RUNNING;
    if (curl_multi_add_handle(transport->multi, job->easy) == CURLM_OK)
        run_curl(transport, CURL_SOCKET_TIMEOUT, 0);
    else
        queue_finished(transport, job, CURLE_FAILED_INIT);
    plan_next_turn(transport);
}

void transport_cancel(struct transport *transport, struct transport_job *job)
{
    switch (job->state) {
    case TRANSPORT_JOB_IDLE:
        break;
    case TRANSPORT_JOB_RUNNING:
        curl_multi_remove_handle(transport->multi, job->easy);
        plan_next_turn(transport);
        break;
    case TRANSPORT_JOB_FINISHED:
        TAILQ_REMOVE(&transport->finished, job, link);
        transport->finished_count--;
        break;
    }
    job->state = TRANSPORT_JOB_IDLE;
}
