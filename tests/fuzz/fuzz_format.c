/*
 * Uses each input as a payload, a path, a match, a template, a reply, a file and the text of every
 * column. The sanitizers judge all of it; where the input is JSON, cJSON also judges what is made
 * of it.
 */
#include <assert.h>
#include <cJSON.h>
#include <ctype.h>
#include <stdlib.h>
#include <strings.h>
#include <unistr.h>

#include "base/mem.h"
#include "event/redactor.h"
#include "format/formats.h"
#include "format/shaping.h"
#include "output/archive/manifest.h"
#include "output/http/api.h"
#include "output/nats/reply.h"
#include "output/s3/listing.h"
#include "output/s3/refusal.h"
#include "output/s3/sts.h"
#include "output/syslog/relp.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct buf scratch;
static struct error error;

/* Each removes every member named "secret", among other things. */
static const struct rules {
    const char *keep, *mask, *hash;
} rule_sets[] = {
    {NULL, NULL, NULL},
    {NULL, "payload.*.b", "payload.a"},
    {NULL, "payload.**.1", "payload.**.b.*"},
    {"payload.**.b", "payload.a.a", "payload.b.0"},
};

static struct redactor *redactor_for(const struct rules *rules)
{
    struct redaction *redaction = redaction_new((struct secret){"key"});
    bool ok = redaction_add_rule(redaction, "**.secret", REDACT_DROP, &error) &&
              (!rules->keep || redaction_add_keep(redaction, rules->keep, &error)) &&
              (!rules->mask || redaction_add_rule(redaction, rules->mask, REDACT_MASK, &error)) &&
              (!rules->hash || redaction_add_rule(redaction, rules->hash, REDACT_HASH, &error));
    assert(ok);
    return redactor_new(redaction);
}

/* cJSON ends a text at \u0000, reads a bad escape as that, and skips a byte order mark. */
static bool misleads_cjson(const char *text)
{
    for (const char *at = text; (at = strstr(at, "\\u")); at += 2) {
        if (strspn(at + 2, "0123456789abcdefABCDEF") < 4 || strncmp(at + 2, "0000", 4) == 0)
            return true;
    }
    return !isascii(*text);
}

static cJSON *parse(struct bytes json)
{
    scratch.size = 0;
    buf_add(&scratch, json);
    const char *text = buf_text(&scratch);
    bool usable = strlen(text) == json.size && !misleads_cjson(text);
    return usable ? cJSON_ParseWithOpts(text, NULL, true) : NULL;
}

static bool is_secret_key(const char *key)
{
    for (const char *at = key; (at = strcasestr(at, "secret")); at++)
        if ((at == key || at[-1] == '.') && (!at[6] || at[6] == '.'))
            return true;
    return false;
}

/* Also looks into the JSON that a string holds. */
static bool has_secret(const cJSON *json)
{
    bool found = false;
    if (cJSON_IsString(json) && !misleads_cjson(json->valuestring)) {
        cJSON *embedded = cJSON_ParseWithOpts(json->valuestring, NULL, true);
        found = embedded && has_secret(embedded);
        cJSON_Delete(embedded);
    }
    for (const cJSON *member = json->child; member && !found; member = member->next)
        found = (member->string && is_secret_key(member->string)) || has_secret(member);
    return found;
}

/* A string with quotes or escapes in it may be masked as broken JSON. */
static bool has_quoted_text(const cJSON *json)
{
    bool found = cJSON_IsString(json) && strpbrk(json->valuestring, "\"'\\");
    for (const cJSON *member = json->child; member && !found; member = member->next)
        found = has_quoted_text(member);
    return found;
}

static void as_payload(struct bytes input)
{
    static struct redactor *redactors[COUNT_OF(rule_sets)];
    cJSON *before = parse(input);
    for (size_t i = 0; i < COUNT_OF(rule_sets); i++) {
        if (!redactors[i])
            redactors[i] = redactor_for(&rule_sets[i]);
        struct envelope envelope = {.event.payload = input};
        bool ok = redactor_apply(redactors[i], &envelope, &error);
        if (!before)
            continue;
        assert(ok || strstr(error.text, "a string that holds JSON"));
        if (!ok)
            continue;
        cJSON *after = parse(envelope.event.payload);
        assert(after && !has_secret(after));
        assert(i > 0 || has_secret(before) || has_quoted_text(before) ||
               bytes_equal(envelope.event.payload, input));
        cJSON_Delete(after);
    }
    cJSON_Delete(before);
}

