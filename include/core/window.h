/*
 * The window is the events that a relay holds for one stream: its leases, in the order they were
 * claimed, each with its events, oldest first. An item is one such event. A request may take items
 * from several leases, and an item never waits for the others of its lease.
 */
#pragma once

#include "base/buf.h"
#include "core/keyset.h"
#include "core/settlement.h"

enum item_state {
    ITEM_READY,    /* may be sent */
    ITEM_SENT,     /* in a request */
    ITEM_REFUSED,  /* refused alone: dead if another is accepted, else a failed attempt */
    ITEM_RETURNED, /* pending again; not yet recorded in the database */
    ITEM_DEAD,     /* dead; not yet recorded in the database */
    ITEM_DONE,
};

/* What the database remembers of an event that is not fresh. */
struct history {
    int32_t attempts;
    int32_t cap;      /* see struct disposition */
    bool early;       /* its backoff is still running, so this is a probe that costs no attempt */
    bool outlived;    /* another event was accepted since this one was first refused */
    int32_t refusals; /* times that it was refused alone */
};

struct item {
    struct lease *lease;
    int64_t seq;
    uint64_t key;     /* of its aggregate; 0 if it has none, or the stream is unordered */
    int64_t since_us; /* when it became due, on the relay's clock */
    size_t offset;    /* of its record in the lease's `records`, then its id and its route */
    uint32_t size, id_size, route_size;
    struct history history;
    enum item_state state;

    /* The rest is for core/outcome.h. */
    struct split *split;
    uint64_t part; /* only events of one part go in one request */
    /* If a request with a higher number is accepted, the event is at fault for its refusal. */
    uint64_t refused_after;
    char *refusal_reason; /* why it was refused */
    bool too_large;       /* ... with a 413 */
    bool implicated;      /* it was in a request that was refused during a grace period */
    bool pinned;          /* see DISPOSITION_PIN */
    bool in_recording;    /* its outcome is in the settlement under way */
};

enum lease_state {
    LEASE_CLAIMING, /* asked for */
    LEASE_LOADING,  /* granted; its events are being read */
    LEASE_LOADED,
};

struct lease {
    struct lease *next;
    int64_t number;
    int64_t expected; /* events claimed; deleted ones never arrive, and skipped ones get no item */
    int64_t loaded_at_ms;
    enum lease_state state;
    bool unwanted; /* nothing more of it may be sent */
    bool probe;
    bool newest;  /* see CLAIM_NEWEST */
    bool sparse;  /* some of its events were skipped */
    bool retried; /* the database has a history for some of it */

    struct i64_vec history; /* as in struct claim_result */
    struct buf records;
    struct item *items;
    size_t count;
    size_t first_live; /* those before it are ITEM_DONE */
    size_t undecided;  /* ready, sent or refused */
    struct lease_outcomes outcomes;
    int64_t unrecorded_since_ms; /* since when it has something to record, or NEVER */
};

/* A zeroed one is empty. */
struct window {
    struct lease *first, *last;
    size_t held; /* events in all leases */
    int64_t ready, ready_bytes;
    int64_t refused;
    int64_t unrecorded_dispositions;
    struct keyset keys; /* scratch */
};

/* Every event that is not done, up to the first lease that is still on its way. */
#define WINDOW_EACH(window, item) \
    for (struct item * (item) = window_first(window); (item); (item) = window_after(item))

struct item *window_first(const struct window *window);
struct item *window_after(struct item *item);

struct lease *window_open(struct window *window, int64_t number);
void window_set_lease_state(struct lease *lease, enum lease_state state);
void window_close(struct window *window, struct lease *lease);
void window_free(struct window *window);

/* Adds a ready event to a lease, which must have been told how many are `expected`. */
struct item *window_add(struct window *window, struct lease *lease, const struct item *item);

/* In place of window_add, for an event that is not to be sent. */
void window_skip(struct lease *lease, int64_t seq, int64_t now_ms);

/* The only ways in which an item's state changes. */
void window_move(struct window *window, struct item *item, enum item_state state, int64_t now_ms);
void window_deliver(struct window *window, struct item *item, int64_t now_ms);
void window_dispose(struct window *window, struct item *item, const struct disposition *disposition,
                    int64_t now_ms);

static inline void window_hand_back(struct window *window, struct item *item, int64_t now_ms)
{
    struct disposition back = {.kind = DISPOSITION_HAND_BACK, .refused = item->implicated};
    window_dispose(window, item, &back, now_ms);
}

void window_hand_back_unwanted(struct window *window, int64_t now_ms);

/* Hands back the ready events that follow a returned or refused one of their aggregate. */
void window_hand_back_followers(struct window *window, int64_t now_ms);

/* Moves a lease's outcomes to `out`. Once the database has them, call window_recorded. */
void window_take_outcomes(struct lease *lease, struct settled_lease *out);
void window_recorded(struct window *window, const struct settled_lease *settled);

struct lease *window_find(const struct window *window, int64_t number);
