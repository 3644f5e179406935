#include "output/http/secrets.h"

#include <curl/curl.h>
#include <strings.h>

#include "base/mem.h"
#include "base/prefix.h"
#include "output/http_client/url.h"

enum {
    /* Up to this size, a part of a path in lower-case letters is a word, such as "events". */
    MAX_WORD_SIZE = 7,
};

static void add_secret(struct secret_set *set, struct secret secret)
{
    secret_set_add(set, bytes_of(secret.exposed));
}

static void add_possible_token(struct secret_set *set, struct bytes text)
{
    if (text.size >= SECRET_MIN_TOKEN_SIZE)
        secret_set_add(set, text);
}

static void add_url_piece(struct secret_set *set, struct bytes piece)
{
    if (piece.size < SECRET_MIN_TOKEN_SIZE)
        return;
    secret_set_add(set, piece);
    char *decoded = mem_must(curl_easy_unescape(NULL, piece.data, (int)piece.size, NULL));
    if (!bytes_equal(bytes_of(decoded), piece))
        add_possible_token(set, bytes_of(decoded));
    curl_free(decoded);
}

static void add_url(struct secret_set *set, struct secret url)
{
    if (!secret_is_set(url))
        return;
    struct url_parts parts = url_parse(url);
    secret_set_add(set, buf_bytes(parts.password.size ? &parts.password : &parts.username));

    char *rest = buf_text(&parts.path);
    for (const char *part; (part = strsep(&rest, "/"));)
        if (strlen(part) > MAX_WORD_SIZE || part[strspn(part, "abcdefghijklmnopqrstuvwxyz")])
            add_url_piece(set, bytes_of(part));
    rest = buf_text(&parts.query);
    for (const char *part; (part = strsep(&rest, "&"));) {
        const char *equals = strchr(part, '=');
        add_url_piece(set, bytes_of(equals ? equals + 1 : part));
    }
    url_free(&parts);
}

/* Of "Token abc123", a server may echo all or only the second word. */
static void add_header_value(struct secret_set *set, const char *value)
{
    const char *space = strrchr(value, ' ');
    add_possible_token(set, bytes_of(value));
    if (space)
        add_possible_token(set, bytes_of(space + 1));
}

static bool is_public_header(const char *name)
{
    static const char *const names[] = {"Accept", "Content-Type", "Host", "User-Agent"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcasecmp(name, names[i]) == 0)
            return true;
    return false;
}

static void add_auth(struct secret_set *set, const struct auth_config *auth)
{
    add_secret(set, auth->token);
    add_secret(set, auth->password);
    if (!secret_is_set(auth->password))
        secret_set_add(set, bytes_of(auth->username)); /* an API key, then */
    for (size_t i = 0; i < auth->secrets.count; i++) {
        const char *secret = auth->secrets.items[i].exposed;
        secret_set_add(set, bytes_of(secret));
        if (starts_with(secret, "whsec_"))
            secret_set_add(set, bytes_of(secret + strlen("whsec_")));
    }
    if (auth->type != AUTH_OAUTH2)
        return;
    add_url(set, auth->token_url);
    add_secret(set, auth->client_secret);
    for (size_t i = 0; i < auth->form_count; i++)
        add_possible_token(set, bytes_of(auth->form[i].value.exposed));
    /* As basic auth it is percent-encoded first, and then goes into base64. */
    char *encoded = mem_must(curl_easy_escape(NULL, auth->client_secret.exposed, 0));
    secret_set_add(set, bytes_of(encoded));
    curl_free(encoded);
}

void secrets_add_stream(struct secret_set *set, const struct stream_config *stream)
{
    add_url(set, stream->url);
    add_url(set, stream->http.proxy);
    add_secret(set, stream->redact_key);
    add_auth(set, &stream->auth);
    for (size_t i = 0; i < stream->http.header_count; i++)
        if (!is_public_header(stream->http.headers[i].name))
            add_header_value(set, stream->http.headers[i].value.exposed);
    for (size_t i = 0; i < stream->shaping_secrets.count; i++) {
        const char *content = stream->shaping_secrets.items[i].exposed;
        add_header_value(set, content);
        if (strchr(content, '%'))
            add_url_piece(set, bytes_of(content));
    }
}

/* Each word of "Bearer TOKEN", "v1,BASE64 v1,BASE64" or "t=TIME,v1=HEX", without its label. */
static void add_words(struct secret_set *set, const char *value)
{
    for (size_t size; *value; value += size + (value[size] != '\0')) {
        size = strcspn(value, " ,");
        size_t label = starts_with(value, "v1=") ? strlen("v1=") : 0;
        if (!starts_with(value, "t="))
            add_possible_token(set, (struct bytes){value + label, size - label});
    }
}

void secrets_add_request(struct secret_set *set, const struct headers *headers)
{
    for (char *line = headers_next(headers, NULL); line; line = headers_next(headers, line)) {
        struct bytes name = {line, strcspn(line, ":")};
        const char *value = line + name.size + strlen(": ");
        if (bytes_equal(name, BYTES("Authorization")))
            secret_set_add(set, bytes_of(strchr(value, ' ') ? strchr(value, ' ') + 1 : value));
        else if (bytes_end_with(name, BYTES("-Signature")) ||
                 bytes_equal(name, BYTES("webhook-signature")))
            add_words(set, value);
    }
}
