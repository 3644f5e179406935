"""With `ordered`, an aggregate's events are first accepted in the order of their inserts."""

import json
import random
from collections import defaultdict
from signal import SIGCONT, SIGSTOP

import pytest

from harness import Fault, Reply, wait_until
from harness.rig import NEVER, NO_BREAKER, NO_RETRY, QUICK_RETRY, SERIAL, refusing, stays


def emit_interleaved(db, aggregates, each):
    """Event `a-n` is the nth of aggregate a. The versions run backwards: they decide nothing."""
    return db.column(
        "INSERT INTO outbox.events (id, action, aggregate_id, aggregate_version) "
        "SELECT a || '-' || n, 'a', a, -n FROM generate_series(1, %s) n, generate_series(1, %s) a "
        "ORDER BY n, a RETURNING id", each, aggregates)


def by_aggregate(ids):
    """Each aggregate's ids, in the order of their first appearance."""
    groups = defaultdict(list)
    for id in dict.fromkeys(ids):
        groups[id.split("-")[0]].append(id)
    return groups


@pytest.mark.parametrize("format, each", [("ndjson", 60), ("webhook", 15)])
def test_order_holds_through_failures_splits_and_competition(rig, db, receiver, format, each):
    rig.migrate(ordered=True, format=format, batch={"max_records": 16} if each > 15 else {},
                retry={**QUICK_RETRY, "max_attempts": 0})
    choose, accepted = random.Random(1), []

    def unreliable(request):
        answer = choose.choice([200] * 8 + [500, 429, 400, 400, Fault.RESET])
        if answer == 400 and len(request.ids) == 1:
            answer = 200
        if answer == 200:
            accepted.extend(request.ids)
        return answer

    receiver.handler = unreliable
    for _ in range(3):
        rig.outboxd.start()
    ids = emit_interleaved(db, 20, each)
    rig.wait_until_settled()
    assert by_aggregate(accepted) == by_aggregate(ids)
    assert len(accepted) == len(ids)


@pytest.mark.parametrize("aggregates, each", [(1, 1000), (10, 100), (1000, 1)])
def test_batches_stay_full(rig, db, receiver, aggregates, each):
    rig.migrate(ordered=True, batch={"max_records": 100}, http=SERIAL)
    ids = emit_interleaved(db, aggregates, each)
    rig.outboxd.drain()
    assert by_aggregate(receiver.ids()) == by_aggregate(ids)
    assert rig.sizes() == [100] * 10


def test_an_aggregate_in_flight_holds_back_only_itself(rig, db, receiver):
    rig.migrate(ordered=True)
    gate = rig.hold()
    db.emit(id="first", aggregate_id="a")
    db.emit(id="loose")
    rig.start()
    rig.start()
    receiver.wait_for_requests(1)
    receiver.handler = None
    db.emit(id="second", aggregate_id="a")
    others = db.emit(aggregate_id="b") + db.emit() + db.emit(aggregate_id="")
    rig.wait_for(others)
    rig.assert_no_requests(0.2)
    assert sorted(receiver.ids()) == sorted(others)
    gate.open()
    rig.wait_for(["second"])


def test_a_stuck_aggregate_with_a_long_tail_lets_the_others_by(rig, db, receiver):
    rig.migrate(ordered=True, retry=NO_RETRY, circuit_breaker=NO_BREAKER,
                database={"poll_interval": NEVER})
    receiver.handler = refusing(["stuck"], 500)
    db.emit(id="stuck", aggregate_id="a")
    rig.outboxd.start()
    wait_until(lambda: rig.deliveries()["stuck"].attempts, "a failed attempt")
    db.emit(20000, aggregate_id="a")
    others = []
    for _ in range(5):
        others += db.emit(aggregate_id="b")
        rig.wait_for(others)
    assert receiver.ids() == others


