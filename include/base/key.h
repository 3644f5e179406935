/*
 * One key of the configuration: its name, type, default and bounds, and the field that holds its
 * value. config/keys.c has the table of general keys, and each format and output has its own.
 */
#pragma once

#include <stddef.h>

#include "base/error.h"

/* What the file holds, and the C type that it is stored as. */
enum key_type {
    KEY_SECTION,  /* other keys */
    KEY_TEXT,     /* const char * */
    KEY_SECRET,   /* struct secret */
    KEY_FILE,     /* const char *: the path of a readable file */
    KEY_FLAG,     /* bool */
    KEY_CHOICE,   /* an enum, in the order of `choices` */
    KEY_FORMAT,   /* const struct format * */
    KEY_COUNT,    /* int64_t */
    KEY_SIZE,     /* int64_t bytes */
    KEY_DURATION, /* int64_t milliseconds */
    KEY_RATE,     /* double */
    KEY_PATTERNS, /* struct text_list */
    KEY_TEXTS,    /* struct text_list */
    KEY_SECRETS,  /* struct secret_list, from one value or a list */
    KEY_CUSTOM,   /* a collection with names of the user's choice, which has a reader of its own */

    /* Of an output: struct property_list, a library's settings by name. Any value may be secret. */
    KEY_PROPERTIES,

    /* Of a format or an output. They have no field: each event's values are in its route. */
    KEY_ROUTE,         /* a text with placeholders */
    KEY_ROUTE_HEADERS, /* such texts, by header names of the user's choice */
};

/* How a stream's key behaves in an entry of `endpoints.types`. */
enum key_in_type {
    IN_TYPE_AS_IN_STREAM,
    IN_TYPE_NOT_INHERITED, /* `defaults` may mean it for the operator's own destinations only */
    IN_TYPE_REFUSED,       /* each row has its own */
    IN_TYPE_ONLY,          /* no stream has it; its offset is in struct endpoint_type */
};

struct text_place; /* event/text_place.h */

/* A key's `check` in a form that the database can apply to a row of `endpoints`. */
struct row_rule {
    const char *pattern; /* a regular expression of PostgreSQL */
    const char *wanted;  /* for the message that refuses the text */

    /* For the relay, if the pattern admits less than the key's `check` does. */
    bool (*holds)(const char *text);
};

struct key {
    const char *path; /* from the top of the file, or of a stream */
    enum key_type type;
    bool of_stream; /* it stands in a stream or in `defaults`, not at the top of the file */
    bool of_format; /* it is a format's section, or a key in that section */
    bool of_output; /* the same for a kind of output */
    size_t offset;  /* in struct config or stream_config, or in a format's or output's settings */

    /* The default and the bounds, as one would write them in the file. */
    const char *fallback, *min, *max;
    const char *const *choices; /* ends with NULL */

    /* Judges a text that is not empty. Its message follows the key's name and shows no value. */
    bool (*check)(const char *text, struct error *error);

    /* The same for one entry of a KEY_PROPERTIES. Its message follows the entry's name. */
    bool (*check_property)(const char *name, const char *value, struct error *error);

    /* If set, "key:" with nothing after it draws a warning that ends with this consequence. */
    const char *if_blank;

    const struct text_place *place; /* of a KEY_ROUTE or KEY_ROUTE_HEADERS */

    const char *endless; /* of a duration: the word for no limit, "forever" or "never" */

    bool may_be_empty;  /* a text that has a default, or a KEY_SECRETS, that may be set to "" */
    bool is_required;   /* a KEY_ROUTE that every stream of its format or output must set */
    bool whole;         /* a section that replaces the one in `defaults`, without merging */
    bool never_blank;   /* "key:" alone is an error: it could mean everything or nothing */
    bool always_needed; /* its references must resolve for every command */
    bool picks_output;  /* a stream's URL, or a type's schemes */
    bool also_direct;   /* a key under `http` that may also stand directly in the stream */
    unsigned auth_takes, auth_requires; /* under `auth`: sets of 1 << enum auth_type */

    enum key_in_type in_type;
    bool needed_in_type; /* like `always_needed`, but only in an endpoint type */
    bool row_may_set;    /* a type's `row_settings` may name it, as it may any key of its format */
    bool row_must_set;   /* with `row_may_set`: each row needs it, though a stream does not */
    const struct row_rule *row_rule; /* optional: its `check`, for the database */

    /* Filled in by keys_load. */
    const char *name;          /* the last part of `path` */
    const struct key *section; /* NULL at the top */
};

/* In a table of keys: the words of a KEY_CHOICE. */
#define WORDS(...) .choices = ((const char *const[]){__VA_ARGS__, NULL})
