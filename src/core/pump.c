/* What a pump is told. pump_next.c has what it decides. */
#include "core/pump_internal.h"

#include <assert.h>
#include <stdlib.h>

#include "base/mem.h"
#include "core/backoff.h"

enum {
    /* Beyond this, a larger claim saves the database next to nothing. */
    MAX_CLAIM_SIZE = 1500,
    MIN_CLAIM_BYTES = 1024 * 1024,
    /* A whole claim that is delivered this soon might as well have been larger. */
    QUICK_LEASE_MS = 100,
    CLAIM_RETRY_MS = 500,
    SETTLE_RETRY_MS = 100,
    /* After a request that the relay could not send, the wait doubles between these two. */
    UNSENT_FIRST_WAIT_MS = 50,
    UNSENT_LONGEST_WAIT_MS = 2 * PUMP_STALL_MS,
};

/* How many events to claim before the destination has shown what it can take. */
static int64_t first_claim_size(const struct pump *pump)
{
    int64_t slots = pump->setup.policy.max_in_flight;
    return pump->setup.shape.single ? max_i64(2 * slots, 16) : pump->setup.policy.max_records;
}

int64_t pump_claim_bytes(const struct pump *pump)
{
    return max_i64(pump->setup.policy.max_bytes, MIN_CLAIM_BYTES);
}

static void set_phase(struct pump *pump, enum pump_phase phase)
{
    if (phase > pump->phase)
        pump->phase = phase;
}

void pump_set_settle_state(struct pump *pump, enum settle_state state)
{
    assert((state == SETTLE_UNDER_WAY) != (pump->settle_state == SETTLE_UNDER_WAY));
    assert((state == SETTLE_IDLE) == (pump->settlement == NULL));
    pump->settle_state = state;
}

struct pump *pump_new(const struct pump_setup *setup)
{
    struct pump *pump = mem_alloc(1, sizeof *pump);
    pump->setup = *setup;
    const struct policy *policy = &pump->setup.policy;

    int64_t max_records = setup->shape.single ? 1 : policy->max_records;
    if (policy->rate_limit > 0) /* or one request alone could break the limit */
        max_records = min_i64(max_records, max_i64((int64_t)(policy->rate_limit / 4), 1));
    pump->rules =
        (struct batch_rules){.policy = policy, .shape = setup->shape, .max_records = max_records};
    pump->scratch = mem_alloc((size_t)max_records, sizeof(struct item *));
    pump->claim_size = first_claim_size(pump);
    pump->outcomes = (struct outcomes){.policy = policy,
                                       .window = &pump->window,
                                       .breaker = &pump->breaker,
                                       .tally = setup->tally,
                                       .seed = setup->seed};
    pump->breaker.throttles = setup->throttles;
    intake_restart(&pump->intake);
    return pump;
}

void pump_start_at(struct pump *pump, const struct scan_cursor *cursor)
{
    scan_cursor_copy(&pump->intake.scan_cursor, cursor);
    pump->intake.fresh = cursor->position == 0;
}

static void free_settlement(struct pump *pump)
{
    for (size_t i = 0; pump->settlement && i < pump->settlement->count; i++)
        lease_outcomes_free(&pump->settlement->leases[i].outcomes);
    free(pump->settlement);
    pump->settlement = NULL;
}

static void free_request(struct pump *pump, struct request *request)
{
    struct request **link = &pump->requests;
    while (*link != request)
        link = &(*link)->next;
    *link = request->next;
    assert(pump->in_flight > 0);
    pump->in_flight--;
    free(request);
}

void pump_free(struct pump *pump)
{
    while (pump->requests)
        free_request(pump, pump->requests);
    free_settlement(pump);
    outcome_free(&pump->outcomes);
    window_free(&pump->window);
    intake_free(&pump->intake);
    free(pump->scratch);
    free(pump);
}

/* No more events of this lease or a later one are sent: pump_next hands them back. */
static void mark_unwanted(struct lease *from)
{
    for (struct lease *lease = from; lease; lease = lease->next)
        lease->unwanted = true;
}

