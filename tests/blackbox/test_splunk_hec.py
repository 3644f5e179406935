"""The format splunk_hec, against a mock: no real Splunk is involved."""

import json

import pytest

from harness import Fault, Reply, wait_until
from harness.splunk import Splunk


@pytest.fixture
def splunk(keep):
    return keep(Splunk())


def configure(outboxd, splunk, path="", settings=None, **stream):
    outboxd.configure(streams={"audit": {
        "url": splunk.url + path, "format": "splunk_hec", "retry": {"base": "20ms"},
        "auth": {"type": "splunk", "token": Splunk.TOKEN},
        "splunk_hec": {"ack": splunk.ack, **(settings or {})}, **stream}})


def polls(splunk):
    return [request for request in splunk.requests if request.path.endswith("/ack")]


def delivered(db):
    return db.scalar("SELECT count(delivered_at) FROM outbox.deliveries")


def test_mapping(outboxd, db, splunk):
    configure(outboxd, splunk, settings={"index": "audit", "source": 'sh"op', "host": "db-1"},
              http={"compression": "gzip"})
    outboxd.migrate()
    forgery = '"}}\n{"index":"other","event":"forged'
    db.emit(1, "user.login", '{"n":\n9007199254740993}', id="e-1", message=forgery,
            occurred_at="2026-03-01T09:30:00.123456Z")
    outboxd.drain()
    assert splunk.indexed == [{
        "time": 1772357400.123, "host": "db-1", "source": 'sh"op', "sourcetype": "outboxd:event",
        "index": "audit",
        "event": {"id": "e-1", "action": "user.login", "message": forgery,
                  "occurred_at": "2026-03-01T09:30:00.123456Z", "payload": {"n": 2**53 + 1}}}]


@pytest.mark.parametrize("path, completed", [
    ("/", "/services/collector/event"),
    ("/services/collector/", "/services/collector/event"),
    ("/services/collector/event/1.0", "/services/collector/event/1.0"),
    ("/splunk?a=b", "/splunk/services/collector/event?a=b"),
])
def test_url_completion(outboxd, splunk, path, completed):
    configure(outboxd, splunk, path)
    outboxd.run("ping", "audit", status=None)
    assert splunk.requests[0].path == completed


def test_an_exact_path_is_left_alone(outboxd, splunk):
    configure(outboxd, splunk, "/hec/event/?a=b", http={"exact_path": True})
    assert outboxd.run("ping", "audit", status=None).stderr == ""
    assert splunk.requests[0].path == "/hec/event/?a=b"


@pytest.mark.parametrize("reply, result, reason", [
    (Reply(200, {"code": 24}), "accepted", None),
    (Reply(200, {"code": 17}), "failed", "health endpoint"),
    (Reply(200, "<html>Sign in</html>"), "failed", "not a reply of Splunk's"),
    (Reply(200, {"code": "0"}), "failed", "not a reply of Splunk's"),
    (Reply(200, endless=True), "failed", "HTTP 200, but reply: "),
    (Reply(400, {"code": 12, "invalid-event-number": 1e300}), "refused", "code 12"),
    (Reply(400, {"code": 7, "invalid-event-number": 1}), "failed", "check splunk_hec.index"),
    (Reply(400, {"code": 10}), "failed", "set splunk_hec.ack to true"),
    (Reply(403, {"code": 4}), "failed", "the token is invalid"),
    (Reply(429, {"code": 26}), "throttled", "the queue is full"),
    (Reply(503, {"code": 0}), "failed", "HTTP 503"),
])
def test_replies(outboxd, splunk, reply, result, reason):
    configure(outboxd, splunk)
    splunk.script(reply)
    outcome = outboxd.json("ping", "audit", "--json", status=None)
    assert outcome["result"] == result
    assert reason in outcome["reason"] if reason else outcome["reason"] is None


