/* Escapes text from events, replies and files for a log line, a terminal or a column. */
#pragma once

#include "base/buf.h"

/* The length of the well-formed UTF-8 character that `text` starts with, or 0. */
size_t text_char_size(struct bytes text);

/* Appends `text` as one line of valid UTF-8: control characters and stray bytes become escapes. */
void text_add_printable(struct buf *out, struct bytes text);

/* As above, in printable ASCII alone, which a database of any encoding can store. */
void text_add_ascii(struct buf *out, struct bytes text);
