"""Deliveries that share a row of `queue` behave exactly as those that have a row each."""

import itertools
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.rig import QUICK_RETRY
from harness.routines import STREAM, Claimer, Routines, Session

seeds = pytest.mark.parametrize("seed", range(4))


@pytest.fixture
def session(rig, db):
    """On a database where the test gives each event its position and size."""
    rig.migrate()
    session = Session(db)
    session.query("SET search_path = outbox; ALTER TABLE events DISABLE TRIGGER stamp_event")
    return session


def produce(session, rng, positions=900):
    """Inserts as several producers do at once, with gaps. Returns {position: size}."""
    statements, running, sizes = [], [], {}
    gaps = rng.choice([0, 0.02, 0.5])
    for seq in range(1, positions + 1):
        if not running or rng.random() < 0.05:
            running.append((rng.choice([1, 1, 7, 8, 50, 300]), []))
            statements.append(running[-1][1])
        length, seqs = statement = rng.choice(running)
        if rng.random() >= gaps:
            seqs.append(seq)
            sizes[seq] = rng.randrange(1, 100)
        if len(seqs) == length:
            running.remove(statement)
    for seqs in filter(None, statements):
        rng.shuffle(seqs)
        session.query("INSERT INTO events (id, action, seq, bytes, inserted_at) "
                      "SELECT seq, 'a', seq, bytes, now() FROM unnest(%s, %s) e (seq, bytes)",
                      seqs, [sizes[seq] for seq in seqs])
    session.query("SELECT setval('event_seq', %s)", positions)
    assert session.scalar("SELECT count(*) FROM queue") < len(sizes), "there are bundles"
    return sizes


def fresh(session):
    """{position: size}, after checking what every reader of a bundle relies on."""
    for row in session.query("SELECT * FROM queue WHERE seqs IS NOT NULL"):
        assert row.seqs == sorted(set(row.seqs)) and row.seq == row.seqs[0]
        assert row.seqs[0] // 64 == row.seqs[-1] // 64
        assert len(row.seqs) == len(row.sizes) == len(row.keys) and row.bytes >= sum(row.sizes)
    rows = session.query("SELECT seq, bytes FROM fresh_deliveries")
    assert len(rows) == len({row.seq for row in rows})
    return {row.seq: row.bytes for row in rows}


@seeds
def test_a_claim_takes_exactly_the_oldest_that_fit(session, seed):
    rng = random.Random(seed)
    left, cursor = produce(session, rng), 0
    while left:
        count, budget = rng.choice([1, 5, 64, 100]), rng.choice([30, 2000, 10**6, 10**6])
        head = min(left) + rng.choice([0, 10, 70, 1000])
        oldest = sorted(seq for seq in left if seq <= head)[:count]
        sums = itertools.accumulate(left[seq] for seq in oldest)
        expected = [seq for seq, total in zip(oldest, sums) if total <= budget] or oldest[:1]

        (took,) = session.query(
            "SELECT *, ARRAY(SELECT members(taken)) AS seqs "
            "FROM take_fresh(%s, %s, '{}', '{}', %s, %s, %s, %s, false)",
            STREAM, cursor, head, count, budget, rng.random() < 0.5)
        assert (took.seqs, took.total) == (expected, len(expected))
        left = {seq: size for seq, size in left.items() if seq not in expected}
        assert fresh(session) == left
        assert all(seq > took.scanned_to for seq in left)
        assert took.more or all(seq > head for seq in left)
        cursor = min(left, default=0) if rng.random() < 0.5 else took.scanned_to + 1


@seeds
@pytest.mark.parametrize("overflow", ["drop_oldest", "reject_new"])
def test_shedding_leaves_exactly_max_pending(session, seed, overflow):
    left = sorted(produce(session, random.Random(seed)))
    for limit in (400, 399, 130, 64, 63, 1):
        session.query("UPDATE streams SET max_pending = %s, "
                      "definition = definition || jsonb_build_object('overflow', %s)",
                      limit, overflow)
        (excess,) = session.call("find_overflow", stream=STREAM)
        (shed,) = session.call("dead_letter_range", stream=STREAM, **{"from": excess.first},
                               to=excess.last, reason="overflow")
        assert shed.dead_count == len(left) - limit
        left = left[-limit:] if overflow == "drop_oldest" else left[:limit]
        assert sorted(fresh(session)) == left


