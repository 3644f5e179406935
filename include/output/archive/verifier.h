/*
 * Judges an archive. It does no I/O: it is shown the manifests in order, the objects that they
 * list, and then every key. All of that may be hostile. It keeps 17 bytes for each sealed object.
 */
#pragma once

#include "output/archive/manifest.h"
#include "output/archive/object_store.h"

enum {
    VERIFIER_MAX_OBJECTS = 100000000
};

enum finding_kind {
    /* Failures */
    FINDING_MISSING,
    FINDING_CHANGED,
    FINDING_MISPLACED, /* a manifest under another one's number */
    FINDING_UNTRUSTED, /* it is not signed by any of the keys */
    FINDING_UNLISTED,  /* a manifest should have it, and none does */

    /* No failures */
    FINDING_UNSEALED,
    FINDING_LATE,    /* a manifest that came long after one of its objects */
    FINDING_IGNORED, /* a file beside the archive */
};

const char *finding_name(enum finding_kind kind);

static inline bool finding_is_failure(enum finding_kind kind)
{
    return kind < FINDING_UNSEALED;
}

/* `key` is text from the store, not yet escaped. */
typedef void finding_fn(void *context, enum finding_kind kind, const char *key, const char *detail);

struct verifier_key {
    struct ed25519_public key;
    int64_t first, last; /* the manifests that it has signed; 0: none. The verifier sets them */
};

struct verifier_setup {
    struct verifier_key *keys;
    size_t key_count;
    int64_t from;                  /* the first manifest to check; at least 1 */
    const struct sha256 *expected; /* a manifest that the chain must have; or NULL */
    int64_t now_ms;
    finding_fn *found;
    void *context;
};

struct verifier_summary {
    int64_t failures;
    int64_t manifests, last_number;
    struct sha256 last_hash;
    int64_t last_sealed_at_ms; /* 0 if no manifest can be trusted */
    int64_t objects;           /* that manifests list */
    int64_t adopted;           /* those among them from before the archive had a key */
    int64_t unsealed;
};

struct verifier;

/* What `setup` points to must last until verifier_free. */
struct verifier *verifier_new(const struct verifier_setup *setup);
void verifier_free(struct verifier *verifier);

/* 1. Each key under MANIFEST_PREFIX, in order. If it is wanted, its reply must follow. */
bool verifier_wants_manifest(struct verifier *verifier, const char *key);

/* Returns the objects to read, which last until the next manifest. NULL: there are too many. */
const struct object_names *verifier_take_manifest(struct verifier *verifier,
                                                  const struct object_reply *reply);

/* Returns the key after which step 2 starts. It lasts as long as the verifier. */
const char *verifier_end_manifests(struct verifier *verifier);

/* 2. Each key of the archive. If it is wanted, it is an object's, and that must be read. */
bool verifier_wants_object(struct verifier *verifier, const char *key);

/* The reply for an object that either step has asked for, in any order. */
void verifier_take_object(struct verifier *verifier, const char *key,
                          const struct object_reply *reply);

const struct verifier_summary *verifier_summary(const struct verifier *verifier);
