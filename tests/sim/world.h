/* The virtual clock and the dice. Nothing else decides what happens, so a seed replays exactly. */
#pragma once

#include "core/backoff.h"
#include "seqset.h"

extern struct world {
    uint64_t seed;
    int64_t now_ms;
    bool tracing;
    bool over; /* whatever repeats itself stops */
} world;

void world_begin(uint64_t seed);

/* Calls that are due at one time are made in the order they were asked for. */
void after(int64_t delay_ms, void (*call)(void *), void *argument);

/* Makes the next call. False if there is none. */
bool world_step(void);

/* From `least` to `most`, both included. */
int64_t roll(int64_t least, int64_t most);
bool chance(int percent);

#define PICK(...) \
    ((const int64_t[]){__VA_ARGS__}[roll(1, sizeof(int64_t[]){__VA_ARGS__} / sizeof(int64_t)) - 1])

#define TRACE(...) (world.tracing ? trace_line(__VA_ARGS__) : (void)0)
void trace_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Such as "3-7 9". Good until the next call. */
const char *trace_seqs(const struct seqset *seqs);
