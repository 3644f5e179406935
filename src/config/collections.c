#include "config/collections.h"

#include <stdlib.h>
#include <strings.h>

#include "base/mem.h"
#include "config/near_miss.h"
#include "config/valid.h"
#include "config/value.h"

/* By name, and of one name the stream's own first, in the order of the file. */
static int compare_members(const void *left, const void *right)
{
    const struct member *a = left;
    const struct member *b = right;
    int order = strcasecmp(a->entry->key, b->entry->key);
    if (order == 0)
        order = a->inherited - b->inherited;
    return order ? order : (int)a->entry->place.line - (int)b->entry->place.line;
}

static size_t size_of(const struct node_entry *map)
{
    return map ? map->value->count : 0;
}

static void gather(struct members *members, const struct node_entry *map, bool inherited)
{
    for (const struct node_entry *entry = map ? map->value->first : NULL; entry;
         entry = entry->next)
        members->items[members->count++] = (struct member){entry, inherited};
}

static const char *path_of(const struct scope *scope, const char *path,
                           const struct node_entry *entry)
{
    return arena_printf(&scope->reader->scratch, "%s.%s", path,
                        reader_show(scope->reader, entry->key));
}

bool collections_merge(struct scope *scope, const char *path, struct members *merged)
{
    struct layers layers = scope_layers(scope, path);
    if (layers.own && !value_expect(scope, path, layers.own->value, NODE_MAP))
        return false;
    struct members all = {.items = arena_alloc(&scope->reader->scratch,
                                               size_of(layers.own) + size_of(layers.inherited),
                                               sizeof *all.items)};
    gather(&all, layers.own, false);
    gather(&all, layers.inherited, true);
    qsort(all.items, all.count, sizeof *all.items, compare_members);

    *merged = (struct members){.items = all.items};
    struct member previous = {0};
    for (size_t i = 0; i < all.count; previous = all.items[i++]) {
        struct member member = all.items[i];
        const struct node_entry *entry = member.entry;
        if (!reader_charge(scope->reader, entry->place, strlen(entry->key)))
            return false;
        bool overridden = previous.entry && strcasecmp(previous.entry->key, entry->key) == 0;
        if (overridden && previous.inherited == member.inherited)
            return reader_fail(scope->reader, entry->place,
                               "%s repeats line %zu, since letter case does not count; remove one",
                               scope_label(scope, path_of(scope, path, entry)),
                               previous.entry->place.line);
        if (!overridden && entry->value->kind != NODE_NULL) {
            merged->items[merged->count++] = member;
            scope_digest(scope, path, bytes_of(entry->key));
        }
    }
    return true;
}

static bool check_header_name(const struct scope *scope, const struct node_entry *entry)
{
    static const char *const reserved[] = {"Content-Length", "Content-Encoding",
                                           "Transfer-Encoding", "Expect", "Upgrade"};
    struct error cause;
    if (!valid_header_name(entry->key, &cause))
        return reader_fail(scope->reader, entry->place, "a key of %s %s",
                           scope_label(scope, "http.headers"), cause.text);
    /* The header is not named: in {X-Key: a,b} YAML takes b, the rest of a secret, for a name. */
    if (entry->value->kind == NODE_BLANK)
        return reader_fail(scope->reader, entry->place,
                           "a header in %s has no value; write null to cancel an inherited one, "
                           "and inside {...} quote a value with a comma",
                           scope_label(scope, "http.headers"));
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        if (strcasecmp(entry->key, reserved[i]) == 0)
            return reader_fail(scope->reader, entry->place,
                               "%s cannot set %s, which depends on how the body is sent; remove it",
                               scope_label(scope, "http.headers"), reserved[i]);
    return true;
}

/* The key of a collection, under the name of one of its members. */
static struct key member_key(const struct scope *scope, const char *path,
                             const struct node_entry *entry)
{
    struct key key = *keys_get(scope->keys, true, path);
    key.path = path_of(scope, path, entry);
    return key;
}

