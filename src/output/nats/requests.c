#include "output/nats/requests.h"

#include <assert.h>
#include <stdlib.h>

#include "base/mem.h"
#include "config/nkey.h"
#include "output/messages.h"
#include "output/nats/reply.h"
#include "output/nats/settings.h"

enum {
    USUAL_FRAMING_BYTES = 160, /* around a message's body */
    MAX_SHOWN_SUBJECT_BYTES = 200,
};

struct slot {
    struct nats_message message;
    size_t subject_at; /* in the request's `subjects` */
    bool has_ended;
};

/* One of the few different reasons that a request's messages have. */
struct reason {
    struct reason *next;
    char *text;
};

struct nats_request {
    struct nats_request *next;
    output_done_fn *done;
    void *context;
    int64_t added_at_ms, first_number;

    struct buf unsent;
    struct buf subjects; /* a denial names its message by nothing else */
    struct slot *slots;
    struct item_verdict *items;
    struct reason *reasons;
    size_t count, waiting, duplicates, without_stream;

    size_t failures, route_failures; /* the second: for a subject that the event chose */
    struct buf reply, body;          /* excerpts for the attempt log */
};

static void add_secrets(struct secret_set *secrets, const struct stream_config *stream)
{
    const struct auth_config *auth = &stream->auth;
    secret_set_add(secrets, bytes_of(auth->password.exposed));
    secret_set_add(secrets, bytes_of(auth->token.exposed));
    secret_set_add(secrets, nkey_seed(auth->seed));
    secret_set_add(secrets, nkey_seed(auth->creds));
    secret_set_add(secrets, nkey_jwt(auth->creds));
    messages_add_secrets(secrets, stream);
}

void nats_requests_init(struct nats_requests *requests, const struct stream_config *stream,
                        const char *inbox)
{
    const struct nats_settings *settings = stream->output_settings;
    *requests = (struct nats_requests){
        .stream = stream, .publisher = {.inbox = inbox, .id_prefix = settings->id_prefix}};
    add_secrets(&requests->secrets, stream);
    excerpt_add(&requests->shown_subject, bytes_of(messages_route_template(stream, "subject")),
                true, MAX_SHOWN_SUBJECT_BYTES, &requests->secrets);
    buf_text(&requests->shown_subject);
}

static void free_request(struct nats_request *request)
{
    while (request->reasons) {
        struct reason *reason = request->reasons;
        request->reasons = reason->next;
        free(reason->text);
        free(reason);
    }
    buf_free(&request->unsent);
    buf_free(&request->subjects);
    buf_free(&request->reply);
    buf_free(&request->body);
    free(request->slots);
    free(request->items);
    free(request);
}

void nats_requests_free(struct nats_requests *requests)
{
    while (requests->first) {
        struct nats_request *request = requests->first;
        requests->first = request->next;
        free_request(request);
    }
    buf_free(&requests->publisher.headers);
    buf_free(&requests->shown_subject);
    secret_set_free(&requests->secrets);
}

void nats_requests_add(struct nats_requests *requests, const struct output_record *records,
                       size_t count, output_done_fn *done, void *context, int64_t now_ms)
{
    struct nats_request *request = mem_alloc(1, sizeof *request);
    *request = (struct nats_request){.done = done,
                                     .context = context,
                                     .added_at_ms = now_ms,
                                     .first_number = requests->next_number,
                                     .slots = mem_alloc(count, sizeof *request->slots),
                                     .items = mem_alloc(count, sizeof *request->items),
                                     .count = count,
                                     .waiting = count};
    size_t expected_size = 0;
    for (size_t i = 0; i < count; i++)
        expected_size += records[i].data.size + USUAL_FRAMING_BYTES;
    buf_room(&request->unsent, expected_size);

    for (size_t i = 0; i < count; i++) {
        struct slot *slot = &request->slots[i];
        slot->message = nats_add_message(&request->unsent, &requests->publisher, &records[i],
                                         requests->next_number++);
        slot->subject_at = request->subjects.size;
        buf_add(&request->subjects, route_find(records[i].route, "subject"));
    }
    messages_add_excerpt(&request->body, requests->stream, records, count, &requests->secrets);

    struct nats_request **link = &requests->first;
    while (*link)
        link = &(*link)->next;
    *link = request;
}

