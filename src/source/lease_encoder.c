#include "source/lease_encoder.h"

#include "base/timer.h"
#include "format/encoder.h"
#include "store/event_row.h"

/* See the routine read_lease. No JSON is empty, so only a stub's payload is. */
static bool is_stub(const struct event *event)
{
    return event->payload.size == 0;
}

static enum dead_reason stub_reason(const struct event *event)
{
    bool too_large = bytes_equal(event->id, bytes_of(dead_reason_name(DEAD_TOO_LARGE)));
    return too_large ? DEAD_TOO_LARGE : DEAD_REJECTED;
}

/* The application may give an event to another tenant after it was queued, as an upsert does. */
static bool is_of_other_tenant(const struct stream_config *settings, const struct event *event)
{
    return settings->tenant && !bytes_equal(event->tenant, bytes_of(settings->tenant));
}

struct loading {
    const struct stream_config *settings;
    struct encoder *encoder;
    struct pump *pump;
    struct lease *lease;
    int64_t skew_us, now_ms;
};

/* For an event whose record is the end of the lease's `records`, from `offset` on. */
static void add_encoded(const struct loading *loading, const struct event_row *row, size_t offset)
{
    struct buf *records = &loading->lease->records;
    struct item item = {
        .seq = row->seq,
        .key = loading->settings->policy.ordered
                   ? keyset_key(row->event.tenant, row->event.aggregate_id)
                   : 0,
        .offset = offset,
        .size = (uint32_t)(records->size - offset),
    };
    if (__builtin_add_overflow(row->since_us, loading->skew_us, &item.since_us))
        item.since_us = 0;
    if (encoder_framing(loading->encoder)->single || loading->settings->output->sends_messages) {
        buf_add(records, row->event.id);
        item.id_size = (uint32_t)row->event.id.size;
    }
    struct bytes route = encoder_route(loading->encoder);
    buf_add(records, route);
    item.route_size = (uint32_t)route.size;
    pump_add(loading->pump, loading->lease, &item, loading->now_ms);
}

static void add_row(const struct loading *loading, const struct event_row *row)
{
    struct pump *pump = loading->pump;
    struct lease *lease = loading->lease;
    const struct event *event = &row->event;
    if (is_stub(event)) {
        pump_add_dead(pump, lease, row->seq, stub_reason(event), event->action.data,
                      loading->now_ms);
        return;
    }
    size_t offset = lease->records.size;
    struct error why;
    enum encoder_result result = is_of_other_tenant(loading->settings, event)
                                     ? ENCODER_SKIPPED
                                     : encoder_add(loading->encoder, event, &lease->records, &why);
    if (result == ENCODER_ADDED)
        add_encoded(loading, row, offset);
    else if (result == ENCODER_SKIPPED)
        pump_add_skipped(pump, lease, row->seq, loading->now_ms);
    else
        pump_add_dead(pump, lease, row->seq, encoder_dead_reason(result), why.text,
                      loading->now_ms);
}

void lease_encoder_load(const struct stream_config *settings, struct row_range events,
                        int64_t skew_us, struct pump *pump, struct lease *lease)
{
    /* Made for each lease, since a redactor's buffers grow to the size of the largest event. */
    struct encoder *encoder = encoder_new(settings->format, &settings->format_settings,
                                          settings->redaction, &settings->shaping);
    struct loading loading = {settings, encoder, pump, lease, skew_us, clock_ms()};
    if (events.count == PQntuples(events.rows))
        buf_room(&lease->records, PQresultMemorySize(events.rows));
    for (int i = events.first; i < events.first + events.count; i++) {
        struct event_row row;
        event_row_read(events.rows, i, events.layout, &row);
        add_row(&loading, &row);
    }
    encoder_free(encoder);
    buf_trim(&lease->records);
    pump_loaded(pump, lease, loading.now_ms);
}
