"""Whatever PostgreSQL lets an application store arrives intact, or costs only itself."""

import json
import re
from pathlib import Path

import pytest

from harness.rig import SERIAL
from harness.samples import TEXT_COLUMNS

PAYLOADS = [
    r'{"nul":"\u0000"}',
    r'{"half":"\ud83d","other":"\ude00 "}',
    r'{"pair":"\ud83d\ude00","raw":"😀é","solidus":"\/","upper":"\u00E9"}',
    "[9007199254740993,0.072,1.10,-0,1E400,1234567890123456789012345678901234567890]",
    '{"b":1,"a":2,"b":3,"":4}',
    r'"} \" \\ \n {\"id\":\"forged\"}"',
    '"\u2028\u2029\x7f"',
    "[" * 500 + "]" * 500,
]


def peak_memory(relay):
    status = Path(f"/proc/{relay.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) * 1024


@pytest.mark.parametrize("format", ["ndjson", "json", "webhook"])
def test_payloads_arrive_byte_for_byte(rig, db, receiver, format):
    rig.migrate(format=format, http=SERIAL)
    ids = [id for payload in PAYLOADS for id in db.emit(payload=payload)]
    rig.outboxd.drain()
    assert receiver.ids() == ids
    wire = b"".join(request.body for request in receiver.requests).decode()
    assert [payload for payload in PAYLOADS if f'"payload":{payload}}}' not in wire] == []


def test_newlines_between_tokens_do_not_break_a_line(rig, db, receiver):
    rig.migrate()
    db.emit(2, payload='\r\n{\n\t"a b" :\r\n [ 1,\n"x \\n y" ]\n}\n')
    rig.outboxd.drain()
    (request,) = receiver.requests
    assert len(request.body.splitlines()) == 2 and request.body.endswith(b"\n")
    assert [event["payload"] for event in request.events] == [{"a b": [1, "x \n y"]}] * 2


def test_nesting_as_deep_as_postgresql_allows(rig, db, receiver):
    rig.migrate()
    deep = "[" * 10000 + "]" * 10000
    for payload in ("1", deep, "2"):
        db.emit(payload=payload)
    rig.outboxd.drain()
    first, middle, last = receiver.requests[0].body.splitlines()
    assert (json.loads(first)["payload"], json.loads(last)["payload"]) == (1, 2)
    assert deep.encode() in middle


@pytest.mark.parametrize("format", ["ndjson", "webhook"])
def test_control_characters_stay_text(rig, db, receiver, format):
    rig.migrate(format=format)
    text = "".join(map(chr, range(1, 32))) + '\x7f"\\\r\nX-Forged: 1\r\n{"id":"forged"}é😀'
    db.emit(id=text, action=text, message=text, aggregate_id=text, traceparent=text)
    rig.outboxd.drain()
    (event,) = receiver.events()
    assert {event[key] for key in ("id", "action", "message", "aggregate_id")} == {text}
    assert "X-Forged" not in receiver.requests[0].headers


def test_times_outside_the_calendar_stop_nothing(rig, db, receiver):
    rig.migrate()
    odd = ["infinity", "-infinity", "0044-03-15 BC", "4713-01-01 BC", "294276-12-31"]
    exact = ["0001-01-01T00:00:00.000001Z", "1969-12-31T23:59:59.999999Z",
             "9999-12-31T23:59:59.999999Z"]
    for time in odd + exact:
        db.emit(id=time, occurred_at=time)
    db.emit(id="due for ever", deliver_at="-infinity")
    db.emit(id="never due", deliver_at="infinity")
    rig.outboxd.drain()
    times = {event["id"]: event["occurred_at"] for event in receiver.events()}
    assert set(times) == {*odd, *exact, "due for ever"}
    assert [times[time] for time in exact] == exact
    rig.outboxd.run("status", status=None)


def test_a_long_aggregate_id_neither_fails_the_insert_nor_stops_the_stream(rig, db, receiver):
    rig.migrate(ordered=True)
    incompressible = db.scalar("SELECT string_agg(md5(n::text), '') FROM generate_series(1, 500) n")
    receiver.script(500)
    ids = db.emit(3, aggregate_id=incompressible, action=incompressible)
    rig.outboxd.drain()
    assert receiver.ids() == ids


def test_huge_rows_are_dead_without_being_fetched(rig, db, receiver):
    rig.migrate({"audit": {}, "redacted": {"redact": {"payload.card": "mask"}}})
    relay = rig.start_idle()
    before = peak_memory(relay)
    db.execute("""
        INSERT INTO outbox.events (id, action, payload, message) VALUES
            ('before', 'a', '1', NULL),
            ('payload', 'a', ('"' || repeat(repeat('x', 1000), 200000) || '"')::json, NULL),
            ('message', 'a', '2', repeat(repeat('x', 1000), 60000)),
            ('after', 'a', '3', NULL)""")
    for stream in ("audit", "redacted"):
        rig.wait_until_settled(stream)
        assert rig.dead(stream) == {"payload": "too_large", "message": "too_large"}
        assert {"before", "after"} <= set(rig.accepted(stream))
    assert peak_memory(relay) - before < 30e6


def test_large_rows_are_reserved_by_their_real_size(rig, db, receiver):
    rig.migrate()
    relay = rig.start_idle()
    before = peak_memory(relay)
    rig.hold()
    # A few kilobytes each on disk, and 80 MB together once fetched.
    db.execute("INSERT INTO outbox.events (action, payload) SELECT 'a', p "
               "FROM to_json(repeat('x', 400000)) p, generate_series(1, 200)")
    receiver.wait_for_requests(4)
    rig.assert_no_requests()
    assert peak_memory(relay) - before < 30e6


def test_every_text_column_counts_towards_an_events_size(outboxd, db, receiver):
    outboxd.configure(streams={"audit": {"url": receiver.url}})
    outboxd.migrate()
    db.emit(**dict.fromkeys(TEXT_COLUMNS, "x" * 100), payload="{}")
    assert db.query("SELECT bytes FROM outbox.events") == [(100 * len(TEXT_COLUMNS) + 2,)]
