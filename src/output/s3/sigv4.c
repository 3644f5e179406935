#include "output/s3/sigv4.h"

#include <ctype.h>
#include <openssl/hmac.h>
#include <stdlib.h>
#include <strings.h>

#include "base/mem.h"
#include "config/file.h"

#define ALGORITHM "AWS4-HMAC-SHA256"

struct header {
    struct bytes name;
    const char *value;
};

void sigv4_add_encoded(struct buf *out, const char *text, bool is_path)
{
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if ((isascii(*c) && isalnum(*c)) || strchr("-_.~", *c) || (is_path && *c == '/'))
            buf_add_char(out, (char)*c);
        else
            buf_printf(out, "%%%02X", *c);
    }
}

static void add_in_lower_case(struct buf *out, struct bytes text)
{
    for (size_t i = 0; i < text.size; i++)
        buf_add_char(out, (char)tolower((unsigned char)text.data[i]));
}

static int compare_names(const void *left, const void *right)
{
    struct bytes a = ((const struct header *)left)->name, b = ((const struct header *)right)->name;
    int order = strncasecmp(a.data, b.data, a.size < b.size ? a.size : b.size);
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

/* Appends the headers in their canonical form to `lines`, and their names to `names`. */
static void add_canonical_headers(struct buf *lines, struct buf *names,
                                  const struct headers *headers)
{
    struct header *sorted = NULL;
    size_t count = 0;
    for (char *line = headers_next(headers, NULL); line; line = headers_next(headers, line)) {
        struct bytes name = {line, strcspn(line, ":")};
        sorted = mem_resize(sorted, count + 1, sizeof *sorted);
        sorted[count++] = (struct header){name, line + name.size + strlen(": ")};
    }
    if (count > 0)
        qsort(sorted, count, sizeof *sorted, compare_names);
    for (size_t i = 0; i < count; i++) {
        add_in_lower_case(lines, sorted[i].name);
        buf_printf(lines, ":%s\n", sorted[i].value);
        buf_add_text(names, i ? ";" : "");
        add_in_lower_case(names, sorted[i].name);
    }
    free(sorted);
}

static void add_request_hash(struct buf *out, struct buf *signed_names,
                             const struct sigv4_request *request, const struct headers *headers)
{
    struct buf canonical = {0};
    buf_printf(&canonical, "%s\n%s\n%s\n", request->method, request->path, request->query);
    add_canonical_headers(&canonical, signed_names, headers);
    buf_printf(&canonical, "\n%s\n", buf_text(signed_names));
    notation_add_sha256(&canonical, &request->body_sha256);

    struct sha256 hash = sha256_of(buf_bytes(&canonical));
    notation_add_sha256(out, &hash);
    file_discard(&canonical);
}

/* The secret keys an HMAC of the first text, which keys one of the next, and so on. */
static void add_signature(struct buf *out, struct secret secret, const char *const *texts)
{
    struct buf key = {0};
    buf_printf(&key, "AWS4%s", secret.exposed);
    struct sha256 mac = {0};
    for (; *texts; texts++) {
        mem_must(HMAC(EVP_sha256(), key.data, (int)key.size, (const unsigned char *)*texts,
                      strlen(*texts), mac.bytes, NULL));
        key.size = 0;
        buf_add(&key, (struct bytes){(const char *)mac.bytes, sizeof mac.bytes});
    }
    notation_add_sha256(out, &mac);
    file_discard(&key);
}

void sigv4_sign(const struct sigv4_request *request, const struct aws_keys *keys,
                struct headers *headers)
{
    struct tm utc = {0};
    char moment[sizeof "20260301T093000Z"] = "", day[sizeof "20260301"] = "";
    gmtime_r(&request->time_s, &utc);
    (void)strftime(moment, sizeof moment, "%Y%m%dT%H%M%SZ", &utc);
    (void)strftime(day, sizeof day, "%Y%m%d", &utc);

    headers_add(headers, "X-Amz-Date", moment);
    notation_add_sha256(headers_begin(headers, "X-Amz-Content-Sha256"), &request->body_sha256);
    headers_end(headers);
    if (secret_is_set(keys->session_token))
        headers_add(headers, "X-Amz-Security-Token", keys->session_token.exposed);

    char *scope = mem_printf("%s/%s/%s/aws4_request", day, request->region, request->service);
    struct buf to_sign = {0}, names = {0};
    buf_printf(&to_sign, ALGORITHM "\n%s\n%s\n", moment, scope);
    add_request_hash(&to_sign, &names, request, headers);

    struct buf *value = headers_begin(headers, "Authorization");
    buf_printf(value, ALGORITHM " Credential=%s/%s, SignedHeaders=%s, Signature=", keys->id, scope,
               buf_text(&names));
    add_signature(value, keys->secret,
                  (const char *const[]){day, request->region, request->service, "aws4_request",
                                        buf_text(&to_sign), NULL});
    headers_end(headers);
    buf_free(&names);
    buf_free(&to_sign);
    free(scope);
}
