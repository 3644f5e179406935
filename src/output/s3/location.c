#include "output/s3/location.h"

#include <stdlib.h>

#include "base/mem.h"
#include "base/prefix.h"
#include "config/valid.h"
#include "output/http_client/url.h"

#define SCHEME "s3://"
#define LOWER_CASE_AND_DIGITS "abcdefghijklmnopqrstuvwxyz0123456789"
#define ALPHANUMERIC LOWER_CASE_AND_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum {
    MIN_BUCKET_BYTES = 3,
    MAX_BUCKET_BYTES = 63,
    MAX_REGION_BYTES = 63,
    MAX_PREFIX_BYTES = 250,
};

static bool only(const char *text, const char *allowed)
{
    return text[strspn(text, allowed)] == '\0';
}

static struct bytes bucket_of(const char *url)
{
    return (struct bytes){url + strlen(SCHEME), strcspn(url + strlen(SCHEME), "/")};
}

/* Without the '/' before it, and without one after it. */
static struct bytes prefix_of(const char *url)
{
    struct bytes bucket = bucket_of(url);
    const char *rest = bucket.data + bucket.size;
    struct bytes prefix = bytes_of(rest + (rest[0] == '/'));
    prefix.size -= bytes_end_with(prefix, BYTES("/"));
    return prefix;
}

bool location_check_url(const char *url, struct error *error)
{
    struct bytes bucket = bucket_of(url);
    if (bucket.size < MIN_BUCKET_BYTES || bucket.size > MAX_BUCKET_BYTES ||
        strspn(bucket.data, LOWER_CASE_AND_DIGITS ".-_") < bucket.size ||
        !strchr(LOWER_CASE_AND_DIGITS, bucket.data[0]))
        return error_set(
            error,
            "must be s3://BUCKET/PREFIX, where the bucket has %d to %d lower-case "
            "letters, digits, '.', '-' and '_'; a host and a port belong in s3.endpoint",
            MIN_BUCKET_BYTES, MAX_BUCKET_BYTES);
    const char *path = bucket.data + bucket.size;
    if (prefix_of(url).size > MAX_PREFIX_BYTES || !only(path, ALPHANUMERIC "/-_.=+,:@~"))
        return error_set(error,
                         "must have a prefix of at most %d letters, digits and \"/-_.=+,:@~\"",
                         MAX_PREFIX_BYTES);
    /* libcurl and proxies would tidy such a path, and the signature would no longer fit it. */
    return (!strstr(path, "//") && !strstr(path, "/.")) ||
           error_set(error, "has a part of its prefix that is empty or starts with '.'");
}

bool location_check_region(const char *region, struct error *error)
{
    return (region[0] && strlen(region) <= MAX_REGION_BYTES && only(region, ALPHANUMERIC "-_")) ||
           error_set(error, "must be %s", location_region_rule.wanted);
}

bool location_check_endpoint(const char *endpoint, struct error *error)
{
    return valid_url(endpoint, error) &&
           (!strpbrk(endpoint, "@?#") ||
            error_set(error, "must be a URL without a login or a query, such as "
                             "https://s3.example.com:9000"));
}

const struct row_rule location_url_rule = {
    .pattern = "^[sS]3://[a-z0-9][a-z0-9._-]{2,62}(?=(/.{0,250})?/?$)"
               "(/[A-Za-z0-9_=+,:@~-][A-Za-z0-9._=+,:@~-]*)*/?$",
    .wanted = "the form s3://BUCKET/PREFIX, with a bucket's name in lower case, and a prefix of at "
              "most 250 letters, digits and \"/-_.=+,:@~\" in which no part is empty or starts "
              "with '.'",
};

const struct row_rule location_region_rule = {
    .pattern = "^[A-Za-z0-9_-]{1,63}$",
    .wanted = "a region's code, such as eu-west-1",
};

static bool is_https(const char *endpoint)
{
    return starts_with(endpoint, "https://");
}

const struct row_rule location_endpoint_rule = {
    .pattern =
        "^https://([A-Za-z0-9._-]+|[[][0-9A-Fa-f:.]+[]])(:[0-9]{1,5})?(/[A-Za-z0-9._~/-]*)?$",
    .wanted = "an https URL without a login or a query, such as https://s3.example.com",
    .holds = is_https,
};

