/*
 * A manifest: one text file that `sha256sum --check` can read, with its signature on the last line.
 * Being one file, it is stored whole or not at all. docs/archive.md shows one.
 */
#pragma once

#include "output/archive/object_name.h"

#define MANIFEST_PREFIX "manifests/"

enum {
    MANIFEST_MAX_NUMBER = 999999999,
    MANIFEST_MAX_OBJECTS = 10000,
    MANIFEST_MAX_BYTES = 4 * 1024 * 1024,
    MANIFEST_MAX_STREAM = 256, /* a longer name is cut */

    /* The clocks of the relays that share an archive may differ by this much. */
    MANIFEST_CLOCK_SKEW_MS = 5 * 60 * 1000,
};

struct manifest {
    int64_t number; /* from 1 */
    char stream[MANIFEST_MAX_STREAM + 1];
    int64_t sealed_at_ms;
    /* Each object that was written before this time is in this manifest or an earlier one. */
    int64_t complete_before_ms;
    struct ed25519_public key; /* that it claims to be signed with */
    struct sha256 previous;    /* of the whole manifest before it, unless it is the first */
    struct object_names objects;
};

/* manifests/000/001/000001234.txt, so that no directory has more than 1,000 entries. */
void manifest_add_key(struct buf *out, int64_t number);

/* 0 if that is not a manifest's key. */
int64_t manifest_number_of(const char *key);

/* Writes the signed text into an empty buffer. The manifest's own `key` is ignored. */
void manifest_write(struct buf *out, const struct manifest *manifest,
                    const struct ed25519_private *key);

/* Checks only the form. The caller frees `objects`, which is empty after a failure. */
bool manifest_parse(struct bytes text, struct manifest *manifest, struct error *error);

/* For a text that manifest_parse has taken. */
bool manifest_is_signed_by(struct bytes text, const struct ed25519_public *key);
