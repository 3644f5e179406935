#include "config/keys.h"

#include <assert.h>

#include "base/mem.h"
#include "config/ed25519.h"
#include "config/nkey.h"
#include "config/valid.h"
#include "format/formats.h"
#include "pg/url.h"

#define TOP(field) .offset = offsetof(struct config, field)
#define STREAM(field) .of_stream = true, .offset = offsetof(struct stream_config, field)
#define TYPE(field)                                                    \
    .of_stream = true, .in_type = IN_TYPE_ONLY, .always_needed = true, \
    .offset = offsetof(struct endpoint_type, field)
#define IN_STREAM .of_stream = true
#define DIRECT .also_direct = true
#define FROM_ROW .in_type = IN_TYPE_REFUSED
#define NOT_INHERITED .in_type = IN_TYPE_NOT_INHERITED
#define AUTH(type) (1U << AUTH_##type)

// clang-format off
static const struct key table[] = {
    {"database", .type = KEY_SECTION},
    {"database.url", KEY_SECRET, TOP(database.url), .check = pg_url_check},
    {"database.listen_url", KEY_SECRET, TOP(database.listen_url), .check = pg_url_check},
    {"database.schema", KEY_TEXT, TOP(database.schema), "outbox", .check = valid_schema,
        .always_needed = true},
    {"database.poll_interval", KEY_DURATION, TOP(database.poll_interval_ms), "1s", "10ms", "1h"},
    {"database.notify", KEY_FLAG, TOP(database.notify), "true", .always_needed = true},
    {"database.lease", KEY_DURATION, TOP(database.lease_ms), "30s", "1s", "1d"},
    {"database.citus", KEY_FLAG, TOP(database.citus), "false"},
    {"admin", .type = KEY_SECTION},
    {"admin.listen", KEY_TEXT, TOP(admin_listen), .check = valid_listen},
    {"log", .type = KEY_SECTION},
    {"log.level", KEY_CHOICE, TOP(log_level), "info", WORDS("debug", "info", "warn", "error")},
    {"log.format", KEY_CHOICE, TOP(log_format), "text", WORDS("text", "json")},
    {"shutdown_timeout", KEY_DURATION, TOP(shutdown_timeout_ms), "25s", "0s", "1h"},
    {"max_memory", KEY_SIZE, TOP(max_memory_bytes), "256MiB", "1MiB", "1024GiB"},
    {"retention", .type = KEY_SECTION},
    {"retention.events", KEY_DURATION, TOP(retain_events_ms), "3d", "0s", "36500d",
        .endless = "forever"},
    {"retention.dead", KEY_DURATION, TOP(retain_dead_ms), "forever", "0s", "36500d",
        .endless = "forever"},
    {"retention.attempts", KEY_DURATION, TOP(retain_attempts_ms), "3d", "0s", "36500d",
        .endless = "forever"},
    {"defaults", .type = KEY_CUSTOM},
    {"streams", .type = KEY_CUSTOM},
    {"endpoints", .type = KEY_SECTION, .if_blank = "there are no endpoint types"},
    {"endpoints.allow_networks", KEY_TEXTS, TOP(endpoints.allow_networks), .check = valid_network},
    {"endpoints.deny_networks", KEY_TEXTS, TOP(endpoints.deny_networks), .check = valid_network,
        .if_blank = "no public address is denied"},
    {"endpoints.secret_key", KEY_SECRETS, TOP(endpoints.secret_keys), .check = valid_secret_key,
        .may_be_empty = true},
    {"endpoints.max_per_tenant", KEY_COUNT, TOP(endpoints.max_per_tenant), "20", "1", "1000000",
        .always_needed = true},
    {"endpoints.max_in_flight", KEY_COUNT, TOP(endpoints.max_in_flight), "1024", "1", "1000000"},
    {"endpoints.types", .type = KEY_CUSTOM},

    {"url", KEY_SECRET, STREAM(url), .picks_output = true, FROM_ROW},
    {"schemes", KEY_TEXTS, TYPE(schemes), "[https]", .picks_output = true, .never_blank = true},
    {"format", KEY_FORMAT, STREAM(format), "ndjson", .needed_in_type = true},
    {"enabled", KEY_FLAG, STREAM(enabled), "true", .always_needed = true},
    {"filter", KEY_SECTION, IN_STREAM, .if_blank = "every event is admitted"},
    {"filter.allow", KEY_PATTERNS, STREAM(allow), .never_blank = true, .always_needed = true},
    {"filter.deny", KEY_PATTERNS, STREAM(deny), .always_needed = true,
        .if_blank = "no event is denied"},
    {"filter.tenants", KEY_PATTERNS, STREAM(tenants), .never_blank = true, .always_needed = true},
    {"filter.match", KEY_CUSTOM, IN_STREAM, .if_blank = "no event is skipped"},
    {"keep", KEY_CUSTOM, IN_STREAM, .never_blank = true},
    {"redact", KEY_CUSTOM, IN_STREAM, WORDS("hash", "mask", "drop"),
        .if_blank = "nothing is redacted"},
    {"redact_key", KEY_SECRET, STREAM(redact_key)},
    {"template", KEY_CUSTOM, IN_STREAM, .if_blank = "the whole envelope is sent"},
    {"ordered", KEY_FLAG, STREAM(policy.ordered), "false", .always_needed = true},
    {"rate_limit", KEY_RATE, STREAM(policy.rate_limit), "0", "0.001", "10000000",
        .needed_in_type = true},

    {"auth", KEY_SECTION, IN_STREAM, .whole = true, .if_blank = "no credentials are sent",
        NOT_INHERITED},
    {"auth.type", KEY_CHOICE, STREAM(auth.type), "none", .choices = auth_type_names,
        .needed_in_type = true},
    {"auth.token", KEY_SECRET, STREAM(auth.token), .check = valid_token,
        .auth_requires = AUTH(BEARER) | AUTH(SPLUNK) | AUTH(API_KEY), FROM_ROW},
    {"auth.username", KEY_TEXT, STREAM(auth.username), .check = valid_username,
        .auth_requires = AUTH(BASIC) | AUTH(SASL), FROM_ROW, .row_may_set = true},
    {"auth.password", KEY_SECRET, STREAM(auth.password), .check = valid_line,
        .auth_takes = AUTH(BASIC), .auth_requires = AUTH(SASL), FROM_ROW},
    {"auth.mechanism", KEY_CHOICE, STREAM(auth.mechanism), "plain",
        WORDS("plain", "scram-sha-256", "scram-sha-512"), .auth_takes = AUTH(SASL)},
    {"auth.seed", KEY_SECRET, STREAM(auth.seed), .check = nkey_check_seed,
        .auth_requires = AUTH(NKEY), FROM_ROW},
    {"auth.creds", KEY_SECRET, STREAM(auth.creds), .check = nkey_check_creds,
        .auth_requires = AUTH(CREDS), FROM_ROW},
    {"auth.secret", KEY_SECRETS, STREAM(auth.secrets),
        .auth_requires = AUTH(HMAC) | AUTH(STANDARD_WEBHOOKS), FROM_ROW},
    {"auth.header_prefix", KEY_TEXT, STREAM(auth.header_prefix), "X-Outboxd",
        .check = valid_header_name, .auth_takes = AUTH(HMAC), .needed_in_type = true},
    {"auth.token_url", KEY_SECRET, STREAM(auth.token_url), .check = valid_url,
        .auth_requires = AUTH(OAUTH2), .row_may_set = true},
    {"auth.client_id", KEY_TEXT, STREAM(auth.client_id), .check = valid_line,
        .auth_requires = AUTH(OAUTH2), FROM_ROW, .row_may_set = true},
    {"auth.client_secret", KEY_SECRET, STREAM(auth.client_secret), .check = valid_line,
        .auth_requires = AUTH(OAUTH2), FROM_ROW},
    {"auth.scope", KEY_TEXT, STREAM(auth.scope), .check = valid_line, .auth_takes = AUTH(OAUTH2),
        .row_may_set = true},
    {"auth.audience", KEY_TEXT, STREAM(auth.audience), .check = valid_line,
        .auth_takes = AUTH(OAUTH2), .row_may_set = true},
    {"auth.form", KEY_CUSTOM, IN_STREAM, .check = valid_line, .auth_takes = AUTH(OAUTH2)},
    {"auth.access_key_id", KEY_TEXT, STREAM(auth.aws.access_key_id), .check = valid_word,
        .auth_takes = AUTH(AWS), FROM_ROW, .row_may_set = true, .row_must_set = true,
        .row_rule = &valid_word_rule},
    {"auth.secret_access_key", KEY_SECRET, STREAM(auth.aws.secret_access_key), .check = valid_word,
        .auth_takes = AUTH(AWS), FROM_ROW},
    {"auth.session_token", KEY_SECRET, STREAM(auth.aws.session_token), .check = valid_word,
        .auth_takes = AUTH(AWS), FROM_ROW},
    {"auth.profile", KEY_TEXT, STREAM(auth.aws.profile), .check = valid_line,
        .auth_takes = AUTH(AWS), FROM_ROW},
    {"auth.credentials_file", KEY_TEXT, STREAM(auth.aws.credentials_file),
        .check = valid_absolute_path, .auth_takes = AUTH(AWS), FROM_ROW},
    {"auth.role_arn", KEY_TEXT, STREAM(auth.aws.role_arn), .check = valid_word,
        .auth_takes = AUTH(AWS), FROM_ROW},
    {"auth.web_identity_token_file", KEY_TEXT, STREAM(auth.aws.web_identity_token_file),
        .check = valid_absolute_path, .auth_takes = AUTH(AWS), FROM_ROW},
    {"auth.sts_endpoint", KEY_SECRET, STREAM(auth.aws.sts_endpoint), .check = valid_url,
        .auth_takes = AUTH(AWS), FROM_ROW},

    {"batch", KEY_SECTION, IN_STREAM},
    {"batch.max_records", KEY_COUNT, STREAM(policy.max_records), "500", "1", "10000"},
    {"batch.max_bytes", KEY_SIZE, STREAM(policy.max_bytes), "512KiB", "64", "128MiB"},
    {"batch.max_age", KEY_DURATION, STREAM(policy.max_age_ms), "0s", "0s", "1d"},
    {"retry", KEY_SECTION, IN_STREAM},
    {"retry.max_attempts", KEY_COUNT, STREAM(policy.max_attempts), "100", "0", "1000000"},
    {"retry.base", KEY_DURATION, STREAM(policy.retry_base_ms), "5s", "1ms", "30d"},
    {"retry.max", KEY_DURATION, STREAM(policy.retry_max_ms), "1h", "1ms", "30d"},
    {"retry.max_refusals", KEY_COUNT, STREAM(policy.max_refusals), "1", "1", "1000000"},
    {"circuit_breaker", KEY_SECTION, IN_STREAM},
    {"circuit_breaker.failure_threshold", KEY_COUNT, STREAM(policy.failure_threshold), "5", "1",
        "1000000000"},
    {"circuit_breaker.cooldown", KEY_DURATION, STREAM(policy.cooldown_ms), "30s", "1ms", "1d"},
    {"attempts", KEY_SECTION, IN_STREAM},
    {"attempts.log", KEY_CHOICE, STREAM(attempts.log), "failed", WORDS("failed", "all", "none")},
    {"attempts.reply_bytes", KEY_SIZE, STREAM(attempts.reply_bytes), "1024", "0", "64KiB"},
    {"attempts.request_bytes", KEY_SIZE, STREAM(attempts.request_bytes), "0", "0", "64KiB"},
    {"backpressure", KEY_SECTION, IN_STREAM},
    {"backpressure.max_pending", KEY_COUNT, STREAM(max_pending), "10000000", "0", "1000000000000",
        .always_needed = true},
    {"backpressure.policy", KEY_CHOICE, STREAM(overflow), "drop_oldest",
        WORDS("drop_oldest", "reject_new"), .always_needed = true},

    {"archive", KEY_SECTION, IN_STREAM, .if_blank = "the archive has no manifests"},
    {"archive.signing_key", KEY_SECRET, STREAM(archive.signing_key), NOT_INHERITED,
        .check = ed25519_check_private},
    {"archive.seal_every", KEY_DURATION, STREAM(archive.seal_every_ms), "1m", "10ms", "1d"},
    {"archive.seal_unsigned", KEY_FLAG, STREAM(archive.seal_unsigned), "false"},

    {"http", KEY_SECTION, IN_STREAM},
    {"http.connect_timeout", KEY_DURATION, STREAM(http.connect_timeout_ms), "5s", "1ms", "1h",
        DIRECT},
    {"http.timeout", KEY_DURATION, STREAM(http.timeout_ms), "15s", "1ms", "1h", DIRECT},
    {"http.max_in_flight", KEY_COUNT, STREAM(policy.max_in_flight), "4", "1", "1024", DIRECT},
    {"http.compression", KEY_CHOICE, STREAM(http.compression), "none", WORDS("none", "gzip"),
        .row_may_set = true},
    {"http.exact_path", KEY_FLAG, STREAM(http.exact_path), "false"},
    {"http.http2", KEY_FLAG, STREAM(http.http2), "false"},
    {"http.headers", KEY_CUSTOM, IN_STREAM, .check = valid_line, NOT_INHERITED},
    {"http.proxy", KEY_SECRET, STREAM(http.proxy), .check = valid_proxy, NOT_INHERITED},
    {"http.tls", KEY_SECTION, IN_STREAM, .if_blank = "the defaults for TLS apply", NOT_INHERITED,
        DIRECT},
    {"http.tls.verify", KEY_FLAG, STREAM(http.tls.verify), "true"},
    {"http.tls.ca_file", KEY_FILE, STREAM(http.tls.ca_file)},
    {"http.tls.cert_file", KEY_FILE, STREAM(http.tls.cert_file)},
    {"http.tls.key_file", KEY_FILE, STREAM(http.tls.key_file)},

    {"row_settings", KEY_TEXTS, TYPE(row_setting_names)},
    {"proxy_guards", KEY_FLAG, TYPE(proxy_guards), "false"},
    {"disable_after", KEY_DURATION, TYPE(disable_after_ms), "5d", "1ms", "36500d",
        .endless = "never"},
    {"max_pending_age", KEY_DURATION, TYPE(max_pending_age_ms), "14d", "1ms", "36500d",
        .endless = "forever"},
    {"keep_dead", KEY_DURATION, TYPE(keep_dead_ms), "30d", "0s", "36500d", .endless = "forever"},
};
// clang-format on

