/* What the formats decide. JSON is written with ' for ". tests/blackbox parses their records. */
#include <stdlib.h>

#include "base/mem.h"
#include "base/version.h"
#include "config/load.h"
#include "event/audit.h"
#include "format/encoder.h"
#include "format/formats.h"
#include "output/output.h"
#include "runner.h"

static struct config *config;
static struct error error;
static struct buf out;

static void tear_down(void)
{
    buf_free(&out);
    config_release(config);
}

static char *swap(char *text, char from, char to)
{
    for (char *at = text; (at = strchr(at, from));)
        *at = to;
    return text;
}

/* A stream of that format with those settings; NULL if they are refused. */
static const struct stream_config *load(const char *format, const char *settings)
{
    char *text = mem_printf("streams: {s: {url: 'http://a/', format: %s, %s: {%s}}}", format,
                            format, settings);
    config = config_parse("f", bytes_of(text), output_kinds, CONFIG_NEEDS_EVERYTHING, &error);
    free(text);
    return config ? config->streams[0] : NULL;
}

#define BARE_ENVELOPE "{'id':'e','action':'a','occurred_at':'1970-01-01T00:00:01.500000Z'}"

static const struct {
    const char *format, *record;
} bare_records[] = {
    {"ndjson", BARE_ENVELOPE},
    {"json", BARE_ENVELOPE},
    {"webhook", BARE_ENVELOPE},
    {"splunk_hec", "{'time':1.500,'sourcetype':'outboxd:event','event':" BARE_ENVELOPE "}"},
    {"cloudevents", "{'specversion':'1.0','id':'e','source':'/outboxd','type':'a',"
                    "'time':'1970-01-01T00:00:01.500000Z','datacontenttype':'application/json',"
                    "'data':" BARE_ENVELOPE "}"},
    {"elasticsearch", "{'create':{'_id':'e'}}\n{'@timestamp':'1970-01-01T00:00:01.500000Z',"
                      "'ecs':{'version':'8.11.0'},'event':{'kind':'event','id':'e','action':'a'}}"},
    {"gelf", "{'version':'1.1','host':'outboxd','short_message':'a','timestamp':1.500000,'level':6,"
             "'_event_id':'e','_action':'a'}"},
    {"cef", "CEF:0|outboxd|outboxd|" OUTBOXD_VERSION "|a|a|1|rt=1500 externalId=e act=a"},
    {"leef", "LEEF:2.0|outboxd|outboxd|" OUTBOXD_VERSION "|a|^|devTime=1970-01-01T00:00:01.500+0000"
             "^devTimeFormat=yyyy-MM-dd'T'HH:mm:ss.SSSZ^sev=1^externalId=e"},
    {"ocsf", "{'class_uid':0,'category_uid':0,'type_uid':99,'activity_id':99,'activity_name':'a',"
             "'time':1500,'severity_id':1,'metadata':{'version':'1.8.0','product':"
             "{'name':'outboxd','vendor_name':'outboxd'},'uid':'e','event_code':'a'},"
             "'unmapped':{}}"},
    {"otlp", "{'timeUnixNano':'1500000000','severityNumber':9,'eventName':'a',"
             "'body':{'stringValue':'a'},'attributes':["
             "{'key':'log.record.uid','value':{'stringValue':'e'}},"
             "{'key':'event.action','value':{'stringValue':'a'}}]}"},
};

/* Also shows that no format reads around redaction. */
START_TEST(with_all_dropped_only_what_names_the_event_is_left)
{
    struct event event = {
        .occurred_at_us = 1500000, .has_aggregate_version = true, .aggregate_version = 7};
    for (size_t i = 0; i < EVENT_COLUMN_COUNT; i++)
        if (event_columns[i].type == EVENT_TEXT)
            *event_text(&event, &event_columns[i]) = BYTES("secret");
    event.id = BYTES("e");
    event.action = BYTES("a");
    event.payload = BYTES("{\"secret\":1}");
    struct redaction *redaction = redaction_new((struct secret){""});
    ck_assert(redaction_add_rule(redaction, "*", REDACT_DROP, &error));
    const struct stream_config *stream = load(bare_records[_i].format, "");
    struct encoder *encoder =
        encoder_new(stream->format, &stream->format_settings, redaction, NULL);
    ck_assert_int_eq(encoder_add(encoder, &event, &out, &error), ENCODER_ADDED);
    ck_assert_str_eq(swap(buf_text(&out), '"', '\''), bare_records[_i].record);
    encoder_free(encoder);
    redaction_free(redaction);
}

