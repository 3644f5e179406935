#include "config/pool.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/mem.h"

struct pool_item {
    void *thing;
    void (*release)(void *);
};

void *pool_adopt(struct pool *pool, void *thing, void (*release)(void *))
{
    if (pool->count == pool->capacity) {
        pool->capacity = pool->capacity ? 2 * pool->capacity : 64;
        pool->items = mem_resize(pool->items, pool->capacity, sizeof *pool->items);
    }
    pool->items[pool->count++] = (struct pool_item){thing, release};
    return thing;
}

void *pool_alloc(struct pool *pool, size_t count, size_t size)
{
    return pool_adopt(pool, mem_alloc(count, size), free);
}

char *pool_printf(struct pool *pool, const char *format, ...)
{
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int size = vasprintf(&text, format, args);
    va_end(args);
    return pool_adopt(pool, mem_must(size < 0 ? NULL : text), free);
}

void pool_free(struct pool *pool)
{
    for (size_t i = pool->count; i-- > 0;)
        pool->items[i].release(pool->items[i].thing);
    free(pool->items);
    *pool = (struct pool){0};
}
