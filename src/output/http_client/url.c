#include "output/http_client/url.h"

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

struct url_parts url_parse(struct secret url)
{
    struct url_parts parts = {0};
    CURLU *parsed = mem_must(curl_url());
    if (curl_url_set(parsed, CURLUPART_URL, url.exposed, CURLU_NON_SUPPORT_SCHEME) == CURLUE_OK) {
        add_part(&parts.scheme, "", parsed, CURLUPART_SCHEME, 0);
        add_part(&parts.authority, "", parsed, CURLUPART_HOST, 0);
        add_part(&parts.authority, ":", parsed, CURLUPART_PORT, CURLU_NO_DEFAULT_PORT);
        add_part(&parts.username, "", parsed, CURLUPART_USER, CURLU_URLDECODE);
        add_part(&parts.password, "", parsed, CURLUPART_PASSWORD, CURLU_URLDECODE);
        add_part(&parts.path, "", parsed, CURLUPART_PATH, 0);
        add_part(&parts.query, "", parsed, CURLUPART_QUERY, 0);
    }
    curl_url_cleanup(parsed);
    return parts;
}

void url_free(struct url_parts *parts)
{
    buf_free(&parts->scheme);
    buf_free(&parts->authority);
    buf_free(&parts->username);
    buf_free(&parts->password);
    buf_free(&parts->path);
    buf_free(&parts->query);
}

void url_add_extended(struct buf *out, const struct url_parts *parts, struct bytes more)
{
    const char *mark = memchr(more.data, '?', more.size);
    struct bytes path = {more.data, mark ? (size_t)(mark - more.data) : more.size};
    struct bytes query = mark ? (struct bytes){mark + 1, more.size - path.size - 1} : BYTES("");

    buf_add(out, buf_bytes(&parts->scheme));
    buf_add_text(out, "://");
    buf_add(out, buf_bytes(&parts->authority));
    buf_add(out, buf_bytes(&parts->path));
    if (path.size > 0 && bytes_end_with(buf_bytes(&parts->path), BYTES("/")))
        out->size--;
    buf_add(out, path);

    if (parts->query.size > 0 || query.size > 0)
        buf_add_char(out, '?');
    buf_add(out, buf_bytes(&parts->query));
    if (parts->query.size > 0 && query.size > 0)
        buf_add_char(out, '&');
    buf_add(out, query);
}

char *url_join(const struct url_parts *parts)
{
    struct buf url = {0};
    url_add_extended(&url, parts, BYTES(""));
    return buf_text(&url);
}
