"""Runs the examples of docs/delivery.md, taken from the page, and its claims about them."""

import re
from concurrent.futures import ThreadPoolExecutor

import yaml

from harness import ROOT, Fault, wait_until
from harness.rig import insert

PAGE = (ROOT / "docs/delivery.md").read_text()


def example(heading, language):
    section = re.search(rf"(?ms)^#+ {heading}.*?(?=^##|\Z)", PAGE)[0]
    (code,) = re.findall(rf"(?ms)^```{language}\n(.*?)^```", section)
    return code


def migrate_as_in(rig, heading, **keys):
    """The example's file, with the rig's receiver and short waits."""
    file = yaml.safe_load(example(heading, "yaml"))
    for stream in file["streams"].values():
        del stream["url"]
    rig.migrate(**file, **keys)


def test_a_receiver_that_drops_repeats(rig, db, receiver):
    rig.migrate()
    db.execute("CREATE TABLE balance AS SELECT 0 AS cents")
    cursor = db.connect(autocommit=True).cursor()
    cursor.execute(example("What a receiver must do", "sql"))

    def credit(request):
        for event in request.events:
            cursor.execute("EXECUTE credit (%s, %s)", [event["id"], event["payload"]["n"]])
        return 200 if len(receiver.requests) > 1 else Fault.RESET

    receiver.handler = credit
    rig.configure(http={"max_in_flight": 1})
    db.emit(4)
    rig.outboxd.drain()
    assert sum(rig.sizes()) == 8
    assert db.scalar("SELECT cents FROM balance") == 1 + 2 + 3 + 4


def test_a_stream_that_never_gives_up(rig, db, receiver):
    migrate_as_in(rig, "Shedding", retry={"base": "1ms", "max": "1ms"},
                  circuit_breaker={"cooldown": "1ms"})
    receiver.script(*[503] * 110)
    (id,) = db.emit()
    rig.outboxd.drain()
    assert receiver.ids() == [id]


def test_two_open_transactions_do_not_wait_for_each_other(rig, db, receiver):
    migrate_as_in(rig, "Ordered streams")
    rig.outboxd.start()
    transaction = db.connect()
    insert(transaction, "inserted first", aggregate_id="7")
    rig.wait_for(db.emit(id="committed first", aggregate_id="7"))
    transaction.commit()
    rig.wait_for(["inserted first"])


def test_locking_the_aggregate_puts_them_in_order(rig, db, receiver):
    migrate_as_in(rig, "Ordered streams")
    db.execute("CREATE TABLE accounts AS SELECT 7 AS id, 0 AS version")
    rig.outboxd.start()
    rig.outboxd.start()
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(db.execute, [example("Two open transactions", "sql")] * 150))
    events = receiver.wait_for_events(150)
    assert [event["aggregate_version"] for event in events] == list(range(1, 151))


def test_a_request_that_timed_out_is_repeated_before_anything_later(rig, db, receiver):
    migrate_as_in(rig, "Ordered streams", batch={"max_records": 3}, http={"timeout": "1s"})
    receiver.script(Fault.HANG)
    for id in "1234":
        db.emit(id=id, aggregate_id="7")
    rig.outboxd.drain()
    assert "".join(id for request in receiver.requests for id in request.ids) == "123" "1234"


def test_the_rate_limit(rig, db, receiver):
    migrate_as_in(rig, "Schedules and rate limits")
    db.emit(30)
    rig.outboxd.drain()
    first, *_, last = receiver.requests
    assert len(receiver.requests) == 30 and last.time - first.time > 1


def test_retention(rig, db):
    migrate_as_in(rig, "Retention")
    db.emit(id="old")
    db.emit(id="young")
    rig.outboxd.drain()
    # The one step that a user cannot take: making time pass.
    db.execute("SET session_replication_role = replica; UPDATE outbox.events SET inserted_at = "
               "now() - CASE id WHEN 'old' THEN 8 ELSE 6 END * interval '1 day'", user="postgres")
    rig.outboxd.start()
    wait_until(lambda: db.column("SELECT id FROM outbox.events") == ["young"], "retention")
