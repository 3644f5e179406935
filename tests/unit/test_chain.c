/* Relays that seal one archive, judged by the verifier. */
#include "base/mem.h"
#include "core/backoff.h"
#include "memory_store.h"
#include "runner.h"

static struct memory_store store;
static struct ed25519_private *key, *other_key;

static void set_up(void)
{
    key = key_new();
    other_key = key_new();
}

static void tear_down(void)
{
    store_free(&store);
    ed25519_release(key);
    ed25519_release(other_key);
}

static struct verification verify(void)
{
    return store_verify(&store, (struct verifier_setup){0},
                        (struct ed25519_private *[]){key, other_key, NULL});
}

static void assert_all_sealed(int64_t objects)
{
    struct verification result = verify();
    ck_assert_str_eq(result.findings, "");
    ck_assert_int_eq(result.summary.objects, objects);
}

/* A relay that starts, runs one round and is gone. */
static struct chain_report seal_once(struct ed25519_private *with, int64_t now_ms)
{
    struct chain *chain = chain_of(with);
    ck_assert_int_eq(store_seal(&store, chain, NULL, now_ms)->action, CHAIN_DONE);
    struct chain_report report = *chain_report(chain);
    chain_free(chain);
    return report;
}

START_TEST(an_empty_manifest_is_written_only_for_a_new_key)
{
    ck_assert_int_eq(seal_once(key, START_MS).number, 1);
    ck_assert_int_eq(seal_once(key, START_MS + 1).number, 0);
    ck_assert_int_eq(seal_once(key, START_MS + HOUR_MS).number, 0);
    ck_assert_int_eq(seal_once(other_key, START_MS + HOUR_MS).number, 2);
    assert_all_sealed(0);
}
END_TEST

START_TEST(what_a_crash_left_is_sealed_a_year_later_and_with_another_key)
{
    seal_once(key, START_MS);
    store_add_object(&store, START_MS + 1, key);
    ck_assert_uint_eq(seal_once(other_key, START_MS + HOUR_MS * 24 * 365).sealed, 1);
    struct verification result = verify();
    ck_assert_str_eq(result.findings, "late manifests/000/000/000000002.txt\n");
    ck_assert_int_eq(result.summary.failures, 0);
    ck_assert_int_eq(result.summary.objects, 1);
}
END_TEST

START_TEST(a_slow_put_from_a_slow_clock_is_sealed_once)
{
    seal_once(key, START_MS);
    int64_t now_ms = START_MS + HOUR_MS;
    store_add_object(&store, now_ms, key);
    seal_once(key, now_ms);
    store_add_object(&store, now_ms - PUT_TIMEOUT_MS - MANIFEST_CLOCK_SKEW_MS, key);
    ck_assert_uint_eq(seal_once(key, now_ms + HOUR_MS).sealed, 1);
    assert_all_sealed(2);
}
END_TEST

START_TEST(a_clock_that_was_once_far_ahead_hides_nothing)
{
    seal_once(key, START_MS);
    store_add_object(&store, START_MS + 1, key);
    seal_once(key, START_MS + 24 * HOUR_MS);
    store_add_object(&store, START_MS + MINUTE_MS, key);
    seal_once(key, START_MS + 2 * MINUTE_MS);
    assert_all_sealed(2);
}
END_TEST

START_TEST(its_own_object_is_sealed_although_it_has_been_removed)
{
    struct chain *chain = chain_of(key);
    store_seal(&store, chain, NULL, START_MS);
    struct object_name name = store_add_object(&store, START_MS + 1, key);
    store_remove(&store, key_of_object(&name));
    store_seal(&store, chain, &name, START_MS + MINUTE_MS);
    chain_free(chain);
    struct verification result = verify();
    ck_assert_int_eq(result.summary.failures, 1);
    ck_assert_ptr_nonnull(strstr(result.findings, "missing 2026/03/01/09/"));
}
END_TEST

START_TEST(what_a_stranger_has_put_there_is_never_sealed)
{
    seal_once(key, START_MS);
    store_add_object(&store, START_MS + 1, other_key);
    store_add_object(&store, START_MS + 2, NULL);
    struct object_name genuine = store_add_object(&store, START_MS + 3, key), moved = genuine;
    moved.written_at_ms++;
    store_set(&store, key_of_object(&moved),
              buf_bytes(store_find(&store, key_of_object(&genuine))));
    store_set(&store, "2026/03/01/09/more.ndjson.gz", BYTES("events"));

    struct chain_report report = seal_once(key, START_MS + MINUTE_MS);
    ck_assert_uint_eq(report.sealed, 1);
    ck_assert_uint_eq(report.strange, 4);
}
END_TEST

START_TEST(unsigned_objects_in_an_emptied_archive_are_not_sealed)
{
    store_add_object(&store, START_MS - HOUR_MS, NULL);
    struct chain *chain = chain_of(key);
    const struct chain_step *step = store_seal(&store, chain, NULL, START_MS);
    ck_assert_int_eq(step->action, CHAIN_FAILED);
    ck_assert_ptr_nonnull(strstr(step->error.text, "archive.seal_unsigned"));
    ck_assert_uint_eq(store.count, 1);
    chain_free(chain);
}
END_TEST

