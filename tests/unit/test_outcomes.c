/* What a reply does to its events and to the stream: the rules of docs/delivery.md. */

#include "base/mem.h"
#include "rig.h"
#include "runner.h"

static void start_with(int64_t count)
{
    rig_start();
    rig_grant((struct grant){.count = count});
}

static int count_dispositions(char kind)
{
    int count = 0;
    for (const char *at = rig_dispositions(); *at; at++)
        count += *at == kind;
    return count;
}

START_TEST(accepted_events_are_delivered_and_the_breaker_is_left_alone)
{
    rig.holds_settlements = true;
    start_with(3);
    ck_assert_ptr_null(rig.settlement);
    rig_reply(VERDICT_ACCEPTED);
    ck_assert_uint_eq(rig.settlement->count, 1);
    ck_assert_uint_eq(rig.settlement->leases[0].outcomes.delivered.count, 3);
    ck_assert(rig.settlement->leases[0].finish);
    ck_assert(!rig.settlement->leases[0].durable);
    ck_assert(!rig.settlement->has_report);
    ck_assert_uint_eq(rig.tally.delivered, 3);
}
END_TEST

static const int64_t culprits[] = {1, 2, 250, 500};

START_TEST(a_refused_batch_is_split_until_only_the_culprit_dies)
{
    int64_t culprit = culprits[_i];
    start_with(500);
    rig_serve(VERDICT_REFUSED, culprit, culprit);
    ck_assert_int_eq(count_dispositions('d'), 499);
    ck_assert_int_eq(rig.kinds[culprit], 'x');
    ck_assert_int_eq(rig.dispositions[culprit].reason, DEAD_REJECTED);
    ck_assert_uint_le(rig.sent, 1 + 2 * 9);
    ck_assert_uint_eq(rig.tally.failed, 0);
    ck_assert_int_eq(rig_breaker()->failures, 0);
}
END_TEST

START_TEST(an_event_that_gets_413_alone_is_too_large)
{
    start_with(4);
    rig_serve(VERDICT_TOO_LARGE, 3, 3);
    ck_assert_str_eq(rig_dispositions(), "ddxd");
    ck_assert_int_eq(rig.dispositions[3].reason, DEAD_TOO_LARGE);
    ck_assert_uint_eq(rig.tally.dead[DEAD_TOO_LARGE], 1);
}
END_TEST

START_TEST(a_missing_topic_costs_its_events_an_attempt_and_holds_no_other)
{
    start_with(2);
    rig_reply_to(0, (struct verdict){VERDICT_FAILED, .blames_route = true});
    ck_assert_str_eq(rig_dispositions(), "rr");
    ck_assert(rig.dispositions[1].spent && rig_breaker()->has_error);
    ck_assert_int_eq(rig_breaker()->failures, 0);
    rig_grant((struct grant){.count = 1});
    ck_assert_str_eq(rig_requests(), "3");
}
END_TEST

START_TEST(a_destination_that_refuses_everything_kills_nothing)
{
    start_with(500);
    rig_serve(VERDICT_REFUSED, 1, 500);
    ck_assert_int_eq(count_dispositions('r'), SPLIT_MAX_REFUSALS);
    ck_assert_int_eq(count_dispositions('b'), 500 - SPLIT_MAX_REFUSALS);
    ck_assert(rig.dispositions[1].spent && rig.dispositions[1].refused);
    ck_assert_uint_le(rig.sent, 9 + 2 * SPLIT_MAX_REFUSALS);
    ck_assert_int_eq(rig.report.failures, 1);
    ck_assert_int_ge(rig.report.hold_ms, 2500);
}
END_TEST

START_TEST(a_split_does_not_give_up_once_something_is_accepted)
{
    start_with(20);
    rig_serve(VERDICT_REFUSED, 2, 19);
    ck_assert_str_eq(rig_dispositions(), "dxxxxxxxxxxxxxxxxxxd");
}
END_TEST

START_TEST(what_was_in_flight_before_a_refusal_condemns_nothing_in_its_split)
{
    rig.setup.policy.max_records = 2;
    start_with(4);
    rig_reply(VERDICT_REFUSED);
    ck_assert_str_eq(rig_requests(), "3,4 1");
    rig_serve(VERDICT_REFUSED, 1, 2);
    ck_assert_str_eq(rig_dispositions(), "rrdd");
}
END_TEST

