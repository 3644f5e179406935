/* Finds the word that a misspelt one was meant to be. Offer it each candidate, then read `best`. */
#pragma once

#include <stddef.h>

struct spelling {
    const char *typed;
    const char *best; /* NULL while no candidate is close enough to suggest */
    size_t distance;
};

void spelling_consider(struct spelling *spelling, const char *candidate);
