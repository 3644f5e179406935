/* A store's reply that outlasts its callback. */
#pragma once

#include "output/archive/object_store.h"

/* A zeroed one is empty. */
struct kept_reply {
    struct object_reply reply; /* without the verdict's `reply` */
    struct buf bytes;          /* the body or the keys */
    const char **keys;
};

void kept_reply_copy(struct kept_reply *kept, const struct object_reply *reply);
void kept_reply_free(struct kept_reply *kept);
