/*
 * When a relay renews its row in the database, and what it may do in between. No I/O.
 *
 * All of a relay's leases last as long as that row. A heartbeat renews the row and names the leases
 * that the relay holds, so that the database takes back any other. After a fault the relay cannot
 * know which leases it has, so it claims nothing until a heartbeat has succeeded. It sends only
 * while its row cannot have expired. Between heartbeats it reaps: it deletes the expired rows of
 * other relays, which hands back their leases.
 *
 * After telling it anything, call heartbeat_next until it says to wait.
 */
#pragma once

#include "core/pump.h"

enum heartbeat_phase {
    HEARTBEAT_STARTING, /* there is nothing to describe yet */
    HEARTBEAT_RUNNING,
    HEARTBEAT_LEAVING,
    HEARTBEAT_GONE,
};

struct heartbeat {
    int64_t ttl_ms; /* for how long a heartbeat renews the row */
    /* One more after each fault. The database refuses a claim that names an earlier one. */
    int64_t generation;

    /* Private */
    enum heartbeat_phase phase;
    int64_t period_ms, reap_period_ms;
    int64_t confirmed_generation;           /* the one that the database is known to have */
    int64_t valid_since_ms, valid_until_ms; /* the leases are sure to hold in between */
    int64_t beat_at_ms, reap_at_ms;
    bool has_row;         /* as far as the last answer told */
    bool has_description; /* the row describes the relay as it is now */
    bool is_reaping;

    /* The last heartbeat. Only one is under way at a time. */
    struct {
        bool is_under_way, describes;
        int64_t sent_at_ms, generation;
    } beat;
};

void heartbeat_init(struct heartbeat *heartbeat, int64_t lease_ms);

struct heartbeat_step {
    enum {
        HEARTBEAT_WAIT,
        HEARTBEAT_BEAT,  /* then heartbeat_renewed or heartbeat_failed */
        HEARTBEAT_REAP,  /* then heartbeat_reaped */
        HEARTBEAT_LEAVE, /* delete the row; then heartbeat_left, whether or not that worked */
    } action;
    bool describe;      /* of a heartbeat: it must carry the relay's streams too */
    int64_t wake_at_ms; /* of a wait; or NEVER */
};

struct heartbeat_step heartbeat_next(struct heartbeat *heartbeat, bool connected, int64_t now_ms);

struct heartbeat_reply {
    bool known;            /* the row was there */
    bool stream_ids_stale; /* the relay's ids for its streams are not this database's */
};

/* What the relay must do about a reply, in this order. */
struct heartbeat_effects {
    bool was_reaped; /* say that others have taken its events */
    bool fence;      /* pump_fence every pump */
    bool register_again;
    bool rescan;   /* pump_rescan every pump, and look for work from position zero */
    bool is_valid; /* the row is renewed */
};

struct heartbeat_effects heartbeat_renewed(struct heartbeat *heartbeat,
                                           struct heartbeat_reply reply, int64_t now_ms);
void heartbeat_failed(struct heartbeat *heartbeat, int64_t now_ms);
void heartbeat_reaped(struct heartbeat *heartbeat, bool found_one);
void heartbeat_left(struct heartbeat *heartbeat);

/* The relay's streams are new or have changed. The first call starts the heartbeats. */
void heartbeat_describe(struct heartbeat *heartbeat);

/* Makes the next heartbeat due now. */
void heartbeat_hasten(struct heartbeat *heartbeat);

/* A connection was lost, or the relay does not know what became of a lease. */
void heartbeat_doubt(struct heartbeat *heartbeat);

/* Ends the heartbeats and has the row deleted, which hands back all that the relay holds. */
void heartbeat_leave(struct heartbeat *heartbeat);

struct pump_permits heartbeat_permits(const struct heartbeat *heartbeat, bool connected,
                                      int64_t now_ms);

/* Whether the relay's leases are sure to have held from `since_ms` until now. */
bool heartbeat_has_held(const struct heartbeat *heartbeat, int64_t since_ms, int64_t now_ms);

static inline bool heartbeat_is_gone(const struct heartbeat *heartbeat)
{
    return heartbeat->phase == HEARTBEAT_GONE;
}
