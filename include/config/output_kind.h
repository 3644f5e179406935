/*
 * What the configuration knows of a kind of output: its schemes, keys and rules. The table of kinds
 * is in output/output.c, and whoever loads a file hands it in, so this folder names none of them.
 */
#pragma once

#include "base/key.h"

struct stream_config;

struct output_kind {
    const char *name;           /* of its section in a stream */
    const char *const *schemes; /* in lower case, with "://"; ends with NULL */

    /* Set if this build lacks the output, for want of that library. Nothing below is set then. */
    const char *missing_library;

    /* Its settings, as for a format. They are stored at the stream's `output_settings`. */
    const struct key *keys;
    size_t key_count, settings_size;

    /* Judges a URL with one of its schemes, as a key's `check` does. */
    bool (*check_url)(const char *url, struct error *error);

    /*
     * Optional: looks for a likely mistake in a whole stream. Returns the path of the key at fault,
     * or NULL. The warning follows that key's name and shows no value.
     */
    const char *(*review)(const struct stream_config *stream, struct error *warning);
};

/* Ends with NULL. The first also stands for a stream whose URL is not known. */
typedef const struct output_kind *const output_kind_table[];

/* The kind that takes this URL, or NULL with an error that follows the key's name. */
const struct output_kind *output_kind_of(output_kind_table kinds, const char *url,
                                         struct error *error);
