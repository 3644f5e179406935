#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/timer.h"
#include "config/arena.h"
#include "output/archive/directory_files.h"
#include "runner.h"

static struct arena arena;
static char *base, *top;

static void set_up(void)
{
    base = mem_must(mkdtemp(arena_strdup(&arena, "/tmp/outboxd-files-XXXXXX")));
    top = arena_printf(&arena, "%s/top", base);
}

static int remove_file(const char *path, const struct stat *file, int type, struct FTW *walk)
{
    (void)file, (void)type, (void)walk;
    return remove(path);
}

static void tear_down(void)
{
    ck_assert_int_eq(nftw(base, remove_file, 8, FTW_DEPTH | FTW_PHYS), 0);
    arena_free(&arena);
}

static const char *path_of(const char *key)
{
    return arena_printf(&arena, "%s/%s", top, key);
}

static int put(const char *key, const char *content, bool names_draft)
{
    return directory_files_put(
        &(struct file_to_put){top, key, bytes_of(content), INT64_MAX, .names_draft = names_draft});
}

static const char *get(const char *key, size_t max_bytes)
{
    struct buf content = {0};
    int status = directory_files_get(top, key, max_bytes, &content);
    const char *text = arena_adopt(&arena, buf_text(&content), free);
    return status == 0 ? text : strerrorname_np(status);
}

/* The keys with a space after each, and "..." if there are more. */
static const char *list(const char *prefix, const char *after, size_t limit)
{
    struct file_list found = {0};
    ck_assert_int_eq(directory_files_list(top, (struct object_range){prefix, after, limit}, &found),
                     0);
    for (size_t i = 0; i < found.keys.size; i++)
        if (found.keys.data[i] == '\0')
            found.keys.data[i] = ' ';
    buf_add_text(&found.keys, found.has_more ? "..." : "");
    return arena_adopt(&arena, buf_text(&found.keys), free);
}

START_TEST(a_put_overwrites_nothing_and_leaves_no_draft)
{
    ck_assert_int_eq(put("a/b", "first", _i), 0);
    ck_assert_int_eq(put("a/b", "second", _i), EEXIST);
    ck_assert_str_eq(get("a/b", 5), "first");
    ck_assert_str_eq(get("a/b", 4), "EFBIG");
    struct file_to_put late = {top, "a/c", BYTES("late"), clock_ms() - 1, .names_draft = _i};
    ck_assert_int_eq(directory_files_put(&late), ETIMEDOUT);
    ck_assert_int_eq(unlink(path_of("a/b")), 0);
    ck_assert_int_eq(rmdir(path_of("a")), 0);
}
END_TEST

START_TEST(the_top_is_made_but_not_its_parent)
{
    ck_assert_str_eq(list("", "", 10), "");
    top = arena_printf(&arena, "%s/unmounted/top", base);
    ck_assert_int_eq(put("a/b", "", false), FILES_ARE_AWAY);
}
END_TEST

START_TEST(a_disk_that_is_away_is_not_an_empty_one)
{
    top = arena_printf(&arena, "%s/unmounted/top", base);
    struct buf content = {0};
    struct file_list found = {0};
    ck_assert_int_eq(directory_files_get(top, "a/b", 10, &content), FILES_ARE_AWAY);
    ck_assert_int_eq(directory_files_list(top, (struct object_range){"", "", 10}, &found),
                     FILES_ARE_AWAY);
}
END_TEST

START_TEST(keys_are_listed_in_the_order_of_their_bytes)
{
    const char *const keys[] = {"a/b/c", "a/d", "a-", "a.b/c", "a0", "b/.draft-0123456789abcdef"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        ck_assert_int_eq(put(keys[i], "", false), 0);
    ck_assert_str_eq(list("", "", 5), "a- a.b/c a/b/c a/d a0 ");
    ck_assert_str_eq(list("", "", 3), "a- a.b/c a/b/c ...");
    ck_assert_str_eq(list("", "a/b/c", 5), "a/d a0 ");
    ck_assert_str_eq(list("a/", "a/a", 5), "a/b/c a/d ");
    ck_assert_str_eq(list("a.", "", 5), "a.b/c ");
}
END_TEST

START_TEST(links_and_pipes_are_listed_but_never_followed_or_read)
{
    ck_assert_int_eq(put("a/file", "content", false), 0);
    ck_assert_int_eq(symlink("a", path_of("b")), 0);
    ck_assert_int_eq(symlink("file", path_of("a/link")), 0);
    ck_assert_int_eq(mkfifo(path_of("a/pipe"), 0600), 0);
    ck_assert_str_eq(list("", "", 10), "a/file a/link a/pipe b ");
    ck_assert_str_eq(get("a/link", 10), "ENOENT");
    ck_assert_str_eq(get("a/pipe", 10), "ENOENT");
    ck_assert_str_eq(get("b/file", 10), "ENOENT");
    ck_assert_int_eq(put("b/other", "", false), ENOTDIR);
}
END_TEST

START_TEST(nesting_has_a_limit)
{
    ck_assert_int_eq(put("a/b/c/d/e/f/g/h/i/j/k/l/m/n/o/p/q/r/s", "", false), 0);
    ck_assert_str_eq(list("", "", 10), "a/b/c/d/e/f/g/h/i/j/k/l/m/n/o/p/q ");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("directory files");
    TCase *tests = tcase_create("files");
    tcase_set_timeout(tests, 60);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, a_put_overwrites_nothing_and_leaves_no_draft, 0, 2);
    tcase_add_test(tests, the_top_is_made_but_not_its_parent);
    tcase_add_test(tests, a_disk_that_is_away_is_not_an_empty_one);
    tcase_add_test(tests, keys_are_listed_in_the_order_of_their_bytes);
    tcase_add_test(tests, links_and_pipes_are_listed_but_never_followed_or_read);
    tcase_add_test(tests, nesting_has_a_limit);
    suite_add_tcase(suite, tests);
    return suite;
}
