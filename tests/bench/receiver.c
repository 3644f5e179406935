/* The benchmark's destination: reads every body, notes when each event first arrived, and answers
 * as the system that the request's path belongs to would.
 *
 *     receiver LISTENING_FD LEDGER_FD DELAY_MS [CERTIFICATE_FILE KEY_FILE]
 *
 * It shares its cores with what it measures, so it parses no JSON. Each event's payload carries a
 * serial number after SERIAL_MARK, which survives every format's escaping. The ledger is memory
 * shared with receiver.py, so that watching it costs no request. */
#include <http_parser.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <uv.h>

#include "base/buf.h"
#include "base/mem.h"

#define SERIAL_MARK "#ord-"

struct ledger {
    uint64_t distinct;
    uint64_t repeated;
    uint64_t unknown;      /* serial numbers beyond the ledger's end */
    uint64_t arrival_ns[]; /* by serial number, on the monotonic clock; 0 until it arrives */
};

/* Clients do not pipeline, so a connection has one request and one reply at a time. */
struct connection {
    uv_tcp_t socket;
    uv_timer_t delay;
    SSL *tls; /* NULL in clear. It reads from memory and writes to memory */
    http_parser parser;
    struct buf path;
    struct buf body;
    struct buf reply;
};

static struct ledger *ledger;
static size_t ledger_capacity;
static uint64_t delay_ms;
static SSL_CTX *tls_context; /* NULL in clear */

static void require(bool ok, const char *what)
{
    if (!ok) {
        (void)fprintf(stderr, "receiver: cannot %s\n", what);
        exit(EXIT_FAILURE);
    }
}

/* Enters a body's events in the ledger and returns their number. */
static size_t record_events(const char *body)
{
    uint64_t now_ns = uv_hrtime();
    size_t count = 0;
    for (const char *at = body; (at = strstr(at, SERIAL_MARK)) != NULL; count++) {
        at += strlen(SERIAL_MARK);
        uint64_t serial = strtoull(at, NULL, 10);
        if (serial >= ledger_capacity) {
            ledger->unknown++;
        } else if (ledger->arrival_ns[serial] != 0) {
            ledger->repeated++;
        } else {
            ledger->arrival_ns[serial] = now_ns;
            __atomic_store_n(&ledger->distinct, ledger->distinct + 1, __ATOMIC_RELEASE);
        }
    }
    return count;
}

static void compose_reply(struct buf *reply, const char *path, size_t events)
{
    const char *status = "200 OK";
    struct buf body = {0};
    if (strstr(path, "/_bulk")) {
        buf_add_text(&body, "{\"errors\":false,\"items\":[");
        for (size_t i = 0; i < events; i++) {
            buf_add_text(&body, i > 0 ? "," : "");
            buf_add_text(&body, "{\"create\":{\"result\":\"created\",\"status\":201}}");
        }
        buf_add_text(&body, "]}");
    } else if (strstr(path, "/services/collector")) {
        buf_add_text(&body, "{\"text\":\"Success\",\"code\":0}");
    } else if (strstr(path, "/v1/logs")) {
        buf_add_text(&body, "{}");
    } else if (strstr(path, "/gelf")) {
        status = "202 Accepted";
    }
    reply->size = 0;
    buf_printf(reply, "HTTP/1.1 %s\r\nContent-Type: application/json\r\n", status);
    buf_printf(reply, "Content-Length: %zu\r\n\r\n%s", body.size, buf_text(&body));
    buf_free(&body);
}

static void on_written(uv_write_t *request, int status)
{
    (void)status; /* a broken connection is closed by its reader */
    free(request);
}

static void send_bytes(struct connection *connection, struct bytes bytes)
{
    struct {
        uv_write_t request;
        char data[];
    } *write = mem_alloc(1, sizeof *write + bytes.size);
    uv_buf_t copy = uv_buf_init(memcpy(write->data, bytes.data, bytes.size), (unsigned)bytes.size);
    uv_stream_t *socket = (uv_stream_t *)&connection->socket;
    require(uv_write(&write->request, socket, &copy, 1, on_written) == 0, "reply");
}

static void send_encrypted(struct connection *connection)
{
    BIO *output = SSL_get_wbio(connection->tls);
    char *data;
    long size = BIO_get_mem_data(output, &data);
    if (size > 0) {
        send_bytes(connection, (struct bytes){data, (size_t)size});
        (void)BIO_reset(output);
    }
}

static void send_reply(uv_timer_t *delay)
{
    struct connection *connection = delay->data;
    struct bytes reply = buf_bytes(&connection->reply);
    if (connection->tls) {
        require(SSL_write(connection->tls, reply.data, (int)reply.size) > 0, "encrypt a reply");
        send_encrypted(connection);
    } else {
        send_bytes(connection, reply);
    }
}

static int on_path(http_parser *parser, const char *at, size_t len)
{
    struct connection *connection = parser->data;
    buf_add(&connection->path, (struct bytes){at, len});
    return 0;
}

