/* Finds the word that was probably meant. Start with {.typed = ...} and offer each candidate. */
#pragma once

#include <stddef.h>

struct suggestion {
    const char *typed;
    const char *best; /* NULL while nothing is close */
    size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *candidate);
