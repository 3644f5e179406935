/* The parts of the S3 output that do no I/O. Every secret has "hunter2" in it, and must not show.
 */
#include <stdlib.h>

#include "base/mem.h"
#include "config/endpoint.h"
#include "config/load.h"
#include "output/output.h"
#include "output/s3/key_source.h"
#include "output/s3/request.h"
#include "output/s3/sts.h"
#include "output/s3/xml.h"
#include "runner.h"

#define STREAM(keys) "streams: {s: {" keys "}}"
#define BUCKET(keys) STREAM("url: 's3://audit/logs', " keys)
#define TYPE(keys) "endpoints: {types: {t: {schemes: [s3], " keys "}}}"
#define ERROR(code, more) "<Error><Code>" code "</Code><Message>hunter2</Message>" more "</Error>"
#define LISTING(more, keys) \
    "<ListBucketResult><IsTruncated>" more "</IsTruncated>" keys "</ListBucketResult>"
#define KEY(key) "<Contents><Key>" key "</Key><Size>1</Size></Contents>"

static struct config *config;
static struct location location;
static struct s3_request request;
static struct key_source source;
static struct profile profile;
static struct error error;

static void clear_variables(void)
{
    for (size_t i = 0; environ[i];) {
        char *name = mem_must(strndup(environ[i], strcspn(environ[i], "=")));
        if (strncmp(name, "AWS_", strlen("AWS_")) == 0)
            unsetenv(name);
        else
            i++;
        free(name);
    }
}

static void free_all(void)
{
    s3_request_free(&request);
    location_free(&location);
    key_source_free(&source);
    profile_free(&profile);
    config_release(config);
    config = NULL;
    clear_variables();
}

static void assert_says(const char *text, const char *part)
{
    ck_assert_msg(strstr(text, part), "\"%s\" lacks \"%s\"", text, part);
    ck_assert_msg(!strstr(text, "hunter2"), "\"%s\" shows a secret", text);
}

static bool parses(const char *text)
{
    config = config_parse("f", bytes_of(text), output_kinds, CONFIG_NEEDS_EVERYTHING, &error);
    return config;
}

static const struct stream_config *load(const char *text)
{
    ck_assert_msg(parses(text), "%s", error.text);
    ck_assert_msg(location_find(config->streams[0], &location, &error), "%s", error.text);
    return config->streams[0];
}

static struct post sign(const struct stream_config *stream)
{
    struct aws_keys keys = {"AKID", {"secret-hunter2"}, {"token-hunter2"}};
    return s3_request_sign(&request, stream, &location, &keys, 0);
}

static enum s3_next answer(int status, const char *body, const char *etag, const char *region,
                           struct object_reply *reply)
{
    struct response response = {.reply = {status, bytes_of(body)},
                                .headers = {bytes_of(etag), bytes_of(region)}};
    return s3_request_read(&request, &location, "the test", &response, reply);
}

/* The signature is botocore's for the same request. */
START_TEST(a_signature_matches_its_vector)
{
    struct buf path = {0}, query = {0};
    sigv4_add_encoded(&path, "/a=b/c \xc3\xa9", true);
    buf_add_text(&query, "prefix=");
    sigv4_add_encoded(&query, "a/b+", false);
    struct sha256 sha256 = sha256_of(BYTES(""));
    struct headers headers = {0};
    headers_add(&headers, "X-A-B", "2");
    headers_add(&headers, "X-A", "1");
    headers_add(&headers, "Host", "audit.example.com");
    struct sigv4_request to_sign = {"GET", buf_text(&path), buf_text(&query), sha256, "eu-west-1",
                                    "s3",  1767323045};
    sigv4_sign(&to_sign, &(struct aws_keys){"AKID", {"se/cret"}, {"to/ken=="}}, &headers);

    const char *last = NULL;
    for (const char *line = NULL; (line = headers_next(&headers, line));)
        last = line;
    ck_assert_str_eq(last, "Authorization: AWS4-HMAC-SHA256 "
                           "Credential=AKID/20260102/eu-west-1/s3/aws4_request, SignedHeaders=host;"
                           "x-a;x-a-b;x-amz-content-sha256;x-amz-date;x-amz-security-token, "
                           "Signature="
                           "1293397ed2022fbdcb1a0cc538d0ddf50fbed4f4f05fdc5ccdab8c4e32ba0697");
    headers_free(&headers);
    buf_free(&query);
    buf_free(&path);
}
END_TEST

