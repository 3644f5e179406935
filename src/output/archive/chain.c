#include "output/archive/chain.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/mem.h"
#include "base/minmax.h"

enum {
    MANIFESTS_PER_PAGE = 1000,
    /* Reading back too little does no harm: some objects are then in two manifests. */
    MAX_READ_BACK = 1000,
    MAX_OBJECTS_READ_BACK = 200000,
    MAX_CONFLICTS = 50,
    MAX_KEYS = 8,
};

enum chain_state {
    CHAIN_FINDING,
    CHAIN_READING,
    CHAIN_LISTING,
    CHAIN_WRITING,
    CHAIN_PROBING,
};

/* What the chain keeps of the last manifest. */
struct head {
    int64_t number; /* 0: there is none */
    struct sha256 hash;
    int64_t complete_before_ms;
    bool takes_unsigned; /* it was filled by objects from before the key, so there may be more */
};

struct chain {
    struct ed25519_private *key;
    char *stream;
    int64_t lag_ms; /* of `complete_before` */
    bool seals_unsigned;

    /* Kept from round to round */
    struct head head;
    struct object_names sealed;  /* those since about `complete_before`; sorted */
    struct object_names written; /* by this relay, and not known to be sealed; sorted */
    /* Its own, and those of recent manifests: a crash may be followed by a change of keys. */
    struct ed25519_public keys[MAX_KEYS];
    size_t key_count;
    bool has_shown_key; /* a recent manifest has its own key */
    bool store_refuses_overwrites;
    struct buf head_text; /* until that is known */

    /* The round */
    enum chain_state state;
    int64_t now_ms;
    int conflicts;
    struct chain_report report;
    struct chain_step step;
    struct buf step_key;

    /* CHAIN_FINDING: the last manifest's number is from `least` to `most` */
    int64_t least, most, asked_after;

    /* CHAIN_READING: it replaces `head` when all is read, so that a failure leaves no gap */
    struct head found;
    int64_t reading;
    bool has_found_time;

    /* CHAIN_LISTING and CHAIN_WRITING */
    struct manifest draft;
    struct buf draft_text;
    bool has_more_to_seal;
};

static void add_key(struct chain *chain, const struct ed25519_public *key)
{
    for (size_t i = 0; i < chain->key_count; i++)
        if (ed25519_equal(&chain->keys[i], key))
            return;
    if (chain->key_count < MAX_KEYS)
        chain->keys[chain->key_count++] = *key;
}

struct chain *chain_new(struct chain_setup setup)
{
    struct chain *chain = mem_alloc(1, sizeof *chain);
    chain->key = ed25519_retain(setup.key);
    chain->stream = mem_strdup(setup.stream);
    chain->lag_ms = setup.put_timeout_ms + MANIFEST_CLOCK_SKEW_MS;
    chain->seals_unsigned = setup.seals_unsigned;
    chain->keys[chain->key_count++] = ed25519_public_of(setup.key);
    return chain;
}

static void discard_draft(struct chain *chain)
{
    object_names_free(&chain->draft.objects);
    buf_free(&chain->draft_text);
}

void chain_free(struct chain *chain)
{
    discard_draft(chain);
    object_names_free(&chain->sealed);
    object_names_free(&chain->written);
    buf_free(&chain->head_text);
    buf_free(&chain->step_key);
    ed25519_release(chain->key);
    free(chain->stream);
    free(chain);
}

const struct chain_report *chain_report(const struct chain *chain)
{
    return &chain->report;
}

/* Steps */

static const char *key_of_manifest(struct chain *chain, int64_t number)
{
    chain->step_key.size = 0;
    manifest_add_key(&chain->step_key, number);
    return buf_text(&chain->step_key);
}

static void ask(struct chain *chain, enum chain_state state, struct chain_step step)
{
    chain->state = state;
    chain->step = step;
}

/* Ends the round. The caller writes the cause into the result. */
static struct error *fail(struct chain *chain)
{
    chain->step = (struct chain_step){.action = CHAIN_FAILED};
    return &chain->step.error;
}

static void ask_for_manifests_after(struct chain *chain, int64_t number)
{
    chain->asked_after = number;
    struct object_range range = {MANIFEST_PREFIX, key_of_manifest(chain, number),
                                 MANIFESTS_PER_PAGE};
    ask(chain, CHAIN_FINDING, (struct chain_step){CHAIN_LIST, .range = range});
}

