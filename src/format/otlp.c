/* OpenTelemetry logs: OTLP over HTTP, in its JSON encoding. */
#include "base/version.h"
#include "event/audit.h"
#include "event/envelope.h"
#include "format/format.h"

#define ATTRIBUTE(key, type) BYTES(",{\"key\":\"" key "\",\"value\":{\"" type "\":")
#define TEXT_ATTRIBUTE(key) ATTRIBUTE(key, "stringValue")

enum {
    COPIED_MAX_BYTES = 1024 /* of an attribute that repeats the body; Loki allows 64 KB in all */
};

struct otlp_settings {
    const char *service_name;
    enum {
        BODY_MESSAGE,
        BODY_ENVELOPE,
    } body;
    enum {
        TIME_OCCURRED,
        TIME_RECEIVED,
    } time;
};

#define FIELD(field) .offset = offsetof(struct otlp_settings, field)

static const struct key keys[] = {
    {"service_name", KEY_TEXT, FIELD(service_name), "outboxd", .may_be_empty = true},
    {"body", KEY_CHOICE, FIELD(body), "message", WORDS("message", "envelope")},
    {"time", KEY_CHOICE, FIELD(time), "occurred", WORDS("occurred", "received")},
};

static inline void add_attribute(struct buf *out, struct bytes lead, struct bytes text)
{
    if (text.size == 0)
        return;
    json_add_member(out, lead, text);
    buf_add(out, BYTES("}}"));
}

static void frame(const struct format_settings *settings, struct framing *framing)
{
    const struct otlp_settings *otlp = settings->values;
    struct buf *prefix = &framing->prefix;
    framing->content_type = "application/json";
    buf_add(prefix, BYTES("{\"resourceLogs\":[{\"resource\":{\"attributes\":"));
    size_t start = prefix->size;
    add_attribute(prefix, TEXT_ATTRIBUTE("service.name"), bytes_of(otlp->service_name));
    json_enclose(prefix, start, "[]");
    buf_add(prefix, BYTES("},\"scopeLogs\":[{\"scope\":{\"name\":\"outboxd\",\"version\":"
                          "\"" OUTBOXD_VERSION "\"},\"logRecords\":["));
    buf_add_char(&framing->separator, ',');
    buf_add(&framing->suffix, BYTES("]}]}]}"));
}

/* Receivers hold a time in a signed 64-bit integer, and read 0 as unknown. */
static int64_t nanoseconds(int64_t us)
{
    return us > 0 && us <= INT64_MAX / 1000 ? us * 1000 : 0;
}

static void add_attributes(struct buf *out, const struct envelope *envelope)
{
    const struct event *event = &envelope->event;
    size_t start = out->size;
    add_attribute(out, TEXT_ATTRIBUTE("log.record.uid"), event->id);
    add_attribute(out, TEXT_ATTRIBUTE("event.action"), event->action);
    add_attribute(out, TEXT_ATTRIBUTE("event.category"), event->category);
    add_attribute(out, TEXT_ATTRIBUTE("event.outcome"), event->outcome);
    add_attribute(out, TEXT_ATTRIBUTE("client.address"), event->source_ip);
    add_attribute(out, TEXT_ATTRIBUTE("user.id"), event->actor_id);
    add_attribute(out, TEXT_ATTRIBUTE("actor.type"), event->actor_type);
    add_attribute(out, TEXT_ATTRIBUTE("target.id"), event->target_id);
    add_attribute(out, TEXT_ATTRIBUTE("target.type"), event->target_type);
    add_attribute(out, TEXT_ATTRIBUTE("tenant.id"), event->tenant);
    add_attribute(out, TEXT_ATTRIBUTE("test"), event_test_mark(event));
    add_attribute(out, TEXT_ATTRIBUTE("aggregate.id"), event->aggregate_id);
    add_attribute(out,
                  envelope->version_replaced ? TEXT_ATTRIBUTE("aggregate.version")
                                             : ATTRIBUTE("aggregate.version", "intValue"),
                  envelope->version);
    add_attribute(out, TEXT_ATTRIBUTE("payload"), event->payload);
    json_enclose(out, start, "[]");
}

/* Opens a record, and adds the members that come before its body. */
static void add_head(struct buf *out, const struct event *event, int64_t time_ns)
{
    static const int severities[] = {
        [SEVERITY_INFO] = 9,  [SEVERITY_LOW] = 10,      [SEVERITY_MEDIUM] = 13,
        [SEVERITY_HIGH] = 17, [SEVERITY_CRITICAL] = 21,
    };
    buf_add(out, BYTES("{\"timeUnixNano\":\""));
    json_add_integer(out, time_ns);
    buf_add(out, BYTES("\",\"severityNumber\":"));
    json_add_integer(out, severities[audit_severity(event->severity)]);
    json_add_member(out, BYTES(",\"severityText\":"), event->severity);
    json_add_member(out, BYTES(",\"eventName\":"), event->action);

    struct trace_context trace = audit_trace(event->traceparent);
    json_add_member(out, BYTES(",\"traceId\":"), trace.trace_id);
    json_add_member(out, BYTES(",\"spanId\":"), trace.span_id);
}

static void add_record(struct buf *out, const struct envelope *envelope, int64_t time_ns,
                       struct bytes body)
{
    add_head(out, &envelope->event, time_ns);
    buf_add(out, BYTES(",\"body\":{\"stringValue\":"));
    json_add_string(out, body);
    buf_add(out, BYTES("},\"attributes\":"));
    add_attributes(out, envelope);
    buf_add_char(out, '}');
}

/* The body has everything, so the payload and any long text are not repeated beside it. */
static void add_envelope_record(struct buf *out, const struct envelope *envelope, int64_t time_ns)
{
    struct envelope brief = *envelope;
    brief.event.payload = BYTES("");
    for (size_t i = 0; i < EVENT_COLUMN_COUNT; i++) {
        const struct event_column *column = &event_columns[i];
        if (column->type == EVENT_TEXT && event_text(&brief.event, column)->size > COPIED_MAX_BYTES)
            *event_text(&brief.event, column) = BYTES("");
    }
    struct buf body = {0};
    envelope_add_json(&body, envelope);
    add_record(out, &brief, time_ns, buf_bytes(&body));
    buf_free(&body);
}

static void encode(const struct format_settings *settings, const struct envelope *envelope,
                   struct buf *out)
{
    const struct otlp_settings *otlp = settings->values;
    const struct event *event = &envelope->event;
    int64_t time_ns = otlp->time == TIME_RECEIVED ? 0 : nanoseconds(event->occurred_at_us);
    if (otlp->body == BODY_ENVELOPE)
        add_envelope_record(out, envelope, time_ns);
    else
        add_record(out, envelope, time_ns, event->message.size ? event->message : event->action);
}

const struct format format_otlp = {
    .name = "otlp",
    FORMAT_KEYS(keys, struct otlp_settings),
    .max_bytes = 1000000,
    .needs_http = true,
    .frame = frame,
    .encode = encode,
};
