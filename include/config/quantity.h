/* Numbers, durations and sizes as people write them. None may be negative. */
#pragma once

#include <stdbool.h>

/* 500, 10_000, 0.5 */
bool quantity_number(const char *text, double *number);

/* 250ms, 1.5s, 1h30m, 7 days; a bare number is seconds. */
bool quantity_duration(const char *text, double *ms);

/* 4096, 100KB, 1.5 MiB */
bool quantity_size(const char *text, double *bytes);
