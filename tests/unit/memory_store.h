/* An archive in memory, and the means to seal and verify it, for the tests of both. */
#pragma once

#include "output/archive/chain.h"
#include "output/archive/verifier.h"

#define MINUTE_MS INT64_C(60000)
#define HOUR_MS (60 * MINUTE_MS)
#define START_MS INT64_C(1772357400000) /* 2026-03-01 09:30 */
#define PUT_TIMEOUT_MS 15000

struct stored_file {
    char *key;
    struct buf content;
};

/* A zeroed one is empty. */
struct memory_store {
    struct stored_file *files; /* by key */
    size_t count;
    bool overwrites;
    size_t requests, keys_listed;
    const char *page[1000]; /* as long as S3's */
};

void store_free(struct memory_store *store);
struct buf *store_find(struct memory_store *store, const char *key);
void store_set(struct memory_store *store, const char *key, struct bytes content);
void store_remove(struct memory_store *store, const char *key);

/* Writes an object with a content of its own, as a relay would. `key` may be NULL. */
struct object_name store_add_object(struct memory_store *store, int64_t at_ms,
                                    const struct ed25519_private *key);

/* The reply lasts until the store changes or is asked again. */
struct object_reply store_answer(struct memory_store *store, const struct chain_step *step);

/* Runs one round to its end, and returns the last step. `written` may be NULL. */
const struct chain_step *store_seal(struct memory_store *store, struct chain *chain,
                                    const struct object_name *written, int64_t now_ms);

struct verification {
    struct verifier_summary summary;
    char findings[4096]; /* a line for each, cut to this size: the kind, a space and the key */
};

/* `setup` needs only what is particular. `keys` ends with NULL. */
struct verification store_verify(struct memory_store *store, struct verifier_setup setup,
                                 struct ed25519_private *const *keys);

/* The chain of a relay with that key and the default settings. */
struct chain *chain_of(struct ed25519_private *key);

/* A new key. */
struct ed25519_private *key_new(void);

/* The text lasts until the eighth call after this one. */
const char *key_of_object(const struct object_name *name);
const char *key_of_manifest(int64_t number);
