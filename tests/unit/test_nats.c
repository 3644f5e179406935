/* What the NATS output decides, without a server. tests/blackbox/test_nats.py has one. */
#include <stdlib.h>

#include "base/mem.h"
#include "config/load.h"
#include "format/encoder.h"
#include "output/nats/reply.h"
#include "output/nats/requests.h"
#include "output/output.h"
#include "runner.h"

/* A valid seed, whose key is all zeros. */
#define SEED "SUAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAEQ"

static struct config *config;
static struct error error;
static struct buf out, verdicts;
static struct nats_requests requests;

static void tear_down(void)
{
    nats_requests_free(&requests);
    buf_free(&out);
    buf_free(&verdicts);
    config_release(config);
}

static const struct stream_config *load(const char *keys)
{
    char *text =
        mem_printf("streams: {s: {%s%s}}", strstr(keys, "url:") ? "" : "url: 'nats://a', ", keys);
    config = config_parse("f", bytes_of(text), output_kinds, CONFIG_NEEDS_EVERYTHING, &error);
    free(text);
    return config ? config->streams[0] : NULL;
}

static const struct {
    const char *keys, *message;
} bad_settings[] = {
    {"url: 'nats://'", "has no host"},
    {"url: 'nats://a,'", "has no host"},
    {"url: 'nats://[::1'", "in brackets"},
    {"url: 'nats://a:0'", "port from 1"},
    {"url: 'nats://a:65536'", "port from 1"},
    {"url: 'nats://a,nats://b'", "scheme only once"},
    {"url: 'nats://u:p@a'", "put it in auth"},
    {"url: 'nats://a/orders'", "goes in nats.subject"},
    {"url: 'nats://a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a,a'", "more than 16"},
    {"nats: {subject: 'a.*'}", "wildcards"},
    {"nats: {subject: 'a b'}", "without a space"},
    {"nats: {subject: 'a..{{id}}'}", "two in a row"},
    {"nats: {subject: 'a.'}", "end with a dot"},
    {"nats: {inbox_prefix: 'a.>'}", "wildcards"},
    {"nats: {id_prefix: 'a b'}", "without a space"},
    {"nats: {headers: {nats-msg-id: a}}", "holds the event's id"},
    {"nats: {headers: {Nats-Rollup: '{{id}}'}}", "instruction to the server"},
    {"auth: {type: splunk, token: a}", "takes only"},
    {"auth: {type: nkey, seed: user.nk}", "${file:PATH}"},
    {"auth: {type: nkey, seed: SUAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA}",
     "mistyped"},
    {"auth: {type: creds, creds: " SEED "}", "no JWT"},
    {"url: 'https://a', auth: {type: nkey, seed: " SEED "}", "takes only"},
};

START_TEST(a_setting_that_cannot_work_is_refused)
{
    ck_assert_ptr_null(load(bad_settings[_i].keys));
    ck_assert_msg(strstr(error.text, bad_settings[_i].message), "%s", error.text);
}

START_TEST(tls_files_without_tls_draw_a_warning)
{
    ck_assert(load("tls: {ca_file: /dev/null}"));
    ck_assert(strstr(config->warnings.items[0], "use nats+tls://"));
}

START_TEST(servers_are_described_with_their_ports)
{
    char *text = output_describe(load("url: 'NATS+TLS://a,[::1]:5,10.0.0.1/'"));
    ck_assert_str_eq(text, "nats+tls://a:4222,[::1]:5,10.0.0.1:4222");
    free(text);
}

static const char *read_all(const char *text, size_t size)
{
    static const char *const names[] = {"more", "bad", "info", "msg", "err", "ping", "pong", "ok"};
    struct bytes input = {text, size};
    out.size = 0;
    for (;;) {
        struct nats_op op = nats_read_op(&input);
        buf_add_text(&out, names[op.kind]);
        if (op.kind == NATS_OP_INCOMPLETE || op.kind == NATS_OP_MALFORMED)
            return buf_text(&out);
        buf_printf(&out, "(%.*s) ", (int)op.body.size, op.body.data);
    }
}

