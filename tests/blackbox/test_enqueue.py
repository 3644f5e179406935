"""One INSERT enqueues, however it is written, and costs the producer no wait and no failure."""

import io
import uuid
from datetime import datetime, timezone

import psycopg2
import pytest

from harness import wait_until
from harness.rig import NO_BREAKER, NO_RETRY, SERIAL, insert, refusing

OPTIONAL_TEXTS = ["aggregate_id", "category", "outcome", "severity", "message", "source_ip",
                  "actor_type", "actor_id", "target_type", "target_id", "traceparent"]
COLUMNS = ["id", "action", "payload", "occurred_at", "aggregate_version", "deliver_at",
           *OPTIONAL_TEXTS]


def impatient(db, isolation="READ COMMITTED"):
    """A connection on which waiting for a lock is an error."""
    connection = db.connect()
    connection.cursor().execute("SET lock_timeout = 1")
    connection.commit()
    connection.isolation_level = isolation
    return connection


def test_defaults(rig, db):
    rig.migrate()
    connection = db.connect()
    cursor = connection.cursor()
    ids = []
    for _ in range(3):
        cursor.execute("SELECT clock_timestamp() FROM pg_sleep(0.003)")
        (before,) = cursor.fetchone()
        cursor.execute("INSERT INTO outbox.events (action) VALUES ('a') "
                       "RETURNING id, payload::text, occurred_at, clock_timestamp()")
        id, payload, occurred_at, after = cursor.fetchone()
        assert str(uuid.UUID(id)) == id and uuid.UUID(id).version == 7
        assert abs(int(id[:8] + id[9:13], 16) / 1000 - occurred_at.timestamp()) < 1
        assert payload == "{}"
        assert before <= occurred_at <= after, "the moment of the insert, not of BEGIN"
        ids.append(id)
    assert ids == sorted(set(ids))


def test_each_enabled_stream_gets_a_delivery_in_the_same_transaction(rig, db, receiver):
    rig.migrate({"a": {}, "b": {}, "off": {"enabled": False}})
    connection = db.connect()
    insert(connection, "e")
    cursor = connection.cursor()
    cursor.execute("SELECT stream, event_id, state, attempts FROM outbox.deliveries ORDER BY 1")
    assert cursor.fetchall() == [("a", "e", "pending", 0), ("b", "e", "pending", 0)]
    assert db.query("SELECT FROM outbox.deliveries") == []
    connection.commit()
    assert rig.outboxd.drain()["delivered"] == 2
    assert sorted(request.path for request in receiver.requests) == ["/a", "/b"]


def test_a_rollback_leaves_nothing(rig, db, receiver):
    rig.migrate()
    connection = db.connect()
    insert(connection, "rolled back")
    connection.rollback()
    insert(connection, "kept")
    connection.cursor().execute("SAVEPOINT s")
    insert(connection, "rolled back to a savepoint")
    connection.cursor().execute("ROLLBACK TO s")
    connection.commit()
    rig.outboxd.drain()
    assert receiver.ids() == list(rig.deliveries()) == ["kept"]
    assert db.column("SELECT id FROM outbox.events") == ["kept"]


@pytest.mark.parametrize("unset", [None, ""])
def test_an_orm_names_every_column(rig, db, receiver, unset):
    rig.migrate()
    values = {**dict.fromkeys(COLUMNS), **dict.fromkeys(["id", *OPTIONAL_TEXTS], unset),
              "action": "a"}
    row = tuple(values.values())
    ids = db.column(f"INSERT INTO outbox.events ({', '.join(values)}) VALUES %s, %s RETURNING id",
                    row, row)
    assert len(set(map(uuid.UUID, ids))) == 2
    rig.outboxd.drain()
    assert receiver.ids() == ids
    for event in receiver.events():
        assert list(event) == ["id", "action", "occurred_at", "payload"]
        assert event["payload"] == {}


def test_action_is_required(rig, db):
    rig.migrate()
    with pytest.raises(psycopg2.IntegrityError, match="action"):
        db.execute("INSERT INTO outbox.events (payload) VALUES ('{}')")


def test_copy(rig, db, receiver):
    rig.migrate(filter={"deny": ["noise"]})
    rows = 'mine,a,"{""n"":1}"\n,a,\n"",a,[]\nunwanted,noise,{}\n' + ",a,7\n" * 3000
    db.connect(autocommit=True).cursor().copy_expert(
        "COPY outbox.events (id, action, payload) FROM STDIN (FORMAT csv)", io.StringIO(rows))
    rig.configure(filter={"deny": ["noise"]}, http=SERIAL)
    rig.outboxd.drain()
    assert [event["payload"] for event in receiver.events()] == [{"n": 1}, {}, []] + [7] * 3000
    assert len(set(receiver.ids())) == 3003


