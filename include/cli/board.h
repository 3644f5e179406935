/* The outbox's health as a person sees it. */
#pragma once

#include "cli/health.h"
#include "cli/terminal.h"

enum {
    BOARD_SAMPLES = 30
};

/* The recent past of each stream, for sparklines. A zeroed one is empty. */
struct board_history {
    struct board_trend *trends; /* in the order of the last health's streams */
    size_t count;
};

void board_remember(struct board_history *history, const struct health *health);
void board_forget(struct board_history *history);

/* The table of streams. With a history, which must have seen this health, it has sparklines. */
void board_add_streams(struct buf *out, const struct terminal *terminal,
                       const struct health *health, const struct board_history *history);

/* What follows it: the relays and the warnings. */
void board_add_footer(struct buf *out, const struct terminal *terminal,
                      const struct health *health);
