/* The _bulk API of Elasticsearch and OpenSearch, whose reply settles each event by itself. */
#include <ctype.h>
#include <inttypes.h>

#include "base/mem.h"
#include "event/json_read.h"
#include "event/json_scan.h"
#include "format/elasticsearch.h"
#include "output/http/api_type.h"
#include "output/http/status.h"

#define DEFAULT_INDEX "logs-outboxd-default"

enum {
    ERROR_TYPE_MAX = 64,
    ITEM_REASON_MAX = 256,
};

static void end_path_with_index(struct buf *path, const char *index)
{
    struct buf segment = {0};
    buf_add_char(&segment, '/');
    for (const unsigned char *at = (const unsigned char *)index; *at; at++)
        buf_printf(&segment, (isascii(*at) && isalnum(*at)) || strchr("-._", *at) ? "%c" : "%%%02X",
                   *at);
    if (!bytes_end_with(buf_bytes(path), buf_bytes(&segment)))
        buf_add(path, buf_bytes(&segment));
    buf_free(&segment);
}

static void complete_path(const struct stream_config *stream, struct buf *path)
{
    const struct elasticsearch_settings *settings = stream->format_settings.values;
    const char *index = settings->index;
    if (bytes_end_with(buf_bytes(path), BYTES("/_bulk")))
        path->size -= strlen("/_bulk");
    if (*index || path->size == 0)
        end_path_with_index(path, *index ? index : DEFAULT_INDEX);
    buf_add(path, BYTES("/_bulk"));
}

static const char *review(const struct stream_config *stream, struct bytes path,
                          struct error *warning)
{
    const struct elasticsearch_settings *settings = stream->format_settings.values;
    if (bytes_end_with(path, BYTES("/_doc"))) {
        error_set(warning, "is for single documents, but events go to _bulk; remove /_doc");
        return "url";
    }
    if (stream->http.exact_path && settings->index[0])
        error_set(warning, "has no effect with http.exact_path; name the index in the url");
    else if (strchr(settings->index, '%'))
        error_set(warning, "looks like a pattern, but is sent as typed; for indexes by date, name "
                           "a data stream, which rolls over by itself");
    else
        return NULL;
    return "elasticsearch.index";
}

static void complete_query(const struct stream_config *stream, struct buf *query)
{
    /* A missing shard holds the reply for `timeout`; its items must come before the deadline. */
    if (!strstr(buf_text(query), "timeout="))
        buf_printf(query, "%stimeout=%" PRId64 "ms", query->size ? "&" : "",
                   stream->http.timeout_ms / 3 * 2);
    buf_add(query, BYTES("&filter_path=errors,error.type,items.*.status,items.*.result,"
                         "items.*.failure_store,items.*.error.type,items.*.error.reason"));
}

/* A reply has an item for every event, so it is scanned in place rather than parsed into a tree. */
struct item {
    int status;
    struct bytes result, failure_store, error; /* JSON */
};

/* An item's 400 is often not the event's fault. Only these refuse it; all others are held. */
static const struct cause {
    const char *type;
    const char *phrase; /* in the error's reason, or NULL */
    enum verdict_kind kind;
    const char *meaning;
} causes[] = {
    {"mapper_parsing_exception", NULL, VERDICT_REFUSED, "the event does not fit the mapping"},
    {"document_parsing_exception", NULL, VERDICT_REFUSED, "the event does not fit the mapping"},
    {"strict_dynamic_mapping_exception", NULL, VERDICT_REFUSED, "a field is not in the mapping"},
    {"illegal_argument_exception", "immense term", VERDICT_REFUSED, "a value is too long to index"},
    {"illegal_argument_exception", "Limit of total fields", VERDICT_REFUSED,
     "the index has no room for more fields"},
    {"illegal_argument_exception", "Limit of mapping depth", VERDICT_REFUSED,
     "the payload is nested too deeply"},
    {"illegal_argument_exception", "cannot be changed from type", VERDICT_REFUSED,
     "a field has values of two types"},
    {"illegal_argument_exception", "pipeline", VERDICT_FAILED, "check the ingest pipeline"},
    {"index_closed_exception", NULL, VERDICT_FAILED, "the index is closed"},
    {"index_not_found_exception", NULL, VERDICT_FAILED, "the index does not exist; create it"},
    {"invalid_index_name_exception", NULL, VERDICT_FAILED, "check the index's name"},
    {"validation_exception", NULL, VERDICT_FAILED, "the cluster may be at its limit of shards"},
    {"cluster_block_exception", NULL, VERDICT_FAILED, "writes are blocked, or a disk is full"},
    {"unavailable_shards_exception", NULL, VERDICT_FAILED, "a primary shard is not active"},
    {"security_exception", NULL, VERDICT_FAILED, "the stream's auth may not create documents here"},
};

/* The type, if it is a plain name. Reasons quote field values, and are never passed on. */
static struct bytes error_type(struct bytes error)
{
    struct bytes type = json_inside(json_member(error, BYTES("type")));
    for (size_t at = 0; at < type.size; at++) {
        if (type.data[at] != '_' && (type.data[at] < 'a' || type.data[at] > 'z'))
            return BYTES("");
    }
    return type.size <= ERROR_TYPE_MAX ? type : BYTES("");
}

