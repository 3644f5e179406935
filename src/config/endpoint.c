#include "config/endpoint.h"

#include <cJSON.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <strings.h>

#include "base/prefix.h"
#include "config/quantity.h"
#include "config/scalar.h"
#include "config/sealing.h"
#include "config/signing_key.h"
#include "config/valid.h"
#include "event/json_read.h"

/* An endpoint's settings while they are being made. */
struct draft {
    const struct endpoint_type *type;
    struct stream_config *stream;
    struct arena *arena;
    struct error *error;
};

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static bool check_size(const char *what, const char *text, size_t max_bytes, struct error *error)
{
    return strnlen(text, max_bytes + 1) <= max_bytes ||
           error_set(error, "%s is longer than the limit of %zu bytes", what, max_bytes);
}

/* Whether `text` is printable ASCII without a space. */
static bool is_one_word(const char *text)
{
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        if (*c <= ' ' || *c > '~')
            return false;
    return true;
}

static bool read_names(struct draft *draft, const char *id, const char *tenant)
{
    if (!endpoint_is_id(id))
        return error_set(draft->error, "id must start with " ENDPOINT_ID_PREFIX);
    if (!tenant[0])
        return error_set(draft->error, "tenant is empty");
    if (!check_size("id", id, ENDPOINT_MAX_NAME_BYTES, draft->error) ||
        !check_size("tenant", tenant, ENDPOINT_MAX_NAME_BYTES, draft->error))
        return false;
    struct error cause;
    if (!valid_line(id, &cause))
        return error_set(draft->error, "id %s", cause.text);
    draft->stream->name = arena_strdup(draft->arena, id);
    draft->stream->tenant = arena_strdup(draft->arena, tenant);
    return true;
}

/* Parsers disagree about a backslash, so the application and the relay could see different hosts.
 */
static bool check_url(const struct draft *draft, const char *what, const char *url)
{
    struct text_list schemes = draft->type->schemes;
    bool has_scheme = false;
    for (size_t i = 0; i < schemes.count; i++)
        has_scheme |= starts_with_ignoring_case(url, schemes.items[i]) &&
                      starts_with_ignoring_case(url + strlen(schemes.items[i]), "://");
    if (!has_scheme)
        return error_set(draft->error, "%s must start with %s://%s%s%s", what, schemes.items[0],
                         schemes.count > 1 ? " or " : "", schemes.count > 1 ? schemes.items[1] : "",
                         schemes.count > 1 ? "://" : "");
    if (!check_size(what, url, ENDPOINT_MAX_URL_BYTES, draft->error))
        return false;
    if (!is_one_word(url) || strchr(url, '\\'))
        return error_set(draft->error,
                         "%s holds a space, a backslash or a character outside printable ASCII; "
                         "percent-encode it, and write a host in its xn-- form",
                         what);
    struct error cause;
    return draft->stream->output->check_url(url, &cause) ||
           error_set(draft->error, "%s %s", what, cause.text);
}

static bool read_url(struct draft *draft, const char *url)
{
    if (!check_url(draft, "url", url))
        return false;
    draft->stream->url.exposed = arena_strdup(draft->arena, url);
    return true;
}

#define BASE64 "[A-Za-z0-9+/]"
#define ONE_LINE "^[^[:cntrl:]]+$"

