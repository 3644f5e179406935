/* When the process gives freed memory back to the kernel. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A zeroed one is ready. */
struct heap {
    size_t most_workers; /* since the last trim */
    bool trim_is_due;
};

/* Sets malloc's thresholds. Call it once, at the start. */
void heap_setup(void);

/* Much is about to be freed, such as an old configuration. */
void heap_trim_soon(struct heap *heap);

/* Call it once a second. It trims when asked to, and after a burst of busy streams has ended. */
void heap_tick(struct heap *heap, size_t workers);