/* Manifests 1 to `count` by a stranger, each full of recent unsigned objects. */
static void forge_full_manifests(int64_t count)
{
    struct manifest forged = {1, .sealed_at_ms = START_MS};
    for (int i = 0; i < MANIFEST_MAX_OBJECTS; i++)
        object_names_add(&forged.objects, &(struct object_name){.written_at_ms = START_MS + i});
    struct buf text = {0};
    manifest_write(&text, &forged, other_key);
    for (int64_t number = 1; number <= count; number++)
        store_set(&store, key_of_manifest(number), buf_bytes(&text));
    buf_free(&text);
    object_names_free(&forged.objects);
}

START_TEST(forged_manifests_get_no_unsigned_object_sealed_and_are_not_all_read)
{
    forge_full_manifests(22);
    store_set(&store, key_of_manifest(1), BYTES("never read"));
    store_add_object(&store, START_MS, NULL);
    struct chain_report report = seal_once(key, START_MS);
    ck_assert_uint_eq(report.sealed, 0);
    ck_assert_uint_eq(report.strange, 1);
    ck_assert_uint_eq(report.unusable, 0);
}
END_TEST

START_TEST(the_first_manifests_take_all_from_before_the_key_if_told_to)
{
    int64_t count = MANIFEST_MAX_OBJECTS + 10;
    for (int64_t i = 0; i < count; i++)
        store_add_object(&store, START_MS - HOUR_MS + i / 7, NULL); /* several share a time */
    struct chain *chain =
        chain_new((struct chain_setup){key, "audit", PUT_TIMEOUT_MS, .seals_unsigned = true});
    store_seal(&store, chain, NULL, START_MS);
    ck_assert_int_eq(chain_report(chain)->number, 2);
    ck_assert_uint_eq(chain_report(chain)->sealed, count);
    ck_assert_uint_le(store_find(&store, key_of_manifest(1))->size, MANIFEST_MAX_BYTES);

    struct verification result = verify();
    ck_assert_str_eq(result.findings, "");
    ck_assert_int_eq(result.summary.adopted, count);
    store_add_object(&store, START_MS, NULL);
    store_seal(&store, chain, NULL, START_MS + 1);
    ck_assert_uint_eq(chain_report(chain)->sealed, 0);
    chain_free(chain);
}
END_TEST

START_TEST(a_store_that_overwrites_is_refused_before_it_can_do_harm)
{
    seal_once(key, START_MS);
    store_add_object(&store, START_MS + 1, key);
    store.overwrites = true;
    struct chain *chain = chain_of(key);
    for (int round = 0; round < 2; round++) {
        const struct chain_step *step = store_seal(&store, chain, NULL, START_MS + 2);
        ck_assert_int_eq(step->action, CHAIN_FAILED);
        ck_assert_ptr_nonnull(strstr(step->error.text, "If-None-Match"));
    }
    chain_free(chain);
    struct verification result = verify();
    ck_assert_int_eq(result.summary.manifests, 1);
    ck_assert_int_eq(result.summary.failures, 0);
}
END_TEST

START_TEST(a_damaged_chain_goes_on_and_keeps_its_damage)
{
    for (int64_t i = 0; i < 4; i++) {
        store_add_object(&store, START_MS + i * HOUR_MS, key);
        seal_once(key, START_MS + i * HOUR_MS);
    }
    store_remove(&store, key_of_manifest(2));
    store_set(&store, key_of_manifest(4), BYTES("damaged"));
    store_add_object(&store, START_MS + 5 * HOUR_MS, key);
    struct chain_report report = seal_once(key, START_MS + 5 * HOUR_MS);
    ck_assert_int_eq(report.number, 5);
    ck_assert_uint_eq(report.unusable, 1);
    struct verification result = verify();
    ck_assert_ptr_nonnull(strstr(result.findings, "missing manifests/000/000/000000002.txt"));
    ck_assert_ptr_nonnull(strstr(result.findings, "changed manifests/000/000/000000004.txt"));
}
END_TEST

