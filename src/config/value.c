#include "config/value.h"

#include <stdlib.h>

#include "config/file.h"
#include "config/limits.h"
#include "config/near_miss.h"
#include "config/reference.h"
#include "config/scalar.h"

bool value_expect(const struct scope *scope, const char *path, const struct node *node,
                  enum node_kind kind)
{
    static const char *const wanted[] = {
        [NODE_SCALAR] = "a single value (in quotes if it starts with { or [)",
        [NODE_LIST] = "a list such as [first, second]",
        [NODE_MAP] = "a mapping of \"key: value\" lines, with a space after each colon",
    };
    static const char *const found[] = {
        [NODE_BLANK] = "nothing", [NODE_NULL] = "null",     [NODE_SCALAR] = "a single value",
        [NODE_LIST] = "a list",   [NODE_MAP] = "a mapping",
    };
    if (node->kind != kind)
        return reader_fail(scope->reader, node->place, "%s must be %s, not %s",
                           scope_label(scope, path), wanted[kind], found[node->kind]);
    return node->count <= CONFIG_MAX_ITEMS ||
           reader_fail(scope->reader, node->place, "%s has %zu entries; the limit is %d",
                       scope_label(scope, path), node->count, CONFIG_MAX_ITEMS);
}

bool value_unresolved(const struct node *node)
{
    return node->kind == NODE_SCALAR && !node->expanded;
}

bool value_refuse(const struct scope *scope, const char *path, const struct node *node,
                  const struct error *cause)
{
    return reader_fail(scope->reader, node->place, "%s: %s", scope_label(scope, path),
                       reference_in(node->text) ? "what its reference holds is not valid here; "
                                                  "write the value in the file to learn why"
                                                : cause->text);
}

bool value_refuse_text(const struct scope *scope, const char *path, const struct node *node,
                       const struct error *cause)
{
    return reference_in(node->text) ? value_refuse(scope, path, node, cause)
                                    : reader_fail(scope->reader, node->place, "%s %s",
                                                  scope_label(scope, path), cause->text);
}

static bool is_needed(const struct scope *scope, const struct key *key)
{
    const struct reader *reader = scope->reader;
    if (reader->needs == CONFIG_NEEDS_EVERYTHING || key->always_needed ||
        (scope->type && key->needed_in_type))
        return true;
    return reader->needs == CONFIG_NEEDS_DATABASE && key->section &&
           strcmp(key->section->path, "database") == 0;
}

static bool is_secret(const struct key *key)
{
    return key->type == KEY_SECRET || key->type == KEY_SECRETS;
}

/* A node is expanded once, so all the streams that share it get the same secret. */
static bool expand(struct scope *scope, const struct key *key, struct node *node,
                   struct error *cause)
{
    struct reader *reader = scope->reader;
    if (node->expanded)
        return true;
    if (reference_in(node->text) && !is_needed(scope, key))
        return reference_check(node->text, cause);

    struct expansion expansion = {
        .config_path = reader->path, .files = &reader->files, .is_secret = is_secret(key)};
    bool ok = reference_expand(node->text, &expansion, cause);
    if (ok)
        node->expanded = arena_strdup(&reader->scratch, buf_text(&expansion.text));
    if (ok && expansion.contents.size > 0) {
        size_t size = expansion.contents.size;
        char *copy = arena_alloc(&reader->scratch, size, 1);
        node->contents = (struct bytes){memcpy(copy, expansion.contents.data, size), size};
    }
    if (expansion.warning.text[0])
        reader_warn(reader, node->place, "%s: %s", scope_label(scope, key->path),
                    expansion.warning.text);
    file_discard(&expansion.text);
    file_discard(&expansion.contents);
    return ok;
}

static void warn_of_near_miss(struct scope *scope, const struct key *key, struct node *node)
{
    if (node->judged)
        return;
    node->judged = true;
    const char *cause = near_miss_reference(node->text);
    const char *consequence = "";
    if (!cause && key->type == KEY_PATTERNS && node->expanded)
        cause = near_miss_pattern(node->expanded);
    if (!cause && (is_secret(key) || key->type == KEY_TEXT || key->check)) {
        cause = is_secret(key) ? near_miss_secret(node->text) : near_miss_text(node->text);
        consequence = ", which counts as part of the value";
    }
    if (cause)
        reader_warn(scope->reader, node->place, "%s %s%s", scope_label(scope, key->path), cause,
                    consequence);
}

static bool refuse_value(struct scope *scope, const struct key *key, const struct node *node,
                         const struct error *cause)
{
    const char *near_miss = near_miss_reference(node->text);
    return reader_fail(scope->reader, node->place, "%s%s %s%s%s", scope_label(scope, key->path),
                       reference_in(node->text) ? ", with its reference filled in," : "",
                       cause->text, near_miss ? "; it " : "", near_miss ? near_miss : "");
}

