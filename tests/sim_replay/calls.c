/*
 * Stands between the simulation and its model of the database, by the linker's --wrap. Each call
 * goes to the model, then to the real routine at the model's time, with the relay's own queries.
 * The answers and the tables must be equal. The simulation goes on with the model's answer.
 */
#include "../sim/producers.h"
#include "../sim/scenario.h"
#include "../sim/store.h"
#include "../sim/world.h"
#include "database.h"
#include "pg/binary.h"
#include "store/lease.h"
#include "tables.h"

#define WRAP(name) __typeof__(name) __real_##name, __wrap_##name
WRAP(store_begin);
WRAP(store_tick);
WRAP(store_mark);
WRAP(store_flush);
WRAP(store_crash);
WRAP(store_fan_out);
WRAP(store_erase);
WRAP(store_pause);
WRAP(store_claim);
WRAP(store_settle);
WRAP(store_report);
WRAP(store_poll_state);
WRAP(store_heartbeat);
WRAP(store_dismiss);
WRAP(store_reap);

enum {
    STREAM = 1,
    ENDED_XID = 3 /* the first that PostgreSQL hands out */
};

static bool crash_ahead, flushed;

/* The model is in a call that ends leases. Its settlements are part of that one transaction. */
static bool in_outer_call;

static void begin_outer_call(void)
{
    __real_store_tick();
    in_outer_call = true;
}

int64_t __wrap_store_tick(void)
{
    return in_outer_call ? store_now() : __real_store_tick();
}

static void begin_call(void)
{
    in_outer_call = false;
    database_do(SESSION_RELAY,
                "SELECT set_config('sim.now_us', '%ld', false), "
                "       setval('outbox.event_seq', nullif(%ld, 0))",
                store_now(), outbox.head);
}

static void end_call(const char *call)
{
    tables_compare(call);
    if (crash_ahead && flushed)
        database_do(SESSION_RELAY, "CALL sim.copy_tables('outbox', 'sim')");
    flushed = false;
}

static void expect(const char *what, int64_t model, int64_t real)
{
    if (model != real)
        replay_fail("the answers differ in %s: model %ld, real %ld", what, model, real);
}

#define EXPECT(field) expect(#field, (int64_t)model->field, (int64_t)real->field)

