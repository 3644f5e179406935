/* Reads an event from a row of a binary result. */
#pragma once

#include <libpq-fe.h>

#include "event/event.h"

/* Which columns a result has. */
enum event_row_layout {
    EVENT_ROW_FULL,  /* those of the view event_rows */
    EVENT_ROW_PLAIN, /* those of relay/read_plain.sql: no audit fields, `bytes` or `test_for` */
};

struct event_row {
    int64_t seq;
    int64_t since_us;   /* the insert, or deliver_at if later; since 1970 */
    struct event event; /* borrowed from the result */
};

void event_row_read(const PGresult *result, int row, enum event_row_layout layout,
                    struct event_row *out);
