/* The inside of a pump, shared by pump.c (what it is told) and pump_next.c (what it decides). */
#pragma once

#include "core/intake.h"
#include "core/pump.h"

/* What the relay wants of the pump. It only moves down this list. */
enum pump_phase {
    PHASE_RUNNING,
    PHASE_STOPPING, /* it finishes what is in flight, and hands back the rest */
    PHASE_REPLACED, /* likewise, and leaves the breaker to the pump that follows it */
};

/* What the database last said of the stream. */
enum stream_switch {
    STREAM_UNPOLLED,
    STREAM_ON,
    STREAM_OFF, /* paused or disabled */
};

enum settle_state {
    SETTLE_IDLE,
    SETTLE_UNDER_WAY,
    SETTLE_FAILED, /* the same settlement is offered again at `settle_at_ms` */
};

struct pump {
    struct pump_setup setup;
    struct batch_rules rules;
    struct window window;
    struct breaker breaker;
    struct outcomes outcomes;
    struct intake intake;

    enum pump_phase phase;
    enum stream_switch stream;

    /* Claiming */
    struct lease *claimed;  /* the lease that the claim under way asks for */
    int64_t claimed_at_ms;  /* when the latest claim began */
    int64_t loading_leases; /* granted and not yet read */
    int64_t loading;        /* events in those leases */
    int64_t claim_size;     /* events a claim; it grows while the destination outruns claims */
    enum claim_kind claimed_kind; /* of the latest claim */
    bool looked_ahead_in_vain;    /* in the present backlog: see may_look_ahead */

    /* Sending */
    struct item **scratch;
    struct request *requests;
    int64_t in_flight;
    bool sent_newest;       /* the latest request was from a CLAIM_NEWEST */
    int64_t progress_at_ms; /* the last request or reply */
    bool slow;              /* the last reply took long */
    double paid_until_ms;   /* a rate limit allows what was sent so far only by this time */
    int64_t unsent_waits;   /* waits in a row after a VERDICT_NOT_SENT */
    int64_t resend_at_ms;   /* the end of the present such wait */
    int64_t passes;
    int64_t pass_began_at_ms; /* of the present idle pass */

    /* Settling */
    enum settle_state settle_state;
    struct settlement *settlement; /* NULL in SETTLE_IDLE */
    int64_t settle_at_ms;

    /* What the present call of pump_next has found to wait for. */
    int64_t wake_at_ms;
    bool all_blocked; /* a slot is free, and each ready event is behind another of its aggregate */
    bool waits_for_memory, waits_for_connection;
};

/* After this long with every slot busy and no reply, unsent events go back for other relays. */
enum {
    PUMP_STALL_MS = 1000
};

/* The most bytes of events that one claim asks for. */
int64_t pump_claim_bytes(const struct pump *pump);

void pump_set_settle_state(struct pump *pump, enum settle_state state);
