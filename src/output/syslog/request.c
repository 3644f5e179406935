#include "output/syslog/request.h"

#include <stdlib.h>

#include "base/mem.h"
#include "output/messages.h"

struct syslog_request *syslog_request_new(size_t count, output_done_fn *done, void *context,
                                          int64_t now_ms)
{
    struct syslog_request *request = mem_alloc(1, sizeof *request);
    *request = (struct syslog_request){
        .done = done, .context = context, .count = count, .started_at_ms = now_ms};
    return request;
}

void syslog_request_free(struct syslog_request *request)
{
    buf_free(&request->frames);
    buf_free(&request->sent_excerpt);
    buf_free(&request->reply_excerpt);
    free(request->items);
    free(request);
}

static void keep(struct buf *excerpt, const struct stream_config *stream, struct bytes text,
                 int64_t limit)
{
    if (limit == 0 || stream->attempts.log == ATTEMPTS_NONE || excerpt->size > 0)
        return;
    struct secret_set secrets = {0};
    messages_add_secrets(&secrets, stream);
    excerpt_add(excerpt, text, true, (size_t)limit, &secrets);
    secret_set_free(&secrets);
}

void syslog_request_keep_frames(struct syslog_request *request, const struct stream_config *stream)
{
    keep(&request->sent_excerpt, stream, buf_bytes(&request->frames),
         stream->attempts.request_bytes);
}

void syslog_request_keep_reply(struct syslog_request *request, const struct stream_config *stream,
                               struct bytes reply)
{
    keep(&request->reply_excerpt, stream, reply, stream->attempts.reply_bytes);
}

void syslog_request_number(struct syslog_request *request, uint32_t first_txnr)
{
    request->first_txnr = first_txnr;
    request->items = mem_alloc(request->count, sizeof *request->items);
    for (size_t i = 0; i < request->count; i++)
        request->items[i].kind = VERDICT_UNREAD;
}

bool syslog_request_answer(struct syslog_request *request, const struct relp_reply *response)
{
    size_t index = relp_distance(request->first_txnr, response->txnr);
    if (index >= request->count || request->items[index].kind != VERDICT_UNREAD)
        return false;
    bool accepted = response->status == RELP_OK;
    request->items[index].kind = accepted ? VERDICT_ACCEPTED : VERDICT_FAILED;
    request->answered++;
    if (!accepted && !request->refusal)
        request->refusal = response->status ? response->status : -1;
    return true;
}

/*
 * Returns how many messages count as accepted. In an ordered stream none after a failed one does,
 * so that they are sent again behind it.
 */
static size_t settle_items(struct syslog_request *request, bool ordered)
{
    size_t accepted = 0;
    for (size_t i = 0; i < request->count; i++) {
        struct item_verdict *item = &request->items[i];
        if (item->kind == VERDICT_ACCEPTED && (!ordered || accepted == i))
            accepted++;
        else
            item->kind = VERDICT_FAILED;
    }
    return accepted;
}

/* RELP has one status for every error, so a refusal does not show that the event is at fault. */
static struct verdict refusal_of(const struct syslog_request *request)
{
    struct verdict verdict = {.kind = VERDICT_FAILED};
    if (request->refusal < 0) {
        error_set(&verdict.reason, "RELP: the receiver answered a message without a status");
        return verdict;
    }
    verdict.status = request->refusal;
    error_set(&verdict.reason, "RELP %d: the receiver did not accept a message", verdict.status);
    return verdict;
}

void syslog_request_decide(struct syslog_request *request, const struct stream_config *stream,
                           const struct verdict *failure, int64_t now_ms)
{
    struct verdict *verdict = &request->verdict;
    if (failure)
        *verdict = *failure;
    else if (request->refusal)
        *verdict = refusal_of(request);
    else
        *verdict = (struct verdict){VERDICT_ACCEPTED, .status = request->items ? RELP_OK : 0};

    if (verdict->kind == VERDICT_FAILED && request->items &&
        settle_items(request, stream->policy.ordered) > 0)
        verdict->items = request->items;
    verdict->duration_ms = now_ms - request->started_at_ms;
    if (attempt_is_logged(&stream->attempts, verdict)) {
        verdict->request = buf_bytes(&request->sent_excerpt);
        verdict->reply = buf_bytes(&request->reply_excerpt);
    }
}
