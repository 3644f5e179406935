"""NOTIFY wakes the relay long before its next poll, and polling alone delivers too."""

import time

from harness import wait_until
from harness.rig import NEVER, insert

NO_POLLING = {"poll_interval": NEVER}


def burst(rig, seconds):
    """Commits as fast as one producer can, which makes the relay call notifications off."""
    connection, ids = rig.db.connect(autocommit=True), []
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        ids.append(insert(connection, f"{deadline}-{len(ids)}"))
    return ids


def test_each_commit_wakes_the_relay(rig, db):
    rig.migrate({"audit": {"filter": {"allow": ["a"]}}, "other": {"filter": {"allow": ["b"]}}},
                NO_POLLING)
    rig.start()
    for action in "abba":
        rig.wait_for(db.emit(action=action))


def test_a_late_commit_wakes_the_relay(rig, db):
    rig.migrate(database=NO_POLLING)
    rig.start_idle()
    transaction = db.connect()
    rig.assert_no_requests(0.5)
    insert(transaction, "late")
    rig.wait_for(db.emit())
    transaction.commit()
    rig.wait_for(["late"])


def test_no_event_is_missed_as_a_burst_dies_down(rig, db):
    rig.migrate(database=NO_POLLING)
    rig.start_idle()
    rig.wait_for(burst(rig, 0.6))
    for pause in (0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.8):
        time.sleep(pause)
        rig.wait_for(db.emit())


def test_a_relay_that_takes_over_during_a_burst_misses_nothing(rig, db):
    rig.migrate({"audit": {"filter": {"deny": ["quiet"]}},
                 "quiet": {"filter": {"allow": ["quiet"]}}}, NO_POLLING)
    rig.start("--stream", "quiet")
    busy = rig.start("--stream", "audit")
    burst(rig, 0.5)
    rig.wait_for(db.emit(action="quiet"))
    burst(rig, 0.3)
    busy.kill()
    for _ in range(3):
        rig.wait_for(db.emit(action="quiet"))


def test_resume_wakes_the_relay(rig, db):
    rig.migrate(database=NO_POLLING)
    rig.outboxd.run("pause", "audit")
    ids = db.emit()
    rig.start()
    rig.assert_no_requests(0.2)
    rig.outboxd.run("resume", "audit")
    rig.wait_for(ids)


def test_the_relay_listens_again_after_losing_its_connections(rig, db):
    rig.migrate(database=NO_POLLING)
    rig.start_idle()
    for _ in range(2):
        db.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'app' "
                   "AND datname = current_database() AND pid <> pg_backend_pid()")
        for _ in range(3):
            rig.wait_for(db.emit())
            rig.wait_until_settled()


def test_without_notify_two_phase_commit_works(own_rig):
    rig = own_rig
    rig.migrate()
    rig.configure(database={"notify": False})
    rig.start_idle()
    transaction = rig.db.connect()
    transaction.tpc_begin("order 1042")
    insert(transaction, "prepared")
    transaction.tpc_prepare()
    rig.wait_for(rig.db.emit())
    assert "prepared" not in rig.receiver.ids()
    transaction.tpc_commit()
    wait_until(lambda: "prepared" in rig.receiver.ids(), "the prepared event")