@pytest.mark.parametrize("status, reason", [(500, "max_attempts"), (400, "rejected")])
def test_once_the_failing_event_is_dead_the_rest_go_on(rig, db, receiver, status, reason):
    rig.migrate(ordered=True, retry={**QUICK_RETRY, "max_attempts": 4}, circuit_breaker=NO_BREAKER)
    ids = emit_interleaved(db, 3, 10)
    receiver.handler = refusing(["2-3"], status)
    rig.outboxd.drain()
    assert rig.dead() == {"2-3": reason}
    assert by_aggregate(receiver.ids()) == by_aggregate(id for id in ids if id != "2-3")
    sent = [request.ids for request in receiver.requests]
    assert not any("2-3" in ids for ids in sent[max(
        number for number, ids in enumerate(sent) if "2-4" in ids):])


def test_a_refused_event_holds_its_aggregate_until_it_is_dead(rig, db, receiver):
    rig.migrate(ordered=True, circuit_breaker=NO_BREAKER, retry={**QUICK_RETRY, "max_attempts": 0})
    receiver.handler = refusing(["1-1"])
    ids = emit_interleaved(db, 1, 8)
    rig.outboxd.start()
    wait_until(lambda: rig.deliveries()["1-1"].attempts >= 3, "three failed attempts")
    assert receiver.ids() == []
    other = db.emit()
    rig.wait_until_settled()
    assert (rig.dead(), receiver.ids()) == ({"1-1": "rejected"}, other + ids[1:])


def test_an_event_that_is_too_large_holds_nothing_back(rig, db, receiver):
    rig.migrate(ordered=True, batch={"max_bytes": 2000})
    ids = db.emit(30, aggregate_id="a")
    db.emit(aggregate_id="a", payload=["x" * 3000])
    ids += db.emit(30, aggregate_id="a")
    rig.outboxd.drain()
    assert receiver.ids() == ids


def test_deleting_the_failing_event_frees_its_aggregate(rig, db, receiver):
    rig.migrate(ordered=True, retry=NO_RETRY, circuit_breaker=NO_BREAKER)
    receiver.handler = refusing(["stuck"], 500)
    db.emit(id="stuck", aggregate_id="a")
    rig.outboxd.start()
    wait_until(lambda: rig.deliveries()["stuck"].attempts, "a failed attempt")
    ids = db.emit(5, aggregate_id="a")
    rig.wait_for(db.emit())
    db.execute("DELETE FROM outbox.events WHERE id = 'stuck'")
    rig.wait_for(ids)
    assert receiver.ids()[1:] == ids


def test_shedding_the_failing_event_frees_its_aggregate(rig, db, receiver):
    rig.migrate(ordered=True, retry=NO_RETRY, circuit_breaker=NO_BREAKER,
                backpressure={"max_pending": 5})
    receiver.handler = refusing(["stuck"], 500)
    db.emit(id="stuck", aggregate_id="a")
    rig.outboxd.start()
    wait_until(lambda: rig.deliveries()["stuck"].attempts, "a failed attempt")
    ids = db.emit(10, aggregate_id="a")
    rig.wait_until_settled()
    assert receiver.ids() == ids[5:]


def test_a_probe_does_not_jump_the_queue(rig, db, receiver):
    rig.migrate(ordered=True, batch={"max_records": 4},
                circuit_breaker={"failure_threshold": 1, "cooldown": "50ms"})
    receiver.script(*[500] * 6)
    ids = emit_interleaved(db, 2, 10)
    rig.outboxd.drain()
    assert {id for request in receiver.requests[1:7] for id in request.ids} <= {
        "1-1", "2-1", "1-2", "2-2"}
    assert by_aggregate(receiver.ids()) == by_aggregate(ids)


def test_order_survives_a_killed_relay(rig, db, receiver):
    rig.migrate(ordered=True, batch={"max_records": 5}, database={"lease": "1s"})
    rig.hold()
    ids = emit_interleaved(db, 4, 20)
    relay = rig.outboxd.start()
    receiver.wait_for_requests(1)
    relay.kill()
    receiver.handler = None
    rig.outboxd.drain()
    assert by_aggregate(receiver.ids()) == by_aggregate(ids)


