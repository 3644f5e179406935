"""The three views have the promised columns and count exactly."""

from datetime import datetime, timedelta, timezone

import pytest

from harness import wait_until
from harness.rig import NO_BREAKER, NO_RETRY, refusing


def now():
    return datetime.now(timezone.utc)


def test_columns(rig, db):
    rig.migrate()
    promised = {
        "stream_health": "stream enabled paused pending dead oldest_pending_at "
                         "consecutive_failures last_success_at circuit_opened_at last_error",
        "deliveries": "stream event_id state attempts next_attempt_at delivered_at last_error",
        "dead_letters": "stream event_id action payload reason attempts last_error dead_at",
    }
    cursor = db.connect().cursor()
    for view, columns in promised.items():
        cursor.execute(f"SELECT * FROM outbox.{view}")
        names = [column.name for column in cursor.description]
        assert names[:len(columns.split())] == columns.split()


def test_new_streams(rig):
    rig.migrate({"audit": {}, "off": {"enabled": False}})
    assert rig.health()[:10] == ("audit", True, False, 0, 0, None, 0, None, None, None)
    assert not rig.health("off").enabled


def test_a_delivery_stamps_its_row_and_its_stream(rig, db):
    rig.migrate()
    (id,) = db.emit()
    assert rig.deliveries()[id].delivered_at is None
    before = now()
    rig.outboxd.drain()
    row, health = rig.deliveries()[id], rig.health()
    assert (row.state, row.attempts, row.next_attempt_at) == ("delivered", 0, None)
    assert before < row.delivered_at < now()
    assert before < health.last_success_at < now()
    assert (health.pending, health.oldest_pending_at) == (0, None)


def test_pending_includes_what_is_in_flight_or_waiting(rig, db, receiver):
    rig.migrate(format="webhook", retry=NO_RETRY, circuit_breaker=NO_BREAKER)
    receiver.handler = refusing(["waiting"], 503)
    db.emit(id="waiting")
    inserted_by = now()
    rig.outboxd.start()
    wait_until(lambda: rig.deliveries()["waiting"].attempts, "a failed attempt")
    rig.hold()
    db.emit(id="in flight")
    receiver.wait_for_requests(2)

    assert rig.states() == {"waiting": ("pending", 1), "in flight": ("pending", 0)}
    row, health = rig.deliveries()["waiting"], rig.health()
    assert row.next_attempt_at > now() + timedelta(minutes=25)
    assert "503" in row.last_error and "503" in health.last_error
    assert health.pending == 2 and health.oldest_pending_at < inserted_by


def test_a_dead_letter(rig, db, receiver):
    rig.migrate(retry={"max_attempts": 1}, redact={"payload.card": "mask"})
    receiver.script(then=503)
    db.emit(id="e", action="order.paid", payload={"card": "4111"})
    before = now()
    rig.outboxd.drain()
    ((*row, last_error, dead_at),) = db.query(
        "SELECT stream, event_id, action, payload, reason, attempts, last_error, dead_at "
        "FROM outbox.dead_letters")
    assert row == ["audit", "e", "order.paid", {"card": "4111"}, "max_attempts", 1]
    assert "503" in last_error and before < dead_at < now()
    assert rig.states() == {"e": ("dead", 1)}
    assert (rig.health().pending, rig.health().dead) == (0, 1)


@pytest.mark.parametrize("view", ["stream_health", "deliveries", "dead_letters"])
def test_a_small_outbox_does_not_make_the_server_compile_a_view(rig, db, view):
    rig.migrate()
    db.emit(10)
    (plan,) = db.scalar(f"EXPLAIN (FORMAT JSON) SELECT * FROM outbox.{view}")
    assert plan["Plan"]["Total Cost"] < int(db.scalar("SHOW jit_above_cost"))


def test_a_small_outbox_is_never_worth_compiling(rig, db):
    """Guesses that are far too high make PostgreSQL spend seconds in its JIT compiler."""
    rig.migrate()
    db.emit(50)
    for prepare in ("SELECT", "ANALYZE outbox.events", "ANALYZE"):
        db.execute(prepare)
        for view in ("stream_health", "deliveries", "dead_letters"):
            (plan,) = db.scalar(f"EXPLAIN (FORMAT json) SELECT * FROM outbox.{view}")
            assert plan["Plan"]["Total Cost"] < int(db.scalar("SHOW jit_above_cost")), view
