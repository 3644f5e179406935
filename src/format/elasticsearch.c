/*
 * The _bulk API of Elasticsearch and OpenSearch, with documents in the Elastic Common Schema.
 * Each event is a `create` under its own id, so a resend is answered 409 and stores nothing.
 */
#include "format/elasticsearch.h"

#include "base/mem.h"
#include "event/audit.h"
#include "event/digest.h"
#include "event/envelope.h"
#include "event/json_scan.h"
#include "event/timestamp.h"
#include "format/format.h"

enum {
    INDEX_MAX_BYTES = 255,
    ID_MAX_BYTES = 512, /* a single longer id makes the server refuse the whole request */
};

static bool check_index(const char *index, struct error *error)
{
    if (strpbrk(index, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
        return error_set(error, "must be in lower case");
    if (strpbrk(index, "\\/*?\"<>| ,#:") || strspn(index, "-_+") ||
        strlen(index) > INDEX_MAX_BYTES || strcmp(index, ".") == 0 || strcmp(index, "..") == 0)
        return error_set(error,
                         "must be an index's name, which has at most %d bytes, no space and none "
                         "of \\/*?\"<>|,#: and does not start with -, _ or +",
                         INDEX_MAX_BYTES);
    return true;
}

#define FIELD(field) .offset = offsetof(struct elasticsearch_settings, field)

static const struct key keys[] = {
    {"index", KEY_TEXT, FIELD(index), .check = check_index},
    {"payload", KEY_CHOICE, FIELD(payload), "string", WORDS("string", "object")},
};

static void frame(const struct format_settings *settings, struct framing *framing)
{
    (void)settings;
    framing->content_type = "application/x-ndjson";
    framing->itemized = true;
    buf_add_char(&framing->separator, '\n');
    buf_add_char(&framing->suffix, '\n');
}

/* ECS allows only these. Any other word goes into `labels`. */
static const struct bytes outcomes[] = {
    BYTES_INIT("success"),
    BYTES_INIT("failure"),
    BYTES_INIT("unknown"),
};
static const struct bytes categories[] = {
    BYTES_INIT("api"),           BYTES_INIT("authentication"),
    BYTES_INIT("configuration"), BYTES_INIT("database"),
    BYTES_INIT("driver"),        BYTES_INIT("email"),
    BYTES_INIT("file"),          BYTES_INIT("host"),
    BYTES_INIT("iam"),           BYTES_INIT("intrusion_detection"),
    BYTES_INIT("library"),       BYTES_INIT("malware"),
    BYTES_INIT("network"),       BYTES_INIT("package"),
    BYTES_INIT("process"),       BYTES_INIT("registry"),
    BYTES_INIT("session"),       BYTES_INIT("threat"),
    BYTES_INIT("vulnerability"), BYTES_INIT("web"),
};

/* The fields that ECS has a typed place for; each is empty if the event's text does not fit it. */
struct typed {
    struct bytes category, outcome;
    struct trace_context trace;
};

/* `lead`, `text` as a string, then `tail`. Nothing if `text` is empty. */
static inline void add_nested(struct buf *out, struct bytes lead, struct bytes text,
                              struct bytes tail)
{
    json_add_member(out, lead, text);
    if (text.size)
        buf_add(out, tail);
}

static void add_event(struct buf *out, const struct envelope *envelope, const struct typed *typed)
{
    static const int severities[] = {
        [SEVERITY_INFO] = 0,  [SEVERITY_LOW] = 21,      [SEVERITY_MEDIUM] = 47,
        [SEVERITY_HIGH] = 73, [SEVERITY_CRITICAL] = 99,
    };
    const struct event *event = &envelope->event;
    buf_add(out, BYTES(",\"event\":{\"kind\":\"event\""));
    json_add_member(out, BYTES(",\"id\":"), event->id);
    json_add_member(out, BYTES(",\"action\":"), event->action);
    add_nested(out, BYTES(",\"category\":["), typed->category, BYTES("]"));
    if (event->outcome.size)
        json_add_member(out, BYTES(",\"outcome\":"),
                        typed->outcome.size ? typed->outcome : BYTES("unknown"));
    if (event->severity.size) {
        buf_add(out, BYTES(",\"severity\":"));
        json_add_integer(out, severities[audit_severity(event->severity)]);
    }
    if (!envelope->version_replaced)
        envelope_add_version(out, BYTES(",\"sequence\":"), envelope);
    buf_add_char(out, '}');
}

/* Closes an object that was begun at `lead_start`, or takes it back if it got no member. */
static void end_object(struct buf *out, size_t lead_start, size_t members_start)
{
    if (out->size == members_start)
        out->size = lead_start;
    else
        json_enclose(out, members_start, "{}");
}

static void add_user(struct buf *out, const struct envelope *envelope)
{
    const struct event *event = &envelope->event;
    size_t start = out->size;
    buf_add(out, BYTES(",\"user\":"));
    size_t members = out->size;
    json_add_member(out, BYTES(",\"id\":"), event->actor_id);
    if (audit_word(event->target_type, &BYTES("user"), 1).size)
        add_nested(out, BYTES(",\"target\":{\"id\":"), event->target_id, BYTES("}"));
    end_object(out, start, members);
}

static void add_source(struct buf *out, struct bytes source_ip)
{
    if (source_ip.size == 0)
        return;
    json_add_member(out, BYTES(",\"source\":{\"address\":"), source_ip);
    json_add_member(out, BYTES(",\"ip\":"), audit_address(source_ip).text);
    buf_add_char(out, '}');
}

static void add_labels(struct buf *out, const struct envelope *envelope, const struct typed *typed)
{
    const struct event *event = &envelope->event;
    size_t start = out->size;
    buf_add(out, BYTES(",\"labels\":"));
    size_t members = out->size;
    json_add_member(out, BYTES(",\"actor_type\":"), event->actor_type);
    json_add_member(out, BYTES(",\"target_type\":"), event->target_type);
    json_add_member(out, BYTES(",\"target_id\":"), event->target_id);
    json_add_member(out, BYTES(",\"aggregate_id\":"), event->aggregate_id);
    json_add_member(out, BYTES(",\"test\":"), event_test_mark(event));
    if (envelope->version_replaced)
        json_add_member(out, BYTES(",\"aggregate_version\":"), envelope->version);
    if (typed->category.size == 0)
        json_add_member(out, BYTES(",\"category\":"), event->category);
    if (typed->outcome.size == 0)
        json_add_member(out, BYTES(",\"outcome\":"), event->outcome);
    if (typed->trace.trace_id.size == 0)
        json_add_member(out, BYTES(",\"traceparent\":"), event->traceparent);
    end_object(out, start, members);
}

/* An index fixes each field's type, so `payload` is always a string or always an object. */
static void add_payload(struct buf *out, struct bytes payload, bool as_object)
{
    if (!as_object) {
        json_add_member(out, BYTES(",\"payload\":"), payload);
    } else if (json_starts_with(payload, '{')) {
        buf_add(out, BYTES(",\"payload\":"));
        json_add_value(out, payload);
    } else {
        json_add_member(out, BYTES(",\"payload_text\":"), payload);
    }
}

static void add_document(struct buf *out, const struct envelope *envelope,
                         const struct elasticsearch_settings *elasticsearch)
{
    const struct event *event = &envelope->event;
    struct typed typed = {
        .category = audit_word(event->category, categories, COUNT_OF(categories)),
        .outcome = audit_word(event->outcome, outcomes, COUNT_OF(outcomes)),
        .trace = audit_trace(event->traceparent),
    };
    buf_add(out, BYTES("{\"@timestamp\":\""));
    timestamp_add_rfc3339(out, event->occurred_at_us);
    buf_add(out, BYTES("\",\"ecs\":{\"version\":\"8.11.0\"}"));
    add_event(out, envelope, &typed);
    json_add_member(out, BYTES(",\"message\":"), event->message);
    add_nested(out, BYTES(",\"log\":{\"level\":"), event->severity, BYTES("}"));
    add_nested(out, BYTES(",\"organization\":{\"id\":"), event->tenant, BYTES("}"));
    add_user(out, envelope);
    add_source(out, event->source_ip);
    add_nested(out, BYTES(",\"trace\":{\"id\":"), typed.trace.trace_id, BYTES("}"));
    add_nested(out, BYTES(",\"span\":{\"id\":"), typed.trace.span_id, BYTES("}"));
    add_labels(out, envelope, &typed);
    add_payload(out, event->payload, elasticsearch->payload == ELASTICSEARCH_PAYLOAD_OBJECT);
    buf_add_char(out, '}');
}

static void encode(const struct format_settings *settings, const struct envelope *envelope,
                   struct buf *out)
{
    char hex[DIGEST_HEX_SIZE];
    struct bytes id = envelope->event.id;
    buf_add(out, BYTES("{\"create\":{\"_id\":"));
    json_add_string(out, id.size <= ID_MAX_BYTES ? id : digest_hex(NULL, id, hex));
    buf_add(out, BYTES("}}\n"));
    if (envelope->templated.size)
        buf_add(out, envelope->templated);
    else
        add_document(out, envelope, settings->values);
}

const struct format format_elasticsearch = {
    .name = "elasticsearch",
    FORMAT_KEYS(keys, struct elasticsearch_settings),
    .max_bytes = 2 << 20,
    .takes_template = true,
    .needs_http = true,
    .frame = frame,
    .encode = encode,
};