static void as_path(struct bytes input)
{
    scratch.size = 0;
    buf_add(&scratch, input);
    struct redaction *redaction = redaction_new((struct secret){""});
    if (redaction_add_rule(redaction, buf_text(&scratch), REDACT_HASH, &error)) {
        struct redactor *redactor = redactor_new(redaction);
        struct envelope envelope = {.event.payload =
                                        BYTES("{\"a\":[1,{\"b\":\"c\"}],\"a.b\":[[2]]}")};
        bool ok = redactor_apply(redactor, &envelope, &error);
        assert(ok);
        redactor_free(redactor);
    }
    redaction_free(redaction);
}

/* A payload, as conditions and templates read it. */
static struct field_reader *reader_of(struct bytes payload)
{
    static struct envelope envelope;
    static struct field_reader *reader;
    if (!reader)
        reader = field_reader_new();
    envelope = (struct envelope){.event = {.id = BYTES("e"), .payload = payload}};
    field_reader_start(reader, &envelope);
    return reader;
}

enum question {
    HAS_A,
    HAS_B_ANYWHERE,
    IS_LISTED,
    IS_UNLISTED,
};

static bool meets(enum question question, struct field_reader *reader)
{
    static const char *const conditions[] = {
        [HAS_A] = "{\"payload.a\":{\"exists\":true}}",
        [HAS_B_ANYWHERE] = "{\"payload.**.b\":{\"exists\":true}}",
        [IS_LISTED] = "{\"payload.*.0\":[\"a*b*\",1.5,null]}",
        [IS_UNLISTED] = "{\"payload.*.0\":{\"not\":[\"a*b*\",1.5,null]}}",
    };
    static struct match *matches[COUNT_OF(conditions)];
    if (!matches[question]) {
        matches[question] = match_new(8);
        bool ok = match_add_all(matches[question], bytes_of(conditions[question]), &error);
        assert(ok);
    }
    return !match_first_unmet(matches[question], reader);
}

static bool has_key(const cJSON *json, const char *key)
{
    bool found = false;
    for (const cJSON *member = json->child; member && !found; member = member->next)
        found = (member->string && strcasecmp(member->string, key) == 0) || has_key(member, key);
    return found;
}

/* Whatever a value holds, it adds no segment, parameter or line. */
static void fill_places(struct field_reader *reader)
{
    struct text_template *path = text_template_new("/{{payload.a}}", &place_url_path, &error);
    struct text_template *header = text_template_new("{{payload}}", &place_http_header, &error);
    struct filling filling = {reader, .max_size = SIZE_MAX};
    struct buf out = {0};
    if (text_template_fill(path, &filling, &out, &error))
        assert(out.size > 1 && strcspn(buf_text(&out) + 1, "/?#& \\\r\n") == out.size - 1 &&
               strcmp(out.data, "/.") != 0 && strcmp(out.data, "/..") != 0);
    out.size = 0;
    if (text_template_fill(header, &filling, &out, &error))
        assert(strcspn(buf_text(&out), "\r\n") == out.size);
    buf_free(&out);
    text_template_free(header);
    text_template_free(path);
}

/* False if `string` is refused. If `is_json`, the string must come out as one JSON value. */
static bool fill_json(const char *string, struct field_reader *reader, bool is_json)
{
    struct json_template *json = json_template_new();
    struct buf out = {0};
    bool ok = json_template_add_string(json, string, &error) &&
              json_template_fill(json, &(struct filling){reader, .max_size = SIZE_MAX}, &out);
    if (ok && is_json) {
        cJSON *value = cJSON_ParseWithOpts(buf_text(&out), NULL, true);
        assert(value && !strpbrk(out.data, "\r\n"));
        cJSON_Delete(value);
    }
    buf_free(&out);
    json_template_free(json);
    return ok;
}

