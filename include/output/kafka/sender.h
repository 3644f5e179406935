/* Kafka's hooks for opening, sending and closing: see output/output_type.h. */
#pragma once

#include "output/output_type.h"

struct output *kafka_sender_open(uv_loop_t *loop, const struct stream_config *stream,
                                 const struct framing *framing);
void kafka_sender_send(struct output *output, const struct output_record *records, size_t count,
                       output_done_fn *done, void *context);
void kafka_sender_disconnect(struct output *output);
void kafka_sender_close(struct output *output);
