/*
 * Where a stream's AWS keys come from. The first of these that is set decides, and if it fails no
 * other is tried:
 *
 * 1. the stream's `auth`: keys, a web identity, or a profile;
 * 2. AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY;
 * 3. AWS_WEB_IDENTITY_TOKEN_FILE and AWS_ROLE_ARN;
 * 4. the credentials file.
 *
 * An endpoint has only the keys in its row. No source is a metadata service.
 */
#pragma once

#include "config/stream_config.h"
#include "output/s3/sigv4.h"

enum key_source_kind {
    KEY_SOURCE_FIXED,
    KEY_SOURCE_PROFILE,
    KEY_SOURCE_WEB_IDENTITY,
};

/* Its constant texts are the stream's or the environment's. */
struct key_source {
    enum key_source_kind kind;
    char *name; /* for a message, as in "the profile audit" */

    struct aws_keys keys; /* fixed */
    char *path;           /* of the credentials file, or of the web identity's token */
    bool is_last_resort;  /* nothing named the file or the profile */
    const char *profile;
    const char *role_arn, *session_name;
    char *sts_url;
};

/* It reads no file. False if the source is incomplete. The caller frees `source` either way. */
bool key_source_choose(const struct stream_config *stream, const char *region,
                       struct key_source *source, struct error *error);
void key_source_free(struct key_source *source);
