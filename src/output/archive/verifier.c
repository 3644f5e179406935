#include "output/archive/verifier.h"

#include <assert.h>
#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/mem.h"
#include "base/minmax.h"
#include "base/prefix.h"

enum {
    ONE_HOUR_MS = 60 * 60 * 1000,
    /* No honest object is dated this far ahead of the auditor's clock. */
    MAX_AHEAD_MS = 24 * ONE_HOUR_MS,
    /* More than the greatest archive.seal_every. */
    LATE_AFTER_MS = 25 * ONE_HOUR_MS,
};

/* Stands for an object's key: the start of that key's SHA-256. */
struct fingerprint {
    unsigned char bytes[16];
    bool is_signed;
};

struct verifier {
    struct verifier_setup setup;
    struct verifier_summary summary;

    int64_t number; /* of the manifest in hand */
    struct manifest manifest;
    bool has_last_hash; /* the last manifest could be read */
    bool has_met_expected;

    /* Only a manifest with a good signature sets these. */
    int64_t complete_before_ms;
    int64_t first_sealed_at_ms; /* of the first that was checked, if earlier ones were left out */

    struct fingerprint *listed;
    size_t listed_count, listed_capacity;
    struct buf start_key;
};

const char *finding_name(enum finding_kind kind)
{
    static const char *const names[] = {
        [FINDING_MISSING] = "missing",     [FINDING_CHANGED] = "changed",
        [FINDING_MISPLACED] = "misplaced", [FINDING_UNTRUSTED] = "untrusted",
        [FINDING_UNLISTED] = "unlisted",   [FINDING_UNSEALED] = "unsealed",
        [FINDING_LATE] = "late",           [FINDING_IGNORED] = "ignored",
    };
    return names[kind];
}

struct verifier *verifier_new(const struct verifier_setup *setup)
{
    assert(setup->from >= 1);
    struct verifier *verifier = mem_alloc(1, sizeof *verifier);
    verifier->setup = *setup;
    return verifier;
}

void verifier_free(struct verifier *verifier)
{
    object_names_free(&verifier->manifest.objects);
    buf_free(&verifier->start_key);
    free(verifier->listed);
    free(verifier);
}

const struct verifier_summary *verifier_summary(const struct verifier *verifier)
{
    return &verifier->summary;
}

static void report(struct verifier *verifier, enum finding_kind kind, const char *key,
                   const char *detail)
{
    verifier->summary.failures += finding_is_failure(kind);
    verifier->summary.unsealed += kind == FINDING_UNSEALED;
    verifier->setup.found(verifier->setup.context, kind, key, detail);
}

__attribute__((format(printf, 4, 5))) static void report_manifest(struct verifier *verifier,
                                                                  enum finding_kind kind,
                                                                  int64_t number,
                                                                  const char *format, ...)
{
    char detail[ERROR_MAX];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);
    struct buf key = {0};
    manifest_add_key(&key, number);
    report(verifier, kind, buf_text(&key), detail);
    buf_free(&key);
}

static struct fingerprint fingerprint_of(struct bytes key, bool is_signed)
{
    struct fingerprint print = {.is_signed = is_signed};
    struct sha256 hash = sha256_of(key);
    memcpy(print.bytes, hash.bytes, sizeof print.bytes);
    return print;
}

static int compare_prints(const void *first, const void *second)
{
    const struct fingerprint *a = first, *b = second;
    return memcmp(a->bytes, b->bytes, sizeof a->bytes);
}

static bool is_signed_object(const struct verifier *verifier, const struct object_name *name)
{
    if (!name->is_signed)
        return false;
    /* The key of the latest manifest is the likeliest, so the first pass tries only that. */
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < verifier->setup.key_count; i++) {
            const struct verifier_key *key = &verifier->setup.keys[i];
            if ((key->last == verifier->number) == (pass == 0) &&
                object_name_is_signed_by(name, &key->key))
                return true;
        }
    }
    return false;
}

/* Manifests */

static int64_t next_number(const struct verifier *verifier)
{
    return max_i64(verifier->summary.last_number + 1, verifier->setup.from);
}

bool verifier_wants_manifest(struct verifier *verifier, const char *key)
{
    int64_t number = manifest_number_of(key), next = next_number(verifier);
    if (number == 0)
        report(verifier, FINDING_UNLISTED, key, "that is not a manifest's name");
    if (number < next)
        return false;
    if (number == next + 1)
        report_manifest(verifier, FINDING_MISSING, next, "the chain has a gap here");
    else if (number > next)
        report_manifest(verifier, FINDING_MISSING, next,
                        "the chain has a gap from here to manifest %" PRId64, number - 1);
    verifier->has_last_hash &= number == next;
    verifier->number = number;
    return true;
}

/* Whether one of the auditor's keys signed it. The key that it names only explains a failure. */
static bool check_signature(struct verifier *verifier, struct bytes text)
{
    for (size_t i = 0; i < verifier->setup.key_count; i++) {
        struct verifier_key *key = &verifier->setup.keys[i];
        if (!ed25519_equal(&key->key, &verifier->manifest.key))
            continue;
        if (!manifest_is_signed_by(text, &key->key)) {
            report_manifest(verifier, FINDING_CHANGED, verifier->number,
                            "its signature does not match it");
            return false;
        }
        key->first = key->first ? key->first : verifier->number;
        key->last = verifier->number;
        return true;
    }
    report_manifest(verifier, FINDING_UNTRUSTED, verifier->number,
                    "its signature is by none of the given keys");
    return false;
}