struct lease *pump_claimed(struct pump *pump, const struct claim_result *result, int64_t now_ms)
{
    struct lease *lease = pump->claimed;
    assert(lease);
    pump->claimed = NULL;
    intake_answered(&pump->intake, result, now_ms);
    if (result->answer == CLAIM_OUTDATED) {
        pump->stream = STREAM_OFF; /* until the state is polled, which brings the new settings */
    } else if (result->answer != CLAIM_LOCKED && result->answer != CLAIM_UNKNOWN_RELAY) {
        if (result->paused)
            pump->stream = STREAM_OFF;
        breaker_adopt(&pump->breaker, &result->breaker, now_ms);
        breaker_adopt_grace(&pump->breaker, result->grace_ms, now_ms);
    }
    if (result->answer == CLAIM_GRANTED && pump->claimed_kind == CLAIM_NEWEST)
        refusal_run_claimed(&pump->outcomes.run, now_ms - pump->claimed_at_ms, now_ms);
    if (result->count == 0) {
        window_close(&pump->window, lease);
        return NULL;
    }

    window_set_lease_state(lease, LEASE_LOADING);
    lease->expected = result->count;
    lease->probe = result->breaker.open;
    lease->newest = result->newest;
    lease->retried = result->history.count > 0;
    for (size_t i = 0; i < result->history.count; i++)
        i64_vec_add(&lease->history, result->history.items[i]);
    pump->loading_leases++;
    pump->loading += lease->expected;
    return lease;
}

static int compare_seq(const void *seq, const void *history)
{
    int64_t a = *(const int64_t *)seq, b = *(const int64_t *)history;
    return (a > b) - (a < b);
}

static struct history history_of(const struct lease *lease, int64_t seq)
{
    const int64_t *row = NULL;
    if (lease->history.count > 0)
        row = bsearch(&seq, lease->history.items, lease->history.count / HISTORY_WIDTH,
                      HISTORY_WIDTH * sizeof *row, compare_seq);
    if (!row)
        return (struct history){0};
    return (struct history){(int32_t)row[HISTORY_ATTEMPTS], (int32_t)row[HISTORY_CAP],
                            row[HISTORY_EARLY], row[HISTORY_OUTLIVED],
                            (int32_t)row[HISTORY_REFUSALS]};
}

void pump_add(struct pump *pump, struct lease *lease, const struct item *item, int64_t now_ms)
{
    struct item *added = window_add(&pump->window, lease, item);
    if (!pump->setup.policy.ordered)
        added->key = 0;
    added->history = history_of(lease, item->seq);

    int64_t bytes = item->size + pump->setup.shape.frame_bytes;
    if (bytes > pump->setup.policy.max_bytes) {
        struct error why;
        error_set(&why, "a request with this event alone has %lld bytes; batch.max_bytes is %lld",
                  (long long)bytes, (long long)pump->setup.policy.max_bytes);
        outcome_dead_letter(&pump->outcomes, added, DEAD_TOO_LARGE, why.text, now_ms);
    }
}

void pump_add_dead(struct pump *pump, struct lease *lease, int64_t seq, enum dead_reason reason,
                   const char *error, int64_t now_ms)
{
    struct item *added = window_add(&pump->window, lease, &(struct item){.seq = seq});
    outcome_dead_letter(&pump->outcomes, added, reason, error, now_ms);
}

void pump_add_skipped(struct pump *pump, struct lease *lease, int64_t seq, int64_t now_ms)
{
    pump->setup.tally->skipped++;
    window_skip(lease, seq, now_ms);
}

static void end_loading(struct pump *pump, const struct lease *lease)
{
    assert(pump->loading_leases > 0 && pump->loading >= lease->expected);
    pump->loading_leases--;
    pump->loading -= lease->expected;
}

static void grow_claim_size(struct pump *pump)
{
    if (pump->claim_size < MAX_CLAIM_SIZE)
        pump->claim_size = min_i64(2 * pump->claim_size, MAX_CLAIM_SIZE);
}

