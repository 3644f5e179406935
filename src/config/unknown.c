#include "config/unknown.h"

#include <stdlib.h>

#include "base/spelling.h"

static bool belongs(const struct scope *scope, const struct key *section, const struct key *key)
{
    return scope_has(scope, key) && (key->section == section || (!section && key->also_direct));
}

static bool is_known(const struct scope *scope, const struct key *section, const char *name)
{
    for (size_t i = 0; i < scope->keys->count; i++) {
        const struct key *key = &scope->keys->items[i];
        if (belongs(scope, section, key) && strcmp(key->name, name) == 0)
            return true;
    }
    /* As in a Compose file, top-level x- keys are ignored, so that they can hold anchors. */
    return !scope->of_stream && !section && strncmp(name, "x-", 2) == 0;
}

static bool advise_spelling(const struct scope *scope, const struct key *section, const char *name,
                            size_t max_distance, struct buf *advice)
{
    struct spelling spelling = {.typed = name};
    for (size_t i = 0; i < scope->keys->count; i++)
        if (belongs(scope, section, &scope->keys->items[i]))
            spelling_consider(&spelling, scope->keys->items[i].name);
    if (!spelling.best || spelling.distance > max_distance)
        return false;
    buf_printf(advice, "did you mean \"%s\"?", spelling.best);
    return true;
}

/* Such as "poll" for poll_interval, or "attempts" for max_attempts. */
static bool advise_longer(const struct scope *scope, const struct key *section, const char *name,
                          struct buf *advice)
{
    for (size_t i = 0; i < scope->keys->count && strlen(name) >= 3; i++) {
        const struct key *key = &scope->keys->items[i];
        if (belongs(scope, section, key) && strstr(key->name, name))
            buf_printf(advice, "%s\"%s\"", advice->size ? " or " : "did you mean ", key->name);
    }
    if (advice->size > 0)
        buf_add_char(advice, '?');
    return advice->size > 0;
}

static void add_home(const struct scope *scope, const struct key *key, struct buf *advice)
{
    const char *owner = "";
    if (key->in_type == IN_TYPE_ONLY && !scope->type)
        owner = "endpoints.types.NAME";
    else if (key->of_stream)
        owner = scope->of_stream ? scope->name : "streams.NAME";
    const char *section = key->section ? key->section->path : "";

    if (!owner[0] && !section[0])
        buf_add_text(advice, "at the top of the file, not indented");
    else
        buf_printf(advice, "under %s%s%s", owner, owner[0] && section[0] ? "." : "", section);
}

/* Looks for the key in other sections, first of this scope and then of the other. */
static bool advise_place(const struct scope *scope, const char *name, struct buf *advice)
{
    for (int near = 1; near >= 0 && advice->size == 0; near--) {
        for (size_t i = 0; i < scope->keys->count; i++) {
            const struct key *key = &scope->keys->items[i];
            if ((key->of_stream == scope->of_stream) != near ||
                (strcmp(key->name, name) != 0 && strcmp(key->path, name) != 0))
                continue;
            if (advice->size == 0)
                buf_printf(advice, "\"%s\" belongs ", key->name);
            else
                buf_add_text(advice, " or ");
            add_home(scope, key, advice);
        }
    }
    return advice->size > 0;
}

/* Types are often named after formats, and advise_place would send those to a stream. */
static bool advise_type(const struct key *section, const struct node_entry *entry,
                        struct buf *advice)
{
    if (!section || strcmp(section->path, "endpoints") != 0 || entry->value->kind != NODE_MAP)
        return false;
    buf_add_text(advice, "an endpoint type belongs under endpoints.types");
    return true;
}

static void list_keys(const struct scope *scope, const struct key *section, struct buf *advice)
{
    for (size_t i = 0; i < scope->keys->count; i++) {
        const struct key *key = &scope->keys->items[i];
        bool is_refused = scope->type && key->in_type == IN_TYPE_REFUSED;
        if (belongs(scope, section, key) && (section || !key->of_format) && !is_refused)
            buf_printf(advice, "%s%s", advice->size ? ", " : "the keys here are ", key->name);
    }
    if (advice->size == 0)
        buf_add_text(advice, "it has no settings");
}

static bool refuse(const struct scope *scope, const struct key *section,
                   const struct node_entry *entry)
{
    struct reader *reader = scope->reader;
    const char *name = entry->key;
    const char *within = section ? scope_label(scope, section->path) : scope->name;
    const char *where = within[0] ? arena_printf(&reader->scratch, " in %s", within) : "";

    struct buf advice = {0};
    bool guessed = advise_spelling(scope, section, name, 1, &advice) ||
                   advise_type(section, entry, &advice) || advise_place(scope, name, &advice) ||
                   advise_spelling(scope, section, name, SIZE_MAX, &advice) ||
                   advise_longer(scope, section, name, &advice);
    if (!guessed)
        list_keys(scope, section, &advice);
    arena_adopt(&reader->scratch, buf_text(&advice), free);

    /* In {token:abc} and {password: a,b} what YAML takes for a key is a secret: do not show it. */
    if (!guessed && (entry->value->kind == NODE_BLANK || strchr(name, ':')))
        return reader_fail(reader, entry->place,
                           "unknown key%s; a colon needs a space after it, and inside {...} a "
                           "value with a comma needs quotes; %s",
                           where, advice.data);
    return reader_fail(reader, entry->place, "unknown key \"%s\"%s; %s", reader_show(reader, name),
                       where, advice.data);
}

bool unknown_refuse(const struct scope *scope, const struct key *section, const struct node *map)
{
    for (const struct node_entry *entry = map->first; entry; entry = entry->next)
        if (!is_known(scope, section, entry->key))
            return refuse(scope, section, entry);
    return true;
}