static const struct {
    const char *input, *ops;
} inputs[] = {
    {"INFO {} \r\nPING\r\nPONG\r\n+OK\r\n-ERR 'a'\r\n",
     "info({} ) ping() pong() ok() err('a') more"},
    {"MSG a 1 6\r\nPING\r\n\r\nMSG a 1  b 0\r\n\r\n", "msg(PING\r\n) msg() more"},
    {"HMSG a 1 2 3\r\nhhb\r\nHMSG a 1 b 1 1\r\nh\r\n", "msg(b) msg() more"},
    {"HTTP/1.1 400 Bad Request\r\n", "bad"},
    {"\r\n", "bad"},
    {"MSG a 1\r\n", "bad"},
    {"MSG a 1 -1\r\n", "bad"},
    {"MSG a 1 1\r\nab\r\n", "bad"},
    {"MSG a 1 1048577\r\n", "bad"},
    {"MSG a 1 99999999999999999999\r\n", "bad"},
    {"HMSG a 1 3 2\r\nab\r\n", "bad"},
    {"HMSG a 1 b c 1 1\r\nh\r\n", "bad"},
};

START_TEST(input_is_read_wherever_it_is_cut)
{
    const char *input = inputs[_i].input;
    ck_assert_str_eq(read_all(input, strlen(input)), inputs[_i].ops);
    for (size_t size = 0; size < strlen(input) && !strstr(inputs[_i].ops, "bad"); size++) {
        const char *ops = read_all(input, size);
        ck_assert_str_eq(ops + out.size - strlen("more"), "more");
        ck_assert_mem_eq(ops, inputs[_i].ops, out.size - strlen("more"));
    }
}

START_TEST(a_line_has_a_limit)
{
    char *line = memset(mem_alloc(NATS_MAX_LINE_BYTES, 1), 'a', NATS_MAX_LINE_BYTES);
    ck_assert_str_eq(read_all(line, NATS_MAX_LINE_BYTES - 1), "more");
    ck_assert_str_eq(read_all(line, NATS_MAX_LINE_BYTES), "bad");
    free(line);
}

static const struct {
    const char *body;
    unsigned kind;
    enum verdict_kind verdict;
} replies[] = {
    {"{\"stream\":\"S\", \"seq\":7}", .kind = NATS_REPLY_STORED},
    {"{\"seq\":7,\"stream\":\"S\",\"domain\":\"d\"}", .kind = NATS_REPLY_STORED},
    {"{\"stream\":\"error\",\"seq\":7}", .kind = NATS_REPLY_STORED},
    {"{\"stream\":\"S\", \"seq\":7,\"duplicate\": true}", .kind = NATS_REPLY_DUPLICATE},
    {"{\"stream\":\"S\", \"seq\":0,\"duplicate\": true}", NATS_REPLY_ERROR, VERDICT_THROTTLED},
    {"", .kind = NATS_REPLY_FOREIGN},
    {"+OK", .kind = NATS_REPLY_FOREIGN},
    {"{\"stream\":\"S\"}", .kind = NATS_REPLY_FOREIGN},
    {"{\"stream\":\"S\",\"seq\":}", .kind = NATS_REPLY_FOREIGN},
    {"{\"stream\":\"S\",\"error\":{\"code\":503},\"seq\":0}", NATS_REPLY_ERROR, VERDICT_FAILED},
    {"{\"error\":{\"code\":400,\"err_code\":10054}}", NATS_REPLY_ERROR, VERDICT_TOO_LARGE},
    {"{\"error\":{\"code\":400,\"err_code\":10002}}", NATS_REPLY_ERROR, VERDICT_FAILED},
    {"{\"error\":{\"code\":429,\"err_code\":10167}}", NATS_REPLY_ERROR, VERDICT_THROTTLED},
    {"{\"error\":{\"code\":503,\"err_code\":10077,\"description\":\"message to large\"}}",
     NATS_REPLY_ERROR, VERDICT_TOO_LARGE},
};

START_TEST(only_an_acknowledgement_delivers)
{
    struct nats_op message = {.kind = NATS_OP_MESSAGE, .body = bytes_of(replies[_i].body)};
    struct nats_reply reply = nats_judge_reply(&message, &error);
    ck_assert_uint_eq(reply.kind, replies[_i].kind);
    ck_assert_int_eq(reply.verdict, replies[_i].verdict);
}

