/* outboxd verify: whether an archive is as its signed manifests say. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "output/archive/verify.h"

#include "base/mem.h"
#include "base/timer.h"
#include "base/utc.h"
#include "cli/commands.h"
#include "cli/destination.h"
#include "config/file.h"
#include "output/output.h"

enum {
    MAX_KEY_FILE_KIB = 64,
    /* Of failures, and of other findings. The rest are only counted. */
    MAX_FINDINGS_SHOWN = 1000,
};

struct verification {
    const struct cli_call *call;
    struct verifier_setup setup;
    struct sha256 expected;
    int64_t failures, others; /* findings so far */
    cJSON *findings;          /* with --json */
};

static bool read_key(const char *path, struct ed25519_public *key)
{
    struct buf pem = {0};
    struct error error;
    bool is_read =
        file_read(path, MAX_KEY_FILE_KIB, &pem, &error) || error_prefix(&error, "cannot be read");
    is_read = is_read && ed25519_read_public(buf_bytes(&pem), key, &error);
    file_discard(&pem);
    if (!is_read)
        cli_fail(CLI_USAGE, "--public-key %s %s", path, error.text);
    return is_read;
}

static bool read_expected(struct verification *verification)
{
    const char *given = cli_value(verification->call, "expect");
    if (!given)
        return true;
    char *hex = mem_strdup(given);
    for (char *digit = hex; *digit; digit++)
        *digit = (char)tolower((unsigned char)*digit);
    if (notation_parse_sha256(bytes_of(hex), &verification->expected))
        verification->setup.expected = &verification->expected;
    else
        cli_misuse(verification->call, "--expect takes a manifest's SHA-256: 64 hex digits");
    free(hex);
    return verification->setup.expected != NULL;
}

static bool read_flags(struct verification *verification)
{
    const struct cli_call *call = verification->call;
    struct verifier_setup *setup = &verification->setup;
    setup->key_count = cli_count(call, "public-key");
    setup->keys = mem_alloc(setup->key_count, sizeof *setup->keys);
    if (setup->key_count == 0) {
        cli_misuse(call, "'verify' needs --public-key: the archive cannot vouch for its own key");
        return false;
    }
    for (size_t i = 0; i < setup->key_count; i++)
        if (!read_key(cli_value_at(call, "public-key", i), &setup->keys[i].key))
            return false;
    if (!cli_number(call, "from", MANIFEST_MAX_NUMBER, &setup->from))
        return false;
    setup->from = setup->from > 0 ? setup->from : 1;
    return read_expected(verification);
}

static void on_finding(void *context, enum finding_kind kind, const char *key, const char *detail)
{
    struct verification *verification = context;
    int64_t *count = finding_is_failure(kind) ? &verification->failures : &verification->others;
    if (++*count > MAX_FINDINGS_SHOWN)
        return;
    if (!verification->findings) {
        cli_say("%s: %s: %s", finding_name(kind), key, detail);
        return;
    }
    cJSON *finding = mem_must(cJSON_CreateObject());
    cli_json_add_text(finding, "kind", finding_name(kind));
    cli_json_add_text(finding, "key", key);
    cli_json_add_text(finding, "detail", detail);
    cJSON_AddItemToArray(verification->findings, finding);
}

static const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

static void print_chain(const struct verification *verification,
                        const struct verifier_summary *summary, const char *last_hash)
{
    for (size_t i = 0; i < verification->setup.key_count; i++) {
        const struct verifier_key *key = &verification->setup.keys[i];
        if (key->first > 0)
            cli_say("%s signed manifests %" PRId64 " to %" PRId64,
                    cli_value_at(verification->call, "public-key", i), key->first, key->last);
    }
    if (summary->adopted > 0)
        cli_say("%" PRId64 " object%s from before the archive had a key: vouched for only since "
                "they were sealed",
                summary->adopted, plural(summary->adopted));
    cli_say("the last manifest is from %s; its SHA-256 is %s",
            utc_format(summary->last_sealed_at_ms / 1000).text, last_hash);
}

static void print_text(const struct verification *verification, const char *name,
                       const struct verifier_summary *summary, const char *last_hash)
{
    if (verification->failures > MAX_FINDINGS_SHOWN || verification->others > MAX_FINDINGS_SHOWN)
        cli_say("only the first %d failures, and as many other findings, are shown",
                MAX_FINDINGS_SHOWN);
    if (summary->failures > 0) {
        cli_say("%s: FAILED, with %" PRId64 " problem%s", name, summary->failures,
                plural(summary->failures));
        return;
    }
    print_chain(verification, summary, last_hash);
    struct buf unsealed = {0};
    if (summary->unsealed > 0)
        buf_printf(&unsealed, ", and %" PRId64 " unsealed", summary->unsealed);
    cli_say("%s: ok, with %" PRId64 " manifest%s and %" PRId64 " sealed object%s%s", name,
            summary->manifests, plural(summary->manifests), summary->objects,
            plural(summary->objects), buf_text(&unsealed));
    buf_free(&unsealed);
}