static void add(struct keys *keys, struct arena *arena, struct key key)
{
    const char *dot = strrchr(key.path, '.');
    key.name = dot ? dot + 1 : key.path;
    if (dot)
        key.section = keys_get(keys, key.of_stream,
                               arena_printf(arena, "%.*s", (int)(dot - key.path), key.path));
    if (!key.fallback)
        key.fallback = "";
    key.auth_takes |= key.auth_requires;
    keys->items[keys->count++] = key;
}

/* The section of a format or an output, which is marked as one or the other, and its keys. */
static void add_section(struct keys *keys, struct arena *arena, struct key section,
                        const struct key *members, size_t count)
{
    section.type = KEY_SECTION;
    section.of_stream = true;
    add(keys, arena, section);
    for (size_t i = 0; i < count; i++) {
        struct key key = members[i];
        key.path = arena_printf(arena, "%s.%s", section.path, key.path);
        key.of_stream = true;
        key.of_format = section.of_format;
        key.of_output = section.of_output;
        add(keys, arena, key);
    }
}

struct keys keys_load(struct arena *arena, output_kind_table outputs)
{
    size_t format_count = 0;
    size_t room = COUNT_OF(table);
    while (formats[format_count])
        room += 1 + formats[format_count++]->key_count;
    for (size_t i = 0; outputs[i]; i++)
        room += 1 + outputs[i]->key_count;
    const char **format_names = arena_alloc(arena, format_count + 1, sizeof *format_names);
    struct keys keys = {.items = arena_alloc(arena, room, sizeof *keys.items), .outputs = outputs};

