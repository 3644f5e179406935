"""`outboxd adopt`."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import ROOT, wait_until
from harness.manual import run_session

PLAIN = "CREATE TABLE t (id serial PRIMARY KEY, type text, payload text)"


@pytest.fixture(autouse=True)
def migrated(rig):
    rig.migrate()


def events(db, columns="id"):
    return db.query(f"SELECT {columns} FROM outbox.events ORDER BY occurred_at")


def is_adopted(db):
    return db.scalar("SELECT EXISTS (SELECT FROM pg_trigger WHERE tgname LIKE 'outboxd%')")


def is_waiting_for_the_table(db):
    return db.query("SELECT 1 FROM pg_locks WHERE relation = 't'::regclass AND NOT granted")


def test_the_examples_in_the_manual(db, outboxd, receiver):
    page = (ROOT / "docs/adopt.md").read_text()
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", page, re.M | re.S):
        db.psql(block) if language == "sql" else run_session(outboxd, block)
    insert = "INSERT INTO outboxevent VALUES (gen_random_uuid(), 'order', '1', %s)"
    db.execute(insert, "AfterUndo")
    db.psql((outboxd.directory / "V8__adopt_outboxevent.sql").read_text())
    db.execute(insert, "AfterScript")

    outboxd.drain()
    paid, renamed, last = receiver.events()
    del paid["occurred_at"]
    assert paid == {"id": "0b9e5f0c-6d5e-4a43-9c2a-3f1d7e8a1042", "action": "OrderPaid",
                    "aggregate_id": "1042", "category": "order", "payload": {"total": 99.5}}
    assert (renamed["id"], renamed["payload"]) == ("messages:2", {"user": 7})
    assert last["action"] == "AfterScript"


def test_rows_go_with_their_transaction_and_need_no_new_grant(rig, db, outboxd):
    shop = db.role("shop")
    db.execute(f'{PLAIN}; GRANT INSERT ON t TO "{shop}"')
    outboxd.run("adopt", "t")
    connection = db.connect(shop)
    connection.cursor().execute("INSERT INTO t VALUES (1, 'a')")
    connection.rollback()
    connection.cursor().execute("INSERT INTO t VALUES (2, 'a'), (3, 'a')")
    assert events(db) == []
    connection.commit()
    assert set(rig.deliveries()) == {"t:2", "t:3"}


def test_odd_values_do_not_fail_the_insert(db, outboxd):
    db.execute("CREATE TABLE t (id text, type text, payload text)")
    assert "nothing keeps column 'id' unique" in outboxd.run("adopt", "t").stderr
    deep = "[" * 200_000
    db.execute("INSERT INTO t VALUES ('1', NULL, NULL), ('2', '', ''), ('3', 'a', 'not {json'), "
               "('4', 'a', %s), (NULL, 'a', '1.10'), ('1', 'repeat', '')", deep)
    assert events(db, "action, payload::text") == [
        ("unknown", "{}"), ("unknown", "{}"), ("a", '"not {json"'), ("a", f'"{deep}"'),
        ("a", "1.10")]


def test_names_and_types_as_frameworks_make_them(db, outboxd):
    db.execute('''
        CREATE SCHEMA "My App";
        CREATE TYPE "My App".kind AS ENUM ('user.login');
        CREATE DOMAIN document AS jsonb;
        CREATE TABLE "My App"."Out'box; $body$" (
            "Key" bigint PRIMARY KEY, "EventType" "My App".kind, "a ""b"" %s $body$" document,
            "CreatedAt" timestamp, "SourceIp" inet, "AggregateVersion" smallint, message bytea)''')
    result = outboxd.json("adopt", "my app.out'box; $body$", "--map", 'payload=a "b" %s $body$',
                          "--map", "id=key", "--json")
    assert list(result["map"]) == ["id", "action", "payload", "occurred_at", "aggregate_version",
                                   "source_ip"]
    db.execute('''SET TimeZone = 'Asia/Tokyo'; INSERT INTO "My App"."Out'box; $body$"
                  VALUES (7, 'user.login', '[1]', '2026-03-01 09:30', '203.0.113.9', 3, 'x')''')
    assert events(db, "id, action, payload, occurred_at = '2026-03-01 09:30Z', source_ip, "
                      "aggregate_version") == [("7", "user.login", [1], True, "203.0.113.9", 3)]


def test_what_is_wrong_is_refused_at_adoption(db, outboxd):
    db.execute(f"""{PLAIN}; CREATE VIEW v AS SELECT * FROM t;
                   CREATE TABLE raw (type text, payload bytea); CREATE TABLE bare (payload json);
                   CREATE TABLE parent (LIKE t); CREATE TABLE child () INHERITS (parent)""")
    for line, complaint in {
        "absent": "there is no table 'absent'",
        "v": "it is not a table",
        "outbox.events": "it is the outbox itself",
        "parent": "inherit from it",
        "raw": "'payload' is of type bytea",
        "bare": "--map action=COLUMN",
        "t --map action=typo": "no column 'typo'; did you mean 'type'?",
        "t --map acton=type": "no field 'acton'; did you mean 'action'?",
        "t --map occurred_at=type": "occurred_at needs a timestamp",
        "t --map action": "FIELD=COLUMN",
        "t --undo": "it is not adopted",
    }.items():
        assert complaint in outboxd.run("adopt", *line.split(), status=2).stderr
    wrong = outboxd.run("adopt", "t", "--backfill", "--where", "sent IS NULL", status=1)
    assert 'column "sent" does not exist' in wrong.stderr
    outboxd.run("adopt", "t", "--print", "--backfill")
    assert not is_adopted(db)


def test_another_role_s_table_needs_only_the_grants_that_are_named(db, outboxd):
    db.execute(PLAIN + "; INSERT INTO t VALUES (1, 'a')", user="postgres")
    for _ in ("TRIGGER", "SELECT"):
        complaint = outboxd.run("adopt", "t", "--backfill", status=1).stderr
        assert not is_adopted(db)
        db.execute(re.search(r"GRANT \w+ ON \S+", complaint)[0] + " TO app", user="postgres")
    assert outboxd.json("adopt", "t", "--backfill", "--json")["backfilled"] == 1
    outboxd.run("adopt", "t", "--map", "payload=")
    assert outboxd.json("adopt", "t", "--undo", "--json") == {"table": "public.t", "adopted": False}
    assert not is_adopted(db)


def test_a_backfill_goes_in_order_and_once(db, outboxd, receiver):
    db.execute(PLAIN + "; INSERT INTO t VALUES (10, 'a'), (9, 'a'), (2, 'a')")
    assert outboxd.json("adopt", "t", "--backfill", "--json")["backfilled"] == 3
    db.execute("INSERT INTO t VALUES (11, 'a')")
    assert outboxd.json("adopt", "t", "--backfill", "--json")["backfilled"] == 0
    again = outboxd.run("adopt", "t", "--backfill", "--map", "id=", status=2)
    assert "would repeat" in again.stderr
    outboxd.drain()
    assert receiver.ids() == ["t:2", "t:9", "t:10", "t:11"]


def test_a_row_that_commits_during_adoption_is_backfilled(db, outboxd):
    db.execute(PLAIN)
    writer = db.connect()
    writer.cursor().execute("INSERT INTO t VALUES (1, 'a')")
    with ThreadPoolExecutor() as pool:
        adoption = pool.submit(outboxd.run, "adopt", "t", "--backfill")
        wait_until(lambda: is_waiting_for_the_table(db), "adopt to wait for the writer")
        writer.commit()
        adoption.result()
    assert events(db) == [("t:1",)]


def test_a_writer_that_stays_open_does_not_hold_the_application_up_for_long(db, outboxd):
    db.execute(PLAIN)
    db.connect().cursor().execute("INSERT INTO t VALUES (1, 'a')")
    with ThreadPoolExecutor() as pool:
        adoption = pool.submit(outboxd.run, "adopt", "t", status=1)
        wait_until(lambda: adoption.done() or is_waiting_for_the_table(db),
                   "adopt to wait for the writer")
        db.execute("SET lock_timeout = '20s'; INSERT INTO t VALUES (2, 'a')")
        complaint = adoption.result().stderr
    assert "left as it was" in complaint and "another transaction" in complaint
    assert not is_adopted(db)


def test_adopting_again_changes_the_map_even_after_a_rename(db, outboxd):
    db.execute(PLAIN)
    outboxd.run("adopt", "t")
    db.execute("ALTER TABLE t RENAME TO u; ALTER TABLE u RENAME type TO topic")
    outboxd.run("adopt", "u", "--map", "action=topic", "--map", "id=")
    db.execute("INSERT INTO u VALUES (1, 'a')")
    assert events(db, "action") == [("a",)]


def test_partitions_are_forwarded_however_they_are_written_to(db, outboxd):
    db.execute("CREATE TABLE t (id int, type text, payload json) PARTITION BY LIST (id)")
    outboxd.run("adopt", "t")
    db.execute("CREATE TABLE part PARTITION OF t DEFAULT;"
               "INSERT INTO t VALUES (1, 'a'); INSERT INTO part VALUES (2, 'a')")
    assert events(db) == [("t:1",), ("t:2",)]
    assert "partition of a table that is adopted" in outboxd.run("adopt", "part", status=2).stderr
    outboxd.run("adopt", "t", "--undo")
    assert not is_adopted(db)
