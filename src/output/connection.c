#include "output/connection.h"

#include "output/shortage.h"

struct tcp_settings connection_settings(const struct stream_config *stream,
                                        const struct tcp_peer *peer, bool starts_with_tls)
{
    const struct http_config *shared = &stream->http;
    return (struct tcp_settings){
        .peer = *peer,
        .guard = stream->guard,
        .timeout_ms = shared->connect_timeout_ms,
        .starts_with_tls = starts_with_tls,
        .tls = {shared->tls.verify, shared->tls.ca_file, shared->tls.cert_pem, shared->tls.key_pem},
        .open_socket = shortage_socket,
    };
}

/* The resolver and OpenSSL open files too, and do not tell when they could not. */
static int shortage_behind(const struct tcp_failure *failure)
{
    if (!failure->never_ready)
        return 0;
    return failure->number ? shortage_of(failure->number) : shortage_probe();
}

struct verdict connection_verdict(const struct tcp_failure *failure)
{
    struct verdict verdict = {.kind = VERDICT_FAILED, .reason = failure->reason};
    int shortage = shortage_behind(failure);
    if (shortage) {
        verdict.kind = VERDICT_NOT_SENT;
        shortage_explain(shortage, &verdict.reason);
    }
    return verdict;
}
