#include "config/suggest.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>
#include <sys/param.h>

enum { WORD_MAX = 40 };

static bool same(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* The edits from one word to the other; swapping two neighbours is one, letter case is none. */
static size_t edit_distance(const char *a, size_t a_size, const char *b, size_t b_size)
{
    size_t edits[WORD_MAX + 1][WORD_MAX + 1] = {0};
    for (size_t i = 0; i <= a_size; i++) {
        for (size_t j = 0; j <= b_size; j++) {
            if (i == 0 || j == 0) {
                edits[i][j] = i + j;
                continue;
            }
            size_t best = MIN(edits[i - 1][j], edits[i][j - 1]) + 1;
            best = MIN(best, edits[i - 1][j - 1] + !same(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1]))
                best = MIN(best, edits[i - 2][j - 2] + 1);
            edits[i][j] = best;
        }
    }
    return edits[a_size][b_size];
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate)
{
    const char *typed = suggestion->typed;
    size_t typed_size = strlen(typed);
    size_t size = strlen(candidate);
    if (typed_size > WORD_MAX || size > WORD_MAX)
        return;

    size_t distance = edit_distance(typed, typed_size, candidate, size);
    bool misspelt = distance <= MAX(typed_size, size) / 3;
    bool shortened = typed_size >= 3 && strcasestr(candidate, typed);
    if ((misspelt || shortened) && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}
