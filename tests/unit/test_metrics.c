#include "daemon/metrics.h"

#include <math.h>

#include "runner.h"

static struct stream_metrics billing = {.name = "billing"};
static struct stream_metrics audit = {.name = "audit", .next = &billing};
static struct problems problems;
static struct node_metrics database = {.streams = &audit, .problems = &problems};
static struct metrics metrics = {.nodes = &database, .node_count = 1};
static struct buf out;

static void assert_has(const char *text)
{
    ck_assert_msg(strstr(buf_text(&out), text), "missing: %s", text);
}

START_TEST(buckets_are_cumulative_and_include_their_bound)
{
    const double times_s[] = {-5, NAN, 0.001, 0.25, 0.5, 86400, 100000};
    for (size_t i = 0; i < sizeof times_s / sizeof *times_s; i++)
        histogram_observe(&audit.delivery_lag, times_s[i]);
    metrics_render(&metrics, &out);
    assert_has("lag_seconds_bucket{stream=\"audit\",le=\"0.001\"} 3\n");
    assert_has("lag_seconds_bucket{stream=\"audit\",le=\"0.1\"} 3\n");
    assert_has("lag_seconds_bucket{stream=\"audit\",le=\"0.25\"} 4\n");
    assert_has("lag_seconds_bucket{stream=\"audit\",le=\"86400\"} 6\n");
    assert_has("lag_seconds_bucket{stream=\"audit\",le=\"+Inf\"} 7\n");
    assert_has("lag_seconds_sum{stream=\"audit\"} 186400.751\n");
    assert_has("lag_seconds_count{stream=\"audit\"} 7\n");
    assert_has("lag_seconds_count{stream=\"billing\"} 0\n");
}
END_TEST

START_TEST(every_digit_is_kept)
{
    audit.tally.delivered = UINT64_MAX;
    audit.gauges.last_success_unix_s = 1772357400.25;
    database.database.storage_bytes = 1234567890123;
    metrics_render(&metrics, &out);
    assert_has("\noutboxd_delivered_total{stream=\"audit\"} 18446744073709551615\n");
    assert_has("\noutboxd_last_success_timestamp_seconds{stream=\"audit\"} 1772357400.25\n");
    assert_has("\noutboxd_storage_bytes 1234567890123\n");
}
END_TEST

START_TEST(labelled_counters_exist_before_their_first_count)
{
    audit.tally.dead[DEAD_TOO_LARGE] = 2;
    audit.overflow[OVERFLOW_REJECT_NEW] = 3;
    audit.requests[VERDICT_THROTTLED] = 4;
    metrics_render(&metrics, &out);
    assert_has("outboxd_dead_total{stream=\"audit\",reason=\"too_large\"} 2\n");
    assert_has("outboxd_dead_total{stream=\"audit\",reason=\"removed\"} 0\n");
    assert_has("outboxd_overflow_total{stream=\"audit\",policy=\"reject_new\"} 3\n");
    assert_has("outboxd_overflow_total{stream=\"audit\",policy=\"drop_oldest\"} 0\n");
    assert_has("outboxd_requests_total{stream=\"audit\",result=\"throttled\"} 4\n");
}
END_TEST

START_TEST(a_subject_is_escaped_and_an_unsent_stream_has_only_gauges)
{
    problems_add(&problems, "trigger_off", "\"a\\b\n\"", "");
    database.unsent_streams = &(struct stream_metrics){.name = "old", .gauges.pending = 595};
    metrics_render(&metrics, &out);
    assert_has("\noutboxd_problem{kind=\"trigger_off\",subject=\"\\\"a\\\\b\\\\n\\\"\"} 1\n");
    assert_has("\noutboxd_pending{stream=\"old\"} 595\n");
    ck_assert_ptr_null(strstr(buf_text(&out), "outboxd_enabled{stream=\"old\"}"));
    database.unsent_streams = NULL;
}
END_TEST

START_TEST(status_has_nulls_and_harmless_text)
{
    audit.gauges.last_success_unix_s = 1772357400.25;
    error_set(&audit.last_error, "a \"b\"\n\xff");
    metrics_render_status(&metrics, &out);
    assert_has("\"last_success_at\":\"2026-03-01T09:30:00Z\","
               "\"last_error\":\"a \\\"b\\\"\\\\n\\\\xff\"");
    assert_has("\"last_success_at\":null,\"last_error\":null");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("metrics");
    TCase *tests = tcase_create("rendering");
    tcase_add_test(tests, buckets_are_cumulative_and_include_their_bound);
    tcase_add_test(tests, every_digit_is_kept);
    tcase_add_test(tests, labelled_counters_exist_before_their_first_count);
    tcase_add_test(tests, a_subject_is_escaped_and_an_unsent_stream_has_only_gauges);
    tcase_add_test(tests, status_has_nulls_and_harmless_text);
    suite_add_tcase(suite, tests);
    return suite;
}
