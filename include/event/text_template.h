/*
 * A text with placeholders, such as "/orders/{{payload.order}}", for one place. A placeholder is a
 * path without wildcards, and four opening braces stand for two. What a value brings is escaped for
 * the place, and never searched for placeholders.
 */
#pragma once

#include "event/field_reader.h"
#include "event/text_place.h"

struct text_template;

/*
 * `text` is valid UTF-8, and is copied. The error continues a sentence that begins with the place's
 * name, and may quote a placeholder.
 */
struct text_template *text_template_new(const char *text, const struct text_place *place,
                                        struct error *error);
void text_template_free(struct text_template *text);

/* The text that it was made from. */
const char *text_template_source(const struct text_template *text);

bool text_template_has_placeholder(const struct text_template *text);

/* The field, if the text is one placeholder and nothing else. Otherwise NULL. */
const struct field *text_template_lone_field(const struct text_template *text);

/* How a text is filled in. */
struct filling {
    struct field_reader *reader;
    size_t max_size;      /* the output may not grow beyond this, nor the text beyond its place's */
    const char *stand_in; /* for a value that the place needs and the event lacks; or NULL */
};

/*
 * Appends the text for the reader's envelope. False if it is too long, lacks a value or fails the
 * place's check; `out` then ends in a part of it. The error is worded as above, and has no value.
 */
bool text_template_fill(const struct text_template *text, const struct filling *filling,
                        struct buf *out, struct error *error);