def test_a_relay_that_wakes_sends_nothing_out_of_turn(rig, db, receiver):
    """Its first request fails late; by then another relay has that event on the wire."""
    rig.migrate(ordered=True, format="webhook", database={"lease": "1s"}, http={"timeout": NEVER})
    old_gate = rig.hold()
    ids = emit_interleaved(db, 1, 5)
    frozen = rig.outboxd.start()
    receiver.wait_for_requests(1)
    frozen.signal(SIGSTOP)
    new_gate = rig.hold()
    rig.outboxd.start()
    receiver.wait_for_requests(2)
    old_gate.open(500)
    frozen.signal(SIGCONT)
    stays(lambda: {id for request in receiver.requests for id in request.ids} == {"1-1"},
          "only the first event is sent")
    new_gate.open()
    rig.wait_until_settled()
    assert by_aggregate(receiver.ids()) == by_aggregate(ids)


def test_a_scheduled_event_holds_nothing_back(rig, db, receiver):
    rig.migrate(ordered=True)
    db.emit(aggregate_id="a", deliver_at="2999-01-01")
    ids = db.emit(3, aggregate_id="a")
    rig.outboxd.drain()
    assert receiver.ids() == ids


def test_turning_order_on_applies_to_the_backlog(rig, db, receiver):
    rig.migrate(batch={"max_records": 5})
    ids = emit_interleaved(db, 2, 20)
    rig.configure(ordered=True, batch={"max_records": 5})
    receiver.script(500, 200, 500)
    rig.outboxd.drain()
    assert by_aggregate(receiver.ids()) == by_aggregate(ids)


def test_turning_order_off_strands_nothing(rig, db, receiver):
    rig.migrate(ordered=True, retry=NO_RETRY, circuit_breaker=NO_BREAKER)
    receiver.handler = refusing(["stuck"], 500)
    db.emit(id="stuck", aggregate_id="a")
    relay = rig.outboxd.start()
    wait_until(lambda: rig.deliveries()["stuck"].attempts, "a failed attempt")
    ids = db.emit(5, aggregate_id="a")
    rig.wait_for(db.emit())
    relay.stop()
    rig.configure()
    rig.outboxd.start()
    rig.wait_for(ids)


def test_where_items_are_accepted_separately_a_request_has_one_of_an_aggregate(rig, db, receiver):
    rig.migrate(ordered=True, format="elasticsearch", elasticsearch={"index": "audit"})
    requests, accepted, throttled = [], [], {"1-2", "3-1"}

    def bulk(request):
        ids = [json.loads(line)["create"]["_id"] for line in request.body.splitlines()[::2]]
        requests.append(ids)
        statuses = [429 if id in throttled else 201 for id in ids]
        accepted.extend(id for id in ids if id not in throttled)
        throttled.difference_update(ids)
        return Reply(body={"errors": 429 in statuses,
                           "items": [{"create": {"status": status}} for status in statuses]})

    receiver.handler = bulk
    ids = emit_interleaved(db, 5, 4)
    rig.outboxd.drain()
    assert all(len(by_aggregate(request)) == len(request) for request in requests)
    assert max(map(len, requests)) == 5
    assert by_aggregate(accepted) == by_aggregate(ids)


def test_an_event_parked_while_its_predecessor_is_being_cleared_away_goes_on(rig, db, receiver):
    rig.migrate(ordered=True, retry=NO_RETRY, circuit_breaker=NO_BREAKER)
    receiver.handler = refusing(["first"], 500)
    rig.outboxd.start()
    db.emit(id="first", aggregate_id="a")
    wait_until(lambda: rig.states()["first"] == ("pending", 1), "the first to fail")

    # This holds up the relay's transaction, so that it is older than the event that it must wake.
    holder = db.connect()
    holder.cursor().execute("SELECT outbox.lock_retention()")
    db.execute("DELETE FROM outbox.events WHERE id = 'first'")
    wait_until(lambda: db.query("SELECT pid FROM pg_stat_activity WHERE wait_event = 'advisory' "
                                "AND datname = current_database()"), "the clearing to begin")
    db.emit(id="second", aggregate_id="a")
    wait_until(lambda: rig.deliveries()["second"].next_attempt_at is None, "it to be parked")
    holder.commit()
    rig.wait_for(["second"])
