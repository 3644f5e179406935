"""Good events pass a run of refused ones, which then die; and retry.max_refusals."""

import itertools

import pytest

from harness import wait_until
from harness.rig import NEVER, NO_RETRY, QUICK_RETRY, SERIAL, refusing

NO_LIMIT = {**QUICK_RETRY, "max_attempts": 0}
# One probe for each event of the run would take far longer than a test waits.
SLOW_PROBES = {"cooldown": "500ms"}


def emit(db, prefix, count, aggregates=None, action="test.event"):
    """Inserts PREFIX-1 and so on, in so many aggregates, by default each in its own."""
    return [id for id, in db.query(
        "INSERT INTO outbox.events (id, action, aggregate_id) "
        "SELECT %s || '-' || n, %s, %s || mod(n, %s) FROM generate_series(1, %s) n "
        "RETURNING id", prefix, action, prefix, aggregates or count, count)]


@pytest.mark.parametrize("format, length, ordered, aggregates", [
    ("webhook", 200, False, None), ("ndjson", 1200, False, None),
    ("webhook", 200, True, 40), ("ndjson", 600, True, 60),
])
def test_good_events_pass_a_run_which_dies_while_they_flow(rig, db, receiver, format, length,
                                                           ordered, aggregates):
    rig.migrate(format=format, ordered=ordered, retry=NO_LIMIT, circuit_breaker=SLOW_PROBES)
    run = emit(db, "bad", length, aggregates)
    good = emit(db, "good", 10, 2)
    receiver.handler = refusing(run)
    rig.outboxd.start()
    rig.wait_for(good)
    if ordered:
        assert [id for id in receiver.ids() if id in good[::2]] == good[::2]

    def one_more_arrives_and_the_run_is_dead():
        good.extend(db.emit())
        rig.wait_for(good)
        return rig.health().dead == length
    wait_until(one_more_arrives_and_the_run_is_dead, "the dead letters", interval=0.1)
    assert rig.dead() == dict.fromkeys(run, "rejected")
    assert sorted(receiver.ids()) == sorted(good)


def test_the_newest_event_is_found_whenever_it_fell_due(rig, db, receiver):
    """As after claims that were handed back in another order than they were made."""
    rig.migrate(format="webhook", retry=NO_LIMIT, circuit_breaker=SLOW_PROBES)
    receiver.handler = refusing(emit(db, "bad", 2400))
    good = emit(db, "good", 1)
    db.execute("""WITH emptied AS (DELETE FROM outbox.queue)
                  INSERT INTO outbox.waiting (stream, bytes, seq, since, due_at)
                  SELECT stream, bytes, seq, now(), now() - interval '1s'
                         * CASE WHEN seq > 2400 THEN 1 ELSE mod(seq, 2) * 2 END
                  FROM outbox.fresh_deliveries""")
    rig.outboxd.start()
    rig.wait_for(good)


@pytest.mark.parametrize("format, ordered, count, action, failures", [
    ("webhook", False, 3, "other.event", 4), ("ndjson", True, 3, "other.event", 4),
    ("webhook", False, 400, "test.event", 8),
])
def test_good_events_between_two_runs_are_found(rig, db, receiver, format, ordered, count, action,
                                                failures):
    rig.migrate(format=format, ordered=ordered, http=SERIAL, retry=NO_LIMIT,
                circuit_breaker={"failure_threshold": 3, "cooldown": "100ms"})
    first = emit(db, "first", 700)
    good = emit(db, "good", count, action=action)
    refuse = refusing(first + emit(db, "second", 1100))
    seen = []

    def answer(request):
        if not seen and set(request.ids) <= set(good):
            seen.append(db.scalar("SELECT failures FROM outbox.stream_state"))
        return refuse(request)
    receiver.handler = answer
    rig.outboxd.start()
    wait_until(lambda: seen, "a good event")
    assert seen[0] <= failures