START_TEST(every_format_carries_the_tenant)
{
    struct event event = {.id = BYTES("e"), .action = BYTES("a"), .tenant = BYTES("acme")};
    for (const struct format *const *format = formats; *format; format++) {
        config_release(config);
        const struct stream_config *stream = load((*format)->name, "");
        struct encoder *encoder = encoder_new(*format, &stream->format_settings, NULL, NULL);
        out.size = 0;
        ck_assert_int_eq(encoder_add(encoder, &event, &out, &error), ENCODER_ADDED);
        ck_assert_msg(strstr(buf_text(&out), "acme"), "%s: %s", (*format)->name, out.data);
        encoder_free(encoder);
    }
}

START_TEST(every_format_marks_a_test_event_and_no_other)
{
    struct event event = {.id = BYTES("e"), .action = BYTES("a"), .is_test = _i};
    for (const struct format *const *format = formats; *format; format++) {
        config_release(config);
        const struct stream_config *stream = load((*format)->name, "");
        struct encoder *encoder = encoder_new(*format, &stream->format_settings, NULL, NULL);
        out.size = 0;
        ck_assert_int_eq(encoder_add(encoder, &event, &out, &error), ENCODER_ADDED);
        const char *mark = strstr(buf_text(&out), "test");
        ck_assert_msg((mark && strstr(mark, "true")) == event.is_test, "%s", out.data);
        encoder_free(encoder);
    }
}

static const char *encode(const char *format, const char *settings, struct event event)
{
    const struct stream_config *stream = load(format, settings);
    struct encoder *encoder = encoder_new(stream->format, &stream->format_settings, NULL, NULL);
    event.id = BYTES("e");
    ck_assert_int_eq(encoder_add(encoder, &event, &out, &error), ENCODER_ADDED);
    encoder_free(encoder);
    return swap(buf_text(&out), '"', '\'');
}

static const struct {
    const char *message, *payload, *end;
} leef_values[] = {
    {"a^sev=1|\t\n", "", "^msg=a\\u005esev\\u003d1\\u007c\\u0009\\u000a"},
    {"the seventeenth b^, é", "", "^msg=the seventeenth b\\u005e, é"},
    {"CORP\\user", "", "^msg=CORP\\user"},
    {"C:\\", "", "^msg=C:\\u005c"},
    {"\\u005e", "", "^msg=\\u005cu005e"},
    {"", "{\"a\":\n\"\\\\^b=\\n\"}", "^payload={'a': '\\\\\\u005eb\\u003d\\n'}"},
};

START_TEST(leef_escapes_what_has_a_meaning_in_a_line)
{
    const char *line = encode("leef", "",
                              (struct event){.action = BYTES("a"),
                                             .message = bytes_of(leef_values[_i].message),
                                             .payload = bytes_of(leef_values[_i].payload)});
    ck_assert_str_eq(strrchr(line, '^'), leef_values[_i].end);
}

static const struct {
    const char *settings, *action, *actor_id, *source_ip, *part;
} ocsf_parts[] = {
    {"", "invoice.Created", "7", "::1", "'type_uid':600301,'activity_id':1,"},
    {"", "deleted", "7", "::1", "'type_uid':600304,'activity_id':4,'activity_name':'Delete'"},
    {"", "a.recreated", "7", "::1", "600399,'activity_id':99,'activity_name':'a.recreated'"},
    {"", "a.", "7", "::1", "600399,'activity_id':99,'activity_name':'a.'"},
    {"", "a.created", "7", "", "'type_uid':99,'activity_id':99,"},
    {"", "a", "7", "", "'profiles':['host']"},
    {"", "a", "", "::1", "'unmapped':{'source_ip':'::1'}"},
    {"", "a", "7", "10.0.0.1/32", "'src_endpoint':{'ip':'10.0.0.1'}"},
    {"", "a", "7", "****", "'src_endpoint':{'name':'****'}"},
    {"", "a", "7", "0000:0000:0000:0000:0000:ffff:192.168.100.200", "'src_endpoint':{'name':'0000"},
    {"class: api_activity", "a", "", "",
     "{'user':{'name':'unknown'}},'api':{'operation':'a'},'src_endpoint':{'name':'unknown'}"},
};

