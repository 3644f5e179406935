/*
 * libcurl says which sockets to watch and when to call again; the loop calls it when either is
 * due; what has finished is queued, and reported on the loop's next turn.
 *
 * So a busy pool reads all replies, then reports them all, then writes all the requests that follow
 * from them. That takes about a fifth less CPU than going through the three steps for each reply.
 * Those requests take the connections of the replies, which therefore form a burst (burst.h).
 *
 * libcurl gives a socket up after each reply and asks for it again with the next request, which
 * would cost three epoll_ctl calls each time. So a connection's watch is parked instead, still
 * armed, and ends only when libcurl closes the socket.
 */
#include "output/http_client/curl_pool.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/mem.h"
#include "output/http_client/burst.h"
#include "output/shortage.h"

/* The library may be newer than its headers were. One that lacks the option ignores it. */
#if !CURL_AT_LEAST_VERSION(8, 20, 0)
#define CURLMOPT_QUICK_EXIT ((CURLMoption)21)
#endif

enum {
    WATCH_BUCKETS = 32
};

struct watch {
    uv_poll_t poll;
    struct curl_pool *pool;
    curl_socket_t socket;
    int armed; /* UV_READABLE and UV_WRITABLE, as the loop has them */
    bool parked;
    LIST_ENTRY(watch) link;
};

struct curl_pool {
    CURLM *multi; /* NULL until a job needs it */
    long max_connections;
    const struct address_guard *guard;
    size_t running_count;
    uv_timer_t timer;
    uv_idle_t next_turn; /* a timer of 0 that restarts itself would starve all I/O */
    int open_handles;
    bool due;                                  /* libcurl wants to be called without waiting */
    LIST_HEAD(, watch) watches[WATCH_BUCKETS]; /* by socket */
    struct burst burst;
    TAILQ_HEAD(, curl_pool_job) finished;
    size_t finished_count;
    bool is_reporting;
};

static void on_next_turn(uv_idle_t *idle);
static void close_multi(struct curl_pool *pool);

static void queue_finished(struct curl_pool *pool, struct curl_pool_job *job, CURLcode result)
{
    job->state = CURL_POOL_JOB_FINISHED;
    job->result = result;
    TAILQ_INSERT_TAIL(&pool->finished, job, link);
    pool->finished_count++;
}

static void run_curl(struct curl_pool *pool, curl_socket_t socket, int events)
{
    if (socket == CURL_SOCKET_TIMEOUT)
        pool->due = false;
    int count;
    curl_multi_socket_action(pool->multi, socket, events, &count);

    const CURLMsg *message;
    while ((message = curl_multi_info_read(pool->multi, &count))) {
        char *job;
        CURLcode result = message->data.result;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &job);
        curl_multi_remove_handle(pool->multi, message->easy_handle);
        pool->running_count--;
        queue_finished(pool, (struct curl_pool_job *)(void *)job, result);
    }
}

static void plan_next_turn(struct curl_pool *pool)
{
    if (!uv_is_closing((uv_handle_t *)&pool->next_turn) && (pool->due || pool->finished_count > 0))
        uv_idle_start(&pool->next_turn, on_next_turn);
    else
        uv_idle_stop(&pool->next_turn);
}

/* Jobs that start and finish during these callbacks wait a turn, so that other streams get one. */
static void report_finished(struct curl_pool *pool)
{
    pool->is_reporting = true;
    for (size_t left = pool->finished_count; left > 0 && pool->finished_count; left--) {
        struct curl_pool_job *job = TAILQ_FIRST(&pool->finished);
        curl_pool_cancel(pool, job);
        /* Or every descriptor could end up in a pool that has none left to connect with. */
        if (job->shortage && pool->running_count == 0)
            close_multi(pool);
        job->done(job->context, job->result);
    }
    pool->is_reporting = false;
}

static void on_next_turn(uv_idle_t *idle)
{
    struct curl_pool *pool = idle->data;
    size_t running_before = pool->running_count;
    report_finished(pool);
    if (pool->running_count > running_before + 1) /* a lone request gains nothing by it */
        burst_cork(&pool->burst);
    if (pool->due)
        run_curl(pool, CURL_SOCKET_TIMEOUT, 0);
    burst_release(&pool->burst);
    plan_next_turn(pool);
}

