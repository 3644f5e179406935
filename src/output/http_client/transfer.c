#include "output/http_client/transfer.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>

#include "base/mem.h"
#include "base/minmax.h"
#include "base/timer.h"
#include "output/http_client/authorities.h"
#include "output/http_client/host.h"
#include "output/http_client/transfer_error.h"
#include "output/shortage.h"

enum {
    /* A name may move while its connections stay busy; a new connection looks it up again. */
    CONNECTION_LIFETIME_S = 300,
    /* libcurl sends one buffer for each turn of the loop. */
    MIN_UPLOAD_BUFFER = 64 * 1024,
    MAX_UPLOAD_BUFFER = 512 * 1024,
    MAX_RETRY_AFTER_S = 365 * 24 * 3600,
    FIRST_FINAL_STATUS = 200,
};

struct transfer {
    struct curl_pool *pool;
    struct curl_pool_job job;
    const struct http_config *http;
    struct authorities authorities;
    struct post post;
    char *url_text;
    CURLU *url;
    transfer_done_fn *done;
    void *context;
    int64_t began_at_ms;
    bool repeated;

    /* Under an address guard */
    struct host host;
    struct lookup *lookup;        /* the one under way, or NULL */
    struct curl_slist *addresses; /* what the last one found */
    bool has_looked_up;           /* for this request */

    /* The list that libcurl wants, pointing into the post's headers. */
    struct curl_slist *lines;
    size_t line_capacity;

    struct buf reply, headers[TRANSFER_KEPT_HEADERS];
    size_t reply_bytes; /* headers and body, kept or not */
    bool reply_dropped; /* a part of the body was not kept */
    int64_t retry_after_ms;
    char curl_error[CURL_ERROR_SIZE];
};

/* CURLOPT_MAXFILESIZE would let a chunked body through, and libcurl keeps every header. */
static bool count_reply(struct transfer *transfer, size_t size)
{
    transfer->reply_bytes += size;
    return transfer->reply_bytes <= transfer->post.max_reply_bytes;
}

/* CURLINFO_RETRY_AFTER is no use: from libcurl 8.12 it is capped at six hours. */
static int64_t parse_retry_after_ms(struct bytes value)
{
    char *text = mem_must(strndup(value.data, value.size));
    char *end;
    long long seconds = strtoll(text, &end, 10);
    if (*end && !isspace((unsigned char)*end))
        seconds = 0;
    time_t date = curl_getdate(text, NULL);
    if (end == text && date > 0)
        seconds = date - time(NULL);
    free(text);
    if (seconds <= 0)
        return 0;
    return (seconds < MAX_RETRY_AFTER_S ? seconds : MAX_RETRY_AFTER_S) * 1000;
}

/* True if `line` is the header `name`. `value` is then without the white space around it. */
static bool read_header(struct bytes line, const char *name, struct bytes *value)
{
    size_t start = strlen(name), end = line.size;
    if (end < start || strncasecmp(line.data, name, start) != 0)
        return false;
    while (start < end && isspace((unsigned char)line.data[start]))
        start++;
    while (start < end && isspace((unsigned char)line.data[end - 1]))
        end--;
    *value = (struct bytes){line.data + start, end - start};
    return true;
}

static size_t on_reply_header(char *data, size_t one, size_t size, void *context)
{
    (void)one;
    struct transfer *transfer = context;
    struct bytes line = {data, size}, value;
    if (read_header(line, "Retry-After:", &value))
        transfer->retry_after_ms = parse_retry_after_ms(value);
    for (size_t i = 0; i < TRANSFER_KEPT_HEADERS && transfer->post.keep_headers[i]; i++) {
        if (read_header(line, transfer->post.keep_headers[i], &value)) {
            transfer->headers[i].size = 0;
            buf_add(&transfer->headers[i], value);
        }
    }
    return count_reply(transfer, size) ? size : 0;
}

static size_t on_reply_body(char *data, size_t one, size_t size, void *context)
{
    (void)one;
    struct transfer *transfer = context;
    if (!count_reply(transfer, size))
        return 0;
    long status = 0;
    curl_easy_getinfo(transfer->job.easy, CURLINFO_RESPONSE_CODE, &status);
    size_t wanted = status / 100 == 2 ? transfer->post.keep_if_ok : transfer->post.keep_if_not;
    size_t room = wanted > transfer->reply.size ? wanted - transfer->reply.size : 0;
    buf_add(&transfer->reply, (struct bytes){data, size < room ? size : room});
    transfer->reply_dropped |= size > room;
    return size;
}

