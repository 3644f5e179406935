#include "core/backoff.h"

#include <math.h>

#include "runner.h"

START_TEST(it_doubles_up_to_the_cap_and_never_overflows)
{
    ck_assert_int_eq(backoff_ms(5000, 3600000, 1, 1.0), 5000);
    ck_assert_int_eq(backoff_ms(5000, 3600000, 4, 0.5), 20000);
    ck_assert_int_eq(backoff_ms(5000, 3600000, 11, 1.0), 3600000);
    ck_assert_int_eq(backoff_ms(5000, 3600000, INT64_MAX, 1.0), 3600000);
    ck_assert_int_eq(backoff_ms(1, 1, 1, 0.5), 1);
}
END_TEST

START_TEST(jitter_fills_the_range_from_a_half_to_all)
{
    uint64_t seed = 0;
    double least = 1, most = 0;
    for (int i = 0; i < 10000; i++) {
        double jitter = backoff_jitter(&seed);
        least = fmin(least, jitter);
        most = fmax(most, jitter);
    }
    ck_assert(least >= 0.5 && least < 0.501);
    ck_assert(most <= 1 && most > 0.999);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("backoff");
    TCase *tests = tcase_create("backoff");
    tcase_add_test(tests, it_doubles_up_to_the_cap_and_never_overflows);
    tcase_add_test(tests, jitter_fills_the_range_from_a_half_to_all);
    suite_add_tcase(suite, tests);
    return suite;
}
