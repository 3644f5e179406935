#include "output/http_client/headers.h"

#include <stdlib.h>
#include <strings.h>

#include "base/encoding.h"
#include "base/mem.h"

void headers_free(struct headers *headers)
{
    if (headers->lines.data)
        explicit_bzero(headers->lines.data, headers->lines.capacity);
    buf_free(&headers->lines);
}

struct buf *headers_begin(struct headers *headers, const char *name)
{
    buf_add_text(&headers->lines, name);
    buf_add(&headers->lines, BYTES(": "));
    return &headers->lines;
}

void headers_end(struct headers *headers)
{
    buf_add_char(&headers->lines, '\0');
}

void headers_add(struct headers *headers, const char *name, const char *value)
{
    buf_add_text(headers_begin(headers, name), value);
    headers_end(headers);
}

void headers_add_basic(struct headers *headers, const char *username, const char *password)
{
    char *pair = mem_printf("%s:%s", username, password);
    struct buf *value = headers_begin(headers, "Authorization");
    buf_add_text(value, "Basic ");
    encoding_add_base64(value, pair, strlen(pair));
    headers_end(headers);
    free(pair);
}

void headers_add_all(struct headers *headers, const struct headers *more)
{
    buf_add(&headers->lines, buf_bytes(&more->lines));
}

bool headers_have(const struct headers *headers, const char *name)
{
    size_t size = strlen(name);
    for (char *line = headers_next(headers, NULL); line; line = headers_next(headers, line))
        if (strncasecmp(line, name, size) == 0 && line[size] == ':')
            return true;
    return false;
}

char *headers_next(const struct headers *headers, const char *line)
{
    size_t at = line ? (size_t)(line - headers->lines.data) + strlen(line) + 1 : 0;
    return at < headers->lines.size ? headers->lines.data + at : NULL;
}
