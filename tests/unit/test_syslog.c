/* What the syslog output decides without a connection: URLs, messages, RELP's frames, verdicts. */
#include <stdlib.h>

#include "base/mem.h"
#include "config/load.h"
#include "event/envelope.h"
#include "format/encoder.h"
#include "format/formats.h"
#include "output/output.h"
#include "output/syslog/message.h"
#include "output/syslog/request.h"
#include "runner.h"

static struct config *config;
static struct error error;
static struct buf out;

static void clean_up(void)
{
    config_release(config);
    buf_free(&out);
}

/* NULL if the keys are refused. */
static const struct stream_config *load(const char *url, const char *keys)
{
    char *text = mem_printf("streams: {s: {url: '%s', %s}}", url, keys);
    config_release(config);
    config = config_parse("f", bytes_of(text), output_kinds, CONFIG_NEEDS_EVERYTHING, &error);
    free(text);
    return config ? config->streams[0] : NULL;
}

static const struct {
    const char *url, *described;
} urls[] = {
    {"syslog+tls://a.example", "syslog+tls://a.example:6514"},
    {"SYSLOG+TCP://a_b/", "syslog+tcp://a_b:514"},
    {"relp://[::1]", "relp://[::1]:2514"},
    {"relp+tls://[::1]:65535", "relp+tls://[::1]:65535"},
};

START_TEST(a_url_has_a_default_port)
{
    const struct stream_config *stream = load(urls[_i].url, "");
    ck_assert_msg(stream, "%s", error.text);
    char *described = output_describe(stream);
    ck_assert_str_eq(described, urls[_i].described);
    ck_assert_int_eq(stream->policy.max_in_flight, 32);
    free(described);
}
END_TEST

static const struct {
    const char *url, *keys, *error;
} mistakes[] = {
    {"relp://", "", "has no host"},
    {"relp://:1", "", "has no host"},
    {"relp://a:", "", "a port from 1 to 65535"},
    {"relp://a:0", "", "a port from 1 to 65535"},
    {"relp://a:65536", "", "a port from 1 to 65535"},
    {"relp://a:4294967297", "", "a port from 1 to 65535"},
    {"relp://::1", "", "an IPv6 address in brackets"},
    {"relp://[a]", "", "an IPv6 address in brackets"},
    {"relp://a b", "", "a host of ASCII letters"},
    {"relp://u:hunter2@a", "", "only a host and a port"},
    {"relp://a/hunter2", "", "only a host and a port"},
    {"syslog://a", "", "syslog+tls://, syslog+tcp://"},
    {"relp://a", "syslog: {facility: 24}", "syslog.facility must be 0, 1"},
    {"relp://a", "syslog: {hostname: 'a b'}", "1 to 255 ASCII characters, without spaces"},
    {"relp://a", "syslog: {app_name: ''}", "must not be empty"},
    {"relp://a", "format: elasticsearch", "which the syslog output cannot send"},
    {"relp://a", "auth: {type: bearer, token: hunter2}", "takes only none"},
    {"relp://a", "http: {proxy: 'http://p'}", "means nothing to the syslog output"},
};

START_TEST(a_mistake_is_named)
{
    ck_assert_ptr_null(load(mistakes[_i].url, mistakes[_i].keys));
    ck_assert_msg(strstr(error.text, mistakes[_i].error), "%s", error.text);
    ck_assert_ptr_null(strstr(error.text, "hunter2"));
}
END_TEST

START_TEST(a_setting_without_effect_draws_a_warning)
{
    ck_assert(load("relp://a", "syslog: {max_message_bytes: 1MiB}"));
    ck_assert(strstr(config->warnings.items[0], "is above batch.max_bytes"));
    ck_assert(load("relp://a", "tls: {ca_file: /dev/null}"));
    ck_assert(strstr(config->warnings.items[0], "url has no TLS"));
}
END_TEST

/* Messages */

static enum encoder_result encode(const char *keys, struct event event)
{
    const struct stream_config *stream = load("syslog+tcp://a", keys);
    ck_assert_msg(stream, "%s", error.text);
    struct encoder *encoder =
        encoder_new(stream->format, &stream->format_settings, stream->redaction, &stream->shaping);
    event.id = BYTES("e");
    if (event.payload.size == 0)
        event.payload = BYTES("{}");
    out.size = 0;
    enum encoder_result result = encoder_add(encoder, &event, &out, &error);
    encoder_free(encoder);
    return result;
}

#define AT_EPOCH "1970-01-01T00:00:00.000000Z"

