/* Where a stream's objects are: from its URL and its `s3` settings to a host and a path. */
#pragma once

#include "base/buf.h"
#include "config/stream_config.h"

enum s3_addressing {
    S3_ADDRESSING_AUTO,
    S3_ADDRESSING_PATH,    /* https://HOST/BUCKET/KEY */
    S3_ADDRESSING_VIRTUAL, /* https://BUCKET.HOST/KEY */
};

/* A stream's `output_settings`. */
struct s3_settings {
    const char *region;
    const char *endpoint;
    enum s3_addressing addressing;
    const char *kms_key_id;
};

struct location {
    char *bucket;
    char *prefix; /* empty, or ending in '/' */
    char *region;
    char *scheme, *host; /* the host as in the header Host */
    char *path;          /* of the bucket, encoded, without a final '/'; empty for a virtual host */
};

/* The checks of the keys `url`, `s3.region` and `s3.endpoint`. */
bool location_check_url(const char *url, struct error *error);
bool location_check_region(const char *region, struct error *error);
bool location_check_endpoint(const char *endpoint, struct error *error);

/* The same checks for an endpoint's row, whose `endpoint` must also be https. */
extern const struct row_rule location_url_rule, location_region_rule, location_endpoint_rule;

/* As `review` in struct output_kind. */
const char *location_review(const struct stream_config *stream, struct error *warning);

/*
 * A variable of the relay's environment, or "". For an endpoint it is always "": a tenant gets
 * nothing of the relay's own AWS settings. No other function of this output calls getenv.
 */
const char *location_variable(const struct stream_config *stream, const char *name);

/*
 * What the settings leave open comes from the usual AWS variables. False if one of those is not
 * valid. The caller frees `location` either way.
 */
bool location_find(const struct stream_config *stream, struct location *location,
                   struct error *error);
void location_free(struct location *location);

/* The host of one of AWS's services in a region. The caller frees it. */
char *location_aws_host(const char *service, const char *region);

/* "s3://BUCKET/PREFIX", without a final '/'. The caller frees it. */
char *location_describe(const struct stream_config *stream);
