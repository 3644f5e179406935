#include "source/worker.h"

#include <assert.h>
#include <stdlib.h>

#include "base/mem.h"
#include "base/timer.h"
#include "source/lease_encoder.h"
#include "store/lease.h"

enum {
    /* From about this many events, a query plan made for the fetch saves more than it costs. */
    BULK_EVENTS = 200,
    /* An endpoint with this many has a backlog. Fewer can gather during any short delay. */
    BACKLOG_EVENTS = 64,
};

/* A claim with its fetch, or a request, that is under way. */
struct pending_op {
    LIST_ENTRY(pending_op) link;
    struct worker *worker;
    int64_t began_at_us;

    struct request *request; /* NULL: it is a claim */

    struct lease_holder holder; /* as the claim names it */
    struct lease *lease;        /* NULL: the claim got nothing */
    int64_t skew_us;
    struct fetch fetch;
};

static struct pending_op *begin_op(struct worker *worker)
{
    struct pending_op *op = mem_alloc(1, sizeof *op);
    *op = (struct pending_op){.worker = worker, .began_at_us = clock_us()};
    LIST_INSERT_HEAD(&worker->pending, op, link);
    return op;
}

static void end_op(struct pending_op *op)
{
    LIST_REMOVE(op, link);
    free(op);
}

static struct lease_holder holder_of(const struct worker *worker)
{
    const struct heartbeat_sender *heartbeat = worker->shared->heartbeat;
    return (struct lease_holder){heartbeat_sender_relay(heartbeat),
                                 heartbeat_sender_generation(heartbeat), worker->stream_id,
                                 &worker->settings->policy, worker->stream->version};
}

static bool check(const struct worker *worker, const char *doing, const struct answer *answer)
{
    return db_client_check(worker->shared->database, stream_log_name(worker->stream), doing,
                           answer);
}

static enum stream_class class_of(const struct worker *worker, const struct breaker *breaker)
{
    if (breaker->failures > 0 || breaker->open)
        return STREAM_FAILING;
    return worker->stream->has_success ? STREAM_HEALTHY : STREAM_UNPROVEN;
}

/*
 * An endpoint delays others by the time that its requests take, whatever their result. So until its
 * breaker opens, it counts as healthy if its last reply was quick, even an error, and not if slow.
 */
static struct budget_standing standing_of(const struct worker *worker,
                                          const struct breaker *breaker)
{
    struct budget_standing standing = {class_of(worker, breaker), worker->accepted_at_ms};
    if (!worker->settings->tenant || worker->last_reply_us == 0 || breaker->open)
        return standing;
    if (worker->last_reply_us / 1000 < SCHEDULER_SLOW_MS)
        standing.stream_class = STREAM_HEALTHY;
    else if (standing.stream_class == STREAM_HEALTHY)
        standing.stream_class = STREAM_UNPROVEN;
    return standing;
}

static bool has_backlog(const struct worker *worker)
{
    return worker->claims_in_bulk || worker->backlog_events >= BACKLOG_EVENTS;
}

static struct combiner *combiner_of(const struct worker *worker)
{
    return has_backlog(worker) ? worker->shared->bulk_combiner : worker->shared->combiner;
}

/*
 * However many streams fail, their queries take one connection. With those of endpoints' backlogs
 * they still leave one free, for the file's streams and for endpoints that have little to send.
 */
static void run_query(struct worker *worker, enum pg_lane lane, struct query *query,
                      query_done_fn *done, void *context)
{
    if (class_of(worker, pump_status(worker->pump).breaker) == STREAM_FAILING)
        lane = PG_LANE_BACKGROUND;
    else if (stream_is_endpoint(worker->stream) && (lane == PG_LANE_ALONE || has_backlog(worker)))
        lane = PG_LANE_BULK;
    query->party = worker->budget.scheduled.tenant;
    db_client_run(worker->shared->database, lane, query, done, context);
}

/* Claiming */

static void on_fetched(void *context, const struct answer *answer)
{
    struct pending_op *op = context;
    struct worker *worker = op->worker;
    struct lease *lease = op->lease;

    if (lease && lease_refetch(&op->fetch, lease->expected, answer)) {
        worker->has_audit_events |= op->fetch.way == FETCH_BULK;
        struct lease_holder holder = holder_of(worker);
        run_query(worker, PG_LANE_ALONE, lease_fetch(&holder, &op->fetch), on_fetched, op);
        return;
    }
    if (lease && check(worker, "read events", answer)) {
        struct row_range events = lease_fetched_rows(&op->fetch, answer->rows);
        lease_encoder_load(worker->settings, events, op->skew_us, worker->pump, lease);
    } else if (lease) {
        /* The heartbeat hands the lease back. Until then a later claim could overtake it. */
        pump_lost(worker->pump, lease, clock_ms());
        if (answer->lost || worker->settings->policy.ordered)
            heartbeat_sender_doubt(worker->shared->heartbeat);
        else
            heartbeat_sender_hasten(worker->shared->heartbeat);
    }
    end_op(op);
    worker_drive(worker);
}

