/* librdkafka's configuration: checks `kafka.properties`, and builds a producer's from a stream. */
#pragma once

#include <librdkafka/rdkafka.h>

#include "config/stream_config.h"
#include "output/excerpt.h"

/* A key's `check_property`. */
bool kafka_property_check(const char *name, const char *value, struct error *error);

/* The configuration of the stream's producer, or NULL. It reads no file. */
rd_kafka_conf_t *kafka_properties_of(const struct stream_config *stream, struct error *error);

/* Adds all that no message of the library or of a broker may show. */
void kafka_properties_add_secrets(const struct stream_config *stream, struct secret_set *secrets);