def test_an_id_of_ones_own_makes_the_insert_idempotent(rig, db, receiver):
    rig.migrate()
    again = "INSERT INTO outbox.events (id, action) VALUES %s, %s ON CONFLICT DO NOTHING"
    db.execute(again, ("one", "a"), ("one", "a"))
    rig.outboxd.drain()
    db.execute(again, ("one", "a"), ("two", "a"))
    db.execute("INSERT INTO outbox.events (id, action) VALUES ('two', 'a') "
               "ON CONFLICT (id) DO NOTHING")
    with pytest.raises(psycopg2.errors.UniqueViolation):
        db.emit(id="one")
    rig.outboxd.drain()
    assert receiver.ids() == ["one", "two"]


def test_any_json_value_and_jsonb(rig, db, receiver):
    rig.migrate()
    for payload in ("null", "true", "1.5", '"text"', "[1]"):
        db.emit(payload=payload)
    db.execute("INSERT INTO outbox.events (action, payload) "
               "VALUES ('a', jsonb_build_object('k', 1))")
    rig.outboxd.drain()
    assert [event["payload"] for event in receiver.events()] == [
        None, True, 1.5, "text", [1], {"k": 1}]


def test_the_whole_envelope(rig, db, receiver):
    rig.migrate()
    db.emit(id="e", action="user.login", payload={"mfa": True}, aggregate_version=-2**63,
            occurred_at="2026-03-01 11:30:00.123456+02", deliver_at="2020-01-01",
            **{name: f"odd {name}" for name in OPTIONAL_TEXTS})
    rig.outboxd.drain()
    assert receiver.events() == [{
        "id": "e", "action": "user.login", "occurred_at": "2026-03-01T09:30:00.123456Z",
        "aggregate_id": "odd aggregate_id", "aggregate_version": -2**63,
        "category": "odd category", "outcome": "odd outcome", "severity": "odd severity",
        "message": "odd message", "source_ip": "odd source_ip",
        "actor": {"type": "odd actor_type", "id": "odd actor_id"},
        "target": {"type": "odd target_type", "id": "odd target_id"},
        "traceparent": "odd traceparent", "payload": {"mfa": True}}]


def test_a_producer_needs_only_its_grant(rig, db):
    rig.migrate()
    producer = db.role("producer")
    db.execute(f"GRANT USAGE ON SCHEMA outbox TO {producer}; "
               f"GRANT INSERT, SELECT (id) ON outbox.events TO {producer}")
    ids = db.column("INSERT INTO outbox.events (id, action) VALUES (DEFAULT, 'a'), (NULL, 'a') "
                    "ON CONFLICT (id) DO NOTHING RETURNING id", user=producer)
    assert sorted(rig.deliveries()) == sorted(ids) != []


def test_filters(rig, db):
    actions = ["user.login", "user.", "userXlogin", "User.login", "a.user.login", "user.a\nb",
               "a_b", "aXb", "a%b", "a\\b", "a\\", "a*b", "[ab]", "a"]
    cases = {
        "everything": ({}, actions),
        "star": ({"allow": ["*"]}, actions),
        "prefix": ({"allow": ["user.*"]}, ["user.login", "user.", "user.a\nb"]),
        "suffix": ({"allow": ["*.login"]}, ["user.login", "User.login", "a.user.login"]),
        "middle": ({"allow": ["a*b"]}, ["a_b", "aXb", "a%b", "a\\b", "a*b"]),
        "whole": ({"allow": ["user.login", "a"]}, ["user.login", "a"]),
        "literal": ({"allow": ["a_b", "a%b", "a\\", "[ab]"]}, ["a_b", "a%b", "a\\", "[ab]"]),
        "backslash": ({"allow": ["a\\*"]}, ["a\\b", "a\\"]),
        "overlap": ({"allow": ["user.l*", "user.*n"]}, ["user.login"]),
        "deny": ({"deny": ["*a*", "user*"]}, ["User.login"]),
        "deny_wins": ({"allow": ["user.login", "a"], "deny": ["*.login"]}, ["a"]),
    }
    rig.migrate({name: {"filter": filter} for name, (filter, _) in cases.items()})
    db.execute("INSERT INTO outbox.events (id, action) SELECT a, a FROM unnest(%s) a", actions)
    assert ({name: sorted(rig.deliveries(name)) for name in cases}
            == {name: sorted(admitted) for name, (_, admitted) in cases.items()})


def test_an_event_that_no_stream_admits_is_kept_for_replay(rig, db, receiver):
    rig.migrate(filter={"allow": ["other"]})
    ids = db.emit()
    assert rig.outboxd.drain()["delivered"] == 0
    rig.migrate()
    assert rig.deliveries() == {}
    rig.outboxd.run("replay", "audit", "--since", "1h")
    rig.outboxd.drain()
    assert receiver.ids() == ids


def test_a_change_of_streams_applies_to_later_transactions(rig, db):
    rig.migrate({"audit": {"filter": {"allow": ["old"]}}})
    connection = impatient(db)
    insert(connection, "before", action="old")
    rig.migrate({"audit": {"filter": {"allow": ["new"]}}, "added": {}})
    connection.commit()
    insert(connection, "denied", action="old")
    insert(connection, "after", action="new")
    connection.commit()
    assert sorted(rig.deliveries()) == ["after", "before"]
    assert sorted(rig.deliveries("added")) == ["after", "denied"]