/* ms_until subtracts in floating point, and so may round a whole millisecond up. */
#define EXPECT_MS(field) \
    expect(#field, model->field, real->field - 1 == model->field ? model->field : real->field)

/* Runs and crashes */

void __wrap_store_begin(void)
{
    scenario_simplify();
    __real_store_begin();
    crash_ahead = false;
    database_do(SESSION_RELAY, "CALL sim.begin_run()");
}

void __wrap_store_mark(void)
{
    __real_store_mark();
    crash_ahead = flushed = true;
    end_call("mark");
}

void __wrap_store_flush(void)
{
    __real_store_flush();
    flushed = true;
}

void __wrap_store_crash(void)
{
    __real_store_crash();
    if (crash_ahead)
        database_do(SESSION_RELAY, "CALL sim.copy_tables('sim', 'outbox')");
    crash_ahead = false;
    end_call("crash");
}

/* The application and the operator */

void __wrap_store_fan_out(const struct seqset *seqs)
{
    __real_store_fan_out(seqs);
    struct buf values = {0};
    SEQSET_EACH (seqs, seq) {
        const struct event *event = &outbox.events[seq];
        buf_printf(&values, "%s(%ld, %lu, %ld, %ld, %d)", values.size ? "," : "", seq, event->key,
                   event->bytes, event->since_ms * 1000, event->scheduled);
    }
    begin_call();
    database_do(SESSION_RELAY,
                "INSERT INTO outbox.events (seq, action, aggregate_id, bytes, inserted_at, "
                "                           deliver_at) "
                "SELECT seq, 'a', nullif(key, 0), bytes, sim.moment(since - scheduled), "
                "       CASE WHEN scheduled = 1 THEN sim.moment(since) END "
                "FROM (VALUES %s) e (seq, key, bytes, since, scheduled)",
                buf_text(&values));
    buf_free(&values);
    flushed = true;
    end_call("insert");
}

void __wrap_store_erase(int64_t seq)
{
    __real_store_erase(seq);
    database_do(SESSION_RELAY, "DELETE FROM outbox.events WHERE seq = %ld", seq);
    flushed = true;
    end_call("delete");
}

void __wrap_store_pause(bool paused)
{
    __real_store_pause(paused);
    database_do(SESSION_RELAY, "UPDATE outbox.stream_state SET paused = %d::boolean", paused);
    flushed = true;
    end_call("pause");
}

/* Claims */

static struct lease_holder holder_of(int64_t relay, int64_t generation)
{
    return (struct lease_holder){
        .relay = relay, .generation = generation, .stream = STREAM, .policy = &scenario.policy};
}

/* Opens the transaction that stands for all of the model's open ones, and returns its id. */
static int64_t begin_bystander(bool locks_stream)
{
    database_do(SESSION_BYSTANDER, "BEGIN");
    if (locks_stream)
        database_do(SESSION_BYSTANDER, "SELECT FROM outbox.stream_state FOR UPDATE");
    PGresult *rows = database_ask(SESSION_BYSTANDER, "SELECT pg_current_xact_id()::text::bigint");
    int64_t xid = columns_integer(&(struct columns){rows, 0, 0});
    PQclear(rows);
    return xid;
}

static struct claim_result real_claim(const struct claim_call *call,
                                      const struct claim_result *model)
{
    int64_t open_xid = begin_bystander(model->answer == CLAIM_LOCKED);
    struct scan_cursor cursor = {.position = call->scan_cursor.position,
                                 .marks = call->scan_cursor.marks};
    for (size_t i = 0; i < call->scan_cursor.xids.count; i++) {
        bool is_open = i64_vec_has(&model->scan.open_xids, call->scan_cursor.xids.items[i]);
        i64_vec_add(&cursor.xids, is_open ? open_xid : ENDED_XID);
    }
    struct claim claim = call->claim;
    claim.scan_cursor = &cursor;
    struct lease_holder holder = holder_of(call->relay, call->generation);

    struct claim_result real = {0};
    PGresult *rows = database_run(lease_claim(&holder, &claim));
    lease_read_result(rows, &real);
    PQclear(rows);
    database_do(SESSION_BYSTANDER, "ROLLBACK");
    i64_vec_free(&cursor.xids);
    if (real.scanned)
        expect("listing an open transaction", true, i64_vec_has(&real.scan.open_xids, open_xid));
    return real;
}

static void compare_breakers(const struct breaker_state *model, const struct breaker_state *real)
{
    EXPECT(failures);
    EXPECT(open);
    EXPECT(has_error);
    EXPECT_MS(hold_ms);
}

static void compare_claims(const struct claim_result *model, const struct claim_result *real)
{
    EXPECT(answer);
    EXPECT(paused);
    compare_breakers(&model->breaker, &real->breaker);
    EXPECT_MS(wait_ms);
    EXPECT_MS(grace_ms);
    EXPECT(count);
    EXPECT(newest);
    EXPECT(more);
    EXPECT(history.count);
    for (size_t i = 0; i < model->history.count; i++)
        EXPECT(history.items[i]);
    EXPECT(due_next.at);
    EXPECT(due_next.seq);
    EXPECT_MS(next_due_ms);
    EXPECT(scanned);
    if (model->scanned) {
        EXPECT(scan.head);
        EXPECT(scan.from);
        EXPECT(scan.to);
        EXPECT(scan.found);
    }
}

/* Each way of reading must give the lease's events by rising position, less the deleted ones. */
static void compare_fetches(const struct claim_call *call)
{
    struct seqset seqs = store_find_lease(call->relay, call->claim.lease)->seqs;
    seqset_remove_all(&seqs, &outbox.erased);
    struct lease_holder holder = holder_of(call->relay, call->generation);
    static const enum fetch_way ways[] = {FETCH_PLAIN, FETCH_BULK, FETCH_USUAL, FETCH_CAREFUL};
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
        struct fetch fetch = {call->claim.lease, call->claim.count, ways[i]};
        PGresult *rows = database_run(lease_fetch(&holder, &fetch));
        expect("the number of events read", seqset_count(&seqs), PQntuples(rows));
        int row = 0;
        SEQSET_EACH (&seqs, seq)
            expect("an event read", seq, columns_integer(&(struct columns){rows, row++, 0}));
        PQclear(rows);
    }
}

