"""Above max_pending the relay sheds, and what it sheds is kept as dead letters."""

import pytest

from harness import wait_until
from harness.rig import NEVER, NO_BREAKER, NO_RETRY, SERIAL


def limit(max_pending, policy="drop_oldest"):
    return {"max_pending": max_pending, "policy": policy}


def overflow(ids):
    return dict.fromkeys(ids, "overflow")


@pytest.mark.parametrize("policy, kept", [("drop_oldest", slice(-100, None)),
                                          ("reject_new", slice(100))])
def test_the_limit_is_checked_before_the_first_send(rig, db, receiver, policy, kept):
    rig.migrate({"audit": {"backpressure": limit(100, policy)}, "other": {}})
    ids = db.emit(12000)
    assert rig.health().pending == 12000, "the producer sheds nothing"
    relay = rig.outboxd.start("--until-empty", "--stream", "audit")
    result = relay.wait()
    assert sorted(receiver.ids()) == sorted(ids[kept])
    assert rig.dead() == overflow(set(ids) - set(ids[kept]))
    assert (result["delivered"], result["dead"]) == (100, 11900)
    assert rig.health("other").pending == 12000
    (warning,) = [line for line in relay.log().splitlines() if "max_pending" in line]
    assert "warn" in warning.lower() and "audit" in warning


@pytest.mark.parametrize("max_pending", [0, 50])
def test_nothing_is_shed_at_the_limit_or_without_one(rig, db, max_pending):
    rig.migrate(backpressure=limit(max_pending), filter={"deny": ["noise"]})
    for _ in range(5):
        db.emit(10)
        db.emit(100, action="noise")
    db.execute("DELETE FROM outbox.events WHERE id = ANY(%s)", db.emit(30))
    result = rig.outboxd.drain()
    assert (result["delivered"], result["dead"]) == (50, 0)


def test_a_paused_stream_sheds(rig, db, receiver):
    rig.migrate(backpressure=limit(10))
    rig.outboxd.run("pause", "audit")
    rig.start()
    ids = db.emit(25)
    wait_until(lambda: rig.health().pending == 10, "shedding")
    assert (rig.dead(), receiver.requests) == (overflow(ids[:15]), [])


@pytest.mark.parametrize("policy, shed", [("drop_oldest", slice(15)),
                                          ("reject_new", slice(10, None))])
def test_an_open_breaker_sheds_by_age_whether_tried_or_not(rig, db, receiver, policy, shed):
    rig.migrate(backpressure=limit(10, policy), retry=NO_RETRY,
                circuit_breaker={"failure_threshold": 1, "cooldown": NEVER})
    receiver.script(then=500)
    ids = db.emit(8)
    rig.outboxd.start()
    wait_until(lambda: rig.health().circuit_opened_at, "the breaker to open")
    ids += db.emit(17)
    wait_until(lambda: rig.health().pending == 10, "shedding")
    assert rig.dead() == overflow(ids[shed])


def test_events_in_flight_or_scheduled_are_neither_counted_nor_shed(rig, db, receiver):
    rig.migrate(backpressure=limit(10), batch={"max_records": 5}, http=SERIAL)
    gate = rig.hold()
    db.emit(30, deliver_at="2999-01-01")
    in_flight = db.emit(5)
    rig.outboxd.start()
    receiver.wait_for_requests(1)
    rig.outboxd.run("pause", "audit")  # or the relay would reserve the next batch ahead
    ids = db.emit(25)
    wait_until(rig.dead, "shedding")
    gate.open()
    rig.outboxd.run("resume", "audit")
    rig.wait_for(in_flight + ids[15:])
    assert rig.dead() == overflow(ids[:15])


def test_competing_relays_shed_no_more_than_one_would(rig, db):
    rig.migrate(backpressure=limit(1000), circuit_breaker=NO_BREAKER)
    rig.outboxd.run("pause", "audit")
    ids = db.emit(20000)
    relays = [rig.outboxd.start() for _ in range(3)]
    wait_until(lambda: rig.health().pending <= 1000, "shedding", interval=0.2)
    wait_until(lambda: len(rig.outboxd.json("status", "--json", status=None)["relays"]) == 3)
    assert sum(relay.stop()["dead"] for relay in relays) == 19000
    assert rig.dead() == overflow(ids[:19000])


def test_a_backlog_that_cannot_be_counted_is_still_sent(rig, db):
    rig.migrate(backpressure=limit(2))
    ids = db.emit(5)
    db.execute("ALTER FUNCTION outbox.find_overflow RENAME TO hidden")
    relay = rig.start()
    rig.wait_for(ids)
    relay.wait_for_log("cannot count the backlog")
