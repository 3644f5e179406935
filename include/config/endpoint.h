/*
 * Makes the settings of one endpoint from its type and its row of outbox.endpoints.
 *
 * A customer typed the row, so its text is hostile. It is stored as it is: this module reads no
 * variable and no file, and a row sets nothing but its URL, its credentials, headers that are not
 * reserved, a lower rate limit, a `match` and its type's `row_settings`.
 */
#pragma once

#include <string.h>

#include "config/endpoint_type.h"

#define ENDPOINT_ID_PREFIX "ep:"

/* Whether a name has the form of an endpoint's id, which no stream's name has. */
static inline bool endpoint_is_id(const char *name)
{
    return strncmp(name, ENDPOINT_ID_PREFIX, strlen(ENDPOINT_ID_PREFIX)) == 0;
}

/* docs/endpoints.md states each of these. */
enum {
    ENDPOINT_MAX_NAME_BYTES = 255, /* of an id, a tenant or a header's name */
    ENDPOINT_MAX_URL_BYTES = 2048,
    ENDPOINT_MAX_SIGNING_SECRET_BYTES = 1024,
    ENDPOINT_MAX_TOKEN_BYTES = 8192, /* also a password or a client secret */
    ENDPOINT_MAX_EARLIER_SECRETS = 10,
    ENDPOINT_MAX_JSON_BYTES = 16384, /* of each column that holds JSON, as text */
    ENDPOINT_MAX_HEADERS = 20,       /* in `headers`, and in `secret_headers` */
    ENDPOINT_MAX_MATCH_VALUES = 100,
    ENDPOINT_MAX_SETTING_BYTES = 2048,
    ENDPOINT_MAX_RATE = 10000000, /* events a second */
};
#define ENDPOINT_MIN_RATE 0.001

/* The columns as text, with nothing sealed (config/sealing.h). NULL and "" both mean not set. */
struct endpoint_row {
    const char *id, *tenant, *url;

    /*
     * By the type's `auth.type`: the signing secret of hmac and standard_webhooks; the token of
     * bearer, splunk and api_key; the password of basic; the client secret of oauth2; the secret
     * access key of aws. The user name and the ids are in `settings`. With `none` it is ignored.
     */
    struct secret secret;

    /*
     * Those still in their overlap, newest first. They follow `secret` in `auth.secrets` if the
     * type signs. One that is unusable is left out, as are those beyond the limit.
     */
    struct secret_list earlier_secrets;

    struct secret secret_headers; /* this and the next three are JSON objects, or JSON's null */
    const char *headers, *settings, *match;
    const char *rate_limit; /* 0, or a rate above the type's, gives the type's */
};

/* What a row's `secret` must be under one `auth.type`. */
struct secret_rule {
    bool signs;          /* so a secret can be generated and rotated */
    size_t max_bytes;    /* 0: the type takes no secret */
    const char *pattern; /* a POSIX extended regular expression, for the database to check by */
    const char *wanted;  /* the same in words, which follow "secret must be" */
};

const struct secret_rule *endpoint_secret_rule(const struct endpoint_type *type);

/*
 * Returns settings that are named after the row's id and point to nothing in `row`. The caller
 * releases them. Two results are stream_config_equal if the rows and the types are. Safe on any
 * thread.
 *
 * NULL for a bad row. The error names the column and the cause. It quotes no value, and is fit for
 * the row's tenant to read.
 */
const struct stream_config *endpoint_new(const struct endpoint_type *type,
                                         const struct endpoint_row *row, struct error *error);
