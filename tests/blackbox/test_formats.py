"""The formats that are plain JSON, as Python's parser reads them. The receivers are mocks."""

import hashlib
import json
import re

import pytest

from harness import ROOT, Reply
from harness.samples import FULL, SPAN_ID, TRACE_ID, emit_hostile, exact, strict


def set_up(outboxd, receiver, name, redact=None, **settings):
    outboxd.configure(streams={"audit": {"url": receiver.url, "format": name, "redact": redact,
                                         **({name: settings} if settings else {})}})
    outboxd.migrate()


def lines(body, parse):
    assert body.endswith(b"\n") and b"\r" not in body
    return [parse(line) for line in body.split(b"\n")[:-1]]


# Each gives the envelopes of a body, as tuples of members.
@pytest.mark.parametrize("name, settings, content_type, envelopes", [
    ("ndjson", {}, "application/x-ndjson", lambda body: lines(body, exact)),
    ("json", {}, "application/json", exact),
    ("webhook", {}, "application/json", lambda body: [exact(body)]),
    ("splunk_hec", {}, "application/json",
     lambda body: [dict(record)["event"] for record in lines(body + b"\n", exact)]),
    ("cloudevents", {}, "application/cloudevents+json", lambda body: [dict(exact(body))["data"]]),
    ("cloudevents", {"batch": True}, "application/cloudevents-batch+json",
     lambda body: [dict(record)["data"] for record in exact(body)]),
], ids=["ndjson", "json", "webhook", "splunk_hec", "cloudevents", "cloudevents-batch"])
def test_an_envelope_carries_hostile_text_and_odd_payloads_unchanged(
        outboxd, db, receiver, name, settings, content_type, envelopes):
    set_up(outboxd, receiver, name, **settings)
    receiver.script(then=Reply(200, {"code": 0}))
    events = emit_hostile(db)
    outboxd.drain()
    expected = []
    for event in events:
        text = event["id"]
        party = (("type", text), ("id", text))
        expected.append([*((key, text) for key in ("id", "action", "tenant", "aggregate_id",
                                                   "category", "outcome", "severity", "message",
                                                   "source_ip")),
                         ("actor", party), ("target", party), ("traceparent", text),
                         ("payload", exact(event["payload"]))])
    arrived = [[member for member in envelope if member[0] != "occurred_at"]
               for request in receiver.requests for envelope in envelopes(request.body)]
    assert sorted(arrived, key=lambda members: members[0]) == sorted(
        expected, key=lambda members: members[0])
    assert {(request.headers["Content-Type"], request.headers["X-Forged"])
            for request in receiver.requests} == {(content_type, None)}


def test_a_tenant_can_be_redacted_and_an_empty_one_is_none(outboxd, db, receiver):
    set_up(outboxd, receiver, "ndjson", redact={"tenant": "hash"})
    db.emit(id="set", tenant="acme")
    db.emit(id="empty", tenant="")
    db.emit(id="null")
    outboxd.drain()
    tenants = {record["id"]: record.get("tenant", "absent")
               for request in receiver.requests for record in lines(request.body, strict)}
    assert tenants == {"set": hashlib.sha256(b"acme").hexdigest(), "empty": "absent",
                       "null": "absent"}


def test_cloudevents_mapping(outboxd, db, receiver):
    set_up(outboxd, receiver, "cloudevents", source="/shop", type_prefix="com.example.",
           data="payload")
    db.emit(**FULL)
    outboxd.drain()
    assert strict(receiver.requests[0].body) == {
        "specversion": "1.0", "id": "e-1", "source": "/shop", "type": "com.example.user.login",
        "time": "2026-03-01T09:30:00.123456Z", "subject": "8", "partitionkey": "u-7",
        "aggregateversion": "9007199254740993", "traceparent": FULL["traceparent"],
        "datacontenttype": "application/json", "data": {"n": 1.1}}


def test_cloudevents_attributes_hold_no_forbidden_character(outboxd, db, receiver):
    set_up(outboxd, receiver, "cloudevents", redact={"payload": "drop"})
    events = emit_hostile(db)
    outboxd.drain()
    assert len(receiver.requests) == len(events)
    for record in (strict(request.body) for request in receiver.requests):
        text = record.pop("data")["id"]
        clean = re.sub("[\0-\x1f\x7f-\x9f\uffff]", "\ufffd", text)
        assert record == {
            "specversion": "1.0", "source": "/outboxd", "time": record["time"], "type": clean,
            "id": text if clean == text else hashlib.sha256(text.encode()).hexdigest(),
            "subject": clean, "partitionkey": clean, "tenant": clean,
            "datacontenttype": "application/json"}


def graylog(receiver, bulk):
    """Makes the receiver a GELF input. Returns the list of the messages that it would keep."""
    kept = []

    def answer(request):
        if request.path != "/gelf" or len(request.body) > 65536:
            return 404 if request.path != "/gelf" else 413
        for message in lines(request.body, strict) if bulk else [strict(request.body)]:
            if message["host"].strip() and message["short_message"].strip():
                kept.append(message)
        return 202

    receiver.handler = answer
    return kept


def test_gelf_mapping(outboxd, db, receiver):
    set_up(outboxd, receiver, "gelf", host="shop")
    kept = graylog(receiver, bulk=False)
    large = json.dumps("x" * 40_000)
    db.emit(**FULL)
    db.emit(id="e-2", message=" \n", payload=large)
    outboxd.drain()
    full, odd = sorted(kept, key=lambda message: message["_event_id"])
    assert full == {
        "version": "1.1", "host": "shop", "short_message": "Zoë signed in", "level": 3,
        "timestamp": 1772357400.123456, "_event_id": "e-1",
        **{f"_{key}": FULL[key] for key in FULL.keys() - {"id", "occurred_at", "message"}}}
    assert (odd["short_message"], odd["full_message"]) == ("test.event", large)