const struct secret_rule *endpoint_secret_rule(const struct endpoint_type *type)
{
    static const struct secret_rule none = {.pattern = "", .wanted = ""};
    static const struct secret_rule token = {
        false, ENDPOINT_MAX_TOKEN_BYTES, "^[!-~]+$",
        "the token alone, in ASCII, with no space and no word such as Bearer before it"};
    static const struct secret_rule aws = {false, ENDPOINT_MAX_TOKEN_BYTES, "^[!-~]+$",
                                           "the secret access key, in ASCII without spaces"};
    static const struct secret_rule password = {false, ENDPOINT_MAX_TOKEN_BYTES, ONE_LINE,
                                                "one line of text"};
    static const struct secret_rule hmac = {true, ENDPOINT_MAX_SIGNING_SECRET_BYTES, ONE_LINE,
                                            "one line of text"};
    static const struct secret_rule standard_webhooks = {
        true, ENDPOINT_MAX_SIGNING_SECRET_BYTES,
        "^(whsec_)?(" BASE64 "{4})*(" BASE64 "{4}|" BASE64 "{3}=?|" BASE64 "{2}={0,2})$",
        "whsec_ and then base64"};

    switch (type->settings->auth.type) {
    case AUTH_BEARER:
    case AUTH_SPLUNK:
    case AUTH_API_KEY:
        return &token;
    case AUTH_BASIC:
    case AUTH_OAUTH2:
        return &password;
    case AUTH_AWS:
        return &aws;
    case AUTH_HMAC:
        return &hmac;
    case AUTH_STANDARD_WEBHOOKS:
        return &standard_webhooks;
    case AUTH_NONE:
    case AUTH_SASL: /* no endpoint has these */
    case AUTH_NKEY:
    case AUTH_CREDS:
        break;
    }
    return &none;
}

/* Says what the rule's `pattern` says, without the cost of a regular expression. */
static bool is_well_formed(enum auth_type type, struct secret secret)
{
    struct error unused;
    if (type == AUTH_STANDARD_WEBHOOKS) {
        struct signing_key key;
        bool decodes = signing_key_decode(secret, &key, &unused);
        explicit_bzero(&key, sizeof key);
        return decodes;
    }
    if (type == AUTH_BEARER || type == AUTH_SPLUNK || type == AUTH_API_KEY || type == AUTH_AWS)
        return is_one_word(secret.exposed);
    return valid_line(secret.exposed, &unused) && !strchr(secret.exposed, '\t');
}

static bool check_secret(const struct endpoint_type *type, struct secret secret,
                         struct error *error)
{
    const struct secret_rule *rule = endpoint_secret_rule(type);
    if (!secret_is_set(secret))
        return error_set(error, "secret is missing; type %s needs one", type->name);
    if (sealing_is_sealed(secret.exposed))
        return error_set(error, "secret starts with " SEALING_PREFIX ", as only a sealed one may");
    if (!check_size("secret", secret.exposed, rule->max_bytes, error))
        return false;
    return is_well_formed(type->settings->auth.type, secret) ||
           error_set(error, "secret must be %s", rule->wanted);
}

static struct secret keep_secret(struct draft *draft, struct secret secret)
{
    return (struct secret){arena_strdup(draft->arena, secret.exposed)};
}

/* A bad earlier secret is no error, or rotating could not repair an endpoint whose secret is bad.
 */
static void keep_signing_secrets(struct draft *draft, const struct endpoint_row *row)
{
    struct secret_list *kept = &draft->stream->auth.secrets;
    size_t earlier = row->earlier_secrets.count;
    if (earlier > ENDPOINT_MAX_EARLIER_SECRETS)
        earlier = ENDPOINT_MAX_EARLIER_SECRETS;
    kept->items = arena_alloc(draft->arena, 1 + earlier, sizeof *kept->items);
    kept->items[kept->count++] = keep_secret(draft, row->secret);
    struct error unused;
    for (size_t i = 0; i < earlier; i++)
        if (check_secret(draft->type, row->earlier_secrets.items[i], &unused))
            kept->items[kept->count++] = keep_secret(draft, row->earlier_secrets.items[i]);
}

static bool read_secret(struct draft *draft, const struct endpoint_row *row)
{
    struct auth_config *auth = &draft->stream->auth;
    if (auth->type == AUTH_NONE)
        return true;
    if (!check_secret(draft->type, row->secret, draft->error))
        return false;
    if (endpoint_secret_rule(draft->type)->signs)
        keep_signing_secrets(draft, row);
    else if (auth->type == AUTH_BASIC)
        auth->password = keep_secret(draft, row->secret);
    else if (auth->type == AUTH_OAUTH2)
        auth->client_secret = keep_secret(draft, row->secret);
    else if (auth->type == AUTH_AWS)
        auth->aws.secret_access_key = keep_secret(draft, row->secret);
    else
        auth->token = keep_secret(draft, row->secret);
    return true;
}

