/* Backoff and random numbers. The caller passes in the seed, so that a test can replay any run. */
#pragma once

#include <stdint.h>

#include "base/minmax.h"

/* The core's times are milliseconds on a monotonic clock. This value stands for no deadline. */
#define NEVER INT64_MAX

/* The next number of the sequence that `*seed` stands for. Not for secrets. */
uint64_t random_next(uint64_t *seed);

/* A share of a delay, from a half to all of it. */
double backoff_jitter(uint64_t *seed);

/* The wait after the `failures`th failure: `jitter` of min(base * 2^(failures - 1), max). */
int64_t backoff_ms(int64_t base_ms, int64_t max_ms, int64_t failures, double jitter);