void pump_loaded(struct pump *pump, struct lease *lease, int64_t now_ms)
{
    bool starved = pump->intake.backlog && pump->window.ready <= (int64_t)lease->count &&
                   pump->in_flight < pump->setup.policy.max_in_flight;
    if (starved)
        grow_claim_size(pump);

    end_loading(pump, lease);
    lease->loaded_at_ms = now_ms;
    window_set_lease_state(lease, LEASE_LOADED);
    if (lease->count == 0)
        lease->unrecorded_since_ms = now_ms;
}

void pump_claim_failed(struct pump *pump, int64_t now_ms)
{
    assert(pump->claimed);
    window_close(&pump->window, pump->claimed);
    pump->claimed = NULL;
    intake_failed(&pump->intake, now_ms + CLAIM_RETRY_MS);
}

void pump_lost(struct pump *pump, struct lease *lease, int64_t now_ms)
{
    /* The lease's aggregates are unknown, so any event of a later lease might overtake one. */
    if (pump->setup.policy.ordered)
        mark_unwanted(lease->next);
    end_loading(pump, lease);
    window_close(&pump->window, lease);
    pump->intake.not_before_ms = now_ms + CLAIM_RETRY_MS;
    intake_expect(&pump->intake, now_ms);
}

/* The events stay in the window. Handing them back would need the memory or socket that is short.
 */
static void keep_unsent(struct pump *pump, struct request *request, int64_t now_ms)
{
    if (request->split)
        request->split->in_flight = false;
    for (size_t i = 0; i < request->count; i++)
        window_move(&pump->window, request->items[i], ITEM_READY, now_ms);
    free_request(pump, request);
    if (pump->resend_at_ms <= now_ms)
        pump->resend_at_ms =
            now_ms + backoff_ms(UNSENT_FIRST_WAIT_MS, UNSENT_LONGEST_WAIT_MS, ++pump->unsent_waits,
                                backoff_jitter(&pump->outcomes.seed));
}

void pump_replied(struct pump *pump, struct request *request, const struct verdict *verdict,
                  int64_t now_ms)
{
    if (verdict->kind == VERDICT_NOT_SENT) {
        keep_unsent(pump, request, now_ms);
        return;
    }
    /* This request's connection is free for the next. */
    pump->unsent_waits = pump->resend_at_ms = 0;
    pump->progress_at_ms = now_ms;
    pump->slow = now_ms - request->sent_at_ms > PUMP_STALL_MS / 2;
    if (pump->slow)
        pump->claim_size = first_claim_size(pump);
    outcome_apply(&pump->outcomes, request, verdict, now_ms);
    free_request(pump, request);
}

/* Plans to claim again what a settlement returned, without waiting for a state poll. */
static void expect_return(struct pump *pump, const struct settled_lease *settled, int64_t now_ms)
{
    /* In an ordered stream, deliveries that were parked behind this lease are due now. */
    if (pump->setup.policy.ordered && window_find(&pump->window, settled->number)->retried)
        intake_expect(&pump->intake, now_ms);
    for (size_t i = 0; i < settled->outcomes.group_count; i++) {
        const struct disposition *disposition = &settled->outcomes.groups[i].disposition;
        if (disposition->kind == DISPOSITION_HAND_BACK || disposition->kind == DISPOSITION_RETRY)
            intake_expect(&pump->intake, now_ms + disposition->delay_ms);
    }
}

void pump_settled(struct pump *pump, bool recorded, int64_t now_ms)
{
    if (!recorded) {
        pump_set_settle_state(pump, SETTLE_FAILED);
        pump->settle_at_ms = now_ms + SETTLE_RETRY_MS;
        return;
    }
    if (pump->settlement->has_report)
        breaker_reported(&pump->breaker, now_ms);
    for (size_t i = 0; i < pump->settlement->count; i++) {
        const struct settled_lease *settled = &pump->settlement->leases[i];
        if ((int64_t)settled->outcomes.delivered.count >= pump->claim_size &&
            now_ms - window_find(&pump->window, settled->number)->loaded_at_ms < QUICK_LEASE_MS)
            grow_claim_size(pump);
        if (settled->refund_us > 0)
            pump->intake.not_before_ms = min_i64(pump->intake.not_before_ms, now_ms);
        expect_return(pump, settled, now_ms);
        window_recorded(&pump->window, settled);
    }
    free_settlement(pump);
    pump_set_settle_state(pump, SETTLE_IDLE);
}

