/*
 * Where a stream's next scan of the queue starts.
 *
 * Scanning from the start would walk over every row that vacuum has not yet removed. But a plain
 * cursor would skip a transaction that took a low position and committed late. So each scan also
 * reports the open transactions, and the cursor watches them. Each gets a mark, which is the lowest
 * position that it can have taken. The scan that finds such a transaction ended starts at its mark.
 *
 * This only saves time. A row stays in the queue until it is taken, and the relay also scans from
 * zero after a reconnect and once in each database.lease.
 */
#pragma once

#include "base/i64_vec.h"

/* A zeroed one starts from zero. */
struct scan_cursor {
    int64_t position;
    int64_t next_mark;    /* for a transaction that the last scan did not see */
    struct i64_vec xids;  /* the watched transactions */
    struct i64_vec marks; /* one for each */
    bool rewound;         /* since the scan under way began */
};

/* What a scan saw. */
struct scan {
    int64_t head; /* the highest position handed out before it began */
    int64_t from; /* the cursor, or an ended transaction's mark */
    int64_t to;   /* it left nothing up to here that it could see */
    bool found;
    struct i64_vec open_xids; /* every transaction that may hold a position up to `head` */
};

/* Frees it, which leaves it zeroed. */
void scan_cursor_free(struct scan_cursor *scan_cursor);

/* Replaces all that `to` held. */
void scan_cursor_copy(struct scan_cursor *to, const struct scan_cursor *from);

/* Has `to` also watch what `from` does, each transaction with the lower of its marks. */
void scan_cursor_watch_too(struct scan_cursor *to, const struct scan_cursor *from);

/* Whether a watched transaction may hold a position that was handed out before the last scan. */
bool scan_cursor_may_have_late_rows(const struct scan_cursor *scan_cursor);

/* One scan at a time, with `position`, `xids` and `marks` as they are at its beginning. */
void scan_cursor_begin(struct scan_cursor *scan_cursor);
void scan_cursor_scanned(struct scan_cursor *scan_cursor, const struct scan *scan);

/* Something may be queued at `seq`. */
void scan_cursor_rewind(struct scan_cursor *scan_cursor, int64_t seq);