static int on_body(http_parser *parser, const char *at, size_t len)
{
    struct connection *connection = parser->data;
    buf_add(&connection->body, (struct bytes){at, len});
    return 0;
}

static int on_request(http_parser *parser)
{
    struct connection *connection = parser->data;
    uv_update_time(uv_default_loop());
    size_t events = record_events(buf_text(&connection->body));
    compose_reply(&connection->reply, buf_text(&connection->path), events);
    connection->path.size = 0;
    connection->body.size = 0;
    if (delay_ms > 0)
        return uv_timer_start(&connection->delay, send_reply, delay_ms, 0);
    send_reply(&connection->delay);
    return 0;
}

static void on_delay_closed(uv_handle_t *delay)
{
    struct connection *connection = delay->data;
    buf_free(&connection->path);
    buf_free(&connection->body);
    buf_free(&connection->reply);
    SSL_free(connection->tls);
    free(connection);
}

static void on_socket_closed(uv_handle_t *socket)
{
    struct connection *connection = socket->data;
    uv_close((uv_handle_t *)&connection->delay, on_delay_closed);
}

static void lend_read_buffer(uv_handle_t *socket, size_t suggested, uv_buf_t *buffer)
{
    static char space[256 * 1024];
    (void)socket;
    (void)suggested;
    *buffer = uv_buf_init(space, sizeof space);
}

static void parse(struct connection *connection, const char *data, size_t size)
{
    static const http_parser_settings callbacks = {
        .on_url = on_path, .on_body = on_body, .on_message_complete = on_request};
    http_parser_execute(&connection->parser, &callbacks, data, size);
    require(HTTP_PARSER_ERRNO(&connection->parser) == HPE_OK, "parse a request");
}

static void decrypt_and_parse(struct connection *connection, const char *data, size_t size)
{
    BIO *input = SSL_get_rbio(connection->tls);
    BIO_write(input, data, (int)size);
    char plain[SSL3_RT_MAX_PLAIN_LENGTH];
    while (BIO_pending(input) > 0 && SSL_read_ex(connection->tls, plain, sizeof plain, &size))
        parse(connection, plain, size);
    send_encrypted(connection); /* the handshake's answers */
}

static void on_read(uv_stream_t *socket, ssize_t len, const uv_buf_t *buffer)
{
    struct connection *connection = socket->data;
    if (len < 0) {
        uv_timer_stop(&connection->delay);
        uv_close((uv_handle_t *)socket, on_socket_closed);
    } else if (len > 0) {
        (connection->tls ? decrypt_and_parse : parse)(connection, buffer->base, (size_t)len);
    }
}

static void on_connection(uv_stream_t *listener, int status)
{
    struct connection *connection = mem_alloc(1, sizeof *connection);
    uv_tcp_init(listener->loop, &connection->socket);
    uv_timer_init(listener->loop, &connection->delay);
    http_parser_init(&connection->parser, HTTP_REQUEST);
    connection->socket.data = connection->delay.data = connection->parser.data = connection;
    require(status == 0 && uv_accept(listener, (uv_stream_t *)&connection->socket) == 0, "accept");
    if (tls_context) {
        connection->tls = mem_must(SSL_new(tls_context));
        SSL_set_bio(connection->tls, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
        SSL_set_accept_state(connection->tls);
    }
    uv_tcp_nodelay(&connection->socket, 1);
    uv_read_start((uv_stream_t *)&connection->socket, lend_read_buffer, on_read);
}

static void map_ledger(int fd)
{
    struct stat file;
    require(fstat(fd, &file) == 0, "find the ledger");
    ledger = mmap(NULL, (size_t)file.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    require(ledger != MAP_FAILED, "map the ledger");
    ledger_capacity = ((size_t)file.st_size - sizeof *ledger) / sizeof *ledger->arrival_ns;
}

static void use_tls(const char *certificate_file, const char *key_file)
{
    tls_context = mem_must(SSL_CTX_new(TLS_server_method()));
    require(SSL_CTX_use_certificate_chain_file(tls_context, certificate_file) == 1 &&
                SSL_CTX_use_PrivateKey_file(tls_context, key_file, SSL_FILETYPE_PEM) == 1,
            "read the certificate and its key");
}

int main(int argc, char **argv)
{
    require(argc == 4 || argc == 6, "start without LISTENING_FD LEDGER_FD DELAY_MS");
    (void)signal(SIGPIPE, SIG_IGN);
    map_ledger((int)strtol(argv[2], NULL, 10));
    delay_ms = strtoull(argv[3], NULL, 10);
    if (argc == 6)
        use_tls(argv[4], argv[5]);

    uv_tcp_t listener;
    uv_tcp_init(uv_default_loop(), &listener);
    require(uv_tcp_open(&listener, (int)strtol(argv[1], NULL, 10)) == 0, "use the socket");
    require(uv_listen((uv_stream_t *)&listener, SOMAXCONN, on_connection) == 0, "listen");
    return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
