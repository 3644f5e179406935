/* For --until-empty: asks the database whether the streams and endpoints have anything left. */
#pragma once

#include "source/poller.h"

struct drain_check {
    struct db_client *database;
    const struct stream_registry *streams;
    const struct endpoints *endpoints;
    struct poller *poller;

    /* Private; zero at first */
    int64_t ask_at_ms; /* NEVER while it asks */
    bool is_drained;
};

/* True once the database has said that nothing is left. Call it repeatedly until then. */
bool drain_check_poll(struct drain_check *check);
