#include "config/stream.h"

#include "base/mem.h"
#include "config/collections.h"
#include "config/credentials.h"
#include "config/output_rules.h"
#include "config/scope_read.h"
#include "config/shaping_read.h"
#include "config/tls_files.h"
#include "config/valid.h"
#include "config/value.h"
#include "format/formats.h"

static bool read_keys(struct scope *scope, struct stream_config *stream)
{
    scope->of_stream = true;
    scope->target = stream;
    scope->kept = stream_config_arena(stream);
    return scope_read(scope) && collections_read_headers(scope, &stream->http) &&
           collections_read_form(scope, &stream->auth) &&
           collections_read_properties(scope, stream) &&
           collections_read_redaction(scope, stream) && shaping_read(scope, stream);
}

static bool check_url(const struct scope *scope, const struct stream_config *stream)
{
    const struct node_entry *url = scope_given(scope, "url");
    if (secret_is_set(stream->url) || (url && value_unresolved(url->value)))
        return true;
    return reader_fail(scope->reader, url ? url->value->place : scope->root.own->place,
                       "%s is %s; a stream needs one, such as https://logs.example.com/ingest",
                       scope_label(scope, "url"), url ? "empty" : "missing");
}

static bool refuse_other_formats(const struct scope *scope, const struct format *format)
{
    for (const struct format *const *other = formats; *other; other++) {
        const struct node_entry *section = scope_layers(scope, (*other)->name).own;
        if (section && *other != format)
            return reader_fail(scope->reader, section->place,
                               "%s is not for format %s; remove it, or set format: %s",
                               scope_label(scope, (*other)->name), format->name, (*other)->name);
    }
    return true;
}

static bool check_format(const struct scope *scope, const struct stream_config *stream)
{
    const struct node_entry *given = scope_given(scope, "format");
    return (given && value_unresolved(given->value)) ||
           (output_rules_check_format(scope, stream) &&
            refuse_other_formats(scope, stream->format));
}

static bool refuse_other_outputs(const struct scope *scope, const struct output_kind *output)
{
    for (const struct output_kind *const *other = scope->keys->outputs; *other; other++) {
        if (*other == output || ((*other)->key_count == 0 && !(*other)->missing_library))
            continue;
        const struct node_entry *section = scope_layers(scope, (*other)->name).own;
        if (section)
            return reader_fail(scope->reader, section->place,
                               "%s is only for a url that starts with %s; remove it",
                               scope_label(scope, (*other)->name), (*other)->schemes[0]);
    }
    return true;
}

static bool check_output(const struct scope *scope, const struct stream_config *stream)
{
    if (scope->type)
        return refuse_other_outputs(scope, stream->output);
    if (!secret_is_set(stream->url))
        return true;
    struct error warning;
    const char *path = stream->output->review ? stream->output->review(stream, &warning) : NULL;
    if (path) {
        const struct node_entry *given = scope_given(scope, path);
        reader_warn(scope->reader, given ? given->value->place : scope->root.own->place, "%s %s",
                    scope_label(scope, path), warning.text);
    }
    return refuse_other_outputs(scope, stream->output);
}

static void apply_format_limits(struct scope *scope, struct stream_config *stream)
{
    struct policy *policy = &stream->policy;
    if (stream->format->max_bytes && !scope_given(scope, "batch.max_bytes"))
        policy->max_bytes = stream->format->max_bytes;
    stream->shaping.max_record_bytes = (size_t)policy->max_bytes;
    scope_digest(scope, "batch.max_bytes",
                 (struct bytes){(const char *)&policy->max_bytes, sizeof policy->max_bytes});
}

static void apply_output(struct scope *scope, struct stream_config *stream)
{
    const struct output_kind *output = stream->output;
    stream->shaping.message_rules = output->message_rules;
    stream->shaping.message_settings = stream->output_settings;
    int64_t *limit = &stream->policy.max_in_flight;
    if (output->max_in_flight && !scope_given(scope, "http.max_in_flight"))
        *limit = output->max_in_flight;
    scope_digest(scope, "http.max_in_flight", (struct bytes){(const char *)limit, sizeof *limit});
}

static bool check_name(struct reader *reader, const struct node_entry *entry)
{
    struct error cause;
    if (!valid_stream_name(entry->key, &cause))
        return reader_fail(reader, entry->place, "the stream name \"%s\" %s",
                           reader_show(reader, entry->key), cause.text);
    if (entry->value->kind == NODE_SCALAR &&
        (strcmp(entry->key, "url") == 0 || strcmp(entry->key, "format") == 0))
        return reader_fail(reader, entry->place,
                           "\"%s\" stands where a stream's name should; indent it under one",
                           entry->key);
    return true;
}

bool stream_check_defaults(struct reader *reader, const struct keys *keys,
                           const struct node_entry *defaults)
{
    struct scope scope = {.reader = reader, .keys = keys, .name = "defaults", .root.own = defaults};
    struct stream_config *unused = stream_config_new();
    bool ok = read_keys(&scope, unused);
    stream_config_release(unused);
    scope_free(&scope);
    return ok;
}

bool stream_read_scope(struct scope *scope, struct stream_config *stream)
{
    scope->digest = mem_must(EVP_MD_CTX_new());
    mem_must(EVP_DigestInit(scope->digest, EVP_sha256()) ? scope : NULL);
    if (!read_keys(scope, stream) || (!scope->type && !check_url(scope, stream)) ||
        !check_format(scope, stream) || !check_output(scope, stream) ||
        !credentials_check(scope, stream) || !tls_files_read(scope, stream))
        return false;
    apply_format_limits(scope, stream);
    apply_output(scope, stream);
    return true;
}

const struct stream_config *stream_finish(struct scope *scope, struct stream_config *stream,
                                          bool ok)
{
    if (ok)
        EVP_DigestFinal(scope->digest, stream->digest, NULL);
    else
        stream_config_release(stream);
    scope_free(scope);
    return ok ? stream : NULL;
}

const struct stream_config *stream_read(struct reader *reader, const struct keys *keys,
                                        const struct node_entry *entry,
                                        const struct node_entry *defaults)
{
    if (!check_name(reader, entry))
        return NULL;
    struct stream_config *stream = stream_config_new();
    stream->name = arena_strdup(stream_config_arena(stream), entry->key);
    struct scope scope = {
        .reader = reader,
        .keys = keys,
        .name = arena_printf(&reader->scratch, "streams.%s", entry->key),
        .root = {entry, defaults},
    };
    return stream_finish(&scope, stream, stream_read_scope(&scope, stream));
}

const struct stream_config *stream_fresh_or_previous(struct reader *reader, const char *section,
                                                     const struct node_entry *entry,
                                                     const struct stream_config *fresh,
                                                     const struct stream_config *previous)
{
    if (fresh && (!fresh->http.tls.has_bad_ca_file || previous->http.tls.has_bad_ca_file))
        return fresh;
    reader_warn(reader, entry->place, "%s.%s keeps its old settings: %s", section, entry->key,
                fresh ? "its new ca_file cannot be used" : reader->error->text);
    stream_config_release(fresh);
    reader->stale_count++;
    return stream_config_retain(previous);
}
