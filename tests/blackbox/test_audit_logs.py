"""Runs the examples of docs/audit-logs.md, and checks what the page admits."""

import gzip
import json
import subprocess

import pytest
import yaml

from harness import ROOT, Reply
from harness.manual import blocks
from harness.rig import refusing

PAGE = (ROOT / "docs/audit-logs.md").read_text()
INSERT, UNDELIVERED = blocks(PAGE, "sql")


@pytest.fixture(autouse=True)
def migrated(outboxd, db, receiver):
    """The page's file, with this test's destination, no listener, and short waits."""
    file = yaml.safe_load(blocks(PAGE, "yaml")[0])
    del file["admin"]
    file["streams"]["audit"].update(url=receiver.url, circuit_breaker={"cooldown": "1ms"})
    file["defaults"]["retry"].update(base="1ms", max="1ms")
    outboxd.env.update(DATABASE_URL=db.url, SIEM_TOKEN="token")
    outboxd.configure(file)
    outboxd.migrate()
    return file


def undelivered(db):
    """The page's query, as it will answer tomorrow."""
    return db.query(UNDELIVERED.replace("current_date", "current_date + 1"))


def test_an_event_reaches_the_siem_and_the_archive(migrated, outboxd, db, receiver, tmp_path):
    subprocess.run(["openssl", "genpkey", "-algorithm", "ed25519", "-out", "archive.key"],
                   cwd=outboxd.directory, check=True)
    archive = yaml.safe_load(blocks(PAGE, "yaml")[1])["archive"]
    archive["url"], archive["batch"]["max_age"] = f"file://{tmp_path}/archive", "0s"
    migrated["streams"]["archive"] = archive
    outboxd.configure(migrated)
    outboxd.migrate()
    db.execute(INSERT)
    outboxd.drain()

    (event,) = receiver.events()
    assert (event["actor"]["id"], event["payload"]) == ("u-7", {"role": "admin"})
    (stored,) = (tmp_path / "archive").rglob("*.ndjson.gz")
    assert json.loads(gzip.decompress(stored.read_bytes())) == event


def test_it_outlasts_the_default_attempts_and_has_no_limit(outboxd, db, receiver):
    receiver.script(*[503] * 110, then=Reply(200, "stored"))
    (id,) = db.emit()
    assert outboxd.json("status", "--json")["streams"][0]["max_pending"] == 0
    assert undelivered(db)
    outboxd.drain()
    assert receiver.ids() == [id] and not undelivered(db)
    (newest,) = outboxd.json("attempts", "--id", id, "--reply", "--limit", 1, "--json")
    assert (newest["result"], newest["reply"]) == ("accepted", "stored")


def test_a_refused_event_is_kept_until_someone_purges_it(outboxd, db, receiver):
    receiver.handler = refusing(db.emit(3)[:1])
    assert outboxd.drain()["dead"] == 1
    assert undelivered(db) == [("audit", None, 1)]
    outboxd.run("dead", "purge", "--all")
    assert outboxd.json("history", "--json")[0]["command"] == "dead purge"


def test_what_it_cannot_prove(outboxd, db, receiver):
    history = outboxd.json("history", "--json")
    db.emit(payload={"by": "mallory"})
    db.execute("""UPDATE outbox.events SET payload = '{"by": "alice"}'""")
    outboxd.drain()
    assert receiver.events()[0]["payload"] == {"by": "alice"}

    db.execute("DELETE FROM outbox.events")
    assert outboxd.json("attempts", "--json") == []
    assert outboxd.json("history", "--json") == history