/* Notes a letter for each event, in the order of enum verdict_kind. */
static void note_verdict(void *context, const struct verdict *verdict)
{
    for (size_t i = 0; i < strlen(context); i++)
        buf_add_char(&verdicts, "ARLTFN"[verdict->items ? verdict->items[i].kind : verdict->kind]);
    buf_add_text(&verdicts, verdict->blames_route ? "(route) " : " ");
}

static void add_events(const struct event *events, size_t count, void *context)
{
    const struct stream_config *stream = requests.stream;
    struct encoder *encoder =
        encoder_new(stream->format, &stream->format_settings, NULL, &stream->shaping);
    struct output_record records[8];
    struct buf routes[COUNT_OF(records)] = {0};
    for (size_t i = 0; i < count; i++) {
        ck_assert_int_eq(encoder_add(encoder, &events[i], &out, &error), ENCODER_ADDED);
        buf_add(&routes[i], encoder_route(encoder));
        records[i] = (struct output_record){events[i].message, events[i].id, buf_bytes(&routes[i])};
    }
    nats_requests_add(&requests, records, count, note_verdict, context, 0);
    for (size_t i = 0; i < count; i++)
        buf_free(&routes[i]);
    encoder_free(encoder);
}

/* A request with an event for each letter, which is its subject. The body of L is long. */
static void add(char *letters)
{
    if (!config)
        nats_requests_init(&requests, load("nats: {subject: '{{action}}'}"), "in");
    struct event events[8];
    for (size_t i = 0; letters[i]; i++)
        events[i] = (struct event){.id = BYTES("e"),
                                   .action = {&letters[i], 1},
                                   .message = letters[i] == 'L' ? BYTES("long") : BYTES("b")};
    add_events(events, strlen(letters), letters);
}

static const char *sent(size_t max_payload)
{
    buf_free(&out);
    out = nats_requests_take_unsent(&requests, max_payload);
    return buf_text(&out);
}

static void acknowledge(const char *subject)
{
    nats_requests_apply_reply(&requests,
                              &(struct nats_op){.subject = bytes_of(subject),
                                                .body = BYTES("{\"stream\":\"S\",\"seq\":1}")});
}

static const char *finished(void)
{
    verdicts.size = 0;
    for (struct nats_request *request; (request = nats_requests_take_finished(&requests));)
        nats_request_finish(request, 0);
    return buf_text(&verdicts);
}

START_TEST(an_oversized_message_is_left_out_of_what_is_sent)
{
    add((char[]){"aLb"});
    ck_assert_str_eq(sent(29), "HPUB a in.0 28 29\r\nNATS/1.0\r\nNats-Msg-Id: e\r\n\r\nb\r\n"
                               "HPUB b in.2 28 29\r\nNATS/1.0\r\nNats-Msg-Id: e\r\n\r\nb\r\n");
}

START_TEST(replies_may_come_in_any_order_twice_or_for_nothing)
{
    char first[] = "aLb", second[] = "c", unsent[] = "d";
    add(first);
    add(second);
    add(unsent);
    sent(29);
    sent(29);
    const char *const subjects[] = {"in.3", "in.2", "in.2", "in.1", "in.4",
                                    "in.5", "in.",  "in",   "on.0", "in.0x"};
    for (size_t i = 0; i < COUNT_OF(subjects); i++)
        acknowledge(subjects[i]);
    ck_assert_str_eq(finished(), "A ");
    nats_requests_fail(&requests, VERDICT_FAILED, "lost", BYTES(""));
    ck_assert_str_eq(finished(), "FLA F ");

    add(second);
    sent(29);
    acknowledge("in.0");
    ck_assert_str_eq(finished(), "");
}

