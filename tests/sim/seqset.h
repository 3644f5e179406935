/* A set of positions: what the database keeps as a multirange. A zeroed one is empty. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Positions run from 1 to one less than this. */
enum {
    SEQ_END = 256,
    SEQSET_WORDS = SEQ_END / 64
};

struct seqset {
    uint64_t words[SEQSET_WORDS];
};

static inline bool seqset_has(const struct seqset *set, int64_t seq)
{
    return set->words[seq / 64] >> (seq % 64) & 1;
}

static inline void seqset_add(struct seqset *set, int64_t seq)
{
    set->words[seq / 64] |= 1ULL << (seq % 64);
}

static inline void seqset_remove(struct seqset *set, int64_t seq)
{
    set->words[seq / 64] &= ~(1ULL << (seq % 64));
}

/* The first member from `from` on, or 0. */
static inline int64_t seqset_next(const struct seqset *set, int64_t from)
{
    for (; from < SEQ_END; from = (from | 63) + 1) {
        uint64_t rest = set->words[from / 64] >> (from % 64);
        if (rest)
            return from + __builtin_ctzll(rest);
    }
    return 0;
}

#define SEQSET_EACH(set, seq) \
    for (int64_t seq = seqset_next(set, 1); (seq); (seq) = seqset_next(set, (seq) + 1))

static inline int64_t seqset_count(const struct seqset *set)
{
    int64_t count = 0;
    for (int i = 0; i < SEQSET_WORDS; i++)
        count += __builtin_popcountll(set->words[i]);
    return count;
}

static inline void seqset_add_all(struct seqset *set, const struct seqset *other)
{
    for (int i = 0; i < SEQSET_WORDS; i++)
        set->words[i] |= other->words[i];
}

static inline void seqset_remove_all(struct seqset *set, const struct seqset *other)
{
    for (int i = 0; i < SEQSET_WORDS; i++)
        set->words[i] &= ~other->words[i];
}

static inline struct seqset seqset_common(const struct seqset *a, const struct seqset *b)
{
    struct seqset common;
    for (int i = 0; i < SEQSET_WORDS; i++)
        common.words[i] = a->words[i] & b->words[i];
    return common;
}
