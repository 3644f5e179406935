#include "daemon/metrics.h"

#include <inttypes.h>

#include "base/mem.h"
#include "base/text.h"
#include "base/version.h"

/*
 * A metric with samples for each stream, or for each endpoint type: `offset` is where struct
 * stream_metrics keeps them. `owner` is the label that names the stream or type, with its value.
 */
struct family {
    const char *name;
    const char *type;
    void (*add)(struct buf *out, const char *name, const char *owner, const void *field);
    size_t offset;
    const char *help;
};

static void add_count(struct buf *out, const char *name, const char *owner, const void *field)
{
    buf_printf(out, "%s{%s} %" PRIu64 "\n", name, owner, *(const uint64_t *)field);
}

static void add_integer(struct buf *out, const char *name, const char *owner, const void *field)
{
    buf_printf(out, "%s{%s} %" PRId64 "\n", name, owner, *(const int64_t *)field);
}

static void add_if_set(struct buf *out, const char *name, const char *owner, const void *field)
{
    if (*(const int64_t *)field != 0)
        add_integer(out, name, owner, field);
}

static void add_seconds(struct buf *out, const char *name, const char *owner, const void *field)
{
    buf_printf(out, "%s{%s} %.16g\n", name, owner, *(const double *)field);
}

static void add_flag(struct buf *out, const char *name, const char *owner, const void *field)
{
    buf_printf(out, "%s{%s} %d\n", name, owner, *(const bool *)field);
}

static void add_labelled(struct buf *out, const char *name, const char *owner, const char *label,
                         const char *value, uint64_t count)
{
    buf_printf(out, "%s{%s,%s=\"%s\"} %" PRIu64 "\n", name, owner, label, value, count);
}

static void add_reasons(struct buf *out, const char *name, const char *owner, const void *field)
{
    const uint64_t *counts = field;
    for (int i = 0; i < DEAD_REASONS; i++)
        add_labelled(out, name, owner, "reason", dead_reason_name((enum dead_reason)i), counts[i]);
}

static void add_policies(struct buf *out, const char *name, const char *owner, const void *field)
{
    const uint64_t *counts = field;
    add_labelled(out, name, owner, "policy", "drop_oldest", counts[OVERFLOW_DROP_OLDEST]);
    add_labelled(out, name, owner, "policy", "reject_new", counts[OVERFLOW_REJECT_NEW]);
}

static void add_results(struct buf *out, const char *name, const char *owner, const void *field)
{
    const uint64_t *counts = field;
    for (enum verdict_kind kind = VERDICT_ACCEPTED; kind <= VERDICT_FAILED; kind++)
        add_labelled(out, name, owner, "result", verdict_result_name(kind), counts[kind]);
}

static void add_histogram(struct buf *out, const char *name, const char *owner, const void *field)
{
    const struct histogram *histogram = field;
    uint64_t so_far = 0;
    for (size_t i = 0; i < COUNT_OF(histogram_bounds_s); i++) {
        so_far += histogram->buckets[i];
        buf_printf(out, "%s_bucket{%s,le=\"%g\"} %" PRIu64 "\n", name, owner, histogram_bounds_s[i],
                   so_far);
    }
    buf_printf(out, "%s_bucket{%s,le=\"+Inf\"} %" PRIu64 "\n", name, owner, histogram->count);
    buf_printf(out, "%s_sum{%s} %.16g\n", name, owner, histogram->sum_s);
    buf_printf(out, "%s_count{%s} %" PRIu64 "\n", name, owner, histogram->count);
}

#define AT(field) offsetof(struct stream_metrics, field)