START_TEST(a_denial_fails_the_next_message_with_its_subject)
{
    char letters[] = "abab";
    add(letters);
    sent(100);
    struct bytes said = BYTES("'Permissions Violation for Publish to \"b\"'");
    nats_requests_deny(&requests, nats_denied_subject(said), said);
    acknowledge("in.0");
    acknowledge("in.2");
    ck_assert_str_eq(finished(), "");
    nats_requests_deny(&requests, nats_denied_subject(said), said);
    ck_assert_str_eq(finished(), "AFAF(route) ");
}

static const char *answer_one(bool has_stream)
{
    static char letters[] = "a";
    char *subject = mem_printf("in.%d", (int)requests.next_number);
    add(letters);
    sent(100);
    if (has_stream)
        acknowledge(subject);
    else
        nats_requests_apply_reply(&requests, &(struct nats_op){.subject = bytes_of(subject),
                                                               .headers = BYTES("NATS/1.0 503")});
    free(subject);
    return finished();
}

START_TEST(a_long_run_without_any_stream_counts_for_the_breaker)
{
    for (int i = 0; i < NATS_MAX_SUBJECT_FAILURES; i++)
        ck_assert_str_eq(answer_one(false), "F(route) ");
    ck_assert_str_eq(answer_one(false), "F ");
    ck_assert_str_eq(answer_one(true), "A ");
    ck_assert_str_eq(answer_one(false), "F(route) ");
}

static const struct {
    const char *text, *subject, *id;
} texts[] = {
    {"a.b", "a%2Eb.a.b ", "Id: a.b\r"},
    {".a..b.", "%2Ea%2E%2Eb%2E.%2Ea.%2Eb%2E ", "Id: .a..b.\r"},
    {"$*>", "%24%2A%3E.%24%2A%3E ", "Id: $*>\r"},
    {"% \né", "%25%20%0A%C3%A9.%25%20%0A%C3%A9 ", "Id: %25%20%0A%C3%A9\r"},
};

START_TEST(a_value_stays_in_its_token_and_an_id_in_its_header)
{
    nats_requests_init(&requests, load("nats: {subject: '{{tenant}}.{{action}}'}"), "in");
    struct bytes text = bytes_of(texts[_i].text);
    add_events(&(struct event){.id = text, .action = text, .tenant = text}, 1, NULL);
    ck_assert_ptr_eq(strstr(sent(100), texts[_i].subject), out.data + strlen("HPUB "));
    ck_assert_msg(strstr(out.data, texts[_i].id), "%s", out.data);
}

START_TEST(a_long_id_is_hashed)
{
    char id[513];
    memset(id, 'a', sizeof id);
    nats_add_headers(&out, &(struct output_record){.id = {id, sizeof id}}, "p:", BYTES(""));
    ck_assert_str_eq(buf_text(&out),
                     "Nats-Msg-Id: p:%sha256:"
                     "02425c0f5b0dabf3d2b9115f3f7723a02ad8bcfb1534a0d231614fd42b8188f6");
}

Suite *test_suite(void)
{
    TCase *tests = tcase_create("nats");
    tcase_add_checked_fixture(tests, NULL, tear_down);
    tcase_add_loop_test(tests, a_setting_that_cannot_work_is_refused, 0, COUNT_OF(bad_settings));
    tcase_add_test(tests, tls_files_without_tls_draw_a_warning);
    tcase_add_test(tests, servers_are_described_with_their_ports);
    tcase_add_loop_test(tests, input_is_read_wherever_it_is_cut, 0, COUNT_OF(inputs));
    tcase_add_test(tests, a_line_has_a_limit);
    tcase_add_loop_test(tests, only_an_acknowledgement_delivers, 0, COUNT_OF(replies));
    tcase_add_test(tests, an_oversized_message_is_left_out_of_what_is_sent);
    tcase_add_test(tests, replies_may_come_in_any_order_twice_or_for_nothing);
    tcase_add_test(tests, a_denial_fails_the_next_message_with_its_subject);
    tcase_add_loop_test(tests, a_value_stays_in_its_token_and_an_id_in_its_header, 0,
                        COUNT_OF(texts));
    tcase_add_test(tests, a_long_run_without_any_stream_counts_for_the_breaker);
    tcase_add_test(tests, a_long_id_is_hashed);
    Suite *suite = suite_create("nats");
    suite_add_tcase(suite, tests);
    return suite;
}