/* The events of a claim that shared its query. If any is missing, the lease is fetched alone. */
static void on_fetched_together(void *context, struct row_range events)
{
    struct pending_op *op = context;
    struct worker *worker = op->worker;
    if (op->lease && events.count < op->lease->expected) {
        struct lease_holder holder = holder_of(worker);
        run_query(worker, PG_LANE_SHARED, lease_fetch(&holder, &op->fetch), on_fetched, op);
        return;
    }
    if (op->lease)
        lease_encoder_load(worker->settings, events, op->skew_us, worker->pump, op->lease);
    end_op(op);
    worker_drive(worker);
}

static void take_result(void *context, struct claim_result *result, int64_t database_clock_us)
{
    struct pending_op *op = context;
    struct worker *worker = op->worker;
    const struct worker_shared *shared = worker->shared;
    result->breaker.queried_at_ms = op->began_at_us / 1000;
    op->skew_us = clock_us() - database_clock_us;
    op->lease = pump_claimed(worker->pump, result, clock_ms());
    if (result->answer == CLAIM_GRANTED)
        worker->backlog_events = result->more ? worker->backlog_events + result->count : 0;
    worker->claims_in_bulk = result->count >= BULK_EVENTS;
    if (result->answer == CLAIM_UNKNOWN_RELAY &&
        op->holder.generation == holder_of(worker).generation)
        heartbeat_sender_doubt(shared->heartbeat);
    if (result->answer == CLAIM_OUTDATED)
        shared->outdated(shared->context, worker);
    shared->claimed(shared->context, result);
    worker_drive(worker);
}

static void on_claimed(void *context, const struct answer *answer)
{
    struct pending_op *op = context;
    struct worker *worker = op->worker;
    if (check(worker, "reserve events", answer)) {
        struct claim_result result = {0};
        take_result(op, &result, lease_read_result(answer->rows, &result));
        lease_free_result(&result);
        return;
    }
    pump_claim_failed(worker->pump, clock_ms());
    if (answer->lost)
        heartbeat_sender_doubt(worker->shared->heartbeat);
    worker_drive(worker);
}

static void on_claim_lost(void *context, const struct answer *answer)
{
    on_claimed(context, answer);
    on_fetched(context, answer);
}

/* The relay chooses the lease's number, so its events can be asked for in the same round trip. */
static void claim_alone(void *context, const struct claim *claim)
{
    struct pending_op *op = context;
    const struct lease_holder *holder = &op->holder;
    struct query *query = query_on_done(lease_claim(holder, claim), on_claimed, op);
    run_query(op->worker, lease_fetch_is_bulk(&op->fetch) ? PG_LANE_ALONE : PG_LANE_SHARED,
              query_then(query, lease_fetch(holder, &op->fetch)), on_fetched, op);
}

/* A stream of the file has its queries to itself, as has an endpoint that is failing or busy. */
static bool may_combine(const struct worker *worker)
{
    return stream_is_endpoint(worker->stream) && !worker->claims_in_bulk &&
           pump_status(worker->pump).is_well;
}

static void claim(struct worker *worker, const struct claim *claim)
{
    struct pending_op *op = begin_op(worker);
    op->holder = holder_of(worker);
    op->fetch = (struct fetch){claim->lease, claim->count, FETCH_USUAL};
    if (worker->claims_in_bulk)
        op->fetch.way = worker->has_audit_events ? FETCH_BULK : FETCH_PLAIN;
    if (may_combine(worker) && many_leases_can_claim(&op->holder, claim))
        combiner_claim(combiner_of(worker), &(struct claim_of_many){op->holder, *claim}, op);
    else
        claim_alone(op, claim);
}

/* Sending */

