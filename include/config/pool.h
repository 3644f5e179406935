/* Things that are released together. A zeroed pool is empty and ready. */
#pragma once

#include <stddef.h>

struct pool {
    struct pool_item *items;
    size_t count, capacity;
};

/* Takes over `thing`, which `release` will end, and returns it. */
void *pool_adopt(struct pool *pool, void *thing, void (*release)(void *));

/* Zeroed room for `count` items. */
void *pool_alloc(struct pool *pool, size_t count, size_t size);
char *pool_printf(struct pool *pool, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Releases everything, the newest first. */
void pool_free(struct pool *pool);