static const char *keep_reason(struct nats_request *request, const char *text)
{
    for (const struct reason *reason = request->reasons; reason; reason = reason->next)
        if (strcmp(reason->text, text) == 0)
            return reason->text;
    struct reason *reason = mem_alloc(1, sizeof *reason);
    *reason = (struct reason){request->reasons, mem_strdup(text)};
    request->reasons = reason;
    return reason->text;
}

/* What became of a message, and what the server said of it. */
struct ending {
    enum verdict_kind kind;
    const char *reason;
    struct bytes said;
};

/* The attempt log gets the reply to a request's first failure, or else its first reply. */
static void keep_reply(const struct nats_requests *requests, struct nats_request *request,
                       struct ending ending)
{
    bool is_first = ending.kind == VERDICT_ACCEPTED ? request->waiting == request->count
                                                    : request->failures == 0;
    const struct attempt_policy *policy = &requests->stream->attempts;
    if (!is_first || !attempt_is_logged(policy, &(struct verdict){.kind = ending.kind}))
        return;
    request->reply.size = 0;
    excerpt_add(&request->reply, ending.said, true, (size_t)policy->reply_bytes,
                &requests->secrets);
}

static void end_message(const struct nats_requests *requests, struct nats_request *request,
                        size_t index, struct ending ending)
{
    assert(!request->slots[index].has_ended);
    keep_reply(requests, request, ending);
    request->slots[index].has_ended = true;
    request->waiting--;
    request->items[index].kind = ending.kind;
    if (ending.kind != VERDICT_ACCEPTED) {
        request->failures++;
        request->items[index].reason = keep_reason(request, ending.reason);
    }
}

/* Moves the messages that fit together, over those that do not. */
static void refuse_oversized(const struct nats_requests *requests, struct nats_request *request,
                             size_t max_payload)
{
    size_t kept = 0;
    for (size_t i = 0; i < request->count; i++) {
        const struct nats_message *message = &request->slots[i].message;
        if (message->payload_size > max_payload) {
            struct error reason;
            error_set(&reason, "the message is larger than the server's max_payload of %zu bytes",
                      max_payload);
            end_message(requests, request, i,
                        (struct ending){VERDICT_TOO_LARGE, reason.text, BYTES("")});
            continue;
        }
        if (kept < message->start)
            memmove(request->unsent.data + kept, request->unsent.data + message->start,
                    message->size);
        kept += message->size;
    }
    request->unsent.size = kept;
}

struct buf nats_requests_take_unsent(struct nats_requests *requests, size_t max_payload)
{
    for (struct nats_request *request = requests->first; request; request = request->next) {
        if (request->unsent.size > 0)
            refuse_oversized(requests, request, max_payload);
        if (request->unsent.size > 0) {
            struct buf unsent = request->unsent;
            request->unsent = (struct buf){0};
            return unsent;
        }
    }
    return (struct buf){0};
}

static bool awaits_reply(const struct nats_request *request, size_t index)
{
    return request->unsent.size == 0 && !request->slots[index].has_ended;
}

static struct bytes subject_of(const struct nats_request *request, size_t index)
{
    const struct slot *slot = &request->slots[index];
    return (struct bytes){request->subjects.data + slot->subject_at, slot->message.subject_size};
}

static void blame_subject(struct nats_requests *requests, struct nats_request *request,
                          size_t index, const char *problem, struct bytes said)
{
    struct error reason;
    error_set(&reason, "%s the subject %s", problem, requests->shown_subject.data);
    end_message(requests, request, index, (struct ending){VERDICT_FAILED, reason.text, said});
    if (++requests->subject_failures <= NATS_MAX_SUBJECT_FAILURES &&
        routing_varies(&requests->stream->shaping.routing, "subject"))
        request->route_failures++;
}