static const struct {
    const char *file, *url;
} places[] = {
    {STREAM("url: 's3://audit'"), "https://audit.s3.us-east-1.amazonaws.com/k"},
    {STREAM("url: 'S3://audit/'"), "https://audit.s3.us-east-1.amazonaws.com/k"},
    {STREAM("url: 's3://audit/env=a/b/'"), "https://audit.s3.us-east-1.amazonaws.com/env%3Da/b/k"},
    {STREAM("url: 's3://a.b.c/x'"), "https://s3.us-east-1.amazonaws.com/a.b.c/x/k"},
    {BUCKET("s3: {region: cn-north-1}"), "https://audit.s3.cn-north-1.amazonaws.com.cn/logs/k"},
    {BUCKET("s3: {addressing: path}"), "https://s3.us-east-1.amazonaws.com/audit/logs/k"},
    {BUCKET("s3: {endpoint: 'http://[::1]:9000/'}"), "http://[::1]:9000/audit/logs/k"},
    {BUCKET("s3: {endpoint: 'https://h.test:443/v1/s3'}"), "https://h.test/v1/s3/audit/logs/k"},
    {BUCKET("s3: {endpoint: 'https://h.test', addressing: virtual}"),
     "https://audit.h.test/logs/k"},
};

START_TEST(settings_give_the_url)
{
    const struct stream_config *stream = load(places[_i].file);
    s3_request_get(&request, &location, "k", 1);
    ck_assert_str_eq(sign(stream).url, places[_i].url);
}
END_TEST

START_TEST(variables_fill_in_what_the_file_leaves_open)
{
    setenv("AWS_DEFAULT_REGION", "eu-north-1", 1);
    setenv("AWS_ENDPOINT_URL", "https://any.test", 1);
    setenv("AWS_ENDPOINT_URL_S3", "https://s3.test", 1);
    const struct stream_config *stream = load(BUCKET(""));
    ck_assert_str_eq(location.region, "eu-north-1");
    ck_assert_str_eq(location.host, "s3.test");
    location_free(&location);

    setenv("AWS_REGION", "evil.test/", 1);
    ck_assert(!location_find(stream, &location, &error));
    assert_says(error.text, "the variable AWS_REGION must be a region's code");
}
END_TEST

static const struct {
    const char *file, *error;
} mistakes[] = {
    {STREAM("url: 's3://minio:9000/audit'"), "a host and a port belong in s3.endpoint"},
    {STREAM("url: 's3://id:hunter2@audit'"), "must be s3://BUCKET/PREFIX"},
    {STREAM("url: 's3://Audit'"), "lower-case"},
    {STREAM("url: 's3://'"), "must be s3://BUCKET/PREFIX"},
    {STREAM("url: 's3://audit/a?b'"), "must have a prefix of at most 250"},
    {STREAM("url: 's3://audit/a/../b'"), "empty or starts with '.'"},
    {STREAM("url: 's3://audit//a'"), "empty or starts with '.'"},
    {BUCKET("s3: {region: 'EU (Ireland)'}"), "such as eu-west-1"},
    {BUCKET("s3: {endpoint: 'minio:9000'}"), "must start with https://"},
    {BUCKET("s3: {endpoint: 'https://id:hunter2@h.test'}"), "without a login"},
    {BUCKET("auth: {type: none}"), "auth.type must be aws"},
    {BUCKET("auth: {type: bearer, token: hunter2}"), "takes only none or aws"},
    {BUCKET("auth: {type: aws, access_key_id: a}"), "auth.secret_access_key is missing"},
    {BUCKET("auth: {type: aws, session_token: hunter2}"), "auth.access_key_id is missing"},
    {BUCKET("auth: {type: aws, access_key_id: '', secret_access_key: ''}"), "id is empty"},
    {BUCKET("auth: {type: aws, profile: ''}"), "auth.profile is empty"},
    {BUCKET("auth: {type: aws, access_key_id: a, secret_access_key: 'hunter2 '}"),
     "without spaces"},
    {BUCKET("auth: {type: aws, profile: p, role_arn: r}"), "does not go with auth.profile"},
    {BUCKET("auth: {type: aws, credentials_file: keys}"), "starts with /"},
    {BUCKET("http: {headers: {A: b}}"), "means nothing to the s3 output"},
    {STREAM("url: 'https://h.test', auth: {type: aws}"), "the http output takes only"},
    {TYPE(""), "auth.type must be aws"},
    {"defaults: {auth: {type: aws, profile: p}}\n" TYPE(""), "auth.type must be aws"},
    {TYPE("auth: {type: aws, access_key_id: a, secret_access_key: hunter2}"), "cannot be set"},
    {TYPE("auth: {type: aws, profile: p}"), "auth.profile cannot be set"},
    {TYPE("auth: {type: aws, credentials_file: /f}"), "auth.credentials_file cannot be set"},
    {TYPE("auth: {type: aws, role_arn: r}"), "auth.role_arn cannot be set"},
    {TYPE("auth: {type: aws, web_identity_token_file: /f}"), "token_file cannot be set"},
    {TYPE("auth: {type: aws}, row_settings: [profile]"), "cannot hold \"profile\""},
};