START_TEST(a_round_costs_little_in_an_old_archive)
{
    enum {
        AGE = 20000 /* in manifests, an hour apart */
    };
    struct manifest last = {AGE, .sealed_at_ms = START_MS, .complete_before_ms = START_MS - 1000};
    for (int64_t i = 1; i < AGE; i++)
        store_add_object(&store, START_MS - (AGE - i) * HOUR_MS, NULL);
    for (int64_t i = 1; i < AGE - 1; i++)
        store_set(&store, key_of_manifest(i), BYTES("never read"));
    for (int i = 0; i < 2; i++, last.number--, last.sealed_at_ms -= HOUR_MS) {
        struct buf text = {0};
        manifest_write(&text, &last, key);
        store_set(&store, key_of_manifest(last.number), buf_bytes(&text));
        buf_free(&text);
    }

    struct chain *chain = chain_of(key);
    store_seal(&store, chain, NULL, START_MS + HOUR_MS);
    ck_assert_uint_eq(chain_report(chain)->unusable, 0);
    ck_assert_uint_le(store.requests, 15);

    store.requests = store.keys_listed = 0;
    struct object_name name = store_add_object(&store, START_MS + HOUR_MS, key);
    store_seal(&store, chain, &name, START_MS + HOUR_MS);
    ck_assert_int_eq(chain_report(chain)->number, AGE + 1);
    ck_assert_uint_eq(store.requests, 3);
    ck_assert_uint_eq(store.keys_listed, 1);
    chain_free(chain);
}
END_TEST

struct relay {
    int64_t skew_ms;
    struct chain *chain;
    const struct chain_step *step; /* NULL between rounds */
    struct object_names written;
    bool is_ready;
};

static uint64_t seed;

static int64_t pick(int64_t count)
{
    return (int64_t)((backoff_jitter(&seed) - 0.5) * 2 * (double)count) % count;
}

static void restart(struct relay *relay)
{
    if (relay->chain)
        chain_free(relay->chain);
    object_names_free(&relay->written);
    *relay = (struct relay){pick(MANIFEST_CLOCK_SKEW_MS), .chain = chain_of(key)};
}

/* One request in twenty fails, and half of those have had their effect. */
static void advance(struct relay *relay, int64_t now_ms)
{
    if (!relay->step) {
        relay->step = chain_begin(relay->chain, &relay->written, now_ms);
        object_names_free(&relay->written);
        return;
    }
    int64_t fate = pick(40);
    struct object_reply reply = {.outcome = OBJECT_FAILED};
    if (fate != 0)
        reply = store_answer(&store, relay->step);
    relay->step = fate > 1 ? chain_continue(relay->chain, &reply, now_ms) : NULL;
    ck_assert(!relay->step || relay->step->action != CHAIN_FAILED);
    if (relay->step && relay->step->action == CHAIN_DONE) {
        relay->is_ready = true;
        relay->step = NULL;
    }
}

START_TEST(relays_that_race_and_crash_leave_one_chain_with_every_object)
{
    seed = (uint64_t)_i;
    struct relay relays[3] = {0};
    for (size_t i = 0; i < COUNT_OF(relays); i++)
        restart(&relays[i]);
    int64_t now_ms = START_MS, objects = 0;
    for (int turn = 0; turn < 800; turn++) {
        struct relay *relay = &relays[pick(COUNT_OF(relays))];
        now_ms += pick(100) == 0 ? pick(HOUR_MS) : pick(5000);
        int64_t event = pick(100), local_ms = now_ms + relay->skew_ms;
        if (event == 0) {
            restart(relay);
        } else if (event < 15 && relay->is_ready) {
            struct object_name name =
                store_add_object(&store, local_ms - pick(PUT_TIMEOUT_MS), key);
            objects++;
            if (pick(5) > 0) /* otherwise the reply was lost */
                object_names_add(&relay->written, &name);
        } else {
            advance(relay, local_ms);
        }
    }
    for (size_t i = 0; i < COUNT_OF(relays); i++) {
        chain_free(relays[i].chain);
        object_names_free(&relays[i].written);
    }
    ck_assert_int_gt(objects, 20);
    ck_assert_int_eq(verify().summary.failures, 0);
    seal_once(key, now_ms);
    assert_all_sealed(objects);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("chain");
    TCase *tests = tcase_create("chain");
    tcase_set_timeout(tests, 60);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, an_empty_manifest_is_written_only_for_a_new_key);
    tcase_add_test(tests, what_a_crash_left_is_sealed_a_year_later_and_with_another_key);
    tcase_add_test(tests, a_slow_put_from_a_slow_clock_is_sealed_once);
    tcase_add_test(tests, a_clock_that_was_once_far_ahead_hides_nothing);
    tcase_add_test(tests, its_own_object_is_sealed_although_it_has_been_removed);
    tcase_add_test(tests, what_a_stranger_has_put_there_is_never_sealed);
    tcase_add_test(tests, unsigned_objects_in_an_emptied_archive_are_not_sealed);
    tcase_add_test(tests, forged_manifests_get_no_unsigned_object_sealed_and_are_not_all_read);
    tcase_add_test(tests, the_first_manifests_take_all_from_before_the_key_if_told_to);
    tcase_add_test(tests, a_store_that_overwrites_is_refused_before_it_can_do_harm);
    tcase_add_test(tests, a_damaged_chain_goes_on_and_keeps_its_damage);
    tcase_add_test(tests, a_round_costs_little_in_an_old_archive);
    tcase_add_loop_test(tests, relays_that_race_and_crash_leave_one_chain_with_every_object, 0, 10);
    suite_add_tcase(suite, tests);
    return suite;
}
