"""`outboxd trace`."""

from harness import wait_until
from harness.rig import NO_RETRY, Gate, refusing


def fates(outboxd, id):
    traced = outboxd.json("trace", id, "--json")
    return {**traced["other_streams"],
            **{row["stream"]: row["detail"] or row["reason"] or row["state"]
               for row in traced["deliveries"]}}


def test_each_fate(rig, db, outboxd, receiver):
    streams = {"delivered": {}, "retrying": {}, "in_flight": {}, "paused": {},
               "too_large": {"batch": {"max_bytes": "1KiB"}},
               "circuit_open": {"circuit_breaker": {"failure_threshold": 1, "cooldown": "1h"}},
               "filtered": {"filter": {"deny": ["*"]}}, "disabled": {"enabled": False}}
    rig.migrate(streams, retry=NO_RETRY)
    outboxd.run("pause", "paused")
    db.emit(id="e", payload=["x" * 2000])
    streams["not_queued"] = {}
    rig.migrate(streams, retry=NO_RETRY)
    gate = Gate()
    answers = {"/retrying": 503, "/circuit_open": 503}
    receiver.handler = lambda request: (gate(request) if request.path == "/in_flight"
                                        else answers.get(request.path))
    outboxd.start()
    wait_until(lambda: fates(outboxd, "e") == {name: name for name in streams},
               "each stream to show the fate of its name")

    rows = {line.split()[0]: line for line in outboxd.run("trace", "e").stdout.splitlines() if line}
    gate.open()
    assert " 1  waits for its next attempt: HTTP 503" in rows["retrying"]
    assert "filter does not admit it" in rows["filtered"]
    assert rows["too_large"].split()[1] == "dead"


def test_an_event_behind_its_aggregate_and_on_a_disabled_stream(rig, db, outboxd, receiver):
    keys = {"ordered": True, "retry": NO_RETRY, "batch": {"max_records": 1}}
    rig.migrate(**keys)
    receiver.handler = refusing(["first"], 503)
    for id in ("first", "second"):
        db.emit(id=id, aggregate_id="order-1")
    outboxd.start()
    wait_until(lambda: fates(outboxd, "second") == {"audit": "behind_aggregate"}, "it to be parked")
    rig.migrate(enabled=False, **keys)
    assert fates(outboxd, "second") == {"audit": "disabled"}


def test_a_replay_adds_a_delivery(rig, db, outboxd):
    rig.migrate()
    db.emit(id="e")
    outboxd.drain()
    outboxd.run("replay", "audit", "--since", "1h")
    deliveries = outboxd.json("trace", "e", "--json")["deliveries"]
    assert [row["state"] for row in deliveries] == ["delivered", "pending"]


def test_an_odd_event(rig, db, outboxd):
    id = "-x' \033]0;title\007"
    rig.migrate()
    db.emit(id=id, payload='{"card": 4111.10}', occurred_at="infinity",
            deliver_at="2999-01-01 00:00Z")
    traced = outboxd.json("trace", "--json", "--", id)
    assert (traced["id"], traced["occurred_at"], "payload" in traced) == (id, "infinity", False)
    (delivery,) = traced["deliveries"]
    assert delivery["detail"] == "scheduled"
    assert delivery["next_attempt_at"] == "2999-01-01T00:00:00Z"

    text = outboxd.run("trace", "--", id).stdout
    assert text.replace("\n", "").isprintable() and "4111.10" not in text
    assert '{"card": 4111.10}' in outboxd.run("trace", "--payload", "--", id).stdout


def test_an_unknown_event(rig, outboxd):
    rig.migrate()
    done = outboxd.run("trace", "nothing", "--json", status=1)
    assert (done.stdout, "no event 'nothing'" in done.stderr) == ("", True)
