#include "config/type_read.h"

#include <ctype.h>
#include <strings.h>

#include "config/credentials.h"
#include "config/stream.h"
#include "config/valid.h"
#include "config/value.h"

/* Whether the type may leave a key to its rows: one of its format, or one that is marked so. */
static bool is_for_rows(const struct key *key, const struct stream_config *settings)
{
    if (key->of_format)
        return key->section && !key->place &&
               strcmp(key->section->name, settings->format->name) == 0;
    if (key->of_output)
        return key->row_may_set && strcmp(key->section->name, settings->output->name) == 0;
    return key->row_may_set && output_kind_uses(settings->output, key->path) &&
           (!key->auth_takes || key->auth_takes & (1U << settings->auth.type));
}

static bool check_row_setting(const struct scope *scope, const struct node_entry *item)
{
    const struct key *end = scope->keys->items + scope->keys->count;
    struct buf names = {0};
    bool found = false;
    for (const struct key *key = scope->keys->items; key < end; key++) {
        if (is_for_rows(key, scope->type->settings)) {
            found |= strcmp(key->name, item->value->expanded) == 0;
            buf_printf(&names, "%s%s", names.size ? ", " : "", key->name);
        }
    }
    if (!found)
        reader_fail(scope->reader, item->place,
                    "%s cannot hold \"%s\"; with this format and auth, a row can set %s",
                    scope_label(scope, "row_settings"),
                    reader_show(scope->reader, item->value->text), buf_text(&names));
    buf_free(&names);
    return found;
}

/* Copies the key, since the table of keys lasts only while the file is read. */
static struct row_setting keep_row_setting(const struct scope *scope, const struct key *key,
                                           bool is_required)
{
    struct row_setting setting = {*key, is_required};
    setting.key.path = setting.key.name = arena_strdup(scope->kept, key->name);
    setting.key.section = NULL;
    return setting;
}

/* Rows may set what `row_settings` lists, and must set what `auth` needs and the type lacks. */
static bool read_row_settings(const struct scope *scope, struct endpoint_type *type)
{
    const struct node_entry *list = scope_given(scope, "row_settings");
    for (const struct node_entry *item = list ? list->value->first : NULL; item; item = item->next)
        if (!check_row_setting(scope, item))
            return false;

    const struct key *end = scope->keys->items + scope->keys->count;
    size_t room = 0;
    for (const struct key *key = scope->keys->items; key < end; key++)
        room += is_for_rows(key, type->settings);
    type->row_settings = arena_alloc(scope->kept, room, sizeof *type->row_settings);
    for (const struct key *key = scope->keys->items; key < end; key++) {
        if (!is_for_rows(key, type->settings))
            continue;
        bool is_required =
            (key->auth_requires || key->row_must_set) && !scope_given(scope, key->path);
        if (is_required || text_list_has_ignoring_case(type->row_setting_names, key->name))
            type->row_settings[type->row_setting_count++] =
                keep_row_setting(scope, key, is_required);
    }
    return true;
}

