#include "output/kafka/batch.h"

#include <assert.h>
#include <stdlib.h>

#include "base/mem.h"
#include "output/kafka/properties.h"
#include "output/messages.h"

static struct bytes copy(struct buf *copies, struct bytes bytes)
{
    const char *place = copies->data + copies->size;
    buf_add(copies, bytes);
    return (struct bytes){place, bytes.size};
}

void kafka_batch_init(struct kafka_batch *batch, const struct output_record *records, size_t count)
{
    *batch = (struct kafka_batch){.records = mem_alloc(count, sizeof *batch->records),
                                  .items = mem_alloc(count, sizeof *batch->items),
                                  .count = count,
                                  .unreported = count};
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += records[i].data.size + records[i].id.size + records[i].route.size;
    buf_room(&batch->copies, size); /* so that no copy moves */
    for (size_t i = 0; i < count; i++) {
        batch->items[i] = (struct kafka_item){batch, .outcome = RD_KAFKA_RESP_ERR__MSG_TIMED_OUT};
        batch->records[i].data = copy(&batch->copies, records[i].data);
        batch->records[i].id = copy(&batch->copies, records[i].id);
        batch->records[i].route = copy(&batch->copies, records[i].route);
    }
}

void kafka_batch_free(struct kafka_batch *batch)
{
    free(batch->records);
    free(batch->items);
    buf_free(&batch->copies);
}

void kafka_batch_report(void *item, rd_kafka_resp_err_t outcome, bool is_shared)
{
    struct kafka_item *reported = item;
    assert(reported->batch->unreported > 0);
    reported->batch->unreported--;
    reported->outcome = outcome;
    reported->is_shared = is_shared;
}

enum fault {
    FAULT_NONE,
    FAULT_SIZE,
    FAULT_CONTENT,
    FAULT_MISSING_TOPIC,
    FAULT_FORBIDDEN_TOPIC,
    FAULT_NO_ANSWER,
    FAULT_OTHER,
};

static enum fault fault_of(const struct kafka_item *item)
{
    switch (item->outcome) {
    case RD_KAFKA_RESP_ERR_NO_ERROR:
        return FAULT_NONE;
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE:
        return FAULT_SIZE;
    case RD_KAFKA_RESP_ERR_INVALID_RECORD: /* such as one without a key, for a compacted topic */
        return FAULT_CONTENT;
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
        return FAULT_MISSING_TOPIC;
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION: /* such as one of Kafka's own */
        return FAULT_FORBIDDEN_TOPIC;
    case RD_KAFKA_RESP_ERR__MSG_TIMED_OUT:
    case RD_KAFKA_RESP_ERR__FATAL:
    case RD_KAFKA_RESP_ERR__PURGE_QUEUE: /* after a fatal error */
    case RD_KAFKA_RESP_ERR__PURGE_INFLIGHT:
        return FAULT_NO_ANSWER;
    default:
        return FAULT_OTHER;
    }
}

static enum verdict_kind kind_of(const struct kafka_item *item)
{
    enum fault fault = fault_of(item);
    if (fault != FAULT_SIZE && fault != FAULT_CONTENT)
        return fault == FAULT_NONE ? VERDICT_ACCEPTED : VERDICT_FAILED;
    if (item->is_shared)
        return VERDICT_SUSPECT;
    return fault == FAULT_SIZE ? VERDICT_TOO_LARGE : VERDICT_REFUSED;
}

bool kafka_batch_reopen_if_blamed_with_others(struct kafka_batch *batch)
{
    if (batch->count > 1 || kind_of(&batch->items[0]) != VERDICT_SUSPECT)
        return false;
    batch->items[0].outcome = RD_KAFKA_RESP_ERR__MSG_TIMED_OUT;
    batch->unreported = 1;
    return true;
}

static void explain(const struct kafka_item *item, const char *topic, struct kafka_failure failure,
                    struct error *reason)
{
    const char *words = rd_kafka_err2str(item->outcome);
    switch (fault_of(item)) {
    case FAULT_SIZE:
        error_set(reason, "Kafka topic %s: the message is too large; see its max.message.bytes",
                  topic);
        break;
    case FAULT_MISSING_TOPIC:
        error_set(reason, "Kafka topic %s does not exist; create it", topic);
        break;
    case FAULT_FORBIDDEN_TOPIC:
        error_set(reason, "Kafka topic %s may not be written to (%s); check its ACLs", topic,
                  words);
        break;
    case FAULT_NO_ANSWER:
        if (failure.cause)
            error_set(reason, "%s", failure.cause);
        else
            error_set(reason, "Kafka topic %s: no acknowledgement within the timeout; %s", topic,
                      failure.trouble[0] ? failure.trouble
                                         : "a broker may hang, or a partition may lack its leader "
                                           "or enough in-sync replicas");
        break;
    default:
        error_set(reason, "Kafka topic %s: %s", topic, words);
    }
}

