#include "output/s3/refusal.h"

#include <stdlib.h>

#include "base/mem.h"
#include "output/s3/location.h"
#include "output/s3/xml.h"

enum {
    MAX_CODE_BYTES = 48,
    PRECONDITION_FAILED = 412,
    CONTENT_TOO_LARGE = 413,
    TOO_MANY_REQUESTS = 429,
};

enum cause {
    CAUSE_UNKNOWN,
    CAUSE_KEY_EXISTS,
    CAUSE_NO_SUCH_KEY,
    CAUSE_NO_SUCH_BUCKET,
    CAUSE_DENIED,
    CAUSE_WRONG_REGION,
    CAUSE_CLOCK,
    CAUSE_UNKNOWN_KEYS,
    CAUSE_WRONG_SECRET,
    CAUSE_EXPIRED_TOKEN,
    CAUSE_BAD_TOKEN,
    CAUSE_SLOW_DOWN,
    CAUSE_TOO_LARGE,
    CAUSE_RACE,
    CAUSE_DAMAGED,
    CAUSE_COLD,
    CAUSE_NOT_IMPLEMENTED,
};

static const struct {
    const char *code;
    enum cause cause;
} codes[] = {
    {"PreconditionFailed", CAUSE_KEY_EXISTS},
    {"NoSuchKey", CAUSE_NO_SUCH_KEY},
    {"NoSuchBucket", CAUSE_NO_SUCH_BUCKET},
    {"AccessDenied", CAUSE_DENIED},
    {"AllAccessDisabled", CAUSE_DENIED},
    {"PermanentRedirect", CAUSE_WRONG_REGION},
    {"TemporaryRedirect", CAUSE_WRONG_REGION},
    {"AuthorizationHeaderMalformed", CAUSE_WRONG_REGION},
    {"IllegalLocationConstraintException", CAUSE_WRONG_REGION},
    {"InvalidRegion", CAUSE_WRONG_REGION},
    {"RequestTimeTooSkewed", CAUSE_CLOCK},
    {"InvalidAccessKeyId", CAUSE_UNKNOWN_KEYS},
    {"SignatureDoesNotMatch", CAUSE_WRONG_SECRET},
    {"ExpiredToken", CAUSE_EXPIRED_TOKEN},
    {"TokenRefreshRequired", CAUSE_EXPIRED_TOKEN},
    {"InvalidToken", CAUSE_BAD_TOKEN},
    {"InvalidTokenId", CAUSE_BAD_TOKEN},
    {"SlowDown", CAUSE_SLOW_DOWN},
    {"SlowDownRead", CAUSE_SLOW_DOWN},
    {"SlowDownWrite", CAUSE_SLOW_DOWN},
    {"EntityTooLarge", CAUSE_TOO_LARGE},
    {"ConditionalRequestConflict", CAUSE_RACE},
    {"BadDigest", CAUSE_DAMAGED},
    {"XAmzContentSHA256Mismatch", CAUSE_DAMAGED},
    {"XAmzContentChecksumMismatch", CAUSE_DAMAGED},
    {"InvalidObjectState", CAUSE_COLD},
    {"NotImplemented", CAUSE_NOT_IMPLEMENTED},
};