/* What is left of a timeout that began with the request. To libcurl, 0 would mean no limit. */
static long left_of(const struct transfer *transfer, int64_t timeout_ms)
{
    return (long)max_i64(transfer->began_at_ms + timeout_ms - clock_ms(), 1);
}

static void start_job(struct transfer *transfer, long connect_timeout_ms)
{
    CURL *easy = transfer->job.easy;
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, connect_timeout_ms);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, left_of(transfer, transfer->http->timeout_ms));
    curl_pool_start(transfer->pool, &transfer->job);
}

/*
 * A server may close a connection just as a request takes it. libcurl then tries a new one, but
 * counts those tries over the handle's whole life, and gives up on every sixth.
 */
static bool repeat_on_new_connection(struct transfer *transfer, CURLcode result)
{
    if ((result != CURLE_SEND_ERROR && result != CURLE_RECV_ERROR) || transfer->repeated ||
        transfer->reply_bytes > 0)
        return false;
    long new_connections = 0;
    curl_easy_getinfo(transfer->job.easy, CURLINFO_NUM_CONNECTS, &new_connections);
    if (new_connections > 0 || left_of(transfer, transfer->http->timeout_ms) == 1)
        return false;
    transfer->repeated = true;
    start_job(transfer, (long)transfer->http->connect_timeout_ms);
    return true;
}

static void respond(struct transfer *transfer, CURLcode result, bool lookup_timed_out)
{
    CURL *easy = transfer->job.easy;
    long status = 0;
    curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &status);
    if (status < FIRST_FINAL_STATUS) {
        status = 0;
        result = result == CURLE_OK ? CURLE_GOT_NOTHING : result;
    }

    /* The callback may free or restart the transfer. */
    struct buf body = transfer->reply, headers[TRANSFER_KEPT_HEADERS];
    transfer->reply = (struct buf){0};
    struct response response = {
        .reply = {.status = (int)status,
                  .body = buf_bytes(&body),
                  .truncated = result != CURLE_OK || transfer->reply_dropped},
        .retry_after_ms = transfer->retry_after_ms,
    };
    for (size_t i = 0; i < TRANSFER_KEPT_HEADERS; i++) {
        headers[i] = transfer->headers[i];
        transfer->headers[i] = (struct buf){0};
        response.headers[i] = buf_bytes(&headers[i]);
    }
    struct error reason;
    if (result != CURLE_OK) {
        const struct curl_pool_job *job = &transfer->job;
        struct transfer_error failure = {
            .easy = easy,
            .code = result,
            .detail = transfer->curl_error,
            .http = transfer->http,
            .url = transfer->post.url,
            .max_reply_bytes = transfer->post.max_reply_bytes,
            .lookup_timed_out = lookup_timed_out,
            .is_refused = job->refused_addresses > 0 && job->allowed_addresses == 0,
        };
        int shortage = status ? 0 : transfer_error_shortage(&failure, transfer->job.shortage);
        if (shortage)
            shortage_explain(shortage, &reason);
        else
            transfer_error_explain(&failure, &reason);
        response.not_sent = shortage != 0;
        response.failure = reason.text;
    }
    transfer->done(transfer->context, &response);
    for (size_t i = 0; i < TRANSFER_KEPT_HEADERS; i++)
        buf_free(&headers[i]);
    buf_free(&body);
}

static void on_looked_up(void *context, const struct lookup_result *result)
{
    struct transfer *transfer = context;
    transfer->lookup = NULL;
    switch (result->outcome) {
    case LOOKUP_FOUND:
        curl_slist_free_all(transfer->addresses);
        transfer->addresses = host_entries(&transfer->host, result);
        curl_easy_setopt(transfer->job.easy, CURLOPT_RESOLVE, transfer->addresses);
        start_job(transfer, left_of(transfer, transfer->http->connect_timeout_ms));
        break;
    case LOOKUP_FAILED:
        respond(transfer, CURLE_COULDNT_RESOLVE_HOST, false);
        break;
    case LOOKUP_TIMED_OUT:
        respond(transfer, CURLE_OPERATION_TIMEDOUT, true);
        break;
    }
}

