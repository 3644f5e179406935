#include "base/spelling.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>
#include <sys/param.h>

enum {
    LONGEST_WORD = 64
};

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* How many letters must be added, dropped, changed or swapped with their neighbour. */
static size_t edit_distance(const char *a, size_t a_size, const char *b, size_t b_size)
{
    size_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1];
    for (size_t i = 0; i <= a_size; i++) {
        for (size_t j = 0; j <= b_size; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            size_t least = cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]);
            least = MIN(least, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                least = MIN(least, cost[i - 2][j - 2] + 1);
            cost[i][j] = least;
        }
    }
    return cost[a_size][b_size];
}

void spelling_consider(struct spelling *spelling, const char *candidate)
{
    size_t typed_size = strlen(spelling->typed);
    size_t candidate_size = strlen(candidate);
    if (typed_size > LONGEST_WORD || candidate_size > LONGEST_WORD)
        return;

    size_t distance = edit_distance(spelling->typed, typed_size, candidate, candidate_size);
    bool close = distance <= MAX(1, candidate_size / 3);
    if (close && (!spelling->best || distance < spelling->distance)) {
        spelling->best = candidate;
        spelling->distance = distance;
    }
}
