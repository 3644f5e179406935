#include "core/numbers.h"

#include <stdlib.h>

#include "base/mem.h"

void numbers_add(struct numbers *numbers, int64_t number)
{
    if (numbers->count == numbers->capacity) {
        numbers->capacity = numbers->capacity ? numbers->capacity * 2 : 16;
        numbers->items = mem_resize(numbers->items, numbers->capacity, sizeof *numbers->items);
    }
    numbers->items[numbers->count++] = number;
}

void numbers_free(struct numbers *numbers)
{
    free(numbers->items);
    *numbers = (struct numbers){0};
}

size_t numbers_find(const struct numbers *numbers, int64_t number)
{
    size_t at = 0;
    while (at < numbers->count && numbers->items[at] != number)
        at++;
    return at;
}
