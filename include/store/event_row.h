/* A row of the view event_rows or of relay/read_plain.sql, from a binary result. */
#pragma once

#include <libpq-fe.h>

#include "event/event.h"

struct event_row {
    int64_t seq;
    int64_t since_us;   /* the insert, or deliver_at if later; since 1970 */
    struct event event; /* borrowed from the result */
};

void event_row_read(const PGresult *result, int row, struct event_row *out);