static void end_without_stream(struct nats_requests *requests, struct nats_request *request,
                               size_t index)
{
    struct buf said = {0};
    buf_add(&said, BYTES("no responders for "));
    buf_add(&said, subject_of(request, index));
    blame_subject(requests, request, index, "no JetStream stream takes", buf_bytes(&said));
    request->without_stream++;
    buf_free(&said);
}

bool nats_requests_apply_reply(struct nats_requests *requests, const struct nats_op *message)
{
    int64_t number = nats_reply_number(message->subject, requests->publisher.inbox);
    struct nats_request *request = requests->first;
    while (request && number >= request->first_number + (int64_t)request->count)
        request = request->next;
    if (!request || number < request->first_number)
        return false;
    size_t index = (size_t)(number - request->first_number);
    if (!awaits_reply(request, index))
        return false;

    struct error reason;
    struct nats_reply reply = nats_judge_reply(message, &reason);
    switch (reply.kind) {
    case NATS_REPLY_FOREIGN:
        break;
    case NATS_REPLY_STORED:
    case NATS_REPLY_DUPLICATE:
        requests->subject_failures = 0;
        request->duplicates += reply.kind == NATS_REPLY_DUPLICATE;
        end_message(requests, request, index, (struct ending){VERDICT_ACCEPTED, "", message->body});
        break;
    case NATS_REPLY_NO_STREAM:
        end_without_stream(requests, request, index);
        break;
    case NATS_REPLY_ERROR:
        end_message(requests, request, index,
                    (struct ending){reply.verdict, reason.text, message->body});
        break;
    }
    return request->waiting == 0;
}

void nats_requests_deny(struct nats_requests *requests, struct bytes subject, struct bytes said)
{
    for (struct nats_request *request = requests->first; request; request = request->next) {
        int64_t passed = requests->next_deniable - request->first_number;
        for (size_t i = passed > 0 ? (size_t)passed : 0; i < request->count; i++) {
            if (!awaits_reply(request, i) || !bytes_equal(subject_of(request, i), subject))
                continue;
            blame_subject(requests, request, i, "the user has no permission to publish to", said);
            requests->next_deniable = request->first_number + (int64_t)i + 1;
            return;
        }
    }
}

void nats_requests_fail(struct nats_requests *requests, enum verdict_kind kind, const char *reason,
                        struct bytes said)
{
    for (struct nats_request *request = requests->first; request; request = request->next) {
        assert(kind != VERDICT_NOT_SENT || request->waiting == 0 ||
               request->waiting == request->count);
        buf_free(&request->unsent);
        for (size_t i = 0; i < request->count; i++)
            if (!request->slots[i].has_ended)
                end_message(requests, request, i, (struct ending){kind, reason, said});
    }
}

int64_t nats_requests_waiting_since(const struct nats_requests *requests)
{
    for (const struct nats_request *request = requests->first; request; request = request->next)
        if (request->waiting > 0)
            return request->added_at_ms;
    return INT64_MAX;
}

struct nats_request *nats_requests_take_finished(struct nats_requests *requests)
{
    for (struct nats_request **link = &requests->first; *link; link = &(*link)->next) {
        struct nats_request *request = *link;
        if (request->waiting == 0) {
            *link = request->next;
            return request;
        }
    }
    return NULL;
}

size_t nats_request_duplicates(const struct nats_request *request)
{
    return request->duplicates;
}

bool nats_request_found_no_stream(const struct nats_request *request)
{
    return request->without_stream == request->count;
}

void nats_request_finish(struct nats_request *request, int64_t now_ms)
{
    struct verdict verdict = {.duration_ms = now_ms - request->added_at_ms,
                              .reply = buf_bytes(&request->reply),
                              .request = buf_bytes(&request->body)};
    if (request->failures > 0) {
        const struct item_verdict *first = request->items;
        while (first->kind == VERDICT_ACCEPTED)
            first++;
        verdict.kind = first->kind;
        verdict.items = first->kind == VERDICT_NOT_SENT ? NULL : request->items;
        verdict.blames_route = request->route_failures == request->failures;
        error_set(&verdict.reason, "%s", first->reason);
    }
    request->done(request->context, &verdict);
    free_request(request);
}