static const char *reason_of(const struct kafka_item *item, const char *topic,
                             struct kafka_failure failure, const struct secret_set *secrets,
                             struct arena *arena)
{
    struct error reason;
    explain(item, topic, failure, &reason);
    struct buf blanked = {0};
    excerpt_add(&blanked, bytes_of(reason.text), true, ERROR_MAX - 1, secrets);
    return arena_adopt(arena, buf_text(&blanked), free);
}

static void judge_items(const struct kafka_batch *batch, const char *topic_template,
                        struct kafka_failure failure, const struct secret_set *secrets,
                        struct kafka_judgement *judgement)
{
    struct verdict *verdict = &judgement->verdict;
    verdict->items = judgement->items = mem_alloc(batch->count, sizeof *judgement->items);
    const struct kafka_item *explained = NULL;
    const char *reason = NULL;
    for (size_t i = 0; i < batch->count; i++) {
        const struct kafka_item *item = &batch->items[i];
        if (!item->outcome)
            continue;
        if (!explained || explained->outcome != item->outcome)
            reason = reason_of(item, topic_template, failure, secrets, &judgement->reasons);
        judgement->items[i] = (struct item_verdict){kind_of(item), reason};
        if (!explained) {
            verdict->kind = kind_of(item) == VERDICT_SUSPECT ? VERDICT_REFUSED : kind_of(item);
            error_set(&verdict->reason, "%s", reason);
        }
        explained = item;
    }
}

/* A line for each different failure, as far as the attempt log keeps a reply. */
static void list_failures(const struct kafka_batch *batch, size_t limit,
                          const struct secret_set *secrets, struct buf *out)
{
    size_t window = excerpt_window(limit, secrets->longest);
    struct buf lines = {0}, line = {0};
    buf_add_char(&lines, '\n'); /* so that a search can match whole lines only */
    for (size_t i = 0; i < batch->count && lines.size <= window; i++) {
        if (!batch->items[i].outcome)
            continue;
        line.size = 0;
        buf_printf(&line, "\n%s: %s\n", route_find(batch->records[i].route, "topic").data,
                   rd_kafka_err2str(batch->items[i].outcome));
        if (!memmem(lines.data, lines.size, line.data, line.size))
            buf_add(&lines, (struct bytes){line.data + 1, line.size - 1});
    }
    excerpt_add(out, (struct bytes){lines.data + 1, lines.size - 1}, true, limit, secrets);
    buf_free(&line);
    buf_free(&lines);
}

void kafka_batch_judge(const struct kafka_batch *batch, const struct stream_config *stream,
                       struct kafka_failure failure, struct kafka_judgement *judgement)
{
    *judgement = (struct kafka_judgement){.verdict.kind = VERDICT_ACCEPTED};
    struct verdict *verdict = &judgement->verdict;
    size_t faults[FAULT_OTHER + 1] = {0};
    for (size_t i = 0; i < batch->count; i++)
        faults[fault_of(&batch->items[i])]++;
    size_t failed = batch->count - faults[FAULT_NONE];

    struct secret_set secrets = {0};
    kafka_properties_add_secrets(stream, &secrets);
    if (failed > 0) {
        judge_items(batch, messages_route_template(stream, "topic"), failure, &secrets, judgement);
        verdict->blames_route =
            faults[FAULT_MISSING_TOPIC] + faults[FAULT_FORBIDDEN_TOPIC] == failed &&
            routing_varies(&stream->shaping.routing, "topic");
    }
    if (attempt_is_logged(&stream->attempts, verdict)) {
        messages_add_excerpt(&judgement->request, stream, batch->records, batch->count, &secrets);
        list_failures(batch, (size_t)stream->attempts.reply_bytes, &secrets, &judgement->reply);
    }
    verdict->request = buf_bytes(&judgement->request);
    verdict->reply = buf_bytes(&judgement->reply);
    secret_set_free(&secrets);
}

void kafka_judgement_free(struct kafka_judgement *judgement)
{
    free(judgement->items);
    arena_free(&judgement->reasons);
    buf_free(&judgement->request);
    buf_free(&judgement->reply);
}
