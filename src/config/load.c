#include "config/load.h"

#include "config/endpoints_read.h"
#include "config/file.h"
#include "config/limits.h"
#include "config/scope_read.h"
#include "config/stream.h"

static bool read_streams(const struct scope *top, struct config *config)
{
    struct reader *reader = top->reader;
    const struct node_entry *defaults = scope_given(top, "defaults");
    const struct node_entry *streams = scope_given(top, "streams");
    if (defaults && !stream_check_defaults(reader, top->keys, defaults) && !reader->is_refresh)
        return false;
    if (!streams)
        return true;

    const struct node *map = streams->value;
    if (map->kind != NODE_MAP)
        return reader_fail(reader, map->place,
                           "streams must be a mapping from each stream's name to its keys, as in "
                           "streams: {audit: {url: ...}}");
    if (map->count > CONFIG_MAX_STREAMS)
        return reader_fail(reader, streams->place,
                           "there are %zu streams; the limit is %d in one file", map->count,
                           CONFIG_MAX_STREAMS);

    for (const struct node_entry *entry = map->first; entry; entry = entry->next) {
        const struct stream_config *stream = stream_read(reader, top->keys, entry, defaults);
        if (reader->is_refresh)
            stream = stream_fresh_or_previous(reader, "streams", entry, stream,
                                              config_stream(reader->in_force, entry->key));
        if (!stream)
            return false;
        config_add_stream(config, stream);
    }
    return true;
}

/* Each node of a Citus cluster has an outbox of its own, and knows nothing of the others. */
static bool check_citus(const struct scope *top, const struct config *config)
{
    if (!config->database.citus)
        return true;
    const struct node_entry *endpoints = scope_given(top, "endpoints");
    if (endpoints)
        return reader_fail(top->reader, endpoints->value->place,
                           "`endpoints` does not work with database.citus: an endpoint's row is on "
                           "the coordinator, and would miss the events of the other nodes");
    for (size_t i = 0; i < config->stream_count; i++) {
        if (config->streams[i]->policy.rate_limit > 0)
            reader_warn(top->reader, scope_given(top, "database.citus")->value->place,
                        "with database.citus, the rate_limit of stream %s holds for each node, and "
                        "not for all together",
                        config->streams[i]->name);
    }
    return true;
}

static bool read_text(struct reader *reader, struct config *config)
{
    struct node_entry root = {.value = tree_parse(reader)};
    if (!root.value)
        return false;
    /* A failed deployment can leave an empty file, which a reload would read as "no streams". */
    if (root.value->kind == NODE_BLANK)
        return reader_fail(reader, root.value->place,
                           "the file is empty; it needs `database`, and `streams` or `endpoints`");
    struct keys keys = keys_load(&reader->scratch, reader->outputs);
    struct scope top = {.reader = reader,
                        .keys = &keys,
                        .name = "",
                        .target = config,
                        .kept = reader->kept,
                        .root.own = &root};
    bool ok = scope_read(&top) && read_streams(&top, config) && check_citus(&top, config) &&
              endpoints_read(&top, &config->endpoints);
    scope_free(&top);
    return ok;
}

static struct config *read_config(struct reader *reader)
{
    struct config *config = config_new();
    reader->kept = config_arena(config);
    config->outputs = reader->outputs;
    config->path = arena_strdup(reader->kept, reader->path);
    bool ok = read_text(reader, config);
    arena_free(&reader->scratch);
    config->warnings = reader->warnings;
    config->files = reader->files;
    config->stale_stream_count = reader->stale_count;
    if (!ok) {
        config_release(config);
        return NULL;
    }
    named_files_drop_repeats(&config->files);
    if (config->files.count > 0)
        config->text = arena_copy(reader->kept, reader->text);
    return config;
}

struct config *config_parse(const char *path, struct bytes text, output_kind_table outputs,
                            enum config_needs needs, struct error *error)
{
    return read_config(&(struct reader){
        .path = path, .text = text, .outputs = outputs, .needs = needs, .error = error});
}

struct config *config_refresh(const struct config *previous, struct error *error)
{
    struct reader reader = {.path = previous->path,
                            .text = previous->text,
                            .outputs = previous->outputs,
                            .needs = CONFIG_NEEDS_EVERYTHING,
                            .in_force = previous,
                            .is_refresh = true,
                            .error = error};
    /* A stream that fails is not read to its end, and its other files must not be forgotten. */
    for (size_t i = 0; i < previous->files.count; i++)
        named_files_add(&reader.files, previous->files.items[i].path);
    return read_config(&reader);
}

static struct config *read_file(struct reader *reader)
{
    struct buf text = {0};
    struct config *config = NULL;
    if (file_read(reader->path, CONFIG_MAX_FILE_KIB, &text, reader->error)) {
        reader->text = buf_bytes(&text);
        config = read_config(reader);
    } else {
        error_prefix(reader->error, "%s: cannot read the configuration", reader->path);
    }
    file_discard(&text);
    return config;
}

struct config *config_load(const char *path, output_kind_table outputs, enum config_needs needs,
                           struct error *error)
{
    return read_file(
        &(struct reader){.path = path, .outputs = outputs, .needs = needs, .error = error});
}

struct config *config_reload(const struct config *in_force, struct error *error)
{
    return read_file(&(struct reader){.path = in_force->path,
                                      .outputs = in_force->outputs,
                                      .needs = CONFIG_NEEDS_EVERYTHING,
                                      .in_force = in_force,
                                      .error = error});
}

struct config *config_defaults(output_kind_table outputs)
{
    struct error unused;
    return config_parse("", BYTES("{}"), outputs, CONFIG_NEEDS_NOTHING, &unused);
}
