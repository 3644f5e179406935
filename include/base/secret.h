/* A token, password or key. It is no `char *`, so it cannot reach a format string by accident. */
#pragma once

#include <stdbool.h>

enum {
    /* A part of a URL, header or template that is shorter than this, such as "v1", is no secret. */
    SECRET_MIN_TOKEN_SIZE = 4
};

struct secret {
    const char *exposed; /* never NULL in a loaded config; "" when not set */
};

static inline bool secret_is_set(struct secret secret)
{
    return secret.exposed && secret.exposed[0];
}