static void on_replied(void *context, const struct verdict *verdict)
{
    struct pending_op *op = context;
    struct worker *worker = op->worker;
    int64_t now_us = clock_us();
    stream_note_reply(worker->stream, op->request, verdict, now_us - op->began_at_us);
    worker->last_reply_us = now_us - op->began_at_us;
    if (verdict->kind == VERDICT_ACCEPTED)
        worker->accepted_at_ms = now_us / 1000;
    if (worker->shared->measures_lag)
        stream_note_lag(worker->stream, op->request, verdict, now_us);
    attempt_log_add(&worker->attempts, &worker->settings->attempts, op->request, verdict);

    /* If the lease may have run out, another relay may have the events, and counts their attempts.
     */
    if (verdict->kind == VERDICT_ACCEPTED ||
        heartbeat_sender_has_held(worker->shared->heartbeat, op->began_at_us / 1000))
        pump_replied(worker->pump, op->request, verdict, now_us / 1000);
    else
        pump_withdraw(worker->pump, op->request, now_us / 1000);
    end_op(op);
    worker_drive(worker);
}

static void send_request(struct worker *worker, struct request *request)
{
    struct pending_op *op = begin_op(worker);
    op->request = request;
    sender_send(worker->sender, request, on_replied, op);
}

/* Settling */

static void on_settled(void *context, const struct answer *answer)
{
    struct worker *worker = context;
    bool recorded = check(worker, "record outcomes", answer);
    if (recorded)
        stream_note_settlement(worker->stream, worker->settlement);
    attempt_log_settled(&worker->attempts, recorded);
    pump_settled(worker->pump, recorded, clock_ms());
    if (recorded && worker->state == WORKER_RETIRED && worker->stream->settings)
        worker->shared->handed_back(worker->shared->context);
    worker_drive(worker);
}

static void settle_alone(void *context)
{
    struct worker *worker = context;
    const struct settlement *settlement = worker->settlement;
    const struct attempt_batch *attempts = worker->settled_attempts;

    /* A settlement that waits for a flush, or writes a row for each event, would delay the queries
     * that share its round trip. */
    bool is_slow = attempts && attempts->events >= BULK_EVENTS;
    for (size_t i = 0; i < settlement->count; i++)
        is_slow |= settlement->leases[i].durable || settlement->leases[i].outcomes.group_count > 0;

    struct lease_holder holder = holder_of(worker);
    run_query(worker, is_slow ? PG_LANE_ALONE : PG_LANE_LOCKING,
              lease_settle(&holder, settlement, attempts, clock_ms()), on_settled, worker);
}

static void settle(struct worker *worker, const struct settlement *settlement)
{
    struct lease_holder holder = holder_of(worker);

    /* A relay's id is random, so no other relay comes to the same key. */
    int64_t key = holder.relay ^ ++worker->shared->last_settlement;
    worker->settlement = settlement;
    worker->settled_attempts = attempt_log_take(&worker->attempts, key);
    if (may_combine(worker) && many_leases_can_settle(settlement))
        combiner_settle(combiner_of(worker),
                        &(struct settlement_of_many){holder, settlement, worker->settled_attempts},
                        worker);
    else
        settle_alone(worker);
}

const struct combiner_calls worker_combiner_calls = {
    .claim_alone = claim_alone,
    .claimed = take_result,
    .fetched = on_fetched_together,
    .claim_lost = on_claim_lost,
    .settle_alone = settle_alone,
    .settled = on_settled,
};

/* Driving */

static struct pump_step next_step(struct worker *worker)
{
    int64_t now_ms = clock_ms();
    struct pump_permits permits = heartbeat_sender_permits(worker->shared->heartbeat, now_ms);
    struct pump_status status = pump_status(worker->pump);
    budget_check(worker->shared->budget, &worker->budget, standing_of(worker, status.breaker),
                 &status, &permits);

    /* A retired worker may still be sending an aggregate's earlier event, unknown to this one. */
    if (worker->settings->policy.ordered && worker->stream->retired_workers > 0)
        permits.claim = false;
    return pump_next(worker->pump, permits, now_ms);
}

void worker_drive(struct worker *worker)
{
    for (bool waits = false; !waits;) {
        struct pump_step step = next_step(worker);
        switch (step.action) {
        case PUMP_CLAIM:
            claim(worker, &step.claim);
            break;
        case PUMP_SEND:
            send_request(worker, step.request);
            break;
        case PUMP_SETTLE:
            settle(worker, step.settlement);
            break;
        case PUMP_WAIT:
            timer_set(worker->timer, step.wake_at_ms);
            budget_yield(worker->shared->budget, &worker->budget, &step);
            waits = true;
            break;
        }
    }

    struct pump_status status = pump_status(worker->pump);
    if (worker->state == WORKER_ACTIVE)
        stream_note_breaker(worker->stream, status.breaker);
    if (status.idle && LIST_EMPTY(&worker->pending))
        worker->shared->idle(worker->shared->context, worker);
}

