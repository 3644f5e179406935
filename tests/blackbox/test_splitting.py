"""A refused event costs only itself, and a destination that refuses everything kills nothing."""

import pytest

from harness import wait_until
from harness.rig import NEVER, NO_BREAKER, NO_RETRY, QUICK_RETRY, SERIAL, refusing


@pytest.mark.parametrize("status, reason, position", [
    (400, "rejected", 0), (422, "rejected", 37), (413, "too_large", 20), (400, "rejected", 63),
])
def test_a_refused_event_is_isolated_at_no_cost(rig, db, receiver, status, reason, position):
    rig.migrate(retry=NO_RETRY, circuit_breaker={"failure_threshold": 1, "cooldown": NEVER})
    ids = db.emit(64)
    poison = ids.pop(position)
    receiver.handler = refusing([poison], status)
    result = rig.outboxd.drain("--max-seconds", 20)
    assert rig.dead() == {poison: reason}
    assert (result["delivered"], result["dead"]) == (63, 1)
    assert sorted(receiver.ids()) == sorted(ids)
    assert rig.states_of(ids) == {("delivered", 0)}
    assert [poison] in [request.ids for request in receiver.requests]
    assert len(receiver.requests) <= 14
    assert (rig.health().consecutive_failures, rig.health().circuit_opened_at) == (0, None)


def test_413_for_the_size_of_a_batch_kills_nothing(rig, db, receiver):
    rig.migrate(retry=NO_RETRY)
    receiver.handler = lambda request: 413 if len(request.ids) > 3 else 200
    ids = db.emit(200)
    rig.outboxd.drain()
    assert rig.states() == dict.fromkeys(ids, ("delivered", 0))
    assert sorted(receiver.ids()) == sorted(ids)


@pytest.mark.parametrize("format", ["ndjson", "webhook"])
@pytest.mark.parametrize("poisoned", [slice(1, None, 3), slice(20)], ids=["scattered", "leading"])
def test_many_refused_events(rig, db, receiver, format, poisoned):
    rig.migrate(format=format, retry={**QUICK_RETRY, "max_attempts": 0})
    ids = db.emit(60)
    receiver.handler = refusing(ids[poisoned])
    rig.outboxd.start()
    rig.wait_for(set(ids) - set(ids[poisoned]))
    # One that was first refused after the last acceptance needs another to be condemned.
    wait_until(lambda: db.emit() and len(rig.dead()) == 20, "the dead letters", interval=0.1)
    assert rig.dead() == dict.fromkeys(ids[poisoned], "rejected")
    assert len(receiver.ids()) == len(set(receiver.ids()))


def test_an_event_refused_alone_dies_only_once_another_is_accepted(rig, db, receiver):
    rig.migrate(circuit_breaker=NO_BREAKER, retry={**QUICK_RETRY, "max_attempts": 0})
    relay = rig.start_idle()  # what was accepted before the refusal proves nothing
    receiver.handler = refusing(["poison"])
    db.emit(id="poison")
    wait_until(lambda: rig.deliveries()["poison"].attempts >= 3, "three failed attempts")
    relay.stop()
    assert rig.dead() == {}
    healthy = db.emit()
    rig.outboxd.drain()
    assert (rig.dead(), receiver.ids()) == ({"poison": "rejected"}, healthy)


def test_a_split_gives_up_after_eight_lone_refusals(rig, db, receiver):
    rig.migrate(http=SERIAL, retry=NO_RETRY, circuit_breaker={"cooldown": NEVER})
    receiver.script(then=400)
    db.emit(500)
    rig.outboxd.start()
    wait_until(lambda: rig.health().consecutive_failures, "the split to end")
    rig.assert_no_requests()
    assert rig.sizes().count(1) == 8
    assert len(receiver.requests) <= 8 * 10
    assert (rig.health().consecutive_failures, rig.health().dead) == (1, 0)


@pytest.mark.parametrize("format", ["ndjson", "webhook"])
def test_a_wrong_setting_does_not_dead_letter_the_backlog(rig, db, receiver, format):
    rig.migrate(format=format, batch={"max_records": 50} if format == "ndjson" else {})
    rig.start_idle()
    receiver.script(then=400)
    ids = db.emit(200)
    wait_until(lambda: rig.health().circuit_opened_at, "the breaker to open")
    receiver.wait_for_requests(len(receiver.requests) + 3)
    receiver.handler = None
    rig.wait_until_settled()
    assert rig.dead() == {}
    assert sorted(receiver.ids()) == sorted(ids)


def test_a_failure_in_the_middle_of_a_split_loses_and_repeats_nothing(rig, db, receiver):
    rig.migrate()
    receiver.script(400, 200, 400, 500, 429)
    ids = db.emit(32)
    rig.outboxd.drain()
    assert sorted(receiver.ids()) == sorted(ids)
    assert rig.dead() == {}