static const struct family families[] = {
    {"outboxd_delivered_total", "counter", add_count, AT(tally.delivered),
     "Events that this relay delivered."},
    {"outboxd_failed_attempts_total", "counter", add_count, AT(tally.failed),
     "Attempts of this relay to deliver an event that failed."},
    {"outboxd_skipped_total", "counter", add_count, AT(tally.skipped),
     "Events that this relay left out, since they do not meet filter.match."},
    {"outboxd_dead_total", "counter", add_reasons, AT(tally.dead),
     "Deliveries that this relay made dead letters."},
    {"outboxd_overflow_total", "counter", add_policies, AT(overflow),
     "Events that this relay shed above max_pending."},
    {"outboxd_dropped_by_destination_total", "counter", add_count, AT(unnamed_drops),
     "Events that the destination said it dropped from an accepted request, without naming them."},
    {"outboxd_requests_total", "counter", add_results, AT(requests),
     "Requests that this relay finished."},
    {"outboxd_pending", "gauge", add_integer, AT(gauges.pending),
     "Deliveries in flight or waiting."},
    {"outboxd_dead_letters", "gauge", add_integer, AT(gauges.dead_letters),
     "Dead letters retained."},
    {"outboxd_oldest_pending_seconds", "gauge", add_seconds, AT(gauges.oldest_pending_s),
     "Age of the oldest pending delivery; 0 if there is none."},
    {"outboxd_consecutive_failures", "gauge", add_integer, AT(consecutive_failures),
     "Failures of the stream since its last success."},
    {"outboxd_circuit_open", "gauge", add_flag, AT(circuit_open),
     "Whether the circuit breaker is open."},
    {"outboxd_paused", "gauge", add_flag, AT(paused), "Whether the stream is paused."},
    {"outboxd_enabled", "gauge", add_flag, AT(enabled), "Whether the stream is enabled."},
    {"outboxd_last_success_timestamp_seconds", "gauge", add_seconds, AT(gauges.last_success_unix_s),
     "When the destination last accepted an event; 0 if it never has."},
    {"outboxd_client_certificate_expiry_timestamp_seconds", "gauge", add_if_set,
     AT(certificate_expires_unix_s), "When the stream's client certificate or its chain expires."},
    {"outboxd_delivery_lag_seconds", "histogram", add_histogram, AT(delivery_lag),
     "Time from an event's insert, or its deliver_at, to its delivery."},
    {"outboxd_request_duration_seconds", "histogram", add_histogram, AT(request_duration),
     "Time that a request to the destination took."},
};

static const struct family endpoint_families[] = {
    {"outboxd_endpoint_delivered_total", "counter", add_count, AT(tally.delivered),
     "Events that this relay delivered to endpoints."},
    {"outboxd_endpoint_skipped_total", "counter", add_count, AT(tally.skipped),
     "Events that this relay left out, since they do not meet an endpoint's match."},
    {"outboxd_endpoint_failed_attempts_total", "counter", add_count, AT(tally.failed),
     "Attempts of this relay to deliver an event to an endpoint that failed."},
    {"outboxd_endpoint_dead_total", "counter", add_reasons, AT(tally.dead),
     "Deliveries to endpoints that this relay made dead letters as it sent or shed them."},
    {"outboxd_endpoint_requests_total", "counter", add_results, AT(requests),
     "Requests to endpoints that this relay finished."},
    {"outboxd_endpoint_unusable_total", "counter", add_count, AT(unusable_endpoints),
     "Times that this relay read an endpoint's row and could not unseal or use it."},
    {"outboxd_endpoint_pending", "gauge", add_integer, AT(gauges.pending),
     "Deliveries to endpoints in flight or waiting."},
    {"outboxd_endpoint_dead_letters", "gauge", add_integer, AT(gauges.dead_letters),
     "Dead letters of endpoints retained."},
    {"outboxd_endpoint_oldest_pending_seconds", "gauge", add_seconds, AT(gauges.oldest_pending_s),
     "The longest wait at an endpoint that is not paused, failing or limited in its rate."},
    {"outboxd_endpoint_failing", "gauge", add_integer, AT(gauges.failing_endpoints),
     "Endpoints that have had an error since their last success."},
    {"outboxd_endpoint_disabled", "gauge", add_integer, AT(gauges.disabled_endpoints),
     "Endpoints that relays have disabled."},
    {"outboxd_endpoint_delivery_lag_seconds", "histogram", add_histogram, AT(delivery_lag),
     "Time from an event's insert, or its deliver_at, to its delivery to an endpoint."},
    {"outboxd_endpoint_request_duration_seconds", "histogram", add_histogram, AT(request_duration),
     "Time that a request to an endpoint took."},
};

