#include "net/tcp_client.h"

#include <arpa/inet.h>
#include <assert.h>
#include <errno.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/timer.h"
#include "net/lookup.h"

enum {
    READ_BYTES = 64 * 1024, /* in one turn of the loop */
    KEEPALIVE_S = 60,       /* keeps a firewall from forgetting an idle connection */
};

enum client_state {
    CLIENT_NEW,
    CLIENT_RESOLVING,
    CLIENT_CONNECTING,
    CLIENT_BEFORE_TLS, /* tcp_start_tls has been called */
    CLIENT_HANDSHAKING,
    CLIENT_READY,
    CLIENT_BROKEN, /* in tcp_write; the handler is told on the loop's next turn */
    CLIENT_FAILED,
    CLIENT_CLOSED, /* by a handler; freed when that has returned */
};

struct tcp_client {
    uv_loop_t *loop;
    struct tcp_settings settings;
    const struct tcp_handlers *handlers;
    void *context;
    enum client_state state;
    bool was_ready, in_callback;

    struct timer *timer; /* for each step up to CLIENT_READY */
    int64_t deadline_ms;
    struct lookup *lookup;
    struct lookup_result found; /* the addresses that the guard allows */
    size_t tried;

    int fd;
    uv_poll_t *poll; /* NULL without a socket */
    int events;      /* those that `poll` watches */
    struct tls *tls;

    struct buf inbox;
    struct buf outbox; /* as on the wire */
    size_t outbox_sent;
    uint64_t sent; /* all that the socket has taken */
};

static void on_poll(uv_poll_t *poll, int status, int events);

static size_t unsent(const struct tcp_client *client)
{
    return client->outbox.size - client->outbox_sent;
}

static void watch(struct tcp_client *client, int events)
{
    if (events != client->events)
        (void)uv_poll_start(client->poll, events, on_poll);
    client->events = events;
}

static void watch_traffic(struct tcp_client *client)
{
    watch(client, UV_READABLE | (unsent(client) > 0 ? UV_WRITABLE : 0));
}

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

static void close_socket(struct tcp_client *client, bool resets)
{
    if (!client->poll)
        return;
    uv_close((uv_handle_t *)client->poll, free_handle);
    if (resets)
        (void)setsockopt(client->fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                         sizeof(struct linger));
    (void)close(client->fd);
    client->poll = NULL;
    client->events = 0;
}

static void free_client(struct tcp_client *client)
{
    tls_free(client->tls);
    buf_free(&client->inbox);
    buf_free(&client->outbox);
    free(client);
}

/* Failures */

static void fail(struct tcp_client *client, struct tcp_failure *failure)
{
    client->state = CLIENT_FAILED;
    timer_set(client->timer, INT64_MAX);
    close_socket(client, false); /* a peer that has closed its side may still be reading */
    failure->never_ready = !client->was_ready;
    client->handlers->failed(client->context, failure);
}

static void fail_in_tls(struct tcp_client *client, const char *cause)
{
    struct tcp_failure failure = {0};
    error_set(&failure.reason, "TLS: %s: %s", client->settings.peer.name, cause);
    fail(client, &failure);
}

/* `number` is 0 if the peer closed the connection in good order. */
static void fail_in_traffic(struct tcp_client *client, int number)
{
    if (client->state == CLIENT_HANDSHAKING) {
        fail_in_tls(client, "it closed the connection during the handshake; it may want a client "
                            "certificate, or not speak TLS on this port");
        return;
    }
    struct tcp_failure failure = {.number = number};
    const char *peer = client->settings.peer.name;
    if (number)
        error_set(&failure.reason, "network: the connection to %s broke: %s", peer,
                  strerror(number));
    else
        error_set(&failure.reason, "network: %s closed the connection", peer);
    fail(client, &failure);
}

static void time_out(struct tcp_client *client, const char *step)
{
    struct tcp_failure failure = {0};
    error_set(&failure.reason, "timeout: %s %s took more than %gs (connect_timeout)", step,
              client->settings.peer.name, (double)client->settings.timeout_ms / 1000);
    fail(client, &failure);
}

