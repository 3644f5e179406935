#include "config/signing_key.h"

#include <openssl/evp.h>
#include <string.h>

#include "base/prefix.h"

static bool decode(struct secret secret, struct signing_key *key)
{
    static const char prefix[] = "whsec_";
    static const char alphabet[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

    const char *text = secret.exposed;
    if (starts_with(text, prefix))
        text += strlen(prefix);
    size_t digits = strspn(text, alphabet);
    size_t padding = strspn(text + digits, "=");
    size_t padded = (digits + 3) / 4 * 4;
    if (digits == 0 || digits % 4 == 1 || padded > SIGNING_KEY_MAX || digits + padding > padded ||
        text[digits + padding] != '\0')
        return false;

    /* EVP_DecodeBlock wants whole groups, and counts their padding as data. */
    unsigned char groups[SIGNING_KEY_MAX];
    memset(groups, '=', padded);
    memcpy(groups, text, digits);
    key->size = digits * 3 / 4;
    return EVP_DecodeBlock(key->bytes, groups, (int)padded) > 0;
}

bool signing_key_decode(struct secret secret, struct signing_key *key, struct error *error)
{
    return decode(secret, key) ||
           error_set(error,
                     "a Standard Webhooks secret is whsec_ and then at most %d characters of "
                     "base64; `openssl rand -base64 32` makes them",
                     SIGNING_KEY_MAX);
}
