/* Kafka's settings, and the verdict on a batch. */
#include "base/mem.h"
#include "config/load.h"
#include "output/kafka/batch.h"
#include "output/output.h"
#include "runner.h"

static struct error error;

static struct config *parse(const char *stream)
{
    struct buf text = {0};
    buf_printf(&text, "streams: {a: {%s}}", stream);
    struct config *config =
        config_parse("f", buf_bytes(&text), output_kinds, CONFIG_NEEDS_EVERYTHING, &error);
    buf_free(&text);
    return config;
}

#define URL(url) "url: '" url "', kafka: {topic: t}"
#define KAFKA(settings) "url: 'kafka://k', kafka: {" settings "}"
#define PROPERTY(entry) KAFKA("topic: t, properties: {" entry "}")

static const char *const good[] = {
    URL("KAFKA+TLS://a.example:9093,[::1]:1,b_2/"),
    KAFKA("topic: t, key: '', properties: null"),
    PROPERTY("acks: all, enable.idempotence: true, max.in.flight: 1, compression.type: zstd"),
    PROPERTY("partitioner: consistent_random, ssl.keystore.password: hunter2"),
};

START_TEST(good_settings_are_taken)
{
    struct config *config = parse(good[_i]);
    ck_assert_msg(config, "%s", error.text);
    ck_assert_uint_eq(config->warnings.count, 0);
    config_release(config);
}
END_TEST

static const struct {
    const char *stream, *error;
} refusals[] = {
    {URL("kafka://"), "has no host"},
    {URL("kafka://a, b"), "must have a host of ASCII letters"},
    {URL("kafka://[1:2]"), "an IPv6 address in brackets"},
    {URL("kafka://a:65536"), "port"},
    {URL("kafka://a:"), "port"},
    {URL("kafka://a/topic"), "the topic goes in kafka.topic"},
    {URL("kafka://u:hunter2@a"), "cannot hold a login"},
    {URL("kafka://a,kafka://b"), "its scheme only once"},
    {"url: 'kafka://k'", "kafka.topic is missing"},
    {KAFKA("topic: 'a b'"), "kafka.topic may hold only"},
    {KAFKA("topic: .."), "kafka.topic cannot be"},
    {KAFKA("topic: t, headers: {id: x}"), "cannot set id"},
    {KAFKA("topic: t") ", format: webhook", "cannot send"},
    {KAFKA("topic: t") ", auth: {type: sasl, username: u}", "auth.password is missing"},
    {KAFKA("topic: t") ", auth: {type: bearer, token: hunter2}", "takes only none or sasl"},
    {PROPERTY("acks: 1"), "properties.acks must be all"},
    {PROPERTY("request.required.acks: 0"), "must be all"},
    {PROPERTY("enable.idempotence: false"), "must be true"},
    {PROPERTY("max.in.flight: 6"), "must be 1 to 5"},
    {PROPERTY("partitioner: random"), "must keep a key in one partition"},
    {PROPERTY("retries: 0"), "cannot be set"},
    {PROPERTY("transactional.id: x"), "no Kafka transactions"},
    {PROPERTY("sasl.password: hunter2"), "set auth"},
    {PROPERTY("enable.ssl.certificate.verification: false"), "under tls"},
    {PROPERTY("delivery.report.only.error: true"), "not among the properties"},
    {PROPERTY("test.mock.num.brokers: 1"), "not among the properties"},
    {PROPERTY("socket.nonsense: 1"), "is unknown to librdkafka"},
    {PROPERTY("compression.type: hunter2"), "has a value that is refused"},
    {PROPERTY("ssl.keystore.password: a,hunter2"), "has no value"},
};

START_TEST(a_mistake_is_named_and_no_secret_shown)
{
    ck_assert_ptr_null(parse(refusals[_i].stream));
    ck_assert_msg(strstr(error.text, refusals[_i].error), "%s", error.text);
    ck_assert_msg(!strstr(error.text, "hunter2"), "%s", error.text);
}
END_TEST

static const struct {
    const char *stream, *warning;
} warnings[] = {
    {KAFKA("topic: t") ", auth: {type: sasl, username: u, password: p}", "unencrypted"},
    {KAFKA("topic: t, key: ''") ", ordered: true", "kafka.key is empty"},
};

