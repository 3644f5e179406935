"""Failed attempts: what counts as one, how long it makes whom wait, and when it ends in death."""

import time
from email.utils import formatdate

import pytest

from harness import Fault, Reply, wait_until
from harness.rig import NEVER, NO_BREAKER, NO_RETRY, QUICK_RETRY, SERIAL, refusing

PATIENT_BREAKER = {"failure_threshold": 1000, "cooldown": NEVER}


def gaps(requests):
    return [later.time - earlier.time for earlier, later in zip(requests, requests[1:])]


def waits(db):
    """Seconds until each failed delivery's next attempt."""
    return db.column("SELECT extract(epoch FROM next_attempt_at - clock_timestamp())::float8 "
                     "FROM outbox.deliveries WHERE state = 'pending' AND attempts > 0")


def test_any_2xx_delivers(rig, db, receiver):
    rig.migrate(batch={"max_records": 1})
    receiver.script(200, 201, Reply(202, "not JSON"), 204, 299)
    ids = db.emit(5)
    rig.outboxd.drain()
    assert rig.states() == dict.fromkeys(ids, ("delivered", 0))
    assert len(receiver.requests) == 5


@pytest.mark.parametrize("answer", [
    500, 401, 404, Reply(307, headers={"Location": "/elsewhere"}),
    Fault.RESET, Fault.CLOSE, Fault.HANG,
], ids=lambda answer: str(getattr(answer, "name", getattr(answer, "status", answer))))
def test_a_failure_costs_one_attempt_and_halves_the_request(rig, db, receiver, answer):
    rig.migrate(http={"timeout": "1s"})
    receiver.script(answer)
    ids = db.emit(9)
    rig.outboxd.drain()
    assert rig.states() == dict.fromkeys(ids, ("delivered", 1))
    first, *retries = rig.sizes()
    assert first == 9 == sum(retries) and max(retries) <= 4
    assert {request.path for request in receiver.requests} == {"/audit"}
    assert rig.health().consecutive_failures == 0


def test_a_destination_that_chokes_on_large_requests_is_served_in_the_end(rig, db, receiver):
    rig.migrate(circuit_breaker=NO_BREAKER)
    receiver.handler = lambda request: 502 if len(request.ids) > 4 else 200
    ids = db.emit(64)
    rig.outboxd.drain()
    assert sorted(receiver.ids()) == sorted(ids)
    assert max(attempts for _, attempts in rig.states().values()) <= 4


def test_a_destination_that_is_away_gets_everything_when_it_returns(rig, db, receiver):
    rig.migrate()
    receiver.stop()
    ids = db.emit(100)
    rig.outboxd.start()
    wait_until(lambda: rig.health().circuit_opened_at, "the breaker to open")
    assert "connect" in rig.health().last_error.lower()
    receiver.start()
    rig.wait_until_settled()
    assert sorted(receiver.ids()) == sorted(ids)


def test_an_idle_connection_that_was_closed_costs_no_attempt(rig, db, receiver):
    rig.migrate(retry=NO_RETRY)
    rig.start_idle()
    receiver.script(Fault.CLOSE)
    ids = db.emit()
    rig.wait_until_settled()
    assert rig.states() == dict.fromkeys(ids, ("delivered", 0))


@pytest.mark.parametrize("reply", [Reply(500, endless=True), Reply(500, "x" * 9999, drip=0.05)],
                         ids=["endless", "trickling"])
def test_a_reply_is_capped_in_size_and_time(rig, db, receiver, reply):
    rig.migrate(http={"timeout": "1s" if reply.drip else NEVER})
    receiver.script(reply)
    ids = db.emit()
    rig.outboxd.drain()
    assert rig.states() == dict.fromkeys(ids, ("delivered", 1))


def test_the_backoff_doubles_up_to_its_cap(rig, db, receiver):
    rig.migrate(retry={"base": "40ms", "max": "320ms"}, circuit_breaker=NO_BREAKER)
    receiver.script(then=500)
    (id,) = db.emit()
    relay = rig.outboxd.start()
    wait_until(lambda: rig.deliveries()[id].attempts >= 7, "seven attempts")
    relay.stop()
    assert waits(db)[0] <= 0.32
    for gap, full in zip(gaps(receiver.requests), [0.04, 0.08, 0.16, 0.32, 0.32, 0.32]):
        assert gap >= full / 2 - 0.002


def test_jitter_spreads_the_wait_between_half_and_all_of_it(rig, db, receiver):
    rig.migrate(format="webhook", retry={"base": "1000s"}, circuit_breaker=NO_BREAKER)
    receiver.script(then=500)
    db.emit(30)
    rig.outboxd.start()
    wait_until(lambda: len(waits(db)) == 30, "an attempt at each event")
    assert 470 < min(waits(db)) < 750 < max(waits(db)) <= 1000


def test_after_max_attempts_an_event_is_dead_and_left_alone(rig, db, receiver):
    rig.migrate(retry={**QUICK_RETRY, "max_attempts": 3})
    receiver.script(500, 500, 500)
    (id,) = db.emit()
    rig.outboxd.drain()
    assert (rig.dead(), rig.states()) == ({id: "max_attempts"}, {id: ("dead", 3)})
    later = db.emit()
    rig.outboxd.drain()
    assert receiver.ids() == later and len(receiver.requests) == 4


