"""`outboxd pause`, `resume` and `remove`."""

from harness import wait_until
from harness.rig import insert


def test_a_pause_holds_one_stream_on_every_relay(rig, db, outboxd):
    rig.migrate({"audit": {}, "other": {}})
    assert outboxd.json("pause", "audit", "--json") == {
        "stream": "audit", "paused": True, "changed": True}
    assert "was paused already" in outboxd.run("pause", "audit").stdout
    outboxd.run("migrate")
    rig.start(), rig.start()
    ids = db.emit(5)
    rig.wait_until_settled("other")
    assert (rig.requests("audit"), rig.health().paused, rig.health().pending) == ([], True, 5)

    assert outboxd.run("resume", "audit").stdout == "stream audit is resumed\n"
    rig.wait_until_settled()
    assert sorted(rig.accepted("audit")) == sorted(ids)
    assert outboxd.json("resume", "audit", "--json")["changed"] is False

    outboxd.run("pause", "audit")
    db.emit()
    rig.wait_until_settled("other")
    rig.assert_no_requests()
    assert rig.health().pending == 1


def test_a_stream_that_is_not_there(rig, outboxd):
    rig.migrate()
    rig.configure({"audit": {}, "new": {}})
    assert "did you mean 'audit'?" in outboxd.run("pause", "adit", status=2).stderr
    assert "run `outboxd migrate`" in outboxd.run("resume", "new", status=2).stderr
    assert "no stream 'x'; DROP'" in outboxd.run("remove", "x'; DROP", status=2).stderr
    assert "is still in" in outboxd.run("remove", "audit", status=2).stderr
    assert rig.health().enabled


def test_remove_buries_what_is_pending_until_migrate_brings_the_stream_back(rig, db, outboxd):
    both = {"audit": {"filter": {"allow": ["none"]}}, "old": {}}
    rig.migrate(both)
    ids = db.emit(5100) + db.emit(deliver_at="2999-01-01")
    rig.configure({"audit": both["audit"]})
    assert outboxd.json("remove", "old", "--json") == {
        "stream": "old", "dead": 5101, "in_flight": 0}
    assert outboxd.run("remove", "old").stdout == "stream old was removed already\n"
    assert "was removed" in outboxd.run("pause", "old", status=2).stderr

    rig.configure(both)
    outboxd.drain()
    db.emit()
    assert db.column("SELECT stream FROM outbox.stream_health") == ["audit"]
    assert rig.dead("old") == dict.fromkeys(ids, "removed")

    outboxd.run("migrate")
    fresh = db.emit()
    outboxd.drain()
    assert rig.accepted("old") == fresh


def test_what_commits_after_the_removal_is_dead_too(rig, db, outboxd):
    rig.migrate({"audit": {}, "old": {}})
    late = db.connect()
    insert(late, "late")
    rig.configure()
    outboxd.run("remove", "old")
    late.commit()
    rig.start()
    wait_until(lambda: rig.dead("old") == {"late": "removed"}, "the late event to be dead")


def test_what_is_in_flight_at_the_removal_is_settled(rig, db, outboxd, receiver):
    rig.migrate({"old": {}})
    gate = rig.hold()
    (id,) = db.emit()
    rig.start()
    receiver.wait_for_requests(1)
    rig.configure()
    assert outboxd.json("remove", "old", "--json") == {"stream": "old", "dead": 0, "in_flight": 1}
    gate.open(503)
    wait_until(lambda: rig.dead("old") == {id: "removed"}, "the failed event to be dead")


def test_remove_frees_what_a_killed_relay_held(rig, db, outboxd, receiver):
    rig.migrate({"old": {}}, database={"lease": "1s"})
    gate = rig.hold()
    (id,) = db.emit()
    relay = outboxd.start()
    receiver.wait_for_requests(1)
    relay.kill()
    gate.open()
    wait_until(lambda: not outboxd.json("status", "--json")["relays"], "the lease to run out")
    rig.configure()
    outboxd.run("remove", "old")
    assert rig.dead("old") == {id: "removed"}