START_TEST(an_event_refused_alone_dies_only_once_another_was_accepted)
{
    start_with(1);
    rig_reply(VERDICT_REFUSED);
    ck_assert_str_eq(rig_dispositions(), "r");

    rig_wait(5000);
    rig_grant((struct grant){.count = 1, .history = {.attempts = 1}});
    rig_reply(VERDICT_REFUSED);
    rig_wait(10000);
    rig_grant((struct grant){.count = 1, .history = {.attempts = 1, .outlived = true}});
    rig_reply(VERDICT_REFUSED);
    ck_assert_str_eq(rig_dispositions(), "rrx");
}
END_TEST

START_TEST(each_item_of_a_reply_follows_its_own_status)
{
    rig.setup.shape.itemized = true;
    start_with(5);
    rig_reply_items("RAFTA");
    ck_assert_str_eq(rig_dispositions(), "xdrrd");
    ck_assert_uint_eq(rig.tally.delivered, 2);
    ck_assert_uint_eq(rig.tally.failed, 2);
    ck_assert_uint_eq(rig.tally.dead[DEAD_REJECTED], 1);
    ck_assert_int_eq(rig.report.failures, 0);
}
END_TEST

START_TEST(items_that_are_all_refused_are_failed_attempts)
{
    rig.setup.shape.itemized = true;
    start_with(3);
    rig_reply_items("RRR");
    ck_assert_str_eq(rig_dispositions(), "rrr");
    ck_assert_int_eq(rig.report.failures, 1);
}
END_TEST

START_TEST(a_suspect_goes_again_alone_and_the_unread_together)
{
    start_with(4);
    rig_reply_items("ASUU");
    ck_assert_str_eq(rig_requests(), "2");
    rig_reply_items("A");
    ck_assert_str_eq(rig_requests(), "3,4");
    rig_reply_items("SU");
    rig_reply_items("S");
    rig_reply_items("A");
    ck_assert_str_eq(rig_dispositions(), "ddxd");
    ck_assert_uint_eq(rig.tally.failed, 0);
}
END_TEST

START_TEST(a_reply_that_read_nothing_is_a_failure)
{
    start_with(2);
    rig_reply_items("UU");
    ck_assert_str_eq(rig_dispositions(), "rr");
    ck_assert_int_eq(rig.report.failures, 1);
}
END_TEST

START_TEST(a_failure_costs_an_attempt_and_halves_the_retry)
{
    start_with(7);
    rig_reply(VERDICT_FAILED);
    ck_assert_str_eq(rig_dispositions(), "rrrrrrr");
    ck_assert(rig.dispositions[1].spent && !rig.dispositions[1].refused);
    ck_assert_int_eq(rig.dispositions[1].cap, 3);
    ck_assert_int_eq(rig.dispositions[1].delay_ms, rig.dispositions[7].delay_ms);

    rig_wait(rig.dispositions[1].delay_ms - 1);
    ck_assert(!rig.claiming);
    rig_wait(1);
    ck_assert(rig.claiming && rig.claim.kind == CLAIM_DUE);
    rig_grant((struct grant){.count = 7, .history = {.attempts = 1, .cap = 3}});
    ck_assert_str_eq(rig_requests(), "8,9,10 11,12,13 14");
}
END_TEST

static const struct {
    int32_t attempts;
    int64_t full_ms;
} delays[] = {{0, 5000}, {1, 10000}, {9, 2560000}, {10, 3600000}, {INT32_MAX - 1, 3600000}};

START_TEST(the_delay_doubles_up_to_its_cap_and_attempts_may_have_no_limit)
{
    int64_t full_ms = delays[_i].full_ms;
    rig.setup.policy.max_attempts = 0;
    rig_start();
    rig_grant((struct grant){.count = 1, .history = {.attempts = delays[_i].attempts}});
    rig_reply(VERDICT_FAILED);
    ck_assert_str_eq(rig_dispositions(), "r");
    ck_assert_int_ge(rig.dispositions[1].delay_ms, full_ms / 2);
    ck_assert_int_le(rig.dispositions[1].delay_ms, full_ms);
}
END_TEST

START_TEST(the_last_attempt_goes_alone)
{
    rig_start();
    rig_grant((struct grant){.count = 3, .history = {.attempts = 99}});
    ck_assert_str_eq(rig_requests(), "1 2 3");
    rig_serve(VERDICT_FAILED, 2, 2);
    ck_assert_str_eq(rig_dispositions(), "dxd");
    ck_assert_int_eq(rig.dispositions[2].reason, DEAD_MAX_ATTEMPTS);
    ck_assert(rig.dispositions[2].spent);
}
END_TEST