/* A name is looked up only once libcurl has neither an open connection nor addresses for it. */
static void look_up(struct transfer *transfer)
{
    if (transfer->has_looked_up || !transfer->host.name) {
        respond(transfer, CURLE_COULDNT_RESOLVE_HOST, false);
        return;
    }
    transfer->has_looked_up = true;
    const struct http_config *http = transfer->http;
    long timeout_ms = left_of(transfer, min_i64(http->connect_timeout_ms, http->timeout_ms));
    transfer->lookup = lookup_start(curl_pool_loop(transfer->pool), transfer->host.name, timeout_ms,
                                    on_looked_up, transfer);
}

static void on_finished(void *context, CURLcode result)
{
    struct transfer *transfer = context;
    if (curl_pool_needs_addresses(&transfer->job))
        look_up(transfer);
    else if (!repeat_on_new_connection(transfer, result))
        respond(transfer, result, false);
}

/*
 * Given both a bundle and a directory, as Debian's libcurl is, it parses the whole bundle for every
 * connection: 60 ms on the loop. A directory alone is read as needed; a file alone is cached.
 */
static void set_authorities(CURL *easy, CURLoption file_option, CURLoption directory_option,
                            const char *ca_file, bool system_too)
{
    const curl_version_info_data *curl = curl_version_info(CURLVERSION_NOW);
    if (ca_file[0])
        curl_easy_setopt(easy, file_option, ca_file);
    else if (curl->capath)
        curl_easy_setopt(easy, file_option, NULL);
    /* From libcurl 8.21, NULL means the system's directory and no longer none. */
    bool null_is_none = curl->version_num < CURL_VERSION_BITS(8, 21, 0);
    if (ca_file[0] && !system_too)
        curl_easy_setopt(easy, directory_option, null_is_none ? NULL : "/dev/null");
}

static void set_blob(CURL *easy, CURLoption option, struct bytes content)
{
    struct curl_blob blob = {(void *)content.data, content.size, CURL_BLOB_NOCOPY};
    curl_easy_setopt(easy, option, &blob);
}

static void set_tls(CURL *easy, const struct http_config *http, const struct authorities *trusted)
{
    curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, http->tls.verify ? 1L : 0L);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, http->tls.verify ? 2L : 0L);
    if (!http->tls.verify || secret_is_set(http->proxy) || !authorities_share(easy, trusted))
        set_authorities(easy, CURLOPT_CAINFO, CURLOPT_CAPATH, trusted->file, trusted->system_too);
    if (!http->tls.cert_file[0])
        return;
    /* Not the paths: while the two files are being replaced, they may not belong together. */
    set_blob(easy, CURLOPT_SSLCERT_BLOB, http->tls.cert_pem);
    if (http->tls.key_file[0])
        set_blob(easy, CURLOPT_SSLKEY_BLOB, http->tls.key_pem);
    /* Without one, OpenSSL would stop the loop to ask the terminal about an encrypted key. */
    curl_easy_setopt(easy, CURLOPT_KEYPASSWD, "");
}

static void set_proxy(CURL *easy, const struct http_config *http)
{
    /* Both are set even when empty, or http_proxy and no_proxy in the environment would count. */
    curl_easy_setopt(easy, CURLOPT_PROXY, http->proxy.exposed);
    curl_easy_setopt(easy, CURLOPT_NOPROXY, "");
    set_authorities(easy, CURLOPT_PROXY_CAINFO, CURLOPT_PROXY_CAPATH, http->tls.ca_file, true);
}

static void set_connection(CURL *easy, const struct transfer_options *options)
{
    const struct http_config *http = options->http;
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_MAXLIFETIME_CONN, (long)CONNECTION_LIFETIME_S);
    curl_easy_setopt(easy, CURLOPT_FORBID_REUSE, (long)options->fresh_connection);
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION,
                     (long)(http->http2 ? CURL_HTTP_VERSION_2TLS : CURL_HTTP_VERSION_1_1));
    curl_easy_setopt(easy, CURLOPT_PIPEWAIT, (long)(http->http2 && !options->fresh_connection));
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    /* Leaves a stalled DNS lookup to its thread. Otherwise a timeout waits for it, on the loop. */
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
#endif
}

void transfer_setup(void)
{
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        abort();
}

void transfer_teardown(void)
{
    authorities_teardown();
    curl_global_cleanup();
}

