/*
 * QRadar's Log Event Extended Format 2.0, one line an event.
 *
 * Attributes are separated by ^ and not by LEEF's default, the tab, which syslog relays rewrite.
 * LEEF defines no escapes, so a character that has a meaning in a line is written as in JSON:
 * \u005e. The payload thereby stays the same JSON value.
 */
#include "base/version.h"
#include "event/audit.h"
#include "event/chunk.h"
#include "event/envelope.h"
#include "event/timestamp.h"
#include "format/format.h"

struct leef_settings {
    const char *vendor, *product, *version;
};

#define FIELD(field) .offset = offsetof(struct leef_settings, field)

static const struct key keys[] = {
    {"vendor", KEY_TEXT, FIELD(vendor), "outboxd"},
    {"product", KEY_TEXT, FIELD(product), "outboxd"},
    {"version", KEY_TEXT, FIELD(version), OUTBOXD_VERSION},
};

static void frame(const struct format_settings *settings, struct framing *framing)
{
    (void)settings;
    framing->content_type = "text/plain; charset=utf-8";
    buf_add_char(&framing->separator, '\n');
    buf_add_char(&framing->suffix, '\n');
}

/* The equals sign is among them because QRadar's custom properties often search for "key=". */
static bool is_reserved(char c)
{
    return c == '^' || c == '|' || c == '=' || (unsigned char)c < ' ';
}

/* How many bytes come before the first one that is reserved or is `other`. */
static size_t count_plain(struct bytes text, char other)
{
    size_t at = 0;
    for (; text.size - at >= CHUNK_SIZE; at += CHUNK_SIZE) {
        chunk part = chunk_load(text.data + at);
        unsigned bits = chunk_bits((part == '^') | (part == '|') | (part == '=') | (part < ' ') |
                                   (part == (unsigned char)other));
        if (bits)
            return at + (size_t)__builtin_ctz(bits);
    }
    while (at < text.size && !is_reserved(text.data[at]) && text.data[at] != other)
        at++;
    return at;
}

/* Moves such bytes from `text` to `out`. False if nothing is left after them. */
static bool copy_plain(struct buf *out, struct bytes *text, char other)
{
    size_t plain = count_plain(*text, other);
    buf_add(out, (struct bytes){text->data, plain});
    *text = (struct bytes){text->data + plain, text->size - plain};
    return text->size > 0;
}

static void add_escape(struct buf *out, char c)
{
    static const char hex[] = "0123456789abcdef";
    buf_add(out, (struct bytes){(const char[]){'\\', 'u', '0', '0', hex[c >> 4], hex[c & 15]}, 6});
}

/*
 * A backslash stays, as in DOMAIN\user, unless it would be read as one of our escapes, or ends the
 * value: some parsers take \^ for an escaped delimiter.
 */
static bool is_harmless_backslash(struct bytes rest)
{
    bool starts_escape = rest.size >= 4 && memcmp(rest.data, "\\u00", 4) == 0;
    return rest.data[0] == '\\' && rest.size > 1 && !starts_escape;
}

static void add_text(struct buf *out, struct bytes text)
{
    for (; copy_plain(out, &text, '\\'); text.data++, text.size--) {
        if (is_harmless_backslash(text))
            buf_add_char(out, '\\');
        else
            add_escape(out, text.data[0]);
    }
}

/* In JSON a control character is white space between tokens, and the others are in strings. */
static void add_json(struct buf *out, struct bytes json)
{
    for (; copy_plain(out, &json, '\0'); json.data++, json.size--) {
        if ((unsigned char)json.data[0] < ' ')
            buf_add_char(out, ' ');
        else
            add_escape(out, json.data[0]);
    }
}

static void add_header_field(struct buf *out, struct bytes text)
{
    add_text(out, text);
    buf_add_char(out, '|');
}

/* `lead` is such as BYTES("^cat="). Nothing if `text` is empty. */
static inline void add_attribute(struct buf *out, struct bytes lead, struct bytes text)
{
    if (text.size == 0)
        return;
    buf_add(out, lead);
    add_text(out, text);
}

/* The pattern is that of Java's SimpleDateFormat, which reads no more than milliseconds. */
static void add_time(struct buf *out, int64_t us)
{
    buf_add(out, BYTES("devTime="));
    timestamp_add_rfc3339(out, us);
    out->size -= strlen("456Z");
    buf_add(out, BYTES("+0000^devTimeFormat=yyyy-MM-dd'T'HH:mm:ss.SSSZ"));
}

static void add_source(struct buf *out, struct bytes source_ip)
{
    struct audit_address address = audit_address(source_ip);
    if (address.family == ADDRESS_NONE)
        add_attribute(out, BYTES("^sourceText="), source_ip);
    else
        add_attribute(out, BYTES("^src="), address.text);
}

static void encode(const struct format_settings *settings, const struct envelope *envelope,
                   struct buf *out)
{
    static const char *const severities[] = {
        [SEVERITY_INFO] = "^sev=1", [SEVERITY_LOW] = "^sev=3",       [SEVERITY_MEDIUM] = "^sev=5",
        [SEVERITY_HIGH] = "^sev=8", [SEVERITY_CRITICAL] = "^sev=10",
    };
    const struct event *event = &envelope->event;
    const struct leef_settings *leef = settings->values;
    buf_add(out, BYTES("LEEF:2.0|"));
    add_header_field(out, bytes_of(leef->vendor));
    add_header_field(out, bytes_of(leef->product));
    add_header_field(out, bytes_of(leef->version));
    add_header_field(out, event->action);
    buf_add(out, BYTES("^|"));

    /* The free texts come last, since QRadar cuts a long line. */
    add_time(out, event->occurred_at_us);
    buf_add_text(out, severities[audit_severity(event->severity)]);
    add_attribute(out, BYTES("^externalId="), event->id);
    add_attribute(out, BYTES("^tenant="), event->tenant);
    add_attribute(out, BYTES("^test="), event_test_mark(event));
    add_attribute(out, BYTES("^cat="), event->category);
    add_attribute(out, BYTES("^outcome="), event->outcome);
    add_source(out, event->source_ip);
    add_attribute(out, BYTES("^usrName="), event->actor_id);
    add_attribute(out, BYTES("^actorType="), event->actor_type);
    add_attribute(out, BYTES("^resource="), event->target_id);
    add_attribute(out, BYTES("^targetType="), event->target_type);
    add_attribute(out, BYTES("^aggregateId="), event->aggregate_id);
    add_attribute(out, BYTES("^aggregateVersion="), envelope->version);
    add_attribute(out, BYTES("^traceparent="), event->traceparent);
    add_attribute(out, BYTES("^msg="), event->message);
    if (event->payload.size) {
        buf_add(out, BYTES("^payload="));
        add_json(out, event->payload);
    }
}

const struct format format_leef = {
    .name = "leef",
    FORMAT_KEYS(keys, struct leef_settings),
    .frame = frame,
    .encode = encode,
};