@pytest.mark.parametrize("isolation", ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"])
def test_producers_never_wait_or_conflict(rig, db, receiver, isolation):
    db.execute(f"ALTER DATABASE {db.name} SET default_transaction_isolation = '{isolation}'")
    rig.migrate({"audit": {}, "ordered": {"ordered": True}}, circuit_breaker=NO_BREAKER)
    receiver.handler = lambda _: 500 if len(receiver.requests) % 5 == 0 else 200
    rig.start_idle()
    producers = [impatient(db, isolation) for _ in range(4)]
    ids = []
    for turn in range(30):
        for number, producer in enumerate(producers * 2):
            ids.append(insert(producer, f"{turn}-{number}", aggregate_id="shared"))
        if turn == 15:
            rig.outboxd.run("pause", "audit")
            rig.outboxd.run("resume", "audit")
            rig.migrate({"audit": {"filter": {"deny": ["x"]}}, "ordered": {"ordered": True}})
        for producer in reversed(producers):
            producer.commit()
    rig.wait_until_settled()
    assert sorted(rig.accepted("audit")) == sorted(ids)


def test_a_request_in_flight_holds_no_transaction_open(rig, db, receiver):
    rig.migrate()
    rig.hold()
    db.emit(3)
    rig.outboxd.start()
    receiver.wait_for_requests(1)
    wait_until(lambda: db.scalar(
        "SELECT count(*) = 0 FROM pg_stat_activity WHERE datname = current_database() "
        "AND xact_start IS NOT NULL AND pid <> pg_backend_pid()"), "no open transaction", 5)


@pytest.mark.parametrize("erase", ["DELETE FROM outbox.events", "TRUNCATE outbox.events",
                                   "TRUNCATE outbox.events RESTART IDENTITY"])
def test_erasing_events_cancels_them_in_every_state(rig, db, receiver, erase):
    rig.migrate(format="webhook", retry=NO_RETRY, circuit_breaker=NO_BREAKER,
                batch={"max_bytes": 2000})
    relay = rig.start_idle()
    db.emit(id="delivered")
    db.emit(id="dead", payload=["x" * 3000])
    rig.wait_until_settled()
    receiver.handler = refusing(["waiting"], 500)
    db.emit(id="waiting")
    db.emit(id="scheduled", deliver_at="2999-01-01")
    wait_until(lambda: rig.states()["waiting"] == ("pending", 1), "a failed attempt")
    gate = rig.hold()
    db.emit(id="in flight")
    receiver.wait_for_requests(3)
    rig.outboxd.run("pause", "audit")
    db.emit(id="fresh")

    db.execute(erase)
    assert (rig.deliveries(), rig.dead()) == ({}, {})
    assert (rig.health().pending, rig.health().dead) == (0, 0)

    gate.open(500)
    receiver.handler = None
    rig.outboxd.run("resume", "audit")
    later = db.emit(8)
    rig.wait_for(later)
    relay.stop()
    assert rig.states() == dict.fromkeys(later, ("delivered", 0))
    assert sorted(receiver.ids()) == sorted(["delivered", *later])


def test_deleting_some_events_spares_the_others(rig, db, receiver):
    rig.migrate(batch={"max_records": 10}, http=SERIAL)
    ids = db.emit(50)
    db.execute("DELETE FROM outbox.events WHERE id = ANY(%s)", ids[:25] + ids[30:45])
    assert rig.health().pending == 10
    assert rig.outboxd.drain()["delivered"] == 10
    assert receiver.ids() == ids[25:30] + ids[45:]


def test_an_erased_event_is_not_retried(rig, db, receiver):
    rig.migrate()
    gate = rig.hold()
    erased, kept = db.emit(2)
    relay = rig.outboxd.start("--until-empty")
    receiver.wait_for_requests(1)
    db.execute("DELETE FROM outbox.events WHERE id = %s", erased)
    receiver.handler = None
    gate.open(500)
    relay.wait()
    assert receiver.ids() == [kept]


def test_deletes_work_under_a_publication_of_all_tables(rig, db, receiver):
    db.execute("CREATE PUBLICATION everything FOR ALL TABLES", user="postgres")
    rig.migrate({"audit": {}, "ordered": {"ordered": True, "rate_limit": 1000}})
    ids = db.emit(4, aggregate_id="a")
    receiver.script(500, 500)
    assert rig.outboxd.drain()["delivered"] == 8
    assert len(db.query("DELETE FROM outbox.events RETURNING id")) == len(ids)


def test_age_goes_by_the_insert(rig, db):
    rig.migrate()
    before = datetime.now(timezone.utc)
    db.emit(occurred_at="1999-01-01")
    assert before <= rig.health().oldest_pending_at <= datetime.now(timezone.utc)