START_TEST(a_mistake_in_the_file_is_named)
{
    ck_assert(!parses(mistakes[_i].file));
    assert_says(error.text, mistakes[_i].error);
}
END_TEST

static void set_every_variable(void)
{
    static const char *const variables[][2] = {
        {"AWS_ACCESS_KEY_ID", "RELAY"},
        {"AWS_SECRET_ACCESS_KEY", "hunter2"},
        {"AWS_SESSION_TOKEN", "hunter2"},
        {"AWS_WEB_IDENTITY_TOKEN_FILE", "/token"},
        {"AWS_ROLE_ARN", "arn:relay"},
        {"AWS_PROFILE", "relay"},
        {"AWS_SHARED_CREDENTIALS_FILE", "/credentials"},
        {"AWS_REGION", "eu-west-1"},
    };
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        setenv(variables[i][0], variables[i][1], 1);
}

static const char *chosen(const struct stream_config *stream)
{
    key_source_free(&source);
    return key_source_choose(stream, "eu-west-1", &source, &error) ? source.name : error.text;
}

static const struct {
    const char *file, *source;
} own_sources[] = {
    {BUCKET("auth: {type: aws, access_key_id: a, secret_access_key: b}"), "the stream's auth"},
    {BUCKET("auth: {type: aws, role_arn: 'arn:own'}"), "the role arn:own"},
    {BUCKET("auth: {type: aws, profile: own}"), "the profile own"},
    {BUCKET("auth: {type: aws, credentials_file: /own}"), "the profile relay"},
    {BUCKET("auth: {type: aws}"), "the environment"},
};

START_TEST(the_streams_auth_comes_before_the_environment)
{
    set_every_variable();
    ck_assert_str_eq(chosen(load(own_sources[_i].file)), own_sources[_i].source);
}
END_TEST