static const struct {
    const char *keys;
    struct event event;
    const char *header;
} headers[] = {
    {"", {.action = BYTES_INIT("a.b")}, "<110>1 " AT_EPOCH " outboxd outboxd - a.b - {\"id\":"},
    {"syslog: {facility: LOCAL7, hostname: h, app_name: p}",
     {.action = BYTES_INIT("a"), .severity = BYTES_INIT("Critical")},
     "<186>1 " AT_EPOCH " h p - a - {"},
    {"syslog: {facility: 0}",
     {.action = BYTES_INIT("a - [b]"), .occurred_at_us = -1},
     "<6>1 - outboxd outboxd - - - {"},
    {"",
     {.action = BYTES_INIT("\xc3\xa9"), .occurred_at_us = 4102444800000000},
     "<110>1 - outboxd outboxd - - - {"},
    {"",
     {.action = BYTES_INIT("123456789012345678901234567890123")},
     "<110>1 " AT_EPOCH " outboxd outboxd - - - {"},
    {"redact: {severity: drop}",
     {.action = BYTES_INIT("a"), .severity = BYTES_INIT("high")},
     "<110>1 "},
};

START_TEST(the_header_holds_only_what_is_valid_there)
{
    ck_assert_int_eq(encode(headers[_i].keys, headers[_i].event), ENCODER_ADDED);
    ck_assert_msg(strncmp(buf_text(&out), headers[_i].header, strlen(headers[_i].header)) == 0,
                  "%s", out.data);
}
END_TEST

START_TEST(no_format_lets_an_event_end_its_message)
{
    const struct bytes text = BYTES("x\r\n<0>1 - forged\n");
    struct event event = {.action = text,
                          .message = text,
                          .tenant = text,
                          .actor_id = text,
                          .category = text,
                          .source_ip = text,
                          .severity = text,
                          .payload = BYTES("{\r\n\"a\":\n\"\\n\\u0000\"}")};
    for (const struct format *const *format = formats; *format; format++) {
        if ((*format)->needs_http)
            continue;
        char *keys = mem_printf("format: %s", (*format)->name);
        ck_assert_int_eq(encode(keys, event), ENCODER_ADDED);
        ck_assert_msg(strcspn(buf_text(&out), "\r\n") == out.size, "%s: %s", keys, out.data);
        free(keys);
    }

    char careless[] = "a\nb\rc\0d\n";
    ck_assert(syslog_message_rules.finish(config->streams[0]->output_settings, careless,
                                          sizeof careless - 1, &error));
    ck_assert_str_eq(careless, "a b c d ");
}
END_TEST

START_TEST(the_limit_counts_the_header_and_is_exact)
{
    char text[480];
    memset(text, 'x', sizeof text);
    const char *keys = "syslog: {max_message_bytes: 480}";
    struct event event = {.action = BYTES("a"), .message = {text, 1}};
    ck_assert_int_eq(encode(keys, event), ENCODER_ADDED);
    event.message.size += 480 - out.size;
    ck_assert_int_eq(encode(keys, event), ENCODER_ADDED);
    ck_assert_uint_eq(out.size, 480);
    event.message.size++;
    ck_assert_int_eq(encode(keys, event), ENCODER_TOO_LARGE);
    ck_assert_uint_eq(out.size, 0);
    ck_assert_str_eq(error.text, "its message has 481 bytes, and syslog.max_message_bytes is 480");
}
END_TEST

/* RELP */

START_TEST(frames_are_counted_in_bytes)
{
    syslog_add_frame(&out, SYSLOG_OCTET_COUNTED, BYTES("\xc3\xa9"));
    syslog_add_frame(&out, SYSLOG_LINE_FEED, BYTES("|"));
    relp_add_message(&out, RELP_MAX_TXNR, BYTES("\xc3\xa9"));
    relp_add_close(&out, relp_next_txnr(RELP_MAX_TXNR));
    ck_assert_str_eq(buf_text(&out), "2 \xc3\xa9|\n999999999 syslog 2 \xc3\xa9\n1 close 0\n");
}
END_TEST

static const struct {
    const char *frame;
    unsigned kind;
    int status;
} replies[] = {
    {"2 rsp 6 200 OK\n", RELP_RESPONSE, 200},
    {"2 rsp 3 500\n", RELP_RESPONSE, 500},
    {"2 rsp 4 2000\n", RELP_RESPONSE, 0},
    {"2 rsp 0\n", RELP_RESPONSE, 0},
    {"0 serverclose 0\n", RELP_SERVER_CLOSE, 0},
    {"0 serverclose 0 \n", RELP_SERVER_CLOSE, 0},
    {"0 rsp 6 200 OK\n", RELP_OTHER_HINT, 200},
    {"2 syslog 0\n", RELP_INVALID, 0},
    {"2 rsp 2 200", RELP_INVALID, 0},
    {"2 rsp 131073 ", RELP_INVALID, 0},
    {"1234567890", RELP_INVALID, 0},
    {"H", RELP_INVALID, 0},
};