@pytest.mark.parametrize("ordered", [False, True])
def test_one_of_two_probes_is_the_newest_event_even_after_a_restart(rig, db, receiver, ordered):
    rig.migrate(ordered=ordered, http=SERIAL, retry=NO_RETRY,
                circuit_breaker={"failure_threshold": 1, "cooldown": NEVER})
    run = emit(db, "bad", 1200)
    receiver.handler = refusing(run)
    relay = rig.outboxd.start()
    wait_until(lambda: rig.health().circuit_opened_at, "the breaker to open")
    relay.stop()

    def probe():
        receiver.requests.clear()
        rig.outboxd.run("resume", "audit")
        wait_until(lambda: rig.outboxd.run("run", "--max-passes", 1) and receiver.requests,
                   "a probe")
        return receiver.requests[0].ids
    assert probe() == run[-1:]
    assert probe()[0] in run[500:-200]
    good = emit(db, "good", 3, 1)
    assert probe() == (good[:1] if ordered else good[-1:])
    assert (rig.health().circuit_opened_at, rig.dead()) == (None, {})


def test_a_wrong_setting_in_the_middle_of_a_run_kills_no_backlog(rig, db, receiver):
    rig.migrate(format="webhook", retry={"base": NEVER, "max_attempts": 2},
                circuit_breaker={"cooldown": "100ms"})
    emit(db, "backlog", 300)
    (accepted,) = db.emit()
    receiver.handler = lambda request: 200 if request.ids == [accepted] else 400
    rig.outboxd.start()
    rig.wait_for([accepted])
    before = {id for request in list(receiver.requests) for id in request.ids}
    later = emit(db, "later", 300)
    wait_until(lambda: rig.health().circuit_opened_at, "the breaker to open")
    assert set(rig.dead()) <= before
    assert {state for state, _ in rig.states_of(later)} == {"pending"}


@pytest.mark.parametrize("format", ["ndjson", "webhook"])
def test_one_refused_event_on_a_quiet_stream_delays_no_other(rig, db, receiver, format):
    rig.migrate(format=format, retry=NO_LIMIT,
                circuit_breaker={"failure_threshold": 2, "cooldown": NEVER})
    receiver.handler = refusing(["bad"], 422)
    db.emit(id="bad")
    rig.outboxd.start()
    receiver.wait_for_requests(6)
    assert "422" in rig.health().last_error
    rig.wait_for(db.emit())
    wait_until(lambda: rig.dead() == {"bad": "rejected"}, "the dead letter")


def test_an_ordered_stream_finds_its_probe_behind_a_thousand_followers(rig, db, receiver):
    rig.migrate(ordered=True, retry=NO_RETRY, batch={"max_records": 2000, "max_bytes": "200KiB"},
                circuit_breaker={"failure_threshold": 1, "cooldown": "100ms"})
    receiver.script(500)
    ids = emit(db, "a", 2500, 1)
    rig.outboxd.start()
    receiver.wait_for_requests(2)
    assert receiver.requests[1].ids == ids[:1]


@pytest.mark.parametrize("format", ["ndjson", "webhook"])
def test_an_event_is_rejected_after_max_refusals(rig, db, receiver, format):
    rig.migrate(format=format, retry={**QUICK_RETRY, "max_refusals": 3}, http=SERIAL)
    bad, *good = db.emit(4)
    receiver.handler = refusing([bad])
    rig.outboxd.drain()
    assert (rig.dead(), receiver.ids()) == ({bad: "rejected"}, good)
    assert [request.ids for request in receiver.requests].count([bad]) == 3


def test_max_refusals_outlasts_one_instance_in_four_with_an_old_secret(rig, db, receiver):
    rig.migrate(format="webhook", retry={**QUICK_RETRY, "max_refusals": 12})
    instances = itertools.cycle([200, 200, 200, 400])
    receiver.handler = lambda _: next(instances)
    ids = db.emit(100)
    rig.outboxd.drain()
    assert (rig.dead(), sorted(receiver.ids())) == ({}, sorted(ids))
