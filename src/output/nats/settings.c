#include "output/nats/settings.h"

#include <strings.h>

#include "base/prefix.h"

enum {
    DEFAULT_PORT = 4222,
    MAX_SUBJECT_BYTES = 2048, /* a server's max_control_line is 4096 by default */
    MAX_HEADER_BYTES = 4096,
    MAX_PREFIX_BYTES = 128,
};

/* The quote and the backslash are left out since a denial would spell them differently. */
static bool may_stand_in_subject(char c)
{
    return c > ' ' && c <= '~' && c != '*' && c != '>' && c != '"' && c != '\\';
}

/* A subject that starts with $ is a request to the server, such as one to delete a stream. */
static void add_token_byte(struct buf *out, char c)
{
    if (may_stand_in_subject(c) && c != '.' && c != '$' && c != '%')
        buf_add_char(out, c);
    else
        buf_printf(out, "%%%02X", (unsigned char)c);
}

/* A value stays within one token, so the tenant "a.b" cannot reach the subjects of tenant "a". */
static void escape_token(struct buf *out, struct bytes value)
{
    for (size_t at = 0; at < value.size; at++)
        add_token_byte(out, value.data[at]);
}

/* An action's dots separate tokens, except where a token would be empty. */
static void escape_tokens(struct buf *out, struct bytes action)
{
    for (size_t at = 0; at < action.size; at++) {
        if (action.data[at] == '.' && at > 0 && at + 1 < action.size && action.data[at - 1] != '.')
            buf_add_char(out, '.');
        else
            add_token_byte(out, action.data[at]);
    }
}

static bool check_subject(struct bytes text, struct error *error)
{
    bool in_token = false;
    for (size_t at = 0; at < text.size; at++) {
        if (!may_stand_in_subject(text.data[at]))
            return error_set(error, "must be printable ASCII without a space, quote, backslash or "
                                    "the wildcards * and >");
        if (text.data[at] == '.' && !in_token)
            return error_set(error, "must not start with a dot, or have two in a row");
        in_token = text.data[at] != '.';
    }
    return in_token || error_set(error, "must not be empty, or end with a dot");
}

static bool check_prefix(const char *text, struct error *error)
{
    bool ok = strlen(text) <= MAX_PREFIX_BYTES;
    for (const char *c = text; *c; c++)
        ok &= *c > ' ' && *c <= '~';
    return ok ||
           error_set(error, "must be at most %d characters of printable ASCII, without a space",
                     MAX_PREFIX_BYTES);
}

static bool check_inbox_prefix(const char *text, struct error *error)
{
    return check_prefix(text, error) && check_subject(bytes_of(text), error);
}

static void escape_header(struct buf *out, struct bytes value)
{
    place_http_header.escape(out, value);
}

static bool check_header(struct bytes text, struct error *error)
{
    return place_http_header.check(text, error);
}

static const char *why_reserved(const char *name)
{
    if (strcasecmp(name, "Nats-Msg-Id") == 0)
        return "it holds the event's id; see nats.id_prefix";
    bool is_harmless = strcmp(name, "Nats-Expected-Stream") == 0 || strcmp(name, "Nats-TTL") == 0;
    if (starts_with_ignoring_case(name, "Nats-") && !is_harmless)
        return "it is an instruction to the server; only Nats-Expected-Stream and Nats-TTL may be";
    return NULL;
}

static const struct text_place place_subject = {escape_token, check_subject, MAX_SUBJECT_BYTES,
                                                .needs_values = true,
                                                .escape_action = escape_tokens};
static const struct text_place place_header = {escape_header, check_header, MAX_HEADER_BYTES,
                                               .why_reserved = why_reserved};

#define FIELD(field) .offset = offsetof(struct nats_settings, field)

const struct key nats_keys[NATS_KEY_COUNT] = {
    {"subject", KEY_ROUTE, .fallback = "outbox.{{action}}", .place = &place_subject},
    {"headers", KEY_ROUTE_HEADERS, .place = &place_header},
    {"id_prefix", KEY_TEXT, FIELD(id_prefix), .check = check_prefix},
    {"inbox_prefix", KEY_TEXT, FIELD(inbox_prefix), "_INBOX", .check = check_inbox_prefix},
};

bool nats_url_parse(const char *text, struct nats_url *url, struct error *error)
{
    static const struct tcp_peer_list rules = {
        .default_port = DEFAULT_PORT,
        .max_count = NATS_MAX_SERVERS,
        .noun = "servers",
        .login_hint = "put it in auth, with type basic or bearer",
        .path_hint = "the subject goes in nats.subject",
    };
    *url = (struct nats_url){.tls = starts_with_ignoring_case(text, "nats+tls:")};
    url->count = tcp_peer_parse_list(text, &rules, url->servers, error);
    return url->count > 0;
}
