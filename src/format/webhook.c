/* One event a request: its envelope or its bare payload, by the method and path of choice. */
#include "event/envelope.h"
#include "event/text_place.h"
#include "format/format.h"

struct webhook_settings {
    enum {
        BODY_ENVELOPE,
        BODY_PAYLOAD,
    } body;
    int method; /* in `methods` */
};

#define FIELD(field) .offset = offsetof(struct webhook_settings, field)

static const char *const methods[] = {"POST", "PUT", "PATCH", "DELETE", NULL};

static const struct key keys[] = {
    {"body", KEY_CHOICE, FIELD(body), "envelope", WORDS("envelope", "payload")},
    {"method", KEY_CHOICE, FIELD(method), "POST", .choices = methods},
    {"path", KEY_ROUTE, .place = &place_url_path, .in_type = IN_TYPE_NOT_INHERITED},
    {"headers", KEY_ROUTE_HEADERS, .place = &place_http_header, .in_type = IN_TYPE_NOT_INHERITED},
};

static void frame(const struct format_settings *settings, struct framing *framing)
{
    const struct webhook_settings *webhook = settings->values;
    framing->method = methods[webhook->method];
    framing->content_type = "application/json";
    framing->single = true;
}

static void encode(const struct format_settings *settings, const struct envelope *envelope,
                   struct buf *out)
{
    const struct webhook_settings *webhook = settings->values;
    envelope_add_record(out, envelope, webhook->body == BODY_PAYLOAD);
}

const struct format format_webhook = {
    .name = "webhook",
    FORMAT_KEYS(keys, struct webhook_settings),
    .takes_template = true,
    .needs_http = true,
    .frame = frame,
    .encode = encode,
};
