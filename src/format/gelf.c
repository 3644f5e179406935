/*
 * Graylog's GELF. Graylog answers before it parses a message, and silently discards an invalid one,
 * so every record written here has to be valid.
 */
#include <unictype.h>
#include <unistr.h>

#include "event/audit.h"
#include "event/digest.h"
#include "event/envelope.h"
#include "event/timestamp.h"
#include "format/format.h"

enum {
    INPUT_MAX_BYTES = 65536, /* the default of the input's "Max. HTTP chunk size" */
    FIELD_MAX_BYTES = 32766, /* a longer additional field fails the message when it is indexed */
    CUT_FIELD_BYTES = 1024,
};

struct gelf_settings {
    const char *host;
    bool bulk;
};

static bool is_blank(struct bytes text)
{
    for (size_t at = 0; at < text.size;) {
        ucs4_t c;
        at += (size_t)u8_mbtouc(&c, (const uint8_t *)text.data + at, text.size - at);
        if (c > ' ' && !uc_is_property_white_space(c))
            return false;
    }
    return true;
}

static bool check_host(const char *text, struct error *error)
{
    return !is_blank(bytes_of(text)) ||
           error_set(error, "must not be blank: Graylog discards messages with a blank host");
}

#define FIELD(field) .offset = offsetof(struct gelf_settings, field)

static const struct key keys[] = {
    {"host", KEY_TEXT, FIELD(host), "outboxd", .check = check_host},
    {"bulk", KEY_FLAG, FIELD(bulk), "false"},
};

static void frame(const struct format_settings *settings, struct framing *framing)
{
    const struct gelf_settings *gelf = settings->values;
    framing->content_type = "application/json";
    framing->single = !gelf->bulk;
    if (framing->single)
        return;
    buf_add_char(&framing->separator, '\n');
    buf_add_char(&framing->suffix, '\n');
    framing->fresh_connection = true; /* a bulk input may lose later requests on a connection */
}

static struct bytes short_message(const struct envelope *envelope)
{
    const struct event *event = &envelope->event;
    if (!is_blank(event->message))
        return event->message;
    return is_blank(event->action) ? BYTES("event") : event->action;
}

/*
 * False if the text had to be cut. Graylog drops a message with an oversized field, so without the
 * cut a user could keep their events out of the log by choosing a long name.
 */
static bool add_field(struct buf *out, struct bytes lead, struct bytes text)
{
    bool fits = text.size <= FIELD_MAX_BYTES;
    if (!fits) {
        text.size = CUT_FIELD_BYTES;
        while (text.size && (text.data[text.size] & 0xc0) == 0x80)
            text.size--;
    }
    json_add_member(out, lead, text);
    return fits;
}

/* All but the payload. False if one of them did not fit. */
static bool add_fields(struct buf *out, const struct envelope *envelope)
{
    const struct event *event = &envelope->event;
    char hex[DIGEST_HEX_SIZE];
    bool whole = event->id.size <= FIELD_MAX_BYTES;
    json_add_member(out, BYTES(",\"_event_id\":"),
                    whole ? event->id : digest_hex(NULL, event->id, hex));
    whole &= add_field(out, BYTES(",\"_action\":"), event->action);
    whole &= add_field(out, BYTES(",\"_tenant\":"), event->tenant);
    json_add_member(out, BYTES(",\"_test\":"), event_test_mark(event));
    whole &= add_field(out, BYTES(",\"_category\":"), event->category);
    whole &= add_field(out, BYTES(",\"_outcome\":"), event->outcome);
    whole &= add_field(out, BYTES(",\"_severity\":"), event->severity);
    whole &= add_field(out, BYTES(",\"_actor_type\":"), event->actor_type);
    whole &= add_field(out, BYTES(",\"_actor_id\":"), event->actor_id);
    whole &= add_field(out, BYTES(",\"_target_type\":"), event->target_type);
    whole &= add_field(out, BYTES(",\"_target_id\":"), event->target_id);
    whole &= add_field(out, BYTES(",\"_source_ip\":"), event->source_ip);
    whole &= add_field(out, BYTES(",\"_aggregate_id\":"), event->aggregate_id);
    envelope_add_version(out, BYTES(",\"_aggregate_version\":"), envelope);
    whole &= add_field(out, BYTES(",\"_traceparent\":"), event->traceparent);
    return whole;
}

static void add_full_envelope(struct buf *out, const struct envelope *envelope)
{
    struct buf json = {0};
    envelope_add_json(&json, envelope);
    json_add_member(out, BYTES(",\"full_message\":"), buf_bytes(&json));
    buf_free(&json);
}

static void encode(const struct format_settings *settings, const struct envelope *envelope,
                   struct buf *out)
{
    const struct event *event = &envelope->event;
    const struct gelf_settings *gelf = settings->values;
    buf_add(out, BYTES("{\"version\":\"1.1\""));
    json_add_member(out, BYTES(",\"host\":"), bytes_of(gelf->host));
    json_add_member(out, BYTES(",\"short_message\":"), short_message(envelope));
    buf_add(out, BYTES(",\"timestamp\":"));
    timestamp_add_seconds(out, event->occurred_at_us, 6);
    buf_add(out, BYTES(",\"level\":"));
    buf_add_char(out, (char)('0' + audit_syslog_level(event->severity)));

    bool whole = add_fields(out, envelope);
    bool payload_fits = event->payload.size <= FIELD_MAX_BYTES;
    if (payload_fits)
        json_add_member(out, BYTES(",\"_payload\":"), event->payload);
    if (!whole)
        add_full_envelope(out, envelope);
    else if (!payload_fits)
        json_add_member(out, BYTES(",\"full_message\":"), event->payload);
    buf_add_char(out, '}');
}

const struct format format_gelf = {
    .name = "gelf",
    FORMAT_KEYS(keys, struct gelf_settings),
    .max_bytes = INPUT_MAX_BYTES,
    .frame = frame,
    .encode = encode,
};