struct transfer *transfer_new(struct curl_pool *pool, struct transfer_options options)
{
    struct transfer *transfer = mem_alloc(1, sizeof *transfer);
    CURL *easy = mem_must(curl_easy_init());
    transfer->pool = pool;
    transfer->http = options.http;
    transfer->authorities =
        (struct authorities){options.http->tls.ca_file, options.trust_system_too};
    transfer->job = (struct curl_pool_job){.easy = easy, .done = on_finished, .context = transfer};
    curl_pool_adopt(pool, &transfer->job);

    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->curl_error);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_reply_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_reply_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
    if (options.keep_cookies)
        curl_easy_setopt(easy, CURLOPT_COOKIEFILE, "");
    set_connection(easy, &options);
    set_tls(easy, options.http, &transfer->authorities);
    set_proxy(easy, options.http);
    return transfer;
}

void transfer_free(struct transfer *transfer)
{
    curl_pool_cancel(transfer->pool, &transfer->job);
    lookup_cancel(transfer->lookup);
    curl_easy_cleanup(transfer->job.easy);
    curl_slist_free_all(transfer->addresses);
    host_free(&transfer->host);
    curl_url_cleanup(transfer->url);
    buf_free(&transfer->reply);
    for (size_t i = 0; i < TRANSFER_KEPT_HEADERS; i++)
        buf_free(&transfer->headers[i]);
    free(transfer->url_text);
    free(transfer->lines);
    free(transfer);
}

static struct curl_slist *list_lines(struct transfer *transfer, const struct headers *headers)
{
    /* Removes the header with which libcurl would wait a second before sending a large body. */
    static char no_expect[] = "Expect:";
    static struct curl_slist last = {no_expect, NULL};

    size_t count = 0;
    for (char *line = headers_next(headers, NULL); line; line = headers_next(headers, line)) {
        if (count == transfer->line_capacity)
            transfer->lines =
                mem_resize(transfer->lines, ++transfer->line_capacity, sizeof *transfer->lines);
        transfer->lines[count++].data = line;
    }
    struct curl_slist *first = &last;
    while (count-- > 0) {
        transfer->lines[count].next = first;
        first = &transfer->lines[count];
    }
    return first;
}

/* Given only as text, it would be parsed again for each request: a sixth of libcurl's work. */
static void set_url(struct transfer *transfer, const char *url)
{
    free(transfer->url_text);
    transfer->url_text = mem_strdup(url);
    curl_url_cleanup(transfer->url);
    transfer->url = mem_must(curl_url());
    (void)curl_url_set(transfer->url, CURLUPART_URL, url, 0); /* left empty, it fails the request */
    curl_easy_setopt(transfer->job.easy, CURLOPT_URL, url);
    curl_easy_setopt(transfer->job.easy, CURLOPT_CURLU, transfer->url);
    host_free(&transfer->host);
    transfer->host = host_of(transfer->url);
    transfer->job.host_is_address = transfer->host.is_address;
}

static long upload_buffer_size(size_t body_size)
{
    if (body_size < MIN_UPLOAD_BUFFER)
        return MIN_UPLOAD_BUFFER;
    return body_size < MAX_UPLOAD_BUFFER ? (long)body_size : MAX_UPLOAD_BUFFER;
}

void transfer_start(struct transfer *transfer, struct post post, transfer_done_fn *done,
                    void *context)
{
    CURL *easy = transfer->job.easy;
    if (!transfer->url_text || strcmp(post.url, transfer->url_text) != 0)
        set_url(transfer, post.url);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, list_lines(transfer, post.headers));
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, post.method);
    curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)post.body.size);
    /* For NULL, libcurl would read the body from standard input. */
    curl_easy_setopt(easy, CURLOPT_POSTFIELDS, post.body.data ? post.body.data : "");
    curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, upload_buffer_size(post.body.size));
    if (post.method && strcmp(post.method, "GET") == 0)
        curl_easy_setopt(easy, CURLOPT_HTTPGET, 1L);

    transfer->post = post;
    transfer->done = done;
    transfer->context = context;
    transfer->reply_bytes = 0;
    transfer->reply_dropped = false;
    transfer->retry_after_ms = 0;
    transfer->repeated = transfer->has_looked_up = false;
    transfer->began_at_ms = clock_ms();
    start_job(transfer, (long)transfer->http->connect_timeout_ms);
}
