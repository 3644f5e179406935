/* What a bad file is told. Wherever a case holds a secret it is "hunter2", which must not show. */
#include <stdlib.h>

#include "base/mem.h"
#include "config/limits.h"
#include "config/load.h"
#include "output/output.h"
#include "runner.h"

/* `keys` start at line 4, column 5. */
#define STREAM(keys) "streams:\n  s:\n    url: https://example.com/\n    " keys "\n"
#define TYPE(keys) "endpoints:\n  types:\n   t:\n    " keys "\n"
#define WEBHOOK(keys) STREAM("format: webhook\n    webhook: {" keys "}")
#define ENDPOINTS(keys) "endpoints:\n  types: {}\n  " keys "\n"
#define DATABASE(url) "database: {url: '" url "'}"
#define URL(url) "streams:\n  s:\n    url: " url "\n"

static const struct {
    const char *text, *place, *message;
} mistakes[] = {
    /* endpoints */
    {"endpoints: {max_per_tenant: 5}", "1:1", "endpoints has no types"},
    {"endpoints: {types: [webhook]}", "1:20", "must be a mapping from each type's name"},
    {"endpoints: {types: {format: webhook}}", "1:21", "where a type's name should"},
    {"endpoints: {types: {'ep:a': {}}}", "1:21", "the type name \"ep:a\" must be"},
    {"endpoints:\n  types:\n    t:\n    filter: {}", "3:5", "types.t has nothing under it"},
    {"endpoints: {webhook: {}}", "1:13", "an endpoint type belongs under endpoints.types"},
    {ENDPOINTS("allow_networks: [10.1.2.3/16]"), "3:20", "bits set beyond its prefix length"},
    {ENDPOINTS("deny_networks: [example.com]"), "3:19", "must be a network such as"},
    {ENDPOINTS("deny_networks: ['']"), "3:19", "must not be empty"},
    {ENDPOINTS("deny_networks: 10.0.0.0/8"), "3:18", "must be a list"},
    {ENDPOINTS("secret_key: hunter2"), "3:15", "at least 32 bytes"},
    {ENDPOINTS("secret_key: ['', hunter2-hunter2-hunter2-hunter2-]"), "3:16", "is empty"},
    {ENDPOINTS("max_per_tenant: 0"), "3:19", "from 1 to"},
    {TYPE("url: https://hunter2/"), "4:5", "types.t.url cannot be set, since each endpoint"},
    {TYPE("auth: {type: bearer, token: hunter2}"), "4:26", "auth.token cannot be set"},
    {TYPE("auth: {type: hmac, secret: hunter2}"), "4:24", "auth.secret cannot be set"},
    {TYPE("auth: {type: basic, username: u}"), "4:25", "auth.username cannot be set"},
    {TYPE("auth: {type: basic, password: hunter2}"), "4:25", "auth.password cannot be set"},
    {TYPE("auth: {type: oauth2, client_id: i}"), "4:26", "auth.client_id cannot be set"},
    {TYPE("auth: {type: oauth2, client_secret: hunter2}"), "4:26", "client_secret cannot be set"},
    {TYPE("auth: {type: oauth2, token_url: ''}"), "4:37", "token_url is empty"},
    {TYPE("auth: {type: bearer, scope: a}"), "4:26", "is not for type bearer"},
    {TYPE("http: {proxy: 'http://u:hunter2@p'}"), "4:12", "proxy_guards: true"},
    {TYPE("http: {proxy: 'socks5://p'}\n    proxy_guards: true"), "4:12", "use socks5h://"},
    {TYPE("schemes: []"), "4:14", "would admit no URL"},
    {TYPE("schemes:"), "4:5", "give it a list"},
    {TYPE("schemes: [file]"), "4:15", "must be https"},
    {TYPE("row_settings: [index]"), "4:20", "cannot hold \"index\"; with this format and auth"},
    {TYPE("row_settings: [proxy]"), "4:20", "a row can set compression"},
    {TYPE("row_settings: [verify]"), "4:20", "cannot hold \"verify\""},
    {TYPE("row_settings: [ca_file]"), "4:20", "cannot hold \"ca_file\""},
    {TYPE("disable_after: forever"), "4:20", "must be \"never\" or a duration"},
    {STREAM("schemes: [https]"), "4:5", "belongs under endpoints.types.NAME"},
    {STREAM("filter: {tenants: []}"), "4:23", "would admit nothing"},
    {"defaults: {keep_dead: 1d}", "1:12", "belongs under endpoints.types.NAME"},

    /* conditions and templates */
    {STREAM("filter: {match: [a]}"), "4:21", "filter.match must be a mapping"},
    {STREAM("filter: {match: {amount: 1}}"), "4:22", "as in payload.amount"},
    {STREAM("filter: {match: {id: {gte: 1_000}}}"), "4:22", "gte must be a number"},
    {STREAM("filter: {match: {id: }}"), "4:26", "has no value"},
    {STREAM("template:\n      a: {{id}}"), "5:11", "quote a value that starts with {"},
    {STREAM("template:\n      a: {{id}} b"), "5:11", "quote a value that starts with {"},
    {STREAM("template: {a: b {{id}}}"), "4:21", "a placeholder needs quotes"},
    {STREAM("template:\n      a: 1\n      b: '{{acton}}'"), "6:10", "did you mean action"},
    {STREAM("template: '{{id}'"), "4:15", "template has {{ without }}"},
    {STREAM("template: '{{}}'"), "4:15", "must be a path alone"},
    {STREAM("template: '{{payload.a | upper}}'"), "4:15", "no filters"},
    {STREAM("template: '{{payload.*}}'"), "4:15", "must name one value"},
    {STREAM("template: {'{{id}}': 1}"), "4:16", "only in a value"},
    {STREAM("template: [1]\n    format: cef"), "4:5", "is not for format cef"},
    {"defaults: {template: [1]}\n" STREAM("format: otlp"), "5:5", "template: null"},
    {"defaults: {webhook: {path: '/{{nothing}}'}}", "1:28", "wrong placeholder"},
    {STREAM("webhook: {path: /a}"), "4:5", "is not for format ndjson"},
    {WEBHOOK("method: GET"), "5:23", "must be POST, PUT, PATCH or DELETE"},
    {WEBHOOK("path: '{{id}}'"), "5:21", "webhook.path must start with / or ?"},
    {WEBHOOK("path: '/a b'"), "5:21", "percent-encode it"},
    {WEBHOOK("path: '/a/../b'"), "5:21", "the segment . or .."},
    {WEBHOOK("path: '/%{{id}}'"), "5:21", "two hex digits"},
    {WEBHOOK("headers: {Host: '{{id}}'}"), "5:25", "cannot set Host"},
    {WEBHOOK("headers: {Authorization: hunter2}"), "5:25", "belongs in auth"},
    {WEBHOOK("headers: {Webhook-Id: a}"), "5:25", "identifies or signs"},
    {WEBHOOK("headers: {A: \"a\\nb\"}"), "5:28", "webhook.headers.A must be one line"},
    {WEBHOOK("headers: {A: a}") "    http: {headers: {a: b}}", "5:25", "http.headers sets it too"},
    {TYPE("format: webhook\n    row_settings: [path]"), "5:20", "cannot hold \"path\""},

    /* YAML */
    {"log:\n\tlevel: info", "2:1", "spaces, not tabs"},
    {STREAM("filter: {allow: [*.created]}"), "4:23", "starts with * needs quotes"},
    {STREAM("redact_key: *hunter2"), "4:17", "starts with * needs quotes"},
    {STREAM("redact_key: !hunter2 x"), "4:17", "starts with ! needs quotes"},
    {STREAM("redact_key: &hunter2"), "4:17", "starts with & needs quotes"},
    {STREAM("redact_key: @hunter2"), "4:17", "needs quotes"},
    {STREAM("filter: {allow: [${X}]}"), "4:23", "a reference needs quotes"},
    {STREAM("auth: {type: bearer, token: ${X}}"), "4:34", "a reference needs quotes"},
    {STREAM("redact_key: {{hunter2}}"), "4:18", "{{template}}"},
    {STREAM("redact_key: \"hunter2\\0\""), "4:17", "cannot hold a NUL"},
    {STREAM("redact: {\"payload.a\\.b\": mask}"), "4:24", "use single quotes"},
    {STREAM("redact_key: 'hunter2\n\n"), "4:17", "closing quote"},
    {STREAM("redact_key:hunter2\n    enabled: true"), "4:5", "a colon and a space"},
    {STREAM(" enabled: true"), "4:13", "indentation"},
    {"admin:\n  listen: [::1]:80", "2:12", "IPv6 address needs quotes"},
    {STREAM("url: https://b/"), "4:5", "\"url\" is repeated; remove it here or on line 3"},
    {"log: {}\n---\nadmin: {}", "3:1", "a second YAML document"},
    {"x-a: &a [*a]", "1:10", "no &anchor that ends above it"},
    {"<<: 1", "1:5", "<< merges only mappings"},
    {"<<: {}\n<<: {}", "2:1", "<<: [*first, *second]"},
    {"log: {}\n# caf\xe9 au lait", "2:7", "UTF-8"},
    {"```yaml\nlog: {}\n```", "1:1", "remove the lines of ```"},
    {"log:\n  level:\xc2\xa0info", "2:3", "line 2 holds a no-break space"},
    {"log:\n  level:\xc2\xa0info\n  format: text", "3:9", "line 2 holds a no-break space"},
    {"", "1:1", "the file is empty"},
    {"---\n# nothing\n", "1:1", "the file is empty"},
    {"- a", "1:1", "the file must be a mapping"},

    /* Keys */
    {"databse: {}", "1:1", "unknown key \"databse\"; did you mean \"database\"?"},
    {"Streams: {}", "1:1", "did you mean \"streams\"?"},
    {"database: {poll: 1s}", "1:12", "did you mean \"poll_interval\"?"},
    {"retry: {}", "1:1", "\"retry\" belongs under streams.NAME"},
    {STREAM("batch: {max-records: 1}"), "4:13", "in streams.s.batch; did you mean \"max_records\""},
    {STREAM("max_records: 1"), "4:5", "\"max_records\" belongs under streams.s.batch"},
    {STREAM("http.tls.verify: no"), "4:5", "\"verify\" belongs under streams.s.http.tls"},
    {STREAM("retention: {}"), "4:5", "belongs at the top of the file"},
    {STREAM("retry: {zzz: 1}"), "4:13", "the keys here are max_attempts, base, max, max_refusals"},
    {STREAM("\xc2\xa0rate_limit: 1"), "4:5", "\"\\u00a0rate_limit\""},
    {STREAM("auth: {type: bearer, token:hunter2}"), "4:26", "a colon needs a space"},
    {STREAM("auth: {type: basic, password: a,hunter2}"), "4:37", "a comma needs quotes"},
    {STREAM("webhook: {body: payload}"), "4:5", "is not for format ndjson"},
    {STREAM("webhook: {bdoy: payload}"), "4:15", "did you mean \"body\"?"},
    {"defaults: {webhook: {body: x}}", "1:28", "defaults.webhook.body must be envelope or payload"},
    {"streams:\n  url: https://hunter2/", "2:3", "where a stream's name should"},
    {"streams:\n  - url: x", "2:3", "streams must be a mapping"},
    {"streams: {a b: {}}", "1:11", "1 to 63 letters"},
    {"streams:\n  s: {}", "2:3", "streams.s.url is missing"},
    {"defaults: {redact: {message: mask}}\n" STREAM("redact:"), "5:5", "write null to cancel"},

    /* Values */
    {STREAM("enabled: flase"), "4:14", "streams.s.enabled must be true or false"},
    {STREAM("format:"), "4:5", "streams.s.format has no value"},
    {STREAM("redact_key: #hunter2"), "4:5", "in quotes if it starts with #"},
    {STREAM("format: \xef\xbd\x8ason"), "4:13", "in plain ASCII letters"},
    {STREAM("format: njdson"), "4:13", "did you mean \"ndjson\"?"},
    {STREAM("batch: {max_records: 10s}"), "4:26", "a whole number from 1 to 10000"},
    {STREAM("batch: {max_records: 10001}"), "4:26", "from 1 to 10000"},
    {STREAM("batch: {max_records: 1.5}"), "4:26", "a whole number"},
    {STREAM("batch: {max_bytes: 99999999999999999999999GB}"), "4:24", "a size from 64"},
    {STREAM("batch: 5"), "4:12", "must be a mapping"},
    {STREAM("rate_limit: -1"), "4:17", "0 (off) or a number"},
    {STREAM("http: {timeout: 0}"), "4:21", "a duration from 1ms"},
    {"database: {lease: forever}", "1:19", "database.lease must be a duration from 1s to 1d"},
    {"retention: {events: 3M}", "1:21", "m (minutes)"},
    {"database: {schema: 'a\"b'}", "1:20", "1 to 63 letters"},
    {"database: {schema: ''}", "1:20", "must not be empty"},
    {"admin: {listen: 9464}", "1:17", "such as 127.0.0.1:9464"},
    {"admin: {listen: 'example.com:80'}", "1:17", "an IP address or localhost"},
    {"admin: {listen: ':65536'}", "1:17", "and a port"},
    {STREAM("filter: {allow: []}"), "4:21", "would admit nothing"},
    {STREAM("filter:\n      allow:"), "5:7", "filter.allow is empty"},
    {STREAM("filter: {allow: a b}"), "4:21", "must be a list"},
    {STREAM("filter: {deny: ['']}"), "4:21", "must not be empty"},
    {STREAM("keep:"), "4:5", "keep is empty"},
    {STREAM("keep: [card]"), "4:12", "payload.card"},
    {STREAM("redact: {id: mask}"), "4:14", "cannot be redacted"},
    {STREAM("redact: {message: remove}"), "4:23", "redact.message must be hash, mask or drop"},
    {STREAM("redact: {payload: {card: mask}}"), "4:14", "a whole path as one key"},
    {STREAM("redact: {message: }"), "4:14", "must be mask, hash or drop"},

    /* URLs */
    {URL("example.com/hunter2"), "3:10", "must start with https://, http://"},
    {URL("ftp://h/hunter2"), "3:10", "must start with https://, http://"},
    {URL("https:///hunter2"), "3:10", "has no host"},
    {URL("https://a:hunter2/"), "3:10", "not a valid URL"},
    {URL("https://a/ hunter2"), "3:10", "a space"},
    {URL("''"), "3:10", "url is empty"},
    {STREAM("http: {proxy: 'u:hunter2@p:1'}"), "4:19", "must start with http://"},
    {DATABASE("postgresql+asyncpg://u:hunter2@h/d"), "1:17",
     "starts with postgresql+asyncpg://, which libpq does not know; write postgresql://"},
    {DATABASE("ecto://u:hunter2@h/d?ssl=true"), "1:17", "starts with ecto://"},
    {DATABASE("jdbc:postgresql://h/d?password=hunter2"), "1:17", "starts with jdbc:, which"},
    {DATABASE("\"postgres://u:hunter2@h/d\""), "1:17", "has something before postgresql://"},
    {DATABASE("DATABASE_URL=postgres://u:hunter2@h/d"), "1:17", "has something before"},
    {DATABASE("Host=h;Password=hunter2"), "1:17", "has semicolons"},
    {DATABASE("host=h;password=hunter2"), "1:17", "has semicolons"},
    {DATABASE("u:hunter2@h/d"), "1:17", "must be a URI such as"},
    {DATABASE("$DATABASE_URL"), "1:17", "it has the form $NAME"},
    {DATABASE("postgres://u:hunter2@[::1/d"), "1:17", "IPv6"},
    {DATABASE("postgres://u:1/hunter2@h/d"), "1:17", "/ as %2F"},
    {"database: {url: 'postgresql://u:hunter2%@h/d'}", "1:17", "percent-encoded"},
    {"database: {url: 'postgresql://u:a@hunter2@h/d'}", "1:17", "write @ as %40"},
    {"database: {url: 'postgresql://u:hunter2/a@h/d'}", "1:17", "/ as %2F"},
    {DATABASE("postgres://u:a?hunter2=@h/d?schema=public&sslmode=require&pgbouncer=true&pool=5"),
     "1:17",
     "remove \"schema\" (database.schema names outboxd's own schema), \"pgbouncer\" (behind a "
     "pooler, set database.listen_url), \"pool\""},
    {DATABASE("postgres://h/d?password=a&hunter2=b"), "1:17", "has a parameter after the ?"},
    {DATABASE("postgres://u:1/a?hunter2=b@h/d"), "1:17", "has a parameter after the ?"},

    /* Headers and credentials */
    {STREAM("http: {headers: {A: \"hunter2\\r\\nB: c\"}}"), "4:25", "one line of text"},
    {STREAM("http: {headers: {'A: hunter2': b}}"), "4:22", "a header's name"},
    {STREAM("http: {headers: {A: a,hunter2}}"), "4:27", "has no value"},
    {STREAM("http: {headers: {A: ' '}}"), "4:25", "is empty"},
    {STREAM("http: {headers: {content-length: 1}}"), "4:22", "cannot set Content-Length"},
    {STREAM("http: {headers: {A: a,\n      a: b}}"), "5:7", "repeats line 4"},
    {STREAM("auth: {type: bearer, token: t}\n    http: {headers: {authorization: hunter2}}"), "4:5",
     "both set Authorization"},
    {STREAM("auth: hunter2"), "4:11", "must be a mapping"},
    {STREAM("auth: {token: hunter2}"), "4:12", "set type to bearer or splunk or api_key"},
    {STREAM("auth: {type: bearer}"), "4:5", "auth.token is missing; type bearer needs it"},
    {STREAM("auth: {type: bearer, token: '${EMPTY}'}"), "4:33", "auth.token is empty"},
    {STREAM("auth: {type: bearer, token: Bearer hunter2}"), "4:33", "the token alone"},
    {STREAM("auth: {type: bearer, token: \xe2\x80\x9chunter2}"), "4:33", "a curly quote"},
    {STREAM("auth: {type: basic, username: 'u:hunter2'}"), "4:35", "cannot hold a colon"},
    {STREAM("auth: {type: hmac, secret: [hunter2, b]}"), "4:32", "must be one secret"},
    {STREAM("auth: {type: hmac, secret: []}"), "4:32", "auth.secret is empty"},
    {STREAM("auth: {type: hmac, secret: s, header_prefix: 'X: '}"), "4:50", "a header's name"},
    {STREAM("auth: {type: standard_webhooks, secret: ['whsec_hunter2!']}"), "4:46", "base64"},
    {STREAM("http: {tls: {ca_file: /no/such}}"), "4:27", "cannot read /no/such: No such file"},
    {STREAM("http: {tls: {ca_file: /}}"), "4:27", "Is a directory"},
    {STREAM("http: {tls: {key_file: /dev/null}}"), "4:18", "needs the cert_file"},

    /* References */
    {STREAM("redact_key: ${UNSET}"), "4:17", "the environment variable UNSET is not set"},
    {STREAM("redact_key: a${hunter2"), "4:17", "write $$ for a dollar sign"},
    {STREAM("redact_key: ${A:-hunter2}"), "4:17", "with no default"},
    {STREAM("redact_key: ${credential:../x}"), "4:17", "a reference must be"},
    {STREAM("redact_key: ${credential:x}"), "4:17", "LoadCredential="},
    {STREAM("redact_key: ${file:/dev/zero}"), "4:17", "larger than the limit of 64 KiB"},
    {STREAM("enabled: ${SECRET}"), "4:14", "with its reference filled in, must be true or false"},
    {STREAM("keep: ['${SECRET}']"), "4:12", "what its reference holds"},
    {STREAM("http: {tls: {ca_file: '${SECRET}'}}"), "4:27", "cannot read ${SECRET}"},
};