START_TEST(the_environments_sources_have_their_order)
{
    set_every_variable();
    const struct stream_config *stream = load(BUCKET(""));
    ck_assert_str_eq(chosen(stream), "the environment");
    unsetenv("AWS_ACCESS_KEY_ID");
    assert_says(chosen(stream), "only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
    unsetenv("AWS_SECRET_ACCESS_KEY");
    ck_assert_str_eq(chosen(stream), "the role arn:relay");
    ck_assert_str_eq(source.sts_url, "https://sts.eu-west-1.amazonaws.com/");
    unsetenv("AWS_ROLE_ARN");
    assert_says(chosen(stream), "needs auth.role_arn or AWS_ROLE_ARN");
    unsetenv("AWS_WEB_IDENTITY_TOKEN_FILE");
    ck_assert_str_eq(chosen(stream), "the profile relay");
    ck_assert_str_eq(source.path, "/credentials");
}
END_TEST

START_TEST(an_endpoint_gets_nothing_of_the_relays)
{
    set_every_variable();
    setenv("AWS_ENDPOINT_URL", "https://relay.test", 1);
    ck_assert_msg(parses("defaults: {s3: {endpoint: 'https://relay.test', kms_key_id: k}}\n" TYPE(
                      "auth: {type: aws}, row_settings: [endpoint]")),
                  "%s", error.text);
    struct endpoint_row row = {
        "ep:1", "acme", "s3://audit", {"own"}, .settings = "{\"access_key_id\": \"ROW\"}"};
    const struct endpoint_type *type = config_endpoint_type(config, "t");
    const struct stream_config *stream = endpoint_new(type, &row, &error);
    ck_assert_msg(stream && location_find(stream, &location, &error), "%s", error.text);
    ck_assert_str_eq(location.host, "audit.s3.us-east-1.amazonaws.com");
    ck_assert_str_eq(((struct s3_settings *)stream->output_settings)->kms_key_id, "");
    ck_assert_str_eq(chosen(stream), "the endpoint's settings");
    ck_assert_str_eq(source.keys.id, "ROW");
    ck_assert_str_eq(source.keys.secret.exposed, "own");
    ck_assert_str_eq(source.keys.session_token.exposed, "");
    stream_config_release(stream);

    row.settings = NULL;
    ck_assert(!endpoint_new(type, &row, &error));
    assert_says(error.text, "settings.access_key_id is missing");
    row.settings = "{\"access_key_id\": \"ROW\", \"endpoint\": \"http://h.test\"}";
    ck_assert(!endpoint_new(type, &row, &error));
    assert_says(error.text, "settings.endpoint must be an https URL");
}
END_TEST

static const char *const spellings[] = {
    "[p]\naws_access_key_id=ID\naws_secret_access_key=a/b+=\naws_session_token=T==",
    "\xef\xbb\xbf[p]\r\naws_access_key_id = ID\r\n\r\naws_secret_access_key = a/b+=\r\n"
    "aws_session_token = T==\r\n",
    "# keys\n[default]\naws_access_key_id=NO\nrole_arn=r\n [ profile p ] # ours\n"
    "\tAWS_ACCESS_KEY_ID=ID # old\n;aws_access_key_id=NO\naws_secret_access_key=\"a/b+=\"\n"
    "region=x\naws_security_token='T=='\n[pp]\naws_secret_access_key=NO\n",
};

START_TEST(a_credentials_file_may_be_saved_in_any_way)
{
    ck_assert_msg(profile_read(bytes_of(spellings[_i]), "p", &profile, &error), "%s", error.text);
    ck_assert_str_eq(buf_text(&profile.id), "ID");
    ck_assert_str_eq(buf_text(&profile.secret), "a/b+=");
    ck_assert_str_eq(buf_text(&profile.session_token), "T==");
}
END_TEST

static const struct {
    struct bytes file;
    const char *error;
} bad_files[] = {
    {{0}, "it has no profile p"},
    {BYTES_INIT("[P]\n[p"), "it has no profile p"},
    {BYTES_INIT("[p]\naws_secret_access_key=hunter2"), "lacks aws_access_key_id"},
    {BYTES_INIT("[p]\naws_access_key_id=a\naws_secret_access_key="), "lacks aws_secret_access_key"},
    {BYTES_INIT("[p]\naws_access_key_id=a\naws_secret_access_key=hunter2 b"), "holds a space"},
    {BYTES_INIT("[p]\naws_access_key_id=a\naws_secret_access_key=hunter2\nrole_arn=r"), "a role"},
    {BYTES_INIT("\xff\xfe[\0p\0]\0"), "UTF-16"},
};

START_TEST(a_bad_credentials_file_is_explained)
{
    ck_assert(!profile_read(bad_files[_i].file, "p", &profile, &error));
    assert_says(error.text, bad_files[_i].error);
}
END_TEST

#define GRANT(token, expiry)                                                            \
    "<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>" \
    "<AccessKeyId>ID</AccessKeyId><SecretAccessKey>hunter2</SecretAccessKey>"           \
    "<SessionToken>" token "</SessionToken><Expiration>" expiry "</Expiration>"         \
    "</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>"

static const struct {
    const char *reply, *error;
} grants[] = {
    {GRANT("T", "2026-01-02T03:04:05Z"), NULL},
    {GRANT("T", "2026-01-02T05:04:05.123+02:00"), NULL},
    {GRANT("T", "soon"), "without keys and their expiry"},
    {GRANT("hunter2&#13;&#10;Host: x", "2026-01-02T03:04:05Z"), "the session token holds a space"},
    {"<html>", "without keys"},
};

START_TEST(a_grant_of_sts_is_read_or_refused)
{
    time_t expires_at_s = 0;
    struct reply reply = {200, .body = bytes_of(grants[_i].reply)};
    ck_assert(sts_read_reply(&reply, &profile, &expires_at_s, &error) == !grants[_i].error);
    if (grants[_i].error)
        assert_says(error.text, grants[_i].error);
    else
        ck_assert_int_eq(expires_at_s, 1767323045);
}
END_TEST

static const struct {
    int status;
    enum verdict_kind kind;
    const char *body, *region, *reason;
} refusals[] = {
    {404, VERDICT_FAILED, ERROR("NoSuchBucket", ""), "", "the bucket audit does not exist"},
    {404, VERDICT_FAILED, ERROR("NoSuchKey", ""), "", "check s3.endpoint"},
    {403, VERDICT_FAILED, ERROR("AccessDenied", ""), "", "from the test need s3:PutObject"},
    {301, VERDICT_FAILED, ERROR("PermanentRedirect", ""), "eu-west-1", "is in eu-west-1, not in"},
    {400, VERDICT_FAILED, ERROR("AuthorizationHeaderMalformed", "<Region>x-1</Region>"), "",
     "is in x-1"},
    {301, VERDICT_FAILED, ERROR("PermanentRedirect", ""), "hunter2\x1b[2J", "check s3.region"},
    {403, VERDICT_FAILED, ERROR("RequestTimeTooSkewed", ""), "", "clocks"},
    {400, VERDICT_FAILED, ERROR("ExpiredToken", ""), "", "has expired"},
    {409, VERDICT_FAILED, ERROR("ConditionalRequestConflict", ""), "", "another upload"},
    {400, VERDICT_FAILED, ERROR("KMS.DisabledException", ""), "",
     "HTTP 400 KMS.DisabledException:"},
    {400, VERDICT_FAILED, ERROR("hunter2", ""), "", "HTTP 400: the server refused"},
    {412, VERDICT_FAILED, "<html>", "", "HTTP 412: "},
    {500, VERDICT_FAILED, ERROR("PreconditionFailed", ""), "", "HTTP 500"},
    {503, VERDICT_FAILED, "", "", "HTTP 503: the server failed"},
    {503, VERDICT_THROTTLED, ERROR("SlowDown", ""), "", "lower rate"},
    {429, VERDICT_THROTTLED, "", "", "lower rate"},
    {400, VERDICT_TOO_LARGE, ERROR("EntityTooLarge", ""), "", "larger than"},
    {413, VERDICT_TOO_LARGE, "<html>", "", "larger than"},
    {200, VERDICT_FAILED, "", "", "not a reply of S3"},
};

static void start_put(void)
{
    const struct stream_config *stream = load(BUCKET(""));
    s3_request_put(&request, &location, (struct object_put){"k", .content_type = "text/plain"});
    sign(stream);
}

START_TEST(a_refused_upload_gets_its_verdict)
{
    struct object_reply reply;
    start_put();
    answer(refusals[_i].status, refusals[_i].body, "", refusals[_i].region, &reply);
    ck_assert_int_eq(reply.outcome, OBJECT_FAILED);
    ck_assert_int_eq(reply.verdict.kind, refusals[_i].kind);
    assert_says(reply.verdict.reason.text, refusals[_i].reason);
}
END_TEST

START_TEST(only_s3_can_say_that_an_object_is_stored)
{
    struct object_reply reply;
    start_put();
    answer(200, "", "\"1\"", "", &reply);
    ck_assert_int_eq(reply.outcome, OBJECT_DONE);
    answer(200, "<html>Log in</html>", "\"1\"", "", &reply);
    ck_assert_int_eq(reply.outcome, OBJECT_FAILED);
    answer(412, ERROR("PreconditionFailed", ""), "", "", &reply);
    ck_assert_int_eq(reply.outcome, OBJECT_EXISTS);
}
END_TEST

START_TEST(a_download_is_whole_missing_or_too_big)
{
    struct object_reply reply;
    load(BUCKET(""));
    s3_request_get(&request, &location, "k", 3);
    answer(200, "abc", "", "", &reply);
    ck_assert(reply.outcome == OBJECT_DONE && bytes_equal(reply.body, BYTES("abc")));
    answer(200, "abcd", "", "", &reply);
    ck_assert_int_eq(reply.outcome, OBJECT_TOO_BIG);
    answer(404, ERROR("NoSuchKey", ""), "", "", &reply);
    ck_assert_int_eq(reply.outcome, OBJECT_MISSING);
    answer(404, ERROR("NoSuchBucket", ""), "", "", &reply);
    ck_assert_int_eq(reply.outcome, OBJECT_FAILED);
    struct response cut = {.reply = {200, BYTES("ab"), true}, .failure = "network"};
    s3_request_read(&request, &location, "", &cut, &reply);
    ck_assert_int_eq(reply.outcome, OBJECT_FAILED);
}
END_TEST

START_TEST(a_listing_is_decoded_and_goes_on_past_a_page_of_folders)
{
    struct object_reply reply;
    const struct stream_config *stream = load(BUCKET(""));
    s3_request_list(&request, &location, (struct object_range){"2", "20", 5000});
    assert_says(sign(stream).url, ".com/?encoding-type=url&list-type=2&max-keys=1000&"
                                  "prefix=logs%2F2&start-after=logs%2F20");
    ck_assert_int_eq(
        answer(200,
               LISTING("true", "<Contents><Key>logs/2026/</Key><Size>0</Size></Contents>"
                               "<NextContinuationToken>a=</NextContinuationToken>"),
               "", "", &reply),
        S3_SEND_AGAIN);
    assert_says(sign(stream).url, "/?continuation-token=a%3D&encoding-type=");
    answer(
        200,
        LISTING("true", KEY("logs/21+%2B%0A") KEY("logs/22/") "<EncodingType>url</EncodingType>"),
        "", "", &reply);
    ck_assert(reply.outcome == OBJECT_DONE && reply.key_count == 2 && reply.has_more);
    ck_assert_str_eq(reply.keys[0], "21 +\n");
    ck_assert_str_eq(reply.keys[1], "22/");
}
END_TEST

static const struct {
    const char *body, *reason;
} bad_listings[] = {
    {"<html></html>", "not a listing"},
    {"<ListBucketResult><IsTruncated>false</IsTruncated>" KEY("logs/21"), "not a listing"},
    {"<!DOCTYPE a [<!ENTITY b \"c\">]>" LISTING("false", ""), "not a listing"},
    {LISTING("false", KEY("logs/22") KEY("logs/21")), "out of order"},
    {LISTING("false", KEY("logs/20")), "out of order"},
    {LISTING("false", KEY("x")), "not asked for"},
    {LISTING("false", KEY("logs/21%00") "<EncodingType>url</EncodingType>"), "NUL"},
    {LISTING("true", ""), "cut short"},
};

START_TEST(a_bad_listing_fails)
{
    struct object_reply reply;
    load(BUCKET(""));
    s3_request_list(&request, &location, (struct object_range){"2", "20", 10});
    answer(200, bad_listings[_i].body, "", "", &reply);
    ck_assert_int_eq(reply.outcome, OBJECT_FAILED);
    assert_says(reply.verdict.reason.text, bad_listings[_i].reason);
}
END_TEST

static void count_element(void *count, const char *path, const char *text)
{
    (void)path, (void)text;
    ++*(int *)count;
}

START_TEST(deep_xml_is_refused)
{
    struct buf document = {0};
    for (int i = 0; i < 2 * XML_MAX_PATH_BYTES; i++)
        buf_add_text(&document, i < XML_MAX_PATH_BYTES ? "<a>" : "</a>");
    int count = 0;
    ck_assert(!xml_read(buf_bytes(&document), count_element, &count));
    ck_assert_int_eq(count, 0);
    buf_free(&document);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("s3");
    tcase_add_checked_fixture(tests, clear_variables, free_all);
    tcase_add_test(tests, a_signature_matches_its_vector);
    tcase_add_loop_test(tests, settings_give_the_url, 0, COUNT_OF(places));
    tcase_add_test(tests, variables_fill_in_what_the_file_leaves_open);
    tcase_add_loop_test(tests, a_mistake_in_the_file_is_named, 0, COUNT_OF(mistakes));
    tcase_add_loop_test(tests, the_streams_auth_comes_before_the_environment, 0,
                        COUNT_OF(own_sources));
    tcase_add_test(tests, the_environments_sources_have_their_order);
    tcase_add_test(tests, an_endpoint_gets_nothing_of_the_relays);
    tcase_add_loop_test(tests, a_credentials_file_may_be_saved_in_any_way, 0, COUNT_OF(spellings));
    tcase_add_loop_test(tests, a_bad_credentials_file_is_explained, 0, COUNT_OF(bad_files));
    tcase_add_loop_test(tests, a_grant_of_sts_is_read_or_refused, 0, COUNT_OF(grants));
    tcase_add_loop_test(tests, a_refused_upload_gets_its_verdict, 0, COUNT_OF(refusals));
    tcase_add_test(tests, only_s3_can_say_that_an_object_is_stored);
    tcase_add_test(tests, a_download_is_whole_missing_or_too_big);
    tcase_add_test(tests, a_listing_is_decoded_and_goes_on_past_a_page_of_folders);
    tcase_add_loop_test(tests, a_bad_listing_fails, 0, COUNT_OF(bad_listings));
    tcase_add_test(tests, deep_xml_is_refused);
    Suite *suite = suite_create("s3");
    suite_add_tcase(suite, tests);
    return suite;
}