static void as_shaped_payload(struct bytes input)
{
    struct field_reader *reader = reader_of(input);
    cJSON *parsed = parse(input);
    assert(!parsed || meets(HAS_B_ANYWHERE, reader) == has_key(parsed, "b"));
    assert(!parsed || meets(HAS_A, reader) == cJSON_HasObjectItem(parsed, "a"));
    assert(meets(IS_LISTED, reader) != meets(IS_UNLISTED, reader));
    bool ok = fill_json("<{{payload}}{{payload.a}}{{payload.0.b}}>", reader, parsed) &&
              fill_json("{{payload.a}}", reader, parsed);
    assert(ok);
    fill_places(reader);
    cJSON_Delete(parsed);
}

static void as_match_and_template(struct bytes input, bool is_text)
{
    struct field_reader *reader = reader_of(BYTES("{\"a\":[1,{\"b\":\"c\\n\"}],\"b\":-2.5e3}"));
    struct match *whole = match_new(8), *one = match_new(8);
    if (match_add_all(whole, input, &error))
        (void)match_first_unmet(whole, reader);
    if (input.size > 0 && match_add(one, "payload.**", input, &error))
        (void)match_first_unmet(one, reader);
    match_free(one);
    match_free(whole);

    scratch.size = 0;
    buf_add(&scratch, input);
    if (is_text)
        (void)fill_json(buf_text(&scratch), reader, true);
}

static void as_reply(const struct format *format, struct bytes input)
{
    for (int status = 200; status <= 400; status += 200) {
        struct judgement judgement = {0};
        struct reply reply = {status, input, .truncated = input.size % 2};
        api_judge(api_of(format), &reply, 2, &judgement);
        assert(judgement.verdict.kind == VERDICT_ACCEPTED || judgement.verdict.reason.text[0]);
        judgement_free(&judgement);
    }
}

/* As what a NATS server sends, and as the content of each thing that it can say. */
static void as_nats_input(struct bytes input)
{
    struct nats_info info;
    (void)nats_read_info(input, &info);
    (void)nats_judge_reply(&(struct nats_op){.body = input, .headers = input}, &error);
    assert(nats_denied_subject(input).size <= input.size && nats_explain_error(input));
    for (size_t before = input.size;; before = input.size) {
        struct nats_op op = nats_read_op(&input);
        if (op.kind == NATS_OP_INCOMPLETE || op.kind == NATS_OP_MALFORMED)
            return;
        assert(op.subject.size + op.headers.size + op.body.size < before - input.size);
    }
}

/* As what a RELP server sends. A frame without its last byte must wait for it. */
static void as_relp_input(struct bytes input)
{
    for (;;) {
        struct relp_reply reply = relp_read(input);
        if (reply.kind == RELP_INCOMPLETE || reply.kind == RELP_INVALID)
            return;
        assert(reply.data.size < reply.size && reply.size <= input.size);
        assert(relp_read((struct bytes){input.data, reply.size - 1}).kind == RELP_INCOMPLETE);
        (void)relp_offers_syslog(reply.data);
        input = (struct bytes){input.data + reply.size, input.size - reply.size};
    }
}

/* Keys that are accepted go into headers. */
static void check_aws_keys(bool are_accepted, struct profile *keys)
{
    assert(!are_accepted ||
           (keys->id.size > 0 && keys->secret.size > 0 &&
            strcspn(buf_text(&keys->id), " \r\n") == keys->id.size &&
            strcspn(buf_text(&keys->session_token), " \r\n") == keys->session_token.size));
    profile_free(keys);
}

static void as_credentials_file(struct bytes input)
{
    struct profile keys = {0};
    check_aws_keys(profile_read(input, "a", &keys, &error), &keys);
}