static void ask_for_manifest(struct chain *chain, int64_t number)
{
    chain->reading = number;
    ask(chain, CHAIN_READING,
        (struct chain_step){CHAIN_GET, .key = key_of_manifest(chain, number)});
}

/* Lists the objects whose keys come after `step_key`. */
static void ask_for_objects(struct chain *chain)
{
    struct object_range range = {OBJECT_PREFIX, buf_text(&chain->step_key), MANIFEST_MAX_OBJECTS};
    ask(chain, CHAIN_LISTING, (struct chain_step){CHAIN_LIST, .range = range});
}

static void ask_to_put(struct chain *chain, enum chain_state state, int64_t number,
                       const struct buf *text)
{
    ask(chain, state,
        (struct chain_step){CHAIN_PUT, .key = key_of_manifest(chain, number),
                            .body = buf_bytes(text)});
}

static void end_round(struct chain *chain)
{
    discard_draft(chain);
    chain->step = (struct chain_step){.action = CHAIN_DONE};
}

/* 3. Listing */

/* A put that began before this time has ended, by any relay's clock. */
static int64_t quiet_before(const struct chain *chain)
{
    return max_i64(chain->now_ms - chain->lag_ms, 0);
}

/* Where a listing starts. A wrong clock may have set `complete_before` far ahead. */
static int64_t unsealed_since(const struct chain *chain, const struct head *head)
{
    return min_i64(head->complete_before_ms, quiet_before(chain));
}

static void forget_sealed_writes(struct chain *chain)
{
    struct object_names unsealed = {0};
    for (size_t i = 0; i < chain->written.count; i++)
        if (!object_names_has(&chain->sealed, &chain->written.items[i]))
            object_names_add(&unsealed, &chain->written.items[i]);
    object_names_free(&chain->written);
    chain->written = unsealed;
}

static void begin_listing(struct chain *chain)
{
    int64_t since_ms = unsealed_since(chain, &chain->head);
    object_names_sort(&chain->sealed);
    forget_sealed_writes(chain);
    object_names_drop_before(&chain->sealed, since_ms);

    discard_draft(chain);
    chain->draft = (struct manifest){.number = chain->head.number + 1,
                                     .complete_before_ms = quiet_before(chain),
                                     .previous = chain->head.hash};
    (void)snprintf(chain->draft.stream, sizeof chain->draft.stream, "%s", chain->stream);
    chain->has_more_to_seal = false;
    chain->report.strange = 0;
    chain->step_key.size = 0;
    notation_add_time(&chain->step_key, since_ms, TIME_IN_KEY);
    ask_for_objects(chain);
}

static bool is_genuine(const struct chain *chain, const struct object_name *name)
{
    if (!name->is_signed)
        return chain->seals_unsigned && (chain->head.number == 0 || chain->head.takes_unsigned);
    if (object_names_has(&chain->written, name))
        return true;
    for (size_t i = 0; i < chain->key_count; i++)
        if (object_name_is_signed_by(name, &chain->keys[i]))
            return true;
    return false;
}

/* False for an unsigned object that the first manifest may neither take nor leave out. */
static bool consider(struct chain *chain, const char *key)
{
    struct object_name name;
    bool is_object = object_name_parse(bytes_of(key), &name);
    if (is_object && object_names_has(&chain->sealed, &name))
        return true;
    if (is_object && is_genuine(chain, &name))
        object_names_add(&chain->draft.objects, &name);
    else if (is_object && !name.is_signed && chain->head.number == 0)
        return false;
    else
        chain->report.strange++;
    return true;
}

/* What does not fit is left for the next manifest, which must then list from that time. */
static void complete_draft(struct chain *chain)
{
    struct manifest *draft = &chain->draft;
    object_names_add_all(&draft->objects, &chain->written);
    object_names_sort(&draft->objects);
    chain->has_more_to_seal = draft->objects.count > MANIFEST_MAX_OBJECTS;
    if (chain->has_more_to_seal) {
        draft->objects.count = MANIFEST_MAX_OBJECTS;
        draft->complete_before_ms = min_i64(
            draft->complete_before_ms, draft->objects.items[MANIFEST_MAX_OBJECTS].written_at_ms);
    }
    draft->sealed_at_ms = chain->now_ms;
}

