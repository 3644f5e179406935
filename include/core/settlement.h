/* What became of leased events, on its way to the database. Recording it twice does no harm. */
#pragma once

#include "base/i64_vec.h"
#include "core/breaker.h"
#include "core/dead.h"

enum disposition_kind {
    DISPOSITION_HAND_BACK, /* not sent: pending again, at no cost */
    DISPOSITION_RETRY,     /* sent and not accepted */
    DISPOSITION_DEAD,
    DISPOSITION_PIN, /* still in flight: its aggregate's later events must wait for it */
};

/* What became of an event that is neither delivered nor skipped. */
struct disposition {
    enum disposition_kind kind;
    enum dead_reason reason;
    bool spent;       /* it costs an attempt */
    bool refused;     /* the destination blamed the content: for a retry, of this event alone */
    bool outlived;    /* ... and has accepted another event since */
    int64_t delay_ms; /* until the retry; 0: when it was due anyway */
    int64_t cap;      /* the most events that the retry's request may carry; 0: any number */
    const char *error;
};

struct disposition_group {
    struct disposition disposition; /* owns its error */
    struct i64_vec seqs;
};

/* The outcomes in one lease. A zeroed one has none. */
struct lease_outcomes {
    struct i64_vec delivered;
    struct i64_vec skipped;
    struct disposition_group *groups; /* in the order that they happened */
    size_t group_count;
};

void lease_outcomes_add_disposition(struct lease_outcomes *outcomes, int64_t seq,
                                    const struct disposition *disposition);
void lease_outcomes_free(struct lease_outcomes *outcomes);

/* Bounds how long one stream's settlement keeps a connection. */
enum {
    SETTLEMENT_MAX_LEASES = 32
};

struct settlement {
    bool has_report; /* recorded first, and only if the first lease still exists */
    struct breaker_report report;
    bool gives_up_ownership; /* of an ordered stream, which this relay cannot send for now */
    size_t count;
    struct settled_lease {
        int64_t number;
        struct lease_outcomes outcomes;
        int64_t refund_us; /* of a rate limit's time, which the claim spent on skipped events */
        bool finish;       /* the lease ends; whatever had no outcome is handed back */
        bool durable; /* later events will go ahead because of this, so a crash must not undo it */
    } leases[SETTLEMENT_MAX_LEASES];
};
