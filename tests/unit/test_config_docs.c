/* Keeps the manual and the table of keys in step. Run it from the top of the checkout. */
#include <stdlib.h>

#include "base/mem.h"
#include "base/version.h"
#include "config/endpoint.h"
#include "config/file.h"
#include "config/keys.h"
#include "config/limits.h"
#include "output/output.h"
#include "runner.h"

static struct arena arena;

static void free_arena(void)
{
    arena_free(&arena);
}

static const char *read_page(const char *path)
{
    struct buf page = {0};
    struct error error;
    ck_assert_msg(file_read(path, 1024, &page, &error), "%s: %s", path, error.text);
    return arena_adopt(&arena, buf_text(&page), free);
}

/* A key's row as far as the table of keys decides it: its path, default and allowed values. */
static const char *row_of(const struct key *key)
{
    struct buf row = {0};
    buf_printf(&row, "\n| `%s` |", key->path);
    if (key->fallback[0])
        buf_printf(&row, " `%s`", key->fallback);
    buf_add_text(&row, " |");
    if (key->min)
        buf_printf(&row, " %s to %s", key->min, key->max);
    if (key->endless)
        buf_printf(&row, ", or %s", key->endless);
    for (size_t i = 0; key->choices && key->choices[i]; i++)
        buf_printf(&row, "%s %s", i ? "," : "", key->choices[i]);
    buf_add_text(&row, " |");
    return arena_adopt(&arena, buf_text(&row), free);
}

static size_t count_key_rows(const char *page)
{
    size_t count = 0;
    while ((page = strstr(page, "\n| key | default |"))) {
        const char *end = strstr(page, "\n\n");
        while ((page = strstr(page + 1, "\n| `")) && page < end)
            count++;
        page = end;
    }
    return count;
}

START_TEST(the_page_has_every_key_and_no_other)
{
    const char *page = read_page("docs/configuration.md");
    struct keys keys = keys_load(&arena, output_kinds);
    size_t count = 0;
    for (const struct key *key = keys.items; key < keys.items + keys.count; key++) {
        if (key->type == KEY_SECTION || key->of_format || key->of_output)
            continue;
        ck_assert_msg(strstr(page, row_of(key)), "docs/configuration.md lacks:%s", row_of(key));
        count++;
    }
    ck_assert_uint_eq(count_key_rows(page), count);
}
END_TEST

/* An output has a page of its own, named like its section. */
START_TEST(every_key_of_a_format_or_output_has_its_row)
{
    struct keys keys = keys_load(&arena, output_kinds);
    for (const struct key *key = keys.items; key < keys.items + keys.count; key++) {
        if (!(key->of_format || key->of_output) || key->type == KEY_SECTION)
            continue;
        const char *row = arena_printf(&arena, "\n| `%s` |", key->path);
        if (key->fallback[0] && strcmp(key->fallback, OUTBOXD_VERSION) != 0)
            row = arena_printf(&arena, "%s `%s` |", row, key->fallback);
        const char *path = arena_printf(&arena, "docs/%s.md",
                                        key->of_output ? key->section->name : "destinations");
        ck_assert_msg(strstr(read_page(path), row), "%s lacks:%s", path, row);
    }
}
END_TEST

static void expect_rows(const char *path, const char *const *rows, size_t count)
{
    const char *page = read_page(path);
    for (size_t i = 0; i < count; i++)
        ck_assert_msg(strstr(page, rows[i]), "%s lacks: %s", path, rows[i]);
}

START_TEST(the_page_states_the_limits)
{
    const char *rows[] = {
        arena_printf(&arena, "| the file | %d KiB", CONFIG_MAX_FILE_KIB),
        arena_printf(&arena, "| nesting | %d levels", CONFIG_MAX_DEPTH),
        arena_printf(&arena, "copies | %d, and %d MiB", CONFIG_MAX_NODES, CONFIG_MAX_TOTAL_MIB),
        arena_printf(&arena, "| streams | %d |", CONFIG_MAX_STREAMS),
        arena_printf(&arena, "`http.headers` | %d |", CONFIG_MAX_ITEMS),
        arena_printf(&arena, "filled in | %d KiB", CONFIG_MAX_VALUE_KIB),
        arena_printf(&arena, "| endpoint types | %d |", CONFIG_MAX_ENDPOINT_TYPES),
        arena_printf(&arena, "| a TLS file | %d KiB", CONFIG_MAX_TLS_FILE_KIB),
    };
    expect_rows("docs/configuration.md", rows, COUNT_OF(rows));
}
END_TEST

START_TEST(the_page_on_endpoints_states_the_limits_of_a_row)
{
    const char *rows[] = {
        arena_printf(&arena, "a header's name | %d bytes", ENDPOINT_MAX_NAME_BYTES),
        arena_printf(&arena, "| `url` | %d bytes", ENDPOINT_MAX_URL_BYTES),
        arena_printf(&arena, "| a signing secret | %d bytes", ENDPOINT_MAX_SIGNING_SECRET_BYTES),
        arena_printf(&arena, "client secret | %d bytes", ENDPOINT_MAX_TOKEN_BYTES),
        arena_printf(&arena, "still sign | %d", ENDPOINT_MAX_EARLIER_SECRETS),
        arena_printf(&arena, "as JSON text | %d bytes", ENDPOINT_MAX_JSON_BYTES),
        arena_printf(&arena, "`secret_headers` | %d each", ENDPOINT_MAX_HEADERS),
        arena_printf(&arena, "| a value in `settings` | %d bytes", ENDPOINT_MAX_SETTING_BYTES),
    };
    expect_rows("docs/endpoints.md", rows, COUNT_OF(rows));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("config docs");
    TCase *tests = tcase_create("manual");
    tcase_add_checked_fixture(tests, NULL, free_arena);
    tcase_add_test(tests, the_page_has_every_key_and_no_other);
    tcase_add_test(tests, every_key_of_a_format_or_output_has_its_row);
    tcase_add_test(tests, the_page_states_the_limits);
    tcase_add_test(tests, the_page_on_endpoints_states_the_limits_of_a_row);
    suite_add_tcase(suite, tests);
    return suite;
}