static void add_in_lower_case(struct text_list *list, char *name)
{
    for (char *c = name; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    list->items[list->count++] = name;
}

static struct text_list copy_with_room(struct arena *arena, const char *const *texts, size_t count,
                                       size_t extra)
{
    const char **items = arena_alloc(arena, count + extra, sizeof *items);
    return (struct text_list){memcpy(items, texts, count * sizeof *items), count};
}

/* What frames, routes, identifies or signs a request, and whatever the operator has set. */
static void reserve_headers(struct arena *arena, struct endpoint_type *type)
{
    static const char *const names[] = {"connection",
                                        "expect",
                                        "host",
                                        "http2-settings",
                                        "keep-alive",
                                        "te",
                                        "trailer",
                                        "upgrade",
                                        "user-agent",
                                        "transfer-encoding",
                                        "x-splunk-request-channel"};
    static const char *const prefixes[] = {"content-", "proxy-", "webhook-"};
    const struct auth_config *auth = &type->settings->auth;
    const struct http_config *http = &type->settings->http;

    struct text_list *reserved = &type->reserved_headers;
    const struct routing *routing = &type->settings->shaping.routing;
    *reserved =
        copy_with_room(arena, names, COUNT_OF(names), 2 + http->header_count + routing->count);
    if (credentials_send_authorization(auth->type))
        reserved->items[reserved->count++] = "authorization";
    for (size_t i = 0; i < http->header_count; i++)
        add_in_lower_case(reserved, arena_strdup(arena, http->headers[i].name));
    for (size_t i = 0; i < routing->count; i++)
        if (routing->rules[i].is_header)
            add_in_lower_case(reserved, arena_strdup(arena, routing->rules[i].name));

    type->reserved_header_prefixes = copy_with_room(arena, prefixes, COUNT_OF(prefixes), 1);
    if (auth->type != AUTH_HMAC)
        return;
    /* Not the prefix alone: it may be the operator's "X-Acme", which rows have other uses for. */
    add_in_lower_case(&type->reserved_header_prefixes,
                      arena_printf(arena, "%s-signature", auth->header_prefix));
    add_in_lower_case(reserved, arena_printf(arena, "%s-timestamp", auth->header_prefix));
}

static struct address_ranges keep_ranges(struct scope *scope, const char *name,
                                         struct address_ranges ranges)
{
    struct bytes bytes = {(const char *)ranges.items, ranges.count * sizeof *ranges.items};
    scope_digest(scope, name, bytes);
    ranges.items = (const struct address_range *)arena_copy(scope->kept, bytes).data;
    return ranges;
}

/* With such a proxy libcurl would look up a tenant's name, on a thread that nothing can stop. */
static bool resolves_here(struct secret proxy)
{
    size_t size = strlen("socks5://");
    return strncasecmp(proxy.exposed, "socks5://", size) == 0 ||
           strncasecmp(proxy.exposed, "socks4://", size) == 0;
}

/* Through a proxy, the guard would see only the proxy's address and never the endpoint's. */
static bool choose_guard(struct scope *scope, struct stream_config *settings,
                         const struct address_guard *guard)
{
    const struct node_entry *proxy = scope_given(scope, "http.proxy");
    bool has_proxy = secret_is_set(settings->http.proxy);
    bool may_have_proxy = has_proxy || (proxy && value_unresolved(proxy->value));
    if (may_have_proxy && !scope->type->proxy_guards)
        return reader_fail(scope->reader, proxy->place,
                           "%s hides endpoints' addresses from the address guard; if the proxy "
                           "itself refuses private addresses, say so with proxy_guards: true",
                           scope_label(scope, "http.proxy"));
    if (!may_have_proxy && scope->type->proxy_guards)
        reader_warn(scope->reader, scope_given(scope, "proxy_guards")->place,
                    "%s has no effect, since the type has no http.proxy and takes none from "
                    "defaults",
                    scope_label(scope, "proxy_guards"));
    if (has_proxy && resolves_here(settings->http.proxy))
        return reader_fail(scope->reader, proxy->place,
                           "%s must resolve endpoints' names itself; use socks5h:// or socks4a://",
                           scope_label(scope, "http.proxy"));
    if (has_proxy)
        return true;

    struct address_guard *kept = arena_alloc(scope->kept, 1, sizeof *kept);
    kept->allow = keep_ranges(scope, "allow_networks", guard->allow);
    kept->deny = keep_ranges(scope, "deny_networks", guard->deny);
    settings->guard = kept;
    return true;
}

/*
 * Sealing goes by what the store lists and holds. A customer's server could have the operator's key
 * sign what it likes, and keep the relay reading without end.
 */
static bool refuse_signing_key(struct scope *scope)
{
    const struct node_entry *key = scope_given(scope, "archive.signing_key");
    return !key || reader_fail(scope->reader, key->place,
                               "%s cannot be set, since whoever owns the bucket would decide what "
                               "the key signs; give that bucket a stream with a key of its own",
                               scope_label(scope, "archive.signing_key"));
}

static bool apply_rules(struct scope *scope, struct stream_config *settings,
                        const struct address_guard *guard)
{
    if (!read_row_settings(scope, scope->type) || !choose_guard(scope, settings, guard) ||
        !refuse_signing_key(scope))
        return false;
    reserve_headers(scope->kept, scope->type);
    if (!scope_given(scope, "attempts.log")) {
        settings->attempts.log = ATTEMPTS_ALL;
        scope_digest(scope, "attempts.log", BYTES("all"));
    }
    scope_digest(scope, "type", bytes_of(settings->name));
    return true;
}

static bool check_name(struct reader *reader, const struct keys *keys,
                       const struct node_entry *entry)
{
    struct error cause;
    if (!valid_stream_name(entry->key, &cause))
        return reader_fail(reader, entry->place, "the type name \"%s\" %s",
                           reader_show(reader, entry->key), cause.text);
    if (entry->value->kind == NODE_SCALAR && keys_find(keys, true, entry->key))
        return reader_fail(reader, entry->place,
                           "\"%s\" stands where a type's name should; indent it under one",
                           entry->key);
    /* A type's keys that slipped to the left would leave it without its filter or redaction. */
    if (entry->value->kind == NODE_BLANK)
        return reader_fail(reader, entry->place,
                           "endpoints.types.%s has nothing under it; indent its keys, or write {} "
                           "for a type with every default",
                           entry->key);
    return true;
}

const struct endpoint_type *type_read(struct reader *reader, const struct keys *keys,
                                      const struct node_entry *entry,
                                      const struct node_entry *defaults,
                                      const struct address_guard *guard)
{
    if (!check_name(reader, keys, entry))
        return NULL;
    struct stream_config *settings = stream_config_new();
    struct arena *arena = stream_config_arena(settings);
    struct endpoint_type *type = arena_alloc(arena, 1, sizeof *type);
    type->name = settings->name = arena_strdup(arena, entry->key);
    type->settings = settings;
    settings->type = type;

    struct scope scope = {
        .reader = reader,
        .keys = keys,
        .name = arena_printf(&reader->scratch, "endpoints.types.%s", entry->key),
        .type = type,
        .root = {entry, defaults},
    };
    bool ok = stream_read_scope(&scope, settings) && apply_rules(&scope, settings, guard);
    return stream_finish(&scope, settings, ok) ? type : NULL;
}
