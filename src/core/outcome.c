#include "core/outcome.h"

#include <assert.h>
#include <stdlib.h>

#include "base/mem.h"
#include "core/backoff.h"

/* In a grace period, an ordered stream's first retry of a refused event comes this soon. */
enum {
    ORDERED_REFUSAL_RETRY_MS = 100
};

/* One reply, while it is applied. */
struct reply {
    struct outcomes *outcomes;
    const struct request *request;
    const struct verdict *verdict;
    int64_t now_ms;
    double jitter; /* one for all its events, so that they come due together */
    struct split *split;
    size_t kinds[VERDICT_UNREAD + 1];
    size_t refused; /* events that it refuses alone */
    size_t excused; /* those of them that are no sign of a fault in the destination */
};

bool outcome_is_last_attempt(const struct policy *policy, const struct item *item)
{
    return policy->max_attempts > 0 && item->history.attempts + 1 >= policy->max_attempts;
}

void outcome_dead_letter(struct outcomes *outcomes, struct item *item, enum dead_reason reason,
                         const char *error, int64_t now_ms)
{
    outcomes->tally->dead[reason]++;
    struct disposition dead = {.kind = DISPOSITION_DEAD,
                               .reason = reason,
                               .spent = reason == DEAD_MAX_ATTEMPTS,
                               .error = error};
    window_dispose(outcomes->window, item, &dead, now_ms);
}

/* `retry` comes with its cap, error and whether it was a refusal. */
static void fail_attempt(struct outcomes *outcomes, struct item *item, struct disposition retry,
                         double jitter, int64_t now_ms)
{
    const struct policy *policy = outcomes->policy;
    retry.kind = DISPOSITION_RETRY;
    retry.spent = !item->history.early;
    if (retry.spent) {
        outcomes->tally->failed++;
        if (outcome_is_last_attempt(policy, item)) {
            outcome_dead_letter(outcomes, item, DEAD_MAX_ATTEMPTS, retry.error, now_ms);
            return;
        }
        retry.delay_ms = backoff_ms(policy->retry_base_ms, policy->retry_max_ms,
                                    item->history.attempts + 1, jitter);
    }
    window_dispose(outcomes->window, item, &retry, now_ms);
}

static bool is_last_refusal(const struct policy *policy, const struct item *item)
{
    return item->history.refusals + 1 >= policy->max_refusals;
}

/* Has an event that was refused alone tried again, alone. `outlived` is as in struct history. */
static void retry_refused(struct outcomes *outcomes, struct item *item, bool outlived,
                          double jitter, int64_t now_ms)
{
    const struct policy *policy = outcomes->policy;
    struct disposition retry = {.kind = DISPOSITION_RETRY,
                                .refused = true,
                                .outlived = outlived,
                                .cap = 1,
                                .error = item->refusal_reason};
    if (!breaker_in_grace(outcomes->breaker, now_ms)) {
        fail_attempt(outcomes, item, retry, jitter, now_ms);
        return;
    }

    /*
     * No attempt is spent: should the destination begin to refuse everything now, the whole backlog
     * may come by here. An ordered stream retries sooner, since the event holds up its aggregate.
     */
    int64_t base_ms = policy->retry_base_ms;
    if (policy->ordered && is_last_refusal(policy, item))
        base_ms = min_i64(base_ms, ORDERED_REFUSAL_RETRY_MS);

    /* One delay for a whole lease lets the database record its refusals in one statement. */
    uint64_t lease_seed = (uint64_t)item->lease->number;
    retry.delay_ms = backoff_ms(base_ms, min_i64(policy->retry_max_ms, breaker_grace_ms(policy)),
                                item->history.refusals + 1, backoff_jitter(&lease_seed));
    window_dispose(outcomes->window, item, &retry, now_ms);
}

/* For an event that was refused alone by a destination that has since accepted another. */
static void blame_event(struct outcomes *outcomes, struct item *item, double jitter, int64_t now_ms)
{
    if (is_last_refusal(outcomes->policy, item))
        outcome_dead_letter(outcomes, item, item->too_large ? DEAD_TOO_LARGE : DEAD_REJECTED,
                            item->refusal_reason, now_ms);
    else
        retry_refused(outcomes, item, true, jitter, now_ms);
}

