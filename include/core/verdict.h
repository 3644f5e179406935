/* What a destination's reply means. An output writes it; the pump acts on it. */
#pragma once

#include <stdint.h>

#include "base/bytes.h"
#include "base/error.h"

enum verdict_kind {
    VERDICT_ACCEPTED,
    VERDICT_REFUSED,   /* the content is at fault: 400, 422, an item's mapping error */
    VERDICT_TOO_LARGE, /* a refusal for size: 413 */
    VERDICT_THROTTLED, /* 429: a failed attempt that the breaker does not count */
    VERDICT_FAILED,    /* the destination, the network or a setting is at fault */

    /*
     * Only for a whole request: the relay itself lacked a descriptor or memory, and nothing left
     * it. No attempt is spent and the breaker is not told. The pump tries again after a short wait.
     */
    VERDICT_NOT_SENT,

    /* Only for single items of a reply. */
    VERDICT_SUSPECT, /* blamed, but not reliably: it is sent again alone, at no cost */
    VERDICT_UNREAD,  /* the destination stopped before it: sent again, at no cost */
};

/* The `result` in the attempt log and in outboxd_requests_total. */
static inline const char *verdict_result_name(enum verdict_kind kind)
{
    static const char *const names[] = {
        [VERDICT_ACCEPTED] = "accepted",   [VERDICT_REFUSED] = "refused",
        [VERDICT_TOO_LARGE] = "too_large", [VERDICT_THROTTLED] = "throttled",
        [VERDICT_FAILED] = "failed",       [VERDICT_NOT_SENT] = "failed",
        [VERDICT_SUSPECT] = "refused",     [VERDICT_UNREAD] = "failed",
    };
    return names[kind];
}

struct item_verdict {
    enum verdict_kind kind;
    const char *reason; /* NULL: the request's */
};

struct verdict {
    /* For the request as a whole. With `items`: the first that was not accepted. */
    enum verdict_kind kind;
    /* NULL, or one for each event in request order. Owned by whoever made the verdict. */
    const struct item_verdict *items;
    int64_t retry_after_ms; /* 0: none was given. Never negative; the pump caps it */
    int64_t unnamed_drops;  /* accepted, but the reply says it dropped this many, not which */
    int status;             /* HTTP status; 0 without a reply */
    int64_t duration_ms;    /* from output_send to the verdict */
    /*
     * Each failure concerns only the event's own route, such as a missing topic. It costs the event
     * an attempt, but the breaker does not count it, so other events go on.
     */
    bool blames_route;
    /* Goes to the log and to last_error: no secret, and nothing quoted from an event. */
    struct error reason;

    /*
     * For the attempt log alone, since they may hold an event: the start of the reply's body and
     * of the body that was sent. Both are valid UTF-8 without NUL, with the stream's secrets
     * blanked, and no longer than attempts.reply_bytes and attempts.request_bytes. Both are empty
     * for a request that the stream's attempts.log leaves out. Owned like `items`.
     */
    struct bytes reply, request;
};