/* Leaves the text in `node->expanded`, unless it stays unresolved. */
static bool parse(struct scope *scope, const struct key *key, struct node *node, double *number)
{
    struct reader *reader = scope->reader;
    struct error cause;
    if (!value_expect(scope, key->path, node, NODE_SCALAR))
        return false;
    if (!expand(scope, key, node, &cause))
        return reader_fail(reader, node->place, "%s: %s", scope_label(scope, key->path),
                           cause.text);

    size_t size = strlen(node->text) + (node->expanded ? strlen(node->expanded) : 0);
    if (!reader_charge(reader, node->place, size))
        return false;
    if (node->expanded && !scalar_parse(key, node->expanded, number, &cause))
        return refuse_value(scope, key, node, &cause);
    warn_of_near_miss(scope, key, node);
    return true;
}

static void digest_text(struct scope *scope, const struct key *key, const char *text)
{
    scope_digest(scope, key->path, bytes_of(text));
}

bool value_text(struct scope *scope, const struct key *key, struct node *node, const char **text)
{
    double unused;
    if (!parse(scope, key, node, &unused))
        return false;
    *text = node->expanded;
    digest_text(scope, key, *text ? *text : node->text);
    return true;
}

static void add_shaping_secret(struct scope *scope, const char *content)
{
    struct secret_list *list = &((struct stream_config *)scope->target)->shaping_secrets;
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i].exposed, content) == 0)
            return;
    struct secret *items = arena_alloc(scope->kept, list->count + 1, sizeof *items);
    if (list->count > 0)
        memcpy(items, list->items, list->count * sizeof *items);
    items[list->count++].exposed = arena_strdup(scope->kept, content);
    list->items = items;
}

/* A secret with braces would be taken apart as a placeholder, and then not be recognised. */
static bool keep_secrets(struct scope *scope, const struct key *key, const struct node *node)
{
    for (size_t at = 0; at < node->contents.size; at += strlen(node->contents.data + at) + 1) {
        const char *content = node->contents.data + at;
        if (strstr(content, "{{"))
            return reader_fail(scope->reader, node->place,
                               "%s: its reference holds {{; placeholders must stand in the file",
                               scope_label(scope, key->path));
        if (strlen(content) >= SECRET_MIN_TOKEN_SIZE)
            add_shaping_secret(scope, content);
    }
    return true;
}

/* The node is changed, so that value_refuse does not take ${{ for a reference either. */
bool value_placeholders(struct scope *scope, const struct key *key, struct node *node,
                        const char **text)
{
    if (strstr(node->text, "${{")) {
        struct buf escaped = {0};
        for (const char *at = node->text; *at; at++) {
            if (strncmp(at, "$$", 2) == 0)
                buf_add_char(&escaped, *at++);
            else if (strncmp(at, "${{", 3) == 0)
                buf_add_char(&escaped, '$');
            buf_add_char(&escaped, *at);
        }
        node->text = arena_adopt(&scope->reader->scratch, buf_text(&escaped), free);
    }
    node->judged = true; /* its braces are meant */
    return value_text(scope, key, node, text) && keep_secrets(scope, key, node);
}

bool value_choice(struct scope *scope, const struct key *key, struct node *node, int *choice)
{
    struct key as_choice = *key;
    as_choice.type = KEY_CHOICE;
    double number = *choice;
    if (!parse(scope, &as_choice, node, &number))
        return false;
    *choice = (int)number;
    digest_text(scope, key, key->choices[*choice]);
    return true;
}

/* The content joins the digest, so that a reload notices a renewed certificate. */
static bool read_file(struct scope *scope, const struct key *key, const struct node *node,
                      const char **path)
{
    struct reader *reader = scope->reader;
    *path = arena_adopt(&reader->scratch, file_beside(reader->path, *path), free);
    if (reader->needs != CONFIG_NEEDS_EVERYTHING)
        return true;
    struct error cause;
    const struct tls_file *file = reader_tls_file(reader, *path, &cause);
    if (file) {
        scope_digest(scope, key->path,
                     (struct bytes){(const char *)file->sha256, sizeof file->sha256});
        return true;
    }
    return reader_fail(reader, node->place, "%s: cannot read %s: %s", scope_label(scope, key->path),
                       reference_in(node->text) ? node->text : *path, cause.text);
}

