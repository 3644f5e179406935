/*
 * Brings backlogs down to max_pending, one stream at a time on the slow connection. Counting a
 * backlog is costly, so each stream then rests twenty times as long as its count took, up to 30 s.
 */
#pragma once

#include "source/db_client.h"
#include "source/stream_registry.h"

struct shedder_setup {
    uv_loop_t *loop;
    struct db_client *database;
    struct stream_registry *streams;

    void *context;
    void (*first_checked)(void *context); /* a stream's `shedding.is_checked` has become true */
};

struct shedder;

struct shedder *shedder_open(const struct shedder_setup *setup);
void shedder_close(struct shedder *shedder);

/* Has the stream's backlog counted and the excess shed, unless the stream rests or is queued. */
void shedder_check(struct shedder *shedder, struct stream *stream);