@pytest.mark.parametrize("ack, ack_partial", [(False, False), (True, True), (True, False)])
def test_partial_acceptance_loses_and_repeats_nothing(outboxd, db, splunk, ack, ack_partial):
    splunk.ack, splunk.ack_partial = ack, ack_partial
    configure(outboxd, splunk)
    outboxd.migrate()
    ids = db.emit(20)
    bad = ids.pop(7)
    splunk.invalid = lambda event: event["id"] == bad
    relay = outboxd.start("--until-empty")
    # A refusal is final once another event is accepted after it.
    wait_until(lambda: delivered(db) == 19 and any(
        len(request.body.split(b"\n")) == 1 and request.status == 400
        for request in splunk.requests), "the bad event to be refused alone")
    ids += db.emit(1)
    relay.wait()
    outboxd.drain()
    assert sorted(splunk.ids()) == sorted(ids)
    assert db.query("SELECT event_id, reason FROM outbox.dead_letters") == [(bad, "rejected")]
    assert db.scalar("SELECT max(attempts) FROM outbox.deliveries WHERE state = 'delivered'") == 0


def test_number_zero_for_a_large_body_blames_no_event(outboxd, db, splunk):
    splunk.max_bytes = 4000
    configure(outboxd, splunk)
    outboxd.migrate()
    ids = db.emit(100)
    result = outboxd.drain()
    assert (result["failed"], result["dead"]) == (0, 0)
    assert sorted(splunk.ids()) == sorted(ids)


def test_delivered_means_indexed_behind_a_balancer(outboxd, db, keep):
    splunk = keep(Splunk(ack=True, indexers=3))
    splunk.indexing = False
    configure(outboxd, splunk, batch={"max_records": 10}, http={"compression": "gzip"})
    outboxd.migrate()
    ids = db.emit(100)
    relay = outboxd.start("--until-empty")
    wait_until(lambda: len(polls(splunk)) >= 8, "polls")
    assert delivered(db) == 0
    splunk.indexing = True
    assert relay.wait()["failed"] == 0
    assert sorted(splunk.ids()) == sorted(ids)


def test_an_ack_id_given_twice_confirms_nothing_that_was_lost(outboxd, db, keep):
    splunk = keep(Splunk(ack=True))
    splunk.indexing = False
    configure(outboxd, splunk, settings={"ack_timeout": "2s"})
    outboxd.migrate()
    ids = db.emit(1)
    relay = outboxd.start()
    wait_until(lambda: polls(splunk), "a poll")
    splunk.restart()
    splunk.indexing = True
    ids += db.emit(1)
    wait_until(lambda: delivered(db) == 2, "both to be delivered")
    relay.stop()
    assert sorted(splunk.ids()) == sorted(ids)
    assert "accepted, but not confirmed within 2s" in relay.log()
    assert [json.loads(poll.body) for poll in polls(splunk)].count({"acks": [0]}) > 2


def test_polls_outlast_a_passing_fault_but_not_a_refusal(outboxd, keep):
    splunk = keep(Splunk(ack=True))
    configure(outboxd, splunk)
    faults = [503, Fault.RESET, Fault.RESET, Reply(200, "junk")]
    splunk.handler = lambda request: (
        faults.pop() if faults and request.path.endswith("/ack") else splunk.answer(request))
    outboxd.run("ping", "audit")
    assert not faults and len(splunk.indexed) == 1

    faults.append(Reply(400, {"code": 14}))
    assert "not confirmed: HTTP 400, Splunk code 14" in outboxd.run(
        "ping", "audit", status=1).stdout


def test_asking_for_acknowledgement_from_a_token_without_it_fails(outboxd, splunk):
    configure(outboxd, splunk, settings={"ack": True})
    assert "gave no ackId" in outboxd.run("ping", "audit", status=1).stdout


def test_stopping_during_the_wait_hands_the_events_back(outboxd, db, keep):
    splunk = keep(Splunk(ack=True))
    splunk.indexing = False
    configure(outboxd, splunk)
    outboxd.configure(json.loads(outboxd.config.read_text()), shutdown_timeout="1s")
    outboxd.migrate()
    db.emit(3)
    relay = outboxd.start()
    wait_until(lambda: polls(splunk), "a poll")
    assert relay.stop()["delivered"] == 0
    assert db.query("SELECT state, attempts FROM outbox.deliveries") == [("pending", 0)] * 3