static void on_wake(void *context)
{
    worker_drive(context);
}

static void on_disconnect(void *context)
{
    struct worker *worker = context;
    if (worker->sender)
        sender_disconnect(worker->sender);
    timer_set(worker->timer, 0); /* its connections may have been all that it was kept for */
}

bool worker_is_needed(const struct worker *worker)
{
    struct pump_status status = pump_status(worker->pump);
    return worker->state != WORKER_RETIRED &&
           (worker->state == WORKER_STARTING || worker->needs_watching || status.has_work ||
            class_of(worker, status.breaker) == STREAM_FAILING ||
            budget_has_connections(&worker->budget));
}

/* Opening and closing */

static void set_state(struct worker *worker, enum worker_state state)
{
    assert(state >= worker->state);
    worker->state = state;
}

/* For --max-passes, the passes of an endpoint's earlier workers count against the new one. */
static int64_t max_passes_of(const struct worker_shared *shared, const struct stream *stream)
{
    bool shares = shared->max_passes > 0 && stream_is_endpoint(stream);
    return shared->max_passes - (shares ? stream->passes : 0);
}

struct worker *worker_open(struct worker_shared *shared, struct stream *stream,
                           const struct scan_cursor *cursor)
{
    assert(stream->settings && !stream->worker);
    struct worker *worker = stream->worker = mem_alloc(1, sizeof *worker);
    worker->stream = stream;
    worker->shared = shared;
    worker->stream_id = stream->id;
    worker->settings = stream_config_retain(stream->settings);
    worker->sender = stream->sender ? stream->sender : sender_open(shared->loop, stream->settings);
    stream->sender = NULL;
    worker->budget =
        (struct budget_client){.context = worker, .run = on_wake, .disconnect = on_disconnect};
    budget_add(shared->budget, &worker->budget, stream->settings->tenant);
    worker->timer = timer_new(shared->loop, on_wake, worker);
    worker->pump = pump_new(&(struct pump_setup){
        .policy = stream->settings->policy,
        .shape = sender_shape(worker->sender),
        .poll_interval_ms = shared->poll_interval_ms,
        .max_passes = max_passes_of(shared, stream),
        .throttles = stream->throttles,
        .seed = (uint64_t)heartbeat_sender_relay(shared->heartbeat) ^ uv_hrtime(),
        .tally = &stream->counters->tally,
        .last_lease = &shared->last_lease,
    });
    pump_start_at(worker->pump, cursor);
    return worker;
}

void worker_set_stream_state(struct worker *worker, const struct stream_state *state)
{
    set_state(worker, WORKER_ACTIVE);
    pump_state_polled(worker->pump, state, clock_ms());
}

void worker_retire(struct worker *worker, bool replaced)
{
    assert(worker == worker->stream->worker);
    set_state(worker, WORKER_RETIRED);
    worker->stream->worker = NULL;
    worker->stream->retired_workers++;
    pump_stop(worker->pump, replaced);
    timer_set(worker->timer, 0);
}

/* With `requests_only`, a claim under way stays, since its query still points at it. */
static void end_ops(struct worker *worker, bool requests_only)
{
    for (struct pending_op *op = LIST_FIRST(&worker->pending), *next; op; op = next) {
        next = LIST_NEXT(op, link);
        if (op->request || !requests_only)
            end_op(op);
    }
}

void worker_abandon(struct worker *worker)
{
    assert(worker->state == WORKER_RETIRED);
    sender_close(worker->sender);
    worker->sender = NULL;
    end_ops(worker, true);
    pump_abandon(worker->pump, clock_ms());
    timer_set(worker->timer, 0);
}

void worker_close(struct worker *worker)
{
    struct stream *stream = worker->stream;
    if (worker->state == WORKER_RETIRED) {
        sender_close(worker->sender);
        stream->retired_workers--;
        if (stream->worker)
            timer_set(stream->worker->timer, 0); /* if ordered, it could not claim until now */
    } else {
        stream->sender = worker->sender;
        stream->throttles = pump_status(worker->pump).breaker->throttles;
        stream->worker = NULL;
    }
    stream->passes += pump_status(worker->pump).passes;

    end_ops(worker, false);
    budget_remove(worker->shared->budget, &worker->budget);
    timer_close(worker->timer);
    pump_free(worker->pump);
    attempt_log_free(&worker->attempts);
    stream_config_release(worker->settings);
    free(worker);
}
