#include "config/sealing.h"

#include <assert.h>
#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/kdf.h>
#include <openssl/rand.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/encoding.h"
#include "base/mem.h"
#include "base/prefix.h"

enum {
    KEY_ID_SIZE = 4,
    NONCE_SIZE = 12,
    TAG_SIZE = 16,
    MAX_BASE64_SIZE = (NONCE_SIZE + SEALING_MAX_PLAIN_BYTES + TAG_SIZE + 2) / 3 * 4,
};

static const char *const column_names[] = {
    [SEALED_SECRET] = "secret",
    [SEALED_SECRET_HEADERS] = "secret_headers",
};

/* With its built-in algorithms, libcrypto fails only for lack of memory or of randomness. */
static void must(int result)
{
    if (result <= 0)
        abort();
}

void sealing_derive_key(struct secret text, struct sealing_key *key)
{
    char digest[] = OSSL_DIGEST_NAME_SHA2_256;
    char info[] = "outboxd sealing v1";
    OSSL_PARAM params[] = {
        OSSL_PARAM_utf8_string(OSSL_KDF_PARAM_DIGEST, digest, sizeof digest - 1),
        OSSL_PARAM_octet_string(OSSL_KDF_PARAM_KEY, (void *)text.exposed, strlen(text.exposed)),
        OSSL_PARAM_octet_string(OSSL_KDF_PARAM_INFO, info, sizeof info - 1),
        OSSL_PARAM_END,
    };
    EVP_KDF *hkdf = mem_must(EVP_KDF_fetch(NULL, OSSL_KDF_NAME_HKDF, NULL));
    EVP_KDF_CTX *context = mem_must(EVP_KDF_CTX_new(hkdf));
    unsigned char derived[sizeof key->bytes + KEY_ID_SIZE];
    must(EVP_KDF_derive(context, derived, sizeof derived, params));
    EVP_KDF_CTX_free(context);
    EVP_KDF_free(hkdf);

    memcpy(key->bytes, derived, sizeof key->bytes);
    const unsigned char *id = derived + sizeof key->bytes;
    (void)snprintf(key->prefix, sizeof key->prefix, SEALING_PREFIX "%02x%02x%02x%02x:", id[0],
                   id[1], id[2], id[3]);
    explicit_bzero(derived, sizeof derived);
}

bool sealing_is_sealed(const char *text)
{
    return starts_with(text, SEALING_PREFIX);
}

bool sealing_is_due(const struct keyring *ring, const char *text)
{
    return ring->count > 0 && !starts_with(text, ring->keys[0].prefix);
}

/* The place is the associated data. The NULs keep ("ab", "c") apart from ("a", "bc"). */
static EVP_CIPHER_CTX *start_cipher(const struct sealing_key *key, struct sealed_place place,
                                    const unsigned char *nonce, bool encrypts)
{
    EVP_CIPHER_CTX *cipher = mem_must(EVP_CIPHER_CTX_new());
    must(EVP_CipherInit(cipher, EVP_aes_256_gcm(), key->bytes, nonce, encrypts));
    const char *parts[] = {place.endpoint, place.tenant, column_names[place.column]};
    int size;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        must(EVP_CipherUpdate(cipher, NULL, &size, (const unsigned char *)parts[i],
                              (int)strlen(parts[i]) + 1));
    return cipher;
}

bool sealing_seal(const struct keyring *ring, struct sealed_place place, const char *plain,
                  struct buf *out, struct error *error)
{
    assert(ring->count > 0);
    size_t plain_size = strlen(plain);
    if (plain_size > SEALING_MAX_PLAIN_BYTES)
        return error_set(error, "%s is too long to seal; the limit is %d bytes",
                         column_names[place.column], SEALING_MAX_PLAIN_BYTES);
    size_t raw_size = NONCE_SIZE + plain_size + TAG_SIZE;
    unsigned char *raw = mem_alloc(raw_size, 1);
    unsigned char *tag = raw + raw_size - TAG_SIZE;
    must(RAND_bytes(raw, NONCE_SIZE));

    EVP_CIPHER_CTX *cipher = start_cipher(&ring->keys[0], place, raw, true);
    int size;
    must(EVP_CipherUpdate(cipher, raw + NONCE_SIZE, &size, (const unsigned char *)plain,
                          (int)plain_size));
    must(EVP_CipherFinal_ex(cipher, tag, &size));
    must(EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, TAG_SIZE, tag));
    EVP_CIPHER_CTX_free(cipher);

    buf_add_text(out, ring->keys[0].prefix);
    encoding_add_base64(out, raw, raw_size);
    free(raw);
    return true;
}

static bool decode_base64(struct bytes text, struct buf *raw)
{
    if (text.size == 0 || text.size > MAX_BASE64_SIZE)
        return false;
    int size = EVP_DecodeBlock((unsigned char *)buf_room(raw, text.size),
                               (const unsigned char *)text.data, (int)text.size);
    /* EVP_DecodeBlock counts the padding as data. */
    size -= bytes_end_with(text, BYTES("=")) + bytes_end_with(text, BYTES("=="));
    raw->size = size > 0 ? (size_t)size : 0;
    return size > 0;
}

static bool decrypt(const struct sealing_key *key, struct sealed_place place, struct buf *raw,
                    struct buf *out)
{
    if (raw->size < NONCE_SIZE + TAG_SIZE)
        return false;
    size_t plain_size = raw->size - NONCE_SIZE - TAG_SIZE;
    unsigned char *nonce = (unsigned char *)raw->data;
    unsigned char *tag = nonce + raw->size - TAG_SIZE;
    unsigned char *plain = (unsigned char *)buf_room(out, plain_size);

    EVP_CIPHER_CTX *cipher = start_cipher(key, place, nonce, false);
    int size;
    must(EVP_CipherUpdate(cipher, plain, &size, nonce + NONCE_SIZE, (int)plain_size));
    must(EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_SET_TAG, TAG_SIZE, tag));
    bool is_authentic = EVP_CipherFinal_ex(cipher, plain + plain_size, &size) > 0;
    EVP_CIPHER_CTX_free(cipher);
    if (is_authentic)
        out->size += plain_size;
    else
        explicit_bzero(plain, plain_size);
    return is_authentic;
}

bool sealing_open(const struct keyring *ring, struct sealed_place place, const char *stored,
                  struct buf *out, struct error *error)
{
    if (!sealing_is_sealed(stored)) {
        buf_add_text(out, stored);
        return true;
    }
    const char *column = column_names[place.column];
    if (ring->count == 0)
        return error_set(error, "%s is sealed, and this relay has no endpoints.secret_key", column);
    const struct sealing_key *key = ring->keys;
    while (key < ring->keys + ring->count && !starts_with(stored, key->prefix))
        key++;
    if (key == ring->keys + ring->count)
        return error_set(error,
                         "%s is sealed with a key that is not in this relay's "
                         "endpoints.secret_key; add that key to the list",
                         column);

    struct buf raw = {0};
    bool opened = decode_base64(bytes_of(stored + strlen(key->prefix)), &raw) &&
                  decrypt(key, place, &raw, out);
    buf_free(&raw);
    return opened ||
           error_set(error,
                     "the sealed %s is damaged, or was copied from another row; set it again",
                     column);
}
