/*
 * libcurl's own messages can quote a proxy's URL with its password, and most carry timings that
 * would defeat the log's summary of repeats. They are passed on only where they describe TLS.
 */
#include "output/http_client/transfer_error.h"

#include <errno.h>
#include <stdlib.h>

#include "base/mem.h"
#include "base/text.h"
#include "output/http_client/url.h"
#include "output/shortage.h"

struct route {
    const char *host;
    const char *first_hop; /* the host, or the proxy */
};

static bool explain_timeout(const struct transfer_error *failure, struct route route,
                            struct error *reason)
{
    const struct http_config *http = failure->http;
    long request_bytes = 0;
    curl_easy_getinfo(failure->easy, CURLINFO_REQUEST_SIZE, &request_bytes);
    if (request_bytes > 0 && !failure->lookup_timed_out)
        return error_set(reason, "timeout: no complete reply from %s within %gs (http.timeout)",
                         route.host, (double)http->timeout_ms / 1000);

    bool own_limit = http->connect_timeout_ms <= http->timeout_ms;
    double limit_s = (double)(own_limit ? http->connect_timeout_ms : http->timeout_ms) / 1000;
    curl_off_t lookup_us = 0;
    curl_easy_getinfo(failure->easy, CURLINFO_NAMELOOKUP_TIME_T, &lookup_us);
    const char *step =
        lookup_us > 0 && !failure->lookup_timed_out ? "connecting to" : "the DNS lookup of";
    return error_set(reason, "timeout: %s %s took more than %gs (http.%s)", step, route.first_hop,
                     limit_s, own_limit ? "connect_timeout" : "timeout");
}

/* For a key in memory that it cannot load, libcurl 8.23 reports a bad argument. */
static bool blames_own_certificate(const struct transfer_error *failure)
{
    return failure->code == CURLE_SSL_CERTPROBLEM ||
           (failure->code == CURLE_BAD_FUNCTION_ARGUMENT && failure->http->tls.cert_file[0]);
}

static const char *tls_advice(const struct transfer_error *failure)
{
    if (strstr(failure->detail, "wrong version number"))
        return "; it may speak plain http";
    if (strstr(failure->detail, "self-signed") || strstr(failure->detail, "local issuer"))
        return "; for a private authority set http.tls.ca_file";
    if (blames_own_certificate(failure) || strstr(failure->detail, "certificate required") ||
        strstr(failure->detail, "alert unknown ca") || strstr(failure->detail, "bad certificate"))
        return "; check the client certificate, http.tls.cert_file and key_file";
    return "";
}

static bool explain_tls(const struct transfer_error *failure, struct route route,
                        struct error *reason)
{
    struct buf detail = {0}; /* it can quote the peer's certificate */
    text_add_ascii(&detail, bytes_of(failure->detail[0] ? failure->detail
                                                        : curl_easy_strerror(failure->code)));
    error_set(reason, "TLS: %s: %s%s", route.host, buf_text(&detail), tls_advice(failure));
    buf_free(&detail);
    return false;
}

static const char *system_cause(const struct transfer_error *failure)
{
    long number = 0;
    curl_easy_getinfo(failure->easy, CURLINFO_OS_ERRNO, &number);
    return number ? strerror((int)number) : curl_easy_strerror(failure->code);
}

static bool explain(const struct transfer_error *failure, struct route route, struct error *reason)
{
    /* A tenant reads this, so it must not say what an internal name resolves to. */
    if (failure->is_refused)
        return error_set(reason, "connect: %s is not a public address", route.host);

    long tunnel_status = 0;
    curl_easy_getinfo(failure->easy, CURLINFO_HTTP_CONNECTCODE, &tunnel_status);
    if (tunnel_status >= 300)
        return error_set(reason, "proxy: %s refused a tunnel to %s with HTTP %ld", route.first_hop,
                         route.host, tunnel_status);
    if (blames_own_certificate(failure))
        return explain_tls(failure, route, reason);

    switch (failure->code) {
    case CURLE_COULDNT_RESOLVE_HOST:
        return error_set(reason, "DNS: cannot resolve %s", route.host);
    case CURLE_COULDNT_RESOLVE_PROXY:
        return error_set(reason, "DNS: cannot resolve %s", route.first_hop);
    case CURLE_COULDNT_CONNECT:
        return error_set(reason, "connect: cannot reach %s: %s", route.first_hop,
                         system_cause(failure));
    case CURLE_PROXY:
        return error_set(reason, "proxy: %s refused a tunnel to %s", route.first_hop, route.host);
    case CURLE_OPERATION_TIMEDOUT:
        return explain_timeout(failure, route, reason);
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CLIENTCERT:
        return explain_tls(failure, route, reason);
    case CURLE_SSL_CACERT_BADFILE:
        return error_set(reason, "TLS: %s: cannot read the authorities %s", route.host,
                         failure->http->tls.ca_file[0] ? "in http.tls.ca_file" : "of the system");
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
        /* TLS 1.3 refuses a client's certificate only after the handshake seems to be over. */
        if (strstr(failure->detail, " alert "))
            return explain_tls(failure, route, reason);
        return error_set(reason, "network: the connection to %s broke", route.first_hop);
    case CURLE_GOT_NOTHING:
        return error_set(reason, "network: %s closed the connection without a reply", route.host);
    case CURLE_PARTIAL_FILE:
        return error_set(reason, "network: %s closed the connection in mid-reply", route.host);
    case CURLE_WRITE_ERROR:
        return error_set(reason, "reply: %s sent more than the limit of %zu bytes", route.host,
                         failure->max_reply_bytes);
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_WEIRD_SERVER_REPLY:
        return error_set(reason, "reply: what %s sent is not HTTP; check the scheme and the port",
                         route.host);
    case CURLE_OUT_OF_MEMORY: /* how libcurl reports a header line above 100 kB */
        return error_set(reason, "reply: the headers from %s are too large", route.host);
    default:
        return error_set(reason, "network: %s: %s", route.host, curl_easy_strerror(failure->code));
    }
}

int transfer_error_shortage(const struct transfer_error *failure, int noted)
{
    long request_bytes = 0, number = 0;
    curl_easy_getinfo(failure->easy, CURLINFO_REQUEST_SIZE, &request_bytes);
    curl_easy_getinfo(failure->easy, CURLINFO_OS_ERRNO, &number);
    switch (failure->code) {
    case CURLE_COULDNT_CONNECT:
        return noted ? noted : shortage_of((int)number);
    case CURLE_FAILED_INIT:
    case CURLE_ABORTED_BY_CALLBACK:
        return noted;
    case CURLE_OUT_OF_MEMORY:
        return request_bytes > 0 ? 0 : noted ? noted : ENOMEM;
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_RESOLVE_PROXY:
        if (strstr(failure->detail, "thread failed to start") && !noted && !shortage_probe())
            return EAGAIN;
        return noted ? noted : shortage_probe();
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_PEER_FAILED_VERIFICATION:
        /* OpenSSL opens the authorities' files, and does not tell when it could not. */
        return shortage_probe();
    default:
        return 0;
    }
}

void transfer_error_explain(const struct transfer_error *failure, struct error *reason)
{
    struct url_parts target = url_parse((struct secret){failure->url});
    struct url_parts proxy = url_parse(failure->http->proxy);
    char *proxy_name = mem_printf("the proxy %s", buf_text(&proxy.authority));
    const char *host = buf_text(&target.authority);
    explain(failure, (struct route){host, secret_is_set(failure->http->proxy) ? proxy_name : host},
            reason);
    free(proxy_name);
    url_free(&proxy);
    url_free(&target);
}
