"""`deliver_at` and `rate_limit`: the two reasons to hold back an event that could be sent."""

import time
from datetime import datetime, timedelta, timezone

import psycopg2
import pytest

from harness import wait_until
from harness.rig import NEVER, NO_BREAKER


def in_seconds(seconds):
    return datetime.now(timezone.utc) + timedelta(seconds=seconds)


def busiest_second(requests):
    return max(sum(len(other.ids) for other in requests if 0 <= other.time - request.time < 1)
               for request in requests)


@pytest.mark.parametrize("ordered", [False, True])
def test_an_event_is_sent_when_its_time_has_come(rig, db, receiver, ordered):
    rig.migrate(ordered=ordered)
    rig.start_idle()
    arrived = {}
    receiver.handler = lambda request: arrived.update(dict.fromkeys(request.ids, in_seconds(0)))
    due = {"last": in_seconds(1), "next": in_seconds(0.5), "past": in_seconds(-9)}
    for id, deliver_at in due.items():
        db.emit(id=id, deliver_at=deliver_at, aggregate_id="a")
    rig.wait_until_settled()
    assert all(arrived[id] >= due[id] for id in due)
    assert rig.states() == dict.fromkeys(due, ("delivered", 0))


def test_a_scheduled_event_is_pending_but_no_lag(rig, db):
    rig.migrate()
    tomorrow = in_seconds(86400)
    (id,) = db.emit(deliver_at=tomorrow)
    assert (rig.deliveries()[id].state, rig.deliveries()[id].next_attempt_at) == (
        "pending", tomorrow)
    assert rig.health().oldest_pending_at in (None, tomorrow)


def test_lag_starts_at_the_later_of_insert_and_deliver_at(rig, db):
    rig.migrate({"past": {"filter": {"allow": ["past"]}}, "soon": {"filter": {"allow": ["soon"]}}})
    began, soon = in_seconds(0), in_seconds(0.5)
    db.emit(action="soon", deliver_at=soon)
    inserted_by = in_seconds(0)
    db.emit(action="past", deliver_at="1999-01-01")
    wait_until(lambda: in_seconds(0) > soon)
    assert rig.health("past").oldest_pending_at >= began
    assert soon <= rig.health("soon").oldest_pending_at <= max(soon, inserted_by)


def test_an_update_cannot_move_an_event_s_time(rig, db):
    rig.migrate()
    db.emit(id="reminder", deliver_at="2999-01-01")
    db.emit(id="at once")
    for id, moved in (("reminder", None), ("reminder", "2999-02-01"), ("at once", "2999-01-01")):
        with pytest.raises(psycopg2.errors.FeatureNotSupported, match="insert it again"):
            db.execute("UPDATE outbox.events SET deliver_at = %s WHERE id = %s", moved, id)
    # An ORM writes every column back.
    db.execute("UPDATE outbox.events SET payload = '{}', deliver_at = deliver_at")

    db.execute("DELETE FROM outbox.events WHERE id = 'reminder';"
               "INSERT INTO outbox.events (id, action) VALUES ('reminder', 'a')")
    assert rig.outboxd.drain()["delivered"] == 2
    assert rig.health().pending == 0


def test_future_events_do_not_stand_in_the_way(rig, db, receiver):
    rig.migrate(backpressure={"max_pending": 10}, database={"poll_interval": NEVER})
    db.emit(20000, deliver_at="2999-01-01")
    ids = db.emit(3)
    result = rig.outboxd.drain()
    assert (receiver.ids(), result["dead"]) == (ids, 0)
    assert result["passes"] <= 4


def test_the_rate_limit_holds_across_relays(rig, db, receiver):
    rig.migrate({"audit": {"rate_limit": 200}, "free": {}})
    for _ in range(3):
        rig.start()
    time.sleep(1.2)  # time spent idle must not add up to a burst
    ids = db.emit(700)
    rig.wait_until_settled("free")
    rig.wait_until_settled()
    requests = rig.requests("audit")
    assert sorted(rig.accepted("audit")) == sorted(ids)
    assert busiest_second(requests) <= 400
    assert requests[-1].time - requests[0].time >= (700 - 200) / 200 - 0.1
    assert rig.requests("free")[-1].time < requests[-1].time


def test_a_slow_rate_needs_no_poll_and_survives_a_restart(rig, db, receiver):
    rig.migrate(format="webhook", rate_limit=4, database={"poll_interval": NEVER})
    for _ in range(3):
        db.emit(3)
        rig.outboxd.drain()
    assert busiest_second(receiver.requests) <= 8
    assert receiver.requests[-1].time - receiver.requests[0].time >= (9 - 4) / 4 - 0.1


def test_retries_count_towards_the_rate(rig, db, receiver):
    rig.migrate(rate_limit=50, circuit_breaker=NO_BREAKER)
    receiver.script(then=500)
    db.emit(40)
    rig.outboxd.start()
    wait_until(lambda: sum(rig.sizes()) > 110, "several rounds of retries")
    assert busiest_second(list(receiver.requests)) <= 100


def test_what_gathered_behind_a_slow_request_does_not_burst(rig, db, receiver):
    rig.migrate(format="webhook", rate_limit=20, http={"max_in_flight": 1})
    gate = rig.hold()
    db.emit(60)
    rig.outboxd.start()
    receiver.wait_for_requests(1)
    rig.assert_no_requests(2)
    gate.open()
    assert busiest_second(receiver.wait_for_requests(45)) <= 40