static void take_objects(struct chain *chain, const struct object_reply *reply)
{
    struct manifest *draft = &chain->draft;
    for (size_t i = 0; i < reply->key_count; i++) {
        if (!consider(chain, reply->keys[i])) {
            error_set(fail(chain),
                      "it has unsigned objects and no manifest; if they are from before "
                      "the stream had a key, set archive.seal_unsigned: true; if not, "
                      "somebody has put them there");
            return;
        }
    }
    if (reply->has_more && draft->objects.count <= MANIFEST_MAX_OBJECTS) {
        chain->step_key.size = 0;
        buf_add_text(&chain->step_key, reply->keys[reply->key_count - 1]);
        ask_for_objects(chain);
        return;
    }
    complete_draft(chain);
    if (draft->objects.count == 0 && draft->number > 1 && chain->has_shown_key) {
        end_round(chain);
    } else if (draft->number > MANIFEST_MAX_NUMBER) {
        error_set(fail(chain), "the archive has manifest %d, and there is no greater number",
                  MANIFEST_MAX_NUMBER);
    } else {
        manifest_write(&chain->draft_text, draft, chain->key);
        ask_to_put(chain, CHAIN_WRITING, draft->number, &chain->draft_text);
    }
}

/* Probing the store. It is given the same bytes again, so one that overwrites spoils nothing. */

static void keep_for_probe(struct chain *chain, struct bytes text)
{
    if (chain->store_refuses_overwrites)
        return;
    chain->head_text.size = 0;
    buf_add(&chain->head_text, text);
}

static void probe_or_list(struct chain *chain)
{
    if (chain->store_refuses_overwrites)
        begin_listing(chain);
    else
        ask_to_put(chain, CHAIN_PROBING, chain->head.number, &chain->head_text);
}

static void take_probe(struct chain *chain, const struct object_reply *reply)
{
    if (reply->outcome != OBJECT_EXISTS) {
        error_set(fail(chain), "the store overwrites an object although told not to "
                               "(If-None-Match), so relays could fork the chain of manifests; use "
                               "a store with conditional writes, or remove archive.signing_key");
        return;
    }
    chain->store_refuses_overwrites = true;
    buf_free(&chain->head_text);
    begin_listing(chain);
}

/* 2. Reading back */

static void describe_head(struct head *head, const struct manifest *manifest)
{
    const struct object_names *objects = &manifest->objects;
    head->complete_before_ms = manifest->complete_before_ms;
    head->takes_unsigned =
        objects->count == MANIFEST_MAX_OBJECTS && !objects->items[objects->count - 1].is_signed;
}

/* Whether the manifests before this one can hold nothing that the round will come across. */
static bool is_old_enough(const struct chain *chain, const struct manifest *manifest)
{
    int64_t since_ms = unsealed_since(chain, &chain->found);
    if (chain->written.count > 0)
        since_ms = min_i64(since_ms, chain->written.items[0].written_at_ms);
    for (size_t i = 0; i < manifest->objects.count; i++)
        if (manifest->objects.items[i].written_at_ms >= since_ms)
            return false;
    /* After a full manifest the listing goes on behind its last object. */
    return manifest->sealed_at_ms < since_ms || manifest->objects.count == MANIFEST_MAX_OBJECTS;
}

/*
 * A manifest that is damaged or forged is built upon like any other. `verify` reports it, and the
 * events go on being archived. Returns whether to read the one before it too.
 */
static bool learn_from(struct chain *chain, struct bytes text)
{
    struct manifest manifest;
    struct error unused;
    if (!manifest_parse(text, &manifest, &unused)) {
        chain->report.unusable++;
        return true;
    }
    if (!chain->has_found_time)
        describe_head(&chain->found, &manifest);
    chain->has_found_time = true;
    add_key(chain, &manifest.key);
    chain->has_shown_key |= ed25519_equal(&manifest.key, &chain->keys[0]);
    object_names_add_all(&chain->sealed, &manifest.objects);
    bool wants_earlier = !is_old_enough(chain, &manifest);
    object_names_free(&manifest.objects);
    return wants_earlier;
}