static const struct cause *cause_of(struct bytes error)
{
    struct bytes type = error_type(error);
    struct bytes reason = json_member(error, BYTES("reason"));
    for (const struct cause *cause = causes; cause < causes + COUNT_OF(causes); cause++) {
        if (bytes_equal(type, bytes_of(cause->type)) &&
            (!cause->phrase ||
             memmem(reason.data, reason.size, cause->phrase, strlen(cause->phrase))))
            return cause;
    }
    return NULL;
}

static int status_of(struct bytes number)
{
    int status = 0;
    for (size_t at = 0; at < number.size; at++) {
        if (number.size != 3 || !isdigit((unsigned char)number.data[at]))
            return 0;
        status = status * 10 + (number.data[at] - '0');
    }
    return status;
}

/* {"create":{"status":201,...}} */
static struct item read_item(struct bytes json)
{
    struct item item = {.error = BYTES("")};
    struct json_cursor outer = json_open(json);
    if (!json_next(&outer))
        return item;
    for (struct json_cursor member = json_open(outer.value); json_next(&member);) {
        if (bytes_equal(member.key, BYTES("status")))
            item.status = status_of(member.value);
        else if (bytes_equal(member.key, BYTES("result")))
            item.result = member.value;
        else if (bytes_equal(member.key, BYTES("failure_store")))
            item.failure_store = member.value;
        else if (bytes_equal(member.key, BYTES("error")))
            item.error = member.value;
    }
    return item;
}

static enum verdict_kind kind_of_failure(int status, const struct cause *cause)
{
    if (status == 429)
        return VERDICT_THROTTLED;
    if (status == 413)
        return VERDICT_TOO_LARGE;
    return status == 400 && cause ? cause->kind : VERDICT_FAILED;
}

/* `reasons` must have room for one more, so that earlier ones do not move. */
static struct item_verdict judge_item(struct item item, struct buf *reasons)
{
    if (bytes_equal(item.result, BYTES("\"noop\"")))
        return (struct item_verdict){VERDICT_REFUSED, "an ingest pipeline dropped the event"};
    if (bytes_equal(item.failure_store, BYTES("\"used\"")))
        return (struct item_verdict){VERDICT_REFUSED, "the event went to the failure store"};
    struct bytes type = error_type(item.error);
    if (item.status / 100 == 2 ||
        (item.status == 409 && bytes_equal(type, BYTES("version_conflict_engine_exception"))))
        return (struct item_verdict){VERDICT_ACCEPTED, NULL};

    const struct cause *cause = cause_of(item.error);
    const char *reason = reasons->data + reasons->size;
    buf_printf(reasons, "item status %d%s%.*s%s%s", item.status, type.size ? " " : "",
               (int)type.size, type.data, cause ? ": " : "", cause ? cause->meaning : "");
    buf_add_char(reasons, '\0');
    return (struct item_verdict){kind_of_failure(item.status, cause), reason};
}

/* Judges the first `count` items, and returns how many there are. */
static size_t judge_items(struct bytes body, size_t count, struct item_verdict *items,
                          struct buf *reasons)
{
    reasons->size = 0;
    buf_room(reasons, count * ITEM_REASON_MAX);
    size_t found = 0;
    struct bytes list = json_seek(body, BYTES("items"));
    struct bytes previous = {0};
    for (struct json_cursor element = json_open(list); json_next(&element); found++) {
        if (found >= count)
            continue;
        /* Nearly always, they all say "created". */
        bool repeated = bytes_equal(element.value, previous);
        items[found] = repeated ? items[found - 1] : judge_item(read_item(element.value), reasons);
        previous = element.value;
    }
    return found;
}

static void name_request_error(struct bytes body, struct verdict *verdict)
{
    struct bytes type = error_type(json_member(body, BYTES("error")));
    struct error status = verdict->reason;
    if (type.size)
        error_set(&verdict->reason, "%s (%.*s)", status.text, (int)type.size, type.data);
}

static void judge(const struct reply *reply, size_t count, struct item_verdict *items,
                  struct buf *reasons, struct verdict *verdict)
{
    if (verdict->kind != VERDICT_ACCEPTED) {
        name_request_error(reply->body, verdict);
        return;
    }
    size_t found = judge_items(reply->body, count, items, reasons);
    if (found == 0 || found > count || (found < count && !reply->truncated)) {
        status_distrust(verdict, "the _bulk API, with one item an event");
        return;
    }
    /* Those past the end of a cut reply are asked about again; a stored one will get its 409. */
    for (size_t i = found; i < count; i++)
        items[i] = (struct item_verdict){VERDICT_UNREAD, "the reply was too long to read whole"};

    for (size_t i = 0; i < count && !verdict->items; i++) {
        if (items[i].kind != VERDICT_ACCEPTED) {
            verdict->items = items;
            verdict->kind = items[i].kind;
            error_set(&verdict->reason, "%s", items[i].reason);
        }
    }
}

const struct http_api api_elasticsearch = {
    .format = "elasticsearch",
    .complete_path = complete_path,
    .complete_query = complete_query,
    .review = review,
    .judge = judge,
};
