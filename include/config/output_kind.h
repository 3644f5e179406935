/*
 * What the configuration knows of a kind of output: its schemes, keys and rules. The table of kinds
 * is in output/output.c, and whoever loads a file hands it in, so this folder names none of them.
 */
#pragma once

#include <stdint.h>

#include "base/key.h"

struct message_rules; /* format/shaping.h */
struct stream_config;

struct output_kind {
    const char *name;           /* of its section in a stream */
    const char *const *schemes; /* in lower case, with "://"; ends with NULL */

    /* Set if this build lacks the output, for want of that library. Nothing below is set then. */
    const char *missing_library;

    /* Its settings, as for a format. They are stored at the stream's `output_settings`. */
    const struct key *keys;
    size_t key_count, settings_size;

    /*
     * Each record is a message of its own, so a format's framing does not apply, and a format that
     * `needs_http` is refused. The default format's record is the envelope. Records carry their id.
     */
    bool sends_messages;
    bool itemized; /* with `sends_messages`: it may accept a later one and fail an earlier one */
    const struct message_rules *message_rules; /* optional */

    int64_t max_in_flight; /* its own default for that key; 0: the usual one */

    bool is_archive; /* only then does it use the keys under `archive` */

    /* Each list is optional, and ends with NULL. */
    const char *const *formats;     /* the only ones that it takes; ndjson must be among them */
    const char *const *unused_keys; /* general keys: refused in a stream, ignored in `defaults` */

    /*
     * What an endpoint type's `schemes` may hold, without "://": at most two. The output must then
     * check every connection against the stream's `guard`.
     */
    const char *const *endpoint_schemes;
    const struct row_rule *endpoint_url_rule; /* optional: `check_url`, for the database */

    unsigned auth_types; /* what it takes besides none: a set of 1 << enum auth_type */

    /* Judges a URL with one of its schemes, as a key's `check` does. */
    bool (*check_url)(const char *url, struct error *error);

    /*
     * Optional: looks for a likely mistake in a whole stream. Returns the path of the key at fault,
     * or NULL. The warning follows that key's name and shows no value.
     */
    const char *(*review)(const struct stream_config *stream, struct error *warning);
};

/* For `unused_keys`: those that only an HTTP request has a use for. */
#define OUTPUT_HTTP_KEYS \
    "http.compression", "http.exact_path", "http.http2", "http.headers", "http.proxy"

/* Whether the general key of that path is not among the kind's `unused_keys`. */
bool output_kind_uses(const struct output_kind *kind, const char *path);

/* Ends with NULL. The first also stands for a stream whose URL is not known. */
typedef const struct output_kind *const output_kind_table[];

/* The kind that takes this URL, or NULL with an error that follows the key's name. */
const struct output_kind *output_kind_of(output_kind_table kinds, const char *url,
                                         struct error *error);
