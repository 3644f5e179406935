/* The keys under `kafka`. The topic, the key and the headers are in each event's route. */
#pragma once

#include "config/stream_config.h"

/* How a key or a value is written. The last two are what Kafka Connect's JsonConverter writes. */
enum kafka_encoding {
    KAFKA_PLAIN,
    KAFKA_QUOTED,      /* as a JSON string */
    KAFKA_WITH_SCHEMA, /* as that string in {"schema": ..., "payload": ...} */
};

struct kafka_settings {
    enum kafka_encoding key_encoding, value_encoding;
    struct property_list properties;
};
