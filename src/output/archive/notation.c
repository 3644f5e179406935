#include "output/archive/notation.h"

#include <assert.h>
#include <ctype.h>
#include <openssl/evp.h>
#include <time.h>

#include "base/encoding.h"
#include "base/mem.h"

enum {
    MAX_BASE64_BYTES = 64,
    MAX_BASE64_TEXT = (MAX_BASE64_BYTES + 2) / 3 * 4,
    TIME_DIGITS = sizeof "YYYYMMDDhhmmssmmm" - 1,
};

static const char hex_digits[16] = "0123456789abcdef";

struct sha256 sha256_of(struct bytes data)
{
    struct sha256 hash;
    mem_must(EVP_Digest(data.data, data.size, hash.bytes, NULL, EVP_sha256(), NULL) ? &hash : NULL);
    return hash;
}

void notation_add_sha256(struct buf *out, const struct sha256 *hash)
{
    encoding_add_hex(out, hash->bytes, SHA256_SIZE);
}

bool notation_parse_sha256(struct bytes text, struct sha256 *hash)
{
    if (text.size != SHA256_HEX_SIZE)
        return false;
    *hash = (struct sha256){0};
    for (size_t i = 0; i < text.size; i++) {
        const char *digit = memchr(hex_digits, text.data[i], sizeof hex_digits);
        if (!digit)
            return false;
        hash->bytes[i / 2] = (unsigned char)(hash->bytes[i / 2] << 4 | (digit - hex_digits));
    }
    return true;
}

/* Whether `text` is how its value is written. Frees `written`. */
static bool is_spelled_as(struct bytes text, struct buf *written)
{
    bool is_same = bytes_equal(text, buf_bytes(written));
    buf_free(written);
    return is_same;
}

static void replace(unsigned char *text, unsigned char from, unsigned char to)
{
    for (; *text; text++)
        if (*text == from)
            *text = to;
}

void notation_add_base64(struct buf *out, const void *data, size_t size, enum base64_style style)
{
    assert(size <= MAX_BASE64_BYTES);
    unsigned char text[MAX_BASE64_TEXT + 1];
    EVP_EncodeBlock(text, data, (int)size);
    if (style == BASE64_IN_KEY) {
        replace(text, '+', '-');
        replace(text, '/', '_');
        replace(text, '=', '\0');
    }
    buf_add_text(out, (const char *)text);
}

bool notation_parse_base64(struct bytes text, void *data, size_t size, enum base64_style style)
{
    assert(size <= MAX_BASE64_BYTES);
    unsigned char padded[MAX_BASE64_TEXT + 1] = {0}, decoded[MAX_BASE64_TEXT] = {0};
    size_t padded_size = (size + 2) / 3 * 4;
    if (text.size == 0 || text.size > padded_size)
        return false;
    memset(padded, '=', padded_size);
    memcpy(padded, text.data, text.size);
    replace(padded, '-', '+');
    replace(padded, '_', '/');
    if (EVP_DecodeBlock(decoded, padded, (int)padded_size) < 0)
        return false;
    memcpy(data, decoded, size);

    struct buf written = {0};
    notation_add_base64(&written, data, size, style);
    return is_spelled_as(text, &written);
}

void notation_add_time(struct buf *out, int64_t ms, enum time_style style)
{
    assert(ms >= 0);
    time_t seconds = ms / 1000;
    struct tm utc;
    gmtime_r(&seconds, &utc);
    char text[sizeof "YYYY/MM/DD/hh/YYYYMMDDThhmmss"];
    size_t size = style == TIME_IN_KEY
                      ? strftime(text, sizeof text, "%Y/%m/%d/%H/%Y%m%dT%H%M%S", &utc)
                      : strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", &utc);
    buf_printf(out, "%.*s.%03dZ", (int)size, text, (int)(ms % 1000));
}

/* Takes the last `count` digits off `digits`. */
static int take_digits(int64_t *digits, int count)
{
    int64_t unit = 1;
    while (count-- > 0)
        unit *= 10;
    int taken = (int)(*digits % unit);
    *digits /= unit;
    return taken;
}

/* In both styles the last digits tell the time. Writing it again checks all else. */
bool notation_parse_time(struct bytes text, int64_t *ms, enum time_style style)
{
    int64_t digits = 0, unit = 1;
    for (size_t i = text.size, count = 0; i > 0 && count < TIME_DIGITS; i--) {
        if (!isdigit((unsigned char)text.data[i - 1]))
            continue;
        digits += unit * (text.data[i - 1] - '0');
        unit *= 10;
        count++;
    }
    struct tm utc = {0};
    int fraction = take_digits(&digits, 3);
    utc.tm_sec = take_digits(&digits, 2);
    utc.tm_min = take_digits(&digits, 2);
    utc.tm_hour = take_digits(&digits, 2);
    utc.tm_mday = take_digits(&digits, 2);
    utc.tm_mon = take_digits(&digits, 2) - 1;
    utc.tm_year = take_digits(&digits, 4) - 1900;
    *ms = (int64_t)timegm(&utc) * 1000 + fraction;
    if (*ms < 0)
        return false;

    struct buf written = {0};
    notation_add_time(&written, *ms, style);
    return is_spelled_as(text, &written);
}

struct bytes notation_take(struct bytes *text, size_t size)
{
    struct bytes taken = {text->data, size < text->size ? size : text->size};
    if (taken.size > 0)
        *text = (struct bytes){text->data + taken.size, text->size - taken.size};
    return taken;
}

bool notation_skip(struct bytes *text, const char *start)
{
    struct bytes rest = *text;
    if (!bytes_equal(notation_take(&rest, strlen(start)), bytes_of(start)))
        return false;
    *text = rest;
    return true;
}
