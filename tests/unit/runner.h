/* The main() of every unit test. A test file includes this header and defines test_suite().
 *
 * Each test runs in a process of its own, so a crash, a leak or undefined behaviour fails that
 * test alone. Check's variables apply: CK_RUN_CASE=name, CK_VERBOSITY=verbose, and CK_FORK=no
 * under a debugger. */
#pragma once

#include <check.h>

Suite *test_suite(void);
