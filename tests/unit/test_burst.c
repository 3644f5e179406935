#include "output/http_client/burst.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "runner.h"

static int add_new_socket(struct burst *burst)
{
    int added = socket(AF_INET, SOCK_STREAM, 0);
    ck_assert_int_ge(added, 0);
    burst_add(burst, added);
    return added;
}

static bool is_corked(int socket)
{
    int on;
    ck_assert_int_eq(getsockopt(socket, IPPROTO_TCP, TCP_CORK, &on, &(socklen_t){sizeof on}), 0);
    return on;
}

START_TEST(sockets_are_corked_until_the_release_and_then_forgotten)
{
    struct burst burst = {0};
    int first = add_new_socket(&burst), second = add_new_socket(&burst);
    ck_assert(!is_corked(first));
    burst_cork(&burst);
    ck_assert(is_corked(first) && is_corked(second));
    burst_release(&burst);
    ck_assert(!is_corked(first) && !is_corked(second));

    int third = add_new_socket(&burst);
    burst_cork(&burst);
    ck_assert(!is_corked(first) && !is_corked(second) && is_corked(third));
}
END_TEST

START_TEST(a_removed_socket_is_left_uncorked_even_if_it_was_added_twice)
{
    struct burst burst = {0};
    int early = add_new_socket(&burst), late = add_new_socket(&burst);
    int kept = add_new_socket(&burst);
    burst_add(&burst, early);
    burst_remove(&burst, early);
    burst_cork(&burst);
    burst_remove(&burst, late);
    ck_assert(!is_corked(early) && !is_corked(late) && is_corked(kept));
    burst_release(&burst);
    ck_assert(!is_corked(kept));
}
END_TEST

START_TEST(a_full_burst_leaves_a_socket_out)
{
    struct burst burst = {0};
    int last = -1;
    for (int i = 0; i < BURST_MAX_SOCKETS; i++)
        last = add_new_socket(&burst);
    int left_out = add_new_socket(&burst);
    burst_cork(&burst);
    ck_assert(is_corked(last) && !is_corked(left_out));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("burst");
    TCase *tests = tcase_create("burst");
    tcase_add_test(tests, sockets_are_corked_until_the_release_and_then_forgotten);
    tcase_add_test(tests, a_removed_socket_is_left_uncorked_even_if_it_was_added_twice);
    tcase_add_test(tests, a_full_burst_leaves_a_socket_out);
    suite_add_tcase(suite, tests);
    return suite;
}
