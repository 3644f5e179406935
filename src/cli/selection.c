#include "cli/selection.h"

#include <stdlib.h>

#include "base/mem.h"
#include "cli/period.h"
#include "core/dead.h"

bool selection_is_narrowed(const struct cli_call *call)
{
    static const struct cli_flag flags[] = {SELECTION_FLAGS};
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (cli_has(call, flags[i].name))
            return true;
    }
    return false;
}

const char *selection_describe_none(const struct cli_call *call, const struct config *config)
{
    if (config->endpoints.type_count > 0 && !cli_has(call, "endpoints") && !cli_has(call, "stream"))
        return "no dead letters of the file's streams match; --endpoints adds those of endpoints";
    return selection_is_narrowed(call) ? "no dead letters match" : "no dead letters";
}

static bool check_reason(const struct cli_call *call, const char *typed)
{
    static const char *const of_endpoints[] = {"expired", "disabled"}; /* see give_up_pending */
    struct buf reasons = {0};
    bool known = false;
    for (size_t reason = 0; reason < DEAD_REASONS + COUNT_OF(of_endpoints); reason++) {
        const char *name = reason < DEAD_REASONS ? dead_reason_name((enum dead_reason)reason)
                                                 : of_endpoints[reason - DEAD_REASONS];
        known = known || strcmp(name, typed) == 0;
        buf_printf(&reasons, "%s%s", reason ? ", " : "", name);
    }
    if (!known)
        cli_misuse(call, "--reason is one of %s; not '%s'", buf_text(&reasons), typed);
    buf_free(&reasons);
    return known;
}

bool selection_check(const struct cli_call *call)
{
    for (size_t i = 0; i < cli_count(call, "reason"); i++) {
        if (!check_reason(call, cli_value_at(call, "reason", i)))
            return false;
    }
    return period_check_flag(call, "since") && period_check_flag(call, "until") &&
           period_check_flag(call, "died-since");
}

static bool is_named(const struct cli_call *call, const char *stream)
{
    for (size_t i = 0; i < cli_count(call, "stream"); i++) {
        if (strcmp(cli_value_at(call, "stream", i), stream) == 0)
            return true;
    }
    return false;
}

static void add_values(cJSON *json, const char *key, const struct cli_call *call, const char *flag)
{
    cJSON *values = mem_must(cJSON_AddArrayToObject(json, key));
    const char *value = NULL;
    for (size_t i = 0; (value = cli_value_at(call, flag, i)); i++)
        cJSON_AddItemToArray(values, mem_must(cJSON_CreateString(value)));
}

static void add_time(cJSON *json, const char *key, struct time_arg_text time)
{
    cli_json_add_text(json, key, time.text[0] ? time.text : NULL);
}

static char *write_json(const struct cli_call *call, int64_t now_us)
{
    cJSON *json = mem_must(cJSON_CreateObject());
    add_values(json, "reasons", call, "reason");
    add_values(json, "ids", call, "id");
    add_time(json, "since", period_flag(call, "since", now_us));
    add_time(json, "until", period_flag(call, "until", now_us));
    add_time(json, "died_since", period_flag(call, "died-since", now_us));
    add_time(json, "died_until", time_arg_format(now_us));
    char *text = mem_must(cJSON_PrintUnformatted(json));
    cJSON_Delete(json);
    return text;
}

static void choose_streams(struct selection *selection, const struct known_streams *streams,
                           const struct cli_call *call)
{
    bool all_endpoints = cli_has(call, "endpoints");
    struct buf *ids = &selection->stream_ids;
    buf_add_text(ids, all_endpoints ? "{0" : "{");
    for (size_t i = 0; i < streams->count; i++) {
        const struct known_stream *stream = &streams->items[i];
        bool is_among_all = stream->is_endpoint && all_endpoints;
        if (!is_among_all && cli_has(call, "stream") && !is_named(call, stream->name))
            continue;
        selection->streams[selection->stream_count++] = stream;
        if (!is_among_all)
            buf_printf(ids, "%s%s", ids->size > 1 ? "," : "", stream->id);
    }
    buf_add_char(ids, '}');
}

enum cli_status selection_make(struct selection *selection, struct database *database,
                               const struct known_streams *streams, const struct cli_call *call)
{
    *selection = (struct selection){
        .streams = mem_alloc(streams->count, sizeof(const struct known_stream *)),
    };
    for (size_t i = 0; i < cli_count(call, "stream"); i++) {
        if (!streams_find(streams, database->config, cli_value_at(call, "stream", i)))
            return CLI_USAGE;
    }
    choose_streams(selection, streams, call);

    int64_t now_us = 0;
    enum cli_status status = period_read_clock(database, call, &now_us);
    if (status != CLI_DONE)
        return status;
    selection->json = write_json(call, now_us);
    return CLI_DONE;
}

void selection_free(struct selection *selection)
{
    free(selection->streams);
    buf_free(&selection->stream_ids);
    cJSON_free(selection->json);
}