static void print_json(struct verification *verification, const char *name,
                       const struct verifier_summary *summary, const char *last_hash)
{
    cJSON *json = mem_must(cJSON_CreateObject());
    cli_json_add_text(json, "archive", name);
    cJSON_AddBoolToObject(json, "ok", summary->failures == 0);
    cli_json_add_integer(json, "failures", summary->failures);
    cli_json_add_integer(json, "manifests", summary->manifests);
    cli_json_add_integer(json, "objects", summary->objects);
    cli_json_add_integer(json, "objects_before_key", summary->adopted);
    cli_json_add_integer(json, "unsealed", summary->unsealed);
    cli_json_add_integer(json, "last_manifest", summary->last_number);
    cli_json_add_text(json, "last_sha256", summary->failures == 0 ? last_hash : NULL);
    cJSON_AddItemToObject(json, "findings", verification->findings);
    verification->findings = NULL;
    cli_print_json(json);
}

static enum cli_status check_archive(struct verification *verification, struct archive_place place,
                                     const char *name)
{
    struct verifier *verifier = verifier_new(&verification->setup);
    struct error error;
    output_setup();
    bool is_read = archive_verify(place, verifier, &error);
    output_teardown();

    const struct verifier_summary *summary = verifier_summary(verifier);
    enum cli_status status = is_read && summary->failures == 0 ? CLI_DONE : CLI_FAILED;
    struct buf hash = {0};
    notation_add_sha256(&hash, &summary->last_hash);
    if (!is_read)
        cli_fail(status, "cannot verify %s: %s", name, error.text);
    else if (verification->findings)
        print_json(verification, name, summary, buf_text(&hash));
    else
        print_text(verification, name, summary, buf_text(&hash));
    buf_free(&hash);
    verifier_free(verifier);
    return status;
}

static enum cli_status verify(const struct cli_call *call, struct archive_place place,
                              const char *name)
{
    struct verification verification = {
        .call = call,
        .setup = {.now_ms = clock_unix_ms(), .found = on_finding, .context = &verification},
        .findings = cli_has(call, "json") ? mem_must(cJSON_CreateArray()) : NULL,
    };
    enum cli_status status =
        read_flags(&verification) ? check_archive(&verification, place, name) : CLI_USAGE;
    cJSON_Delete(verification.findings);
    free(verification.setup.keys);
    return status;
}

static enum cli_status verify_stream(const struct cli_call *call, const struct config *config,
                                     const struct stream_config *stream)
{
    (void)config;
    if (!stream->output->is_archive)
        return cli_fail(CLI_USAGE,
                        "%s is no archive: its url starts with neither file:// nor s3://",
                        stream->name);
    char *name = output_describe(stream);
    enum cli_status status = verify(call, (struct archive_place){.stream = stream}, name);
    free(name);
    return status;
}

static enum cli_status run(const struct cli_call *call)
{
    const char *operand = call->operand;
    struct stat file;
    int problem = stat(operand, &file) != 0 ? errno : 0;
    if (problem == 0 && S_ISDIR(file.st_mode))
        return verify(call, (struct archive_place){.directory = operand}, operand);
    if (strstr(operand, "://"))
        return cli_misuse(call, "'verify' takes a directory's path or a stream's name, not a URL");
    if (strchr(operand, '/'))
        return cli_fail(CLI_FAILED, "cannot verify %s: %s", operand,
                        strerror(problem ? problem : ENOTDIR));
    return destination_command(call, verify_stream);
}

const struct cli_command cli_verify = {
    .name = "verify",
    .operand = "ARCHIVE",
    .summary = "check an archive against its signed manifests",
    .details = "ARCHIVE is a directory, or else the name of a stream. A directory needs no\n"
               "configuration and no database. Reads every manifest and object, and exits with 1\n"
               "if one is missing, changed, misplaced, unlisted or not signed by a given key.\n"
               "Objects that wait for the next manifest are reported as unsealed, and are no\n"
               "failure. It changes nothing.",
    .flags =
        (const struct cli_flag[]){
            {.name = "public-key",
             .value = "FILE...",
             .help = "a key that may have signed, as PEM",
             .repeatable = true},
            {.name = "from",
             .value = "N",
             .help = "start at manifest N, and leave out what is older"},
            {.name = "expect",
             .value = "SHA256",
             .help = "fail unless the chain has a manifest with this hash"},
            {.name = "json", .help = "print the result as JSON"},
            {0},
        },
    .examples =
        (const struct cli_example[]){
            {"outboxd verify /srv/archive --public-key archive.pub", "check a directory or a copy"},
            {"outboxd verify audit --public-key old.pub new.pub --from 5000",
             "check the stream audit, across a change of keys"},
            {0},
        },
    .run = run,
};