static void discard_object(cJSON *object)
{
    for (cJSON *member = object ? object->child : NULL; member; member = member->next)
        if (member->valuestring)
            explicit_bzero(member->valuestring, strlen(member->valuestring));
    cJSON_Delete(object);
}

/* A column that holds a JSON object. */
struct json_column {
    const char *name;
    const char *text;
    const cJSON *object;
};

/* Parses a column and has `read` store what it holds. An unset column is an empty object. */
static bool read_object(struct draft *draft, const char *column, const char *json,
                        bool (*read)(struct draft *, struct json_column))
{
    if (!json || !json[0] || strcmp(json, "null") == 0)
        return read(draft, (struct json_column){column, "{}", &(cJSON){.type = cJSON_Object}});
    if (!check_size(column, json, ENDPOINT_MAX_JSON_BYTES, draft->error))
        return false;
    cJSON *object = cJSON_ParseWithOpts(json, NULL, true);
    bool ok = cJSON_IsObject(object)
                  ? read(draft, (struct json_column){column, json, object})
                  : error_set(draft->error, "%s must be a JSON object, as in {\"name\": \"value\"}",
                              column);
    discard_object(object);
    return ok;
}

static bool is_reserved(const struct endpoint_type *type, const char *name)
{
    if (text_list_has_ignoring_case(type->reserved_headers, name))
        return true;
    for (size_t i = 0; i < type->reserved_header_prefixes.count; i++)
        if (starts_with_ignoring_case(name, type->reserved_header_prefixes.items[i]))
            return true;
    return false;
}

static bool check_header(const struct draft *draft, const char *column, const cJSON *member)
{
    const char *name = member->string;
    struct error cause;
    if (!check_size("a header's name", name, ENDPOINT_MAX_NAME_BYTES, draft->error))
        return error_prefix(draft->error, "%s", column);
    if (!valid_header_name(name, &cause))
        return error_set(draft->error, "a key of %s %s", column, cause.text);
    if (is_reserved(draft->type, name))
        return error_set(draft->error, "%s cannot set %s, which is reserved", column, name);
    const struct http_config *http = &draft->stream->http;
    for (size_t i = 0; i < http->header_count; i++)
        if (strcasecmp(name, http->headers[i].name) == 0)
            return error_set(draft->error, "%s sets %s a second time; letter case does not count",
                             column, name);

    const char *value = cJSON_GetStringValue(member);
    if (!value || !value[strspn(value, " \t")])
        return error_set(draft->error, "%s.%s must be a string that is not empty", column, name);
    return valid_line(value, &cause) ||
           error_set(draft->error, "%s.%s %s", column, name, cause.text);
}

static bool read_headers(struct draft *draft, struct json_column column)
{
    size_t count = (size_t)cJSON_GetArraySize(column.object);
    if (count == 0)
        return true;
    if (!output_kind_uses(draft->stream->output, "http.headers"))
        return error_set(draft->error, "%s must be empty, since type %s sends none", column.name,
                         draft->type->name);
    if (count > ENDPOINT_MAX_HEADERS)
        return error_set(draft->error, "%s has %zu entries; the limit is %d", column.name, count,
                         ENDPOINT_MAX_HEADERS);

    struct http_config *http = &draft->stream->http;
    struct header_config *all = arena_alloc(draft->arena, http->header_count + count, sizeof *all);
    http->headers = memcpy(all, http->headers, http->header_count * sizeof *all);
    for (const cJSON *member = column.object->child; member; member = member->next) {
        if (!check_header(draft, column.name, member))
            return false;
        all[http->header_count++] = (struct header_config){
            arena_strdup(draft->arena, member->string),
            {arena_strdup(draft->arena, member->valuestring)},
        };
    }
    return true;
}

