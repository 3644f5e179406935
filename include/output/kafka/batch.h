/* The messages of one request, what has become of each, and the verdict that follows. No I/O. */
#pragma once

#include <librdkafka/rdkafka.h>

#include "config/stream_config.h"
#include "output/excerpt.h"
#include "output/record.h"

struct kafka_item {
    struct kafka_batch *batch;
    rd_kafka_resp_err_t outcome; /* a timeout, until it is reported */
    bool is_shared;              /* the broker gave that outcome for several messages at once */
};

struct kafka_batch {
    struct output_record *records; /* they point into `copies` */
    struct kafka_item *items;      /* one for each record */
    size_t count;
    size_t unreported;
    struct buf copies;
};

void kafka_batch_init(struct kafka_batch *batch, const struct output_record *records, size_t count);
void kafka_batch_free(struct kafka_batch *batch);

/* `item` is a struct kafka_item, so that this can be a producer's listener. */
void kafka_batch_report(void *item, rd_kafka_resp_err_t outcome, bool is_shared);

/*
 * One bad message makes a broker refuse all that came with it for that partition. The pump then
 * sends each of them again in a batch of its own, and blames the event if that is refused too. But
 * librdkafka may join such a single message with those of other batches, so the refusal may still
 * be another's fault. If that has happened to this batch, it is reset to be sent once more, and
 * true is returned.
 */
bool kafka_batch_reopen_if_blamed_with_others(struct kafka_batch *batch);

/* Why messages went unacknowledged. */
struct kafka_failure {
    const char *cause;   /* a whole reason; NULL: the stream's timeout has passed */
    const char *trouble; /* for a timeout: the library's last complaint, or "" */
};

/* A verdict with all that it points to, which is independent of the batch. */
struct kafka_judgement {
    struct verdict verdict;
    struct item_verdict *items;
    struct arena reasons;
    struct buf request;
    struct buf reply; /* the failures with their topics filled in, which a reason may not show */
};

void kafka_batch_judge(const struct kafka_batch *batch, const struct stream_config *stream,
                       struct kafka_failure failure, struct kafka_judgement *judgement);
void kafka_judgement_free(struct kafka_judgement *judgement);
