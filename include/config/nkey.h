/*
 * The credentials of a NATS user: an Ed25519 key in NATS's own encoding, called an nkey, and
 * perhaps a JWT. They come alone or in a .creds file, which has lines of explanation around them.
 */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/secret.h"

/* As a key's `check`: the text holds a user's seed; it holds a seed and a JWT. */
bool nkey_check_seed(const char *text, struct error *error);
bool nkey_check_creds(const char *text, struct error *error);

/* The rest take a text that has passed its check. These two borrow from it. */
struct bytes nkey_seed(struct secret text);
struct bytes nkey_jwt(struct secret text);

/* Appends the public key, which starts with U. */
void nkey_add_public(struct buf *out, struct secret text);

/* Appends the signature of `nonce`, in base64url without padding. */
void nkey_add_signature(struct buf *out, struct secret text, struct bytes nonce);
