/* Each way to tamper with an archive of five manifests, an hour apart, with an object each. */
#include "base/mem.h"
#include "config/arena.h"
#include "memory_store.h"
#include "runner.h"

enum {
    LAST = 5
};

static struct memory_store store;
static struct ed25519_private *key, *other_key;
static struct object_name objects[LAST + 1]; /* by the number of their manifest */
static struct arena arena;

static int64_t time_of(int64_t number)
{
    return START_MS + number * HOUR_MS;
}

static void seal(struct ed25519_private *with, int64_t now_ms)
{
    struct chain *chain = chain_of(with);
    store_seal(&store, chain, NULL, now_ms);
    chain_free(chain);
}

static void set_up(void)
{
    key = key_new();
    other_key = key_new();
    for (int number = 1; number <= LAST; number++) {
        objects[number] = store_add_object(&store, time_of(number) - 1, key);
        seal(key, time_of(number));
    }
}

static void tear_down(void)
{
    store_free(&store);
    ed25519_release(key);
    ed25519_release(other_key);
    arena_free(&arena);
}

static struct verification verify_from(int64_t from)
{
    return store_verify(&store, (struct verifier_setup){.from = from},
                        (struct ed25519_private *[]){key, NULL});
}

static void assert_only(const char *kind, const char *file, int64_t failures)
{
    const char *expected = arena_printf(&arena, "%s %s\n", kind, file);
    struct verification result = verify_from(1);
    ck_assert_str_eq(result.findings, expected);
    ck_assert_int_eq(result.summary.failures, failures);
}

static bool finds(const char *kind, const char *file)
{
    const char *expected = arena_printf(&arena, "%s %s\n", kind, file);
    struct verification result = verify_from(1);
    return result.summary.failures > 0 && strstr(result.findings, expected);
}

static void swap(const char *a, const char *b)
{
    struct buf first = *store_find(&store, a);
    *store_find(&store, a) = *store_find(&store, b);
    *store_find(&store, b) = first;
}

START_TEST(an_intact_archive_has_no_findings)
{
    struct verification result = verify_from(1);
    ck_assert_str_eq(result.findings, "");
    ck_assert_int_eq(result.summary.manifests, LAST);
    ck_assert_int_eq(result.summary.objects, LAST);
    ck_assert_int_eq(result.summary.adopted, 0);
}
END_TEST

START_TEST(objects_that_are_changed_swapped_or_removed)
{
    swap(key_of_object(&objects[2]), key_of_object(&objects[3]));
    ck_assert(finds("changed", key_of_object(&objects[2])));
    ck_assert(finds("changed", key_of_object(&objects[3])));
    swap(key_of_object(&objects[2]), key_of_object(&objects[3]));
    store_remove(&store, key_of_object(&objects[LAST]));
    assert_only("missing", key_of_object(&objects[LAST]), 1);
}
END_TEST

static const struct {
    const char *key, *kind;
    int failures;
} additions[] = {
    {"2026/03/01/11/more.ndjson.gz", "unlisted", 1},
    {"2026/03/01/14/zzz.ndjson.gz", "unlisted", 1}, /* the last manifest's own hour */
    {"2026/03/01/15/more.ndjson.gz", "unsealed", 0},
    {"2099/01/01/00/more.ndjson.gz", "unlisted", 1},
    {"1969/12/31/23/more", "unlisted", 1},
    {"2026/13/01/00/more", "unlisted", 1},
    {"2", "unlisted", 1},
    {"more.ndjson.gz", "unlisted", 1},
    {"manifests/000/000/000000000.txt", "unlisted", 1},
    {"manifests/000/001/000000006.txt", "unlisted", 1},
    {"manifests/6", "unlisted", 1},
    {"README", "ignored", 0},
};

START_TEST(a_file_that_is_added)
{
    store_set(&store, additions[_i].key, BYTES("events"));
    assert_only(additions[_i].kind, additions[_i].key, additions[_i].failures);
}
END_TEST

START_TEST(an_added_object_with_a_good_name)
{
    struct ed25519_private *const signers[] = {NULL, other_key, key};
    int64_t at_ms = signers[_i] == key ? time_of(3) : time_of(LAST) - 1;
    struct object_name name = store_add_object(&store, at_ms, signers[_i]);
    assert_only("unlisted", key_of_object(&name), 1);
}
END_TEST

START_TEST(an_unsealed_object_is_no_failure_unless_it_has_changed)
{
    struct object_name name = store_add_object(&store, time_of(LAST) - 1000, key);
    assert_only("unsealed", key_of_object(&name), 0);
    store_find(&store, key_of_object(&name))->size--;
    ck_assert(finds("changed", key_of_object(&name)));
}
END_TEST

START_TEST(no_byte_of_the_last_manifest_can_change)
{
    ck_assert_int_eq(verify_from(LAST).summary.failures, 0);
    struct buf *text = store_find(&store, key_of_manifest(LAST));
    for (size_t i = 0; i < text->size; i++) {
        char was = text->data[i];
        text->data[i] = (char)(was ^ 1 << i % 8);
        ck_assert_msg(verify_from(LAST).summary.failures > 0, "byte %zu", i);
        text->data[i] = was;
    }
    for (size_t size = text->size; text->size-- > 0;)
        ck_assert_msg(verify_from(LAST).summary.failures > 0, "%zu of %zu", text->size, size);
    text->size = 0;
}
END_TEST

