/* A kind of output that only this file knows gets its URLs, settings and records. */
#include "base/mem.h"
#include "config/endpoint.h"
#include "config/load.h"
#include "output/output.h"
#include "output/output_type.h"
#include "runner.h"

struct memo_settings {
    const char *topic;
    int64_t copies;
};

static const struct key keys[] = {
    {"topic", KEY_TEXT, .offset = offsetof(struct memo_settings, topic), "events"},
    {"copies", KEY_COUNT, .offset = offsetof(struct memo_settings, copies), "1", "1", "3",
     .row_may_set = true},
};

static bool check_url(const char *url, struct error *error)
{
    return !strchr(url, '?') || error_set(error, "must have no query");
}

static const char *review(const struct stream_config *stream, struct error *warning)
{
    const struct memo_settings *settings = stream->output_settings;
    error_set(warning, "is wasteful");
    return settings->copies == 3 ? "memo.copies" : NULL;
}

static struct output the_output;
static size_t records_sent;

static struct output *open_output(uv_loop_t *loop, const struct stream_config *stream,
                                  const struct framing *framing)
{
    (void)loop, (void)stream, (void)framing;
    return &the_output;
}

static void send_records(struct output *output, const struct output_record *records, size_t count,
                         output_done_fn *done, void *context)
{
    (void)output, (void)records, (void)done, (void)context;
    records_sent += count;
}

static const struct output_type memo = {
    .kind = {.name = "memo",
             .schemes = (const char *const[]){"memo://", NULL},
             .keys = keys,
             .key_count = COUNT_OF(keys),
             .settings_size = sizeof(struct memo_settings),
             .sends_messages = true,
             .unused_keys = (const char *const[]){OUTPUT_HTTP_KEYS, NULL},
             .endpoint_schemes = (const char *const[]){"memo", NULL},
             .auth_types = 1U << AUTH_BASIC,
             .check_url = check_url,
             .review = review},
    .open = open_output,
    .send = send_records,
};

static struct error error;

static struct config *parse(const char *text)
{
    output_kind_table kinds = {output_kinds[0], &memo.kind, NULL};
    return config_parse("f", bytes_of(text), kinds, CONFIG_NEEDS_EVERYTHING, &error);
}

START_TEST(the_scheme_picks_the_kind_and_its_settings)
{
    struct config *config = parse("defaults: {memo: {copies: 2}}\n"
                                  "streams: {a: {url: 'MEMO://x'}, b: {url: 'https://x'},"
                                  " c: {url: 'memo://x', memo: {copies: 3}}}");
    ck_assert_msg(config, "%s", error.text);
    const struct stream_config *a = config_stream(config, "a");
    const struct memo_settings *settings = a->output_settings;
    ck_assert_str_eq(settings->topic, "events");
    ck_assert_int_eq(settings->copies, 2);
    ck_assert_str_eq(output_protocol(config_stream(config, "b")), "HTTP");
    ck_assert_uint_eq(config->warnings.count, 1);
    ck_assert_ptr_nonnull(strstr(config->warnings.items[0], "streams.c.memo.copies is wasteful"));

    output_send(output_open(NULL, a, NULL), &(struct output_record){0}, 1, NULL, NULL);
    ck_assert_uint_eq(records_sent, 1);
    config_release(config);
}
END_TEST

START_TEST(shared_keys_stand_directly_or_under_http)
{
    struct config *config =
        parse("defaults: {timeout: 2s, http: {max_in_flight: 7, proxy: 'http://p'}}\n"
              "streams: {a: {url: 'memo://x', max_in_flight: 9, tls: {verify: false}},"
              " b: {url: 'https://x', http: {timeout: 3s}}}");
    ck_assert_msg(config, "%s", error.text);
    const struct stream_config *a = config_stream(config, "a"), *b = config_stream(config, "b");
    ck_assert(a->http.timeout_ms == 2000 && a->policy.max_in_flight == 9 && !a->http.tls.verify);
    ck_assert(b->http.timeout_ms == 3000 && b->policy.max_in_flight == 7 && b->http.tls.verify);
    ck_assert(!secret_is_set(a->http.proxy) && secret_is_set(b->http.proxy));
    config_release(config);
}
END_TEST