static bool read_header(struct scope *scope, const struct node_entry *entry,
                        struct header_config *header)
{
    struct key key = member_key(scope, "http.headers", entry);
    const char *value = NULL;
    if (!check_header_name(scope, entry) || !value_text(scope, &key, entry->value, &value))
        return false;
    if (value && !value[strspn(value, " \t")])
        return reader_fail(scope->reader, entry->value->place,
                           "%s is empty; give it a value, or remove it",
                           scope_label(scope, key.path));
    header->name = arena_strdup(scope->kept, entry->key);
    header->value.exposed = value ? arena_strdup(scope->kept, value) : "";
    return true;
}

bool collections_read_headers(struct scope *scope, struct http_config *http)
{
    struct members headers;
    if (!collections_merge(scope, "http.headers", &headers))
        return false;
    http->headers = arena_alloc(scope->kept, headers.count, sizeof *http->headers);
    http->header_count = headers.count;
    for (size_t i = 0; i < headers.count; i++)
        if (!read_header(scope, headers.items[i].entry, &http->headers[i]))
            return false;
    return true;
}

static bool read_form_field(struct scope *scope, const struct node_entry *entry,
                            struct header_config *field)
{
    static const char *const own_keys[] = {"client_id", "client_secret", "scope", "audience"};
    /* The field is not named: in {key: a,b} YAML takes b, the rest of a secret, for a name. */
    if (entry->value->kind == NODE_BLANK || !entry->key[0])
        return reader_fail(scope->reader, entry->place,
                           "a field in %s has no name or no value; inside {...} quote a value "
                           "with a comma",
                           scope_label(scope, "auth.form"));
    struct key key = member_key(scope, "auth.form", entry);
    for (size_t i = 0; i < COUNT_OF(own_keys); i++)
        if (strcmp(entry->key, own_keys[i]) == 0)
            return reader_fail(scope->reader, entry->place, "%s has a key of its own; set auth.%s",
                               scope_label(scope, key.path), own_keys[i]);
    const char *value = NULL;
    if (!value_text(scope, &key, entry->value, &value))
        return false;
    field->name = arena_strdup(scope->kept, entry->key);
    field->value.exposed = value ? arena_strdup(scope->kept, value) : "";
    return true;
}

bool collections_read_form(struct scope *scope, struct auth_config *auth)
{
    struct members fields;
    if (!collections_merge(scope, "auth.form", &fields))
        return false;
    auth->form = arena_alloc(scope->kept, fields.count, sizeof *auth->form);
    auth->form_count = fields.count;
    for (size_t i = 0; i < fields.count; i++)
        if (!read_form_field(scope, fields.items[i].entry, &auth->form[i]))
            return false;
    return true;
}

static bool read_property(struct scope *scope, const struct key *key,
                          const struct node_entry *entry, struct header_config *property)
{
    /* The property is not named: in {key: a,b} YAML takes b, the rest of a secret, for a name. */
    if (entry->value->kind == NODE_BLANK)
        return reader_fail(scope->reader, entry->place,
                           "an entry of %s has no value; inside {...} quote a value with a comma",
                           scope_label(scope, key->path));
    struct key member = member_key(scope, key->path, entry);
    const char *value = NULL;
    struct error cause;
    if (!value_text(scope, &member, entry->value, &value))
        return false;
    if (value && !key->check_property(entry->key, value, &cause))
        return reader_fail(scope->reader, entry->place, "%s %s", scope_label(scope, member.path),
                           cause.text);
    property->name = arena_strdup(scope->kept, entry->key);
    property->value.exposed = value ? arena_strdup(scope->kept, value) : "";
    return true;
}

static bool read_properties(struct scope *scope, const struct key *key, struct property_list *list)
{
    struct members members;
    if (!collections_merge(scope, key->path, &members))
        return false;
    list->items = arena_alloc(scope->kept, members.count, sizeof *list->items);
    list->count = members.count;
    for (size_t i = 0; i < members.count; i++)
        if (!read_property(scope, key, members.items[i].entry, &list->items[i]))
            return false;
    return true;
}

