#include "output/http/request.h"

#include <stdlib.h>
#include <strings.h>

#include "base/mem.h"
#include "base/version.h"
#include "event/json_write.h"
#include "output/http/api/splunk_hec.h"
#include "output/http/secrets.h"
#include "output/http/signing.h"

static void add_credential(const struct request_plan *plan, const char *scheme, struct secret token,
                           struct headers *headers)
{
    struct buf *value = headers_begin(headers, "Authorization");
    buf_add_text(value, scheme);
    buf_add_char(value, ' ');
    buf_add_text(value, plan->masked ? REQUEST_MASK : token.exposed);
    headers_end(headers);
}

static void add_basic(struct request_plan *plan, const char *username, const char *password)
{
    if (plan->masked)
        headers_add(&plan->common, "Authorization", "Basic " REQUEST_MASK);
    else
        headers_add_basic(&plan->common, username, password);
}

static void add_authorization(struct request_plan *plan)
{
    const struct auth_config *auth = &plan->stream->auth;
    struct url_parts *url = &plan->parts;
    switch (auth->type) {
    case AUTH_BEARER:
        add_credential(plan, "Bearer", auth->token, &plan->common);
        break;
    case AUTH_SPLUNK:
        add_credential(plan, "Splunk", auth->token, &plan->common);
        break;
    case AUTH_API_KEY:
        add_credential(plan, "ApiKey", auth->token, &plan->common);
        break;
    case AUTH_BASIC:
        add_basic(plan, auth->username, auth->password.exposed);
        break;
    case AUTH_NONE:
    case AUTH_HMAC:
    case AUTH_STANDARD_WEBHOOKS:
        if ((url->username.size || url->password.size) &&
            !headers_have(&plan->common, "Authorization"))
            add_basic(plan, buf_text(&url->username), buf_text(&url->password));
        break;
    case AUTH_OAUTH2: /* its token changes */
    case AUTH_AWS:    /* not for this output */
    case AUTH_SASL:
    case AUTH_NKEY:
    case AUTH_CREDS:
        break;
    }
}

static void add_configured_headers(struct request_plan *plan)
{
    const struct http_config *http = &plan->stream->http;
    for (size_t i = 0; i < http->header_count; i++) {
        const struct header_config *header = &http->headers[i];
        headers_add(&plan->common, header->name,
                    plan->masked ? REQUEST_MASK : header->value.exposed);
    }
}

/* Whether the user has set a header, for all requests or for each event. */
static bool is_set(const struct headers *headers, const struct routing *routing, const char *name)
{
    for (size_t i = 0; i < routing->count; i++)
        if (routing->rules[i].is_header && strcasecmp(routing->rules[i].name, name) == 0)
            return true;
    return headers_have(headers, name);
}

static void add_identity(struct headers *headers, const struct routing *routing)
{
    if (!is_set(headers, routing, "User-Agent"))
        headers_add(headers, "User-Agent", "outboxd/" OUTBOXD_VERSION);
    if (!is_set(headers, routing, "Accept"))
        headers_add(headers, "Accept", "*/*");
}

void request_add_identity(struct headers *headers)
{
    add_identity(headers, &(struct routing){0});
}

struct request_plan *request_plan_new(const struct stream_config *stream,
                                      const struct framing *framing, bool masked)
{
    struct request_plan *plan = mem_alloc(1, sizeof *plan);
    plan->stream = stream;
    plan->framing = framing;
    plan->masked = masked;
    plan->signer = signer_new(&stream->auth);
    secrets_add_stream(&plan->secrets, stream);
    plan->api = api_of(stream->format);
    plan->ack_timeout_ms = splunk_ack_timeout_ms(stream);
    plan->parts = url_parse(stream->url);
    api_complete_url(stream, &plan->parts.path, &plan->parts.query);
    plan->url = url_join(&plan->parts);

    add_configured_headers(plan);
    add_identity(&plan->common, &stream->shaping.routing);
    add_authorization(plan);
    if (!is_set(&plan->common, &stream->shaping.routing, "Content-Type"))
        headers_add(&plan->content, "Content-Type", framing->content_type);
    if (stream->http.compression == COMPRESSION_GZIP)
        headers_add(&plan->content, "Content-Encoding", "gzip");
    return plan;
}

void request_plan_free(struct request_plan *plan)
{
    signer_free(plan->signer);
    secret_set_free(&plan->secrets);
    headers_free(&plan->content);
    headers_free(&plan->common);
    url_free(&plan->parts);
    free(plan->url);
    free(plan);
}

const char *request_url(const struct request_plan *plan, struct bytes route, struct buf *room)
{
    struct bytes path = route_find(route, "path");
    if (path.size == 0)
        return plan->url;
    room->size = 0;
    url_add_extended(room, &plan->parts, path);
    return buf_text(room);
}

const char *request_method(const struct request_plan *plan)
{
    return plan->framing->method ? plan->framing->method : "POST";
}

/* A header whose value came out blank is left out. */
static void add_routed_headers(struct bytes route, struct headers *headers)
{
    for (struct route_value value; route_next(&route, &value);)
        if (value.is_header && strspn(value.text.data, " ") < value.text.size)
            headers_add(headers, value.name, value.text.data);
}