START_TEST(the_schemes_of_a_type_pick_its_kind)
{
    struct config *config =
        parse("endpoints: {types: {t: {schemes: [MEMO], row_settings: [copies]}}}");
    ck_assert_msg(config, "%s", error.text);
    const struct endpoint_type *type = config_endpoint_type(config, "t");
    struct endpoint_row row = {
        .id = "ep:1", .tenant = "acme", .url = "memo://x", .settings = "{\"copies\": 2}"};
    const struct stream_config *endpoint = endpoint_new(type, &row, &error);
    ck_assert_msg(endpoint, "%s", error.text);
    ck_assert_ptr_eq(endpoint->output, &memo.kind);
    ck_assert_int_eq(((struct memo_settings *)endpoint->output_settings)->copies, 2);
    ck_assert_int_eq(((struct memo_settings *)type->settings->output_settings)->copies, 1);
    stream_config_release(endpoint);

    row.headers = "{\"X\": \"y\"}";
    ck_assert_ptr_null(endpoint_new(type, &row, &error));
    ck_assert_str_eq(error.text, "headers must be empty, since type t sends none");
    config_release(config);
}
END_TEST

static const struct {
    const char *text, *error;
} refusals[] = {
    {"streams: {a: {url: 'memo://x', format: otlp}}", "otlp, which the memo output cannot send"},
    {"{defaults: {format: webhook}, streams: {a: {url: 'memo://x'}}}", "is webhook by defaults"},
    {"streams: {a: {url: 'memo://x', auth: {type: bearer, token: t}}}", "takes only none or basic"},
    {"{defaults: {auth: {type: bearer, token: t}}, streams: {a: {url: 'memo://x'}}}", "auth: null"},
    {"streams: {a: {url: 'memo://x', http: {http2: true}}}",
     "http.http2 means nothing to the memo"},
    {"streams: {a: {url: 'memo://x', timeout: 0}}", "streams.a.timeout must be"},
    {"streams: {a: {url: 'memo://x', tls: {verfy: no}}}", "in streams.a.tls; did you mean"},
    {"streams: {a: {url: 'memo://x', timeout: 1s, http: {timeout: 1s}}}", "also set under http"},
    {"endpoints: {types: {t: {schemes: [ftp]}}}", "must be https, http or memo, without ://"},
    {"endpoints: {types: {t: {schemes: [https, memo]}}}", "mixes http and memo"},
    {"endpoints: {types: {t: {memo: {topic: t}}}}", "memo is only for"},
    {"endpoints: {types: {t: {schemes: [memo], row_settings: [topic]}}}", "a row can set copies"},
    {"streams: {a: {url: 'ftp://x'}}", "url must start with https://, http:// or memo://"},
    {"streams: {a: {url: 'memo://x?y'}}", "url must have no query"},
    {"streams: {a: {url: 'memo://x', memo: {copies: 4}}}", "memo.copies must be"},
    {"streams: {a: {url: 'memo://x', memo: {topik: t}}}", "topic"},
    {"streams: {a: {url: 'https://x', memo: {topic: t}}}", "memo is only for a url that starts"},
};

START_TEST(a_mistake_is_named)
{
    ck_assert_ptr_null(parse(refusals[_i].text));
    ck_assert_msg(strstr(error.text, refusals[_i].error), "%s", error.text);
}
END_TEST

START_TEST(an_absent_output_names_its_library)
{
    const struct output_kind absent = {"memo", memo.kind.schemes, .missing_library = "libmemo"};
    output_kind_table kinds = {output_kinds[0], &absent, NULL};
    const char *text = "streams: {a: {memo: {topic: t}, url: 'memo://x'}}";
    ck_assert_ptr_null(config_parse("f", bytes_of(text), kinds, CONFIG_NEEDS_EVERYTHING, &error));
    ck_assert_msg(strstr(error.text, "url needs the memo output, which this build of outboxd "
                                     "lacks; install libmemo"),
                  "%s", error.text);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("output_kinds");
    TCase *tests = tcase_create("output_kinds");
    tcase_add_test(tests, the_scheme_picks_the_kind_and_its_settings);
    tcase_add_test(tests, shared_keys_stand_directly_or_under_http);
    tcase_add_test(tests, the_schemes_of_a_type_pick_its_kind);
    tcase_add_loop_test(tests, a_mistake_is_named, 0, COUNT_OF(refusals));
    tcase_add_test(tests, an_absent_output_names_its_library);
    suite_add_tcase(suite, tests);
    return suite;
}
