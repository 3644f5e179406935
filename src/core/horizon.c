#include "core/horizon.h"

void horizon_free(struct horizon *horizon)
{
    numbers_free(&horizon->xids);
    numbers_free(&horizon->marks);
    *horizon = (struct horizon){0};
}

void horizon_begin(struct horizon *horizon)
{
    horizon->rewound = false;
}

static void watch(struct horizon *horizon, const struct scan *scan)
{
    struct numbers xids = {0}, marks = {0};
    for (size_t i = 0; i < scan->open_xids.count; i++) {
        size_t known = numbers_find(&horizon->xids, scan->open_xids.items[i]);
        numbers_add(&xids, scan->open_xids.items[i]);
        numbers_add(&marks,
                    known < horizon->xids.count ? horizon->marks.items[known] : horizon->next_mark);
    }
    numbers_free(&horizon->xids);
    numbers_free(&horizon->marks);
    horizon->xids = xids;
    horizon->marks = marks;
    horizon->next_mark = scan->head + 1;
}

void horizon_scanned(struct horizon *horizon, const struct scan *scan)
{
    /* Positions went back: a pooler has hidden a failover. */
    if (scan->head + 1 < horizon->next_mark) {
        horizon_free(horizon);
        return;
    }
    /* Then this scan started too late to count. */
    if (horizon->rewound)
        return;

    /*
     * A look back that found nothing leaves the cursor alone. Moving it would pass the marks of
     * other transactions, and an idle stream would look back for as long as the database is busy.
     */
    if (scan->found || scan->from == horizon->cursor || scan->to < scan->head)
        horizon->cursor = scan->to + 1;
    watch(horizon, scan);
}

void horizon_rewind(struct horizon *horizon, int64_t seq)
{
    if (seq < horizon->cursor) {
        horizon->cursor = seq;
        horizon->rewound = true;
    }
}

bool horizon_has_news(const struct horizon *horizon, const struct snapshot *snapshot)
{
    for (size_t i = 0; i < horizon->xids.count; i++) {
        int64_t xid = horizon->xids.items[i];
        if (horizon->marks.items[i] < horizon->cursor && xid < snapshot->first_unseen &&
            !numbers_has(&snapshot->open_xids, xid))
            return true;
    }
    return false;
}