static void check_place(struct verifier *verifier)
{
    const struct manifest *manifest = &verifier->manifest;
    if (manifest->number != verifier->number) {
        report_manifest(verifier, FINDING_MISPLACED, verifier->number, "it is manifest %" PRId64,
                        manifest->number);
        return;
    }
    if (verifier->has_last_hash && !sha256_equal(&manifest->previous, &verifier->summary.last_hash))
        report_manifest(verifier, FINDING_CHANGED, verifier->number - 1,
                        "it is not the one that manifest %" PRId64 " follows", verifier->number);
    verifier->complete_before_ms = manifest->complete_before_ms;
    verifier->summary.last_sealed_at_ms = manifest->sealed_at_ms;
    if (verifier->setup.from > 1 && verifier->first_sealed_at_ms == 0)
        verifier->first_sealed_at_ms = manifest->sealed_at_ms;
}

/*
 * Whoever removes an object and every manifest since then has a relay seal the other objects anew
 * at its next start. That chain is valid, and only its times show what has happened.
 */
static void check_delay(struct verifier *verifier)
{
    const struct manifest *manifest = &verifier->manifest;
    int64_t delay_ms = 0;
    for (size_t i = 0; i < manifest->objects.count; i++) {
        const struct object_name *name = &manifest->objects.items[i];
        if (name->is_signed)
            delay_ms = max_i64(delay_ms, manifest->sealed_at_ms - name->written_at_ms);
    }
    if (delay_ms >= LATE_AFTER_MS)
        report_manifest(verifier, FINDING_LATE, verifier->number,
                        "it seals an object %" PRId64 " hours after that was written; unless "
                        "sealing was down so long, manifests and objects were removed",
                        delay_ms / ONE_HOUR_MS);
}

/*
 * A relay trusts the key of any recent manifest. So if a forged manifest is left out by `from`,
 * only the objects' own signatures show what it has brought in.
 */
static void note_objects(struct verifier *verifier, bool is_trusted)
{
    const struct object_names *objects = &verifier->manifest.objects;
    if (verifier->listed_count + objects->count > verifier->listed_capacity) {
        verifier->listed_capacity = 2 * verifier->listed_count + objects->count;
        verifier->listed =
            mem_resize(verifier->listed, verifier->listed_capacity, sizeof *verifier->listed);
    }
    struct buf key = {0};
    for (size_t i = 0; i < objects->count; i++) {
        const struct object_name *name = &objects->items[i];
        key.size = 0;
        object_name_add_key(&key, name);
        verifier->listed[verifier->listed_count++] =
            fingerprint_of(buf_bytes(&key), name->is_signed);
        if (is_trusted && name->is_signed && !is_signed_object(verifier, name))
            report(verifier, FINDING_UNTRUSTED, buf_text(&key),
                   "the signature in its name is by none of the given keys");
    }
    buf_free(&key);
}

static void check_text(struct verifier *verifier, struct bytes text)
{
    struct error error;
    if (!manifest_parse(text, &verifier->manifest, &error)) {
        report_manifest(verifier, FINDING_CHANGED, verifier->number, "%s", error.text);
        return;
    }
    bool is_trusted = check_signature(verifier, text);
    if (is_trusted) {
        check_place(verifier);
        check_delay(verifier);
    }
    note_objects(verifier, is_trusted);
}

const struct object_names *verifier_take_manifest(struct verifier *verifier,
                                                  const struct object_reply *reply)
{
    struct verifier_summary *summary = &verifier->summary;
    object_names_free(&verifier->manifest.objects);
    if (reply->outcome == OBJECT_DONE) {
        check_text(verifier, reply->body);
        summary->last_hash = sha256_of(reply->body);
        if (verifier->setup.expected)
            verifier->has_met_expected |=
                sha256_equal(&summary->last_hash, verifier->setup.expected);
    } else if (reply->outcome == OBJECT_TOO_BIG) {
        report_manifest(verifier, FINDING_CHANGED, verifier->number,
                        "it is larger than a manifest can be, %d MiB", MANIFEST_MAX_BYTES >> 20);
    } else {
        report_manifest(verifier, FINDING_MISSING, verifier->number, "it is not a regular file");
    }
    verifier->has_last_hash = reply->outcome == OBJECT_DONE;
    summary->last_number = verifier->number;
    summary->manifests++;
    return verifier->listed_count > VERIFIER_MAX_OBJECTS ? NULL : &verifier->manifest.objects;
}

/* An object may be in two manifests. */
static void count_listed(struct verifier *verifier)
{
    const struct fingerprint *listed = verifier->listed;
    if (verifier->listed_count > 0)
        qsort(verifier->listed, verifier->listed_count, sizeof *listed, compare_prints);
    for (size_t i = 0; i < verifier->listed_count; i++) {
        if (i > 0 && compare_prints(&listed[i - 1], &listed[i]) == 0)
            continue;
        verifier->summary.objects++;
        verifier->summary.adopted += !listed[i].is_signed;
    }
}

