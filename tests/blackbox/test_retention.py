"""Retention removes what is old and finished, never what a stream still needs."""

import re
from pathlib import Path

import pytest

from harness import wait_until
from harness.rig import NO_BREAKER, NO_RETRY, refusing, stays

BRIEF = {"events": "1s"}


def retained(db):
    return set(db.column("SELECT id FROM outbox.events"))


def rows_in_schema(db):
    tables = db.column("SELECT format('%I.%I', schemaname, tablename) FROM pg_tables "
                       "WHERE schemaname = 'outbox'")
    return sum(db.scalar(f"SELECT count(*) FROM {table}") for table in tables)


def test_only_what_no_stream_needs_is_removed(rig, db, receiver):
    rig.migrate({"audit": {"filter": {"deny": ["unwanted"]}},
                 "paused": {"filter": {"allow": ["both"]}}},
                format="webhook", retention=BRIEF, retry=NO_RETRY, circuit_breaker=NO_BREAKER,
                batch={"max_bytes": 2000}, http={"timeout": "1m"})
    rig.outboxd.run("pause", "paused")
    gate, failing = rig.hold(), refusing(["waiting"], 500)
    receiver.handler = lambda request: (gate if request.ids == ["in flight"] else failing)(request)
    db.emit(id="waiting")
    db.emit(id="in flight")
    db.emit(id="scheduled", deliver_at="2999-01-01")
    db.emit(id="dead", payload=["x" * 3000])
    db.emit(id="pending elsewhere", action="both")
    db.emit(id="unwanted", action="unwanted")
    db.emit(id="delivered", occurred_at="2999-01-01")
    rig.outboxd.start()

    needed = {"waiting", "in flight", "scheduled", "dead", "pending elsewhere"}
    wait_until(lambda: retained(db) <= needed, "retention")
    assert retained(db) == needed
    assert rig.states()["pending elsewhere"] == ("delivered", 0)
    assert "delivered" not in rig.deliveries()

    gate.open()
    rig.outboxd.run("resume", "paused")
    rig.outboxd.run("dead", "purge", "--all")
    wait_until(lambda: retained(db) == {"waiting", "scheduled"}, "what was freed to go too")
    assert rig.accepted("paused") == ["pending elsewhere"]


def test_young_events_stay_however_long_ago_they_occurred(rig, db):
    rig.migrate(retention={"events": "1h"})
    ids = db.emit(3, occurred_at="1999-01-01")
    rig.outboxd.drain()
    rig.start()
    stays(lambda: retained(db) == set(ids), "the events are retained")


def test_dead_letters_expire_when_told_to(rig, db):
    rig.migrate(retention={**BRIEF, "dead": "1s"}, batch={"max_bytes": 2000})
    db.emit(payload=["x" * 3000])
    relay = rig.outboxd.start()
    wait_until(lambda: not retained(db), "retention")
    assert (rig.dead(), relay.stop()["dead"]) == ({}, 1)


def test_needed_events_do_not_hide_the_removable_ones_behind_them(rig, db):
    rig.migrate({"audit": {"filter": {"allow": ["held"]}}}, retention=BRIEF)
    rig.outboxd.run("pause", "audit")
    held = db.emit(30000, action="held")
    db.emit(10)
    rig.outboxd.start()
    wait_until(lambda: db.scalar("SELECT count(*) FROM outbox.events") <= len(held), "retention",
               interval=0.1)
    assert retained(db) == set(held)


def test_the_tables_stop_growing(rig, db, receiver):
    rig.migrate({"audit": {}, "ordered": {"ordered": True}}, retention=BRIEF,
                batch={"max_records": 20}, circuit_breaker=NO_BREAKER)
    receiver.handler = lambda _: 500 if len(receiver.requests) % 10 == 0 else 200
    rig.start()
    idle = rows_in_schema(db)
    db.execute("INSERT INTO outbox.events (action, aggregate_id) "
               "SELECT 'a', n / 2 FROM generate_series(1, 3000) n")
    receiver.wait_for_events(6000)
    wait_until(lambda: rows_in_schema(db) <= idle + 5, "every table to empty", interval=0.2)


def test_events_that_retention_had_to_pass_over_go_once_they_are_free(rig, db):
    rig.migrate({"audit": {"filter": {"allow": ["held"]}}}, retention=BRIEF)
    rig.outboxd.run("pause", "audit")
    held = db.emit(3, action="held")
    db.emit(10_000)
    rig.start()
    wait_until(lambda: retained(db) == set(held), "all but the pending events to go")
    rig.outboxd.run("resume", "audit")
    wait_until(lambda: not retained(db), "those to go too")


@pytest.mark.parametrize("table", ["outbox.events", "notes"])
def test_retention_does_not_deadlock_an_application_that_deletes(rig, db, table):
    """The application deletes the newer row, retention runs, and it deletes the older one."""
    rig.migrate({"audit": {"filter": {"allow": ["other"]}}}, retention=BRIEF)
    older, newer = db.emit(2)
    db.execute("""CREATE TABLE notes (id text REFERENCES outbox.events ON DELETE CASCADE);
                  INSERT INTO notes SELECT id FROM outbox.events ORDER BY id""")
    later_block = db.emit(4200)[-1]
    application = db.connect()
    application.cursor().execute(f"DELETE FROM {table} WHERE id = %s", [newer])
    relay = rig.outboxd.start()
    wait_until(lambda: not db.query("SELECT 1 FROM outbox.events WHERE id = %s", later_block),
               "retention to go past the row")
    if table == "outbox.events":
        wait_until(lambda: retained(db) == {newer}, "all but the locked event to go")
    application.cursor().execute(f"DELETE FROM {table} WHERE id = %s", [older])
    application.commit()
    wait_until(lambda: not retained(db), "the rest to go")
    assert "old events" not in relay.log()


def test_retention_skips_only_the_events_that_are_locked_now(rig, db):
    rig.migrate({"audit": {"filter": {"allow": ["other"]}}})
    _, released, shared, updated = db.emit(4)
    db.execute("SELECT FROM outbox.events WHERE id = %s FOR UPDATE", released)
    application = db.connect().cursor()
    application.execute("SELECT FROM outbox.events WHERE id = %s FOR KEY SHARE", [shared])
    application.execute("UPDATE outbox.events SET message = 'x' WHERE id = %s", [updated])
    assert db.scalar("SELECT deleted FROM outbox.expire_events(0, 0)") == 2
    assert retained(db) == {shared, updated}


def test_retention_needs_little_memory_and_no_temporary_file(rig, db):
    rig.migrate({f"s{n}": {"filter": {"allow": ["held"]}} for n in range(60)})
    db.emit(3000, action="held")
    db.emit(1000, payload=["x" * 1500])
    cursor = db.connect("postgres").cursor()
    cursor.execute("SET work_mem = '1MB'; SET temp_file_limit = 0; SELECT pg_backend_pid()")
    status = Path(f"/proc/{cursor.fetchone()[0]}/status")

    def private_peak_kb():
        sizes = dict(re.findall(r"(\w+):\s+(\d+) kB", status.read_text()))
        return int(sizes["VmHWM"]) - int(sizes["RssShmem"]) - int(sizes["RssFile"])

    before = private_peak_kb()
    cursor.execute("SELECT deleted FROM outbox.expire_events(0, 0)")
    assert cursor.fetchone() == (1000,)
    cursor.execute("SELECT outbox.remove_orphans(0)")
    assert private_peak_kb() - before < 16_000
