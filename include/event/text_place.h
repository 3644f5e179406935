/*
 * A place where a placeholder may put an event's text, such as a URL's path, and how that text is
 * escaped and checked there. An output that has places of its own defines them beside its keys.
 */
#pragma once

#include "base/buf.h"
#include "base/error.h"

struct text_place {
    /* Appends a value, which is valid UTF-8 and may hold a NUL. It never makes one shorter. */
    void (*escape)(struct buf *out, struct bytes value);

    /*
     * Optional. Judges a whole text: each event's, and the template with the letter x for each
     * placeholder. Its message continues a sentence that begins with the place's name.
     */
    bool (*check)(struct bytes text, struct error *error);

    size_t max_bytes;      /* of an event's whole text; 0: the caller sets the limit */
    bool needs_values;     /* a missing, null or empty value is an error */
    bool escapes_template; /* what stands around the placeholders is escaped too */

    /* Optional, in place of `escape` for {{action}}, whose dots may have a meaning. */
    void (*escape_action)(struct buf *out, struct bytes action);

    /* Optional, for headers: why the user may not set the one of that name; NULL if they may. */
    const char *(*why_reserved)(const char *name);
};

/* The inside of a JSON string. */
extern const struct text_place place_json_string;

/* A URL's path and query. A value is percent-encoded, so it stays within its segment. */
extern const struct text_place place_url_path;

/* An HTTP header's value. Control characters and all beyond ASCII are percent-encoded. */
extern const struct text_place place_http_header;

/* Where any bytes may stand. */
extern const struct text_place place_bytes;
