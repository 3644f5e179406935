/* Ed25519 keys and signatures, for archives. All of it is safe on any thread. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

enum {
    ED25519_KEY_SIZE = 32,
    ED25519_SIGNATURE_SIZE = 64,
};

struct ed25519_public {
    unsigned char bytes[ED25519_KEY_SIZE];
};

struct ed25519_signature {
    unsigned char bytes[ED25519_SIGNATURE_SIZE];
};

struct ed25519_private;

/* Both errors follow the name of what holds the PEM text, and show none of it. */
struct ed25519_private *ed25519_read_private(struct bytes pem, struct error *error);
bool ed25519_read_public(struct bytes pem, struct ed25519_public *key, struct error *error);

/* A key's `check`, for a private key. */
bool ed25519_check_private(const char *pem, struct error *error);

/* A further reference to the key. For both, NULL stands for no key. */
struct ed25519_private *ed25519_retain(struct ed25519_private *key);
void ed25519_release(struct ed25519_private *key);

struct ed25519_public ed25519_public_of(const struct ed25519_private *key);
struct ed25519_signature ed25519_sign(const struct ed25519_private *key, struct bytes message);
bool ed25519_verify(const struct ed25519_public *key, struct bytes message,
                    const struct ed25519_signature *signature);

static inline bool ed25519_equal(const struct ed25519_public *a, const struct ed25519_public *b)
{
    return memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}