static void on_timer(uv_timer_t *timer)
{
    run_curl(timer->data, CURL_SOCKET_TIMEOUT, 0);
    plan_next_turn(timer->data);
}

static int on_curl_timer(CURLM *multi, long timeout_ms, void *context)
{
    (void)multi;
    struct curl_pool *pool = context;
    pool->due = timeout_ms == 0;
    if (timeout_ms > 0)
        uv_timer_start(&pool->timer, on_timer, (uint64_t)timeout_ms, 0);
    else
        uv_timer_stop(&pool->timer);
    return 0;
}

static struct watch *find_watch(const struct curl_pool *pool, curl_socket_t socket)
{
    struct watch *watch = LIST_FIRST(&pool->watches[socket % WATCH_BUCKETS]);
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
    burst_remove(&watch->pool->burst, watch->socket);
    LIST_REMOVE(watch, link);
    uv_close((uv_handle_t *)&watch->poll, on_watch_closed);
}

static void on_socket_ready(uv_poll_t *poll, int status, int events)
{
    struct watch *watch = poll->data;
    struct curl_pool *pool = watch->pool;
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
    run_curl(pool, watch->socket,
             (events & UV_READABLE ? CURL_CSELECT_IN : 0) |
                 (events & UV_WRITABLE ? CURL_CSELECT_OUT : 0));
    plan_next_turn(pool);
}

static struct watch *begin_watch(struct curl_pool *pool, curl_socket_t socket)
{
    struct watch *watch = mem_alloc(1, sizeof *watch);
    if (uv_poll_init_socket(pool->timer.loop, &watch->poll, socket) != 0) {
        free(watch);
        return NULL;
    }
    watch->poll.data = watch;
    watch->pool = pool;
    watch->socket = socket;
    LIST_INSERT_HEAD(&pool->watches[socket % WATCH_BUCKETS], watch, link);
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

static void park(struct watch *watch)
{
    watch->parked = true;
    burst_add(&watch->pool->burst, watch->socket);
}

static int on_curl_socket(CURL *easy, curl_socket_t socket, int what, void *context, void *unused)
{
    (void)unused;
    struct watch *watch = find_watch(context, socket);
    if (what == CURL_POLL_REMOVE) {
        if (watch && may_park(easy))
            park(watch);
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

static curl_socket_t on_curl_open(void *context, curlsocktype purpose, struct curl_sockaddr *peer)
{
    (void)purpose;
    struct curl_pool_job *job = context;
    if (job->pool->guard && !address_guard_allows(job->pool->guard, &peer->addr)) {
        job->refused_addresses++;
        return CURL_SOCKET_BAD;
    }
    job->allowed_addresses++;
    curl_socket_t socket = shortage_socket(peer->family, peer->socktype, peer->protocol);
    if (socket == CURL_SOCKET_BAD && shortage_of(errno))
        job->shortage = errno;
    return socket;
}

static bool may_look_up(const struct curl_pool_job *job)
{
    return !job->pool->guard || job->host_is_address;
}

/* Some versions of libcurl remember the refusal, and fail the next job without asking again. */
bool curl_pool_needs_addresses(const struct curl_pool_job *job)
{
    return !may_look_up(job) && !job->shortage &&
           (job->result == CURLE_COULDNT_RESOLVE_HOST || job->result == CURLE_ABORTED_BY_CALLBACK);
}

/* A lookup needs descriptors, and without them it would fail like an unknown name. */
static int on_curl_lookup(void *resolver, void *reserved, void *context)
{
    (void)resolver, (void)reserved;
    struct curl_pool_job *job = context;
    int shortage = shortage_probe();
    if (shortage)
        job->shortage = shortage;
    return shortage || !may_look_up(job);
}

/* Returns the shortage that prevented it, or 0. */
static int open_multi(struct curl_pool *pool)
{
    int shortage = shortage_probe();
    if (shortage)
        return shortage;
    CURLM *multi = pool->multi = curl_multi_init();
    if (!multi)
        return shortage_of(errno) ? errno : ENOMEM;
    curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, on_curl_socket);
    curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, pool);
    curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, on_curl_timer);
    curl_multi_setopt(multi, CURLMOPT_TIMERDATA, pool);
    /* Left to itself the pool shrinks with the load, and each burst would connect anew. */
    curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, pool->max_connections);
    /* From libcurl 8.20 the multi owns the lookup threads, and would wait for a stalled one. */
    curl_multi_setopt(multi, CURLMOPT_QUICK_EXIT, 1L);
    return 0;
}

