/* What the outputs share that send each event as a message: syslog, NATS and Kafka. No I/O. */
#pragma once

#include "config/stream_config.h"
#include "output/excerpt.h"
#include "output/record.h"

/* Adds the secrets that the stream's template, topic, subject or headers put into a message. */
void messages_add_secrets(struct secret_set *secrets, const struct stream_config *stream);

/* Appends as much of the records, one a line, as the stream's attempt log keeps of a request. */
void messages_add_excerpt(struct buf *out, const struct stream_config *stream,
                          const struct output_record *records, size_t count,
                          const struct secret_set *secrets);

/*
 * The routing key of that name as the configuration writes it, with its placeholders. A reason
 * names a topic or a subject in this way, since it may quote no event. It may hold a secret.
 */
const char *messages_route_template(const struct stream_config *stream, const char *name);

/* For a stream whose URL has no TLS: true, with a warning about `url`, if it names TLS files. */
bool messages_warn_of_tls(const struct stream_config *stream, const char *scheme,
                          struct error *warning);
