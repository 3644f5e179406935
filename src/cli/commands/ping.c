/* outboxd ping: one test event through the relay's own output, and what became of it. */
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "base/mem.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/destination.h"
#include "cli/sample_request.h"
#include "output/output.h"

enum {
    MAX_REPLY_SHOWN = 64 * 1024
};

struct ping {
    const struct stream_config *stream;
    char *event_id;
    struct output *output;
    bool shows_reply;

    struct verdict verdict; /* without items: it is the one event's */
    struct buf reply;
};

static void on_verdict(void *context, const struct verdict *verdict)
{
    struct ping *ping = context;
    buf_add(&ping->reply, verdict->reply);
    ping->verdict = *verdict;
    ping->verdict.items = NULL;
    if (verdict->items) {
        ping->verdict.kind = verdict->items[0].kind;
        if (verdict->items[0].reason)
            error_set(&ping->verdict.reason, "%s", verdict->items[0].reason);
    }
    if (ping->verdict.kind == VERDICT_ACCEPTED && verdict->unnamed_drops > 0) {
        ping->verdict.kind = VERDICT_REFUSED;
        error_set(&ping->verdict.reason, "%s %d, but the reply says that the event was dropped",
                  output_protocol(ping->stream), verdict->status);
    }
    output_close(ping->output);
}

static bool send_sample(struct ping *ping, struct sample_request *sample, struct error *error)
{
    uv_loop_t loop;
    int status = uv_loop_init(&loop);
    if (status != 0)
        return error_set(error, "cannot start an event loop: %s", uv_strerror(status));
    output_setup();
    log_configure(LOG_LEVEL_WARN, LOG_FORMAT_TEXT);
    struct stream_config *stream = stream_config_copy(ping->stream);
    stream->attempts = (struct attempt_policy){
        .log = ping->shows_reply ? ATTEMPTS_ALL : ATTEMPTS_NONE, .reply_bytes = MAX_REPLY_SHOWN};
    ping->output = output_open(&loop, stream, sample->framing);
    output_send(ping->output, &sample->record, 1, on_verdict, ping);
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_loop_close(&loop);
    stream_config_release(stream);
    output_teardown();
    log_finish();
    return true;
}

static const char *result_name(enum verdict_kind kind)
{
    switch (kind) {
    case VERDICT_ACCEPTED:
        return "accepted";
    case VERDICT_REFUSED:
    case VERDICT_TOO_LARGE:
    case VERDICT_SUSPECT:
        return "refused";
    case VERDICT_THROTTLED:
        return "throttled";
    case VERDICT_FAILED:
    case VERDICT_NOT_SENT:
    case VERDICT_UNREAD:
        break;
    }
    return "failed";
}

static void print_json(struct ping *ping, const char *destination)
{
    const struct verdict *verdict = &ping->verdict;
    cJSON *json = mem_must(cJSON_CreateObject());
    cli_json_add_text(json, "stream", ping->stream->name);
    cli_json_add_text(json, "destination", destination);
    cli_json_add_text(json, "event_id", ping->event_id);
    cli_json_add_text(json, "result", result_name(verdict->kind));
    if (verdict->status)
        cli_json_add_integer(json, "status", verdict->status);
    else
        cJSON_AddNullToObject(json, "status");
    cli_json_add_text(json, "reason",
                      verdict->kind == VERDICT_ACCEPTED ? NULL : verdict->reason.text);
    cli_json_add_integer(json, "retry_after_seconds", verdict->retry_after_ms / 1000);
    cli_json_add_integer(json, "duration_ms", verdict->duration_ms);
    if (ping->shows_reply)
        cli_json_add_text(json, "reply", buf_text(&ping->reply));
    cli_print_json(json);
}

static void print_line(struct ping *ping, const char *destination)
{
    const struct verdict *verdict = &ping->verdict;
    struct buf line = {0};
    buf_printf(&line, "%s: %s", ping->stream->name, result_name(verdict->kind));
    if (verdict->kind == VERDICT_ACCEPTED) {
        buf_printf(&line, " by %s", destination);
        if (verdict->status)
            buf_printf(&line, " with %s %d", output_protocol(ping->stream), verdict->status);
        buf_printf(&line, " in %" PRId64 " ms; the event's id is %s", verdict->duration_ms,
                   ping->event_id);
    } else {
        buf_printf(&line, ": %s", verdict->reason.text);
        if (verdict->retry_after_ms > 0)
            buf_printf(&line, " (retry after %" PRId64 "s)", verdict->retry_after_ms / 1000);
    }
    struct buf printable = {0};
    text_add_printable(&printable, buf_bytes(&line));
    cli_printf("%s\n", buf_text(&printable));
    if (ping->reply.size > 0)
        cli_printf("%s%s", buf_text(&ping->reply),
                   bytes_end_with(buf_bytes(&ping->reply), BYTES("\n")) ? "" : "\n");
    buf_free(&printable);
    buf_free(&line);
}

static enum cli_status print_result(struct ping *ping, bool json)
{
    char *destination = output_describe(ping->stream);
    (json ? print_json : print_line)(ping, destination);
    free(destination);
    return ping->verdict.kind == VERDICT_ACCEPTED ? CLI_DONE : CLI_FAILED;
}

static enum cli_status ping_stream(const struct cli_call *call, const struct config *config,
                                   const struct stream_config *stream)
{
    (void)config;
    int64_t now_us = sample_request_now_us();
    struct ping ping = {.stream = stream,
                        .shows_reply = cli_has(call, "reply"),
                        .event_id = mem_printf("ping-%" PRId64 "-%d", now_us, (int)getpid())};
    struct event event = {
        .id = bytes_of(ping.event_id),
        .action = BYTES("outboxd.ping"),
        .occurred_at_us = now_us,
        .severity = BYTES("info"),
        .message = BYTES("A test event from outboxd ping"),
        .payload = BYTES("{}"),
        .tenant = bytes_of(stream->tenant ? stream->tenant : ""),
        .is_test = stream->tenant != NULL,
    };
    if (!stream->http.tls.verify)
        cli_warn("%s does not verify certificates (http.tls.verify is false)", stream->name);

    struct sample_request sample;
    struct error error;
    bool built = sample_request_build(&sample, stream, &event, SHAPING_PING_STAND_IN, &error) ||
                 error_prefix(&error, "cannot send the test event");
    bool sent = built && send_sample(&ping, &sample, &error);
    enum cli_status status =
        sent ? print_result(&ping, cli_has(call, "json")) : cli_fail(CLI_FAILED, "%s", error.text);
    sample_request_free(&sample);
    buf_free(&ping.reply);
    free(ping.event_id);
    return status;
}

static enum cli_status run(const struct cli_call *call)
{
    return destination_command(call, ping_stream);
}

const struct cli_command cli_ping = {
    .name = "ping",
    .operand = "STREAM",
    .summary = "send one test event and explain the reply",
    .details = "Sends an event with the action outboxd.ping as the relay would, whatever the\n"
               "stream's filter says. The destination keeps it like any other event. Exits with\n"
               "1 unless it was accepted. STREAM may be an endpoint's id; only then does it need\n"
               "the database, to read the row. It changes nothing there.",
    .flags =
        (const struct cli_flag[]){
            {.name = "reply", .help = "also print the reply's body, with secrets blanked"},
            {.name = "json", .help = "print the result as JSON"},
            {0},
        },
    .examples =
        (const struct cli_example[]){
            {"outboxd ping audit", "learn whether the stream audit works, or why not"},
            {"outboxd ping audit --reply", "read the destination's own explanation"},
            {0},
        },
    .run = run,
};
