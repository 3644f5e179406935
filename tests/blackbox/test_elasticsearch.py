"""The format elasticsearch, against a mock. tests/interop has a real server."""

import hashlib

import pytest

from harness import Fault, wait_until
from harness.bulk import Bulk
from harness.samples import FULL, SPAN_ID, TRACE_ID, emit_hostile


@pytest.fixture
def bulk(keep):
    return keep(Bulk())


def set_up(outboxd, bulk, path="", settings=None, **stream):
    outboxd.configure(streams={"audit": {
        "url": bulk.url + path, "format": "elasticsearch", "elasticsearch": settings or {},
        "retry": {"base": "20ms", "max": "100ms"}, "circuit_breaker": {"cooldown": "100ms"},
        **stream}})
    outboxd.migrate()


def test_mapping(outboxd, db, bulk):
    set_up(outboxd, bulk, "?pipeline=geo", {"index": "audit"}, http={"compression": "gzip"})
    db.emit(**FULL)
    outboxd.drain()
    assert bulk.requests[0].path.startswith("/audit/_bulk?pipeline=geo&timeout=10000ms&")
    assert bulk.documents == {"e-1": {
        "@timestamp": "2026-03-01T09:30:00.123456Z", "ecs": {"version": "8.11.0"},
        "event": {"kind": "event", "id": "e-1", "action": "user.login", "outcome": "success",
                  "category": ["authentication"], "severity": 73, "sequence": 2**53 + 1},
        "message": "Zoë signed in", "log": {"level": "high"},
        "user": {"id": "7", "target": {"id": "8"}},
        "source": {"address": "203.0.113.9", "ip": "203.0.113.9"},
        "trace": {"id": TRACE_ID}, "span": {"id": SPAN_ID},
        "labels": {"actor_type": "admin", "target_type": "user", "target_id": "8",
                   "aggregate_id": "u-7"},
        "payload": '{"n": 1.10}'}}


def test_hostile_text_stays_text_and_out_of_typed_fields(outboxd, db, bulk):
    set_up(outboxd, bulk)
    events = emit_hostile(db)
    outboxd.drain()
    assert len(bulk.documents) == len(events)
    for event in events:
        text = event["id"]
        document = bulk.documents[text]
        del document["@timestamp"], document["ecs"]
        assert document == {
            "event": {"kind": "event", "id": text, "action": text, "outcome": "unknown",
                      "severity": 0},
            "message": text, "log": {"level": text}, "user": {"id": text},
            "organization": {"id": text}, "source": {"address": text}, "payload": event["payload"],
            "labels": dict.fromkeys(["actor_type", "target_type", "target_id", "aggregate_id",
                                     "category", "outcome", "traceparent"], text)}


def test_a_field_keeps_its_type_whatever_the_payload_and_redaction(outboxd, db, bulk):
    set_up(outboxd, bulk, settings={"payload": "object"},
           redact={"source_ip": "mask", "aggregate_version": "mask"})
    long_id = "é" * 257
    db.emit(**FULL)
    db.emit(id=long_id, payload="[1]")
    outboxd.drain()
    full, odd = bulk.documents["e-1"], bulk.documents[hashlib.sha256(long_id.encode()).hexdigest()]
    assert (full["payload"], full["source"]) == ({"n": 1.1}, {"address": "[REDACTED]"})
    assert "sequence" not in full["event"] and full["labels"]["aggregate_version"] == "[REDACTED]"
    assert (odd["event"]["id"], odd["payload_text"], odd.get("payload")) == (long_id, "[1]", None)


def test_each_event_follows_its_own_item(outboxd, db, bulk):
    set_up(outboxd, bulk)
    ids = db.emit(20)
    bad, busy = ids[3], ids[11]
    once = {busy: (429, "rejected_execution_exception")}
    bulk.fault = lambda document: ((400, "document_parsing_exception")
                                   if document["event"]["id"] == bad
                                   else once.pop(document["event"]["id"], None))
    relay = outboxd.start("--until-empty")
    assert relay.wait()["delivered"] == 19
    assert bulk.documents.keys() == set(ids) - {bad}
    assert sum(request.body.count(ids[0].encode()) > 0 for request in bulk.requests) == 1
    ((event_id, reason, error),) = db.query(
        "SELECT event_id, reason, last_error FROM outbox.dead_letters")
    assert (event_id, reason) == (bad, "rejected")
    assert "document_parsing_exception" in error and "4111" not in error + relay.log()


def test_a_resend_after_a_lost_reply_is_delivered(outboxd, db, bulk):
    set_up(outboxd, bulk)
    lost = [Fault.CLOSE]

    def store_then_fail(request):
        reply = bulk.answer(request)
        return lost.pop() if lost else reply

    bulk.handler = store_then_fail
    ids = db.emit(10)
    assert outboxd.drain()["delivered"] == 10
    assert not lost and bulk.documents.keys() == set(ids)


def test_a_400_that_is_not_the_event_s_fault_kills_nothing(outboxd, db, bulk):
    set_up(outboxd, bulk)
    bulk.fault = lambda _: (400, "index_closed_exception")
    ids = db.emit(10)
    relay = outboxd.start("--until-empty")
    wait_until(lambda: db.scalar("SELECT circuit_opened_at FROM outbox.stream_health"),
               "the breaker to open")
    assert "the index is closed" in db.scalar("SELECT last_error FROM outbox.stream_health")
    bulk.fault = lambda _: None
    assert relay.wait()["dead"] == 0
    assert bulk.documents.keys() == set(ids)