/* As a listing and an error of S3, and as the keys from STS. */
static void as_aws_reply(struct bytes input)
{
    char prefix[] = "p/", after[] = "p/1";
    struct s3_listing_request request = {prefix, after, .limit = 2};
    struct s3_listing listing = {0};
    if (s3_listing_read(input, &request, &listing, &error)) {
        assert(listing.count <= request.limit);
        for (size_t i = 0; i < listing.count; i++)
            assert(strcmp(listing.keys[i], after) > 0 && strcmp(listing.keys[i], "p0") < 0);
    }
    s3_listing_free(&listing);

    struct verdict verdict = {0};
    struct refused_request refused = {"bucket", "region", "s3:PutObject", .keys_source = "a file"};
    (void)refusal_judge(&(struct reply){400, .body = input}, &refused, &verdict);
    assert(verdict.kind != VERDICT_ACCEPTED && !strpbrk(verdict.reason.text, "\r\n<"));

    struct profile keys = {0};
    time_t expires_at_s;
    check_aws_keys(
        sts_read_reply(&(struct reply){200, .body = input}, &keys, &expires_at_s, &error), &keys);
}

/* Each object that a manifest yields must stand in its text, spelled as a relay spells it. */
static void as_manifest(struct bytes input)
{
    struct manifest manifest;
    if (!manifest_parse(input, &manifest, &error))
        return;
    for (size_t i = 0; i < manifest.objects.count; i++) {
        scratch.size = 0;
        object_name_add_key(&scratch, &manifest.objects.items[i]);
        assert(memmem(input.data, input.size, scratch.data, scratch.size));
    }
    (void)manifest_is_signed_by(input, &manifest.key);
    object_names_free(&manifest.objects);
}

/* The default texts, with every flag and choice set to `variant`. Free the values. */
static struct format_settings settings_for(const struct format *format, bool variant)
{
    char *values = mem_alloc(1, format->settings_size + 1);
    for (size_t i = 0; i < format->key_count; i++) {
        const struct key *key = &format->keys[i];
        void *field = values + key->offset;
        if (key->type == KEY_TEXT)
            *(const char **)field = key->fallback ? key->fallback : "";
        else if (key->type == KEY_FLAG)
            *(bool *)field = variant;
        else if (key->type == KEY_CHOICE)
            *(int *)field = variant;
    }
    return (struct format_settings){values};
}

static size_t count_of(char c, const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += *text == c;
    return count;
}

/* With every text column set, a line has 6 header fields and 16 attributes. */
static void check_leef(const char *line)
{
    assert(count_of('|', line) == 6 && count_of('^', line) == 16 && count_of('=', line) == 16);
    assert(!strstr(line, "\\^") && !strstr(line, "\\|"));
}

/* No text may start a line of its own, or break the encoding. */
static void as_columns(const struct format *format, struct bytes text)
{
    struct format_settings settings = settings_for(format, text.size % 2 == 1);
    struct envelope envelope = {.event.payload = BYTES("{\n}")};
    for (size_t i = 0; i < EVENT_COLUMN_COUNT; i++)
        if (event_columns[i].type == EVENT_TEXT)
            *event_text(&envelope.event, &event_columns[i]) = text;
    scratch.size = 0;
    format->encode(&settings, &envelope, &scratch);
    free(settings.values);
    assert(!u8_check((const uint8_t *)scratch.data, scratch.size));

    const char *line = buf_text(&scratch);
    if (strcmp(format->name, "elasticsearch") == 0)
        line = strchr(line, '\n') + 1;
    assert(!strpbrk(line, "\r\n"));
    cJSON *record = cJSON_ParseWithOpts(line, NULL, true);
    if (strcmp(format->name, "leef") == 0)
        check_leef(line);
    else
        assert(record || strcmp(format->name, "cef") == 0);
    cJSON_Delete(record);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes input = {(const char *)data, size};
    bool is_text = size > 0 && !u8_check(data, size) && !memchr(data, '\0', size);
    as_payload(input);
    as_path(input);
    as_nats_input(input);
    as_relp_input(input);
    as_credentials_file(input);
    as_manifest(input);
    if (size > 0 && data[0] == '<')
        as_aws_reply(input);
    if (size % 2 == 0)
        as_shaped_payload(input);
    else
        as_match_and_template(input, is_text);

    size_t format_count = 0;
    while (formats[format_count])
        format_count++;
    /* One format an input, chosen by its size, leaves most of the time to the rewriter. */
    const struct format *format = formats[size / 2 % format_count];
    as_reply(format, input);
    if (is_text)
        as_columns(format, input);
    return 0;
}