static void take_manifest(struct chain *chain, const struct object_reply *reply)
{
    bool is_read = reply->outcome == OBJECT_DONE;
    if (chain->reading == chain->found.number) {
        if (!is_read) {
            error_set(fail(chain),
                      "the archive's last manifest, %s, is %s; `outboxd verify` "
                      "tells what else is wrong",
                      chain->step.key,
                      reply->outcome == OBJECT_TOO_BIG ? "larger than a manifest can be"
                                                       : "not a file that can be read");
            return;
        }
        chain->found.hash = sha256_of(reply->body);
        keep_for_probe(chain, reply->body);
    }
    int64_t next = chain->reading - 1;
    if (is_read && learn_from(chain, reply->body) && next > chain->head.number &&
        chain->found.number - next < MAX_READ_BACK && chain->sealed.count < MAX_OBJECTS_READ_BACK) {
        ask_for_manifest(chain, next);
        return;
    }
    chain->head = chain->found;
    probe_or_list(chain);
}

/* 1. Finding the last manifest, by doubling and then halving. A gap does not mislead it. */

static void begin_finding(struct chain *chain, int64_t least)
{
    chain->least = least;
    chain->most = MANIFEST_MAX_NUMBER;
    ask_for_manifests_after(chain, least);
}

static void take_manifest_keys(struct chain *chain, const struct object_reply *reply)
{
    int64_t greatest = 0;
    for (size_t i = 0; i < reply->key_count; i++)
        greatest = max_i64(greatest, manifest_number_of(reply->keys[i]));
    if (greatest <= chain->asked_after) {
        chain->most = chain->asked_after;
    } else {
        chain->least = greatest;
        chain->most = reply->has_more ? chain->most : greatest;
    }

    if (chain->least < chain->most) {
        ask_for_manifests_after(chain, min_i64(2 * chain->least, (chain->least + chain->most) / 2));
    } else if (chain->least > chain->head.number) {
        chain->found = (struct head){.number = chain->least,
                                     .complete_before_ms = chain->head.complete_before_ms};
        chain->has_found_time = false;
        ask_for_manifest(chain, chain->least);
    } else {
        begin_listing(chain);
    }
}

/* 4. Writing */

static void take_put(struct chain *chain, const struct object_reply *reply)
{
    const struct manifest *draft = &chain->draft;
    if (reply->outcome == OBJECT_EXISTS) {
        if (++chain->conflicts < MAX_CONFLICTS)
            begin_finding(chain, draft->number);
        else
            error_set(fail(chain),
                      "other relays were first to write a manifest, %d times in a "
                      "row; raise archive.seal_every",
                      MAX_CONFLICTS);
        return;
    }
    chain->head = (struct head){draft->number, .hash = sha256_of(buf_bytes(&chain->draft_text))};
    describe_head(&chain->head, draft);
    keep_for_probe(chain, buf_bytes(&chain->draft_text));
    object_names_add_all(&chain->sealed, &draft->objects);
    object_names_sort(&chain->sealed);
    forget_sealed_writes(chain);
    chain->report.number = chain->head.number;
    chain->report.hash = chain->head.hash;
    chain->report.sealed += draft->objects.count;
    chain->has_shown_key = true;
    if (chain->has_more_to_seal || !chain->store_refuses_overwrites)
        probe_or_list(chain);
    else
        end_round(chain);
}

const struct chain_step *chain_begin(struct chain *chain, const struct object_names *written,
                                     int64_t now_ms)
{
    chain->now_ms = now_ms;
    chain->conflicts = 0;
    chain->report = (struct chain_report){0};
    object_names_add_all(&chain->written, written);
    object_names_sort(&chain->written);
    /* The probe needs the last manifest's text, so that is read again. */
    if (!chain->store_refuses_overwrites)
        chain->head = (struct head){0};
    begin_finding(chain, chain->head.number);
    return &chain->step;
}

const struct chain_step *chain_continue(struct chain *chain, const struct object_reply *reply,
                                        int64_t now_ms)
{
    assert(reply->outcome != OBJECT_FAILED);
    assert(chain->step.action != CHAIN_DONE && chain->step.action != CHAIN_FAILED);
    chain->now_ms = now_ms;
    switch (chain->state) {
    case CHAIN_FINDING:
        take_manifest_keys(chain, reply);
        break;
    case CHAIN_READING:
        take_manifest(chain, reply);
        break;
    case CHAIN_LISTING:
        take_objects(chain, reply);
        break;
    case CHAIN_WRITING:
        take_put(chain, reply);
        break;
    case CHAIN_PROBING:
        take_probe(chain, reply);
        break;
    }
    return &chain->step;
}
