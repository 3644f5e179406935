#include "config/credentials.h"

#include <strings.h>

#include "base/mem.h"
#include "config/output_rules.h"
#include "config/signing_key.h"
#include "config/valid.h"
#include "config/value.h"

static bool is_empty(const struct node *node)
{
    return node->kind == NODE_LIST ? node->count == 0 : node->expanded && !node->expanded[0];
}

static bool refuse_other_type(const struct scope *scope, enum auth_type type, const struct key *key,
                              struct place place)
{
    struct buf takers = {0};
    for (enum auth_type other = AUTH_NONE; auth_type_names[other]; other++)
        if (key->auth_takes & (1U << other))
            buf_printf(&takers, "%s%s", takers.size ? " or " : "", auth_type_names[other]);
    reader_fail(scope->reader, place, "%s is not for type %s; remove it, or set type to %s",
                scope_label(scope, key->path), auth_type_names[type], buf_text(&takers));
    buf_free(&takers);
    return false;
}

/* A key of another type is reported first, since it is often the missing key, misnamed. */
static bool check_fields(const struct scope *scope, enum auth_type type, struct place place)
{
    const struct key *end = scope->keys->items + scope->keys->count;
    for (const struct key *key = scope->keys->items; key < end; key++) {
        const struct node_entry *given = key->auth_takes ? scope_given(scope, key->path) : NULL;
        if (given && !(key->auth_takes & (1U << type)))
            return refuse_other_type(scope, type, key, given->place);
    }
    for (const struct key *key = scope->keys->items; key < end; key++) {
        if (!(key->auth_requires & (1U << type)))
            continue;
        const struct node_entry *given = scope_given(scope, key->path);
        if (!given && scope->type)
            continue; /* each row gives it */
        if (!given || is_empty(given->value))
            return reader_fail(scope->reader, given ? given->value->place : place,
                               "%s is %s; type %s needs it", scope_label(scope, key->path),
                               given ? "empty" : "missing", auth_type_names[type]);
    }
    return true;
}

static bool check_secrets(const struct scope *scope, const struct auth_config *auth)
{
    const struct node_entry *given = scope_given(scope, "auth.secret");
    if (!given)
        return true;
    if (auth->type == AUTH_HMAC)
        return auth->secrets.count == 1 ||
               reader_fail(scope->reader, given->value->place,
                           "%s must be one secret; only standard_webhooks signs with several",
                           scope_label(scope, "auth.secret"));

    const struct node_entry *item = given->value->first;
    for (size_t i = 0; i < auth->secrets.count; i++, item = item ? item->next : NULL) {
        struct secret secret = auth->secrets.items[i];
        struct signing_key key;
        struct error cause;
        if (secret_is_set(secret) && !signing_key_decode(secret, &key, &cause))
            return reader_fail(scope->reader, item ? item->place : given->value->place, "%s: %s",
                               scope_label(scope, "auth.secret"), cause.text);
    }
    return true;
}

/* The first of these keys that is given, or NULL. */
static const char *first_given(const struct scope *scope, const char *const *paths)
{
    while (*paths && !scope_given(scope, *paths))
        paths++;
    return *paths;
}

static bool check_aws_source(const struct scope *scope)
{
    static const char *const sources[][4] = {
        {"auth.access_key_id", "auth.secret_access_key", "auth.session_token"},
        {"auth.profile", "auth.credentials_file"},
        {"auth.role_arn", "auth.web_identity_token_file", "auth.sts_endpoint"},
    };
    const char *chosen = NULL;
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        const char *path = first_given(scope, sources[i]);
        if (path && chosen)
            return reader_fail(scope->reader, scope_given(scope, path)->place,
                               "%s does not go with %s; give keys, a profile or a web identity",
                               scope_label(scope, path), chosen);
        chosen = path ? path : chosen;
    }
    return true;
}