START_TEST(nothing_can_follow_the_signature)
{
    buf_add_char(store_find(&store, key_of_manifest(LAST)), '\n');
    ck_assert(finds("changed", key_of_manifest(LAST)));
}
END_TEST

START_TEST(manifests_that_are_swapped)
{
    swap(key_of_manifest(2), key_of_manifest(3));
    ck_assert(finds("misplaced", key_of_manifest(2)));
    ck_assert(finds("misplaced", key_of_manifest(3)));
}
END_TEST

START_TEST(a_manifest_that_is_removed_with_its_object)
{
    store_remove(&store, key_of_manifest(_i));
    store_remove(&store, key_of_object(&objects[_i]));
    assert_only("missing", key_of_manifest(_i), 1);
}
END_TEST

START_TEST(a_manifest_that_its_own_key_has_signed_anew)
{
    struct buf *text = store_find(&store, key_of_manifest(3));
    struct manifest manifest;
    struct error error;
    ck_assert(manifest_parse(buf_bytes(text), &manifest, &error));
    object_names_free(&manifest.objects);
    text->size = 0;
    manifest_write(text, &manifest, key);
    store_remove(&store, key_of_object(&objects[3]));
    assert_only("changed", key_of_manifest(3), 1);
}
END_TEST

START_TEST(a_cut_end_shows_only_against_a_hash_from_elsewhere)
{
    struct sha256 hash = sha256_of(buf_bytes(store_find(&store, key_of_manifest(LAST))));
    struct verifier_setup setup = {.expected = &hash};
    struct ed25519_private *keys[] = {key, NULL};
    ck_assert_int_eq(store_verify(&store, setup, keys).summary.failures, 0);
    store_remove(&store, key_of_manifest(LAST));
    assert_only("unsealed", key_of_object(&objects[LAST]), 0);
    ck_assert_int_eq(store_verify(&store, setup, keys).summary.failures, 1);
    ck_assert_int_eq(verify_from(LAST).summary.failures, 1);
}
END_TEST

START_TEST(a_chain_that_was_cut_and_sealed_anew_shows_by_its_times)
{
    store_remove(&store, key_of_object(&objects[3]));
    for (int number = 3; number <= LAST; number++)
        store_remove(&store, key_of_manifest(number));
    seal(key, time_of(4) + 25 * HOUR_MS);
    assert_only("late", key_of_manifest(3), 0);
}
END_TEST

START_TEST(from_leaves_out_what_has_expired_and_no_more)
{
    store_remove(&store, key_of_manifest(1));
    store_remove(&store, key_of_object(&objects[2]));
    struct verification result = verify_from(3);
    ck_assert_str_eq(result.findings, "");
    ck_assert_int_eq(result.summary.objects, 3);
    store_add_object(&store, time_of(3) + 1, NULL);
    ck_assert_int_eq(verify_from(3).summary.failures, 1);
    store_remove(&store, key_of_object(&objects[3]));
    ck_assert_int_eq(verify_from(3).summary.failures, 2);
}
END_TEST

START_TEST(a_forged_manifest_brings_in_nothing_even_if_it_is_left_out)
{
    seal(other_key, time_of(LAST) + 1);
    struct object_name forged = store_add_object(&store, time_of(LAST) + 2, other_key);
    seal(key, time_of(LAST) + 3);
    ck_assert(finds("untrusted", key_of_manifest(LAST + 1)));
    struct verification result = verify_from(LAST + 2);
    ck_assert_str_eq(result.findings,
                     arena_printf(&arena, "untrusted %s\n", key_of_object(&forged)));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("verifier");
    TCase *tests = tcase_create("verifier");
    tcase_set_timeout(tests, 60);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, an_intact_archive_has_no_findings);
    tcase_add_test(tests, objects_that_are_changed_swapped_or_removed);
    tcase_add_loop_test(tests, a_file_that_is_added, 0, COUNT_OF(additions));
    tcase_add_loop_test(tests, an_added_object_with_a_good_name, 0, 3);
    tcase_add_test(tests, an_unsealed_object_is_no_failure_unless_it_has_changed);
    tcase_add_test(tests, no_byte_of_the_last_manifest_can_change);
    tcase_add_test(tests, nothing_can_follow_the_signature);
    tcase_add_test(tests, manifests_that_are_swapped);
    tcase_add_loop_test(tests, a_manifest_that_is_removed_with_its_object, 1, LAST);
    tcase_add_test(tests, a_manifest_that_its_own_key_has_signed_anew);
    tcase_add_test(tests, a_cut_end_shows_only_against_a_hash_from_elsewhere);
    tcase_add_test(tests, a_chain_that_was_cut_and_sealed_anew_shows_by_its_times);
    tcase_add_test(tests, from_leaves_out_what_has_expired_and_no_more);
    tcase_add_test(tests, a_forged_manifest_brings_in_nothing_even_if_it_is_left_out);
    suite_add_tcase(suite, tests);
    return suite;
}
