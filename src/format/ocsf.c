/*
 * The Open Cybersecurity Schema Framework 1.8.0, one JSON object a line.
 *
 * The class API Activity requires an actor and a source. An event that lacks one is a Base Event,
 * which has no attribute for a source or a target, and gets its actor from the profile `host`.
 */
#include "event/audit.h"
#include "event/envelope.h"
#include "format/format.h"

enum {
    CLASS_BASE_EVENT = 0,
    CLASS_API_ACTIVITY = 6003,
    ID_OTHER = 99, /* in every enum; the caption is then the source's own word */
    IP_MAX_CHARACTERS = 40,
};

struct ocsf_settings {
    const char *vendor, *product;
    enum {
        OCSF_CLASS_AUTO,
        OCSF_CLASS_API_ACTIVITY,
    } class;
};

#define FIELD(field) .offset = offsetof(struct ocsf_settings, field)

static const struct key keys[] = {
    {"vendor", KEY_TEXT, FIELD(vendor), "outboxd"},
    {"product", KEY_TEXT, FIELD(product), "outboxd"},
    {"class", KEY_CHOICE, FIELD(class), "auto", WORDS("auto", "api_activity")},
};

static void frame(const struct format_settings *settings, struct framing *framing)
{
    (void)settings;
    framing->content_type = "application/x-ndjson";
    buf_add_char(&framing->separator, '\n');
    buf_add_char(&framing->suffix, '\n');
}

/* A value of one of OCSF's enums, and the word in an event that stands for it. */
struct term {
    struct bytes word;
    int id;
    struct bytes caption;
};

#define TERM(word, id, caption)                   \
    {                                             \
        BYTES_INIT(word), id, BYTES_INIT(caption) \
    }

static const struct term activities[] = {
    TERM("create", 1, "Create"),  TERM("created", 1, "Create"), TERM("inserted", 1, "Create"),
    TERM("read", 2, "Read"),      TERM("viewed", 2, "Read"),    TERM("update", 3, "Update"),
    TERM("updated", 3, "Update"), TERM("delete", 4, "Delete"),  TERM("deleted", 4, "Delete"),
};
static const struct term statuses[] = {
    TERM("unknown", 0, "Unknown"),
    TERM("success", 1, "Success"),
    TERM("failure", 2, "Failure"),
};
static const struct term user_types[] = {
    TERM("user", 1, "User"),
    TERM("admin", 2, "Admin"),
    TERM("system", 3, "System"),
    TERM("service", 4, "Service"),
};

static struct term find_term(struct bytes word, const struct term *terms, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (word.size == terms[i].word.size && audit_word(word, &terms[i].word, 1).size)
            return terms[i];
    return (struct term){word, ID_OTHER, word};
}

/* The leads are such as BYTES(",\"status_id\":") and BYTES(",\"status\":"). */
static inline void add_term(struct buf *out, struct bytes id_lead, struct bytes caption_lead,
                            struct term term)
{
    if (term.caption.size == 0)
        return;
    buf_add(out, id_lead);
    json_add_integer(out, term.id);
    json_add_member(out, caption_lead, term.caption);
}

/* What follows the last dot, as in invoice.created. */
static struct bytes verb_of(struct bytes action)
{
    size_t start = action.size;
    while (start > 0 && action.data[start - 1] != '.')
        start--;
    return (struct bytes){action.data + start, action.size - start};
}

static void add_classification(struct buf *out, struct bytes action, bool is_api)
{
    struct term activity = find_term(verb_of(action), activities, COUNT_OF(activities));
    if (!is_api || activity.id == ID_OTHER)
        activity = (struct term){action, ID_OTHER, action};
    buf_add(out, is_api ? BYTES("{\"class_uid\":6003,\"category_uid\":6,\"type_uid\":")
                        : BYTES("{\"class_uid\":0,\"category_uid\":0,\"type_uid\":"));
    json_add_integer(out, (is_api ? CLASS_API_ACTIVITY : CLASS_BASE_EVENT) * 100 + activity.id);
    add_term(out, BYTES(",\"activity_id\":"), BYTES(",\"activity_name\":"), activity);
}

static void add_metadata(struct buf *out, const struct event *event,
                         const struct ocsf_settings *ocsf, bool is_api)
{
    buf_add(out, BYTES(",\"metadata\":{\"version\":\"1.8.0\""));
    json_add_member(out, BYTES(",\"product\":{\"name\":"), bytes_of(ocsf->product));
    json_add_member(out, BYTES(",\"vendor_name\":"), bytes_of(ocsf->vendor));
    buf_add_char(out, '}');
    if (!is_api && event->actor_id.size)
        buf_add(out, BYTES(",\"profiles\":[\"host\"]"));
    json_add_member(out, BYTES(",\"uid\":"), event->id);
    json_add_member(out, BYTES(",\"event_code\":"), event->action);
    json_add_member(out, BYTES(",\"tenant_uid\":"), event->tenant);
    json_add_member(out, BYTES(",\"log_level\":"), event->severity);
    json_add_member(out, BYTES(",\"correlation_uid\":"), audit_trace(event->traceparent).trace_id);
    buf_add_char(out, '}');
}

