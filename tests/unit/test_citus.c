/* What outboxd decides about the nodes of a Citus cluster, without one. */
#include <libpq-fe.h>
#include <stdlib.h>

#include "cli/json_totals.h"
#include "cli/output.h"
#include "daemon/admin_routes.h"
#include "pg/url.h"
#include "runner.h"

static const char *option(const PQconninfoOption *options, const char *keyword)
{
    while (strcmp(options->keyword, keyword) != 0)
        options++;
    return options->val;
}

START_TEST(a_worker_has_the_coordinators_settings_but_its_own_address)
{
    char *url = pg_url_at("postgresql://app:it%27s%20a%5C@one:1,two:2/shop"
                          "?sslmode=verify-full&hostaddr=192.0.2.1,192.0.2.2",
                          "w' user='root", 6432);
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    ck_assert_str_eq(option(options, "host"), "w' user='root");
    ck_assert_str_eq(option(options, "port"), "6432");
    ck_assert_str_eq(option(options, "hostaddr"), "");
    ck_assert_str_eq(option(options, "user"), "app");
    ck_assert_str_eq(option(options, "password"), "it's a\\");
    ck_assert_str_eq(option(options, "dbname"), "shop");
    ck_assert_str_eq(option(options, "sslmode"), "verify-full");
    PQconninfoFree(options);
    free(url);
}
END_TEST

START_TEST(results_are_added_up)
{
    cJSON *results = cJSON_Parse(
        "[{\"node\":\"a\",\"full\":false,\"at\":null,\"list\":[\"x\"],\"streams\":{}},"
        " {\"node\":\"b\",\"error\":\"down\"},"
        " {\"node\":\"c\",\"full\":true,\"at\":\"2026-02\",\"list\":[\"y\"],\"streams\":{}},"
        " {\"node\":\"d\",\"full\":false,\"at\":\"2026-01\",\"continue_from\":7}]");
    cJSON *a = cJSON_GetArrayItem(results, 0), *c = cJSON_GetArrayItem(results, 2);
    cli_json_add_integer(a, "queued", 9007199254740992);
    cli_json_add_integer(c, "queued", 1);
    cli_json_add_integer(cJSON_GetObjectItem(a, "streams"), "node", 2);
    cli_json_add_integer(cJSON_GetObjectItem(c, "streams"), "node", 3);
    cli_json_add_integer(cJSON_GetObjectItem(c, "streams"), "Node", 4);

    cJSON *totals = json_totals(results);
    char *text = cJSON_PrintUnformatted(totals);
    ck_assert_str_eq(text, "{\"full\":true,\"at\":\"2026-01\",\"list\":[\"x\",\"y\"],"
                           "\"streams\":{\"node\":5,\"Node\":4},\"queued\":9007199254740993}");
    cJSON_free(text);
    cJSON_Delete(totals);
    cJSON_Delete(results);
}
END_TEST

START_TEST(failures_alone_have_no_totals)
{
    cJSON *results = cJSON_Parse("[{\"node\":\"a\",\"error\":\"down\"}]");
    ck_assert_ptr_null(json_totals(results));
    cJSON_Delete(results);
}
END_TEST

static struct stream_metrics audit = {.name = "audit", .gauges.pending = 4};
static struct problems none, found;
static struct node_metrics nodes[] = {
    {.name = "coordinator", .problems = &none, .database.storage_bytes = 1},
    {.name = "w:1",
     .streams = &audit,
     .problems = &found,
     .ready = true,
     .database_up = true,
     .database.storage_bytes = 2},
};

static void assert_reply(const struct metrics *metrics, const char *path, unsigned status,
                         const char *text)
{
    struct admin_reply reply = admin_route(metrics, "GET", path);
    ck_assert_uint_eq(reply.status, status);
    ck_assert_msg(strstr(buf_text(&reply.body), text), "missing: %s", text);
    buf_free(&reply.body);
}

START_TEST(one_node_makes_a_relay_ready_once_all_were_tried)
{
    struct node_metrics tried[] = {nodes[0], nodes[1]};
    struct metrics metrics = {.nodes = tried, .node_count = 2};
    assert_reply(&metrics, "/readyz", 200, "ready\nbut node coordinator is not served");
    tried[0].starting = true;
    assert_reply(&metrics, "/readyz", 503, "not ready");
    tried[0].starting = false;
    metrics.stopping = true;
    assert_reply(&metrics, "/readyz", 503, "not ready");
    metrics.stopping = tried[1].ready = false;
    assert_reply(&metrics, "/readyz", 503, "no connection");
}
END_TEST

START_TEST(each_series_of_a_database_names_its_node)
{
    struct metrics metrics = {.nodes = nodes, .node_count = 2};
    problems_add(&found, "not_sent", "old", "");
    assert_reply(&metrics, "/metrics", 200,
                 "gauge\noutboxd_database_up{node=\"coordinator\"} 0\n"
                 "outboxd_database_up{node=\"w:1\"} 1\n#");
    assert_reply(&metrics, "/metrics", 200, "\noutboxd_pending{stream=\"audit\",node=\"w:1\"} 4\n");
    assert_reply(&metrics, "/metrics", 200, "{kind=\"not_sent\",subject=\"old\",node=\"w:1\"} 1\n");
    assert_reply(&metrics, "/metrics", 200, "\noutboxd_config_last_reload_successful 1\n");
    assert_reply(&metrics, "/status", 200,
                 "\"database_up\":false,\"notifications_up\":false,"
                 "\"last_reload_successful\":true,\"storage_bytes\":3,");
    problems_free(&found);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("citus");
    TCase *tests = tcase_create("nodes");
    tcase_add_test(tests, a_worker_has_the_coordinators_settings_but_its_own_address);
    tcase_add_test(tests, results_are_added_up);
    tcase_add_test(tests, failures_alone_have_no_totals);
    tcase_add_test(tests, one_node_makes_a_relay_ready_once_all_were_tried);
    tcase_add_test(tests, each_series_of_a_database_names_its_node);
    suite_add_tcase(suite, tests);
    return suite;
}
