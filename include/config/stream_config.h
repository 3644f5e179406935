/*
 * One stream's settings, read-only and counted by reference. They own all that they point to, so
 * whoever retains them across a reload keeps nothing else of the old file. No string is NULL,
 * unless its comment says so.
 */
#pragma once

#include <stddef.h>

#include "base/secret.h"
#include "config/arena.h"
#include "config/output_kind.h"
#include "core/attempt_policy.h"
#include "core/certificate_expiry.h"
#include "core/policy.h"
#include "event/redact.h"
#include "format/format.h"
#include "format/shaping.h"
#include "net/address_guard.h"

struct text_list {
    const char **items;
    size_t count;
};

bool text_list_has_ignoring_case(struct text_list list, const char *text);

struct secret_list {
    struct secret *items;
    size_t count;
};

enum auth_type {
    AUTH_NONE,
    AUTH_BEARER,
    AUTH_BASIC,
    AUTH_SPLUNK,
    AUTH_API_KEY,
    AUTH_HMAC,
    AUTH_STANDARD_WEBHOOKS,
    AUTH_OAUTH2,
    AUTH_AWS,
    AUTH_SASL,
    AUTH_NKEY,
    AUTH_CREDS,
};

enum sasl_mechanism {
    SASL_PLAIN,
    SASL_SCRAM_SHA_256,
    SASL_SCRAM_SHA_512,
};

/* As the file writes them. It ends with NULL. */
extern const char *const auth_type_names[];

/* A header, a field of a form, or a property. */
struct header_config {
    const char *name;
    struct secret value;
};

struct property_list {
    struct header_config *items;
    size_t count;
};

/* At most one of the three groups is set. With none, the usual AWS variables and files count. */
struct aws_auth {
    const char *access_key_id;
    struct secret secret_access_key, session_token;

    const char *profile, *credentials_file;

    const char *role_arn, *web_identity_token_file;
    struct secret sts_endpoint; /* also for a web identity that the variables give */
};

struct auth_config {
    enum auth_type type;
    enum sasl_mechanism mechanism;
    struct secret seed, creds; /* of NATS; config/nkey.h reads them */
    struct secret token;       /* bearer, splunk, api_key */
    const char *username;
    struct secret password;
    /* Those that sign, newest first. With hmac, only an endpoint can have more than one. */
    struct secret_list secrets;
    const char *header_prefix;
    struct secret token_url;
    const char *client_id;
    struct secret client_secret;
    const char *scope, *audience;
    struct header_config *form; /* further fields of the token request */
    size_t form_count;
    struct aws_auth aws;
};

enum compression {
    COMPRESSION_NONE,
    COMPRESSION_GZIP,
};

struct http_config {
    int64_t connect_timeout_ms;
    int64_t timeout_ms;
    enum compression compression;
    bool exact_path;            /* the format adds nothing to the URL's path */
    bool http2;                 /* offer HTTP/2 over TLS */
    bool refusals_are_failures; /* 400, 413 and 422 count like a 500, and reject no event */
    struct header_config *headers;
    size_t header_count;
    struct secret proxy;
    struct {
        bool verify;
        const char *ca_file, *cert_file, *key_file;

        /* These are known only if the files were read (CONFIG_NEEDS_EVERYTHING). */
        struct bytes cert_pem, key_pem; /* what the two files held at that time */
        struct stream_certificates dates;
        bool has_bad_certificate; /* the client's cannot be used; a warning says why */
        bool has_bad_ca_file;     /* it holds no certificate */
    } tls;
};

struct archive_config {
    struct secret signing_key; /* PEM. Without it there are no manifests */
    int64_t seal_every_ms;
    bool seal_unsigned;
};

enum overflow_policy {
    OVERFLOW_DROP_OLDEST,
    OVERFLOW_REJECT_NEW,
};

struct stream_config {
    const char *name;  /* 1 to 63 letters, digits, '_', '.' and '-'; or an endpoint's id */
    struct secret url; /* many webhook URLs hold a token */
    const struct output_kind *output;
    void *output_settings; /* a struct that the kind defines; NULL if it has no keys */
    bool enabled;
    struct text_list allow, deny; /* patterns as written; no `allow` admits everything */
    struct text_list tenants;     /* likewise; none admits every event, with a tenant or without */
    const struct format *format;
    struct format_settings format_settings;
    struct redaction *redaction; /* NULL: nothing to redact */
    struct secret redact_key;
    struct shaping shaping;
    struct secret_list shaping_secrets; /* what the references in its template and routing hold */
    struct policy policy;
    struct attempt_policy attempts;
    int64_t max_pending; /* 0: no limit */
    enum overflow_policy overflow;
    struct auth_config auth;
    struct http_config http;
    struct archive_config archive;

    /* These are NULL for a stream of the file. */
    const struct endpoint_type *type; /* config/endpoint_type.h */
    const char *tenant;
    const struct address_guard *guard; /* for every connection; also NULL if a proxy guards */

    unsigned char digest[32]; /* of every setting, for stream_config_equal */
};

/* Both are safe on any thread. The last release wipes the secrets. Releasing NULL does nothing. */
const struct stream_config *stream_config_retain(const struct stream_config *stream);
void stream_config_release(const struct stream_config *stream);

/* Whether every setting is the same, secrets and the content of the TLS files included. */
bool stream_config_equal(const struct stream_config *a, const struct stream_config *b);

/* For whoever builds settings: zeroed, with one reference. What they point to goes in the arena. */
struct stream_config *stream_config_new(void);
struct arena *stream_config_arena(struct stream_config *stream);

/* A copy to change, with one reference. It shares the data of `stream`, which it retains. */
struct stream_config *stream_config_copy(const struct stream_config *stream);