/* Traffic */

/* Returns errno, or 0. What the socket does not take stays queued. */
static int flush(struct tcp_client *client)
{
    struct buf *outbox = &client->outbox;
    if (unsent(client) == 0)
        return 0;
    ssize_t size =
        send(client->fd, outbox->data + client->outbox_sent, unsent(client), MSG_NOSIGNAL);
    if (size < 0)
        return errno == EAGAIN || errno == EINTR ? 0 : errno;
    client->sent += (size_t)size;
    client->outbox_sent += (size_t)size;
    /* Moving the rest only once it is the smaller part keeps the cost linear. */
    if (client->outbox_sent >= unsent(client)) {
        memmove(outbox->data, outbox->data + client->outbox_sent, unsent(client));
        outbox->size = unsent(client);
        client->outbox_sent = 0;
    }
    return 0;
}

static void become_ready(struct tcp_client *client)
{
    client->state = CLIENT_READY;
    client->was_ready = true;
    timer_set(client->timer, INT64_MAX);
    watch_traffic(client);
    client->handlers->ready(client->context);
}

static void hand_over(struct tcp_client *client)
{
    struct buf *inbox = &client->inbox;
    if (client->state != CLIENT_READY || inbox->size == 0)
        return;
    size_t consumed = client->handlers->received(client->context, buf_bytes(inbox));
    assert(consumed <= inbox->size);
    inbox->size -= consumed;
    memmove(inbox->data, inbox->data + consumed, inbox->size);
}

static bool has_traffic(const struct tcp_client *client)
{
    return client->state == CLIENT_HANDSHAKING || client->state == CLIENT_READY;
}

/* What came before the end of a session is handed over first, since it may give the reason. */
static void receive_in_tls(struct tcp_client *client, struct bytes received)
{
    struct error cause;
    enum tls_state state =
        tls_receive(client->tls, received, &client->inbox, &client->outbox, &cause);
    if (state == TLS_ESTABLISHED && client->state == CLIENT_HANDSHAKING)
        become_ready(client);
    hand_over(client);
    if (!has_traffic(client))
        return;
    if (state == TLS_CLOSED) {
        fail_in_traffic(client, 0);
    } else if (state == TLS_FAILED) {
        (void)flush(client); /* the alert that tells the server why */
        fail_in_tls(client, cause.text);
    }
}

static void receive(struct tcp_client *client)
{
    char data[READ_BYTES];
    ssize_t size = recv(client->fd, data, sizeof data, 0);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (size <= 0) {
        fail_in_traffic(client, size < 0 ? errno : 0);
    } else if (client->tls) {
        receive_in_tls(client, (struct bytes){data, (size_t)size});
    } else {
        buf_add(&client->inbox, (struct bytes){data, (size_t)size});
        hand_over(client);
    }
}

static void carry_traffic(struct tcp_client *client, bool is_readable)
{
    if (is_readable)
        receive(client);
    int number = has_traffic(client) ? flush(client) : 0;
    /* The peer's last words, such as an alert, explain more than a failed write does. */
    if (number)
        receive(client);
    if (has_traffic(client) && number)
        fail_in_traffic(client, number);
    else if (has_traffic(client))
        watch_traffic(client);
}

/* Connecting */

static void begin_tls(struct tcp_client *client)
{
    struct error cause;
    client->inbox.size = 0;
    client->tls = tls_new(&client->settings.tls, client->settings.peer.host, &cause);
    if (!client->tls) {
        fail_in_tls(client, cause.text);
        return;
    }
    client->state = CLIENT_HANDSHAKING;
    timer_set(client->timer, client->deadline_ms);
    receive_in_tls(client, BYTES(""));
    if (has_traffic(client))
        watch_traffic(client);
}

static void set_options(int fd)
{
    const int on = 1, keepalive_s = KEEPALIVE_S;
    (void)setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    (void)setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
    (void)setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &keepalive_s, sizeof keepalive_s);
    (void)setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &keepalive_s, sizeof keepalive_s);
}

