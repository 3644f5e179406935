/* Whether a text starts with another. Every text starts with the empty one. */
#pragma once

#include <strings.h>

#include "base/bytes.h"

static inline bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool starts_with_ignoring_case(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool bytes_start_with(struct bytes text, struct bytes prefix)
{
    return text.size >= prefix.size && bytes_equal((struct bytes){text.data, prefix.size}, prefix);
}

static inline bool bytes_start_with_ignoring_case(struct bytes text, struct bytes prefix)
{
    return text.size >= prefix.size && strncasecmp(text.data, prefix.data, prefix.size) == 0;
}
