#include "http/endpoint.h"

#include <curl/curl.h>

#include "base/mem.h"

static void add_part(struct buf *out, const char *before, CURLU *url, CURLUPart part,
                     unsigned flags)
{
    char *text = NULL;
    if (curl_url_get(url, part, &text, flags) == CURLUE_OK)
        buf_printf(out, "%s%s", before, text);
    curl_free(text);
}

struct endpoint endpoint_parse(struct secret url)
{
    struct endpoint endpoint = {0};
    CURLU *parsed = mem_must(curl_url());
    if (curl_url_set(parsed, CURLUPART_URL, url.exposed, CURLU_NON_SUPPORT_SCHEME) == CURLUE_OK) {
        add_part(&endpoint.scheme, "", parsed, CURLUPART_SCHEME, 0);
        add_part(&endpoint.authority, "", parsed, CURLUPART_HOST, 0);
        add_part(&endpoint.authority, ":", parsed, CURLUPART_PORT, CURLU_NO_DEFAULT_PORT);
        add_part(&endpoint.username, "", parsed, CURLUPART_USER, CURLU_URLDECODE);
        add_part(&endpoint.password, "", parsed, CURLUPART_PASSWORD, CURLU_URLDECODE);
        add_part(&endpoint.path, "", parsed, CURLUPART_PATH, 0);
        add_part(&endpoint.query, "", parsed, CURLUPART_QUERY, 0);
    }
    curl_url_cleanup(parsed);
    return endpoint;
}

void endpoint_free(struct endpoint *endpoint)
{
    buf_free(&endpoint->scheme);
    buf_free(&endpoint->authority);
    buf_free(&endpoint->username);
    buf_free(&endpoint->password);
    buf_free(&endpoint->path);
    buf_free(&endpoint->query);
}

char *endpoint_url(const struct endpoint *endpoint)
{
    struct buf url = {0};
    buf_add(&url, buf_bytes(&endpoint->scheme));
    buf_add_text(&url, "://");
    buf_add(&url, buf_bytes(&endpoint->authority));
    buf_add(&url, buf_bytes(&endpoint->path));
    if (endpoint->query.size > 0)
        buf_add_char(&url, '?');
    buf_add(&url, buf_bytes(&endpoint->query));
    return buf_text(&url);
}
