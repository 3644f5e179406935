#include "config/valid.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <string.h>
#include <strings.h>

#include "base/mem.h"
#include "base/prefix.h"
#include "config/listen.h"
#include "config/sealing.h"
#include "net/address_guard.h"

#define DIGITS "0123456789"
#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS

enum {
    NAME_MAX_SIZE = 63 /* PostgreSQL's limit on an identifier */
};

static bool only(const char *text, const char *allowed)
{
    return text[strspn(text, allowed)] == '\0';
}

static bool is_name(const char *text, const char *allowed)
{
    return text[0] && strlen(text) <= NAME_MAX_SIZE && only(text, allowed);
}

bool valid_stream_name(const char *text, struct error *error)
{
    return is_name(text, ALPHANUMERIC "_.-") ||
           error_set(error, "must be 1 to %d letters, digits, '_', '.' and '-'", NAME_MAX_SIZE);
}

bool valid_schema(const char *text, struct error *error)
{
    if (strncmp(text, "pg_", 3) == 0)
        return error_set(error, "must not start with pg_, which PostgreSQL reserves");
    return is_name(text, ALPHANUMERIC "_-") ||
           error_set(error, "must be 1 to %d letters, digits, '_' and '-'", NAME_MAX_SIZE);
}

bool valid_listen(const char *text, struct error *error)
{
    struct sockaddr_storage address;
    return listen_parse(text, &address) ||
           error_set(error, "must be an IP address or localhost, and a port, such as "
                            "127.0.0.1:9464, \"[::1]:9464\" or \":9464\"");
}

/* One part of a URL, or NULL with the reason in `code`. Release it with curl_free. */
static char *url_part(const char *text, CURLUPart which, CURLUcode *code)
{
    char *part = NULL;
    CURLU *url = mem_must(curl_url());
    *code = curl_url_set(url, CURLUPART_URL, text, CURLU_NON_SUPPORT_SCHEME);
    if (*code == CURLUE_OK)
        *code = curl_url_get(url, which, &part, 0);
    curl_url_cleanup(url);
    return part;
}

static bool parses_as_url(const char *text, struct error *error)
{
    if (strpbrk(text, " \t\r\n"))
        return error_set(error,
                         "holds a space or a line break; remove it, or write a space as %%20");
    if (strstr(text, "://")[3] == '/')
        return error_set(error, "has no host after the //");
    CURLUcode code;
    curl_free(url_part(text, CURLUPART_HOST, &code));
    return code == CURLUE_OK || error_set(error, "is not a valid URL: %s", curl_url_strerror(code));
}

bool valid_url(const char *text, struct error *error)
{
    if (!starts_with_ignoring_case(text, "https://") && !starts_with_ignoring_case(text, "http://"))
        return error_set(error, "must start with https:// or http://");
    return parses_as_url(text, error);
}

bool valid_proxy(const char *text, struct error *error)
{
    static const char *const schemes[] = {"http://",    "https://",  "socks4://",
                                          "socks4a://", "socks5://", "socks5h://"};
    for (size_t i = 0; i < COUNT_OF(schemes); i++)
        if (starts_with_ignoring_case(text, schemes[i]))
            return parses_as_url(text, error);
    return error_set(error, "must start with http://, https://, socks4://, socks4a://, socks5:// "
                            "or socks5h://");
}

bool valid_network(const char *text, struct error *error)
{
    struct address_range range;
    return address_range_parse(text, &range, error);
}

bool valid_secret_key(const char *text, struct error *error)
{
    return strlen(text) >= SEALING_MIN_KEY_BYTES ||
           error_set(error, "must have at least %d bytes; `openssl rand -base64 32` makes one",
                     SEALING_MIN_KEY_BYTES);
}

static bool is_loopback(const char *host)
{
    struct in_addr address;
    if (inet_pton(AF_INET, host, &address) == 1)
        return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return strcasecmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0;
}

bool url_is_exposed(const char *url)
{
    CURLUcode code;
    char *host = url_part(url, CURLUPART_HOST, &code);
    bool exposed = host && starts_with_ignoring_case(url, "http://") && !is_loopback(host);
    curl_free(host);
    return exposed;
}

bool url_has_login(const char *url)
{
    CURLUcode code;
    curl_free(url_part(url, CURLUPART_USER, &code));
    return code == CURLUE_OK;
}

bool valid_header_name(const char *text, struct error *error)
{
    return (text[0] && only(text, ALPHANUMERIC "!#$%&'*+-.^_`|~")) ||
           error_set(error, "must be a header's name such as X-Api-Key, without spaces or colons");
}

bool valid_line(const char *text, struct error *error)
{
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        if ((*c < ' ' && *c != '\t') || *c == 0x7f)
            return error_set(error, "holds a line break or another control character; it must be "
                                    "one line of text");
    return true;
}

bool valid_token(const char *text, struct error *error)
{
    if (!valid_line(text, error))
        return false;
    if (starts_with_ignoring_case(text, "Bearer ") || starts_with_ignoring_case(text, "Splunk ") ||
        starts_with_ignoring_case(text, "ApiKey "))
        return error_set(error, "must be the token alone; the word before it follows from `type`");
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        if (*c > '~')
            return error_set(error, "holds a character outside ASCII, such as a curly quote or an "
                                    "invisible space; copy it again");
    return true;
}

bool valid_username(const char *text, struct error *error)
{
    if (strchr(text, ':'))
        return error_set(error, "cannot hold a colon; the password has a key of its own");
    return valid_line(text, error);
}

bool valid_absolute_path(const char *text, struct error *error)
{
    return text[0] == '/' ? valid_line(text, error)
                          : error_set(error, "must be a path that starts with /");
}

const struct row_rule valid_word_rule = {.pattern = "^[!-~]+$", .wanted = "ASCII without spaces"};

bool valid_word(const char *text, struct error *error)
{
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        if (*c <= ' ' || *c > '~')
            return error_set(error, "must be %s", valid_word_rule.wanted);
    return true;
}
