/*
 * Encrypts an endpoint's stored secrets with AES-256-GCM, under keys that are derived from
 * `endpoints.secret_key`. A sealed text is one line of ASCII:
 *
 *     sealed:v1:KEY_ID:BASE64
 *
 * KEY_ID is 8 hexadecimal digits. BASE64 holds a random nonce, the ciphertext and the tag. A text
 * opens only for the endpoint, tenant and column that it was sealed for, so a copy in another row
 * is useless. Every function is safe on any thread.
 */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/secret.h"

#define SEALING_PREFIX "sealed:v1:"

enum {
    SEALING_MIN_KEY_BYTES = 32,      /* of a text in `secret_key` */
    SEALING_MAX_PLAIN_BYTES = 65536, /* of what is sealed */
};

struct sealing_key {
    char prefix[sizeof SEALING_PREFIX "01234567:"]; /* of every text that this key seals */
    unsigned char bytes[32];
};

/* The first key seals, and every key opens. Without keys, nothing is sealed. */
struct keyring {
    const struct sealing_key *keys;
    size_t count;
};

enum sealed_column {
    SEALED_SECRET, /* also an earlier secret, so that rotation can move it without opening it */
    SEALED_SECRET_HEADERS,
};

/* Where a sealed text belongs. */
struct sealed_place {
    const char *endpoint, *tenant;
    enum sealed_column column;
};

void sealing_derive_key(struct secret text, struct sealing_key *key);

bool sealing_is_sealed(const char *text);

/* Whether the ring has a key, and the text is not yet sealed with the first one. */
bool sealing_is_due(const struct keyring *ring, const char *text);

/* Appends `plain`, sealed with the ring's first key, which must exist. Fails if it is too long. */
bool sealing_seal(const struct keyring *ring, struct sealed_place place, const char *plain,
                  struct buf *out, struct error *error);

/*
 * Appends the plain text of `stored` to `out`, which the caller releases with file_discard. A text
 * that is not sealed is appended as it is. The error tells a missing key from a damaged text.
 */
bool sealing_open(const struct keyring *ring, struct sealed_place place, const char *stored,
                  struct buf *out, struct error *error);
