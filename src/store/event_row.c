#include "store/event_row.h"

#include "pg/binary.h"

static void read_audit_fields(struct columns *columns, struct event *event)
{
    event->category = columns_bytes(columns);
    event->outcome = columns_bytes(columns);
    event->severity = columns_bytes(columns);
    event->message = columns_bytes(columns);
    event->source_ip = columns_bytes(columns);
    event->actor_type = columns_bytes(columns);
    event->actor_id = columns_bytes(columns);
    event->target_type = columns_bytes(columns);
    event->target_id = columns_bytes(columns);
}

void event_row_read(const PGresult *result, int row, enum event_row_layout layout,
                    struct event_row *out)
{
    bool is_full = layout == EVENT_ROW_FULL;
    struct columns columns = {result, row, 0};
    struct event *event = &out->event;
    *out = (struct event_row){0};
    out->seq = columns_integer(&columns);
    out->since_us = columns_unix_us(&columns);
    event->id = columns_bytes(&columns);
    event->action = columns_bytes(&columns);
    event->occurred_at_us = columns_unix_us(&columns);
    event->aggregate_id = columns_bytes(&columns);
    event->has_aggregate_version = !columns_null(&columns);
    event->aggregate_version = columns_integer(&columns);
    if (is_full)
        read_audit_fields(&columns, event);
    event->traceparent = columns_bytes(&columns);
    event->payload = columns_bytes(&columns);
    if (is_full)
        columns.next++; /* `bytes` */
    event->tenant = columns_bytes(&columns);
    event->is_test = is_full && !columns_null(&columns);
}