static void add_heading(struct buf *out, const char *name, const char *type, const char *help)
{
    buf_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void add_gauge(struct buf *out, const char *name, double value, const char *help)
{
    add_heading(out, name, "gauge", help);
    buf_printf(out, "%s %.16g\n", name, value);
}

static void add_relay(struct buf *out, const struct metrics *metrics)
{
    add_heading(out, "outboxd_build_info", "gauge", "Always 1; the label is the relay's version.");
    buf_add_text(out, "outboxd_build_info{version=\"" OUTBOXD_VERSION "\"} 1\n");
    add_gauge(out, "outboxd_start_time_seconds", metrics->started_unix_s,
              "When this relay started.");
    add_gauge(out, "outboxd_config_last_reload_successful", !metrics->reload_failed,
              "0 while the last reload was refused and an older file is in force.");
}

/* A subject may be a table's name, which can hold any character. */
static void add_label_value(struct buf *out, const char *text)
{
    struct buf printable = {0};
    text_add_printable(&printable, bytes_of(text));
    for (const char *c = buf_text(&printable); *c; c++) {
        if (*c == '"' || *c == '\\')
            buf_add_char(out, '\\');
        buf_add_char(out, *c);
    }
    buf_free(&printable);
}

/* The label of a node in a cluster, between two texts. Without Citus there is none. */
static void add_node_label(struct buf *out, const struct node_metrics *node, const char *before,
                           const char *after)
{
    if (!node->name)
        return;
    buf_printf(out, "%snode=\"", before);
    add_label_value(out, node->name);
    buf_printf(out, "\"%s", after);
}

static double database_up(const struct node_metrics *node)
{
    return node->database_up;
}

static double notifications_up(const struct node_metrics *node)
{
    return node->listening;
}

static double storage_bytes(const struct node_metrics *node)
{
    return (double)node->database.storage_bytes;
}

static double oldest_transaction_s(const struct node_metrics *node)
{
    return node->database.oldest_transaction_s;
}

static double problem_count(const struct node_metrics *node)
{
    return (double)node->problems->count;
}

static void add_node_gauge(struct buf *out, const struct metrics *metrics, const char *name,
                           double (*value_of)(const struct node_metrics *), const char *help)
{
    add_heading(out, name, "gauge", help);
    for (size_t i = 0; i < metrics->node_count; i++) {
        buf_add_text(out, name);
        add_node_label(out, &metrics->nodes[i], "{", "}");
        buf_printf(out, " %.16g\n", value_of(&metrics->nodes[i]));
    }
}

static void add_problems(struct buf *out, const struct node_metrics *node)
{
    for (size_t i = 0; i < node->problems->count; i++) {
        buf_add_text(out, "outboxd_problem{kind=\"");
        add_label_value(out, node->problems->items[i].kind);
        buf_add_text(out, "\",subject=\"");
        add_label_value(out, node->problems->items[i].subject);
        buf_add_char(out, '"');
        add_node_label(out, node, ",", "");
        buf_add_text(out, "} 1\n");
    }
}

static void add_databases(struct buf *out, const struct metrics *metrics)
{
    add_node_gauge(out, metrics, "outboxd_database_up", database_up,
                   "Whether this relay reaches the database, and can write to it.");
    if (!metrics->notify_off)
        add_node_gauge(out, metrics, "outboxd_notifications_up", notifications_up,
                       "Whether the database's notifications reach this relay.");
    add_node_gauge(out, metrics, "outboxd_storage_bytes", storage_bytes,
                   "Size of the schema's tables and indexes.");
    add_node_gauge(out, metrics, "outboxd_oldest_transaction_seconds", oldest_transaction_s,
                   "Age of the oldest transaction that holds back vacuum.");
    add_node_gauge(out, metrics, "outboxd_problems", problem_count,
                   "How many problems this relay sees.");
    add_heading(out, "outboxd_problem", "gauge",
                "1 for each thing that keeps events from being sent, or makes the tables grow.");
    for (size_t i = 0; i < metrics->node_count; i++)
        add_problems(out, &metrics->nodes[i]);
}

static void add_samples(struct buf *out, const struct family *family,
                        const struct node_metrics *node, const char *label,
                        const struct stream_metrics *list)
{
    struct buf owner = {0};
    for (const struct stream_metrics *each = list; each; each = each->next) {
        owner.size = 0;
        buf_printf(&owner, "%s=\"%s\"", label, each->name);
        add_node_label(&owner, node, ",", "");
        family->add(out, family->name, buf_text(&owner), (const char *)each + family->offset);
    }
    buf_free(&owner);
}

/* Whether it is one of `gauges`, which are all that is known of a stream that nobody sends. */
static bool is_counted_in_database(const struct family *family)
{
    return family->offset >= AT(gauges) &&
           family->offset < AT(gauges) + sizeof(struct stream_gauges);
}

void metrics_render(const struct metrics *metrics, struct buf *out)
{
    add_relay(out, metrics);
    add_databases(out, metrics);
    const struct node_metrics *first = metrics->nodes, *end = first + metrics->node_count;
    for (const struct family *family = families; family < families + COUNT_OF(families); family++) {
        add_heading(out, family->name, family->type, family->help);
        for (const struct node_metrics *node = first; node < end; node++) {
            add_samples(out, family, node, "stream", node->streams);
            if (is_counted_in_database(family))
                add_samples(out, family, node, "stream", node->unsent_streams);
        }
    }
    for (size_t i = 0; i < COUNT_OF(endpoint_families) && first->endpoint_types; i++) {
        const struct family *family = &endpoint_families[i];
        add_heading(out, family->name, family->type, family->help);
        add_samples(out, family, first, "type", first->endpoint_types);
    }
}

bool metrics_are_ready(const struct metrics *metrics)
{
    bool is_any_ready = false;
    for (size_t i = 0; i < metrics->node_count; i++) {
        if (metrics->nodes[i].starting)
            return false;
        is_any_ready |= metrics->nodes[i].ready;
    }
    return is_any_ready && !metrics->stopping;
}