struct claim_result __wrap_store_claim(const struct claim_call *call)
{
    struct claim_result model = __real_store_claim(call);
    begin_call();
    struct claim_result real = real_claim(call, &model);
    end_call("claim");
    compare_claims(&model, &real);
    lease_free_result(&real);
    if (model.count > 0)
        compare_fetches(call);
    return model;
}

/* Settlements */

void __wrap_store_settle(int64_t relay, const struct settled_lease *settled)
{
    __real_store_settle(relay, settled);
    if (in_outer_call)
        return;
    begin_call();
    struct lease_holder holder = holder_of(relay, 0);
    struct settlement settlement = {.count = 1, .leases = {*settled}};
    PQclear(database_run(lease_settle(&holder, &settlement, NULL, 0)));
    end_call("settle");
}

void __wrap_store_report(int64_t relay, int64_t lease, const struct breaker_report *report)
{
    __real_store_report(relay, lease, report);
    begin_call();
    struct lease_holder holder = holder_of(relay, 0);
    struct settlement settlement = {
        .has_report = true, .report = *report, .leases = {{.number = lease}}};
    PQclear(database_run(lease_settle(&holder, &settlement, NULL, 0)));
    end_call("report");
}

/* Polls and heartbeats */

static void compare_states(const struct stream_state *model, const struct stream_state *real)
{
    EXPECT(stopped);
    compare_breakers(&model->breaker, &real->breaker);
    EXPECT_MS(due_ms);
    EXPECT(has_waiting);
}

struct stream_state __wrap_store_poll_state(void)
{
    struct stream_state model = __real_store_poll_state(), real = {0};
    begin_call();
    PGresult *rows = database_ask(SESSION_RELAY,
                                  "SELECT paused, failures, hold_ms, open, has_error, due_ms, "
                                  "       has_waiting FROM outbox.poll_state('{%d}', '{0}')",
                                  STREAM);
    struct columns columns = {rows, 0, 0};
    real.stopped = columns_integer(&columns);
    real.breaker.failures = columns_integer(&columns);
    real.breaker.hold_ms = columns_integer(&columns);
    real.breaker.open = columns_integer(&columns);
    real.breaker.has_error = columns_integer(&columns);
    real.due_ms = columns_integer_or(&columns, NEVER);
    real.has_waiting = columns_integer(&columns);
    PQclear(rows);
    compare_states(&model, &real);
    return model;
}

bool __wrap_store_heartbeat(int64_t relay, int64_t generation, int64_t issued,
                            const struct i64_vec *held)
{
    begin_outer_call();
    bool known = __real_store_heartbeat(relay, generation, issued, held);
    begin_call();
    struct buf set = {0};
    query_write_set(&set, held);
    PGresult *rows =
        database_ask(SESSION_RELAY,
                     "SELECT known FROM outbox.heartbeat(%ld, %ld, %ld, %ld, '%s', "
                     "    'sim', 1, 'sim', '{audit}', '{%d}', '{}', NULL, NULL)",
                     relay, generation, scenario.lease_ms, issued, buf_text(&set), STREAM);
    expect("known", known, columns_integer(&(struct columns){rows, 0, 0}));
    PQclear(rows);
    buf_free(&set);
    end_call("heartbeat");
    return known;
}

void __wrap_store_dismiss(int64_t relay)
{
    begin_outer_call();
    __real_store_dismiss(relay);
    begin_call();
    database_do(SESSION_RELAY, "SELECT outbox.dismiss(%ld)", relay);
    end_call("dismiss");
}

void __wrap_store_reap(int64_t self)
{
    begin_outer_call();
    __real_store_reap(self);
    begin_call();
    for (bool reaped = true; reaped;) {
        PGresult *rows = database_ask(SESSION_RELAY, "SELECT FROM outbox.reap(%ld)", self);
        reaped = PQntuples(rows) > 0;
        PQclear(rows);
    }
    end_call("reap");
}
