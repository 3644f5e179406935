#include "memory_store.h"

#include <check.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/mem.h"

void store_free(struct memory_store *store)
{
    for (size_t i = 0; i < store->count; i++) {
        free(store->files[i].key);
        buf_free(&store->files[i].content);
    }
    free(store->files);
    *store = (struct memory_store){0};
}

/* Of the first key that is not less than this one. */
static size_t position_of(const struct memory_store *store, const char *key)
{
    size_t low = 0, high = store->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (strcmp(store->files[middle].key, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct buf *store_find(struct memory_store *store, const char *key)
{
    size_t at = position_of(store, key);
    return at < store->count && strcmp(store->files[at].key, key) == 0 ? &store->files[at].content
                                                                       : NULL;
}

void store_set(struct memory_store *store, const char *key, struct bytes content)
{
    struct buf copy = {0};
    buf_add(&copy, content);
    struct buf *old = store_find(store, key);
    if (old) {
        buf_free(old);
        *old = copy;
        return;
    }
    size_t at = position_of(store, key);
    if (store->count % 1024 == 0)
        store->files = mem_resize(store->files, store->count + 1024, sizeof *store->files);
    memmove(store->files + at + 1, store->files + at, (store->count++ - at) * sizeof *store->files);
    store->files[at] = (struct stored_file){mem_strdup(key), copy};
}

void store_remove(struct memory_store *store, const char *key)
{
    ck_assert_ptr_nonnull(store_find(store, key));
    size_t at = position_of(store, key);
    free(store->files[at].key);
    buf_free(&store->files[at].content);
    memmove(store->files + at, store->files + at + 1, (--store->count - at) * sizeof *store->files);
}

struct object_name store_add_object(struct memory_store *store, int64_t at_ms,
                                    const struct ed25519_private *key)
{
    static int serial;
    char content[32];
    (void)snprintf(content, sizeof content, "events %d", ++serial);
    struct object_name name = object_name_make(at_ms, bytes_of(content), key);
    store_set(store, key_of_object(&name), bytes_of(content));
    return name;
}

static struct object_reply get(struct memory_store *store, const char *key)
{
    const struct buf *content = store_find(store, key);
    if (!content)
        return (struct object_reply){.outcome = OBJECT_MISSING};
    return (struct object_reply){content->size > MANIFEST_MAX_BYTES ? OBJECT_TOO_BIG : OBJECT_DONE,
                                 .body = buf_bytes(content)};
}

static struct object_reply list(struct memory_store *store, struct object_range range)
{
    struct object_reply reply = {OBJECT_DONE, .keys = store->page};
    const char *start = strcmp(range.after, range.prefix) > 0 ? range.after : range.prefix;
    for (size_t at = position_of(store, start); at < store->count && !reply.has_more; at++) {
        const char *key = store->files[at].key;
        if (strncmp(key, range.prefix, strlen(range.prefix)) != 0)
            break;
        if (reply.key_count == range.limit || reply.key_count == COUNT_OF(store->page))
            reply.has_more = true;
        else if (strcmp(key, range.after) > 0)
            store->page[reply.key_count++] = key;
    }
    store->keys_listed += reply.key_count;
    return reply;
}

struct object_reply store_answer(struct memory_store *store, const struct chain_step *step)
{
    store->requests++;
    if (step->action == CHAIN_LIST)
        return list(store, step->range);
    if (step->action == CHAIN_GET)
        return get(store, step->key);
    if (store_find(store, step->key) && !store->overwrites)
        return (struct object_reply){.outcome = OBJECT_EXISTS};
    store_set(store, step->key, step->body);
    return (struct object_reply){.outcome = OBJECT_DONE};
}

const struct chain_step *store_seal(struct memory_store *store, struct chain *chain,
                                    const struct object_name *written, int64_t now_ms)
{
    struct object_names names = {0};
    if (written)
        object_names_add(&names, written);
    const struct chain_step *step = chain_begin(chain, &names, now_ms);
    object_names_free(&names);
    while (step->action != CHAIN_DONE && step->action != CHAIN_FAILED) {
        struct object_reply reply = store_answer(store, step);
        step = chain_continue(chain, &reply, now_ms);
    }
    return step;
}

static void on_finding(void *context, enum finding_kind kind, const char *key, const char *detail)
{
    (void)detail;
    struct verification *result = context;
    size_t size = strlen(result->findings);
    (void)snprintf(result->findings + size, sizeof result->findings - size, "%s %s\n",
                   finding_name(kind), key);
}

static void show_object(struct memory_store *store, struct verifier *verifier, const char *key)
{
    struct object_reply reply = get(store, key);
    verifier_take_object(verifier, key, &reply);
}

static void show_manifests(struct memory_store *store, struct verifier *verifier)
{
    for (size_t at = 0; at < store->count; at++) {
        const char *key = store->files[at].key;
        if (strncmp(key, MANIFEST_PREFIX, strlen(MANIFEST_PREFIX)) != 0 ||
            !verifier_wants_manifest(verifier, key))
            continue;
        struct object_reply reply = get(store, key);
        const struct object_names *names = verifier_take_manifest(verifier, &reply);
        for (size_t i = 0; i < names->count; i++)
            show_object(store, verifier, key_of_object(&names->items[i]));
    }
}

struct verification store_verify(struct memory_store *store, struct verifier_setup setup,
                                 struct ed25519_private *const *keys)
{
    struct verification result = {0};
    struct verifier_key trusted[4] = {0};
    for (; keys[setup.key_count]; setup.key_count++)
        trusted[setup.key_count].key = ed25519_public_of(keys[setup.key_count]);
    setup.keys = trusted;
    setup.from = setup.from ? setup.from : 1;
    setup.now_ms = START_MS + 100 * HOUR_MS;
    setup.found = on_finding;
    setup.context = &result;

    struct verifier *verifier = verifier_new(&setup);
    show_manifests(store, verifier);
    for (size_t at = position_of(store, verifier_end_manifests(verifier)); at < store->count; at++)
        if (verifier_wants_object(verifier, store->files[at].key))
            show_object(store, verifier, store->files[at].key);
    result.summary = *verifier_summary(verifier);
    verifier_free(verifier);
    return result;
}

struct chain *chain_of(struct ed25519_private *key)
{
    return chain_new((struct chain_setup){key, "audit", .put_timeout_ms = PUT_TIMEOUT_MS});
}

struct ed25519_private *key_new(void)
{
    static unsigned char seed[ED25519_KEY_SIZE];
    seed[0]++;
    return mem_must(EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, seed, sizeof seed));
}

static const char *keep_for_a_while(struct buf *key)
{
    static char texts[8][256];
    static size_t calls;
    char *text = texts[calls++ % COUNT_OF(texts)];
    (void)snprintf(text, sizeof texts[0], "%s", buf_text(key));
    buf_free(key);
    return text;
}

const char *key_of_object(const struct object_name *name)
{
    struct buf key = {0};
    object_name_add_key(&key, name);
    return keep_for_a_while(&key);
}

const char *key_of_manifest(int64_t number)
{
    struct buf key = {0};
    manifest_add_key(&key, number);
    return keep_for_a_while(&key);
}
