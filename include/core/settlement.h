/* What became of leased events, on its way to the database. Recording it twice does no harm. */
#pragma once

#include "core/breaker.h"
#include "core/dead.h"
#include "core/numbers.h"

enum fate {
    FATE_BACK,  /* not sent: pending again, at no cost */
    FATE_RETRY, /* sent and not accepted */
    FATE_DEAD,
    FATE_PIN, /* still in flight; the database is to hold its aggregate's later events back */
};

/* Anything but delivery. */
struct setback {
    enum fate fate;
    enum dead_reason reason;
    bool spent;       /* it costs an attempt */
    bool refused;     /* the destination blamed the content */
    int64_t delay_ms; /* until the retry, if an attempt was spent */
    int64_t cap;      /* the most events that the retry's request may carry; 0: any number */
    const char *error;
};

struct setback_group {
    struct setback setback; /* owns its error */
    struct numbers seqs;
};

/* The outcomes in one lease. A zeroed one has none. */
struct ledger {
    struct numbers delivered;
    struct setback_group *groups; /* in the order that they happened */
    size_t group_count;
};

void ledger_add_setback(struct ledger *ledger, int64_t seq, const struct setback *setback);
void ledger_free(struct ledger *ledger);

/* Bounds how long one stream's settlement keeps a connection. */
enum {
    SETTLEMENT_MAX_LEASES = 32
};

struct settlement {
    bool has_report; /* recorded first, on the strength of the first lease */
    struct breaker_report report;
    size_t count;
    struct settled_lease {
        int64_t number;
        struct ledger ledger;
        bool finish;  /* the lease ends; whatever had no outcome is handed back */
        bool durable; /* later events will go ahead because of this, so a crash must not undo it */
    } leases[SETTLEMENT_MAX_LEASES];
};
