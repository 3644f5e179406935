#include "output/archive/object_name.h"

#include <stdlib.h>

#include "base/mem.h"

enum {
    TIME_SIZE = sizeof "YYYY/MM/DD/HH/YYYYMMDDThhmmss.mmmZ" - 1
};

static void add_stem(struct buf *out, const struct object_name *name)
{
    notation_add_time(out, name->written_at_ms, TIME_IN_KEY);
    buf_add_char(out, '-');
    notation_add_sha256(out, &name->hash);
}

struct object_name object_name_make(int64_t now_ms, struct bytes content,
                                    const struct ed25519_private *key)
{
    struct object_name name = {now_ms, sha256_of(content), .is_signed = key != NULL};
    if (key) {
        struct buf stem = {0};
        add_stem(&stem, &name);
        name.signature = ed25519_sign(key, buf_bytes(&stem));
        buf_free(&stem);
    }
    return name;
}

void object_name_add_key(struct buf *out, const struct object_name *name)
{
    add_stem(out, name);
    if (name->is_signed) {
        buf_add_char(out, '-');
        notation_add_base64(out, &name->signature, sizeof name->signature, BASE64_IN_KEY);
    }
    buf_add_text(out, OBJECT_SUFFIX);
}

bool object_name_parse(struct bytes key, struct object_name *name)
{
    *name = (struct object_name){0};
    if (!bytes_end_with(key, BYTES(OBJECT_SUFFIX)))
        return false;
    key.size -= strlen(OBJECT_SUFFIX);
    if (!notation_parse_time(notation_take(&key, TIME_SIZE), &name->written_at_ms, TIME_IN_KEY) ||
        !notation_skip(&key, "-") ||
        !notation_parse_sha256(notation_take(&key, SHA256_HEX_SIZE), &name->hash))
        return false;
    name->is_signed = notation_skip(&key, "-");
    return name->is_signed
               ? notation_parse_base64(key, &name->signature, sizeof name->signature, BASE64_IN_KEY)
               : key.size == 0;
}

bool object_name_is_signed_by(const struct object_name *name, const struct ed25519_public *key)
{
    struct buf stem = {0};
    add_stem(&stem, name);
    bool is_valid = name->is_signed && ed25519_verify(key, buf_bytes(&stem), &name->signature);
    buf_free(&stem);
    return is_valid;
}

void object_names_add(struct object_names *names, const struct object_name *name)
{
    if (names->count == names->capacity) {
        names->capacity = 2 * names->capacity + 4;
        names->items = mem_resize(names->items, names->capacity, sizeof *names->items);
    }
    names->items[names->count++] = *name;
}

void object_names_add_all(struct object_names *names, const struct object_names *more)
{
    for (size_t i = 0; i < more->count; i++)
        object_names_add(names, &more->items[i]);
}

void object_names_free(struct object_names *names)
{
    free(names->items);
    *names = (struct object_names){0};
}

static int compare(const void *first, const void *second)
{
    const struct object_name *a = first, *b = second;
    if (a->written_at_ms != b->written_at_ms)
        return a->written_at_ms < b->written_at_ms ? -1 : 1;
    int order = memcmp(a->hash.bytes, b->hash.bytes, sizeof a->hash.bytes);
    if (order == 0)
        order = a->is_signed - b->is_signed;
    return order ? order : memcmp(a->signature.bytes, b->signature.bytes, sizeof a->signature);
}

void object_names_sort(struct object_names *names)
{
    if (names->count == 0)
        return;
    qsort(names->items, names->count, sizeof *names->items, compare);
    size_t kept = 1;
    for (size_t i = 1; i < names->count; i++)
        if (compare(&names->items[kept - 1], &names->items[i]) != 0)
            names->items[kept++] = names->items[i];
    names->count = kept;
}

bool object_names_has(const struct object_names *names, const struct object_name *name)
{
    return names->count > 0 && bsearch(name, names->items, names->count, sizeof *name, compare);
}

void object_names_drop_before(struct object_names *names, int64_t ms)
{
    struct object_names kept = {0};
    for (size_t i = 0; i < names->count; i++)
        if (names->items[i].written_at_ms >= ms)
            object_names_add(&kept, &names->items[i]);
    object_names_free(names);
    *names = kept;
}