static void expect_refusal(struct bytes text, const char *place, const char *message)
{
    struct error error;
    ck_assert_msg(!config_parse("f", text, output_kinds, CONFIG_NEEDS_EVERYTHING, &error),
                  "not refused: %s", message);
    char *start = mem_printf("f:%s", place);
    ck_assert_msg(strncmp(error.text, start, strlen(start)) == 0 && strstr(error.text, message),
                  "expected %s and <%s>, got <%s>", place, message, error.text);
    ck_assert_msg(!strstr(error.text, "hunter2"), "shows the secret: %s", error.text);
    free(start);
}

START_TEST(a_mistake_gets_its_place_and_cause)
{
    setenv("SECRET", "hunter2", 1);
    setenv("EMPTY", "", 1);
    unsetenv("UNSET");
    unsetenv("CREDENTIALS_DIRECTORY");
    char *place = mem_printf("%s: ", mistakes[_i].place);
    expect_refusal(bytes_of(mistakes[_i].text), place, mistakes[_i].message);
    free(place);
}
END_TEST

/* `head`, then `count` times `before`, a number and `after`, then `tail`. */
static const struct {
    const char *head, *before, *after;
    int count;
    const char *tail, *message;
} excesses[] = {
    {"x-a: ", "[", ",", 30000, "", "nested deeper than the limit of 32"},
    {"x-a: ", "", "-", 20000, "", "longer than the limit of 64 KiB"},
    {"streams:\n", "  s", ": {}\n", CONFIG_MAX_STREAMS + 1, "", "the limit is 1000"},
    {"defaults: {filter: {deny: [", "", ",", CONFIG_MAX_ITEMS + 1, "]}}", "the limit is 1000"},
    {"x-a: &a [1,1,1,1,1,1,1,1,1,1]\nx-b: &b [*a,*a,*a,*a,*a,*a,*a,*a,*a,*a]\n", "x-",
     ": &b [*b,*b,*b,*b,*b,*b,*b,*b,*b,*b]\n", 9, "", "counting each alias as a copy"},
    {"endpoints:\n  types:\n", "    t", ": {}\n", 101, "", "101 endpoint types; the limit is 100"},
    {"defaults: {redact_key: '", "${BIG}", "", 3, "'}", "filled in, it is longer"},
    {"x-a: &a '${BIG}'\ndefaults: {url: 'http://a/', filter: {deny: [*a,*a,*a,*a]}}\nstreams:\n",
     "  s", ": {}\n", 1000, "", "exceeds the limit of 500000 values or 64 MiB"},
};

