/* A borrowed run of bytes. It need not end in NUL, and may contain one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

struct bytes {
    const char *data;
    size_t size;
};

/* BYTES_INIT is for static tables, where standard C allows no compound literal. */
#define BYTES_INIT(literal)             \
    {                                   \
        "" literal, sizeof(literal) - 1 \
    }
#define BYTES(literal) ((struct bytes)BYTES_INIT(literal))

static inline struct bytes bytes_of(const char *text)
{
    return (struct bytes){text, strlen(text)};
}

static inline bool bytes_equal(struct bytes a, struct bytes b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool bytes_end_with(struct bytes text, struct bytes tail)
{
    return text.size >= tail.size &&
           (tail.size == 0 || memcmp(text.data + text.size - tail.size, tail.data, tail.size) == 0);
}
