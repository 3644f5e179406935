/*
 * Finds where JSON's tokens end, without building or converting anything, so that what is passed
 * over can be copied byte for byte. It does not validate, since PostgreSQL has done so. On invalid
 * input it stays within bounds and takes linear time. Nothing here recurses.
 */
#pragma once

#include "base/buf.h"
#include "event/chunk.h"

static inline const char *json_skip_space(const char *at, const char *end)
{
    while (at < end && (unsigned char)*at <= ' ')
        at++;
    return at;
}

static inline bool json_starts_with(struct bytes json, char first)
{
    const char *end = json.data + json.size;
    const char *at = json_skip_space(json.data, end);
    return at < end && *at == first;
}

/* The first quote, backslash or `other` byte; `end` if there is none. */
static inline const char *json_skip_plain_until(const char *at, const char *end, char other)
{
    for (; end - at >= CHUNK_SIZE; at += CHUNK_SIZE) {
        chunk text = chunk_load(at);
        unsigned bits = chunk_bits((text == '"') | (text == '\\') | (text == (unsigned char)other));
        if (bits)
            return at + __builtin_ctz(bits);
    }
    while (at < end && *at != '"' && *at != '\\' && *at != other)
        at++;
    return at;
}

/* The first quote or backslash, or `end`. */
static inline const char *json_skip_plain(const char *at, const char *end)
{
    return json_skip_plain_until(at, end, '"');
}

/*
 * From a string's opening quote to just past its closing one; NULL if there is none.
 * Sets `*escaped` if it meets an escape.
 */
static inline const char *json_skip_string(const char *at, const char *end, bool *escaped)
{
    for (at++; (at = json_skip_plain(at, end)) < end; at += 2) {
        if (*at == '"')
            return at + 1;
        if (end - at < 2)
            break;
        *escaped = true;
    }
    return NULL;
}

/* From the first byte of a string, number or literal to just past its last; NULL if it has none. */
static inline const char *json_skip_scalar(const char *at, const char *end)
{
    bool escaped;
    if (*at == '"')
        return json_skip_string(at, end, &escaped);
    const char *start = at;
    while (at < end && (unsigned char)*at > ' ' && *at != ',' && *at != '}' && *at != ']')
        at++;
    return at > start ? at : NULL;
}

/* From the first byte of any value to just past its last; NULL if it does not end. */
const char *json_skip_value(const char *at, const char *end);

/*
 * Appends the text of a string, given without its quotes. Half a surrogate pair becomes the three
 * bytes that UTF-8 would give it if it were a character.
 */
void json_add_unescaped(struct buf *out, struct bytes inside);

/* The same into `to`, which may overlap `inside` if it starts no later. Returns the size. */
size_t json_unescape(char *to, struct bytes inside);

/* Appends a value without the white space between its tokens. */
void json_add_compact(struct buf *out, struct bytes json);

/*
 * Whether a string, given with its quotes, holds an object or array that was encoded once or
 * several times more. It goes by how the text starts and ends. `scratch` is overwritten.
 */
bool json_string_holds_json(struct bytes string, struct buf *scratch);