/* Returns errno, or 0 once the attempt is under way. */
static int dial(struct tcp_client *client, union lookup_address address)
{
    bool is_ipv4 = address.any.sa_family == AF_INET;
    *(is_ipv4 ? &address.ipv4.sin_port : &address.ipv6.sin6_port) =
        htons(client->settings.peer.port);
    int fd = client->settings.open_socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return errno;
    set_options(fd);

    uv_poll_t *poll = mem_alloc(1, sizeof *poll);
    socklen_t size = is_ipv4 ? sizeof address.ipv4 : sizeof address.ipv6;
    bool is_under_way = connect(fd, &address.any, size) == 0 || errno == EINPROGRESS;
    int number = is_under_way ? -uv_poll_init_socket(client->loop, poll, fd) : errno;
    if (number) {
        free(poll);
        (void)close(fd);
        return number;
    }
    poll->data = client;
    client->poll = poll;
    client->fd = fd;
    watch(client, UV_WRITABLE);
    return 0;
}

/* `number` is why the last address failed. Each gets an equal share of the time that is left. */
static void try_next_address(struct tcp_client *client, int number)
{
    close_socket(client, true);
    client->state = CLIENT_CONNECTING;
    while (client->tried < client->found.count) {
        int64_t left = (int64_t)(client->found.count - client->tried), now_ms = clock_ms();
        int refusal = dial(client, client->found.addresses[client->tried++]);
        if (refusal == 0) {
            timer_set(client->timer, now_ms + (client->deadline_ms - now_ms) / left);
            return;
        }
        /* A machine without IPv6 should still report what became of the IPv4 address. */
        if (!number ||
            (refusal != ENETUNREACH && refusal != EAFNOSUPPORT && refusal != EADDRNOTAVAIL))
            number = refusal;
    }
    struct tcp_failure failure = {.number = number};
    error_set(&failure.reason, "connect: cannot reach %s: %s", client->settings.peer.name,
              strerror(number));
    fail(client, &failure);
}

static void finish_connecting(struct tcp_client *client)
{
    int number = 0;
    (void)getsockopt(client->fd, SOL_SOCKET, SO_ERROR, &number, &(socklen_t){sizeof number});
    if (number)
        try_next_address(client, number);
    else if (client->settings.starts_with_tls)
        begin_tls(client);
    else
        become_ready(client);
}

static void use_addresses(struct tcp_client *client, const struct lookup_result *result)
{
    const struct address_guard *guard = client->settings.guard;
    for (size_t i = 0; i < result->count; i++)
        if (!guard || address_guard_allows(guard, &result->addresses[i].any))
            client->found.addresses[client->found.count++] = result->addresses[i];
    if (client->found.count > 0) {
        try_next_address(client, 0);
        return;
    }
    /* A tenant reads this, so it must not say what an internal name resolves to. */
    struct tcp_failure failure = {0};
    error_set(&failure.reason, "connect: %s is not a public address", client->settings.peer.name);
    fail(client, &failure);
}

/* The loop's callbacks */

static struct tcp_client *enter(void *context)
{
    struct tcp_client *client = context;
    client->in_callback = true;
    return client;
}

static void leave(struct tcp_client *client)
{
    client->in_callback = false;
    if (client->state == CLIENT_CLOSED)
        free_client(client);
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
    struct tcp_client *client = enter(poll->data);
    if (status < 0)
        client->events = 0; /* libuv has stopped watching; the socket's own calls tell the cause */
    if (client->state == CLIENT_CONNECTING)
        finish_connecting(client);
    else
        carry_traffic(client, status < 0 || events & UV_READABLE);
    leave(client);
}

static void on_looked_up(void *context, const struct lookup_result *result)
{
    struct tcp_client *client = enter(context);
    client->lookup = NULL;
    if (result->outcome == LOOKUP_FOUND) {
        use_addresses(client, result);
    } else if (result->outcome == LOOKUP_TIMED_OUT) {
        time_out(client, "the DNS lookup of");
    } else {
        struct tcp_failure failure = {0};
        error_set(&failure.reason, "DNS: cannot resolve %s", client->settings.peer.host);
        fail(client, &failure);
    }
    leave(client);
}

