#include "net/tls.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <stdlib.h>

#include "base/mem.h"
#include "net/authorities.h"

enum {
    RECORD_BYTES = 16 * 1024
};

struct tls {
    SSL *session;
    BIO *incoming, *outgoing; /* in memory; the session owns them */
    size_t answer_bytes;
};

static BIO *read_from(struct bytes pem)
{
    return mem_must(BIO_new_mem_buf(pem.data, (int)pem.size));
}

/* Without a password, OpenSSL would stop the loop to ask the terminal about an encrypted key. */
static bool use_key(SSL_CTX *context, struct bytes pem)
{
    BIO *input = read_from(pem);
    EVP_PKEY *key = PEM_read_bio_PrivateKey(input, NULL, NULL, (char[]){""});
    bool ok = key && SSL_CTX_use_PrivateKey(context, key) && SSL_CTX_check_private_key(context);
    EVP_PKEY_free(key);
    BIO_free(input);
    return ok;
}

/* The client's own certificate comes first, and any intermediate ones after it. */
static bool use_chain(SSL_CTX *context, struct bytes pem)
{
    BIO *input = read_from(pem);
    X509 *certificate = PEM_read_bio_X509(input, NULL, NULL, (char[]){""});
    bool ok = certificate && SSL_CTX_use_certificate(context, certificate);
    while (ok) {
        X509_free(certificate);
        certificate = PEM_read_bio_X509(input, NULL, NULL, (char[]){""});
        if (!certificate)
            break;
        ok = SSL_CTX_add1_chain_cert(context, certificate);
    }
    X509_free(certificate);
    BIO_free(input);
    return ok;
}

static bool configure(SSL_CTX *context, const struct tls_settings *settings, struct error *error)
{
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION); /* so a write never needs a read */
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    if (settings->verify) {
        X509_STORE *store = authorities_store(&(struct authorities){.file = settings->ca_file});
        if (!store)
            return error_set(error, "cannot read the authorities %s",
                             settings->ca_file[0] ? "in tls.ca_file" : "of the system");
        SSL_CTX_set1_cert_store(context, store);
        SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    }
    if (settings->cert_pem.size == 0)
        return true;
    return (use_chain(context, settings->cert_pem) &&
            use_key(context, settings->key_pem.size ? settings->key_pem : settings->cert_pem)) ||
           error_set(error, "cannot use the client certificate; check tls.cert_file and key_file");
}

