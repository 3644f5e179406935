/*
 * How events are encoded for a destination. Each format lives in one file and has one line in the
 * table in formats.c. None does any I/O, or knows the protocol that carries its records.
 */
#pragma once

#include <stdint.h>

#include "base/buf.h"
#include "base/key.h"
#include "base/mem.h"

/* A stream's values for its format's `keys`. */
struct format_settings {
    void *values; /* a struct that the format defines; NULL if the format has no keys */
};

/* A request's body is `prefix`, the records with `separator` between them, then `suffix`. */
struct framing {
    struct buf prefix, separator, suffix;
    const char *content_type;
    const char *method;    /* of an HTTP request; NULL: POST */
    bool single;           /* one event a request */
    bool itemized;         /* the destination may accept a later event and fail an earlier one */
    bool fresh_connection; /* a connection must not carry a second request */
};

struct envelope; /* an event after redaction; event/envelope.h */

struct format {
    const char *name;
    const struct key *keys; /* its settings, which stand under its name in the configuration */
    size_t key_count;
    size_t settings_size; /* of the struct that the keys' offsets refer to */
    int64_t max_bytes;    /* its own default for `batch.max_bytes`; 0: the usual one */
    bool takes_template;  /* `encode` writes the envelope's `templated`, if that is set */
    bool needs_http;      /* a record makes no sense as a message of its own */

    void (*frame)(const struct format_settings *settings, struct framing *framing);

    /* Appends one record. */
    void (*encode)(const struct format_settings *settings, const struct envelope *envelope,
                   struct buf *out);
};

/* In a struct format: its table of keys, and the struct that holds their values. */
#define FORMAT_KEYS(table, type) \
    .keys = (table), .key_count = COUNT_OF(table), .settings_size = sizeof(type)
