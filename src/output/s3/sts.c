#include "output/s3/sts.h"

#include <stdlib.h>

#include "base/mem.h"
#include "output/s3/refusal.h"
#include "output/s3/sigv4.h"
#include "output/s3/xml.h"

#define CREDENTIALS "AssumeRoleWithWebIdentityResponse/AssumeRoleWithWebIdentityResult/Credentials/"

struct grant {
    struct profile *keys;
    time_t expires_at_s;
};

void sts_add_form(struct buf *out, const char *role_arn, const char *session_name,
                  const char *token)
{
    buf_add_text(out, "Action=AssumeRoleWithWebIdentity&Version=2011-06-15&RoleArn=");
    sigv4_add_encoded(out, role_arn, false);
    buf_add_text(out, "&RoleSessionName=");
    sigv4_add_encoded(out, session_name, false);
    buf_add_text(out, "&WebIdentityToken=");
    sigv4_add_encoded(out, token, false);
}

/* RFC 3339, or 0. */
static time_t read_time(const char *text)
{
    struct tm parts = {0};
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &parts);
    if (!rest || !strptime(rest + strspn(rest, ".0123456789"), "%z", &parts))
        return 0;
    long offset_s = parts.tm_gmtoff;
    return timegm(&parts) - offset_s;
}

static void on_element(void *context, const char *path, const char *text)
{
    struct grant *grant = context;
    if (strcmp(path, CREDENTIALS "AccessKeyId") == 0)
        buf_add_text(&grant->keys->id, text);
    else if (strcmp(path, CREDENTIALS "SecretAccessKey") == 0)
        buf_add_text(&grant->keys->secret, text);
    else if (strcmp(path, CREDENTIALS "SessionToken") == 0)
        buf_add_text(&grant->keys->session_token, text);
    else if (strcmp(path, CREDENTIALS "Expiration") == 0)
        grant->expires_at_s = read_time(text);
}

static const char *advice_for(const char *code)
{
    static const struct {
        const char *code, *advice;
    } known[] = {
        {"AccessDenied", ": check the role's ARN, and that its trust policy admits the token"},
        {"InvalidIdentityToken", ": check the token's issuer and audience"},
        {"ExpiredToken", ": the token in the file has expired"},
        {"ExpiredTokenException", ": the token in the file has expired"},
        {"IDPCommunicationError", ": STS could not reach the token's issuer"},
        {"InvalidParameterValue", ": check the role's ARN and the token"},
        {"ValidationError", ": check the role's ARN and the session's name"},
        {"RegionDisabledException", ": activate STS in this region"},
    };
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (strcmp(code, known[i].code) == 0)
            return known[i].advice;
    return "";
}

static bool explain_refusal(const struct reply *reply, struct error *error)
{
    char *code = xml_find(reply->body, "ErrorResponse/Error/Code");
    bool has_code = refusal_is_code(code);
    error_set(error, "STS answered HTTP %d%s%s%s", reply->status, has_code ? " " : "",
              has_code ? code : "", advice_for(code));
    free(code);
    return false;
}

bool sts_read_reply(const struct reply *reply, struct profile *keys, time_t *expires_at_s,
                    struct error *error)
{
    if (reply->status / 100 != 2)
        return explain_refusal(reply, error);
    struct grant grant = {.keys = keys};
    if (!xml_read(reply->body, on_element, &grant) || keys->id.size == 0 ||
        keys->secret.size == 0 || keys->session_token.size == 0 || grant.expires_at_s <= 0)
        return error_set(error, "STS answered HTTP %d without keys and their expiry",
                         reply->status);
    *expires_at_s = grant.expires_at_s;
    return profile_check(keys, error) || error_prefix(error, "in the reply of STS");
}
