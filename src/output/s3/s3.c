/* The output for s3://BUCKET/PREFIX: an archive whose store is a bucket. */
#include "base/mem.h"
#include "config/valid.h"
#include "output/archive/archive.h"
#include "output/http_client/transfer.h"
#include "output/s3/bucket.h"
#include "output/s3/location.h"

#define SETTING(field) .offset = offsetof(struct s3_settings, field)

static const struct key keys[] = {
    {"region", KEY_TEXT, SETTING(region), .check = location_check_region, .row_may_set = true,
     .row_rule = &location_region_rule},
    {"endpoint", KEY_TEXT, SETTING(endpoint), .check = location_check_endpoint,
     .in_type = IN_TYPE_NOT_INHERITED, .row_may_set = true, .row_rule = &location_endpoint_rule},
    {"addressing", KEY_CHOICE, SETTING(addressing), "auto", WORDS("auto", "path", "virtual"),
     .row_may_set = true},
    {"kms_key_id", KEY_TEXT, SETTING(kms_key_id), .check = valid_word,
     .in_type = IN_TYPE_NOT_INHERITED, .row_may_set = true, .row_rule = &valid_word_rule},
};

const struct output_type output_s3 = {
    .kind = {.name = "s3",
             .schemes = (const char *const[]){"s3://", NULL},
             ARCHIVE_KIND,
             .keys = keys,
             .key_count = COUNT_OF(keys),
             .settings_size = sizeof(struct s3_settings),
             .unused_keys =
                 (const char *const[]){"http.compression", "http.exact_path", "http.headers", NULL},
             .endpoint_schemes = (const char *const[]){"s3", NULL},
             .endpoint_url_rule = &location_url_rule,
             .auth_types = 1U << AUTH_AWS,
             .check_url = location_check_url,
             .review = location_review},
    .protocol = "HTTP",
    .setup = transfer_setup,
    .teardown = transfer_teardown,
    .describe = location_describe,
    ARCHIVE_OUTPUT(&bucket_store),
};
