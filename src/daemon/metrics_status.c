/* The metrics as the JSON of /status. */
#include "daemon/metrics.h"

#include <cJSON.h>
#include <sys/param.h>
#include <time.h>

#include "base/mem.h"
#include "base/text.h"
#include "base/version.h"

static void put_flag(cJSON *object, const char *name, bool value)
{
    mem_must(cJSON_AddBoolToObject(object, name, value));
}

static void put_number(cJSON *object, const char *name, double value)
{
    mem_must(cJSON_AddNumberToObject(object, name, value));
}

static void put_string(cJSON *object, const char *name, const char *text)
{
    struct buf printable = {0};
    text_add_printable(&printable, bytes_of(text));
    mem_must(cJSON_AddStringToObject(object, name, buf_text(&printable)));
    buf_free(&printable);
}

/* An empty text is null. */
static void put_text(cJSON *object, const char *name, const char *text)
{
    if (text[0])
        put_string(object, name, text);
    else
        mem_must(cJSON_AddNullToObject(object, name));
}

static void put_time(cJSON *object, const char *name, double unix_s)
{
    time_t seconds = (time_t)unix_s;
    struct tm utc;
    char text[32] = "";
    if (seconds > 0 && gmtime_r(&seconds, &utc))
        (void)strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", &utc);
    put_text(object, name, text);
}

static cJSON *describe_stream(const struct stream_metrics *stream)
{
    cJSON *object = mem_must(cJSON_CreateObject());
    put_text(object, "stream", stream->name);
    put_flag(object, "enabled", stream->enabled);
    put_flag(object, "paused", stream->paused);
    put_flag(object, "circuit_open", stream->circuit_open);
    put_number(object, "pending", (double)stream->gauges.pending);
    put_number(object, "dead", (double)stream->gauges.dead_letters);
    put_number(object, "oldest_pending_seconds", stream->gauges.oldest_pending_s);
    put_number(object, "consecutive_failures", (double)stream->consecutive_failures);
    put_time(object, "last_success_at", stream->gauges.last_success_unix_s);
    put_text(object, "last_error", stream->last_error.text);
    put_number(object, "delivered_total", (double)stream->tally.delivered);
    put_number(object, "failed_attempts_total", (double)stream->tally.failed);
    return object;
}

static cJSON *describe_problem(const struct problem *problem)
{
    cJSON *object = mem_must(cJSON_CreateObject());
    put_text(object, "kind", problem->kind);
    put_string(object, "subject", problem->subject);
    put_text(object, "message", problem->detail);
    return object;
}

/* With Citus, the element says which node it is about. */
static void add_element(cJSON *array, cJSON *element, const struct node_metrics *node)
{
    if (node->name)
        put_text(element, "node", node->name);
    cJSON_AddItemToArray(array, element);
}

static void put_connection(cJSON *object, const struct node_metrics *node)
{
    put_flag(object, "database_up", node->database_up);
    put_flag(object, "notifications_up", node->listening);
}

static void put_database(cJSON *object, const struct node_metrics *node)
{
    put_number(object, "storage_bytes", (double)node->database.storage_bytes);
    put_number(object, "oldest_transaction_seconds", node->database.oldest_transaction_s);
}

static struct node_metrics all_nodes(const struct metrics *metrics)
{
    struct node_metrics all = metrics->nodes[0];
    for (size_t i = 1; i < metrics->node_count; i++) {
        const struct node_metrics *node = &metrics->nodes[i];
        all.database_up &= node->database_up;
        all.listening &= node->listening;
        all.database.storage_bytes += node->database.storage_bytes;
        all.database.oldest_transaction_s =
            MAX(all.database.oldest_transaction_s, node->database.oldest_transaction_s);
    }
    return all;
}

static void put_nodes(cJSON *status, const struct metrics *metrics)
{
    cJSON *nodes = mem_must(cJSON_AddArrayToObject(status, "nodes"));
    for (size_t i = 0; i < metrics->node_count; i++) {
        cJSON *node = mem_must(cJSON_CreateObject());
        put_flag(node, "ready", metrics->nodes[i].ready);
        put_connection(node, &metrics->nodes[i]);
        put_database(node, &metrics->nodes[i]);
        add_element(nodes, node, &metrics->nodes[i]);
    }
}

void metrics_render_status(const struct metrics *metrics, struct buf *out)
{
    cJSON *status = mem_must(cJSON_CreateObject());
    struct node_metrics all = all_nodes(metrics);
    put_text(status, "version", OUTBOXD_VERSION);
    put_time(status, "started_at", metrics->started_unix_s);
    put_flag(status, "ready", metrics_are_ready(metrics));
    put_connection(status, &all);
    put_flag(status, "last_reload_successful", !metrics->reload_failed);
    put_database(status, &all);

    cJSON *streams = mem_must(cJSON_AddArrayToObject(status, "streams"));
    cJSON *problems = mem_must(cJSON_AddArrayToObject(status, "problems"));
    for (size_t n = 0; n < metrics->node_count; n++) {
        const struct node_metrics *node = &metrics->nodes[n];
        for (const struct stream_metrics *stream = node->streams; stream; stream = stream->next)
            add_element(streams, describe_stream(stream), node);
        for (size_t i = 0; i < node->problems->count; i++)
            add_element(problems, describe_problem(&node->problems->items[i]), node);
    }
    if (metrics->nodes[0].name)
        put_nodes(status, metrics);

    char *json = mem_must(cJSON_PrintUnformatted(status));
    buf_add_text(out, json);
    buf_add_char(out, '\n');
    cJSON_free(json);
    cJSON_Delete(status);
}
