#include "output/nats/reply.h"

#include <cJSON.h>

#include "base/mem.h"
#include "base/prefix.h"

static bool contains(struct bytes text, struct bytes part)
{
    return memmem(text.data, text.size, part.data, part.size) != NULL;
}

/* 10077 stands for any failure of the store, and only its description tells them apart. */
static const struct {
    int code;
    enum verdict_kind verdict;
    const char *description, *meaning;
} errors[] = {
    {10002, VERDICT_FAILED, "", "the account has reached its storage limit"},
    {10023, VERDICT_FAILED, "", "the server has reached its storage limit"},
    {10054, VERDICT_TOO_LARGE, "", "the message is larger than the stream's max_msg_size"},
    {10060, VERDICT_FAILED, "", "the subject is in another stream than Nats-Expected-Stream names"},
    {10077, VERDICT_TOO_LARGE, "message to", "the message is too large for the stream's store"},
    {10077, VERDICT_FAILED, "maximum ", "the stream is full, and discards new messages"},
    {10077, VERDICT_FAILED, "", "the message could not be stored; see the server's log"},
    {10097, VERDICT_TOO_LARGE, "", "the message's headers are larger than 64 KiB"},
    {10109, VERDICT_FAILED, "", "the stream is sealed"},
    {10158, VERDICT_THROTTLED, "", "a message with the same id is still being stored"},
    {10167, VERDICT_THROTTLED, "", "the stream gets more messages than it can store"},
};

static enum verdict_kind judge_error(const cJSON *error, struct error *reason)
{
    const cJSON *number = cJSON_GetObjectItem(error, "err_code");
    const char *description = cJSON_GetStringValue(cJSON_GetObjectItem(error, "description"));
    int code = cJSON_IsNumber(number) ? number->valueint : 0;
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        if (errors[i].code == code &&
            bytes_start_with_ignoring_case(bytes_of(description ? description : ""),
                                           bytes_of(errors[i].description))) {
            error_set(reason, "JetStream error %d: %s", code, errors[i].meaning);
            return errors[i].verdict;
        }
    }
    error_set(reason, "JetStream error %d; `outboxd attempts --reply` shows its text", code);
    return VERDICT_FAILED;
}

/* {"stream":"EVENTS", "seq":7}, as nearly every reply is. cJSON would double an event's cost. */
static bool is_plain_ack(struct bytes body)
{
    if (!bytes_start_with_ignoring_case(body, BYTES("{\"stream\":\"")) ||
        !bytes_end_with(body, BYTES("}")))
        return false;
    size_t with_brace = body.size--;
    while (body.data[body.size - 1] >= '0' && body.data[body.size - 1] <= '9')
        body.size--;
    return body.size + 1 < with_brace && bytes_end_with(body, BYTES("\"seq\":")) &&
           !contains(body, BYTES("\"error\"")) && !contains(body, BYTES("\"duplicate\""));
}

/*
 * A cluster notes an id, under the number 0, before its servers have agreed to store the message.
 * Being a duplicate of that one does not show that either will be stored.
 */
static struct nats_reply judge_ack(const cJSON *ack, struct error *reason)
{
    if (!cJSON_IsTrue(cJSON_GetObjectItem(ack, "duplicate")))
        return (struct nats_reply){.kind = NATS_REPLY_STORED};
    if (cJSON_GetNumberValue(cJSON_GetObjectItem(ack, "seq")) > 0)
        return (struct nats_reply){.kind = NATS_REPLY_DUPLICATE};
    error_set(reason, "JetStream: a message with the same id is still being stored");
    return (struct nats_reply){NATS_REPLY_ERROR, VERDICT_THROTTLED};
}

struct nats_reply nats_judge_reply(const struct nats_op *message, struct error *reason)
{
    if (is_plain_ack(message->body))
        return (struct nats_reply){.kind = NATS_REPLY_STORED};
    if (bytes_start_with_ignoring_case(message->headers, BYTES("NATS/1.0 503")))
        return (struct nats_reply){.kind = NATS_REPLY_NO_STREAM};

    struct nats_reply reply = {.kind = NATS_REPLY_FOREIGN};
    cJSON *json = cJSON_ParseWithLength(message->body.data, message->body.size);
    const cJSON *error = cJSON_GetObjectItem(json, "error");
    if (cJSON_IsNumber(cJSON_GetObjectItem(error, "code")))
        reply = (struct nats_reply){NATS_REPLY_ERROR, judge_error(error, reason)};
    else if (!error && cJSON_IsString(cJSON_GetObjectItem(json, "stream")) &&
             cJSON_IsNumber(cJSON_GetObjectItem(json, "seq")))
        reply = judge_ack(json, reason);
    cJSON_Delete(json);
    return reply;
}

struct bytes nats_denied_subject(struct bytes error)
{
    struct bytes lead = BYTES("'Permissions Violation for Publish to \"");
    if (!bytes_start_with_ignoring_case(error, lead))
        return BYTES("");
    const char *start = error.data + lead.size;
    const char *end = memchr(start, '"', error.size - lead.size);
    return (struct bytes){start, end ? (size_t)(end - start) : 0};
}

const char *nats_explain_error(struct bytes error)
{
    static const struct {
        const char *part, *meaning;
    } meanings[] = {
        {"Violation for Subscription",
         "the user may not subscribe to its inbox, where acknowledgements arrive; allow that, or "
         "set nats.inbox_prefix"},
        {"Authorization Violation", "the server refused the login; check auth"},
        {"Authentication Expired", "the credentials have expired"},
        {"Authentication Revoked", "the credentials have been revoked"},
        {"Authentication Timeout", "the server gave up waiting for the login"},
        {"connections exceeded", "the server or the account has no connection left"},
        {"subscriptions exceeded", "the account has no subscription left"},
        {"Maximum Payload", "the server's max_payload is lower than it had announced"},
        {"control line exceeded", "a subject or the login is longer than max_control_line"},
        {"Stale Connection", "the server found the connection stale"},
        {"TLS Required", "the server requires TLS; use nats+tls://"},
    };
    for (size_t i = 0; i < COUNT_OF(meanings); i++)
        if (contains(error, bytes_of(meanings[i].part)))
            return meanings[i].meaning;
    return "the server reported an error; `outboxd ping --reply` shows its text";
}
