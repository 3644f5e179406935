/* The settings of a stream that its pump decides by. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct policy {
    int64_t max_records;
    int64_t max_bytes;
    int64_t max_age_ms;
    int64_t max_in_flight;
    int64_t max_attempts; /* 0: no limit */
    int64_t max_refusals; /* times that an event is refused alone before it is rejected */
    int64_t retry_base_ms;
    int64_t retry_max_ms;
    int64_t failure_threshold;
    int64_t cooldown_ms;
    double rate_limit; /* events a second; 0: off */
    bool ordered;
};
