/*
 * How an archive writes hashes, signatures and times, in its keys and its manifests.
 *
 * Each value has one spelling, and the parsers take no other. So two different texts never stand
 * for the same object or manifest.
 */
#pragma once

#include <stdint.h>

#include "base/buf.h"

enum {
    SHA256_SIZE = 32,
    SHA256_HEX_SIZE = 64,
};

struct sha256 {
    unsigned char bytes[SHA256_SIZE];
};

struct sha256 sha256_of(struct bytes data);

static inline bool sha256_equal(const struct sha256 *a, const struct sha256 *b)
{
    return memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

/* In lower-case hex. */
void notation_add_sha256(struct buf *out, const struct sha256 *hash);
bool notation_parse_sha256(struct bytes text, struct sha256 *hash);

enum base64_style {
    BASE64_PLAIN,
    BASE64_IN_KEY, /* with '-' and '_', and no padding */
};

/* `size` is at most 64. The parser takes exactly that many bytes. */
void notation_add_base64(struct buf *out, const void *data, size_t size, enum base64_style style);
bool notation_parse_base64(struct bytes text, void *data, size_t size, enum base64_style style);

enum time_style {
    TIME_RFC3339, /* 2026-03-01T09:30:00.123Z */
    TIME_IN_KEY,  /* 2026/03/01/09/20260301T093000.123Z */
};

/* Milliseconds since 1970, up to the year 9999. */
void notation_add_time(struct buf *out, int64_t ms, enum time_style style);
bool notation_parse_time(struct bytes text, int64_t *ms, enum time_style style);

/* Takes `size` bytes off the start of `text`, or all that it has if that is less. */
struct bytes notation_take(struct bytes *text, size_t size);

/* Takes `start` off the start of `text`, if it stands there. */
bool notation_skip(struct bytes *text, const char *start);
