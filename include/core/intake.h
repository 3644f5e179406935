/*
 * What a pump knows of the deliveries in the database, and from that, when to claim and which kind.
 * core/claim.h explains fresh, waiting and due.
 */
#pragma once

#include "core/claim.h"

enum intake_state {
    INTAKE_IDLE,
    INTAKE_CLAIMING_FRESH,
    INTAKE_CLAIMING_DUE,
    INTAKE_CLAIMING_NEWEST,
};

/* Start with intake_restart on a zeroed one. */
struct intake {
    enum intake_state state;
    int64_t not_before_ms;
    bool elsewhere;  /* another relay has the stream; forgotten at the next state poll */
    bool backlog;    /* the last claim left something behind */
    bool fresh_turn; /* a flood of retries or replays must not shut new events out */

    /* The table `queue` */
    bool fresh; /* it may have something */
    struct scan_cursor scan_cursor;

    /* The table `waiting` */
    bool has_waiting;  /* due or not: a probe takes either */
    int64_t due_at_ms; /* when a delivery comes due, or NEVER */
    struct due_cursor due_cursor;
};

/* Forgets what it knew, as after a reconnect, so that both tables are searched from the start. */
void intake_restart(struct intake *intake);
void intake_free(struct intake *intake);

/* A waiting delivery comes due at `due_at_ms`, which may be NEVER. */
void intake_expect(struct intake *intake, int64_t due_at_ms);

/* When there is reason to claim, which may be long ago or NEVER. */
int64_t intake_next_at_ms(const struct intake *intake, bool probing);

/* The same, ignoring a claim under way and another relay that has the stream. */
int64_t intake_wanted_at_ms(const struct intake *intake, bool probing);

/* Whether it is the turn of fresh deliveries or of due ones. */
enum claim_kind intake_next_kind(const struct intake *intake, bool ordered, int64_t now_ms);

/* Fills in where to look. One claim at a time, each ended by one of the two calls below. */
void intake_begin(struct intake *intake, struct claim *claim);
void intake_answered(struct intake *intake, const struct claim_result *result, int64_t now_ms);
void intake_failed(struct intake *intake, int64_t retry_at_ms);
