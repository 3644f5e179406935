#include "output/s3/key_source.h"

#include <stdlib.h>

#include "base/mem.h"
#include "base/prefix.h"
#include "config/valid.h"
#include "output/s3/location.h"

static const char *setting_or(const char *setting, const struct stream_config *stream,
                              const char *variable)
{
    return setting[0] ? setting : location_variable(stream, variable);
}

static bool use_keys(struct key_source *source, const char *name, struct aws_keys keys)
{
    source->kind = KEY_SOURCE_FIXED;
    source->name = mem_strdup(name);
    source->keys = keys;
    return true;
}

static bool use_variables(const struct stream_config *stream, struct key_source *source,
                          struct error *error)
{
    struct aws_keys keys = {
        .id = location_variable(stream, "AWS_ACCESS_KEY_ID"),
        .secret = {location_variable(stream, "AWS_SECRET_ACCESS_KEY")},
        .session_token = {location_variable(stream, "AWS_SESSION_TOKEN")},
    };
    if (!keys.id[0] || !secret_is_set(keys.secret))
        return error_set(error, "only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set");
    return use_keys(source, "the environment", keys);
}

static bool use_web_identity(const struct stream_config *stream, const char *region,
                             struct key_source *source, struct error *error)
{
    const struct aws_auth *auth = &stream->auth.aws;
    source->kind = KEY_SOURCE_WEB_IDENTITY;
    source->path = mem_strdup(
        setting_or(auth->web_identity_token_file, stream, "AWS_WEB_IDENTITY_TOKEN_FILE"));
    source->role_arn = setting_or(auth->role_arn, stream, "AWS_ROLE_ARN");
    if (!source->path[0])
        return error_set(error, "a role needs auth.web_identity_token_file or "
                                "AWS_WEB_IDENTITY_TOKEN_FILE");
    if (!source->role_arn[0])
        return error_set(error, "a web identity needs auth.role_arn or AWS_ROLE_ARN");
    source->name = mem_printf("the role %s", source->role_arn);
    source->session_name = location_variable(stream, "AWS_ROLE_SESSION_NAME");
    if (!source->session_name[0])
        source->session_name = "outboxd";

    const char *url = setting_or(auth->sts_endpoint.exposed, stream, "AWS_ENDPOINT_URL_STS");
    url = setting_or(url, stream, "AWS_ENDPOINT_URL");
    char *host = location_aws_host("sts", region);
    source->sts_url = url[0] ? mem_strdup(url) : mem_printf("https://%s/", host);
    free(host);
    struct error cause;
    return valid_url(source->sts_url, &cause) || error_set(error, "the URL of STS %s", cause.text);
}

static bool use_profile(const struct stream_config *stream, struct key_source *source)
{
    const struct aws_auth *auth = &stream->auth.aws;
    const char *path = setting_or(auth->credentials_file, stream, "AWS_SHARED_CREDENTIALS_FILE");
    const char *profile = setting_or(auth->profile, stream, "AWS_PROFILE");
    const char *home = location_variable(stream, "HOME");
    source->kind = KEY_SOURCE_PROFILE;
    source->is_last_resort = !path[0] && !profile[0];
    if (!path[0])
        path = "~/.aws/credentials";
    bool is_at_home = starts_with(path, "~/") && home[0];
    source->path = is_at_home ? mem_printf("%s%s", home, path + 1) : mem_strdup(path);
    source->profile = profile[0] ? profile : "default";
    source->name = mem_printf("the profile %s", source->profile);
    return true;
}

bool key_source_choose(const struct stream_config *stream, const char *region,
                       struct key_source *source, struct error *error)
{
    const struct aws_auth *auth = &stream->auth.aws;
    struct aws_keys own = {auth->access_key_id, auth->secret_access_key, auth->session_token};
    *source = (struct key_source){0};
    if (stream->type)
        return use_keys(source, "the endpoint's settings", own);
    if (own.id[0])
        return use_keys(source, "the stream's auth", own);
    if (auth->role_arn[0] || auth->web_identity_token_file[0])
        return use_web_identity(stream, region, source, error);
    if (auth->profile[0] || auth->credentials_file[0])
        return use_profile(stream, source);

    if (location_variable(stream, "AWS_ACCESS_KEY_ID")[0] ||
        location_variable(stream, "AWS_SECRET_ACCESS_KEY")[0])
        return use_variables(stream, source, error);
    if (location_variable(stream, "AWS_WEB_IDENTITY_TOKEN_FILE")[0])
        return use_web_identity(stream, region, source, error);
    return use_profile(stream, source);
}

void key_source_free(struct key_source *source)
{
    free(source->name);
    free(source->path);
    free(source->sts_url);
    *source = (struct key_source){0};
}
