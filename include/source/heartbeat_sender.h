/* Runs the queries that core/heartbeat.h decides on, and tells workers what they may do. */
#pragma once

#include "source/db_client.h"
#include "store/relays.h"

struct heartbeat_sender_setup {
    uv_loop_t *loop;
    struct db_client *database;
    int64_t lease_ms;

    void *context;
    /* Fills in `hearing`, the leases and, if `describe`, the streams. The sender frees them. */
    void (*fill)(void *context, struct heartbeat_request *request, bool describe);
    void (*renewed)(void *context, const struct heartbeat_effects *effects, int64_t sent_at_ms);
    void (*failed)(void *context);
    void (*reaped)(void *context); /* a dead relay's deliveries are free */
};

struct heartbeat_sender;

/* It sends nothing until heartbeat_sender_describe. */
struct heartbeat_sender *heartbeat_sender_open(const struct heartbeat_sender_setup *setup);
void heartbeat_sender_close(struct heartbeat_sender *sender);

/* Each as its namesake in core/heartbeat.h. */
void heartbeat_sender_describe(struct heartbeat_sender *sender);
void heartbeat_sender_hasten(struct heartbeat_sender *sender);
void heartbeat_sender_doubt(struct heartbeat_sender *sender);
void heartbeat_sender_leave(struct heartbeat_sender *sender);
struct pump_permits heartbeat_sender_permits(const struct heartbeat_sender *sender, int64_t now_ms);
bool heartbeat_sender_has_held(const struct heartbeat_sender *sender, int64_t since_ms);

/* After heartbeat_sender_leave: whether the relay's row is deleted, or cannot be. */
bool heartbeat_sender_is_gone(const struct heartbeat_sender *sender);

/* What a claim must name. */
int64_t heartbeat_sender_relay(const struct heartbeat_sender *sender);
int64_t heartbeat_sender_generation(const struct heartbeat_sender *sender);