bool collections_read_properties(struct scope *scope, struct stream_config *stream)
{
    const struct key *end = scope->keys->items + scope->keys->count;
    for (const struct key *key = scope->keys->items; key < end; key++) {
        if (key->type != KEY_PROPERTIES)
            continue;
        /* `defaults` has no output, so its properties are only checked. */
        struct property_list unused, *list = &unused;
        if (stream->name && strcmp(key->section->name, stream->output->name) != 0)
            continue;
        if (stream->name) {
            if (!stream->output_settings)
                stream->output_settings =
                    arena_alloc(scope->kept, 1, stream->output->settings_size);
            list = (void *)((char *)stream->output_settings + key->offset);
        }
        if (!read_properties(scope, key, list))
            return false;
    }
    return true;
}

static void warn_of_odd_path(const struct scope *scope, const char *list, struct place place,
                             const char *path)
{
    const char *cause =
        strstr(path, "${") ? "holds a ${...} that is not filled in" : near_miss_path(path);
    if (cause)
        reader_warn(scope->reader, place, "a path in %s %s", scope_label(scope, list), cause);
}

static bool read_keep(struct scope *scope, const struct node *list, struct redaction *redaction)
{
    if (!value_expect(scope, "keep", list, NODE_LIST))
        return false;
    redaction_keep_only(redaction);
    scope_digest(scope, "keep", BYTES(""));

    const struct key *key = keys_get(scope->keys, true, "keep");
    for (const struct node_entry *item = list->first; item; item = item->next) {
        const char *path = NULL;
        struct error cause;
        if (!value_text(scope, key, item->value, &path))
            return false;
        if (path && !redaction_add_keep(redaction, path, &cause))
            return value_refuse(scope, "keep", item->value, &cause);
        if (path && scope_layers(scope, "keep").own)
            warn_of_odd_path(scope, "keep", item->place, path);
    }
    return true;
}

static bool read_rule(struct scope *scope, const struct node_entry *rule,
                      struct redaction *redaction, int *action)
{
    struct key key = member_key(scope, "redact", rule);
    if (rule->value->kind != NODE_SCALAR)
        return reader_fail(scope->reader, rule->place,
                           "%s must be mask, hash or drop, or null to cancel an inherited rule; "
                           "write a whole path as one key, such as payload.card.number: mask",
                           scope_label(scope, key.path));
    struct error cause;
    return value_choice(scope, &key, rule->value, action) &&
           (redaction_add_rule(redaction, rule->key, (enum redact_action)(*action), &cause) ||
            reader_fail(scope->reader, rule->place, "%s: %s", scope_label(scope, "redact"),
                        cause.text));
}

static void release_redaction(void *redaction)
{
    redaction_free(redaction);
}

bool collections_read_redaction(struct scope *scope, struct stream_config *stream)
{
    const struct node_entry *keep = scope_given(scope, "keep");
    struct members rules;
    if (!collections_merge(scope, "redact", &rules))
        return false;
    if (!keep && rules.count == 0)
        return true;

    stream->redaction =
        arena_adopt(scope->kept, redaction_new(stream->redact_key), release_redaction);
    if (keep && !read_keep(scope, keep->value, stream->redaction))
        return false;

    const struct node_entry *hashed = NULL;
    for (size_t i = 0; i < rules.count; i++) {
        int action = REDACT_DROP;
        if (!read_rule(scope, rules.items[i].entry, stream->redaction, &action))
            return false;
        if (!rules.items[i].inherited)
            warn_of_odd_path(scope, "redact", rules.items[i].entry->place,
                             rules.items[i].entry->key);
        if (action == REDACT_HASH && !hashed)
            hashed = rules.items[i].entry;
    }

    const struct node_entry *key = scope_given(scope, "redact_key");
    bool keyed = secret_is_set(stream->redact_key) || (key && value_unresolved(key->value));
    if (hashed && !keyed && stream->name)
        reader_warn(scope->reader, hashed->place,
                    "%s hashes without a redact_key, so short values such as addresses can be "
                    "guessed from their hashes; set one",
                    scope->name);
    return true;
}
