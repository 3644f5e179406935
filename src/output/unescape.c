#include "output/unescape.h"

#include <assert.h>
#include <ctype.h>
#include <unistr.h>

#include "base/mem.h"
#include "base/prefix.h"

enum {
    MAX_UTF8_SIZE = 4,
    MAX_ENTITY_DIGITS = 7,
};

static struct bytes after(struct bytes text, size_t size)
{
    return (struct bytes){text.data + size, text.size - size};
}

/* Reads up to `most` digits, and returns how many there were. */
static size_t read_digits(struct bytes text, unsigned base, size_t most, ucs4_t *value)
{
    static const char digits[] = "0123456789abcdef";
    size_t count = 0;
    for (*value = 0; count < most && count < text.size; count++) {
        const char *digit = memchr(digits, tolower((unsigned char)text.data[count]), base);
        if (!digit)
            break;
        *value = *value * base + (ucs4_t)(digit - digits);
    }
    return count;
}

static bool read_hex(struct bytes text, const char *prefix, size_t count, ucs4_t *value)
{
    return bytes_start_with(text, bytes_of(prefix)) &&
           read_digits(after(text, strlen(prefix)), 16, count, value) == count;
}

/* Like the functions below, it returns the bytes taken, or 0 if there is no valid escape. */
static size_t add_character(struct buf *out, ucs4_t c, size_t taken)
{
    int size = u8_uctomb((uint8_t *)buf_room(out, MAX_UTF8_SIZE), c, MAX_UTF8_SIZE);
    if (size <= 0)
        return 0;
    out->size += (size_t)size;
    return taken;
}

static size_t add_byte(struct buf *out, ucs4_t byte, size_t taken)
{
    buf_add_char(out, (char)byte);
    return taken;
}

static size_t read_backslash(struct bytes text, struct buf *out)
{
    ucs4_t c, low;
    if (read_hex(text, "\\u", 4, &c)) {
        if (c >> 10 == 0xd800 >> 10 && read_hex(after(text, 6), "\\u", 4, &low))
            return add_character(out, 0x10000 + ((c & 0x3ff) << 10) + (low & 0x3ff), 12);
        return add_character(out, c, 6);
    }
    if (read_hex(text, "\\x", 2, &c))
        return add_byte(out, c, 4);
    if (text.size < 2 || text.data[0] != '\\')
        return 0;
    c = (unsigned char)text.data[1];
    return add_byte(out, c == 'n' ? '\n' : c == 'r' ? '\r' : c == 't' ? '\t' : c, 2);
}

static size_t read_percent(struct bytes text, struct buf *out)
{
    ucs4_t byte;
    return read_hex(text, "%", 2, &byte) ? add_byte(out, byte, 3) : 0;
}

static size_t read_entity(struct bytes text, struct buf *out)
{
    static const struct {
        const char *name;
        ucs4_t c;
    } named[] = {{"&amp;", '&'}, {"&lt;", '<'}, {"&gt;", '>'}, {"&quot;", '"'}, {"&apos;", '\''}};
    for (size_t i = 0; i < COUNT_OF(named); i++)
        if (bytes_start_with(text, bytes_of(named[i].name)))
            return add_character(out, named[i].c, strlen(named[i].name));
    if (!bytes_start_with(text, BYTES("&#")))
        return 0;

    bool hex = bytes_start_with(text, BYTES("&#x"));
    size_t at = hex ? 3 : 2;
    ucs4_t c;
    size_t digits = read_digits(after(text, at), hex ? 16 : 10, MAX_ENTITY_DIGITS, &c);
    at += digits;
    return digits > 0 && bytes_start_with(after(text, at), BYTES(";"))
               ? add_character(out, c, at + 1)
               : 0;
}

static size_t read_escape(enum escaping escaping, struct bytes text, struct buf *out)
{
    switch (escaping) {
    case ESCAPING_BACKSLASH:
        return read_backslash(text, out);
    case ESCAPING_PERCENT:
        return read_percent(text, out);
    case ESCAPING_FORM:
        return text.data[0] == '+' ? add_byte(out, ' ', 1) : read_percent(text, out);
    case ESCAPING_HTML:
        return read_entity(text, out);
    case ESCAPING_UTF16:
        return text.data[0] == '\0';
    case ESCAPING_COUNT:
        break;
    }
    return 0;
}

bool unescape_applies(enum escaping escaping, struct bytes text)
{
    static const char marks[ESCAPING_COUNT] = {
        [ESCAPING_BACKSLASH] = '\\', [ESCAPING_PERCENT] = '%', [ESCAPING_FORM] = '+',
        [ESCAPING_HTML] = '&',       [ESCAPING_UTF16] = '\0',
    };
    return text.size > 0 && memchr(text.data, marks[escaping], text.size);
}

size_t unescape_next(enum escaping escaping, struct bytes text, struct buf *out)
{
    assert(text.size > 0);
    size_t taken = read_escape(escaping, text, out);
    return taken ? taken : add_byte(out, (unsigned char)text.data[0], 1);
}