START_TEST(a_reply_is_read_wherever_it_is_cut)
{
    struct bytes frame = bytes_of(replies[_i].frame);
    for (size_t size = 0; size <= frame.size; size++) {
        char *exact = memcpy(mem_alloc(size, 1), frame.data, size);
        struct relp_reply reply = relp_read((struct bytes){exact, size});
        ck_assert_uint_eq(reply.kind, size < frame.size ? RELP_INCOMPLETE : replies[_i].kind);
        if (reply.kind != RELP_INCOMPLETE && reply.kind != RELP_INVALID)
            ck_assert(reply.size == size && reply.status == replies[_i].status);
        free(exact);
    }
}
END_TEST

START_TEST(a_session_needs_the_command_syslog)
{
    ck_assert(relp_offers_syslog(BYTES("200 OK\nrelp_version=0\ncommands=other,syslog")));
    ck_assert(!relp_offers_syslog(BYTES("200 OK\ncommands=\nrelp_software=rsyslog")));
    ck_assert(!relp_offers_syslog(BYTES("200 OK")));
}
END_TEST

static bool answer(struct syslog_request *request, uint32_t txnr, int status)
{
    return syslog_request_answer(request, &(struct relp_reply){.txnr = txnr, .status = status});
}

START_TEST(responses_may_come_in_any_order_across_the_last_number)
{
    struct syslog_request *request = syslog_request_new(3, NULL, NULL, 10);
    syslog_request_number(request, RELP_MAX_TXNR);
    ck_assert(!answer(request, RELP_MAX_TXNR - 1, 200) && !answer(request, 3, 200));
    ck_assert(answer(request, 2, 200) && !answer(request, 2, 200));
    ck_assert(answer(request, RELP_MAX_TXNR, 200) && answer(request, 1, 200));
    syslog_request_decide(request, load("relp://a", ""), NULL, 17);
    const struct verdict *verdict = &request->verdict;
    ck_assert(verdict->kind == VERDICT_ACCEPTED && !verdict->items && verdict->duration_ms == 7);
    syslog_request_free(request);
}
END_TEST

/* In `answers`, - is no answer. In `fates`, a is accepted and f is failed. */
static const struct {
    const char *keys, *answers, *fates;
} batches[] = {
    {"", "22-", "aaf"},
    {"", "252", "afa"},
    {"ordered: true", "252", "aff"},
    {"ordered: true", "-22", "fff"},
};

START_TEST(only_an_acknowledged_message_is_accepted)
{
    struct syslog_request *request = syslog_request_new(3, NULL, NULL, 0);
    syslog_request_number(request, 2);
    for (uint32_t i = 0; i < 3; i++)
        if (batches[_i].answers[i] != '-')
            ck_assert(answer(request, 2 + i, 100 * (batches[_i].answers[i] - '0')));
    struct verdict broken = {.kind = VERDICT_FAILED};
    syslog_request_decide(request, load("relp://a", batches[_i].keys),
                          request->answered < 3 ? &broken : NULL, 0);
    const struct verdict *verdict = &request->verdict;
    for (size_t i = 0; i < 3; i++)
        ck_assert_int_eq(verdict->items ? verdict->items[i].kind : verdict->kind,
                         batches[_i].fates[i] == 'a' ? VERDICT_ACCEPTED : VERDICT_FAILED);
    syslog_request_free(request);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("syslog");
    TCase *tests = tcase_create("syslog");
    tcase_add_checked_fixture(tests, NULL, clean_up);
    tcase_add_loop_test(tests, a_url_has_a_default_port, 0, COUNT_OF(urls));
    tcase_add_loop_test(tests, a_mistake_is_named, 0, COUNT_OF(mistakes));
    tcase_add_test(tests, a_setting_without_effect_draws_a_warning);
    tcase_add_loop_test(tests, the_header_holds_only_what_is_valid_there, 0, COUNT_OF(headers));
    tcase_add_test(tests, no_format_lets_an_event_end_its_message);
    tcase_add_test(tests, the_limit_counts_the_header_and_is_exact);
    tcase_add_test(tests, frames_are_counted_in_bytes);
    tcase_add_loop_test(tests, a_reply_is_read_wherever_it_is_cut, 0, COUNT_OF(replies));
    tcase_add_test(tests, a_session_needs_the_command_syslog);
    tcase_add_test(tests, responses_may_come_in_any_order_across_the_last_number);
    tcase_add_loop_test(tests, only_an_acknowledged_message_is_accepted, 0, COUNT_OF(batches));
    suite_add_tcase(suite, tests);
    return suite;
}