/* Masked too: with a signature, whoever reads it could deliver that body. */
static void add_signature(const struct request_plan *plan, struct bytes id,
                          struct request_content content, struct buf *value)
{
    if (plan->masked)
        buf_add_text(value, REQUEST_MASK);
    else
        signer_sign(plan->signer, id, content.time_s, content.body, value);
}

static void sign_hmac(const struct request_plan *plan, struct request_content content,
                      struct headers *headers)
{
    const char *prefix = plan->stream->auth.header_prefix;
    buf_add_text(&headers->lines, prefix);
    json_add_integer(headers_begin(headers, "-Timestamp"), content.time_s);
    headers_end(headers);
    buf_add_text(&headers->lines, prefix);
    add_signature(plan, (struct bytes){0}, content, headers_begin(headers, "-Signature"));
    headers_end(headers);
    if (plan->stream->auth.secrets.count == 1)
        return;

    /* Receivers compare the header above as a whole, so it cannot carry a second signature. */
    buf_add_text(&headers->lines, prefix);
    struct buf *value = headers_begin(headers, "-Signature-Previous");
    if (plan->masked)
        buf_add_text(value, REQUEST_MASK);
    else
        signer_sign_with_earlier(plan->signer, content.time_s, content.body, value);
    headers_end(headers);
}

static void sign_standard_webhooks(const struct request_plan *plan, struct request_content content,
                                   struct headers *headers)
{
    struct buf id = {0};
    if (content.event_id.size > 0)
        signing_add_event_id(&id, content.event_id);
    else
        signing_add_body_id(&id, content.body);
    headers_add(headers, "webhook-id", buf_text(&id));
    json_add_integer(headers_begin(headers, "webhook-timestamp"), content.time_s);
    headers_end(headers);
    add_signature(plan, buf_bytes(&id), content, headers_begin(headers, "webhook-signature"));
    headers_end(headers);
    buf_free(&id);
}

static void identify_and_sign(const struct request_plan *plan, struct request_content content,
                              struct headers *headers)
{
    if (plan->ack_timeout_ms > 0)
        headers_add(headers, SPLUNK_CHANNEL_HEADER, content.channel);
    if (plan->stream->auth.type == AUTH_STANDARD_WEBHOOKS) {
        sign_standard_webhooks(plan, content, headers);
        return;
    }
    if (plan->framing->single && content.event_id.size > 0) {
        signing_add_event_id(headers_begin(headers, "webhook-id"), content.event_id);
        headers_end(headers);
    }
    if (plan->stream->auth.type == AUTH_HMAC)
        sign_hmac(plan, content, headers);
}

void request_add_headers(const struct request_plan *plan, struct request_content content,
                         struct headers *headers)
{
    headers_add_all(headers, &plan->common);
    headers_add_all(headers, &plan->content);
    add_routed_headers(content.route, headers);
    identify_and_sign(plan, content, headers);
}

void request_add_poll_headers(const struct request_plan *plan, struct request_content content,
                              struct headers *headers)
{
    headers_add_all(headers, &plan->common);
    if (!headers_have(&plan->common, "Content-Type"))
        headers_add(headers, "Content-Type", "application/json");
    identify_and_sign(plan, content, headers);
}

void request_add_token(const struct request_plan *plan, struct secret token,
                       struct headers *headers)
{
    add_credential(plan, "Bearer", token, headers);
}

/* Takes the text up to the next `separator` off `*rest`, and that separator. */
static struct bytes take_piece(struct bytes *rest, char separator)
{
    const char *end = memchr(rest->data, separator, rest->size);
    struct bytes piece = {rest->data, end ? (size_t)(end - rest->data) : rest->size};
    size_t taken = piece.size + (end ? 1 : 0);
    *rest = (struct bytes){rest->data + taken, rest->size - taken};
    return piece;
}

static bool has_piece(struct bytes list, char separator, struct bytes piece)
{
    while (list.size > 0)
        if (bytes_equal(take_piece(&list, separator), piece))
            return true;
    return false;
}

/* Appends `list` with each piece masked that is not also in `known`. */
static void add_masked(struct buf *out, struct bytes list, char separator, struct bytes known)
{
    while (list.size > 0) {
        size_t before = list.size;
        struct bytes piece = take_piece(&list, separator);
        bool harmless = piece.size == 0 || has_piece(known, separator, piece);
        buf_add(out, harmless ? piece : BYTES(REQUEST_MASK));
        if (before - list.size > piece.size)
            buf_add_char(out, separator);
    }
}

char *request_masked_url(const struct request_plan *plan, struct bytes route)
{
    struct url_parts bare = {0};
    buf_add_char(&bare.path, '/');
    api_complete_url(plan->stream, &bare.path, &bare.query);

    const struct url_parts *real = &plan->parts;
    struct url_parts shown = {.scheme = real->scheme, .authority = real->authority};
    add_masked(&shown.path, buf_bytes(&real->path), '/', buf_bytes(&bare.path));
    add_masked(&shown.query, buf_bytes(&real->query), '&', buf_bytes(&bare.query));
    struct buf url = {0};
    url_add_extended(&url, &shown, route_find(route, "path"));
    buf_free(&shown.path);
    buf_free(&shown.query);
    url_free(&bare);
    return buf_text(&url);
}
