#include "output/kafka/properties.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/mem.h"
#include "output/kafka/settings.h"
#include "output/kafka/url.h"
#include "output/messages.h"
#include "output/shortage.h"

/* Names and values in these tables are patterns for fnmatch, with FNM_EXTMATCH. */

/*
 * Only what is listed may be set. Each release of the library brings new properties, and among the
 * present ones are some that load code, run a command or deliver to a built-in mock.
 */
static const char *const free_names[] = {
    "allow.auto.create.topics",
    "batch.@(size|num.messages)",
    "broker.address.*",
    "client.@(id|rack|dns.lookup)",
    "compression.*",
    "connections.max.idle.ms",
    "@(linger|queue.buffering.max|sticky.partitioning.linger).ms",
    "message.max.bytes",
    "metadata.max.age.ms",
    "@(reconnect|retry).backoff.*",
    "request.timeout.ms",
    "socket.*",
    "ssl.@(cipher.suites|curves.list|sigalgs.list|crl.location|keystore.*)",
    "topic.metadata.*",
};

static const struct {
    const char *name;
    const char *values; /* NULL: none */
    const char *refusal;
} limited[] = {
    {"?(request.required.)acks", "@(all|-1)",
     "must be all, or an acknowledged event could be lost"},
    {"enable.idempotence", "true", "must be true, or the library's retries could repeat events"},
    {"max.in.flight?(.requests.per.connection)", "[1-5]", "must be 1 to 5, for idempotence"},
    {"partitioner", "@(murmur2|consistent|fnv1a)?(_random)",
     "must keep a key in one partition, as murmur2_random does"},
    {"?(message.send.max.)retries", NULL, "cannot be set: the library retries until timeout"},
    {"@(message|delivery).timeout.ms", NULL, "cannot be set; set the stream's timeout"},
    {"transaction*", NULL, "cannot be set: outboxd uses no Kafka transactions"},
    {"@(bootstrap.servers|metadata.broker.list)", NULL, "cannot be set; list the brokers in url"},
    {"security.protocol", NULL, "cannot be set; it follows from kafka+tls:// and from auth"},
    {"sasl.*", NULL, "cannot be set; set auth with type: sasl"},
    {"?(enable.)ssl.*", NULL, "cannot be set; TLS has its settings under tls"},
};

