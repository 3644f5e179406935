#include "config/output_rules.h"

#include <stdlib.h>
#include <strings.h>

#include "config/endpoint_type.h"
#include "format/formats.h"

static bool is_among(const char *const *words, const char *word)
{
    for (; words && *words; words++)
        if (strcasecmp(*words, word) == 0)
            return true;
    return false;
}

/* A list of words for a message, with room for `count` of them. */
static struct text_list new_words(const struct scope *scope, size_t count)
{
    return (struct text_list){arena_alloc(&scope->reader->scratch, count, sizeof(char *)), 0};
}

/* As in "a, b or c". */
static const char *as_choice(const struct scope *scope, struct text_list words)
{
    struct buf text = {0};
    for (size_t i = 0; i < words.count; i++) {
        if (i > 0)
            buf_add_text(&text, i + 1 < words.count ? ", " : " or ");
        buf_add_text(&text, words.items[i]);
    }
    return arena_adopt(&scope->reader->scratch, buf_text(&text), free);
}

static size_t count_words(const char *const *words)
{
    size_t count = 0;
    while (words && words[count])
        count++;
    return count;
}

static const struct output_kind *kind_for_endpoints(const struct scope *scope, const char *scheme)
{
    for (const struct output_kind *const *kind = scope->keys->outputs; *kind; kind++)
        if (is_among((*kind)->endpoint_schemes, scheme))
            return *kind;
    return NULL;
}

static bool refuse_scheme(const struct scope *scope, struct place place)
{
    size_t room = 0;
    for (const struct output_kind *const *kind = scope->keys->outputs; *kind; kind++)
        room += count_words((*kind)->endpoint_schemes);
    struct text_list schemes = new_words(scope, room);
    for (const struct output_kind *const *kind = scope->keys->outputs; *kind; kind++)
        for (size_t i = 0; i < count_words((*kind)->endpoint_schemes); i++)
            schemes.items[schemes.count++] = (*kind)->endpoint_schemes[i];
    return reader_fail(scope->reader, place, "%s must be %s, without ://",
                       scope_label(scope, "schemes"), as_choice(scope, schemes));
}

static bool pick_kind(const struct scope *scope, const struct node *list,
                      struct stream_config *settings)
{
    if (list->count == 0)
        return reader_fail(scope->reader, list->place,
                           "%s is empty and would admit no URL; remove it to admit https",
                           scope_label(scope, "schemes"));
    for (const struct node_entry *item = list->first; item; item = item->next) {
        const struct output_kind *kind = kind_for_endpoints(scope, item->value->expanded);
        if (!kind)
            return refuse_scheme(scope, item->value->place);
        if (item != list->first && kind != settings->output)
            return reader_fail(scope->reader, item->value->place,
                               "%s mixes %s and %s; make a type for each",
                               scope_label(scope, "schemes"), settings->output->name, kind->name);
        settings->output = kind;
    }
    return true;
}

bool output_rules_settle_schemes(const struct scope *scope, struct stream_config *settings)
{
    const struct node_entry *given = scope_given(scope, "schemes");
    if (given && !pick_kind(scope, given->value, settings))
        return false;
    const char *const *known = settings->output->endpoint_schemes;
    struct text_list schemes = {arena_alloc(scope->kept, count_words(known), sizeof *known), 0};
    for (size_t i = 0; known[i]; i++)
        if (given ? text_list_has_ignoring_case(scope->type->schemes, known[i]) : i == 0)
            schemes.items[schemes.count++] = known[i];
    scope->type->schemes = schemes;
    return true;
}

static bool knows_output(const struct scope *scope)
{
    const struct stream_config *stream = scope->target;
    return scope->of_stream && stream->name && stream->output &&
           (scope->type || secret_is_set(stream->url));
}

bool output_rules_leave_unused(const struct scope *scope, const struct key *key)
{
    const struct stream_config *stream = scope->target;
    return knows_output(scope) && !output_kind_uses(stream->output, key->path);
}

bool output_rules_refuse_key(const struct scope *scope, const struct key *key, struct place place)
{
    const struct stream_config *stream = scope->target;
    return reader_fail(scope->reader, place, "%s means nothing to the %s output; remove it",
                       scope_label(scope, key->path), stream->output->name);
}

static bool takes_format(const struct output_kind *kind, const struct format *format)
{
    if (kind->formats)
        return is_among(kind->formats, format->name);
    return !kind->sends_messages || !format->needs_http;
}

bool output_rules_check_format(const struct scope *scope, const struct stream_config *stream)
{
    const struct node_entry *given = scope_given(scope, "format");
    if (!given || !knows_output(scope) || takes_format(stream->output, stream->format))
        return true;
    size_t count = 0;
    while (formats[count])
        count++;
    struct text_list names = new_words(scope, count);
    for (size_t i = 0; i < count; i++)
        if (takes_format(stream->output, formats[i]))
            names.items[names.count++] = formats[i]->name;
    bool inherited = !scope_layers(scope, "format").own;
    return reader_fail(scope->reader, inherited ? scope->root.own->place : given->value->place,
                       "%s is %s%s, which the %s output cannot send; set it to %s",
                       scope_label(scope, "format"), stream->format->name,
                       inherited ? " by defaults" : "", stream->output->name,
                       as_choice(scope, names));
}

bool output_rules_check_auth(const struct scope *scope, const struct stream_config *stream)
{
    unsigned takes = stream->output->auth_types | 1U << AUTH_NONE;
    if (!knows_output(scope) || takes & 1U << stream->auth.type)
        return true;
    struct text_list names = new_words(scope, count_words(auth_type_names));
    for (unsigned type = 0; auth_type_names[type]; type++)
        if (takes & 1U << type)
            names.items[names.count++] = auth_type_names[type];
    bool inherited = !scope_layers(scope, "auth.type").own;
    return reader_fail(
        scope->reader,
        inherited ? scope->root.own->place : scope_given(scope, "auth.type")->value->place,
        "%s is %s, but the %s output takes only %s%s", scope_label(scope, "auth.type"),
        auth_type_names[stream->auth.type], stream->output->name, as_choice(scope, names),
        inherited ? "; write auth: null to cancel the one in defaults" : "");
}
