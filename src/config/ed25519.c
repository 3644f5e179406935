#include "config/ed25519.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include "base/mem.h"

#define MAKE_PRIVATE "`openssl genpkey -algorithm ed25519` makes one"
#define MAKE_PUBLIC "`openssl pkey -in PRIVATE_KEY -pubout` makes one"

static EVP_PKEY *pkey_of(const struct ed25519_private *key)
{
    return (EVP_PKEY *)key;
}

static bool holds(struct bytes text, const char *part)
{
    return text.size > 0 && memmem(text.data, text.size, part, strlen(part));
}

typedef EVP_PKEY *pem_reader(BIO *, EVP_PKEY **, pem_password_cb *, void *);

static EVP_PKEY *read_pem(struct bytes pem, pem_reader *read, const char *remedy,
                          struct error *error)
{
    char no_password[] = ""; /* without one, OpenSSL would ask on the terminal */
    BIO *input = mem_must(BIO_new_mem_buf(pem.size > 0 ? pem.data : "", (int)pem.size));
    EVP_PKEY *key = read(input, NULL, NULL, no_password);
    BIO_free(input);
    ERR_clear_error();
    if (key && EVP_PKEY_id(key) == EVP_PKEY_ED25519)
        return key;
    error_set(error, "%s; %s", key ? "is not an Ed25519 key" : "is not a key in PEM form", remedy);
    EVP_PKEY_free(key);
    return NULL;
}

static bool check_private_label(struct bytes pem, struct error *error)
{
    if (!holds(pem, "-----BEGIN "))
        return error_set(error, "must be the key itself, in PEM form; to read it from a file, "
                                "write ${file:PATH}");
    if (holds(pem, "BEGIN ENCRYPTED"))
        return error_set(error, "has a passphrase; `openssl pkey -in FILE` removes it");
    if (!holds(pem, "PRIVATE KEY") && holds(pem, "PUBLIC KEY"))
        return error_set(error, "is a public key; signing takes the private one");
    return true;
}

struct ed25519_private *ed25519_read_private(struct bytes pem, struct error *error)
{
    if (!check_private_label(pem, error))
        return NULL;
    return (struct ed25519_private *)read_pem(pem, PEM_read_bio_PrivateKey, MAKE_PRIVATE, error);
}

bool ed25519_read_public(struct bytes pem, struct ed25519_public *key, struct error *error)
{
    if (!holds(pem, "PUBLIC KEY") && holds(pem, "PRIVATE KEY"))
        return error_set(error, "is a private key, not a public one; " MAKE_PUBLIC);
    EVP_PKEY *read = read_pem(pem, PEM_read_bio_PUBKEY, MAKE_PUBLIC, error);
    if (!read)
        return false;
    *key = ed25519_public_of((struct ed25519_private *)read);
    EVP_PKEY_free(read);
    return true;
}

bool ed25519_check_private(const char *pem, struct error *error)
{
    struct ed25519_private *key = ed25519_read_private(bytes_of(pem), error);
    bool is_usable = key != NULL;
    ed25519_release(key);
    return is_usable;
}

struct ed25519_private *ed25519_retain(struct ed25519_private *key)
{
    if (key)
        EVP_PKEY_up_ref(pkey_of(key));
    return key;
}

void ed25519_release(struct ed25519_private *key)
{
    EVP_PKEY_free(pkey_of(key));
}

struct ed25519_public ed25519_public_of(const struct ed25519_private *key)
{
    struct ed25519_public public = {0};
    size_t size = sizeof public.bytes;
    EVP_PKEY_get_raw_public_key(pkey_of(key), public.bytes, &size);
    return public;
}

struct ed25519_signature ed25519_sign(const struct ed25519_private *key, struct bytes message)
{
    struct ed25519_signature signature = {0};
    size_t size = sizeof signature.bytes;
    EVP_MD_CTX *context = mem_must(EVP_MD_CTX_new());
    bool has_signed = EVP_DigestSignInit(context, NULL, NULL, NULL, pkey_of(key)) == 1 &&
                      EVP_DigestSign(context, signature.bytes, &size,
                                     (const unsigned char *)message.data, message.size) == 1;
    EVP_MD_CTX_free(mem_must(has_signed ? context : NULL)); /* only memory can be lacking */
    return signature;
}

bool ed25519_verify(const struct ed25519_public *key, struct bytes message,
                    const struct ed25519_signature *signature)
{
    EVP_PKEY *pkey = mem_must(
        EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, NULL, key->bytes, sizeof key->bytes));
    EVP_MD_CTX *context = mem_must(EVP_MD_CTX_new());
    bool is_valid = EVP_DigestVerifyInit(context, NULL, NULL, NULL, pkey) == 1 &&
                    EVP_DigestVerify(context, signature->bytes, sizeof signature->bytes,
                                     (const unsigned char *)message.data, message.size) == 1;
    EVP_MD_CTX_free(context);
    EVP_PKEY_free(pkey);
    ERR_clear_error();
    return is_valid;
}
