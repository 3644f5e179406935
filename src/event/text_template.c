#include "event/text_template.h"

#include <stdlib.h>

#include "base/mem.h"

struct piece {
    struct buf literal;  /* ready for the place */
    struct field *field; /* what follows the literal; NULL in the last piece */
};

struct text_template {
    const struct text_place *place;
    char *source;
    struct piece *pieces;
    size_t count;
};

static struct piece *add_piece(struct text_template *text)
{
    text->pieces = mem_resize(text->pieces, text->count + 1, sizeof *text->pieces);
    text->pieces[text->count] = (struct piece){0};
    return &text->pieces[text->count++];
}

static struct field *read_path(const char *path, struct error *error)
{
    if (!path[0] || strpbrk(path, "{|(\n") || strstr(path, " .")) {
        error_set(error, "it must be a path alone, as in {{payload.order}}; there are no filters "
                         "or expressions, and {{{{ stands for two braces");
        return NULL;
    }
    struct field *field = field_new(path, error);
    if (!field || field->source != FIELD_WILDCARD)
        return field;
    field_free(field);
    error_set(error, "path \"%.200s\": it must name one value, so it can have no * or **", path);
    return NULL;
}

/* Reads the placeholder that opens at `*at`, and moves past it. */
static struct field *read_placeholder(const char **at, struct error *error)
{
    const char *start = *at + 2 + strspn(*at + 2, " ");
    const char *end = strstr(start, "}}");
    if (!end) {
        error_set(error, "has {{ without }}; close the placeholder, or write {{{{ for two braces");
        return NULL;
    }
    *at = end + 2;
    while (end > start && end[-1] == ' ')
        end--;
    char *path = mem_must(strndup(start, (size_t)(end - start)));
    struct field *field = read_path(path, error);
    free(path);
    if (!field)
        error_prefix(error, "has a wrong placeholder");
    return field;
}

static bool parse(struct text_template *text, const char *at, struct error *error)
{
    const struct text_place *place = text->place;
    struct piece *piece = add_piece(text);
    while (*at) {
        size_t braces = strspn(at, "{");
        if (braces == 2) {
            if (!(piece->field = read_placeholder(&at, error)))
                return false;
            piece = add_piece(text);
            continue;
        }
        /* Of three braces the first is text, and the other two open a placeholder. */
        struct bytes literal = {at, braces == 0 ? strcspn(at, "{") : braces >= 4 ? 2 : 1};
        at += braces >= 4 ? 4 : literal.size;
        if (place->escapes_template)
            place->escape(&piece->literal, literal);
        else
            buf_add(&piece->literal, literal);
    }
    return true;
}

static bool refuse_size(size_t max_bytes, struct error *error)
{
    return error_set(error, "is longer than the limit of %zu bytes", max_bytes);
}

/* Refuses a text that would fail for every event. */
static bool check_literals(const struct text_template *text, struct error *error)
{
    const struct text_place *place = text->place;
    struct buf sample = {0};
    for (size_t i = 0; i < text->count; i++) {
        buf_add(&sample, buf_bytes(&text->pieces[i].literal));
        if (text->pieces[i].field)
            buf_add_char(&sample, 'x');
    }
    bool ok = place->max_bytes > 0 && sample.size > place->max_bytes
                  ? refuse_size(place->max_bytes, error)
                  : !place->check || place->check(buf_bytes(&sample), error);
    buf_free(&sample);
    return ok;
}

struct text_template *text_template_new(const char *text, const struct text_place *place,
                                        struct error *error)
{
    struct text_template *compiled = mem_alloc(1, sizeof *compiled);
    compiled->place = place;
    compiled->source = mem_strdup(text);
    if (parse(compiled, text, error) && check_literals(compiled, error))
        return compiled;
    text_template_free(compiled);
    return NULL;
}

void text_template_free(struct text_template *text)
{
    if (!text)
        return;
    for (size_t i = 0; i < text->count; i++) {
        buf_free(&text->pieces[i].literal);
        field_free(text->pieces[i].field);
    }
    free(text->pieces);
    free(text->source);
    free(text);
}

const char *text_template_source(const struct text_template *text)
{
    return text->source;
}

bool text_template_has_placeholder(const struct text_template *text)
{
    return text->count > 1;
}

const struct field *text_template_lone_field(const struct text_template *text)
{
    bool is_lone =
        text->count == 2 && text->pieces[0].literal.size + text->pieces[1].literal.size == 0;
    return is_lone ? text->pieces[0].field : NULL;
}

static bool is_action(const struct field *field)
{
    return field->source == FIELD_COLUMN && field->column->offset == offsetof(struct event, action);
}

bool text_template_fill(const struct text_template *text, const struct filling *filling,
                        struct buf *out, struct error *error)
{
    const struct text_place *place = text->place;
    size_t start = out->size;
    size_t room = filling->max_size > start ? filling->max_size - start : 0;
    if (place->max_bytes > 0 && place->max_bytes < room)
        room = place->max_bytes;

    for (const struct piece *piece = text->pieces;; piece++) {
        buf_add(out, buf_bytes(&piece->literal));
        if (!piece->field)
            break;
        struct bytes value = field_text(filling->reader, field_read(filling->reader, piece->field));
        if (value.size == 0 && place->needs_values) {
            if (!filling->stand_in)
                return error_set(error, "needs {{%s}}, which is missing, null or empty",
                                 piece->field->path);
            value = bytes_of(filling->stand_in);
        }
        if (out->size - start + value.size > room)
            return refuse_size(room, error);
        if (place->escape_action && is_action(piece->field))
            place->escape_action(out, value);
        else
            place->escape(out, value);
    }
    struct bytes whole = {buf_text(out) + start, out->size - start};
    if (whole.size > room)
        return refuse_size(room, error);
    return !place->check || place->check(whole, error);
}
