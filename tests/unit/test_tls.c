/* The TLS filter against a server in memory. tests/blackbox/test_syslog.py has certificates. */
#include <openssl/ssl.h>

#include "net/tls.h"
#include "runner.h"

static SSL *new_server(void)
{
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *certificate = X509_new();
    X509_gmtime_adj(X509_getm_notBefore(certificate), 0);
    X509_gmtime_adj(X509_getm_notAfter(certificate), 0);
    ck_assert(X509_set_pubkey(certificate, key) && X509_sign(certificate, key, EVP_sha256()));

    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    SSL *server = SSL_new(context);
    ck_assert(SSL_use_certificate(server, certificate) && SSL_use_PrivateKey(server, key));
    SSL_set_max_proto_version(server, TLS1_2_VERSION); /* the last that can renegotiate */
    SSL_set_bio(server, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    SSL_set_accept_state(server);
    SSL_CTX_free(context);
    X509_free(certificate);
    EVP_PKEY_free(key);
    return server;
}

/* Passes on what the server has to say. The client's answer is appended to `wire`. */
static enum tls_state let_speak(SSL *server, struct tls *client, struct buf *wire)
{
    char said[4096];
    size_t size = 0;
    (void)SSL_do_handshake(server);
    (void)BIO_read_ex(SSL_get_wbio(server), said, sizeof said, &size);
    struct buf plain = {0};
    return tls_receive(client, (struct bytes){said, size}, &plain, wire, &(struct error){0});
}

START_TEST(a_server_that_asks_and_never_reads_cannot_fill_the_memory)
{
    SSL *server = new_server();
    struct tls *client = tls_new(&(struct tls_settings){.ca_file = ""}, "a", &(struct error){0});
    struct buf wire = {0};
    enum tls_state state;
    while ((state = let_speak(server, client, &wire)) == TLS_HANDSHAKING) {
        ck_assert_int_gt(BIO_write(SSL_get_rbio(server), wire.data, (int)wire.size), 0);
        wire.size = 0;
    }
    ck_assert_int_eq(state, TLS_ESTABLISHED);

    const size_t too_much = (size_t)2 * TLS_MAX_ANSWER_BYTES;
    for (size_t i = 0; i < too_much && wire.size < too_much && state == TLS_ESTABLISHED; i++) {
        (void)SSL_renegotiate(server);
        state = let_speak(server, client, &wire);
    }
    ck_assert_int_eq(state, TLS_FAILED);
    ck_assert_uint_gt(wire.size, TLS_MAX_ANSWER_BYTES / 2);
    buf_free(&wire);
    tls_free(client);
    SSL_free(server);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("tls");
    TCase *tests = tcase_create("tls");
    tcase_add_test(tests, a_server_that_asks_and_never_reads_cannot_fill_the_memory);
    suite_add_tcase(suite, tests);
    return suite;
}
