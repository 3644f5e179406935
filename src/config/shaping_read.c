#include "config/shaping_read.h"

#include <assert.h>
#include <strings.h>

#include "base/mem.h"
#include "base/prefix.h"
#include "config/collections.h"
#include "config/json_value.h"
#include "config/limits.h"
#include "config/near_miss.h"
#include "config/valid.h"
#include "config/value.h"

/* `filter.match` */

static void release_match(void *match)
{
    match_free(match);
}

/* A command that leaves a reference unresolved sends nothing, so it can do without the condition.
 */
static bool read_condition(struct scope *scope, const struct node_entry *entry, struct match *match)
{
    const struct key *key = keys_get(scope->keys, true, "filter.match");
    scope_digest(scope, key->path, bytes_of(entry->key));
    struct buf json = {0};
    struct error cause;
    bool unresolved = false;
    bool ok =
        json_value_read(scope, key, entry->value, &json, &unresolved) &&
        (match_add(match, entry->key, unresolved ? BYTES("null") : buf_bytes(&json), &cause) ||
         reader_fail(scope->reader, entry->place, "%s: %s", scope_label(scope, key->path),
                     cause.text));
    buf_free(&json);

    const char *oddity = near_miss_path(entry->key);
    if (ok && oddity && scope_layers(scope, key->path).own)
        reader_warn(scope->reader, entry->place, "a path in %s %s", scope_label(scope, key->path),
                    oddity);
    return ok;
}

static bool read_match(struct scope *scope, struct shaping *shaping)
{
    const struct node_entry *given = scope_given(scope, "filter.match");
    if (!given)
        return true;
    if (!value_expect(scope, "filter.match", given->value, NODE_MAP))
        return false;
    struct match *match = arena_adopt(scope->kept, match_new(CONFIG_MAX_ITEMS), release_match);
    for (const struct node_entry *entry = given->value->first; entry; entry = entry->next)
        if (!read_condition(scope, entry, match))
            return false;
    shaping->match = match;
    return true;
}

/* `template` */

static void release_json_template(void *json)
{
    json_template_free(json);
}

static bool check_format(const struct scope *scope, const struct stream_config *stream)
{
    const struct node_entry *format = scope_given(scope, "format");
    if (!stream->name || stream->format->takes_template || value_unresolved(format->value))
        return true;
    bool inherited = !scope_layers(scope, "template").own;
    return reader_fail(scope->reader, (inherited ? format : scope_given(scope, "template"))->place,
                       "%s is not for format %s, whose fields are fixed; %s",
                       scope_label(scope, "template"), stream->format->name,
                       inherited ? "write template: null to cancel the one in defaults"
                                 : "remove it, or use a format such as ndjson");
}

static bool read_template(struct scope *scope, struct stream_config *stream)
{
    const struct node_entry *given = scope_given(scope, "template");
    if (!given)
        return true;
    struct json_template *json =
        arena_adopt(scope->kept, json_template_new(), release_json_template);
    stream->shaping.record = json;
    return check_format(scope, stream) &&
           json_value_read_template(scope, keys_get(scope->keys, true, "template"), given->value,
                                    json);
}

/* Keys with a place */

static void release_text_template(void *text)
{
    text_template_free(text);
}

static bool add_rule(struct scope *scope, struct routing *routing, const struct key *key,
                     const char *text, struct error *cause)
{
    struct text_template *compiled = text_template_new(text, key->place, cause);
    if (!compiled)
        return false;
    struct route_rule *rules = arena_alloc(scope->kept, routing->count + 1, sizeof *rules);
    if (routing->count > 0)
        memcpy(rules, routing->rules, routing->count * sizeof *rules);
    rules[routing->count++] = (struct route_rule){
        .name = arena_strdup(scope->kept, key->name),
        .label = arena_strdup(scope->kept, key->path),
        .is_header = key->type == KEY_ROUTE_HEADERS,
        .text = arena_adopt(scope->kept, compiled, release_text_template),
    };
    routing->rules = rules;
    return true;
}

static bool read_rule(struct scope *scope, struct routing *routing, const struct key *key,
                      struct node *node)
{
    const char *text = NULL;
    struct error cause;
    return value_placeholders(scope, key, node, &text) &&
           (!text || add_rule(scope, routing, key, text, &cause) ||
            value_refuse_text(scope, key->path, node, &cause));
}

