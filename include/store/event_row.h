/* Reads an event from a row of a binary result. */
#pragma once

#include <libpq-fe.h>

#include "event/event.h"
#include "store/event_row_layout.h"

struct event_row {
    int64_t seq;
    int64_t since_us;   /* the insert, or deliver_at if later; since 1970 */
    struct event event; /* borrowed from the result */
};

void event_row_read(const PGresult *result, int row, enum event_row_layout layout,
                    struct event_row *out);