static void add_actor(struct buf *out, const struct event *event)
{
    if (event->actor_id.size)
        json_add_member(out, BYTES(",\"actor\":{\"user\":{\"uid\":"), event->actor_id);
    else
        buf_add(out, BYTES(",\"actor\":{\"user\":{\"name\":\"unknown\""));
    add_term(out, BYTES(",\"type_id\":"), BYTES(",\"type\":"),
             find_term(event->actor_type, user_types, COUNT_OF(user_types)));
    buf_add(out, BYTES("}}"));
}

static void add_api_attributes(struct buf *out, const struct event *event)
{
    json_add_member(out, BYTES(",\"api\":{\"operation\":"), event->action);
    buf_add(out, BYTES("},\"src_endpoint\":"));
    struct bytes address = audit_address(event->source_ip).text;
    if (address.size && address.size <= IP_MAX_CHARACTERS)
        json_add_member(out, BYTES("{\"ip\":"), address);
    else
        json_add_member(out, BYTES("{\"name\":"),
                        event->source_ip.size ? event->source_ip : BYTES("unknown"));
    buf_add_char(out, '}');
    if (event->target_id.size) {
        json_add_member(out, BYTES(",\"resources\":[{\"uid\":"), event->target_id);
        json_add_member(out, BYTES(",\"type\":"), event->target_type);
        buf_add(out, BYTES("}]"));
    }
}

/* Whatever has found no attribute, under its column's name. */
static void add_unmapped(struct buf *out, const struct envelope *envelope, bool is_api)
{
    const struct event *event = &envelope->event;
    buf_add(out, BYTES(",\"unmapped\":"));
    size_t start = out->size;
    if (event->is_test)
        buf_add(out, BYTES(",\"test\":true"));
    json_add_member(out, BYTES(",\"category\":"), event->category);
    json_add_member(out, BYTES(",\"aggregate_id\":"), event->aggregate_id);
    envelope_add_version(out, BYTES(",\"aggregate_version\":"), envelope);
    json_add_member(out, BYTES(",\"traceparent\":"), event->traceparent);
    if (!is_api) {
        json_add_member(out, BYTES(",\"source_ip\":"), event->source_ip);
        json_add_member(out, BYTES(",\"target_id\":"), event->target_id);
    }
    if (!is_api || event->target_id.size == 0)
        json_add_member(out, BYTES(",\"target_type\":"), event->target_type);
    if (!is_api && event->actor_id.size == 0)
        json_add_member(out, BYTES(",\"actor_type\":"), event->actor_type);
    if (event->payload.size) {
        buf_add(out, BYTES(",\"payload\":"));
        json_add_value(out, event->payload);
    }
    json_enclose(out, start, "{}");
}

static void encode(const struct format_settings *settings, const struct envelope *envelope,
                   struct buf *out)
{
    static const char severities[] = {
        [SEVERITY_INFO] = '1', [SEVERITY_LOW] = '2',      [SEVERITY_MEDIUM] = '3',
        [SEVERITY_HIGH] = '4', [SEVERITY_CRITICAL] = '5',
    };
    const struct event *event = &envelope->event;
    const struct ocsf_settings *ocsf = settings->values;
    bool is_api =
        ocsf->class == OCSF_CLASS_API_ACTIVITY || (event->actor_id.size && event->source_ip.size);
    add_classification(out, event->action, is_api);
    buf_add(out, BYTES(",\"time\":"));
    json_add_integer(out, event->occurred_at_us > 0 ? event->occurred_at_us / 1000 : 0);
    buf_add(out, BYTES(",\"severity_id\":"));
    buf_add_char(out, severities[audit_severity(event->severity)]);
    add_term(out, BYTES(",\"status_id\":"), BYTES(",\"status\":"),
             find_term(event->outcome, statuses, COUNT_OF(statuses)));
    json_add_member(out, BYTES(",\"message\":"), event->message);
    add_metadata(out, event, ocsf, is_api);
    if (is_api || event->actor_id.size)
        add_actor(out, event);
    if (is_api)
        add_api_attributes(out, event);
    add_unmapped(out, envelope, is_api);
    buf_add_char(out, '}');
}

const struct format format_ocsf = {
    .name = "ocsf",
    FORMAT_KEYS(keys, struct ocsf_settings),
    .frame = frame,
    .encode = encode,
};