START_TEST(ocsf_picks_the_class_and_attributes_that_fit)
{
    const char *record = encode("ocsf", ocsf_parts[_i].settings,
                                (struct event){.action = bytes_of(ocsf_parts[_i].action),
                                               .actor_id = bytes_of(ocsf_parts[_i].actor_id),
                                               .source_ip = bytes_of(ocsf_parts[_i].source_ip)});
    ck_assert_msg(strstr(record, ocsf_parts[_i].part), "%s", record);
}

static const struct {
    const char *format, *setting, *message;
} bad_settings[] = {
    {"elasticsearch", "index: Audit", "s.elasticsearch.index must be in lower case"},
    {"elasticsearch", "index: logs-*", "none of"},
    {"elasticsearch", "index: _all", "does not start with"},
    {"elasticsearch", "index: ..", "an index's name"},
    {"gelf", "host: ' \u00a0'", "blank host"},
    {"cef", "vendor: ''", "must not be empty"},
    {"cef", "version: 12345678901234567890123456789012", "1 to 31 characters"},
    {"cloudevents", "source: my shop", "URI reference"},
    {"cloudevents", "source: /100%", "URI reference"},
    {"splunk_hec", "ack_timeout: 0", "a duration from 1ms"},
};

START_TEST(a_setting_that_cannot_work_is_refused)
{
    ck_assert_ptr_null(load(bad_settings[_i].format, bad_settings[_i].setting));
    ck_assert_msg(strstr(error.text, bad_settings[_i].message), "%s", error.text);
}

static const struct {
    const char *source_ip, *address;
} addresses[] = {
    {"203.0.113.9/32", "203.0.113.9"},
    {"2001:db8::1/128", "2001:db8::1"},
    {"2001:db8::/32", ""},
    {"10.0.0.0/8", ""},
    {"203.0.113.9:443", ""},
    {"fe80::1%eth0", ""},
    {"/32", ""},
    {"unknown", ""},
    {"2001:0db8:0000:0000:0000:0000:0000:0001, 203.0.113.9", ""},
};

START_TEST(only_a_host_is_an_address)
{
    buf_add(&out, audit_address(bytes_of(addresses[_i].source_ip)).text);
    ck_assert_str_eq(buf_text(&out), addresses[_i].address);
}

START_TEST(only_a_valid_traceparent_is_a_trace)
{
    char text[] = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";
    ck_assert(bytes_equal(audit_trace(bytes_of(text)).span_id, BYTES("00f067aa0ba902b7")));
    for (char *at = text; *at; at++) {
        char good = *at;
        *at = 'g';
        ck_assert_uint_eq(audit_trace(bytes_of(text)).trace_id.size, 0);
        *at = good;
    }
    memset(text + 3, '0', 32);
    ck_assert_uint_eq(audit_trace(bytes_of(text)).trace_id.size, 0);
}

START_TEST(severities_are_read_in_any_case)
{
    ck_assert_int_eq(audit_severity(BYTES("WARNING")), SEVERITY_MEDIUM);
    ck_assert_int_eq(audit_severity(BYTES("Critical")), SEVERITY_CRITICAL);
    ck_assert_int_eq(audit_severity(BYTES("highest")), SEVERITY_INFO);
}

Suite *test_suite(void)
{
    TCase *tests = tcase_create("formats");
    tcase_add_checked_fixture(tests, NULL, tear_down);
    tcase_add_loop_test(tests, with_all_dropped_only_what_names_the_event_is_left, 0,
                        COUNT_OF(bare_records));
    tcase_add_test(tests, every_format_carries_the_tenant);
    tcase_add_loop_test(tests, every_format_marks_a_test_event_and_no_other, 0, 2);
    tcase_add_loop_test(tests, leef_escapes_what_has_a_meaning_in_a_line, 0, COUNT_OF(leef_values));
    tcase_add_loop_test(tests, ocsf_picks_the_class_and_attributes_that_fit, 0,
                        COUNT_OF(ocsf_parts));
    tcase_add_loop_test(tests, a_setting_that_cannot_work_is_refused, 0, COUNT_OF(bad_settings));
    tcase_add_loop_test(tests, only_a_host_is_an_address, 0, COUNT_OF(addresses));
    tcase_add_test(tests, only_a_valid_traceparent_is_a_trace);
    tcase_add_test(tests, severities_are_read_in_any_case);
    Suite *suite = suite_create("formats");
    suite_add_tcase(suite, tests);
    return suite;
}