    for (size_t i = 0; i < COUNT_OF(table); i++) {
        struct key key = table[i];
        if (key.type == KEY_FORMAT)
            key.choices = format_names;
        add(&keys, arena, key);
    }
    for (size_t i = 0; i < format_count; i++) {
        format_names[i] = formats[i]->name;
        add_section(&keys, arena, (struct key){formats[i]->name, .of_format = true},
                    formats[i]->keys, formats[i]->key_count);
    }
    for (size_t i = 0; outputs[i]; i++) {
        /* An absent output's section passes unread, so that the error is about the URL. */
        if (outputs[i]->missing_library)
            add(&keys, arena, (struct key){outputs[i]->name, KEY_CUSTOM, IN_STREAM});
        else if (outputs[i]->key_count > 0)
            add_section(&keys, arena, (struct key){outputs[i]->name, .of_output = true},
                        outputs[i]->keys, outputs[i]->key_count);
    }
    return keys;
}

const struct key *keys_find(const struct keys *keys, bool of_stream, const char *path)
{
    for (const struct key *key = keys->items; key < keys->items + keys->count; key++)
        if (key->of_stream == of_stream && strcmp(key->path, path) == 0)
            return key;
    return NULL;
}

const struct key *keys_get(const struct keys *keys, bool of_stream, const char *path)
{
    const struct key *key = keys_find(keys, of_stream, path);
    assert(key);
    return key;
}
