#include "runner.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

int main(void)
{
    /* The timeout is there to end a hang; Check's own 4 s would fail a test on a busy machine. */
    setenv("CK_DEFAULT_TIMEOUT", "120", 0);

    SRunner *runner = srunner_create(test_suite());
    srunner_run_all(runner, CK_ENV);
    int run = srunner_ntests_run(runner);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);

    printf("%s: %d passed, %d failed\n", program_invocation_short_name, run - failed, failed);
    return run > 0 && failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