const char *location_review(const struct stream_config *stream, struct error *warning)
{
    const struct s3_settings *settings = stream->output_settings;
    if (!url_is_exposed(settings->endpoint))
        return NULL;
    error_set(warning, "sends events unencrypted to another machine; use https");
    return "s3.endpoint";
}

const char *location_variable(const struct stream_config *stream, const char *name)
{
    const char *value = stream->type ? NULL : getenv(name);
    return value ? value : "";
}

/* Fills in an empty `value` from the first of two variables that is set. */
static bool fill_in(const struct stream_config *stream, const char **value,
                    const char *const variables[2], bool (*check)(const char *, struct error *),
                    struct error *error)
{
    for (size_t i = 0; i < 2 && !(*value)[0]; i++) {
        struct error cause;
        *value = location_variable(stream, variables[i]);
        if ((*value)[0] && !check(*value, &cause))
            return error_set(error, "the variable %s %s", variables[i], cause.text);
    }
    return true;
}

char *location_aws_host(const char *service, const char *region)
{
    bool is_china = starts_with(region, "cn-");
    return mem_printf("%s.%s.amazonaws.com%s", service, region, is_china ? ".cn" : "");
}

static void use_endpoint(struct location *location, const char *endpoint)
{
    struct url_parts parts = url_parse((struct secret){endpoint});
    while (bytes_end_with(buf_bytes(&parts.path), BYTES("/")))
        parts.path.size--;
    location->scheme = mem_strdup(buf_text(&parts.scheme));
    location->host = mem_strdup(buf_text(&parts.authority));
    location->path = mem_strdup(buf_text(&parts.path));
    url_free(&parts);
}

static void use_aws(struct location *location)
{
    location->scheme = mem_strdup("https");
    location->host = location_aws_host("s3", location->region);
    location->path = mem_strdup("");
}

static void replace(char **text, char *by)
{
    free(*text);
    *text = by;
}

bool location_find(const struct stream_config *stream, struct location *location,
                   struct error *error)
{
    static const char *const region_variables[] = {"AWS_REGION", "AWS_DEFAULT_REGION"};
    static const char *const endpoint_variables[] = {"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"};
    const struct s3_settings *settings = stream->output_settings;
    const char *region = settings->region, *endpoint = settings->endpoint;
    *location = (struct location){0};
    if (!fill_in(stream, &region, region_variables, location_check_region, error) ||
        !fill_in(stream, &endpoint, endpoint_variables, location_check_endpoint, error))
        return false;

    struct bytes bucket = bucket_of(stream->url.exposed), prefix = prefix_of(stream->url.exposed);
    location->bucket = mem_printf("%.*s", (int)bucket.size, bucket.data);
    location->prefix = mem_printf("%.*s%s", (int)prefix.size, prefix.data, prefix.size ? "/" : "");
    location->region = mem_strdup(region[0] ? region : "us-east-1");
    if (endpoint[0])
        use_endpoint(location, endpoint);
    else
        use_aws(location);

    /* AWS's certificate covers one label before its own name. */
    bool suits_virtual = !endpoint[0] && !strpbrk(location->bucket, "._");
    if (settings->addressing == S3_ADDRESSING_VIRTUAL ||
        (settings->addressing == S3_ADDRESSING_AUTO && suits_virtual))
        replace(&location->host, mem_printf("%s.%s", location->bucket, location->host));
    else
        replace(&location->path, mem_printf("%s/%s", location->path, location->bucket));
    return true;
}

void location_free(struct location *location)
{
    free(location->bucket);
    free(location->prefix);
    free(location->region);
    free(location->scheme);
    free(location->host);
    free(location->path);
    *location = (struct location){0};
}

char *location_describe(const struct stream_config *stream)
{
    struct bytes bucket = bucket_of(stream->url.exposed), prefix = prefix_of(stream->url.exposed);
    return mem_printf(SCHEME "%.*s%s%.*s", (int)bucket.size, bucket.data, prefix.size ? "/" : "",
                      (int)prefix.size, prefix.data);
}