/* Why an event may have no say in this header of a request; NULL if it may. */
static const char *why_reserved(const struct stream_config *stream, const char *name)
{
    static const char *const names[] = {
        "Connection", "Content-Encoding", "Content-Length",    "Expect", "Host",
        "TE",         "Trailer",          "Transfer-Encoding", "Upgrade"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcasecmp(name, names[i]) == 0)
            return "it decides where or how a request is sent";
    if (strcasecmp(name, "Authorization") == 0 || strcasecmp(name, "Proxy-Authorization") == 0)
        return "a credential belongs in auth or http.headers, where it is kept secret";

    const char *prefix = stream->auth.header_prefix;
    bool is_signed = stream->auth.type == AUTH_HMAC && starts_with_ignoring_case(name, prefix) &&
                     (starts_with_ignoring_case(name + strlen(prefix), "-Signature") ||
                      strcasecmp(name + strlen(prefix), "-Timestamp") == 0);
    if (is_signed || starts_with_ignoring_case(name, "webhook-"))
        return "it identifies or signs the request";
    for (size_t i = 0; i < stream->http.header_count; i++)
        if (strcasecmp(name, stream->http.headers[i].name) == 0)
            return "http.headers sets it too";
    return NULL;
}

static bool check_header_name(const struct scope *scope, const struct key *key,
                              const struct node_entry *entry)
{
    struct error cause;
    if (!valid_header_name(entry->key, &cause))
        return reader_fail(scope->reader, entry->place, "a key of %s %s",
                           scope_label(scope, key->path), cause.text);
    const char *why = NULL;
    if (key->place == &place_http_header)
        why = why_reserved(scope->target, entry->key);
    else if (key->place->why_reserved)
        why = key->place->why_reserved(entry->key);
    return !why || reader_fail(scope->reader, entry->place, "%s cannot set %s: %s",
                               scope_label(scope, key->path), entry->key, why);
}

static bool read_headers(struct scope *scope, struct routing *routing, const struct key *key)
{
    struct members headers;
    if (!collections_merge(scope, key->path, &headers))
        return false;
    if (headers.count > CONFIG_MAX_ROUTE_HEADERS)
        return reader_fail(scope->reader, scope_given(scope, key->path)->place,
                           "%s has %zu entries; the limit is %d", scope_label(scope, key->path),
                           headers.count, CONFIG_MAX_ROUTE_HEADERS);
    for (size_t i = 0; i < headers.count; i++) {
        const struct node_entry *entry = headers.items[i].entry;
        if (!check_header_name(scope, key, entry))
            return false;
        struct key header = *key;
        header.name = entry->key;
        header.path = arena_printf(&scope->reader->scratch, "%s.%s", key->path, entry->key);
        if (!read_rule(scope, routing, &header, entry->value))
            return false;
    }
    return true;
}

static bool read_route_key(struct scope *scope, struct routing *routing, const struct key *key)
{
    if (key->type == KEY_ROUTE_HEADERS)
        return read_headers(scope, routing, key);
    const struct node_entry *given = scope_given(scope, key->path);
    if (given)
        return read_rule(scope, routing, key, given->value);
    const struct stream_config *stream = scope->target;
    if (key->is_required && stream->name)
        return reader_fail(scope->reader, scope->root.own->place, "%s is missing; %s needs it",
                           scope_label(scope, key->path), key->section->name);
    return !key->fallback[0] ||
           add_rule(scope, routing, key, key->fallback, scope->reader->error) ||
           error_prefix(scope->reader->error, "the default of %s", key->path);
}

/* `defaults` has no format or output of its own, so all its keys are checked. */
static bool applies(const struct key *key, const struct stream_config *stream)
{
    assert(key->of_format || key->of_output);
    return !stream->name || strcmp(key->section->name, key->of_format ? stream->format->name
                                                                      : stream->output->name) == 0;
}

bool shaping_read(struct scope *scope, struct stream_config *stream)
{
    const struct key *end = scope->keys->items + scope->keys->count;
    for (const struct key *key = scope->keys->items; key < end; key++)
        if (key->place && applies(key, stream) &&
            !read_route_key(scope, &stream->shaping.routing, key))
            return false;
    return read_match(scope, &stream->shaping) && read_template(scope, stream);
}