static void resolve(struct tcp_client *client)
{
    const char *host = client->settings.peer.host;
    struct lookup_result literal = {.count = 1};
    union lookup_address *address = literal.addresses;
    if (inet_pton(AF_INET, host, &address->ipv4.sin_addr) == 1)
        address->any.sa_family = AF_INET;
    else if (inet_pton(AF_INET6, host, &address->ipv6.sin6_addr) == 1)
        address->any.sa_family = AF_INET6;

    if (address->any.sa_family != AF_UNSPEC) {
        use_addresses(client, &literal);
        return;
    }
    client->state = CLIENT_RESOLVING;
    client->lookup =
        lookup_start(client->loop, host, client->settings.timeout_ms, on_looked_up, client);
}

static void on_timer(void *context)
{
    struct tcp_client *client = enter(context);
    switch (client->state) {
    case CLIENT_NEW:
        resolve(client);
        break;
    case CLIENT_CONNECTING:
        if (client->tried < client->found.count)
            try_next_address(client, ETIMEDOUT);
        else
            time_out(client, "connecting to");
        break;
    case CLIENT_BEFORE_TLS:
        begin_tls(client);
        break;
    case CLIENT_HANDSHAKING:
        time_out(client, "the TLS handshake with");
        break;
    default:
        assert(client->state == CLIENT_BROKEN);
        fail_in_tls(client, "the session broke");
    }
    leave(client);
}

/* The interface */

struct tcp_client *tcp_connect(uv_loop_t *loop, const struct tcp_settings *settings,
                               const struct tcp_handlers *handlers, void *context)
{
    struct tcp_client *client = mem_alloc(1, sizeof *client);
    client->loop = loop;
    client->settings = *settings;
    client->handlers = handlers;
    client->context = context;
    client->deadline_ms = clock_ms() + settings->timeout_ms;
    client->timer = timer_new(loop, on_timer, client);
    timer_set(client->timer, 0);
    return client;
}

/* So that no handler runs inside its caller's call. */
static void continue_next_turn(struct tcp_client *client, enum client_state state)
{
    client->state = state;
    watch(client, 0);
    timer_set(client->timer, 0);
}

void tcp_start_tls(struct tcp_client *client)
{
    assert(client->state == CLIENT_READY && !client->tls);
    client->deadline_ms = clock_ms() + client->settings.timeout_ms;
    continue_next_turn(client, CLIENT_BEFORE_TLS);
}

uint64_t tcp_write(struct tcp_client *client, struct bytes data)
{
    if (client->state == CLIENT_BROKEN)
        return UINT64_MAX;
    assert(client->state == CLIENT_READY);
    if (!client->tls) {
        buf_add(&client->outbox, data);
    } else if (!tls_send(client->tls, data, &client->outbox)) {
        continue_next_turn(client, CLIENT_BROKEN);
        return UINT64_MAX;
    }
    watch_traffic(client);
    return client->sent + unsent(client);
}

/* The state is the kernel's, since the loop may not have seen the peer's close yet. */
uint64_t tcp_acknowledged(const struct tcp_client *client)
{
    struct tcp_info info;
    int unacknowledged;
    if (client->state != CLIENT_READY || ioctl(client->fd, SIOCOUTQ, &unacknowledged) != 0 ||
        getsockopt(client->fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) != 0 ||
        info.tcpi_state != TCP_ESTABLISHED)
        return 0;
    return client->sent - (uint64_t)unacknowledged;
}

static void end(struct tcp_client *client, bool resets)
{
    lookup_cancel(client->lookup);
    timer_close(client->timer);
    close_socket(client, resets);
    client->state = CLIENT_CLOSED;
    if (!client->in_callback)
        free_client(client);
}

void tcp_close(struct tcp_client *client)
{
    if (!client)
        return;
    if (client->state == CLIENT_READY) {
        if (client->tls)
            tls_shut_down(client->tls, &client->outbox);
        (void)flush(client);
    }
    end(client, false);
}

void tcp_abort(struct tcp_client *client)
{
    if (client)
        end(client, true);
}
