"""A batch is cut by max_records, max_bytes or max_age, whichever comes first."""

import time

import pytest

from harness.rig import NEVER, SERIAL
from harness.samples import TEXT_COLUMNS


def body_size(rig, count, **keys):
    """The size of the body that carries `count` events of emit_alike()."""
    rig.migrate(**keys)
    emit_alike(rig.db, count)
    rig.outboxd.drain()
    (request,) = rig.receiver.requests
    rig.receiver.requests.clear()
    return len(request.body)


def emit_alike(db, count):
    # Control characters grow sixfold on the wire, so the stored size is no guide.
    return db.emit(count, payload={"pad": "x" * 600}, message="\x01" * 100)


def test_max_records_oldest_first_on_one_connection(rig, db, receiver):
    rig.migrate(batch={"max_records": 10}, http=SERIAL)
    ids = [id for year in (2030, 2020, 2010) for id in db.emit(11, occurred_at=f"{year}-01-01")]
    rig.outboxd.drain()
    assert rig.sizes() == [10, 10, 10, 3]
    assert receiver.ids() == ids
    assert receiver.connections == 1


def test_stale_statistics_do_not_stretch_a_batch(rig, db):
    rig.migrate(batch={"max_records": 7})
    db.emit()
    db.execute("ANALYZE", user="postgres")
    db.emit(699)
    rig.outboxd.drain()
    assert rig.sizes() == [7] * 100


@pytest.mark.parametrize("format, spare, sizes", [
    ("ndjson", 0, [3, 3]), ("ndjson", -1, [2, 2, 2]), ("json", 0, [3, 3]), ("json", -1, [2, 2, 2]),
])
def test_max_bytes_is_exact_on_the_whole_body(rig, db, receiver, format, spare, sizes):
    limit = body_size(rig, 3, format=format) + spare
    rig.configure(format=format, batch={"max_bytes": limit},
                  http={**SERIAL, "compression": "gzip"})
    ids = emit_alike(db, 6)
    rig.outboxd.drain()
    assert rig.sizes() == sizes
    assert receiver.ids() == ids


@pytest.mark.parametrize("format", ["json", "webhook"])
def test_an_event_over_max_bytes_is_dead_and_one_that_just_fits_is_not(rig, db, receiver, format):
    rig.configure(format=format, batch={"max_bytes": body_size(rig, 1, format=format)})
    fits = emit_alike(db, 1)
    (over,) = db.emit(payload={"pad": "x" * 601}, message="\x01" * 100)
    fits += emit_alike(db, 1)
    result = rig.outboxd.drain()
    assert (result["delivered"], result["failed"], result["dead"]) == (2, 0, 1)
    assert sorted(receiver.ids()) == sorted(fits)
    assert rig.dead() == {over: "too_large"}


def test_max_bytes_is_measured_after_redaction(rig, db, receiver):
    rig.migrate(batch={"max_bytes": 2000}, redact={"payload.blob": "drop"})
    db.emit(payload={"blob": "x" * 5000, "n": 1})
    rig.outboxd.drain()
    assert [event["payload"] for event in receiver.events()] == [{"n": 1}]


def test_max_age_gathers_events_and_then_sends_them(rig, db, receiver):
    rig.migrate(batch={"max_age": "1500ms"}, database={"poll_interval": NEVER})
    rig.start()
    began = time.monotonic()
    ids = [id for _ in range(3) for id in db.emit()]
    rig.wait_for(ids)
    assert rig.sizes() == [3]
    assert receiver.requests[0].time - began > 1.4


def test_a_trickle_does_not_put_max_age_off(rig, db, receiver):
    rig.migrate(batch={"max_age": "300ms", "max_records": 1000})
    rig.outboxd.start()
    for _ in range(900):
        db.emit()
        time.sleep(0.03)
        if receiver.requests:
            return
    pytest.fail("nothing was sent while events kept coming")


@pytest.mark.parametrize("bound", [{"max_records": 3}, {"max_bytes": 4500}])
def test_a_full_batch_does_not_wait_for_max_age(rig, db, receiver, bound):
    rig.migrate(batch={"max_age": "10m", **bound})
    relay = rig.start()
    emit_alike(db, 2)
    rig.assert_no_requests(0.2)
    emit_alike(db, 2)
    receiver.wait_for_requests(1)
    rig.assert_no_requests(0.2)
    assert rig.sizes() == [3]
    relay.stop()
    assert rig.health().pending + len(receiver.ids()) == 4


def test_max_in_flight(rig, db, receiver):
    rig.migrate(batch={"max_records": 5}, http={"max_in_flight": 3})
    gate = rig.hold()
    ids = db.emit(50)
    rig.outboxd.start()
    receiver.wait_for_requests(3)
    rig.assert_no_requests()
    assert sorted(id for request in receiver.requests for id in request.ids) == sorted(ids[:15])
    gate.open()
    rig.wait_for(ids)


def test_events_gather_while_no_request_slot_is_free(rig, db, receiver):
    rig.migrate(http=SERIAL)
    gate = rig.hold()
    ids = db.emit()
    rig.outboxd.start()
    receiver.wait_for_requests(1)
    for _ in range(20):
        ids += db.emit()
    gate.open()
    rig.wait_for(ids)
    assert len(rig.sizes()) <= 3


def test_a_huge_or_deleted_event_deep_in_a_backlog_costs_only_itself(rig, db, receiver):
    rig.migrate()
    ids = db.emit(3000)
    db.execute("INSERT INTO outbox.events (id, action, payload) "
               "VALUES ('huge', 'a', to_json(repeat('x', 6000000)))")
    ids += db.emit(3000)
    db.execute("DELETE FROM outbox.events WHERE id = %s", ids.pop(5000))
    assert rig.outboxd.drain()["dead"] == 1
    assert sorted(receiver.ids()) == sorted(ids)
    assert rig.dead() == {"huge": "too_large"}


def test_a_field_that_first_appears_deep_in_a_backlog_arrives(rig, db, receiver):
    """A backlog is read with fewer columns until an event needs more. Each relay starts anew."""
    rig.migrate(batch={"max_records": 200}, http=SERIAL)
    for column in TEXT_COLUMNS:
        ids = db.emit(400) + db.emit(**{column: "rare"}) + db.emit()
        rig.outboxd.drain()
        assert receiver.ids() == ids
        assert b'"rare"' in receiver.requests[-1].body, column
        receiver.requests.clear()