START_TEST(a_likely_mistake_draws_a_warning)
{
    struct config *config = parse(warnings[_i].stream);
    ck_assert_msg(config, "%s", error.text);
    ck_assert_uint_eq(config->warnings.count, 1);
    ck_assert_ptr_nonnull(strstr(config->warnings.items[0], warnings[_i].warning));
    config_release(config);
}
END_TEST

START_TEST(tls_files_without_tls_draw_a_warning)
{
    struct config *config = parse(KAFKA("topic: t") ", tls: {ca_file: /dev/null}");
    ck_assert_ptr_nonnull(strstr(config->warnings.items[0], "url has no TLS"));
    config_release(config);
}
END_TEST

#define CODE(name) RD_KAFKA_RESP_ERR_##name

static const struct {
    const char *stream;
    rd_kafka_resp_err_t outcome;
    bool is_shared;
    enum verdict_kind kind;
    bool blames_route;
} outcomes[] = {
    {KAFKA("topic: t"), CODE(MSG_SIZE_TOO_LARGE), false, VERDICT_TOO_LARGE, false},
    {KAFKA("topic: t"), CODE(MSG_SIZE_TOO_LARGE), true, VERDICT_SUSPECT, false},
    {KAFKA("topic: t"), CODE(INVALID_RECORD), false, VERDICT_REFUSED, false},
    {KAFKA("topic: t"), CODE(_QUEUE_FULL), false, VERDICT_FAILED, false},
    {KAFKA("topic: t"), CODE(_UNKNOWN_TOPIC), true, VERDICT_FAILED, false},
    {KAFKA("topic: '{{action}}'"), CODE(_UNKNOWN_TOPIC), true, VERDICT_FAILED, true},
    {KAFKA("topic: '{{action}}'"), CODE(TOPIC_AUTHORIZATION_FAILED), true, VERDICT_FAILED, true},
    {KAFKA("topic: '{{action}}'"), CODE(_MSG_TIMED_OUT), true, VERDICT_FAILED, false},
};

START_TEST(each_message_gets_the_verdict_of_its_own_outcome)
{
    struct config *config = parse(outcomes[_i].stream);
    const struct output_record records[] = {{.data = BYTES("1")}, {.data = BYTES("2")}};
    struct kafka_batch batch;
    kafka_batch_init(&batch, records, COUNT_OF(records));
    kafka_batch_report(&batch.items[0], CODE(NO_ERROR), true);
    kafka_batch_report(&batch.items[1], outcomes[_i].outcome, outcomes[_i].is_shared);
    ck_assert(!kafka_batch_reopen_if_blamed_with_others(&batch));

    struct kafka_judgement judgement;
    kafka_batch_judge(&batch, config_stream(config, "a"), (struct kafka_failure){.trouble = ""},
                      &judgement);
    ck_assert_int_eq(judgement.verdict.items[0].kind, VERDICT_ACCEPTED);
    ck_assert_int_eq(judgement.verdict.items[1].kind, outcomes[_i].kind);
    ck_assert_int_eq(judgement.verdict.kind,
                     outcomes[_i].kind == VERDICT_SUSPECT ? VERDICT_REFUSED : outcomes[_i].kind);
    ck_assert_int_eq(judgement.verdict.blames_route, outcomes[_i].blames_route);
    kafka_judgement_free(&judgement);
    kafka_batch_free(&batch);
    config_release(config);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("kafka");
    TCase *tests = tcase_create("kafka");
    tcase_add_loop_test(tests, good_settings_are_taken, 0, COUNT_OF(good));
    tcase_add_loop_test(tests, a_mistake_is_named_and_no_secret_shown, 0, COUNT_OF(refusals));
    tcase_add_loop_test(tests, a_likely_mistake_draws_a_warning, 0, COUNT_OF(warnings));
    tcase_add_test(tests, tls_files_without_tls_draw_a_warning);
    tcase_add_loop_test(tests, each_message_gets_the_verdict_of_its_own_outcome, 0,
                        COUNT_OF(outcomes));
    suite_add_tcase(suite, tests);
    return suite;
}
