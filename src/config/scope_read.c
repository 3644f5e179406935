#include "config/scope_read.h"

#include "base/mem.h"
#include "config/output_rules.h"
#include "config/unknown.h"
#include "config/value.h"

static const struct node_entry *child(const struct node_entry *section, const char *name)
{
    return section ? tree_find(section->value, name) : NULL;
}

/* "key:" alone is harmless only as a collection whose entries were all commented out. */
static bool check_blank(const struct scope *scope, const struct key *key, struct place place,
                        bool inherits)
{
    const char *label = scope_label(scope, key->path);
    if (key->never_blank)
        return reader_fail(scope->reader, place, "%s is empty; give it a list, or remove it",
                           label);
    if (inherits)
        return reader_fail(scope->reader, place,
                           "%s has no value; remove it to inherit from defaults, or write null to "
                           "cancel what it inherits",
                           label);
    if (key->if_blank)
        reader_warn(scope->reader, place,
                    "%s has nothing under it, so %s; fill it in, or remove it", label,
                    key->if_blank);
    return key->type == KEY_SECTION || key->type == KEY_CUSTOM || key->type == KEY_PATTERNS ||
           key->type == KEY_TEXTS || key->type == KEY_ROUTE_HEADERS ||
           key->type == KEY_PROPERTIES ||
           reader_fail(scope->reader, place,
                       "%s has no value; give it one (in quotes if it starts with #), or remove it",
                       label);
}

/* A key that is `also_direct` may stand in either place, but not in both. */
static bool find_direct(const struct scope *scope, const struct key *key, struct layers *found)
{
    const struct node_entry *own = child(scope->root.own, key->name);
    if (own && found->own)
        return reader_fail(scope->reader, found->own->place, "%s is also set under %s; remove one",
                           scope_label(scope, key->path), key->section->name);
    if (own)
        found->own = own;
    if (!found->inherited)
        found->inherited = child(scope->root.inherited, key->name);
    return true;
}

/* Works out a key's layers from those of its section. */
static bool descend(const struct scope *scope, const struct key *key)
{
    struct layers above = key->section ? *scope_layers_of(scope, key->section) : scope->root;
    struct layers found = {child(above.own, key->name), child(above.inherited, key->name)};
    if (key->section && key->also_direct && !find_direct(scope, key, &found))
        return false;
    const struct node_entry *own = found.own;
    const struct node_entry *inherited = found.inherited;
    if (output_rules_leave_unused(scope, key)) {
        if (own && node_has_value(own->value))
            return output_rules_refuse_key(scope, key, own->place);
        own = inherited = NULL;
    }
    if (inherited && !node_has_value(inherited->value))
        inherited = NULL;
    if (scope->type && key->in_type != IN_TYPE_AS_IN_STREAM)
        inherited = NULL;
    if (scope->type && key->in_type == IN_TYPE_REFUSED && own && own->value->kind != NODE_NULL)
        return reader_fail(scope->reader, own->place,
                           "%s cannot be set, since each endpoint has its own in its row of the "
                           "table endpoints; remove it",
                           scope_label(scope, key->path));

    if (own && own->value->kind == NODE_BLANK && !check_blank(scope, key, own->place, inherited))
        return false;
    if (own && !node_has_value(own->value))
        own = inherited = NULL;
    *scope_layers_of(scope, key) = (struct layers){own, own && key->whole ? NULL : inherited};
    return true;
}

/* Only the scope's own entry is checked; stream_check_defaults has checked the inherited one. */
static bool check_section(const struct scope *scope, const struct key *section,
                          const struct node_entry *own)
{
    if (!own || !node_has_value(own->value))
        return true;
    return value_expect(scope, section ? section->path : "", own->value, NODE_MAP) &&
           unknown_refuse(scope, section, own->value);
}

static bool read_key(struct scope *scope, const struct key *key)
{
    if (!descend(scope, key))
        return false;
    struct layers layers = *scope_layers_of(scope, key);
    if (key->type == KEY_SECTION)
        return check_section(scope, key, layers.own);
    if (key->type == KEY_CUSTOM || key->type == KEY_PROPERTIES || key->place)
        return true;
    const struct node_entry *given = layers_deciding(layers);
    if (!value_read(scope, key, given ? given->value : NULL))
        return false;
    return !key->picks_output || key->in_type != IN_TYPE_ONLY ||
           output_rules_settle_schemes(scope, scope->target);
}

bool scope_read(struct scope *scope)
{
    scope->layers = mem_alloc(scope->keys->count, sizeof *scope->layers);
    if (!check_section(scope, NULL, scope->root.own))
        return false;
    for (size_t i = 0; i < scope->keys->count; i++) {
        const struct key *key = &scope->keys->items[i];
        if (scope_has(scope, key) && !read_key(scope, key))
            return false;
    }
    return true;
}