@seeds
def test_deleted_events_leave_the_others_of_their_bundles(session, seed):
    rng = random.Random(seed)
    left = produce(session, rng)
    deleted = [min(left), max(left), *rng.sample(sorted(left)[1:-1], 200)]
    session.query("DELETE FROM events WHERE seq = ANY (%s)", deleted)
    assert session.scalar("SELECT newest_position()") == max(left)
    assert session.scalar("SELECT detail -> 'events' FROM history WHERE command = 'delete'") == 202
    left = {seq: size for seq, size in left.items() if seq not in deleted}
    assert session.scalar("SELECT pending FROM stream_health") == len(left)
    assert session.scalar("SELECT array_agg(event_id::int ORDER BY event_id::int) "
                          "FROM deliveries WHERE state = 'pending'") == sorted(left)

    session.call("remove_orphans", **{"from": 0})
    assert fresh(session) == left


def test_an_event_inside_a_bundle_is_pending_to_every_command(rig, db):
    rig.migrate()
    ids = db.emit(200)
    assert db.scalar("SELECT count(*) FROM outbox.queue") == 4
    session = Session(db)
    assert session.call("expire_events", **{"from": 0}, keep_ms=0)[0].deleted == 0
    for id in (ids[0], ids[62], ids[63], ids[100], ids[199]):
        assert db.scalar("SELECT state FROM outbox.deliveries WHERE event_id = %s", id) == "pending"
        assert [row.detail for row in session.call("trace_deliveries", id=id)] == ["queued"]
        assert session.scalar("outbox.replay_event(%s, %s)", STREAM, id) == "already_pending"
    (step,) = session.call("replay_step", stream=STREAM, since="-infinity", until="infinity",
                           **{"from": 100}, beyond=150, credit=0)
    assert (step.queued, step.already_pending) == (0, 50)


@pytest.mark.parametrize("settings", ["enable_sort = off; SET work_mem = '64kB'",
                                      "enable_hashagg = off; SET work_mem = '64kB'"])
def test_bundles_are_in_order_whatever_the_applications_plan(session, settings):
    session.query(f"SET {settings}")
    session.query("INSERT INTO events (id, action, seq, bytes) "
                  "SELECT n, 'a', n * 7919 % 20011, 1 FROM generate_series(1, 20010) n")
    assert sorted(fresh(session)) == list(range(1, 20011))


def test_a_bundle_that_commits_during_a_claim_is_not_left_in_part(rig, db):
    """Its first position is the claim's head, and the relay's polls may be past it already."""
    rig.migrate()
    routines, producer = Routines(db), db.connect()

    def finish():
        producer.cursor().execute(
            "INSERT INTO outbox.events (id, action, seq, bytes, inserted_at) "
            "SELECT n, 'a', n, 1, now() FROM generate_series(1, 10) n; "
            "SELECT setval('outbox.event_seq', 10)")
        producer.commit()

    db.execute("ALTER TABLE outbox.events DISABLE TRIGGER stamp_event")
    in_part = 0
    for race in routines.races():
        relay, claims = Claimer(routines.first), []
        routines.second.query("ALTER SEQUENCE outbox.event_seq RESTART")
        relay.claim(ordered=False)
        producer.cursor().execute("SELECT pg_current_xact_id(), nextval('outbox.event_seq')")
        race(lambda: claims.append(relay.claim(ordered=False)), finish)
        if 0 < claims[0].total < 10:
            in_part += 1
            assert claims[0].more
        assert relay.drain() == [str(n) for n in range(1, 11)]
    assert in_part


def plan_of(session, query):
    return "\n".join(vars(row)["QUERY PLAN"] for row in session.query("EXPLAIN " + query))


def test_looking_up_some_events_does_not_read_the_whole_queue(session):
    session.query("ALTER TABLE events DISABLE TRIGGER fan_out; "
                  "INSERT INTO events (id, action, seq, bytes) "
                  "SELECT n, 'a', n, 1 FROM generate_series(1, 20000) n; "
                  "INSERT INTO queue (stream, bytes, seq) SELECT 1, 1, seq FROM events; "
                  "ANALYZE events, queue, streams")
    ids = ["100", "200", "300"]
    assert "Seq Scan on queue" not in plan_of(
        session, f"SELECT * FROM deliveries WHERE event_id = ANY (ARRAY{ids})")


