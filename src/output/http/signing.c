#include "output/http/signing.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdlib.h>

#include "base/encoding.h"
#include "base/mem.h"
#include "config/config.h"
#include "config/file.h"
#include "config/signing_key.h"
#include "event/digest.h"
#include "event/json_write.h"

enum {
    EVENT_ID_MAX = 256,
    OPENSSL_3_0_3 = 0x30000030,
};

struct signer {
    enum auth_type type;
    EVP_MAC_CTX *mac;
    const struct buf *key_in_mac;
    size_t count;
    struct buf keys[]; /* one for each secret */
};

/* With SHA-256 built in, libcrypto fails only for lack of memory. */
static void must(int succeeded)
{
    if (!succeeded)
        abort();
}

static EVP_MAC_CTX *new_mac(void)
{
    EVP_MAC *hmac = mem_must(EVP_MAC_fetch(NULL, OSSL_MAC_NAME_HMAC, NULL));
    EVP_MAC_CTX *mac = mem_must(EVP_MAC_CTX_new(hmac));
    EVP_MAC_free(hmac);

    char digest[] = OSSL_DIGEST_NAME_SHA2_256;
    OSSL_PARAM params[] = {OSSL_PARAM_utf8_string(OSSL_MAC_PARAM_DIGEST, digest, sizeof digest - 1),
                           OSSL_PARAM_END};
    must(EVP_MAC_CTX_set_params(mac, params));
    return mac;
}

static void add_key(struct buf *out, enum auth_type type, struct secret secret)
{
    if (type == AUTH_HMAC) {
        buf_add_text(out, secret.exposed);
        return;
    }
    struct signing_key key;
    struct error error;
    must(signing_key_decode(secret, &key, &error));
    buf_add(out, (struct bytes){(const char *)key.bytes, key.size});
    explicit_bzero(&key, sizeof key);
}

struct signer *signer_new(const struct auth_config *auth)
{
    if (auth->type != AUTH_HMAC && auth->type != AUTH_STANDARD_WEBHOOKS)
        return NULL;
    size_t count = auth->secrets.count;
    struct signer *signer = mem_alloc(1, sizeof *signer + count * sizeof(struct buf));
    signer->type = auth->type;
    signer->mac = new_mac();
    signer->count = count;
    for (size_t i = 0; i < count; i++)
        add_key(&signer->keys[i], auth->type, auth->secrets.items[i]);
    return signer;
}

void signer_free(struct signer *signer)
{
    if (!signer)
        return;
    for (size_t i = 0; i < signer->count; i++)
        file_discard(&signer->keys[i]);
    EVP_MAC_CTX_free(signer->mac);
    free(signer);
}

/* The MAC of the parts, joined by dots. */
static void authenticate(struct signer *signer, struct buf *key, const struct bytes *parts,
                         size_t count, unsigned char digest[SHA256_DIGEST_LENGTH])
{
    /* Without a key it starts again with the last one, except in OpenSSL 3.0.0 to 3.0.2. */
    EVP_MAC_CTX *mac = signer->mac;
    if (key == signer->key_in_mac && OpenSSL_version_num() >= OPENSSL_3_0_3)
        must(EVP_MAC_init(mac, NULL, 0, NULL));
    else
        must(EVP_MAC_init(mac, (const unsigned char *)buf_text(key), key->size, NULL));
    signer->key_in_mac = key;
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            must(EVP_MAC_update(mac, (const unsigned char *)".", 1));
        must(EVP_MAC_update(mac, (const unsigned char *)parts[i].data, parts[i].size));
    }
    must(EVP_MAC_final(mac, digest, NULL, SHA256_DIGEST_LENGTH));
}

/* With the keys from `first` up to, and not including, `beyond`. */
static void sign_hmac(struct signer *signer, size_t first, size_t beyond, int64_t time_s,
                      struct bytes body, struct buf *out)
{
    char room[JSON_INTEGER_MAX];
    struct bytes time = json_integer(time_s, room);
    const struct bytes parts[] = {time, body};
    buf_add_text(out, "t=");
    buf_add(out, time);
    for (size_t i = first; i < beyond; i++) {
        unsigned char digest[SHA256_DIGEST_LENGTH];
        authenticate(signer, &signer->keys[i], parts, COUNT_OF(parts), digest);
        buf_add_text(out, ",v1=");
        encoding_add_hex(out, digest, sizeof digest);
    }
}

void signer_sign_with_earlier(struct signer *signer, int64_t time_s, struct bytes body,
                              struct buf *out)
{
    sign_hmac(signer, 1, signer->count, time_s, body, out);
}

void signer_sign(struct signer *signer, struct bytes id, int64_t time_s, struct bytes body,
                 struct buf *out)
{
    if (signer->type == AUTH_HMAC) {
        sign_hmac(signer, 0, 1, time_s, body, out);
        return;
    }
    char room[JSON_INTEGER_MAX];
    unsigned char digest[SHA256_DIGEST_LENGTH];
    const struct bytes parts[] = {id, json_integer(time_s, room), body};
    for (size_t i = 0; i < signer->count; i++) {
        authenticate(signer, &signer->keys[i], parts, COUNT_OF(parts), digest);
        buf_add_text(out, i == 0 ? "v1," : " v1,");
        encoding_add_base64(out, digest, sizeof digest);
    }
}

static void add_sha256(struct buf *out, struct bytes text)
{
    char hex[DIGEST_HEX_SIZE];
    buf_add(out, digest_hex(NULL, text, hex));
}

static bool fits_header(struct bytes id)
{
    for (size_t i = 0; i < id.size; i++) {
        unsigned char c = (unsigned char)id.data[i];
        if (c <= ' ' || c > '~' || c == '.')
            return false;
    }
    return id.size > 0 && id.size <= EVENT_ID_MAX;
}

void signing_add_event_id(struct buf *out, struct bytes id)
{
    if (fits_header(id))
        buf_add(out, id);
    else
        add_sha256(out, id);
}

void signing_add_body_id(struct buf *out, struct bytes body)
{
    buf_add_text(out, "batch_");
    add_sha256(out, body);
}