static void close_multi(struct curl_pool *pool)
{
    if (!pool->multi)
        return;
    curl_multi_cleanup(pool->multi);
    pool->multi = NULL;
    pool->due = false;
    uv_timer_stop(&pool->timer);
    for (size_t i = 0; i < WATCH_BUCKETS; i++)
        while (!LIST_EMPTY(&pool->watches[i]))
            end_watch(LIST_FIRST(&pool->watches[i]));
}

struct curl_pool *curl_pool_new(uv_loop_t *loop, long connections,
                                const struct address_guard *guard)
{
    struct curl_pool *pool = mem_alloc(1, sizeof *pool);
    TAILQ_INIT(&pool->finished);
    uv_timer_init(loop, &pool->timer);
    uv_idle_init(loop, &pool->next_turn);
    pool->timer.data = pool;
    pool->next_turn.data = pool;
    pool->open_handles = 2;
    pool->max_connections = connections;
    pool->guard = guard;
    return pool;
}

uv_loop_t *curl_pool_loop(const struct curl_pool *pool)
{
    return pool->timer.loop;
}

static void on_handle_closed(uv_handle_t *handle)
{
    struct curl_pool *pool = handle->data;
    if (--pool->open_handles == 0)
        free(pool);
}

void curl_pool_close(struct curl_pool *pool)
{
    close_multi(pool);
    uv_close((uv_handle_t *)&pool->timer, on_handle_closed);
    uv_close((uv_handle_t *)&pool->next_turn, on_handle_closed);
}

void curl_pool_adopt(struct curl_pool *pool, struct curl_pool_job *job)
{
    job->pool = pool;
    curl_easy_setopt(job->easy, CURLOPT_PRIVATE, job);
    curl_easy_setopt(job->easy, CURLOPT_CLOSESOCKETFUNCTION, on_curl_close);
    curl_easy_setopt(job->easy, CURLOPT_CLOSESOCKETDATA, pool);
    curl_easy_setopt(job->easy, CURLOPT_OPENSOCKETFUNCTION, on_curl_open);
    curl_easy_setopt(job->easy, CURLOPT_OPENSOCKETDATA, job);
    curl_easy_setopt(job->easy, CURLOPT_RESOLVER_START_FUNCTION, on_curl_lookup);
    curl_easy_setopt(job->easy, CURLOPT_RESOLVER_START_DATA, job);
}

void curl_pool_start(struct curl_pool *pool, struct curl_pool_job *job)
{
    job->state = CURL_POOL_JOB_RUNNING;
    job->allowed_addresses = job->refused_addresses = 0;
    job->shortage = pool->multi ? 0 : open_multi(pool);
    if (!job->shortage && curl_multi_add_handle(pool->multi, job->easy) != CURLM_OK)
        job->shortage = ENOMEM;
    if (job->shortage) {
        queue_finished(pool, job, CURLE_FAILED_INIT);
    } else {
        pool->running_count++;
        pool->due = true;
        if (!pool->is_reporting)
            run_curl(pool, CURL_SOCKET_TIMEOUT, 0);
    }
    plan_next_turn(pool);
}

void curl_pool_cancel(struct curl_pool *pool, struct curl_pool_job *job)
{
    switch (job->state) {
    case CURL_POOL_JOB_IDLE:
        break;
    case CURL_POOL_JOB_RUNNING:
        curl_multi_remove_handle(pool->multi, job->easy);
        pool->running_count--;
        plan_next_turn(pool);
        break;
    case CURL_POOL_JOB_FINISHED:
        TAILQ_REMOVE(&pool->finished, job, link);
        pool->finished_count--;
        break;
    }
    job->state = CURL_POOL_JOB_IDLE;
}
