"""When `outboxd run` stops, what it prints, and what it leaves behind."""

import json
import time
from signal import SIGINT, SIGTERM

import pytest

from harness import Proxy, free_port, wait_until
from harness.rig import NEVER, NO_BREAKER, QUICK_RETRY, SERIAL, refusing, stays


def counts(result):
    return result["stop_reason"], result["delivered"], result["failed"], result["dead"]


def assert_handed_back(rig, ids):
    """Another relay gets the events long before any lease runs out, with no attempt spent."""
    assert rig.states_of(ids) == {("pending", 0)}
    rig.receiver.handler = None
    assert rig.outboxd.drain()["delivered"] == len(ids)


def test_the_result_is_one_line_on_stdout(rig, db):
    rig.migrate()
    db.emit(1200)
    stdout = rig.outboxd.run("run", "--until-empty").stdout
    passes = json.loads(stdout)["passes"]
    assert stdout == ('{"stop_reason":"empty","passes":%d,"delivered":1200,"failed":0,"dead":0}\n'
                      % passes)
    assert passes >= 3


def test_the_result_counts_failed_attempts_and_dead_letters(rig, db, receiver):
    rig.migrate(format="webhook", retry={**QUICK_RETRY, "max_attempts": 3},
                circuit_breaker=NO_BREAKER)
    receiver.handler = refusing(db.emit(5)[:2], 500)
    assert counts(rig.outboxd.drain()) == ("empty", 3, 6, 2)


def test_max_passes_bounds_each_stream(rig, db):
    rig.migrate({"audit": {"batch": {"max_records": 10}}, "other": {"batch": {"max_records": 4}}})
    ids = db.emit(100)
    result = rig.outboxd.json("run", "--max-passes", 3)
    assert (counts(result), result["passes"]) == (("max_passes", 42, 0, 0), 3)
    assert sorted(rig.accepted("audit")) == sorted(ids[:30])
    assert sorted(rig.accepted("other")) == sorted(ids[:12])
    assert rig.outboxd.drain()["delivered"] == 158


def test_an_empty_pass_waits_for_the_poll_interval(rig):
    rig.migrate(database={"poll_interval": "200ms"})
    began = time.monotonic()
    result = rig.outboxd.json("run", "--max-passes", 4)
    assert (counts(result), result["passes"]) == (("max_passes", 0, 0, 0), 4)
    assert time.monotonic() - began > 0.55


def test_max_passes_ends_although_streams_are_paused_or_broken(rig, db, receiver):
    rig.migrate({"paused": {}, "broken": {}, "off": {"enabled": False}},
                circuit_breaker={"failure_threshold": 1, "cooldown": NEVER})
    rig.outboxd.run("pause", "paused")
    receiver.script(then=500)
    db.emit()
    assert counts(rig.outboxd.json("run", "--max-passes", 4)) == ("max_passes", 0, 1, 0)


def test_streams_do_not_wait_for_each_others_passes(rig, db, receiver):
    rig.migrate({"audit": {}, "hanging": {}}, batch={"max_records": 1}, http=SERIAL)
    gate = rig.hold()
    receiver.handler = lambda request: gate(request) if request.path == "/hanging" else 200
    db.emit(10)
    relay = rig.outboxd.start("--max-passes", 5)
    receiver.wait_for_events(5)
    gate.open()
    assert counts(relay.wait()) == ("max_passes", 10, 0, 0)


def test_max_seconds(rig, db):
    rig.migrate(database={"poll_interval": NEVER})
    db.emit(3)
    began = time.monotonic()
    result = rig.outboxd.json("run", "--max-seconds", 1, "--max-passes", 0)
    assert result["stop_reason"] == "max_seconds"
    assert time.monotonic() - began >= 1
    assert rig.health().pending == 3 - result["delivered"]


def test_a_bound_of_zero_is_off(rig, db):
    rig.migrate(batch={"max_records": 1})
    db.emit(20)
    assert counts(rig.outboxd.drain("--max-passes", 0, "--max-seconds", 0)) == ("empty", 20, 0, 0)


def test_until_empty_waits_for_retries_but_not_for_a_poll(rig, db, receiver):
    rig.migrate(database={"poll_interval": NEVER}, retry={"base": "200ms"})
    receiver.script(500)
    db.emit()
    assert counts(rig.outboxd.drain()) == ("empty", 1, 1, 0)


def test_until_empty_ignores_what_this_relay_would_not_send(rig, db):
    streams = {"audit": {}, "paused": {}, "off": {}, "elsewhere": {}}
    rig.migrate(streams)
    db.emit()
    db.emit(deliver_at="2999-01-01")
    rig.configure({**streams, "off": {"enabled": False}})
    rig.outboxd.run("pause", "paused")
    result = rig.outboxd.drain("--stream", "audit", "--stream", "paused", "--stream", "off")
    assert counts(result) == ("empty", 1, 0, 0)
    assert [rig.health(stream).pending for stream in streams] == [1, 2, 2, 2]


