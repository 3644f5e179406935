/* The header lines of a request. A zeroed set is empty; a cleared one keeps its memory. */
#pragma once

#include "base/buf.h"

struct headers {
    struct buf lines; /* "Name: value", each ended by a NUL */
};

void headers_free(struct headers *headers);

static inline void headers_clear(struct headers *headers)
{
    headers->lines.size = 0;
}

/* Neither `name` nor `value` is checked: they must hold no line break. */
void headers_add(struct headers *headers, const char *name, const char *value);

/* For a value that is written in pieces: append them to the buffer returned, then end the line. */
struct buf *headers_begin(struct headers *headers, const char *name);
void headers_end(struct headers *headers);

/* Adds `Authorization: Basic`. */
void headers_add_basic(struct headers *headers, const char *username, const char *password);

void headers_add_all(struct headers *headers, const struct headers *more);

/* Whatever the case of its letters. */
bool headers_have(const struct headers *headers, const char *name);

/* The line after `line`; the first for NULL; NULL after the last. */
char *headers_next(const struct headers *headers, const char *line);
