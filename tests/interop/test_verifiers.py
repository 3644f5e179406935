"""What the relay sends, as the standards' own libraries read it."""

import base64
import json
import subprocess
from pathlib import Path

import pytest

from harness import conda
from harness.samples import FULL, HOSTILE_TEXTS, TRACE_ID, emit_hostile

VERIFIERS = Path(__file__).parent / "verifiers"
COUNT = len(HOSTILE_TEXTS) + 1


def deliver(outboxd, db, receiver, **stream):
    """Sends the full event and the hostile ones, and returns the requests."""
    outboxd.configure(streams={"audit": {"url": receiver.url, "retry": {"base": "20ms"}, **stream}})
    outboxd.run("migrate")
    db.emit(**FULL)
    emit_hostile(db)
    assert outboxd.drain()["delivered"] == COUNT
    return [{"headers": {name.lower(): value for name, value in request.headers.items()},
             "body": request.body.decode()} for request in receiver.requests]


def verify(requests, program, script, *arguments):
    return json.loads(subprocess.run([program, VERIFIERS / script, *arguments], check=True,
                                     input=json.dumps(requests), text=True,
                                     capture_output=True).stdout)


def test_standard_webhooks_with_rotation_redaction_and_a_retry(outboxd, db, receiver):
    old, new, other = ("whsec_" + base64.b64encode(bytes(range(size))).decode()
                       for size in (24, 64, 32))
    receiver.script(503)
    requests = deliver(outboxd, db, receiver, format="webhook", redact={"payload.n": "mask"},
                       auth={"type": "standard_webhooks", "secret": [new, old]})
    altered = [{**request, "body": request["body"] + " "} for request in requests]
    for sent, secret, valid in ((requests, old, True), (requests, new, True),
                                (requests, other, False), (altered, new, False)):
        assert verify(sent, "node", "standardwebhooks.js", secret) == [valid] * (COUNT + 1)


@pytest.mark.parametrize("batch", [False, True])
def test_cloudevents(outboxd, db, receiver, batch):
    requests = deliver(outboxd, db, receiver, format="cloudevents",
                       cloudevents={"batch": batch, "source": "https://shop.example.com/a%20b"})
    events = {event["data"]["id"]: event for event in verify(requests, "node", "cloudevents.js")}
    assert events.keys() == {"e-1", *HOSTILE_TEXTS}
    assert (len(requests) < COUNT) == batch
    assert [events["e-1"][key] for key in ("id", "type", "time", "subject", "partitionkey")] == [
        "e-1", "user.login", "2026-03-01T09:30:00.123Z", "8", "u-7"]

    requests[0]["body"] = requests[0]["body"].replace("a%20b", "a b")
    with pytest.raises(subprocess.CalledProcessError):
        verify(requests, "node", "cloudevents.js")


def test_otlp(outboxd, db, receiver, tmp_path):
    python = conda.install(tmp_path / "env", "opentelemetry-proto=1.45.1") / "bin/python"
    requests = deliver(outboxd, db, receiver, format="otlp")
    records = {record["attributes"]["log.record.uid"]: record
               for record in verify(requests, python, "otlp.py")}
    full = records.pop("e-1")
    assert [full[key] for key in ("time", "severity", "trace")] == [
        1772357400123456000, 17, TRACE_ID]
    assert full["attributes"]["aggregate.version"] == 2**53 + 1
    assert sorted(record["name"] for record in records.values()) == sorted(HOSTILE_TEXTS)

    requests[0]["body"] = requests[0]["body"].replace("severityText", "severityWord")
    with pytest.raises(subprocess.CalledProcessError):
        verify(requests, python, "otlp.py")