void pump_state_polled(struct pump *pump, const struct stream_state *polled, int64_t now_ms)
{
    if (pump->stream == STREAM_UNPOLLED)
        pump->pass_began_at_ms = now_ms;
    pump->stream = polled->stopped ? STREAM_OFF : STREAM_ON;
    breaker_adopt(&pump->breaker, &polled->breaker, now_ms);

    pump->intake.elsewhere = false;
    pump->intake.has_waiting |= polled->has_waiting;
    if (polled->due_ms != NEVER)
        intake_expect(&pump->intake, now_ms + polled->due_ms);
}

void pump_queue_polled(struct pump *pump, int64_t first)
{
    assert(first > 0);
    scan_cursor_rewind(&pump->intake.scan_cursor, first);
    pump->intake.fresh = true;
}

int64_t pump_cursor(const struct pump *pump)
{
    return pump->intake.scan_cursor.position;
}

void pump_nudge(struct pump *pump)
{
    pump->intake.fresh = true;
}

void pump_rescan(struct pump *pump)
{
    intake_restart(&pump->intake);

    /*
     * A crash of the database may have undone a claim, and settling that lease then does nothing.
     * The pump would take a dead letter in it for recorded, and send the aggregate's later events
     * while the dead one is pending again.
     */
    if (pump->setup.policy.ordered)
        mark_unwanted(pump->window.first);
}

void pump_fence(struct pump *pump, int64_t now_ms)
{
    mark_unwanted(pump->window.first);
    window_hand_back_unwanted(&pump->window, now_ms);
}

void pump_stop(struct pump *pump, bool replaced)
{
    set_phase(pump, replaced ? PHASE_REPLACED : PHASE_STOPPING);
}

void pump_withdraw(struct pump *pump, struct request *request, int64_t now_ms)
{
    if (request->split)
        request->split->in_flight = false;
    for (size_t i = 0; i < request->count; i++)
        window_hand_back(&pump->window, request->items[i], now_ms);
    free_request(pump, request);
}

void pump_abandon(struct pump *pump, int64_t now_ms)
{
    set_phase(pump, PHASE_STOPPING);
    while (pump->requests)
        pump_withdraw(pump, pump->requests, now_ms);
}

void pump_list_leases(const struct pump *pump, struct i64_vec *numbers)
{
    for (const struct lease *lease = pump->window.first; lease; lease = lease->next)
        i64_vec_add(numbers, lease->number);
}

static int64_t held_bytes(const struct pump *pump)
{
    int64_t bytes = 0;
    for (const struct lease *lease = pump->window.first; lease; lease = lease->next)
        bytes += lease->state == LEASE_LOADED
                     ? (int64_t)(lease->records.size + lease->count * sizeof(struct item))
                     : pump_claim_bytes(pump);
    return bytes;
}

static int64_t claim_at_ms(const struct pump *pump)
{
    if (pump->stream != STREAM_ON)
        return NEVER;
    return max_i64(intake_wanted_at_ms(&pump->intake, pump->breaker.open),
                   breaker_held_until_ms(&pump->breaker));
}

struct pump_status pump_status(const struct pump *pump)
{
    bool idle = !pump->window.first;
    bool spent = pump->setup.max_passes > 0 && pump->passes >= pump->setup.max_passes;
    const struct breaker *breaker = &pump->breaker;
    bool is_well = pump->stream == STREAM_ON && breaker->failures == 0 && !breaker->open &&
                   !breaker->has_error;
    return (struct pump_status){.idle = idle,
                                .is_well = is_well,
                                .claim_at_ms = claim_at_ms(pump),
                                .finished = idle && (pump->phase != PHASE_RUNNING || spent),
                                .has_work = pump->intake.fresh || pump->intake.due_at_ms != NEVER,
                                .passes = pump->passes,
                                .in_flight = pump->in_flight,
                                .held_bytes = held_bytes(pump),
                                .breaker = breaker};
}