START_TEST(an_excess_is_refused)
{
    static char big[30000];
    setenv("BIG", memset(big, 'x', sizeof big - 1), 1);
    struct buf text = {0};
    buf_add_text(&text, excesses[_i].head);
    for (int n = 0; n < excesses[_i].count; n++)
        buf_printf(&text, "%s%d%s", excesses[_i].before, n, excesses[_i].after);
    buf_add_text(&text, excesses[_i].tail);
    expect_refusal(buf_bytes(&text), "", excesses[_i].message);
    buf_free(&text);
}
END_TEST

/* Under the sanitizers, this is a search for crashes and leaks on the ways out. */
START_TEST(a_damaged_file_loads_or_is_refused_with_a_place)
{
    static const char sample[] =
        "x-a: &a {ordered: true, keep: [payload.a]}\n"
        "defaults:\n  redact: {message: hash}\n  http:\n    headers: {A: '$$b'}\n"
        "streams:\n  s:\n    <<: *a\n    url: http://a/\n    filter:\n      deny:\n        - x\n"
        "    auth: {type: hmac, secret: [k]}\n    redact: {message: null}\n"
        "endpoints:\n  allow_networks: [10.0.0.0/8]\n"
        "  types:\n    t: {format: gelf, row_settings: [host], auth: {type: basic}}\n";
    static const char damage[] = "\n\t :-,[]{}&*!|>'\"#$~?<a0\xff";
    unsigned seed = 1;
    int refused = 0;
    for (int round = 0; round < 1500; round++) {
        char text[sizeof sample];
        memcpy(text, sample, sizeof sample);
        for (int hits = 1 + round % 3; hits > 0; hits--)
            text[rand_r(&seed) % (sizeof text - 1)] = damage[rand_r(&seed) % sizeof damage];

        struct error error;
        struct config *config = config_parse("f", (struct bytes){text, sizeof text - 1},
                                             output_kinds, CONFIG_NEEDS_EVERYTHING, &error);
        ck_assert_msg(config || (error.text[0] == 'f' && strchr("123456789", error.text[2])),
                      "round %d: %s", round, error.text);
        refused += !config;
        config_release(config);
    }
    ck_assert(refused > 0 && refused < 1500);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("config errors");
    TCase *tests = tcase_create("refusals");
    tcase_set_timeout(tests, 120);
    tcase_add_loop_test(tests, a_mistake_gets_its_place_and_cause, 0, COUNT_OF(mistakes));
    tcase_add_loop_test(tests, an_excess_is_refused, 0, COUNT_OF(excesses));
    tcase_add_test(tests, a_damaged_file_loads_or_is_refused_with_a_place);
    suite_add_tcase(suite, tests);
    return suite;
}
