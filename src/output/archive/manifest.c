#include "output/archive/manifest.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"

#define FIRST_LINE "# outboxd manifest, version 1"
#define NUMBER "# number: "
#define STREAM "# stream: "
#define SEALED_AT "# sealed_at: "
#define COMPLETE_BEFORE "# complete_before: "
#define SIGNATURE "# signature: "
/* With the start that every Ed25519 key has in DER, the value is the middle line of its PEM. */
#define PUBLIC_KEY "# public_key: MCowBQYDK2VwAyEA"

enum {
    SIGNATURE_TEXT_SIZE = 88,
    LAST_LINE_SIZE = sizeof SIGNATURE - 1 + SIGNATURE_TEXT_SIZE + 1,
    NUMBER_DIGITS = 9,
};

void manifest_add_key(struct buf *out, int64_t number)
{
    assert(number >= 0 && number <= MANIFEST_MAX_NUMBER);
    buf_printf(out, MANIFEST_PREFIX "%03" PRId64 "/%03" PRId64 "/%09" PRId64 ".txt",
               number / 1000000, number / 1000 % 1000, number);
}

/* 0 unless it has only digits, and not too many. */
static int64_t parse_number(struct bytes text)
{
    int64_t number = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (i == NUMBER_DIGITS || text.data[i] < '0' || text.data[i] > '9')
            return 0;
        number = 10 * number + (text.data[i] - '0');
    }
    return number;
}

int64_t manifest_number_of(const char *key)
{
    struct bytes rest = bytes_of(key);
    notation_take(&rest, strlen(MANIFEST_PREFIX "000/000/"));
    int64_t number = parse_number(notation_take(&rest, NUMBER_DIGITS));
    struct buf written = {0};
    manifest_add_key(&written, number);
    bool is_same = strcmp(buf_text(&written), key) == 0;
    buf_free(&written);
    return is_same ? number : 0;
}

static void add_previous(struct buf *out, const struct manifest *manifest)
{
    notation_add_sha256(out, &manifest->previous);
    buf_add_text(out, "  ");
    manifest_add_key(out, manifest->number - 1);
}

static void add_stream(struct buf *out, const char *name)
{
    size_t start = out->size;
    text_add_ascii(out, bytes_of(name));
    if (out->size - start > MANIFEST_MAX_STREAM)
        out->size = start + MANIFEST_MAX_STREAM;
}

void manifest_write(struct buf *out, const struct manifest *manifest,
                    const struct ed25519_private *key)
{
    assert(out->size == 0 && manifest->objects.count <= MANIFEST_MAX_OBJECTS);
    struct ed25519_public public = ed25519_public_of(key);
    buf_printf(out, FIRST_LINE "\n" NUMBER "%" PRId64 "\n" STREAM, manifest->number);
    add_stream(out, manifest->stream);
    buf_add_text(out, "\n" SEALED_AT);
    notation_add_time(out, manifest->sealed_at_ms, TIME_RFC3339);
    buf_add_text(out, "\n" COMPLETE_BEFORE);
    notation_add_time(out, manifest->complete_before_ms, TIME_RFC3339);
    buf_add_text(out, "\n" PUBLIC_KEY);
    notation_add_base64(out, &public, sizeof public, BASE64_PLAIN);
    buf_add_char(out, '\n');
    if (manifest->number > 1) {
        add_previous(out, manifest);
        buf_add_char(out, '\n');
    }
    for (size_t i = 0; i < manifest->objects.count; i++) {
        notation_add_sha256(out, &manifest->objects.items[i].hash);
        buf_add_text(out, "  ");
        object_name_add_key(out, &manifest->objects.items[i]);
        buf_add_char(out, '\n');
    }
    struct ed25519_signature signature = ed25519_sign(key, buf_bytes(out));
    buf_add_text(out, SIGNATURE);
    notation_add_base64(out, &signature, sizeof signature, BASE64_PLAIN);
    buf_add_char(out, '\n');
}

struct lines {
    struct bytes rest;
    struct bytes line; /* the one in hand, without its label and its line feed */
    size_t number;     /* of that line */
};

