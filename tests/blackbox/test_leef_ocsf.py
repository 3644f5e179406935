"""The formats leef and ocsf, with every column set and with text meant to break out."""

import json
import re

from harness.samples import FULL, TRACE_ID, emit_hostile, exact, strict


def deliver(outboxd, db, receiver, name, **settings):
    """Sends the full event and the hostile ones. Gives the hostile events, and every line."""
    outboxd.configure(streams={"audit": {"url": receiver.url, "format": name, name: settings,
                                         "http": {"max_in_flight": 1}}})
    outboxd.migrate()
    db.emit(**FULL, tenant="acme")
    events = emit_hostile(db)
    outboxd.drain()
    *lines, rest = b"".join(request.body for request in receiver.requests).split(b"\n")
    assert rest == b"" and len(lines) == 1 + len(events)
    return events, lines


def unescape(text):
    return re.sub(r"\\u00(..)", lambda match: chr(int(match[1], 16)), text)


def parse_leef(line):
    """Splits at every delimiter, as LEEF has no way to quote one."""
    assert not re.search(rb"[\0-\x1f]|\\[|^=]", line)
    *header, delimiter, rest = line.decode().split("|")
    pairs = [attribute.split("=") for attribute in rest.split(delimiter)]
    assert len(dict(pairs)) == len(pairs)
    return [unescape(field) for field in header], {
        key: value if key == "payload" else unescape(value) for key, value in pairs}


def test_leef(outboxd, db, receiver):
    events, lines = deliver(outboxd, db, receiver, "leef", vendor="A|B", version="1")
    assert parse_leef(lines[0]) == (["LEEF:2.0", "A|B", "outboxd", "1", "user.login"], {
        "devTime": "2026-03-01T09:30:00.123+0000", "devTimeFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSZ",
        "sev": "8", "externalId": "e-1", "tenant": "acme", "cat": "authentication",
        "outcome": "success", "src": "203.0.113.9", "usrName": "7", "actorType": "admin",
        "resource": "8", "targetType": "user", "aggregateId": "u-7",
        "aggregateVersion": "9007199254740993", "traceparent": FULL["traceparent"],
        "msg": "Zoë signed in", "payload": '{"n": 1.10}'})

    for event, line in zip(events, lines[1:]):
        header, values = parse_leef(line)
        assert header[4:] == [event["action"]]
        assert exact(values.pop("payload")) == exact(event["payload"])
        assert re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:]{8}\.\d{3}\+0000", values.pop("devTime"))
        del values["devTimeFormat"]
        assert values == {"sev": "1", **dict.fromkeys(
            ["externalId", "tenant", "cat", "outcome", "sourceText", "usrName", "actorType",
             "resource", "targetType", "aggregateId", "traceparent", "msg"], event["id"])}


def test_ocsf(outboxd, db, receiver):
    events, lines = deliver(outboxd, db, receiver, "ocsf", product='Sh"op')
    assert strict(lines[0]) == {
        "class_uid": 6003, "category_uid": 6, "type_uid": 600399, "activity_id": 99,
        "activity_name": "user.login", "time": 1772357400123, "severity_id": 4, "status_id": 1,
        "status": "Success", "message": "Zoë signed in",
        "metadata": {"version": "1.8.0", "product": {"name": 'Sh"op', "vendor_name": "outboxd"},
                     "uid": "e-1", "event_code": "user.login", "tenant_uid": "acme",
                     "log_level": "high", "correlation_uid": TRACE_ID},
        "actor": {"user": {"uid": "7", "type_id": 2, "type": "Admin"}},
        "api": {"operation": "user.login"}, "src_endpoint": {"ip": "203.0.113.9"},
        "resources": [{"uid": "8", "type": "user"}],
        "unmapped": {"category": "authentication", "aggregate_id": "u-7",
                     "aggregate_version": 2**53 + 1, "traceparent": FULL["traceparent"],
                     "payload": {"n": 1.1}}}

    for event, line in zip(events, lines[1:]):
        text, record = event["id"], json.loads(line)
        assert [key for key, _ in exact(line)] == list(strict(lines[0]))
        assert record["metadata"]["uid"] == record["metadata"]["tenant_uid"] == text
        assert (record["status_id"], record["status"]) == (99, text)
        assert record["actor"] == {"user": {"uid": text, "type_id": 99, "type": text}}
        assert record["src_endpoint"] == {"name": text}
        assert dict(dict(exact(line))["unmapped"])["payload"] == exact(event["payload"])