const char *verifier_end_manifests(struct verifier *verifier)
{
    if (verifier->summary.manifests == 0)
        report_manifest(verifier, FINDING_MISSING, verifier->setup.from, "%s",
                        verifier->setup.from > 1
                            ? "the chain ends before it"
                            : "there is no manifest; they were removed, or the stream has no "
                              "archive.signing_key");
    if (verifier->setup.expected && !verifier->has_met_expected)
        report(verifier, FINDING_MISSING, MANIFEST_PREFIX,
               "no manifest has the expected hash; the chain was cut short or replaced");
    count_listed(verifier);
    if (verifier->first_sealed_at_ms > 0) {
        notation_add_time(&verifier->start_key, verifier->first_sealed_at_ms, TIME_IN_KEY);
        verifier->start_key.size = OBJECT_HOUR_SIZE;
    }
    return buf_text(&verifier->start_key);
}

/* Objects */

static bool is_listed(const struct verifier *verifier, const char *key)
{
    struct fingerprint print = fingerprint_of(bytes_of(key), false);
    return verifier->listed_count > 0 &&
           bsearch(&print, verifier->listed, verifier->listed_count, sizeof print, compare_prints);
}

/* For a file that no relay has named, the start of the hour in whose directory it is; or 0. */
static int64_t hour_of(const char *key)
{
    if (strlen(key) <= OBJECT_HOUR_SIZE)
        return 0;
    char *name = mem_printf("%.14s%.4s%.2s%.2sT%.2s0000.000Z", key, key, key + strlen("YYYY/"),
                            key + strlen("YYYY/MM/"), key + strlen("YYYY/MM/DD/"));
    int64_t ms;
    bool is_hour = notation_parse_time(bytes_of(name), &ms, TIME_IN_KEY);
    free(name);
    return is_hour ? ms : 0;
}

/* What is newer than the last manifest is no failure yet, although the next will make it one. */
static void judge_unsigned(struct verifier *verifier, const char *key, int64_t written_at_ms)
{
    int64_t sealed_at_ms = verifier->summary.last_sealed_at_ms;
    if (written_at_ms > verifier->setup.now_ms + MAX_AHEAD_MS)
        report(verifier, FINDING_UNLISTED, key, "it is dated in the future, and not signed");
    else if (written_at_ms > sealed_at_ms && sealed_at_ms > 0)
        report(verifier, FINDING_UNSEALED, key,
               "it is newer than the last manifest, but NOT signed by any of the given keys");
    else
        report(verifier, FINDING_UNLISTED, key, "no manifest has it, and no given key signed it");
}

static bool judge_unlisted(struct verifier *verifier, const char *key,
                           const struct object_name *name)
{
    int64_t at_ms = name->written_at_ms, first_ms = verifier->first_sealed_at_ms;
    if (at_ms < first_ms) /* it belongs to the manifests that were left out */
        return false;
    if (!is_signed_object(verifier, name)) {
        judge_unsigned(verifier, key, at_ms);
        return false;
    }
    if (at_ms >= verifier->complete_before_ms) {
        report(verifier, FINDING_UNSEALED, key, "it waits for the next manifest");
        return true;
    }
    /* A manifest that was left out may have it, if it comes from a clock that is ahead. */
    if (first_ms == 0 || at_ms >= first_ms + MANIFEST_CLOCK_SKEW_MS)
        report(verifier, FINDING_UNLISTED, key, "a relay wrote it, but no manifest has it");
    return false;
}

bool verifier_wants_object(struct verifier *verifier, const char *key)
{
    struct object_name name;
    /* Without a manifest that can be trusted, every object would be reported, to no purpose. */
    if (verifier->summary.last_sealed_at_ms == 0 || starts_with(key, MANIFEST_PREFIX) ||
        is_listed(verifier, key))
        return false;
    if (object_name_parse(bytes_of(key), &name))
        return judge_unlisted(verifier, key, &name);
    if (isdigit((unsigned char)key[0]) || strstr(key, ".ndjson") || strstr(key, ".gz"))
        judge_unsigned(verifier, key, hour_of(key));
    else
        report(verifier, FINDING_IGNORED, key, "it is no part of the archive");
    return false;
}

void verifier_take_object(struct verifier *verifier, const char *key,
                          const struct object_reply *reply)
{
    struct object_name name;
    bool is_object = object_name_parse(bytes_of(key), &name);
    assert(is_object);
    if (reply->outcome == OBJECT_MISSING) {
        report(verifier, FINDING_MISSING, key, "it is gone, or not a regular file");
    } else if (reply->outcome == OBJECT_TOO_BIG) {
        report(verifier, FINDING_CHANGED, key, "it is larger than an object can be");
    } else {
        struct sha256 hash = sha256_of(reply->body);
        if (is_object && !sha256_equal(&hash, &name.hash))
            report(verifier, FINDING_CHANGED, key, "its SHA-256 differs");
    }
}