bool refusal_is_code(const char *code)
{
    size_t size = strspn(code, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.");
    return size > 0 && size <= MAX_CODE_BYTES && code[size] == '\0';
}

static enum cause cause_of(int status, const char *code)
{
    for (size_t i = 0; i < COUNT_OF(codes); i++)
        if (strcmp(code, codes[i].code) == 0)
            return codes[i].cause;
    if (status == TOO_MANY_REQUESTS)
        return CAUSE_SLOW_DOWN;
    return status == CONTENT_TOO_LARGE ? CAUSE_TOO_LARGE : CAUSE_UNKNOWN;
}

static bool explain_region(const struct reply *reply, const struct refused_request *request,
                           struct error *reason)
{
    struct bytes header = request->region_header;
    char *region = header.size ? mem_must(strndup(header.data, header.size))
                               : xml_find(reply->body, "Error/Region");
    struct error unused;
    if (location_check_region(region, &unused) && strcmp(region, request->region) != 0)
        error_set(reason, "the bucket %s is in %s, not in %s; set s3.region", request->bucket,
                  region, request->region);
    else
        error_set(reason, "the bucket %s may not be in %s; check s3.region and s3.endpoint",
                  request->bucket, request->region);
    free(region);
    return false;
}

/* The reply's own message is never quoted: it may echo the request, with its session token. */
static bool explain(enum cause cause, const struct reply *reply,
                    const struct refused_request *request, struct error *reason)
{
    const char *source = request->keys_source;
    switch (cause) {
    case CAUSE_KEY_EXISTS:
        return error_set(reason, "the object exists already");
    case CAUSE_NO_SUCH_KEY:
        return error_set(reason, "there is no such object; check s3.endpoint and s3.addressing");
    case CAUSE_NO_SUCH_BUCKET:
        return error_set(reason, "the bucket %s does not exist; create it, or check the url",
                         request->bucket);
    case CAUSE_DENIED:
        return error_set(reason, "the keys from %s need %s in the bucket %s", source,
                         request->permission, request->bucket);
    case CAUSE_WRONG_REGION:
        return explain_region(reply, request, reason);
    case CAUSE_CLOCK:
        return error_set(reason, "the clocks of this machine and of the server are too far apart; "
                                 "set the time");
    case CAUSE_UNKNOWN_KEYS:
        return error_set(reason, "the server does not know the access key id from %s", source);
    case CAUSE_WRONG_SECRET:
        return error_set(reason,
                         "the secret access key from %s is wrong, or a proxy changed the request",
                         source);
    case CAUSE_EXPIRED_TOKEN:
        return error_set(reason, "the session token from %s has expired", source);
    case CAUSE_BAD_TOKEN:
        return error_set(reason, "the session token from %s is missing or not valid", source);
    case CAUSE_SLOW_DOWN:
        return error_set(reason, "the server asks for a lower rate");
    case CAUSE_TOO_LARGE:
        return error_set(reason, "the object is larger than the server's limit");
    case CAUSE_RACE:
        return error_set(reason, "another upload of the same object is under way");
    case CAUSE_DAMAGED:
        return error_set(reason, "the object was damaged on its way");
    case CAUSE_COLD:
        return error_set(reason, "the object is in cold storage; restore it first");
    case CAUSE_NOT_IMPLEMENTED:
        return error_set(reason, "the server must take If-None-Match, SHA-256 checksums and "
                                 "ListObjectsV2");
    case CAUSE_UNKNOWN:
        break;
    }
    return error_set(reason, "%s",
                     reply->status / 100 == 5
                         ? "the server failed"
                         : "the server refused the request; `outboxd ping --reply` shows why");
}

enum refusal refusal_judge(const struct reply *reply, const struct refused_request *request,
                           struct verdict *verdict)
{
    char *code = xml_find(reply->body, "Error/Code");
    enum cause cause = cause_of(reply->status, code);
    explain(cause, reply, request, &verdict->reason);
    bool has_code = refusal_is_code(code);
    error_prefix(&verdict->reason, "HTTP %d%s%s", reply->status, has_code ? " " : "",
                 has_code ? code : "");
    free(code);

    verdict->kind = cause == CAUSE_SLOW_DOWN   ? VERDICT_THROTTLED
                    : cause == CAUSE_TOO_LARGE ? VERDICT_TOO_LARGE
                                               : VERDICT_FAILED;
    switch (cause) {
    case CAUSE_KEY_EXISTS:
        return reply->status == PRECONDITION_FAILED ? REFUSAL_KEY_EXISTS : REFUSAL_OTHER;
    case CAUSE_NO_SUCH_KEY:
        return REFUSAL_NO_SUCH_KEY;
    case CAUSE_UNKNOWN_KEYS:
    case CAUSE_WRONG_SECRET:
    case CAUSE_EXPIRED_TOKEN:
    case CAUSE_BAD_TOKEN:
        return REFUSAL_BAD_CREDENTIALS;
    default:
        return REFUSAL_OTHER;
    }
}
