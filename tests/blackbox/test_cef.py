"""The format cef, as liblognorm's parser reads it."""

import hashlib
import json
import re
import subprocess

import pytest

from harness.samples import FULL, emit_hostile


@pytest.fixture
def deliver(outboxd, db, receiver):
    """deliver(emit, SETTINGS) gives the lines that arrive, parsed, in the order of the events."""
    def run(emit, **settings):
        outboxd.configure(streams={"audit": {"url": receiver.url, "format": "cef",
                                             "cef": settings, "http": {"max_in_flight": 1}}})
        outboxd.migrate()
        emit()
        outboxd.drain()
        body = b"".join(request.body for request in receiver.requests)
        assert body.endswith(b"\n")
        assert receiver.requests[0].headers["Content-Type"] == "text/plain; charset=utf-8"
        return parse(body, outboxd.directory / "cef.rules")
    return run


def parse(body, rules):
    rules.write_text("version=2\nrule=:%cef:cef%\n")
    # liblognorm 2.0.6 skips the first character of the extension.
    lines = re.sub(rb"(?m)^(CEF:0\|(?:(?:[^|\\\n]|\\.)*\|){6})", rb"\1 ", body)
    done = subprocess.run(["lognormalizer", "-r", rules, "-e", "json"], input=lines, check=True,
                          capture_output=True)
    return [json.loads(line.decode())["cef"] for line in done.stdout.split(b"\n")[:-1]]


def test_mapping(deliver, db):
    (line,) = deliver(lambda: db.emit(**FULL), vendor="A|B", product="Shop\\", version="1=0")
    assert line == {
        "DeviceVendor": "A|B", "DeviceProduct": "Shop\\", "DeviceVersion": "1=0",
        "SignatureID": "user.login", "Name": "user.login", "Severity": "8",
        "Extensions": {
            "rt": "1772357400123", "externalId": "e-1", "act": "user.login",
            "cat": "authentication", "outcome": "success", "msg": "Zoë signed in",
            "src": "203.0.113.9", "suid": "7", "duid": "8", "cs1Label": "actor_type",
            "cs1": "admin", "cs2Label": "target_type", "cs2": "user", "cs3Label": "aggregate_id",
            "cs3": "u-7", "cn1Label": "aggregate_version", "cn1": "9007199254740993",
            "cs6Label": "traceparent", "cs6": FULL["traceparent"], "cs4Label": "payload",
            "cs4": '{"n": 1.10}'}}


def test_hostile_text_forges_no_line_and_no_key(deliver, db):
    events = []
    lines = deliver(lambda: events.extend(emit_hostile(db)))
    assert len(lines) == len(events)
    for event, line in zip(events, lines):
        text, values = event["id"], line["Extensions"]
        assert line["SignatureID"] == line["Name"] == re.sub("[\0-\x1f]", " ", text)
        assert line["Severity"] == "1"
        expected = dict.fromkeys(["act", "cat", "outcome", "msg", "flexString1", "suid", "duid",
                                  "cs1", "cs2", "cs3", "cs6", "tenant"], text)
        expected.update(externalId=text, cs4=event["payload"])
        if re.search("[\0- ]", text):
            expected.update(externalId=hashlib.sha256(text.encode()).hexdigest()[:40], cs5=text)
        assert values.pop("rt").isdigit()
        assert {key: value for key, value in values.items() if not key.endswith("Label")} == {
            key: re.sub("(?![\r\n])[\0-\x1f]", " ", value) for key, value in expected.items()}


@pytest.mark.parametrize("truncate", [True, False])
def test_limits_count_characters_before_escaping(deliver, db, truncate):
    action, message, payload = "é|" * 600, "€=" * 600, json.dumps("\\" * 3000)
    (line,) = deliver(lambda: db.emit(1, action, payload, message=message, id="i" * 41,
                                      source_ip="2001:db8::1/128"), truncate=truncate)
    values = line["Extensions"]
    assert (line["SignatureID"], line["Name"]) == (action[:1023], action[:512])
    assert [values.get(key) for key in ("act", "msg", "cs4", "cn2")] == (
        [action[:63], message[:1023], payload[:4000], "6002"] if truncate
        else [action, message, payload, None])
    assert (len(values["externalId"]), values["cs5"]) == (40, "i" * 41)
    assert values["c6a2"] == "2001:db8::1"