START_TEST(retries_and_fresh_events_never_share_a_request)
{
    rig.permits.send = false;
    rig_start();
    rig_grant((struct grant){.count = 2, .history = {.attempts = 1}});
    rig.permits.send = true;
    rig_grant((struct grant){.count = 2});
    ck_assert_str_eq(rig_requests(), "1,2 3,4");
}
END_TEST

static const struct {
    enum verdict_kind kind;
    int64_t asked_ms, held_ms, failures;
} pleas[] = {{VERDICT_THROTTLED, 700, 700, 0},
             {VERDICT_THROTTLED, 86400000, 3600000, 0},
             {VERDICT_FAILED, 700, 700, 1}};

START_TEST(the_stream_waits_for_retry_after_up_to_retry_max)
{
    rig.setup.policy.max_records = 2;
    rig.setup.policy.max_in_flight = 1;
    start_with(4);
    rig_reply_to(0, (struct verdict){pleas[_i].kind, .retry_after_ms = pleas[_i].asked_ms});
    ck_assert_str_eq(rig_dispositions(), "rrbb");
    ck_assert(rig.dispositions[1].spent);
    ck_assert_int_eq(rig.report.failures, pleas[_i].failures);
    ck_assert_int_eq(rig.report.hold_ms, pleas[_i].held_ms);
    ck_assert_int_eq(rig.report.asked_ms, pleas[_i].held_ms);

    rig_wait(pleas[_i].held_ms - 1);
    ck_assert(!rig.claiming);
    rig_wait(1);
    ck_assert(rig.claiming);
}
END_TEST

START_TEST(only_a_second_429_shrinks_the_retry)
{
    start_with(4);
    rig_reply(VERDICT_THROTTLED);
    rig_wait(5000);
    rig_grant((struct grant){.count = 4, .history = {.attempts = 1}});
    rig_reply(VERDICT_THROTTLED);
    ck_assert_int_eq(rig.dispositions[1].cap, 0);
    ck_assert_int_eq(rig.dispositions[5].cap, 2);
}
END_TEST

START_TEST(requests_in_flight_together_fail_as_one)
{
    rig.setup.policy.max_records = 2;
    start_with(8);
    rig_serve(VERDICT_FAILED, 1, 8);
    ck_assert_str_eq(rig_dispositions(), "rrrrrrrr");
    ck_assert_int_eq(rig.report.failures, 1);
}
END_TEST

START_TEST(with_one_event_a_request_only_failures_back_to_back_hold_the_stream)
{
    rig.setup.shape.single = true;
    rig.setup.policy.max_in_flight = 1;
    start_with(6);
    rig_reply(VERDICT_FAILED);
    rig_reply(VERDICT_ACCEPTED);
    rig_reply(VERDICT_FAILED);
    ck_assert_str_eq(rig_requests(), "4");
    rig_reply(VERDICT_FAILED);
    ck_assert_str_eq(rig_dispositions(), "rdrrbb");
}
END_TEST

static void open_the_breaker(void)
{
    rig.setup.policy.failure_threshold = 1;
    start_with(2);
    rig_reply(VERDICT_FAILED);
    ck_assert(rig.report.open);
    rig_wait(29999);
    ck_assert(!rig.claiming);
    rig_wait(1);
    ck_assert(rig.claiming);
}

START_TEST(a_probe_that_is_accepted_closes_the_breaker)
{
    open_the_breaker();
    rig_grant((struct grant){.count = 1, .probe = true, .more = true});
    ck_assert_str_eq(rig_requests(), "3");
    ck_assert(!rig.claiming);
    rig_reply(VERDICT_ACCEPTED);
    ck_assert(rig.report.recovered && !rig.report.open);
    ck_assert(rig.claiming);
}
END_TEST

static const bool earlies[] = {false, true};

START_TEST(a_probe_that_fails_reopens_it_and_spends_an_attempt_only_if_due)
{
    bool early = earlies[_i];
    open_the_breaker();
    rig_grant((struct grant){.count = 1, .probe = true, .history = {99, .early = early}});
    rig_reply(VERDICT_FAILED);
    ck_assert_str_eq(rig_dispositions(), early ? "rrr" : "rrx");
    ck_assert_int_eq(rig.dispositions[3].spent, !early);
    ck_assert(rig.report.open);
    ck_assert_int_eq(rig.report.hold_ms, 30000);
}
END_TEST