def test_until_empty_waits_for_what_another_relay_has_in_flight(rig, db, receiver):
    rig.migrate()
    gate = rig.hold()
    db.emit()
    rig.outboxd.start()
    receiver.wait_for_requests(1)
    second = rig.start("--until-empty")
    stays(lambda: second.running, "the second relay runs")
    gate.open()
    assert counts(second.wait()) == ("empty", 0, 0, 0)


def test_an_unknown_stream_is_wrong_usage(rig):
    rig.migrate()
    assert "adit" in rig.outboxd.run("run", "--stream", "adit", status=2).stderr


@pytest.mark.parametrize("signal", [SIGTERM, SIGINT])
def test_a_signal_finishes_what_is_in_flight_and_hands_back_the_rest(rig, db, receiver, signal):
    rig.migrate(batch={"max_records": 10}, http={"max_in_flight": 2})
    gate = rig.hold()
    ids = db.emit(100)
    relay = rig.outboxd.start()
    receiver.wait_for_requests(2)
    relay.signal(signal)
    stays(lambda: relay.running, "the relay waits for its replies", 0.2)
    gate.open()
    assert counts(relay.wait()) == ("signal", 20, 0, 0)
    assert rig.states_of(ids[:20]) == {("delivered", 0)}
    assert_handed_back(rig, ids[20:])
    assert sorted(receiver.ids()) == sorted(ids)


def test_a_signal_in_the_middle_of_a_split_spends_no_attempt(rig, db, receiver):
    rig.migrate(http=SERIAL)
    gate = rig.hold()
    ids = db.emit(16)
    relay = rig.outboxd.start()
    receiver.wait_for_requests(1)
    relay.signal(SIGTERM)
    stays(lambda: relay.running, "the relay waits for its reply", 0.2)
    gate.open(400)
    relay.wait()
    assert_handed_back(rig, ids)


def test_shutdown_timeout_gives_up_on_a_hanging_destination(rig, db, receiver):
    rig.migrate(shutdown_timeout="1s", http={"timeout": NEVER})
    rig.hold()
    ids = db.emit(5)
    relay = rig.outboxd.start()
    receiver.wait_for_requests(1)
    assert counts(relay.stop()) == ("signal", 0, 0, 0)
    assert_handed_back(rig, ids)


def test_a_second_signal_hands_everything_back_at_once(rig, db, receiver):
    rig.migrate(shutdown_timeout=NEVER, http={"timeout": NEVER})
    rig.hold()
    ids = db.emit(5)
    relay = rig.outboxd.start()
    receiver.wait_for_requests(1)
    relay.signal(SIGTERM)
    assert counts(relay.stop(SIGINT)) == ("signal", 0, 0, 0)
    assert_handed_back(rig, ids)


def test_shutdown_timeout_holds_when_the_database_is_silent(rig, db, receiver, keep):
    proxy = keep(Proxy(db.cluster.port))
    rig.migrate(shutdown_timeout="500ms", database={"url": db.url_for(port=proxy.port)})
    gate = rig.hold()
    db.emit()
    relay = rig.outboxd.start()
    receiver.wait_for_requests(1)
    proxy.black_hole()
    gate.open()
    relay.signal(SIGTERM)
    assert relay.wait(timeout=8)["stop_reason"] == "signal"


def test_a_signal_ends_a_relay_that_is_still_connecting(rig, db, keep):
    proxy = keep(Proxy(db.cluster.port))
    proxy.black_hole()
    rig.configure(database={"url": db.url_for(port=proxy.port)})
    relay = rig.outboxd.start()
    wait_until(lambda: proxy.connections, "a connection")
    relay.signal(SIGTERM)
    assert counts(relay.wait(timeout=8)) == ("signal", 0, 0, 0)


@pytest.mark.parametrize("flags", ["--until-empty", "--max-passes 5", "--max-seconds 1"])
def test_a_bounded_run_fails_if_it_never_reaches_the_database(rig, db, flags):
    port = free_port()
    rig.configure(database={"url": db.url_for(port=port)})
    done = rig.outboxd.run("run", *flags.split(), status=1)
    assert f"port {port}" in done.stderr and done.stdout == ""


def test_max_seconds_says_why_it_fails_on_a_silent_database(rig, db, keep):
    proxy = keep(Proxy(db.cluster.port))
    proxy.black_hole()
    rig.configure(database={"url": db.url_for(port=proxy.port)})
    done = rig.outboxd.run("run", "--max-seconds", 1, status=1)
    assert "--max-seconds" in done.stderr and "database" in done.stderr