def test_max_attempts_zero_is_no_limit(rig, db, receiver):
    rig.migrate(retry={"base": "1ms", "max": "1ms", "max_attempts": 0},
                circuit_breaker=NO_BREAKER, database={"poll_interval": NEVER})
    receiver.script(*[500] * 110)
    (id,) = db.emit()
    rig.outboxd.drain()
    assert rig.states() == {id: ("delivered", 110)}


def test_the_last_attempt_goes_alone(rig, db, receiver):
    rig.migrate(retry={**QUICK_RETRY, "max_attempts": 2}, circuit_breaker=NO_BREAKER)
    ids = db.emit(16)
    receiver.handler = refusing([ids[5]], 500)
    rig.outboxd.drain()
    assert rig.sizes() == [16] + [1] * 16
    assert rig.dead() == {ids[5]: "max_attempts"}


def test_a_failure_makes_the_stream_wait_and_requests_in_flight_share_it(rig, db, receiver):
    rig.migrate(batch={"max_records": 5}, retry=NO_RETRY, circuit_breaker=PATIENT_BREAKER)
    gate = rig.hold()
    db.emit(100)
    rig.outboxd.start()
    receiver.wait_for_requests(4)
    gate.open(500)
    wait_until(lambda: len(waits(db)) == 20, "the failures to be recorded")
    rig.start()
    rig.assert_no_requests()
    assert (len(receiver.requests), rig.health().consecutive_failures) == (4, 1)


def test_the_stream_waits_no_longer_than_the_cooldown(rig, db, receiver):
    rig.migrate(batch={"max_records": 5}, http=SERIAL, retry=NO_RETRY,
                circuit_breaker={"cooldown": "300ms"})
    receiver.script(500)
    ids = db.emit(10)
    rig.outboxd.start()
    rig.wait_for(ids[5:])
    assert gaps(receiver.requests)[0] >= 0.14


def test_with_one_event_a_request_a_lone_failure_holds_up_no_other(rig, db, receiver):
    rig.migrate(format="webhook", http=SERIAL, retry=NO_RETRY, circuit_breaker=PATIENT_BREAKER)
    ids = db.emit(20)
    receiver.handler = refusing(ids[::2], 500)
    rig.outboxd.start()
    rig.wait_for(ids[1::2])


def test_with_one_event_a_request_failures_back_to_back_make_the_stream_wait(rig, db, receiver):
    rig.migrate(format="webhook", http=SERIAL, retry=NO_RETRY, circuit_breaker=PATIENT_BREAKER)
    receiver.script(then=500)
    db.emit(20)
    rig.outboxd.start()
    wait_until(lambda: rig.health().consecutive_failures >= 2, "two failures")
    rig.assert_no_requests()
    assert len(receiver.requests) == 2


@pytest.mark.parametrize("status, form", [(429, "seconds"), (429, "date"), (503, "seconds")])
def test_retry_after_holds_back_the_whole_stream(rig, db, receiver, status, form):
    rig.migrate(retry={"base": "10ms", "max": NEVER})

    def throttle(_):
        receiver.handler = None
        value = "1" if form == "seconds" else formatdate(time.time() + 2, usegmt=True)
        return Reply(status, headers={"Retry-After": value})

    receiver.handler = throttle
    (first,) = db.emit()
    rig.outboxd.start()
    rig.outboxd.start()
    wait_until(lambda: rig.deliveries()[first].attempts, "a failed attempt")
    (second,) = db.emit()
    rig.wait_until_settled()
    assert gaps(receiver.requests)[0] >= 0.99
    assert rig.states() == {first: ("delivered", 1), second: ("delivered", 0)}


def test_retry_after_is_capped_and_junk_is_ignored(rig, db, receiver):
    rig.migrate(retry={"base": "10ms", "max": "200ms"})
    values = ["86400", "soon", "-5", "9" * 30, "Thu, 01 Jan 1970 00:00:00 GMT"]
    receiver.script(*(Reply(429, headers={"Retry-After": value}) for value in values))
    (id,) = db.emit()
    rig.outboxd.drain()
    assert rig.states() == {id: ("delivered", 5)}
    assert gaps(receiver.requests)[0] >= 0.19


def test_429_without_retry_after_waits_for_a_backoff(rig, db, receiver):
    rig.migrate(batch={"max_records": 5}, http=SERIAL, retry=NO_RETRY,
                circuit_breaker=PATIENT_BREAKER)
    receiver.script(429)
    db.emit(20)
    rig.outboxd.start()
    wait_until(lambda: len(waits(db)) == 5, "the failure to be recorded")
    rig.assert_no_requests()
    assert (len(receiver.requests), rig.health().consecutive_failures) == (1, 0)


def test_429_never_opens_the_breaker(rig, db, receiver):
    rig.migrate(circuit_breaker={"failure_threshold": 2, "cooldown": NEVER})
    receiver.script(*[429] * 6)
    (id,) = db.emit()
    rig.outboxd.drain()
    assert rig.states() == {id: ("delivered", 6)}