def test_gelf_has_no_field_too_long_to_index(outboxd, db, receiver):
    set_up(outboxd, receiver, "gelf")
    kept = graylog(receiver, bulk=False)
    long_id, long_name, longest = "i" * 32_767, "€" * 11_000, "x" * 32_766
    db.emit(id="cut", actor_id=long_name, payload={"n": 1})
    db.emit(id="whole", actor_id=longest)
    db.emit(id=long_id)
    outboxd.drain()
    messages = {message["_event_id"]: message for message in kept}
    cut, whole = messages["cut"], messages["whole"]
    assert (cut["_actor_id"], json.loads(cut["_payload"])) == ("€" * 341, {"n": 1})
    assert json.loads(cut["full_message"])["actor"] == {"id": long_name}
    assert whole["_actor_id"] == longest and "full_message" not in whole
    hashed = messages[hashlib.sha256(long_id.encode()).hexdigest()]
    assert json.loads(hashed["full_message"])["id"] == long_id


def test_gelf_in_bulk_with_hostile_text(outboxd, db, receiver):
    set_up(outboxd, receiver, "gelf", bulk=True)
    kept = graylog(receiver, bulk=True)
    events = emit_hostile(db)
    db.emit(1000)
    assert outboxd.drain()["failed"] == 0
    messages = {message.pop("_event_id"): message for message in kept}
    assert len(kept) == len(messages) == len(events) + 1000
    assert 1 < receiver.connections == len(receiver.requests) < 100
    for event in events:
        message = messages[event["id"]]
        assert message.pop("timestamp") >= 0
        assert message == {
            "version": "1.1", "host": "outboxd", "short_message": event["message"], "level": 6,
            **{f"_{key}": event[key] for key in event.keys() - {"id", "occurred_at", "message"}}}


def log_records(receiver):
    """With each record's attributes as a dict."""
    records = []
    for request in receiver.requests:
        assert (request.path, request.headers["Content-Type"]) == ("/v1/logs", "application/json")
        (resource,) = strict(request.body)["resourceLogs"]
        records += resource["scopeLogs"][0]["logRecords"]
    return [{**record, "attributes": {each["key"]: each["value"] for each in record["attributes"]}}
            for record in records]


def strings(values):
    return {key: {"stringValue": value} for key, value in values.items()}


def test_otlp_mapping(outboxd, db, receiver):
    set_up(outboxd, receiver, "otlp", service_name='sh"op')
    db.emit(**FULL)
    outboxd.drain()
    assert strict(receiver.requests[0].body)["resourceLogs"][0]["resource"] == {
        "attributes": [{"key": "service.name", "value": {"stringValue": 'sh"op'}}]}
    assert log_records(receiver) == [{
        "timeUnixNano": "1772357400123456000", "severityNumber": 17, "severityText": "high",
        "eventName": "user.login", "traceId": TRACE_ID, "spanId": SPAN_ID,
        "body": {"stringValue": "Zoë signed in"},
        "attributes": {"aggregate.version": {"intValue": "9007199254740993"}, **strings({
            "log.record.uid": "e-1", "event.action": "user.login",
            "event.category": "authentication", "event.outcome": "success",
            "client.address": "203.0.113.9", "user.id": "7", "actor.type": "admin",
            "target.id": "8", "target.type": "user", "aggregate.id": "u-7",
            "payload": '{"n": 1.10}'})}}]


def test_otlp_with_hostile_text(outboxd, db, receiver):
    set_up(outboxd, receiver, "otlp")
    events = {event["id"]: event for event in emit_hostile(db)}
    outboxd.drain()
    for record in log_records(receiver):
        event = events.pop(text := record["eventName"])
        assert 0 <= int(record.pop("timeUnixNano")) < 2**63
        assert record.pop("attributes") == strings({"payload": event["payload"], **dict.fromkeys(
            ["log.record.uid", "event.action", "event.category", "event.outcome", "client.address",
             "user.id", "actor.type", "target.id", "target.type", "aggregate.id", "tenant.id"],
            text)})
        assert record == {"severityNumber": 9, "severityText": text, "eventName": text,
                          "body": {"stringValue": text}}
    assert not events


def test_otlp_partial_success_is_logged_and_not_sent_again(outboxd, db, receiver):
    set_up(outboxd, receiver, "otlp")
    receiver.script(then=Reply(200, {"partialSuccess": {"rejectedLogRecords": "2",
                                                        "errorMessage": "4111"}}))
    db.emit(5)
    relay = outboxd.start("--until-empty")
    assert relay.wait()["delivered"] == len(log_records(receiver)) == 5
    assert "dropped 2 events" in relay.log() and "4111" not in relay.log()


@pytest.mark.parametrize("page", ["destinations", "recipes", "redaction"])
def test_the_documented_streams_are_valid(outboxd, page):
    examples = re.findall(r"```yaml\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.S)
    streams = "".join(examples)
    outboxd.configure("streams:\n" + re.sub("(?m)^(?=.)", "  ", streams))
    outboxd.run("check", env={name: "https://example.com/" if name.endswith("URL") else "QUJD" * 8
                              for name in re.findall(r"\$\{(\w+)\}", streams)})
    assert examples