static void refuse_alone(struct reply *reply, struct item *item, enum verdict_kind kind,
                         const char *reason)
{
    struct outcomes *outcomes = reply->outcomes;
    struct split *split = item->split;
    item->refusal_reason = mem_strdup(reason);
    item->too_large = kind == VERDICT_TOO_LARGE;
    item->refused_after = split ? split->refused_after : 0;

    bool in_grace = breaker_in_grace(outcomes->breaker, reply->now_ms);
    bool outlived = item->history.outlived || (split && outcomes->accepted > item->refused_after);
    bool is_news = refusal_run_refused(&outcomes->run, item->seq, item->history.refusals > 0,
                                       item->lease->newest);
    reply->refused++;
    reply->excused += outlived || in_grace || !is_news;
    if (split && !outlived) {
        split->refusals++;
        error_set(&split->reason, "%s", reason);
    }

    /*
     * In a grace period many events are refused each moment, perhaps for a wrong setting. They do
     * not wait in ITEM_REFUSED, where the first acceptance after its repair would kill them.
     */
    if (outlived)
        blame_event(outcomes, item, reply->jitter, reply->now_ms);
    else if (in_grace && !split)
        retry_refused(outcomes, item, false, reply->jitter, reply->now_ms);
    else
        window_move(outcomes->window, item, ITEM_REFUSED, reply->now_ms);
}

/* Returns an event to the window, to go again with the others of that part. */
static void send_again(struct reply *reply, struct item *item, uint64_t part)
{
    struct outcomes *outcomes = reply->outcomes;
    if (!reply->split) {
        struct split *split = reply->split = mem_alloc(1, sizeof *split);
        /* Only a later request can show that the destination still accepts events. */
        split->refused_after =
            reply->kinds[VERDICT_ACCEPTED] ? reply->request->number - 1 : outcomes->sent;
        split->epoch = reply->request->epoch;
        split->lone = reply->request->lone;
        split->next = outcomes->splits;
        outcomes->splits = split;
    }
    item->split = reply->split;
    item->implicated |= breaker_in_grace(outcomes->breaker, reply->now_ms);
    item->part = outcomes->parts + part;
    window_move(outcomes->window, item, ITEM_READY, reply->now_ms);
}

static void apply_to_item(struct reply *reply, size_t index)
{
    const struct verdict *verdict = reply->verdict;
    struct item *item = reply->request->items[index];
    size_t count = reply->request->count;
    enum verdict_kind kind = verdict->items ? verdict->items[index].kind : verdict->kind;
    const char *reason = verdict->items && verdict->items[index].reason
                             ? verdict->items[index].reason
                             : verdict->reason.text;
    struct disposition retry = {.cap = max_i64((int64_t)count / 2, 1), .error = reason};

    switch (kind) {
    case VERDICT_ACCEPTED:
        reply->outcomes->tally->delivered++;
        window_deliver(reply->outcomes->window, item, reply->now_ms);
        break;
    case VERDICT_REFUSED:
    case VERDICT_TOO_LARGE:
        if (count == 1 || verdict->items)
            refuse_alone(reply, item, kind, reason);
        else
            send_again(reply, item, index < count / 2 ? 1 : 2);
        break;
    case VERDICT_SUSPECT:
        if (count == 1)
            refuse_alone(reply, item, kind, reason);
        else
            send_again(reply, item, 2 + index);
        break;
    case VERDICT_UNREAD:
        if (reply->kinds[VERDICT_UNREAD] < count)
            send_again(reply, item, 1);
        else
            fail_attempt(reply->outcomes, item, retry, reply->jitter, reply->now_ms);
        break;
    case VERDICT_THROTTLED:
        /* Some servers answer 429 to a batch that is too large, but a first one just means wait. */
        if (item->history.attempts == 0)
            retry.cap = 0;
        fail_attempt(reply->outcomes, item, retry, reply->jitter, reply->now_ms);
        break;
    case VERDICT_FAILED:
        fail_attempt(reply->outcomes, item, retry, reply->jitter, reply->now_ms);
        break;
    case VERDICT_NOT_SENT:
        assert(!"the pump keeps such a request from outcome_apply");
        break;
    }
}

static void note_acceptance(const struct reply *reply)
{
    struct outcomes *outcomes = reply->outcomes;
    uint64_t request = reply->request->number;
    bool earns_grace = refusal_run_accepted(&outcomes->run, outcomes->breaker,
                                            (int64_t)reply->kinds[VERDICT_ACCEPTED],
                                            reply->request->items[0]->lease->newest, reply->now_ms);
    breaker_succeed(outcomes->breaker);
    if (earns_grace)
        breaker_begin_grace(outcomes->breaker, outcomes->policy, reply->now_ms);
    if (request > outcomes->accepted)
        outcomes->accepted = request;
    if (outcomes->window->refused == 0)
        return;
    WINDOW_EACH (outcomes->window, item) {
        if (item->state == ITEM_REFUSED && item->refused_after < request)
            blame_event(outcomes, item, reply->jitter, reply->now_ms);
    }
}

