/* A growing list of positions, lease numbers or transaction ids. A zeroed one is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct numbers {
    int64_t *items;
    size_t count;
    size_t capacity;
};

void numbers_add(struct numbers *numbers, int64_t number);
void numbers_free(struct numbers *numbers);

/* Where `number` is, or `count` if it is not there. */
size_t numbers_find(const struct numbers *numbers, int64_t number);

static inline bool numbers_has(const struct numbers *numbers, int64_t number)
{
    return numbers_find(numbers, number) < numbers->count;
}
