"""The circuit breaker is one for all relays, outlives them, and lets one probe through."""

import pytest

from harness import wait_until
from harness.rig import NEVER, NO_RETRY, QUICK_RETRY, SERIAL, refusing

STAYS_OPEN = {"failure_threshold": 3, "cooldown": NEVER}
HAIR_TRIGGER = {"failure_threshold": 1, "cooldown": "100ms"}


def break_stream(rig):
    """Leaves the breaker open, and no relay running."""
    rig.receiver.script(then=500)
    relay = rig.outboxd.start()
    wait_until(lambda: rig.health().circuit_opened_at, "the breaker to open")
    relay.stop()
    sizes = rig.sizes()
    rig.receiver.requests.clear()
    rig.receiver.handler = None
    return sizes


def test_opens_at_the_threshold_for_all_relays_and_across_restarts(rig, db, receiver):
    rig.migrate(http=SERIAL, circuit_breaker=STAYS_OPEN)
    ids = db.emit(20)
    assert len(break_stream(rig)) == 3
    assert rig.health().consecutive_failures == 3
    assert "open" in rig.outboxd.run("status", status=None).stdout

    rig.start()
    rig.start()
    ids += db.emit(5)
    rig.assert_no_requests()
    assert receiver.requests == []

    rig.outboxd.run("resume", "audit")
    rig.wait_until_settled()
    assert rig.sizes()[0] == 1
    assert sorted(receiver.ids()) == sorted(ids)
    assert (rig.health().consecutive_failures, rig.health().circuit_opened_at) == (0, None)


def test_only_failures_in_a_row_count(rig, db, receiver):
    rig.migrate(batch={"max_records": 2}, http=SERIAL, circuit_breaker=STAYS_OPEN)
    receiver.script(*[500, 500, 200] * 5)
    db.emit(20)
    assert rig.outboxd.drain()["delivered"] == 20


def test_failures_add_up_across_restarts(rig, db, receiver):
    rig.migrate(http=SERIAL, circuit_breaker=STAYS_OPEN)
    receiver.script(then=500)
    db.emit()
    wait_until(lambda: rig.outboxd.run("run", "--max-passes", 1) and rig.health().circuit_opened_at,
               "the breaker to open")
    assert len(receiver.requests) == 3


def test_one_probe_among_all_relays(rig, db, receiver):
    rig.migrate(circuit_breaker=HAIR_TRIGGER)
    ids = db.emit(50)
    break_stream(rig)
    gate = rig.hold()
    for _ in range(3):
        rig.start()
    receiver.wait_for_requests(1)
    rig.assert_no_requests(0.6)
    assert rig.sizes() == [1]
    gate.open()
    rig.wait_until_settled()
    assert sorted(receiver.ids()) == sorted(ids)


def test_failed_probes_are_a_cooldown_apart_and_take_turns(rig, db, receiver):
    rig.migrate(retry=NO_RETRY, circuit_breaker={**HAIR_TRIGGER, "cooldown": "200ms"})
    ids = db.emit(3)
    break_stream(rig)
    receiver.script(then=500)
    rig.outboxd.start()
    rig.outboxd.start()
    probes = receiver.wait_for_requests(6)[:6]
    assert all(later.time - earlier.time >= 0.19 for earlier, later in zip(probes, probes[1:]))
    tried = [id for probe in probes for id in probe.ids]
    assert sorted(tried[:3]) == sorted(ids) and tried[3:] == tried[:3]
    assert rig.states() == dict.fromkeys(ids, ("pending", 1)), "no backoff had run out"


def test_a_probe_spends_an_attempt_that_was_due(rig, db, receiver):
    rig.migrate(retry={**QUICK_RETRY, "max_attempts": 4}, circuit_breaker=HAIR_TRIGGER)
    receiver.script(then=500)
    (id,) = db.emit()
    rig.outboxd.drain()
    assert (rig.states(), len(receiver.requests)) == ({id: ("dead", 4)}, 4)


def test_waiting_behind_the_breaker_costs_no_attempts(rig, db, receiver):
    rig.migrate(batch={"max_records": 10}, http=SERIAL, retry={**QUICK_RETRY, "max_attempts": 3},
                circuit_breaker=HAIR_TRIGGER)
    receiver.script(*[503] * 9)
    ids = db.emit(100)
    result = rig.outboxd.drain()
    assert sorted(receiver.ids()) == sorted(ids)
    assert result["failed"] == 10 + 8


@pytest.mark.parametrize("status", [400, 500])
def test_a_bad_event_does_not_keep_the_breaker_open(rig, db, receiver, status):
    rig.migrate(circuit_breaker=HAIR_TRIGGER, retry=NO_RETRY)
    poison = db.emit()
    break_stream(rig)
    receiver.handler = refusing(poison, status)
    healthy = db.emit(10)
    rig.outboxd.start()
    rig.wait_for(healthy)


def test_a_probe_that_cannot_be_sent_is_followed_by_another(rig, db):
    rig.migrate(circuit_breaker=HAIR_TRIGGER, batch={"max_bytes": 2000})
    db.emit()
    break_stream(rig)
    db.execute("DELETE FROM outbox.events")
    too_large = db.emit(2, payload=["x" * 3000])
    healthy = db.emit()
    rig.outboxd.drain()
    assert (rig.dead(), rig.receiver.ids()) == (dict.fromkeys(too_large, "too_large"), healthy)


def test_an_open_breaker_with_nothing_due_probes_with_the_next_event(rig, db, receiver):
    rig.migrate(circuit_breaker=HAIR_TRIGGER)
    db.emit()
    break_stream(rig)
    db.execute("DELETE FROM outbox.events")
    db.emit(deliver_at="2999-01-01")
    rig.start()
    rig.assert_no_requests()
    ids = db.emit()
    wait_until(lambda: not rig.health().circuit_opened_at, "the breaker to close")
    assert receiver.ids() == ids


def test_a_paused_stream_does_not_probe(rig, db):
    rig.migrate(circuit_breaker=HAIR_TRIGGER)
    db.emit()
    break_stream(rig)
    rig.outboxd.run("pause", "audit")
    rig.start()
    rig.assert_no_requests()
    assert rig.receiver.requests == []


def test_the_probe_of_a_killed_relay_is_taken_over(rig, db, receiver):
    rig.migrate(circuit_breaker=HAIR_TRIGGER, database={"lease": "1s"})
    ids = db.emit(5)
    break_stream(rig)
    rig.hold()
    relay = rig.outboxd.start()
    receiver.wait_for_requests(1)
    relay.kill()
    receiver.handler = None
    rig.outboxd.drain()
    assert sorted(receiver.ids()) == sorted(ids)
