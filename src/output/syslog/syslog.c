/* Syslog over TCP and TLS (RFC 5424, 5425 and 6587), and over RELP. */
#include "base/mem.h"
#include "output/messages.h"
#include "output/syslog/message.h"
#include "output/syslog/relp.h"
#include "output/syslog/session.h"

/* RFC 5424's limits */
#define MAX_HOSTNAME_SIZE 255
#define MAX_APP_NAME_SIZE 48

#define QUOTED(number) #number
#define FIELD_RULE(max_size)                                                   \
    {                                                                          \
        .pattern = "^[!-~]{1," QUOTED(max_size) "}$",                          \
        .wanted = "1 to " QUOTED(max_size) " ASCII characters, without spaces" \
    }

static const struct row_rule hostname_rule = FIELD_RULE(MAX_HOSTNAME_SIZE);
static const struct row_rule app_name_rule = FIELD_RULE(MAX_APP_NAME_SIZE);
static const struct row_rule url_rule = {.pattern = "^[^/]+//[^/?#@~]*[^/?#@~:]/?$",
                                         .wanted = "only a host and a port after the //"};

static bool check_hostname(const char *text, struct error *error)
{
    return syslog_is_field(bytes_of(text), MAX_HOSTNAME_SIZE) ||
           error_set(error, "must be %s", hostname_rule.wanted);
}

static bool check_app_name(const char *text, struct error *error)
{
    return syslog_is_field(bytes_of(text), MAX_APP_NAME_SIZE) ||
           error_set(error, "must be %s", app_name_rule.wanted);
}

// clang-format off
static const char *const facilities[2 * SYSLOG_FACILITIES + 1] = {
    "0", "1", "2", "3", "4", "5", "6", "7", "8", "9", "10", "11", "12", "13", "14", "15",
    "16", "17", "18", "19", "20", "21", "22", "23",
    "kern", "user", "mail", "daemon", "auth", "syslog", "lpr", "news", "uucp", "cron", "authpriv",
    "ftp", "ntp", "audit", "alert", "clock",
    "local0", "local1", "local2", "local3", "local4", "local5", "local6", "local7",
};

#define FIELD(field) .offset = offsetof(struct syslog_settings, field)
#define FOR_ROWS .row_may_set = true

static const struct key keys[] = {
    {"facility", KEY_CHOICE, FIELD(facility), "13", .choices = facilities, FOR_ROWS},
    {"hostname", KEY_TEXT, FIELD(hostname), "outboxd", .check = check_hostname, FOR_ROWS,
        .row_rule = &hostname_rule},
    {"app_name", KEY_TEXT, FIELD(app_name), "outboxd", .check = check_app_name, FOR_ROWS,
        .row_rule = &app_name_rule},
    {"framing", KEY_CHOICE, FIELD(framing), "octet", WORDS("octet", "lf"), FOR_ROWS},
    {"max_message_bytes", KEY_SIZE, FIELD(max_message_bytes), "8000", "480", "128MiB"},
    {"confirm_after", KEY_DURATION, FIELD(confirm_after_ms), "100ms", "0s", "10s"},
};
// clang-format on

static bool check_url(const char *text, struct error *error)
{
    struct syslog_url url;
    return syslog_url_parse(text, &url, error);
}

static struct syslog_url url_of(const struct stream_config *stream)
{
    struct syslog_url url;
    struct error unused;
    (void)syslog_url_parse(stream->url.exposed, &url, &unused);
    return url;
}

static const char *review(const struct stream_config *stream, struct error *warning)
{
    const struct syslog_settings *settings = stream->output_settings;
    struct syslog_url url = url_of(stream);
    if (!url.has_tls && messages_warn_of_tls(stream, url.is_relp ? "relp" : "syslog", warning))
        return "url";
    if (settings->max_message_bytes > stream->policy.max_bytes) {
        error_set(warning, "is above batch.max_bytes, which limits a message too; raise that");
        return "syslog.max_message_bytes";
    }
    return NULL;
}

static char *describe(const struct stream_config *stream)
{
    struct syslog_url url = url_of(stream);
    return mem_printf("%s%s", url.scheme, url.peer.name);
}

static struct output_preview preview(const struct stream_config *stream,
                                     const struct framing *framing,
                                     const struct output_record *record, bool show_url)
{
    (void)framing, (void)show_url; /* the URL can hold no secret */
    const struct syslog_settings *settings = stream->output_settings;
    struct output_preview shown = {.method = "SEND", .url = describe(stream)};
    if (url_of(stream).is_relp)
        relp_add_message(&shown.body, relp_next_txnr(RELP_OPEN_TXNR), record->data);
    else
        syslog_add_frame(&shown.body, settings->framing, record->data);
    return shown;
}

const struct output_type output_syslog = {
    .kind = {.name = "syslog",
             .schemes = syslog_schemes,
             .keys = keys,
             .key_count = COUNT_OF(keys),
             .settings_size = sizeof(struct syslog_settings),
             .sends_messages = true,
             .message_rules = &syslog_message_rules,
             .max_in_flight = 32, /* each waits for `confirm_after` */
             .unused_keys = (const char *const[]){OUTPUT_HTTP_KEYS, NULL},
             .endpoint_schemes = (const char *const[]){"syslog+tls", NULL},
             .endpoint_url_rule = &url_rule,
             .check_url = check_url,
             .review = review},
    .protocol = "RELP", /* only RELP has a status */
    .open = syslog_session_open,
    .send = syslog_session_send,
    .disconnect = syslog_session_disconnect,
    .close = syslog_session_close,
    .describe = describe,
    .preview = preview,
};
