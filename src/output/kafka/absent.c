/* Stands for this folder in a build without librdkafka. */
#include "output/kafka/url.h"
#include "output/output_type.h"

const struct output_type output_kafka = {
    .kind = {.name = "kafka", .schemes = KAFKA_SCHEMES, .missing_library = "librdkafka"},
};