/* A setting's value as the file would have it. NULL for an array or an object. */
static const char *setting_text(struct draft *draft, struct json_column column, const char *name)
{
    const cJSON *value = cJSON_GetObjectItemCaseSensitive(column.object, name);
    if (!value || cJSON_IsNull(value))
        return "";
    /* From the text, since cJSON would round a long number such as a client id. */
    if (cJSON_IsBool(value) || cJSON_IsNumber(value))
        return arena_copy(draft->arena, json_member(bytes_of(column.text), bytes_of(name))).data;
    return cJSON_IsString(value) ? arena_strdup(draft->arena, value->valuestring) : NULL;
}

/* The struct that a key's offset refers to. */
static void *settings_of(struct stream_config *stream, const struct key *key)
{
    if (key->of_format)
        return stream->format_settings.values;
    return key->of_output ? stream->output_settings : stream;
}

/* An empty value is how a form says "not set", so the type's value stays. */
static bool read_setting(struct draft *draft, const struct row_setting *setting,
                         struct json_column column)
{
    const struct key *key = &setting->key;
    char what[ENDPOINT_MAX_NAME_BYTES];
    (void)snprintf(what, sizeof what, "settings.%s", key->name);
    const char *text = setting_text(draft, column, key->name);
    if (!text)
        return error_set(draft->error, "%s must be a single value", what);
    if (!text[0])
        return !setting->is_required ||
               error_set(draft->error, "%s is missing; type %s needs it", what, draft->type->name);
    if (!check_size(what, text, ENDPOINT_MAX_SETTING_BYTES, draft->error) ||
        (key->check == valid_url && !check_url(draft, what, text)))
        return false;
    if (key->row_rule && key->row_rule->holds && !key->row_rule->holds(text))
        return error_set(draft->error, "%s must be %s", what, key->row_rule->wanted);

    double number;
    struct error cause;
    if (!valid_line(text, &cause) || !scalar_parse(key, text, &number, &cause))
        return error_set(draft->error, "%s %s", what, cause.text);
    scalar_store(key, text, number, settings_of(draft->stream, key));
    return true;
}

static bool refuse_other_settings(const struct draft *draft)
{
    const struct endpoint_type *type = draft->type;
    struct buf names = {0};
    for (size_t i = 0; i < type->row_setting_count; i++)
        buf_printf(&names, "%s%s", i ? ", " : "", type->row_settings[i].key.name);
    error_set(draft->error, "settings has a key that type %s does not take; it takes %s",
              type->name, names.size ? buf_text(&names) : "none");
    buf_free(&names);
    return false;
}

static bool read_settings(struct draft *draft, struct json_column column)
{
    const struct row_setting *first = draft->type->row_settings;
    const struct row_setting *end = first + draft->type->row_setting_count;
    int known = 0;
    for (const struct row_setting *setting = first; setting < end; setting++)
        known += cJSON_GetObjectItemCaseSensitive(column.object, setting->key.name) != NULL;
    if (known < cJSON_GetArraySize(column.object))
        return refuse_other_settings(draft);

    for (const struct row_setting *setting = first; setting < end; setting++)
        if (!read_setting(draft, setting, column))
            return false;
    return true;
}

static void release_match(void *match)
{
    match_free(match);
}

/* From the text, since cJSON would round a long number. */
static bool read_match(struct draft *draft, struct json_column column)
{
    if (!column.object->child)
        return true;
    struct match *match =
        arena_adopt(draft->arena, match_new(ENDPOINT_MAX_MATCH_VALUES), release_match);
    draft->stream->shaping.endpoint_match = match;
    return match_add_all(match, bytes_of(column.text), draft->error) ||
           error_prefix(draft->error, "%s", column.name);
}