/* With an empty value the relay would go on to sign with the keys of its environment. */
static bool check_aws_values(const struct scope *scope, struct place place)
{
    static const char *const keys[] = {"auth.access_key_id", "auth.secret_access_key", NULL};
    static const char *const others[] = {"auth.profile", "auth.credentials_file", "auth.role_arn",
                                         "auth.web_identity_token_file", NULL};
    bool has_keys = first_given(scope, keys) || scope_given(scope, "auth.session_token");
    for (const char *const *path = has_keys ? keys : others; *path; path++) {
        const struct node_entry *given = scope_given(scope, *path);
        if (given ? is_empty(given->value) : has_keys)
            return reader_fail(scope->reader, given ? given->value->place : place, "%s is %s",
                               scope_label(scope, *path), given ? "empty" : "missing");
    }
    return true;
}

/* Such an output signs whatever `auth` says, and a type's rows need a place for their keys. */
static bool require_aws(const struct scope *scope, const struct stream_config *stream)
{
    const struct node_entry *type = scope_given(scope, "auth.type");
    if (stream->output->auth_types != 1U << AUTH_AWS || stream->auth.type != AUTH_NONE ||
        (type ? value_unresolved(type->value) : !scope->type))
        return true;
    return reader_fail(scope->reader, type ? type->value->place : scope->root.own->place,
                       "%s must be aws, since the %s output signs every request",
                       scope_label(scope, "auth.type"), stream->output->name);
}

bool credentials_send_authorization(enum auth_type type)
{
    return type != AUTH_NONE && type != AUTH_HMAC && type != AUTH_STANDARD_WEBHOOKS;
}

static bool check_auth(const struct scope *scope, const struct stream_config *stream)
{
    const struct node_entry *auth = scope_given(scope, "auth");
    const struct node_entry *type = scope_given(scope, "auth.type");
    if (!auth || (type && value_unresolved(type->value)))
        return true;

    for (size_t i = 0; i < stream->http.header_count; i++)
        if (credentials_send_authorization(stream->auth.type) &&
            strcasecmp(stream->http.headers[i].name, "Authorization") == 0)
            return reader_fail(scope->reader, auth->place,
                               "%s and http.headers both set Authorization; remove one",
                               scope_label(scope, "auth"));
    return output_rules_check_auth(scope, stream) &&
           check_fields(scope, stream->auth.type, auth->place) &&
           check_secrets(scope, &stream->auth) && check_aws_source(scope) &&
           check_aws_values(scope, auth->place);
}

static bool check_tls(const struct scope *scope, const struct http_config *http)
{
    const struct node_entry *certificate = scope_given(scope, "http.tls.cert_file");
    if (http->tls.key_file[0] && (!certificate || is_empty(certificate->value)))
        return reader_fail(scope->reader, scope_given(scope, "http.tls.key_file")->place,
                           "%s needs the cert_file that goes with it",
                           scope_label(scope, "http.tls.key_file"));
    if (!http->tls.verify)
        reader_warn(scope->reader, scope_given(scope, "http.tls.verify")->place,
                    "%s does not verify certificates, so anyone on the way can read its events "
                    "and credentials; for a private CA, set http.tls.ca_file instead",
                    scope->name);
    return true;
}

static bool sends_credentials(const struct stream_config *stream)
{
    for (size_t i = 0; i < stream->http.header_count; i++) {
        const char *name = stream->http.headers[i].name;
        if (strcasestr(name, "auth") || strcasestr(name, "key") || strcasestr(name, "token") ||
            strcasestr(name, "secret"))
            return true;
    }
    return credentials_send_authorization(stream->auth.type) || url_has_login(stream->url.exposed);
}

static void warn_if_exposed(const struct scope *scope, const char *path, struct secret url)
{
    if (url_is_exposed(url.exposed))
        reader_warn(scope->reader, scope_given(scope, path)->value->place,
                    "%s sends credentials unencrypted to another machine; use https",
                    scope_label(scope, path));
}

bool credentials_check(const struct scope *scope, const struct stream_config *stream)
{
    if (!require_aws(scope, stream) || !check_auth(scope, stream) ||
        !check_tls(scope, &stream->http))
        return false;
    if (sends_credentials(stream))
        warn_if_exposed(scope, "url", stream->url);
    warn_if_exposed(scope, "auth.token_url", stream->auth.token_url);
    warn_if_exposed(scope, "auth.sts_endpoint", stream->auth.aws.sts_endpoint);
    return true;
}
