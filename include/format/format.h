/*
 * A destination's wire format: how events are encoded and how a reply is judged. Each lives in
 * one file and has one line in the table in format.c. None does any I/O.
 */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "core/verdict.h"

enum {
    FORMAT_MAX_OPTIONS = 12
};

enum format_option_type {
    FORMAT_OPTION_TEXT,
    FORMAT_OPTION_CHOICE,
    FORMAT_OPTION_FLAG,
    FORMAT_OPTION_DURATION,
};

/* A setting under the format's name in the configuration. */
struct format_option {
    const char *name;
    enum format_option_type type;
    const char *fallback;       /* the default, as one would write it in the file */
    const char *const *choices; /* ends with NULL */
};

/* The values, in the order of the format's `options`. */
struct format_settings {
    struct format_value {
        const char *text; /* never NULL */
        int64_t number;   /* a choice's index, a flag's 0 or 1, a duration's milliseconds */
    } values[FORMAT_MAX_OPTIONS];
};

/* A request's body is `prefix`, the records with `separator` between them, then `suffix`. */
struct framing {
    struct buf prefix, separator, suffix;
    const char *content_type;
    bool single;           /* one event a request */
    bool itemized;         /* the destination may accept a later event and fail an earlier one */
    bool fresh_connection; /* a connection must not carry a second request */
};

struct reply {
    int status;
    struct bytes body;
    bool truncated; /* the body was longer than the limit on replies */
};

struct confirmation; /* format/confirmation.h */
struct envelope;     /* an event after redaction; format/envelope.h */

struct format {
    const char *name;
    const struct format_option *options; /* ends with a NULL name; NULL for none */
    int64_t max_bytes; /* its own default for `batch.max_bytes`; 0: the usual one */

    /* Optional: refuses settings that cannot work. `*option` is the index of the one to blame. */
    bool (*check)(const struct format_settings *settings, size_t *option, struct error *error);

    void (*frame)(const struct format_settings *settings, struct framing *framing);

    /*
     * Optional: completes the configured URL. `path` and `query` hold its parts, percent-encoded,
     * and are changed in place. `timeout_ms` is the request's deadline.
     */
    void (*locate)(const struct format_settings *settings, int64_t timeout_ms, struct buf *path,
                   struct buf *query);

    /* Appends one record. */
    void (*encode)(const struct format_settings *settings, const struct envelope *envelope,
                   struct buf *out);

    /*
     * Optional: refines `verdict`, which arrives judged by the status alone. To settle events one
     * by one it fills `items`, room for `count`, and points the verdict at it. Items' reasons are
     * static or live in `reasons`.
     */
    void (*judge)(const struct reply *reply, size_t count, struct item_verdict *items,
                  struct buf *reasons, struct verdict *verdict);

    /* Optional: how to learn that an accepted request was stored; NULL if it is not asked for. */
    const struct confirmation *(*confirmation)(const struct format_settings *settings);
};

/* Every format; ends with NULL. */
extern const struct format *const formats[];

/* Judges a reply to a request of `count` events: by its status, then by the format's own rules. */
void format_judge(const struct format *format, const struct reply *reply, size_t count,
                  struct item_verdict *items, struct buf *reasons, struct verdict *verdict);

/* For `locate`: removes the slashes at the end of a path. */
void format_trim_path(struct buf *path);

/* For `judge`: fails a 2xx whose body is not that of the `expected` server, as a login page's. */
void format_judge_stranger(struct verdict *verdict, const char *expected);
