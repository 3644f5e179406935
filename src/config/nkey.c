/* An nkey is the base32 of a prefix that says what it is, 32 bytes of key, and a CRC-16. */
#include "config/nkey.h"

#include <assert.h>
#include <openssl/evp.h>
#include <stdint.h>

#include "base/mem.h"
#include "base/prefix.h"

enum {
    KEY_BYTES = 32,
    CRC_BYTES = 2,
    SEED_PREFIX_BYTES = 2,
    SEED_BYTES = SEED_PREFIX_BYTES + KEY_BYTES + CRC_BYTES,
    SEED_CHARACTERS = 58,
    PUBLIC_BYTES = 1 + KEY_BYTES + CRC_BYTES,
    SIGNATURE_BYTES = 64,
};

static const char base32[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";

/* The first line that starts with `prefix`, without the white space around it. */
static struct bytes find_line(const char *text, const char *prefix)
{
    while (*(text += strspn(text, " \t\r\n"))) {
        if (starts_with(text, prefix))
            return (struct bytes){text, strcspn(text, " \t\r\n")};
        text += strcspn(text, "\n");
    }
    return BYTES("");
}

struct bytes nkey_seed(struct secret text)
{
    return find_line(text.exposed, "SU");
}

struct bytes nkey_jwt(struct secret text)
{
    return find_line(text.exposed, "eyJ"); /* the base64 of {" */
}

/* CRC-16/XMODEM */
static unsigned crc_of(const uint8_t *bytes, size_t size)
{
    unsigned crc = 0;
    for (size_t i = 0; i < size; i++) {
        crc ^= (unsigned)bytes[i] << 8;
        for (int bit = 0; bit < 8; bit++)
            crc = (crc & 0x8000 ? (crc << 1) ^ 0x1021 : crc << 1) & 0xffff;
    }
    return crc;
}

static bool decode_seed(struct bytes text, uint8_t seed[SEED_BYTES])
{
    if (text.size != SEED_CHARACTERS || strspn(text.data, base32) != SEED_CHARACTERS)
        return false;
    unsigned bits = 0, bit_count = 0;
    for (size_t at = 0, size = 0; at < text.size; at++) {
        bits = (bits << 5 | (unsigned)(strchr(base32, text.data[at]) - base32)) & 0xffff;
        bit_count += 5;
        if (bit_count >= 8)
            seed[size++] = (uint8_t)(bits >> (bit_count -= 8));
    }
    const uint8_t *crc = seed + SEED_BYTES - CRC_BYTES;
    return crc_of(seed, SEED_BYTES - CRC_BYTES) == (crc[0] | (unsigned)crc[1] << 8);
}

/* NULL if the text holds no valid seed. */
static EVP_PKEY *key_of(struct secret text)
{
    uint8_t seed[SEED_BYTES] = {0};
    EVP_PKEY *key = NULL;
    if (decode_seed(nkey_seed(text), seed))
        key = mem_must(EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL,
                                                    seed + SEED_PREFIX_BYTES, KEY_BYTES));
    explicit_bzero(seed, sizeof seed);
    return key;
}

bool nkey_check_seed(const char *text, struct error *error)
{
    if (nkey_seed((struct secret){text}).size == 0)
        return error_set(error, "holds no seed of a NATS user, which starts with SU; for a file's "
                                "content write ${file:PATH}");
    EVP_PKEY *key = key_of((struct secret){text});
    if (!key)
        return error_set(error, "holds a seed that is cut short or mistyped");
    EVP_PKEY_free(key);
    return true;
}

bool nkey_check_creds(const char *text, struct error *error)
{
    return nkey_check_seed(text, error) &&
           (nkey_jwt((struct secret){text}).size > 0 ||
            error_set(error, "holds a seed but no JWT; for a seed alone, the type is nkey"));
}

void nkey_add_public(struct buf *out, struct secret text)
{
    uint8_t bytes[PUBLIC_BYTES] = {('U' - 'A') << 3};
    size_t size = KEY_BYTES;
    EVP_PKEY *key = key_of(text);
    assert(key);
    EVP_PKEY_get_raw_public_key(key, bytes + 1, &size);
    EVP_PKEY_free(key);
    unsigned crc = crc_of(bytes, 1 + KEY_BYTES);
    bytes[1 + KEY_BYTES] = (uint8_t)crc;
    bytes[2 + KEY_BYTES] = (uint8_t)(crc >> 8);

    unsigned bits = 0, bit_count = 0;
    for (size_t i = 0; i < PUBLIC_BYTES; i++) {
        bits = (bits << 8 | bytes[i]) & 0xffff;
        for (bit_count += 8; bit_count >= 5; bit_count -= 5)
            buf_add_char(out, base32[bits >> (bit_count - 5) & 31]);
    }
}

void nkey_add_signature(struct buf *out, struct secret text, struct bytes nonce)
{
    uint8_t signature[SIGNATURE_BYTES];
    size_t size = sizeof signature;
    EVP_PKEY *key = key_of(text);
    assert(key);
    EVP_MD_CTX *context = mem_must(EVP_MD_CTX_new());
    bool ok = EVP_DigestSignInit(context, NULL, NULL, NULL, key) &&
              EVP_DigestSign(context, signature, &size, (const uint8_t *)nonce.data, nonce.size);
    mem_must(ok ? context : NULL);
    EVP_MD_CTX_free(context);
    EVP_PKEY_free(key);

    char base64[2 * SIGNATURE_BYTES];
    EVP_EncodeBlock((uint8_t *)base64, signature, SIGNATURE_BYTES);
    for (const char *c = base64; *c != '='; c++)
        buf_add_char(out, (char)(*c == '+' ? '-' : *c == '/' ? '_' : *c));
}
