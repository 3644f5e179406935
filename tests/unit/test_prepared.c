#include "pg/prepared.h"

#include "runner.h"

static const char statements[PREPARED_MAX + 1][1];

START_TEST(a_statement_is_prepared_once_under_a_name_of_its_own)
{
    struct prepared prepared = {0};
    prepared_start(&prepared, true, 0xab);
    for (size_t i = 0; i < PREPARED_MAX; i++)
        ck_assert(prepared_use(&prepared, statements[i]).must_prepare);

    struct prepared_use use = prepared_use(&prepared, statements[3]);
    ck_assert(!use.must_prepare && !use.must_deallocate);
    ck_assert_str_eq(use.name, "outboxd_ab_3");
    use = prepared_use(&prepared, statements[PREPARED_MAX]);
    ck_assert_str_eq(use.name, "");
}
END_TEST

START_TEST(after_a_failure_all_are_prepared_again)
{
    struct prepared prepared = {0};
    prepared_start(&prepared, true, 1);
    prepared_use(&prepared, statements[0]);
    prepared_failed(&prepared, "42883"); /* it could not be prepared, */
    prepared_failed(&prepared, "26000"); /* so the next query of its round trip found no name */

    struct prepared_use use = prepared_use(&prepared, statements[0]);
    ck_assert(use.must_deallocate && use.must_prepare && use.name[0]);
    ck_assert(!prepared_use(&prepared, statements[1]).must_deallocate);
}
END_TEST

START_TEST(a_name_that_is_missing_or_taken_ends_all_naming)
{
    struct prepared prepared = {0};
    prepared_start(&prepared, true, 1);
    prepared_failed(&prepared, _i ? "26000" : "42P05");
    ck_assert(!prepared_use(&prepared, statements[0]).name[0]);
    prepared_start(&prepared, true, 2);
    ck_assert(!prepared_use(&prepared, statements[0]).name[0]);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("prepared");
    TCase *tests = tcase_create("prepared");
    tcase_add_test(tests, a_statement_is_prepared_once_under_a_name_of_its_own);
    tcase_add_test(tests, after_a_failure_all_are_prepared_again);
    tcase_add_loop_test(tests, a_name_that_is_missing_or_taken_ends_all_naming, 0, 2);
    suite_add_tcase(suite, tests);
    return suite;
}