/* A rate above the type's is no error here, since the operator may have lowered the type's. */
static bool read_rate_limit(struct draft *draft, const char *text)
{
    double rate = 0;
    if (text[0] && (!quantity_number(text, &rate) ||
                    (rate != 0 && (rate < ENDPOINT_MIN_RATE || rate > ENDPOINT_MAX_RATE))))
        return error_set(draft->error,
                         "rate_limit must be a number of events a second from %g to %d",
                         ENDPOINT_MIN_RATE, ENDPOINT_MAX_RATE);
    double *limit = &draft->stream->policy.rate_limit;
    if (rate != 0 && (*limit == 0 || rate < *limit))
        *limit = rate;
    return true;
}

static bool sends_single_events(const struct stream_config *stream)
{
    struct framing framing = {0};
    stream->format->frame(&stream->format_settings, &framing);
    buf_free(&framing.prefix);
    buf_free(&framing.separator);
    buf_free(&framing.suffix);
    return framing.single || stream->policy.max_records == 1;
}

/* The digest starts as the type's. The NULs keep ("ab", "c") apart from ("a", "bc"). */
static void extend_digest(struct stream_config *stream, const struct endpoint_row *row)
{
    const char *texts[] = {
        row->tenant,  row->url,      row->secret.exposed,         row->rate_limit,
        row->headers, row->settings, row->secret_headers.exposed, row->match};
    EVP_MD_CTX *context = mem_must(EVP_MD_CTX_new());
    mem_must(EVP_DigestInit(context, EVP_sha256()) ? context : NULL);
    EVP_DigestUpdate(context, stream->digest, sizeof stream->digest);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        EVP_DigestUpdate(context, or_empty(texts[i]), strlen(or_empty(texts[i])) + 1);
    for (size_t i = 0; i < stream->auth.secrets.count; i++) {
        const char *secret = stream->auth.secrets.items[i].exposed;
        EVP_DigestUpdate(context, secret, strlen(secret) + 1);
    }
    EVP_DigestFinal(context, stream->digest, NULL);
    EVP_MD_CTX_free(context);
}

static void release_settings(void *settings)
{
    stream_config_release(settings);
}

/* A copy of the type's settings that shares their texts, and therefore retains them. */
static struct draft start_draft(const struct endpoint_type *type, struct error *error)
{
    const struct stream_config *base = type->settings;
    struct stream_config *stream = stream_config_new();
    struct arena *arena = stream_config_arena(stream);
    arena_adopt(arena, (void *)stream_config_retain(base), release_settings);
    *stream = *base;

    size_t size = base->format->settings_size;
    if (size > 0)
        stream->format_settings.values =
            memcpy(arena_alloc(arena, 1, size), base->format_settings.values, size);
    size = base->output->settings_size;
    if (size > 0)
        stream->output_settings = memcpy(arena_alloc(arena, 1, size), base->output_settings, size);
    stream->shaping.message_settings = stream->output_settings;
    return (struct draft){type, stream, arena, error};
}

const struct stream_config *endpoint_new(const struct endpoint_type *type,
                                         const struct endpoint_row *row, struct error *error)
{
    struct draft draft = start_draft(type, error);
    if (!read_names(&draft, or_empty(row->id), or_empty(row->tenant)) ||
        !read_url(&draft, or_empty(row->url)) || !read_secret(&draft, row) ||
        !read_object(&draft, "headers", row->headers, read_headers) ||
        !read_object(&draft, "secret_headers", row->secret_headers.exposed, read_headers) ||
        !read_object(&draft, "settings", row->settings, read_settings) ||
        !read_object(&draft, "match", row->match, read_match) ||
        !read_rate_limit(&draft, or_empty(row->rate_limit))) {
        stream_config_release(draft.stream);
        return NULL;
    }
    draft.stream->http.refusals_are_failures = sends_single_events(draft.stream);
    extend_digest(draft.stream, row);
    return draft.stream;
}