/* Moves to the next line, which must start with `label`. */
static bool next_line(struct lines *lines, const char *label)
{
    lines->number++;
    const char *end = lines->rest.size ? memchr(lines->rest.data, '\n', lines->rest.size) : NULL;
    if (!end)
        return false;
    lines->line = notation_take(&lines->rest, (size_t)(end - lines->rest.data));
    notation_take(&lines->rest, 1);
    return notation_skip(&lines->line, label);
}

static bool parse_stream(struct bytes text, struct manifest *manifest)
{
    if (text.size > MANIFEST_MAX_STREAM)
        return false;
    memcpy(manifest->stream, text.data, text.size);
    return true;
}

static bool parse_header(struct lines *lines, struct manifest *manifest)
{
    if (!next_line(lines, FIRST_LINE) || lines->line.size > 0 || !next_line(lines, NUMBER))
        return false;
    manifest->number = parse_number(lines->line);
    return manifest->number > 0 && next_line(lines, STREAM) &&
           parse_stream(lines->line, manifest) && next_line(lines, SEALED_AT) &&
           notation_parse_time(lines->line, &manifest->sealed_at_ms, TIME_RFC3339) &&
           next_line(lines, COMPLETE_BEFORE) &&
           notation_parse_time(lines->line, &manifest->complete_before_ms, TIME_RFC3339) &&
           next_line(lines, PUBLIC_KEY) &&
           notation_parse_base64(lines->line, &manifest->key, sizeof manifest->key, BASE64_PLAIN);
}

/* Leaves the file's key in `line`. */
static bool next_checksum(struct lines *lines, struct sha256 *hash)
{
    return next_line(lines, "") &&
           notation_parse_sha256(notation_take(&lines->line, SHA256_HEX_SIZE), hash) &&
           notation_skip(&lines->line, "  ");
}

static bool parse_previous(struct lines *lines, struct manifest *manifest)
{
    if (manifest->number == 1)
        return true;
    struct buf key = {0};
    manifest_add_key(&key, manifest->number - 1);
    bool is_valid =
        next_checksum(lines, &manifest->previous) && bytes_equal(lines->line, buf_bytes(&key));
    buf_free(&key);
    return is_valid;
}

static bool parse_objects(struct lines *lines, struct object_names *objects)
{
    while (lines->rest.size > 0 && lines->rest.data[0] != '#') {
        struct sha256 hash;
        struct object_name name;
        if (!next_checksum(lines, &hash) || !object_name_parse(lines->line, &name) ||
            !sha256_equal(&hash, &name.hash) || objects->count == MANIFEST_MAX_OBJECTS)
            return false;
        object_names_add(objects, &name);
    }
    return true;
}

static bool parse_signature(struct lines *lines, struct ed25519_signature *signature)
{
    return next_line(lines, SIGNATURE) &&
           notation_parse_base64(lines->line, signature, sizeof *signature, BASE64_PLAIN) &&
           lines->rest.size == 0;
}

bool manifest_parse(struct bytes text, struct manifest *manifest, struct error *error)
{
    *manifest = (struct manifest){0};
    struct lines lines = {.rest = text};
    struct ed25519_signature signature;
    if (parse_header(&lines, manifest) && parse_previous(&lines, manifest) &&
        parse_objects(&lines, &manifest->objects) && parse_signature(&lines, &signature))
        return true;
    object_names_free(&manifest->objects);
    if (bytes_end_with(lines.line, BYTES("\r")))
        return error_set(error, "its lines end in CRLF; copy the archive without converting text");
    return error_set(error, "line %zu is not as a relay writes it", lines.number);
}

bool manifest_is_signed_by(struct bytes text, const struct ed25519_public *key)
{
    assert(text.size > LAST_LINE_SIZE);
    struct lines last = {.rest = text};
    struct bytes signed_part = notation_take(&last.rest, text.size - LAST_LINE_SIZE);
    struct ed25519_signature signature;
    return parse_signature(&last, &signature) && ed25519_verify(key, signed_part, &signature);
}