@seeds
def test_each_delivery_keeps_its_key_through_splits_parking_and_probes(session, seed):
    rng = random.Random(seed)
    owners = [rng.randrange(3) for _ in range(400)]
    aggregates = {seq: (rng.choice([None, "t"]), rng.choice([None, "a", "b", "c"]))
                  for seq in range(1, 401)}
    for statement in range(3):
        seqs = [seq for seq in aggregates if owners[seq - 1] == statement]
        session.query(
            "INSERT INTO events (id, action, seq, bytes, inserted_at, tenant, aggregate_id) "
            "SELECT seq, 'a', seq, 1, now(), tenant, aggregate "
            "FROM unnest(%s, %s::text[], %s::text[]) e (seq, tenant, aggregate)",
            seqs, *map(list, zip(*(aggregates[seq] for seq in seqs))))
    session.query("INSERT INTO waiting (stream, bytes, seq, key, since, due_at) "
                  "VALUES (%s, 1, 0, key_of('t', 'a'), '2000-01-01', '2100-01-01')", STREAM)
    gone = rng.sample(sorted(aggregates), 40)
    session.query("SELECT dequeue(%s, set_of(%s::bigint[]))", STREAM, gone)
    left, parked = sorted(set(aggregates) - set(gone)), []
    while left:
        count, probe = rng.choice([1, 5, 64, 100]), rng.random() < 0.6
        oldest = left[:count]
        free = [seq for seq in oldest if aggregates[seq] != ("t", "a")]
        if probe and free:
            oldest, free = [seq for seq in oldest if seq <= free[0]], free[:1]
        (took,) = session.query(
            "SELECT *, ARRAY(SELECT members(taken)) AS seqs "
            "FROM take_fresh(%s, %s, '{}', '{}', 400, %s, 1000000, true, %s)",
            STREAM, left[0], count, probe)
        left, parked = left[len(oldest):], parked + [seq for seq in oldest if seq not in free]
        assert (took.seqs, took.total) == (free, len(free))
        assert session.scalar("ARRAY(SELECT seq FROM waiting WHERE seq > 0 ORDER BY seq)") == parked
        assert session.scalar(
            "ARRAY(SELECT seq FROM fresh_deliveries f JOIN events e USING (seq) "
            "WHERE f.key IS NOT DISTINCT FROM key_of(tenant, aggregate_id) ORDER BY seq)") == left


def test_a_probe_keeps_the_rest_of_a_bundle_that_it_has_read_whole(session):
    session.query("INSERT INTO events (id, action, seq, bytes) "
                  "SELECT n, 'a', n, 1 FROM generate_series(1, 10) n")
    session.query("SELECT take_fresh(%s, 0, '{}', '{}', 10, 100, 1000, true, true)", STREAM)
    assert session.scalar("ARRAY(SELECT seq FROM fresh_deliveries ORDER BY seq)") == [*range(2, 11)]


@pytest.mark.parametrize("ordered, streams", [(True, 1), (False, 6), (True, 6)])
def test_interleaved_bundles_that_commit_late_arrive_once(rig, db, receiver, ordered, streams):
    """Two relays; with six streams the poller finds the work. No rescan hides a fault."""
    names = [f"s{n}" for n in range(streams)]
    rig.migrate({name: {} for name in names}, ordered=ordered, batch={"max_records": 23},
                retry={**QUICK_RETRY, "max_attempts": 0})
    choose = random.Random(1)
    receiver.handler = lambda _: choose.choice([200] * 9 + [500])
    for _ in range(2):
        rig.start()

    def produce(producer):
        rng, connection, ids = random.Random(producer), db.connect(), []
        for _ in range(25):
            new = [f"{producer}-{len(ids) + n}" for n in range(rng.choice([1, 8, 20, 70]))]
            connection.cursor().execute(
                "INSERT INTO outbox.events (id, action, aggregate_id) SELECT id, 'a', %s "
                "FROM unnest(%s) id WHERE random() < 0.8 OR pg_sleep(0.001) IS NOT NULL",
                (str(producer), new))
            connection.cursor().execute("SELECT pg_sleep(%s)", [rng.random() / 30])  # commits late
            connection.commit()
            ids += new
        return ids

    with ThreadPoolExecutor(4) as pool:
        produced = list(pool.map(produce, range(4)))
    for name in names:
        rig.wait_until_settled(name)
        accepted = rig.accepted(name)
        assert sorted(accepted) == sorted(sum(produced, []))
        for producer, ids in enumerate(produced if ordered else []):
            assert [id for id in accepted if id.startswith(f"{producer}-")] == ids