START_TEST(a_breaker_that_another_relay_opened_stops_this_one)
{
    rig.setup.policy.max_age_ms = 1000;
    start_with(2);
    rig_poll_state(
        (struct stream_state){.breaker = {.failures = 5, .open = true}, .due_ms = NEVER});
    ck_assert_str_eq(rig_dispositions(), "bb");
    ck_assert_uint_eq(rig.sent, 0);
}
END_TEST

START_TEST(a_request_that_the_relay_could_not_send_costs_nothing_and_soon_goes_again)
{
    rig.setup.policy.max_attempts = rig.setup.policy.failure_threshold = 1;
    start_with(2);
    rig_reply(VERDICT_NOT_SENT);
    ck_assert_str_eq(rig_requests(), "");
    rig_wait(50);
    ck_assert_str_eq(rig_requests(), "1,2");
    rig_reply(VERDICT_ACCEPTED);
    ck_assert_str_eq(rig_dispositions(), "dd");
    ck_assert_uint_eq(rig.tally.failed, 0);
    ck_assert(!rig.report.recovered && !rig_breaker()->has_error);
}
END_TEST

START_TEST(a_relay_that_stays_unable_to_send_hands_its_events_back)
{
    start_with(2);
    for (int tries = 0; rig.in_flight > 0; tries++) {
        ck_assert_int_lt(tries, 7);
        rig_reply(VERDICT_NOT_SENT);
        ck_assert(!rig.claiming);
        rig_wait(2000);
    }
    ck_assert_str_eq(rig_dispositions(), "bb");
    ck_assert(rig.claiming);
    ck_assert_int_eq(rig_breaker()->failures, 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("outcomes");
    TCase *tests = tcase_create("outcomes");
    tcase_add_checked_fixture(tests, rig_set_up, rig_tear_down);
    tcase_add_test(tests, accepted_events_are_delivered_and_the_breaker_is_left_alone);
    tcase_add_loop_test(tests, a_refused_batch_is_split_until_only_the_culprit_dies, 0,
                        COUNT_OF(culprits));
    tcase_add_test(tests, an_event_that_gets_413_alone_is_too_large);
    tcase_add_test(tests, a_missing_topic_costs_its_events_an_attempt_and_holds_no_other);
    tcase_add_test(tests, a_destination_that_refuses_everything_kills_nothing);
    tcase_add_test(tests, a_split_does_not_give_up_once_something_is_accepted);
    tcase_add_test(tests, what_was_in_flight_before_a_refusal_condemns_nothing_in_its_split);
    tcase_add_test(tests, an_event_refused_alone_dies_only_once_another_was_accepted);
    tcase_add_test(tests, each_item_of_a_reply_follows_its_own_status);
    tcase_add_test(tests, items_that_are_all_refused_are_failed_attempts);
    tcase_add_test(tests, a_suspect_goes_again_alone_and_the_unread_together);
    tcase_add_test(tests, a_reply_that_read_nothing_is_a_failure);
    tcase_add_test(tests, a_failure_costs_an_attempt_and_halves_the_retry);
    tcase_add_loop_test(tests, the_delay_doubles_up_to_its_cap_and_attempts_may_have_no_limit, 0,
                        COUNT_OF(delays));
    tcase_add_test(tests, the_last_attempt_goes_alone);
    tcase_add_test(tests, retries_and_fresh_events_never_share_a_request);
    tcase_add_loop_test(tests, the_stream_waits_for_retry_after_up_to_retry_max, 0,
                        COUNT_OF(pleas));
    tcase_add_test(tests, only_a_second_429_shrinks_the_retry);
    tcase_add_test(tests, requests_in_flight_together_fail_as_one);
    tcase_add_test(tests, with_one_event_a_request_only_failures_back_to_back_hold_the_stream);
    tcase_add_test(tests, a_probe_that_is_accepted_closes_the_breaker);
    tcase_add_loop_test(tests, a_probe_that_fails_reopens_it_and_spends_an_attempt_only_if_due, 0,
                        COUNT_OF(earlies));
    tcase_add_test(tests, a_breaker_that_another_relay_opened_stops_this_one);
    tcase_add_test(tests,
                   a_request_that_the_relay_could_not_send_costs_nothing_and_soon_goes_again);
    tcase_add_test(tests, a_relay_that_stays_unable_to_send_hands_its_events_back);
    suite_add_tcase(suite, tests);
    return suite;
}
