/*
 * An object's key: YYYY/MM/DD/HH/TIME-SHA256[-SIGNATURE].ndjson.gz. Keys sort by time.
 *
 * The hash makes sure that a key never stands for two contents, and lets a relay seal an object
 * without reading it. The signature covers all that stands before it. It tells an object that a
 * crashed relay left from one that somebody else has put there, which must never be sealed.
 */
#pragma once

#include "config/ed25519.h"
#include "output/archive/notation.h"

#define OBJECT_SUFFIX ".ndjson.gz"

/* Until the year 3000, every object's key starts with this, and no manifest's. */
#define OBJECT_PREFIX "2"

enum {
    OBJECT_MAX_BYTES = 256 * 1024 * 1024, /* compressed. It is twice the greatest batch.max_bytes */
    OBJECT_HOUR_SIZE = sizeof "YYYY/MM/DD/HH/" - 1,
};

struct object_name {
    int64_t written_at_ms; /* by the clock of the relay, as it began to store the object */
    struct sha256 hash;    /* of the object as stored */
    bool is_signed;
    struct ed25519_signature signature;
};

/* A zeroed list is empty. */
struct object_names {
    struct object_name *items;
    size_t count, capacity;
};

/* `key` may be NULL. */
struct object_name object_name_make(int64_t now_ms, struct bytes content,
                                    const struct ed25519_private *key);

void object_name_add_key(struct buf *out, const struct object_name *name);
bool object_name_parse(struct bytes key, struct object_name *name);
bool object_name_is_signed_by(const struct object_name *name, const struct ed25519_public *key);

void object_names_add(struct object_names *names, const struct object_name *name);
void object_names_add_all(struct object_names *names, const struct object_names *more);
void object_names_free(struct object_names *names);

/* Sorts by time, and leaves each name once. */
void object_names_sort(struct object_names *names);

/* These two take a sorted list. */
bool object_names_has(const struct object_names *names, const struct object_name *name);
void object_names_drop_before(struct object_names *names, int64_t ms);
