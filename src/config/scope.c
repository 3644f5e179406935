#include "config/scope.h"

#include <stdlib.h>

#include "base/prefix.h"

bool scope_has(const struct scope *scope, const struct key *key)
{
    return key->of_stream == scope->of_stream && (key->in_type != IN_TYPE_ONLY || scope->type);
}

struct layers *scope_layers_of(const struct scope *scope, const struct key *key)
{
    return &scope->layers[key - scope->keys->items];
}

const struct node_entry *layers_deciding(struct layers layers)
{
    return layers.own ? layers.own : layers.inherited;
}

struct layers scope_layers(const struct scope *scope, const char *path)
{
    return *scope_layers_of(scope, keys_get(scope->keys, scope->of_stream, path));
}

const struct node_entry *scope_given(const struct scope *scope, const char *path)
{
    return layers_deciding(scope_layers(scope, path));
}

/* Leaves out "http." if the file does: see `also_direct` in base/key.h. */
static const char *as_written(const struct scope *scope, const char *path)
{
    if (!scope->of_stream || !scope->root.own || !starts_with(path, "http."))
        return path;
    const char *direct = path + strlen("http.");
    const char *name =
        arena_printf(&scope->reader->scratch, "%.*s", (int)strcspn(direct, "."), direct);
    return tree_find(scope->root.own->value, name) ? direct : path;
}

const char *scope_label(const struct scope *scope, const char *path)
{
    path = as_written(scope, path);
    if (!scope->name[0])
        return path[0] ? path : "the file";
    return path[0] ? arena_printf(&scope->reader->scratch, "%s.%s", scope->name, path)
                   : scope->name;
}

void scope_digest(struct scope *scope, const char *path, struct bytes value)
{
    if (!scope->digest)
        return;
    EVP_DigestUpdate(scope->digest, path, strlen(path) + 1);
    EVP_DigestUpdate(scope->digest, &value.size, sizeof value.size);
    EVP_DigestUpdate(scope->digest, value.data, value.size);
}

void scope_free(struct scope *scope)
{
    free(scope->layers);
    EVP_MD_CTX_free(scope->digest);
}