/* A certificate names a host without its final dot, and SNI carries no address. */
static bool expect_host(SSL *session, const char *host)
{
    X509_VERIFY_PARAM *expected = SSL_get0_param(session);
    struct in6_addr address;
    if (inet_pton(AF_INET, host, &address) == 1 || inet_pton(AF_INET6, host, &address) == 1)
        return X509_VERIFY_PARAM_set1_ip_asc(expected, host);

    char *name = mem_strdup(host);
    if (bytes_end_with(bytes_of(name), BYTES(".")))
        name[strlen(name) - 1] = '\0';
    X509_VERIFY_PARAM_set_hostflags(expected, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    /* To OpenSSL an empty name means any host, and a leading dot any host below it. */
    bool ok = name[0] && name[0] != '.' && X509_VERIFY_PARAM_set1_host(expected, name, 0) &&
              SSL_set_tlsext_host_name(session, name);
    free(name);
    return ok;
}

struct tls *tls_new(const struct tls_settings *settings, const char *host, struct error *error)
{
    SSL_CTX *context = mem_must(SSL_CTX_new(TLS_client_method()));
    SSL *session = configure(context, settings, error) ? mem_must(SSL_new(context)) : NULL;
    SSL_CTX_free(context);
    if (session && !expect_host(session, host)) {
        error_set(error, "no certificate can name such a host");
        SSL_free(session);
        session = NULL;
    }
    ERR_clear_error();
    if (!session)
        return NULL;

    struct tls *tls = mem_alloc(1, sizeof *tls);
    *tls = (struct tls){.session = session,
                        .incoming = mem_must(BIO_new(BIO_s_mem())),
                        .outgoing = mem_must(BIO_new(BIO_s_mem()))};
    SSL_set_bio(session, tls->incoming, tls->outgoing);
    SSL_set_connect_state(session);
    return tls;
}

void tls_free(struct tls *tls)
{
    if (!tls)
        return;
    SSL_free(tls->session);
    free(tls);
}

static void take_outgoing(struct tls *tls, struct buf *wire)
{
    size_t size = BIO_ctrl_pending(tls->outgoing);
    if (size > 0 && BIO_read_ex(tls->outgoing, buf_room(wire, size), size, &size))
        wire->size += size;
}

static const char *advice_for(int reason, long verify_result)
{
    switch (verify_result) {
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
    case X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE:
        return "; for a private authority set tls.ca_file";
    default:
        break;
    }
    switch (reason) {
    case SSL_R_WRONG_VERSION_NUMBER:
        return "; it may not speak TLS on this port";
    case SSL_R_TLSV13_ALERT_CERTIFICATE_REQUIRED:
    case SSL_R_TLSV1_ALERT_UNKNOWN_CA:
    case SSL_R_SSLV3_ALERT_BAD_CERTIFICATE:
    case SSL_R_SSLV3_ALERT_CERTIFICATE_EXPIRED:
        return "; check the client certificate, tls.cert_file and key_file";
    default:
        return "";
    }
}

/* OpenSSL's fixed texts alone, so nothing that the server chose reaches the message. */
static void explain(const struct tls *tls, struct error *error)
{
    unsigned long code = ERR_peek_error();
    bool is_unverified = ERR_GET_REASON(code) == SSL_R_CERTIFICATE_VERIFY_FAILED;
    long result = is_unverified ? SSL_get_verify_result(tls->session) : X509_V_OK;
    const char *cause =
        is_unverified ? X509_verify_cert_error_string(result) : ERR_reason_error_string(code);
    error_set(error, "%s%s%s", is_unverified ? "its certificate is not trusted: " : "",
              cause ? cause : "the session broke", advice_for(ERR_GET_REASON(code), result));
}

enum tls_state tls_receive(struct tls *tls, struct bytes received, struct buf *plain,
                           struct buf *wire, struct error *error)
{
    size_t size;
    if (received.size > 0)
        mem_must(BIO_write_ex(tls->incoming, received.data, received.size, &size) ? tls : NULL);

    /* Reading also drives the handshake. */
    ERR_clear_error();
    char record[RECORD_BYTES];
    while (SSL_read_ex(tls->session, record, sizeof record, &size))
        buf_add(plain, (struct bytes){record, size});
    int status = SSL_get_error(tls->session, 0);
    tls->answer_bytes += BIO_ctrl_pending(tls->outgoing);
    take_outgoing(tls, wire);

    if (status == SSL_ERROR_WANT_READ && tls->answer_bytes > TLS_MAX_ANSWER_BYTES) {
        error_set(error, "it keeps asking to renegotiate");
        return TLS_FAILED;
    }
    if (status == SSL_ERROR_WANT_READ)
        return SSL_is_init_finished(tls->session) ? TLS_ESTABLISHED : TLS_HANDSHAKING;
    if (status == SSL_ERROR_ZERO_RETURN)
        return TLS_CLOSED;
    explain(tls, error);
    ERR_clear_error();
    return TLS_FAILED;
}

bool tls_send(struct tls *tls, struct bytes plain, struct buf *wire)
{
    /* A record at a time, so that the session's own buffer stays small. */
    for (size_t at = 0, size; at < plain.size; at += size) {
        size = plain.size - at < RECORD_BYTES ? plain.size - at : RECORD_BYTES;
        if (!SSL_write_ex(tls->session, plain.data + at, size, &size)) {
            ERR_clear_error();
            return false;
        }
        take_outgoing(tls, wire);
    }
    return true;
}

void tls_shut_down(struct tls *tls, struct buf *wire)
{
    (void)SSL_shutdown(tls->session);
    ERR_clear_error();
    take_outgoing(tls, wire);
}
