/* What an HTTP server answered. */
#pragma once

#include "base/bytes.h"

struct reply {
    int status; /* 0: there was no reply */
    struct bytes body;
    bool truncated; /* `body` is not all of it: too long, too slow, cut off or not kept */
};
