"""Runs the examples of docs/producers.md, taken from the page, under the producer's grant."""

import json
import re
import subprocess
import sys
from pathlib import Path

import psycopg2.errors
import pytest

from harness import ROOT, Cluster
from harness.daemon import clean_environment
from harness.rig import Rig

PAGE = (ROOT / "docs/producers.md").read_text()
PROGRAMS = Path(__file__).with_name("producers")

PAID = ("order.paid", {"order": 1})
ENCODED_TWICE = ("trap.encoded_twice", '{"a": 1}')


def section(heading):
    return re.search(rf"(?ms)^#+ {heading}.*?(?=^## |\Z)", PAGE)[0]


def example(heading, language):
    (code,) = re.findall(rf"(?ms)^```{language}\n(.*?)^```", section(heading))
    return code


class Shop:
    """An application with two unpaid orders, and a role that has the page's grant and no more."""

    def __init__(self, outboxd, db, receiver):
        self.outboxd, self.db, self.receiver = outboxd, db, receiver
        self.directory = outboxd.directory
        self.role = db.role("shop")
        outboxd.configure(database={"url": db.url}, streams={"all": {"url": receiver.url}})

    def set_up(self):
        self.db.execute(example("The grant", "sql").replace("TO shop", f"TO {self.role}"))
        self.db.execute("CREATE TABLE orders (id int PRIMARY KEY, paid boolean NOT NULL);"
                        "INSERT INTO orders VALUES (1, false), (2, false);"
                        f"GRANT SELECT, UPDATE ON orders TO {self.role}")

    def write(self, name, text):
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def run(self, *command, user=None):
        user = user or self.role
        environment = clean_environment()
        environment.update(
            PGHOST="127.0.0.1", PGPORT=str(self.db.cluster.port), PGDATABASE=self.db.name,
            PGUSER=user, DATABASE_URL=self.db.url_for(user), PYTHONPATH=str(self.directory),
            OUTBOXD_CONFIG=str(self.outboxd.config),
            PATH=f"{self.outboxd.binary.parent}:{environment['PATH']}")
        done = subprocess.run(command, cwd=self.directory, env=environment, text=True, timeout=120,
                              stdin=subprocess.DEVNULL, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def sql(self, statement):
        return self.db.query(statement, user=self.role)

    def delivered(self):
        """Drains the outbox, and returns each event's action and payload, by action."""
        self.outboxd.drain()
        events = [(event["action"], event["payload"]) for event in self.receiver.events()]
        return sorted(events, key=str)

    def assert_reads(self, *program):
        """As the owner, as an application's own tests are, the example reads every kind of JSON."""
        for payload in ("[1]", '"text"', "1.5", "true", "null"):
            self.db.emit(payload=payload)
        stored = map(list, self.db.query("SELECT action, payload FROM outbox.events"))
        read = json.loads(self.run(*program, "read", user="app"))
        assert sorted(read, key=str) == sorted(stored, key=str)

    def paid(self):
        return self.db.column("SELECT id FROM orders WHERE paid")


@pytest.fixture
def shop(outboxd, db, receiver):
    application = Shop(outboxd, db, receiver)
    outboxd.migrate()
    application.set_up()
    return application


def test_the_page_lists_the_public_columns_with_their_types(shop):
    listed = {name: kind for names, kind in re.findall(r"(?m)^\| (`.*?) \| (\w+) \|", PAGE)
              for name in re.findall(r"\w+", names)}
    actual = dict(shop.db.query(
        "SELECT column_name, replace(udt_name, 'int8', 'bigint') FROM information_schema.columns "
        "WHERE (table_schema, table_name) = ('outbox', 'events') "
        "AND column_name NOT IN ('seq', 'inserted_at', 'bytes', 'test_for', 'is_notice')"))
    assert listed == actual


def test_plain_sql(shop):
    shop.sql(example("Writing events", "sql"))
    for _ in range(2):
        shop.sql(example("Ids and repeats", "sql"))
    shop.sql(example("Sending later", "sql"))

    assert shop.delivered() == [("order.paid", {"order": 1042})] * 2
    assert "order-1042-paid" in shop.receiver.ids()
    assert shop.db.scalar("SELECT pending FROM outbox.stream_health") == 1


def test_the_grant_allows_no_more_than_the_page_says(shop):
    assert shop.sql("INSERT INTO outbox.events (action) VALUES ('a') RETURNING id")
    for statement in ("INSERT INTO outbox.events (action) VALUES ('a') RETURNING *",
                      "SELECT payload FROM outbox.events", "DELETE FROM outbox.events",
                      "UPDATE outbox.events SET action = 'b'"):
        with pytest.raises(psycopg2.errors.InsufficientPrivilege):
            shop.sql(statement)


def test_null_and_empty_values(shop):
    shop.sql("INSERT INTO outbox.events (id, action, payload, occurred_at, message) "
             "VALUES ('', 'a', NULL, NULL, ''), (NULL, 'a', NULL, NULL, NULL)")
    for column in ("payload", "occurred_at", "deliver_at", "aggregate_version"):
        with pytest.raises(psycopg2.DataError, match="invalid input syntax"):
            shop.sql(f"INSERT INTO outbox.events (action, {column}) VALUES ('a', '')")

    assert shop.delivered() == [("a", {})] * 2
    for event in shop.receiver.events():
        assert set(event) == {"id", "action", "occurred_at", "payload"} and len(event["id"]) == 36


def test_psql(shop):
    shop.run("sh", "-ec", example("psql", "sh"))
    assert shop.delivered() == [
        ("user.imported", {"n": 1}), ("user.imported", {}), ("user.login", {"mfa": True})]
    assert {"id": "O'Brien"} in [event.get("actor") for event in shop.receiver.events()]


def test_django_migrates_and_inserts(outboxd, db, receiver):
    shop = Shop(outboxd, db, receiver)
    shop.write("shop/__init__.py", "")
    shop.write("shop/models.py", example("Django", "python"))
    shop.write("shop/migrations/__init__.py", "")
    shop.write("shop/migrations/0001_outboxd.py", example("Creating the schema", "python"))
    shop.run("sh", "-ec", example("Creating the schema", "sh"))
    shop.run(sys.executable, PROGRAMS / "django_shop.py", "migrate", user="app")
    shop.set_up()

    assert "permission denied" in shop.run(sys.executable, PROGRAMS / "django_shop.py", "pay")
    assert (shop.paid(), shop.delivered()) == ([1], [PAID, ENCODED_TWICE])
    assert len(db.column(example("Columns", "sql"))) == 1
    shop.assert_reads(sys.executable, PROGRAMS / "django_shop.py")


def test_sqlalchemy(shop):
    shop.write("example.py", example("SQLAlchemy", "python"))
    assert "permission denied" in shop.run(sys.executable, PROGRAMS / "sqlalchemy_shop.py")
    assert (shop.paid(), shop.delivered()) == ([1], [PAID, ENCODED_TWICE])
    shop.assert_reads(sys.executable, PROGRAMS / "sqlalchemy_shop.py")


def test_rails(shop):
    shop.write("example.rb", example("Rails", "ruby"))
    shop.run("/usr/bin/ruby", PROGRAMS / "rails_shop.rb")
    assert (shop.paid(), shop.delivered()) == ([1], [PAID, ENCODED_TWICE])
    shop.assert_reads("/usr/bin/ruby", PROGRAMS / "rails_shop.rb")


def test_node(shop):
    # From npm, since Debian's node-pg cannot be installed beside a Node that is not Debian's.
    if not (PROGRAMS / "node_modules/.package-lock.json").exists():
        subprocess.run(["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"], cwd=PROGRAMS,
                       check=True, timeout=300)
    shop.write("example.js", example("Node", "js"))
    shop.run("node", PROGRAMS / "node_shop.js")
    assert (shop.paid(), shop.delivered()) == ([1], [PAID])
    shop.assert_reads("node", PROGRAMS / "node_shop.js")


def test_two_phase_commit(outboxd, receiver, keep):
    db = keep(Cluster({"max_prepared_transactions": 1})).database()
    shop = Shop(outboxd, db, receiver)
    outboxd.migrate()
    shop.set_up()
    db.execute("SELECT setval('outbox.listening_until', 1e15::bigint)")  # as if a relay listened
    prepare = f"BEGIN; {example('Writing events', 'sql')} PREPARE TRANSACTION 'paid'"
    shop.sql(prepare)
    shop.sql("ROLLBACK PREPARED 'paid'")

    application = db.connect()
    cursor = application.cursor()
    notify_early = f"{example('Writing events', 'sql')} SET CONSTRAINTS ALL IMMEDIATE"
    cursor.execute(notify_early)
    with pytest.raises(psycopg2.errors.FeatureNotSupported, match="NOTIFY"):
        cursor.execute("PREPARE TRANSACTION 'paid'")
    application.close()

    outboxd.configure(example("Two-phase commit", "yaml")
                      + f"  url: {db.url}\nstreams: {{all: {{url: '{receiver.url}'}}}}")
    outboxd.migrate()
    cursor = db.connect().cursor()
    cursor.execute(notify_early)
    cursor.execute("PREPARE TRANSACTION 'paid'")
    assert shop.delivered() == []
    db.execute("COMMIT PREPARED 'paid'")
    assert shop.delivered() == [("order.paid", {"order": 1042})]


def test_a_full_notification_queue_fails_no_commit(outboxd, db, receiver, keep):
    if db.scalar("SELECT current_setting('server_version_num')::int") < 170000:
        pytest.skip("before PostgreSQL 17 the queue always has 8 GB")
    db = keep(Cluster({"max_notify_queue_pages": 64})).database()
    rig = Rig(outboxd, db, receiver)
    rig.migrate()
    rig.start_idle()
    stuck = db.connect()
    stuck.cursor().execute("LISTEN other; COMMIT; BEGIN")
    with pytest.raises(psycopg2.errors.ProgramLimitExceeded):
        while True:
            db.execute("SELECT pg_notify('other', repeat('x', 7000))")
    rig.wait_for(db.emit())