/* For a request or a finished split in which nothing was accepted. A probe is never excused. */
static void fail_stream(struct outcomes *outcomes, const struct breaker_failure *failure,
                        bool excused, int64_t now_ms)
{
    if (excused && !outcomes->breaker->open) {
        breaker_excuse(outcomes->breaker, outcomes->policy, failure, now_ms);
        return;
    }
    breaker_fail(outcomes->breaker, outcomes->policy, failure, now_ms);
    if (failure->refused)
        refusal_run_failed(&outcomes->run, outcomes->breaker, now_ms);
}

static void apply_to_stream(const struct reply *reply)
{
    struct outcomes *outcomes = reply->outcomes;
    const struct request *request = reply->request;
    bool refused = reply->refused == request->count;
    struct breaker_failure failure = {
        .epoch = request->epoch,
        .lone = request->lone || (refused && request->count == 1),
        .refused = refused,
        .retry_after_ms = reply->verdict->retry_after_ms,
        .reason = reply->verdict->reason.text,
        .jitter = reply->jitter,
    };
    bool accepted = reply->kinds[VERDICT_ACCEPTED] > 0;
    if (accepted)
        note_acceptance(reply);

    if (reply->kinds[VERDICT_THROTTLED])
        breaker_throttle(outcomes->breaker, outcomes->policy, &failure, reply->now_ms);
    else if (!accepted && (!reply->split || reply->kinds[VERDICT_FAILED]))
        fail_stream(outcomes, &failure,
                    reply->excused == request->count || reply->verdict->blames_route,
                    reply->now_ms);
}

void outcome_apply(struct outcomes *outcomes, const struct request *request,
                   const struct verdict *verdict, int64_t now_ms)
{
    struct reply reply = {.outcomes = outcomes,
                          .request = request,
                          .verdict = verdict,
                          .now_ms = now_ms,
                          .jitter = backoff_jitter(&outcomes->seed),
                          .split = request->split};
    for (size_t i = 0; i < request->count; i++)
        reply.kinds[verdict->items ? verdict->items[i].kind : verdict->kind]++;
    if (request->split)
        request->split->in_flight = false;

    for (size_t i = 0; i < request->count; i++)
        apply_to_item(&reply, i);
    outcomes->parts += 2 + request->count;
    apply_to_stream(&reply);

    /* What waits behind a refused event of its aggregate could keep its split open for ever. */
    if (outcomes->policy->ordered && reply.kinds[VERDICT_ACCEPTED] < request->count)
        window_hand_back_followers(outcomes->window, now_ms);
    outcome_end_splits(outcomes, now_ms);
}

/* Whether the split has anything left to send, once it has given up if it should. */
static bool split_continues(struct outcomes *outcomes, const struct split *split, int64_t now_ms)
{
    bool gives_up =
        split->refusals >= SPLIT_MAX_REFUSALS && outcomes->accepted <= split->refused_after;
    if (split->in_flight)
        return true;
    WINDOW_EACH (outcomes->window, item) {
        if (item->split != split || item->state != ITEM_READY)
            continue;
        if (!gives_up)
            return true;
        window_hand_back(outcomes->window, item, now_ms);
    }
    return false;
}

void outcome_end_splits(struct outcomes *outcomes, int64_t now_ms)
{
    for (struct split **link = &outcomes->splits; *link;) {
        struct split *split = *link;
        if (split_continues(outcomes, split, now_ms)) {
            link = &split->next;
            continue;
        }
        WINDOW_EACH (outcomes->window, item) {
            if (item->split == split) {
                item->split = NULL;
                item->lease->unrecorded_since_ms =
                    min_i64(item->lease->unrecorded_since_ms, now_ms);
            }
        }
        if (split->refusals > 0 && outcomes->accepted <= split->refused_after) {
            struct breaker_failure failure = {.epoch = split->epoch,
                                              .lone = split->lone,
                                              .reason = split->reason.text,
                                              .jitter = backoff_jitter(&outcomes->seed),
                                              .refused = true};
            fail_stream(outcomes, &failure, breaker_in_grace(outcomes->breaker, now_ms), now_ms);
        }
        *link = split->next;
        free(split);
    }
}

void outcome_end_refusals(struct outcomes *outcomes, int64_t now_ms)
{
    if (outcomes->window->refused == 0)
        return;
    double jitter = backoff_jitter(&outcomes->seed);
    WINDOW_EACH (outcomes->window, item) {
        if (item->state == ITEM_REFUSED && !item->split)
            retry_refused(outcomes, item, false, jitter, now_ms);
    }
}

void outcome_free(struct outcomes *outcomes)
{
    while (outcomes->splits) {
        struct split *split = outcomes->splits;
        outcomes->splits = split->next;
        free(split);
    }
}