static bool read_scalar(struct scope *scope, const struct key *key, struct node *node,
                        void *settings)
{
    const char *text = key->fallback;
    double number = 0;
    if (!scalar_parse(key, text, &number, scope->reader->error))
        return error_prefix(scope->reader->error, "the default of %s", key->path);
    if (node && !parse(scope, key, node, &number))
        return false;
    if (node && node->expanded)
        text = node->expanded;
    if (node && key->type == KEY_FILE && text[0] && !read_file(scope, key, node, &text))
        return false;

    if (scalar_is_text(key) && text != key->fallback)
        text = arena_strdup(scope->kept, text);
    scalar_store(key, text, number, settings);

    if (scalar_is_text(key))
        digest_text(scope, key, text);
    else
        scope_digest(scope, key->path, (struct bytes){(const char *)&number, sizeof number});
    return true;
}

static bool read_texts(struct scope *scope, const struct key *key, const struct node *node,
                       struct text_list *list)
{
    if (!value_expect(scope, key->path, node, NODE_LIST))
        return false;
    if (node->count == 0 && key->type == KEY_PATTERNS && key->never_blank)
        return reader_fail(scope->reader, node->place,
                           "%s is empty and would admit nothing; remove it to admit everything, "
                           "or set enabled: false",
                           scope_label(scope, key->path));
    list->items = arena_alloc(scope->kept, node->count, sizeof *list->items);
    for (const struct node_entry *item = node->first; item; item = item->next) {
        const char *text = NULL;
        if (!value_text(scope, key, item->value, &text))
            return false;
        list->items[list->count++] = text ? arena_strdup(scope->kept, text) : "";
    }
    return true;
}

static bool read_secrets(struct scope *scope, const struct key *key, struct node *node,
                         struct secret_list *list)
{
    struct node_entry alone = {.value = node};
    bool several = node->kind == NODE_LIST;
    if (several && !value_expect(scope, key->path, node, NODE_LIST))
        return false;
    list->items = arena_alloc(scope->kept, several ? node->count : 1, sizeof *list->items);
    for (const struct node_entry *item = several ? node->first : &alone; item; item = item->next) {
        const char *text = NULL;
        if (!value_text(scope, key, item->value, &text))
            return false;
        list->items[list->count++].exposed = text ? arena_strdup(scope->kept, text) : "";
    }
    return true;
}

/* For a key of a format or an output that the stream does not use, only the value's type is
 * checked. */
static bool check_unused(struct scope *scope, const struct key *key, struct node *node)
{
    struct key lenient = *key;
    lenient.check = NULL;
    lenient.may_be_empty = true;
    lenient.min = "0";
    double unused;
    return parse(scope, &lenient, node, &unused);
}

/* The key `format` comes earlier in the table, so the stream's format is known by now. */
static bool read_format_key(struct scope *scope, const struct key *key, struct node *node)
{
    struct stream_config *stream = scope->target;
    bool is_defaults = !stream->name;
    if (is_defaults || strcmp(key->section->name, stream->format->name) != 0)
        return !node || check_unused(scope, key, node);
    struct format_settings *settings = &stream->format_settings;
    if (!settings->values)
        settings->values = arena_alloc(scope->kept, 1, stream->format->settings_size);
    return read_scalar(scope, key, node, settings->values);
}

static bool read_url(struct scope *scope, const struct key *key, struct node *node)
{
    struct stream_config *stream = scope->target;
    stream->output = scope->keys->outputs[0];
    if (!read_scalar(scope, key, node, stream))
        return false;
    if (!node || !secret_is_set(stream->url))
        return true;
    struct error cause;
    stream->output = output_kind_of(scope->keys->outputs, stream->url.exposed, &cause);
    return stream->output || refuse_value(scope, key, node, &cause);
}

/* The key `url` comes first, so the stream's kind of output is known by now. */
static bool read_output_key(struct scope *scope, const struct key *key, struct node *node)
{
    struct stream_config *stream = scope->target;
    bool is_defaults = !stream->name;
    if (is_defaults || strcmp(key->section->name, stream->output->name) != 0)
        return !node || check_unused(scope, key, node);
    if (!stream->output_settings)
        stream->output_settings = arena_alloc(scope->kept, 1, stream->output->settings_size);
    return read_scalar(scope, key, node, stream->output_settings);
}

bool value_read(struct scope *scope, const struct key *key, struct node *node)
{
    if (key->picks_output && key->in_type != IN_TYPE_ONLY)
        return read_url(scope, key, node);
    if (key->of_output)
        return read_output_key(scope, key, node);
    if (key->of_format)
        return read_format_key(scope, key, node);
    void *target = key->in_type == IN_TYPE_ONLY ? scope->type : scope->target;
    void *field = (char *)target + key->offset;
    if (key->type == KEY_PATTERNS || key->type == KEY_TEXTS)
        return !node || read_texts(scope, key, node, field);
    if (key->type == KEY_SECRETS)
        return !node || read_secrets(scope, key, node, field);
    return read_scalar(scope, key, node, target);
}
