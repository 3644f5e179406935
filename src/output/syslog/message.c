#include "output/syslog/message.h"

#include <inttypes.h>

#include "event/audit.h"
#include "event/envelope.h"
#include "event/json_write.h"
#include "event/timestamp.h"

enum {
    MAX_MSGID_SIZE = 32
};

/* rsyslog takes a header with a time outside the years 1970 to 2099 for part of the text. */
static const int64_t year_2100_us = 4102444800LL * 1000000;

bool syslog_is_field(struct bytes text, size_t max_size)
{
    if (text.size == 0 || text.size > max_size)
        return false;
    for (size_t i = 0; i < text.size; i++)
        if ((unsigned char)text.data[i] <= ' ' || (unsigned char)text.data[i] > '~')
            return false;
    return true;
}

static int priority_of(const struct syslog_settings *settings, const struct event *event)
{
    return settings->facility % SYSLOG_FACILITIES * 8 + audit_syslog_level(event->severity);
}

/* <PRI>1 TIMESTAMP HOSTNAME APP-NAME PROCID MSGID STRUCTURED-DATA, where "-" is no value. */
static void add_header(const void *values, const struct envelope *envelope, struct buf *out)
{
    const struct syslog_settings *settings = values;
    const struct event *event = &envelope->event;
    buf_add_char(out, '<');
    json_add_integer(out, priority_of(settings, event));
    buf_add(out, BYTES(">1 "));
    if (event->occurred_at_us >= 0 && event->occurred_at_us < year_2100_us)
        timestamp_add_rfc3339(out, event->occurred_at_us);
    else
        buf_add_char(out, '-');
    buf_add_char(out, ' ');
    buf_add_text(out, settings->hostname);
    buf_add_char(out, ' ');
    buf_add_text(out, settings->app_name);
    buf_add(out, BYTES(" - "));
    buf_add(out, syslog_is_field(event->action, MAX_MSGID_SIZE) ? event->action : BYTES("-"));
    buf_add(out, BYTES(" - "));
}

static void blank_out(char *message, size_t size, char unwanted)
{
    char *end = message + size;
    for (char *at = message; (at = memchr(at, unwanted, (size_t)(end - at))); at++)
        *at = ' ';
}

/*
 * Receivers end a message at a line feed, and some at a carriage return or a NUL. Every format
 * escapes these within a value, but forging a message must not hinge on that. Counted frames are no
 * exception, since a receiver may store or forward them as lines.
 *
 * What exceeds its limit a receiver cuts off, or takes for a message of its own.
 */
static bool finish(const void *values, char *message, size_t size, struct error *error)
{
    const struct syslog_settings *settings = values;
    if (size > (size_t)settings->max_message_bytes)
        return error_set(error,
                         "its message has %zu bytes, and syslog.max_message_bytes is %" PRId64,
                         size, settings->max_message_bytes);
    blank_out(message, size, '\n');
    blank_out(message, size, '\r');
    blank_out(message, size, '\0');
    return true;
}

const struct message_rules syslog_message_rules = {add_header, finish};

void syslog_add_frame(struct buf *out, enum syslog_framing framing, struct bytes message)
{
    if (framing == SYSLOG_OCTET_COUNTED) {
        json_add_integer(out, (int64_t)message.size);
        buf_add_char(out, ' ');
    }
    buf_add(out, message);
    if (framing == SYSLOG_LINE_FEED)
        buf_add_char(out, '\n');
}
