"""The routines keep their promises whatever commits between two of their statements."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.rig import insert
from harness.routines import STREAM, Claimer, Routines

GRANTED, ELSEWHERE = 0, 3


@pytest.fixture
def routines(rig):
    rig.migrate(ordered=True)
    return Routines(rig.db)


@pytest.fixture
def producer(db):
    return db.connect()


def insert_scheduled(producer, id):
    """Inserts an event that goes to `waiting`, and returns when it is due."""
    producer.cursor().execute(
        "INSERT INTO outbox.events (id, action, aggregate_id, deliver_at) "
        "VALUES (%s, 'a', 'a', clock_timestamp() + '5 ms'); SELECT pg_sleep(0.005)", [id])


def emit(session, id):
    return session.query("INSERT INTO outbox.events (id, action, aggregate_id) "
                         "VALUES (%s, 'a', 'a') RETURNING seq", id)[0].seq


def places(session):
    """In how many places of the tables a delivery is pending."""
    return session.scalar("SELECT count(*) FROM outbox.pending")


# A producer commits during a claim


@pytest.mark.parametrize("newest", [False, True])
def test_a_transaction_with_events_on_both_sides_of_the_cursor(routines, producer, newest):
    for race in routines.races():
        relay = Claimer(routines.first)
        insert(producer, "1", aggregate_id="a")
        relay.claim()
        insert(producer, "2", aggregate_id="a")
        race(lambda: relay.claim(newest=newest), producer.commit)
        assert relay.drain() == ["1", "2"]


def test_the_newest_event_may_have_committed_behind_the_cursor(routines, producer):
    relay = Claimer(routines.first)
    insert(producer, "1")
    relay.claim()
    producer.commit()
    assert relay.claim(newest=True).total == 1


def test_one_insert_with_rows_on_both_sides_of_the_cursor(routines, producer):
    """It takes no pause: a claim need only come while the statement runs."""
    statement = """
        INSERT INTO outbox.events (id, action, aggregate_id)
        SELECT n, 'a', n % 40 || CASE WHEN n = 59 THEN pg_advisory_xact_lock(59)::text ELSE '' END
        FROM generate_series(1, 200) n"""
    for race in routines.races():
        relay = Claimer(routines.first)
        routines.second.query("SELECT pg_advisory_lock(59)")
        with ThreadPoolExecutor(1) as pool:
            inserting = pool.submit(producer.cursor().execute, statement)
            try:
                assert routines.wait_until_blocked(inserting, producer.get_backend_pid())
                relay.claim()
            finally:
                routines.second.query("SELECT pg_advisory_unlock(59)")
            inserting.result()
        race(relay.claim, producer.commit)
        assert list(map(int, relay.drain())) == list(range(1, 201))


@pytest.mark.parametrize("claim", ["due", "probe"])
@pytest.mark.parametrize("cursor_has_passed", [False, True])
def test_a_scheduled_event_follows_a_fresh_one(routines, producer, claim, cursor_has_passed):
    for race in routines.races():
        relay = Claimer(routines.first)
        insert(producer, "fresh", aggregate_id="a")
        if cursor_has_passed:
            relay.claim()
        insert_scheduled(producer, "scheduled")
        if claim == "probe":
            routines.second.query("UPDATE outbox.stream_state SET opened_at = now()")
        race(lambda: relay.claim(due=claim == "due"), producer.commit)
        assert relay.drain() == ["fresh", "scheduled"]


def test_a_fresh_event_follows_one_that_fell_due_during_the_claim(routines, producer):
    def produce():
        insert_scheduled(producer, "scheduled")
        insert(producer, "fresh", aggregate_id="a")
        producer.commit()

    for race in routines.races():
        relay = Claimer(routines.first)
        race(relay.claim, produce)
        assert relay.drain() == ["scheduled", "fresh"]


@pytest.mark.parametrize("overtaken", [False, True])
def test_a_transaction_that_begins_during_a_claim_is_watched(routines, producer, overtaken):
    """A snapshot lists an open transaction only once a younger one has ended."""
    def begin():
        insert(producer, "1", aggregate_id="a")
        if overtaken:
            routines.second.query("SELECT pg_current_xact_id()")

    for race in routines.races():
        relay = Claimer(routines.first)
        race(relay.claim, begin)
        producer.commit()
        emit(routines.second, "2")
        assert relay.drain() == ["1", "2"]


def test_a_transaction_that_ends_before_it_was_ever_watched(routines, producer):
    for race in routines.races():
        relay = Claimer(routines.first)
        insert(producer, "1", aggregate_id="a")
        race(relay.claim, producer.commit)
        emit(routines.second, "2")
        assert relay.drain() == ["1", "2"]


# Relays, commands and housekeeping run at once


def either_way(routines, swapped):
    """The two sessions, and a function that puts two calls in the order that race() wants."""
    sessions = (routines.first, routines.second)
    order = -1 if swapped else 1
    return *sessions[::order], lambda *calls: calls[::order]


both_ways = pytest.mark.parametrize("swapped", [False, True])


@both_ways
@pytest.mark.parametrize("ending", ["heartbeat", "dismiss"])
def test_a_delayed_claim_leaves_no_lease_that_nobody_holds(routines, swapped, ending):
    own, other, ordered = either_way(routines, swapped)
    for race in routines.races():
        relay = Claimer(own)
        emit(own, "1")
        race(*ordered(relay.claim, {
            "heartbeat": lambda: relay.heartbeat(other, generation=2, issued=1),
            "dismiss": lambda: other.call("dismiss", relay=relay.id)}[ending]))
        assert (own.scalar("SELECT count(*) FROM outbox.leases"), places(own)) == (0, 1)


def test_two_relays_never_both_lease_from_an_ordered_stream(routines):
    for race in routines.races():
        relay, rival = Claimer(routines.first), Claimer(routines.second, id=2)
        emit(routines.second, "1")
        race(relay.claim, lambda: (rival.claim(), emit(routines.second, "2")))
        relay.claim()
        rival.claim()
        assert routines.first.scalar("SELECT count(DISTINCT relay) FROM outbox.leases") == 1


@both_ways
def test_a_replay_does_not_double_a_delivery_that_is_being_claimed(routines, swapped):
    own, other, ordered = either_way(routines, swapped)
    other.query("SET search_path = outbox")  # requeue is no entry point, and has none of its own
    for race in routines.races():
        relay = Claimer(own)
        seq = emit(own, "1")
        race(*ordered(relay.claim, lambda: other.call("requeue", stream=STREAM, seqs=[seq])))
        assert places(own) == 1


def expire(session):
    session.call("expire_events", **{"from": 0}, keep_ms=0)


def test_retention_keeps_an_event_whose_delivery_is_moving(routines):
    for race in routines.races():
        relay = Claimer(routines.second)
        emit(routines.second, "1")
        race(lambda: expire(routines.first),
             lambda: (relay.claim(), relay.settle(delivered=False)))
        assert relay.drain() == ["1"]


@both_ways
def test_retention_keeps_a_dead_letter_that_is_being_retried(routines, swapped):
    own, other, ordered = either_way(routines, swapped)
    for race in routines.races():
        relay = Claimer(own)
        seq = emit(own, "1")
        own.call("dead_letter_range", stream=STREAM, **{"from": seq}, to=seq, reason="overflow")
        race(*ordered(
            lambda: own.call("clear_dead", stream=STREAM, selection='{"died_until": "infinity"}',
                             **{"from": 0}, retry=True, credit=0),
            lambda: expire(other)))
        assert relay.drain() == ["1"]


@both_ways
def test_a_deleted_event_that_is_being_handed_back_holds_nothing_up(routines, swapped):
    own, other, ordered = either_way(routines, swapped)

    def delete():
        other.query("DELETE FROM outbox.events WHERE id = '1'")
        other.call("remove_orphans", **{"from": 0})

    for race in routines.races():
        relay = Claimer(own)
        emit(own, "1")
        relay.claim()
        race(*ordered(lambda: relay.settle(delivered=False), delete))
        other.call("remove_orphans", **{"from": 0})
        assert other.scalar("SELECT count(*) FROM outbox.waiting") == 0


def register(session, migrating, **changes):
    definition = session.scalar("SELECT definition FROM outbox.streams")
    session.call("register", streams=json.dumps({"audit": {**definition, **changes}}),
                 notify=True, migrating=migrating)


def remove(session):
    session.query("UPDATE outbox.streams SET enabled = false, removed = true")


def test_a_stream_that_was_brought_back_is_not_emptied_as_removed(routines):
    for race in routines.races():
        relay = Claimer(routines.second)
        emit(routines.second, "old")
        remove(routines.second)
        race(lambda: routines.first.call("dead_letter_removed"),
             lambda: (register(routines.second, migrating=True), emit(routines.second, "new")))
        assert "new" in relay.drain()


def test_a_relay_that_registers_does_not_undo_a_removal(routines):
    for turn, race in enumerate(routines.races()):
        race(lambda: register(routines.first, migrating=False, max_pending=turn + 1),
             lambda: remove(routines.second))
        assert routines.first.scalar("SELECT removed AND NOT enabled FROM outbox.streams")


def test_two_relays_that_repair_the_sequence_do_not_set_it_back(routines):
    sessions = (routines.first, routines.second)
    for session in sessions:
        session.query("SET search_path = outbox")
    for race in routines.races():
        emit(routines.second, "0")
        copied = emit(routines.second, "copied")
        routines.second.query("SELECT setval('outbox.event_seq', %s)", copied - 1)
        race(lambda: routines.first.call("repair_sequence"),
             lambda: (routines.second.call("repair_sequence"), emit(routines.second, "1")))
        assert emit(routines.second, "2") == copied + 2


# Without a race


def test_a_lease_is_read_in_order_whatever_the_plan(routines, db):
    ids = db.emit(300)
    db.psql("SET search_path = outbox; SELECT dequeue(1, set_of('{100, 200, 300}'))")
    db.execute("UPDATE outbox.events SET message = 'moved on disk' WHERE seq % 2 = 0")
    db.execute("ALTER FUNCTION outbox.read_lease RESET ALL")
    relay = Claimer(routines.first)
    relay.claim()
    routines.first.query("SET search_path = outbox; SET enable_indexscan = off")
    assert relay.read() == [id for seq, id in enumerate(ids, 1) if seq % 100]


def test_a_clock_that_was_set_back_lets_no_event_pass(routines):
    session = routines.first
    relay = Claimer(session)
    emit(session, "1")
    session.query("ALTER TABLE outbox.events DISABLE TRIGGER stamp_event; "
                  "UPDATE outbox.events SET inserted_at = now() + '1 hour'; "
                  "ALTER TABLE outbox.events ENABLE TRIGGER stamp_event")
    relay.claim()
    relay.settle(delivered=False)
    emit(session, "2")
    assert relay.drain() == ["1", "2"]


def test_order_that_is_turned_on_again_waits_for_other_relays(routines):
    owner, other = Claimer(routines.first), Claimer(routines.second, id=2)
    assert owner.claim().answer == GRANTED
    emit(routines.first, "1")
    assert other.claim(ordered=False).total == 1
    emit(routines.first, "2")
    assert owner.claim().answer == ELSEWHERE
    other.settle()
    assert owner.claim().total == 1