static bool matches(const char *pattern, const char *text)
{
    return fnmatch(pattern, text, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static bool is_permitted(const char *name, const char *value, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(free_names); i++)
        if (matches(free_names[i], name))
            return true;
    for (size_t i = 0; i < COUNT_OF(limited); i++)
        if (matches(limited[i].name, name))
            return (limited[i].values && matches(limited[i].values, value)) ||
                   error_set(error, "%s", limited[i].refusal);
    return error_set(error, "is not among the properties that may be set; docs/kafka.md has them");
}

/* The library's own message would quote the value. */
static bool set(rd_kafka_conf_t *conf, const char *name, const char *value, struct error *error)
{
    rd_kafka_conf_res_t result = rd_kafka_conf_set(conf, name, value, NULL, 0);
    return result == RD_KAFKA_CONF_OK ||
           error_set(error, "%s librdkafka %s",
                     result == RD_KAFKA_CONF_UNKNOWN ? "is unknown to"
                                                     : "has a value that is refused by",
                     rd_kafka_version_str());
}

bool kafka_property_check(const char *name, const char *value, struct error *error)
{
    if (!is_permitted(name, value, error))
        return false;
    rd_kafka_conf_t *trial = rd_kafka_conf_new();
    bool ok = set(trial, name, value, error);
    rd_kafka_conf_destroy(trial);
    return ok;
}

/* A configuration in the making. The first failure is kept. */
struct draft {
    rd_kafka_conf_t *conf;
    struct error *error;
    bool has_failed;
};

static void put(struct draft *draft, const char *name, const char *value)
{
    if (draft->has_failed || set(draft->conf, name, value, draft->error))
        return;
    draft->has_failed = true;
    error_prefix(draft->error, "the property %s", name);
}

static void put_number(struct draft *draft, const char *name, int64_t number)
{
    char *text = mem_printf("%" PRId64, number);
    put(draft, name, text);
    free(text);
}

static void put_defaults(struct draft *draft, const struct stream_config *stream)
{
    enum {
        ROOM_FOR_KEY_AND_HEADERS = 1000000
    };
    put(draft, "client.id", "outboxd");
    put(draft, "partitioner", "murmur2_random"); /* Java's; the library's own default is CRC32 */
    put(draft, "linger.ms", "1");                /* the relay has batched the events already */
    put(draft, "socket.nagle.disable", "true");
    put(draft, "socket.keepalive.enable", "true");
    /* Time for a broker to create a topic. The usual 30 s would keep the whole batch waiting. */
    put(draft, "topic.metadata.propagation.max.ms", "500");
    /* The relay's own limits come first. Quoting can triple a value. */
    put_number(draft, "message.max.bytes", 3 * stream->policy.max_bytes + ROOM_FOR_KEY_AND_HEADERS);
    put(draft, "queue.buffering.max.messages", "10000000");
}

static void put_tls(struct draft *draft, const struct http_config *http)
{
    put(draft, "enable.ssl.certificate.verification", http->tls.verify ? "true" : "false");
    put(draft, "ssl.endpoint.identification.algorithm", http->tls.verify ? "https" : "none");
    if (http->tls.ca_file[0])
        put(draft, "ssl.ca.location", http->tls.ca_file);
    /* By path: of a certificate in memory, older releases leave out the intermediate ones. */
    if (http->tls.cert_file[0]) {
        put(draft, "ssl.certificate.location", http->tls.cert_file);
        put(draft, "ssl.key.location",
            http->tls.key_file[0] ? http->tls.key_file : http->tls.cert_file);
    }
}

static void put_security(struct draft *draft, const struct stream_config *stream)
{
    static const char *const mechanisms[] = {[SASL_PLAIN] = "PLAIN",
                                             [SASL_SCRAM_SHA_256] = "SCRAM-SHA-256",
                                             [SASL_SCRAM_SHA_512] = "SCRAM-SHA-512"};
    bool has_tls = kafka_url_has_tls(stream->url.exposed);
    if (has_tls)
        put_tls(draft, &stream->http);
    if (stream->auth.type != AUTH_SASL) {
        put(draft, "security.protocol", has_tls ? "ssl" : "plaintext");
        return;
    }
    put(draft, "security.protocol", has_tls ? "sasl_ssl" : "sasl_plaintext");
    put(draft, "sasl.mechanisms", mechanisms[stream->auth.mechanism]);
    put(draft, "sasl.username", stream->auth.username);
    put(draft, "sasl.password", stream->auth.password.exposed);
}

static int open_socket(int family, int type, int protocol, void *unused)
{
    (void)unused;
    return shortage_socket(family, type, protocol);
}

rd_kafka_conf_t *kafka_properties_of(const struct stream_config *stream, struct error *error)
{
    const struct kafka_settings *settings = stream->output_settings;
    struct draft draft = {.conf = rd_kafka_conf_new(), .error = error};
    put_defaults(&draft, stream);
    for (size_t i = 0; i < settings->properties.count; i++)
        put(&draft, settings->properties.items[i].name,
            settings->properties.items[i].value.exposed);

    struct buf brokers = {0};
    buf_add(&brokers, kafka_url_brokers(stream->url.exposed));
    put(&draft, "bootstrap.servers", buf_text(&brokers));
    buf_free(&brokers);
    put(&draft, "enable.idempotence", "true");
    put(&draft, "acks", "all");
    put_number(&draft, "message.timeout.ms", stream->http.timeout_ms);
    put_security(&draft, stream);
    rd_kafka_conf_set_socket_cb(draft.conf, open_socket);
    rd_kafka_conf_set_log_cb(draft.conf, NULL); /* its errors come as events too */
    if (!draft.has_failed)
        return draft.conf;
    rd_kafka_conf_destroy(draft.conf);
    return NULL;
}

void kafka_properties_add_secrets(const struct stream_config *stream, struct secret_set *secrets)
{
    const struct kafka_settings *settings = stream->output_settings;
    secret_set_add(secrets, bytes_of(stream->auth.password.exposed));
    messages_add_secrets(secrets, stream);
    for (size_t i = 0; i < settings->properties.count; i++)
        if (matches("*password*", settings->properties.items[i].name))
            secret_set_add(secrets, bytes_of(settings->properties.items[i].value.exposed));
}
