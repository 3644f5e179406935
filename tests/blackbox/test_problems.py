"""Each problem shows in `status`, in a metric and once in the log, and goes when it is cured."""

import json
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import wait_until
from harness.admin import Admin
from harness.rig import stays


class Observer:
    """A running relay, and the places where its problems show."""

    def __init__(self, rig):
        self.rig, self.admin = rig, Admin()

    def configure(self, *arguments, **keys):
        self.rig.configure(*arguments, **keys)
        self.rig.outboxd.configure(json.loads(self.rig.outboxd.config.read_text()),
                                   admin=self.admin.config)

    def start(self, *arguments, **keys):
        self.configure(*arguments, **keys)
        self.rig.outboxd.migrate()
        self.relay = self.rig.outboxd.start()
        self.admin.wait_ready()

    def warnings(self):
        return {(row["kind"], row["subject"]): row["message"]
                for row in self.rig.outboxd.json("status", "--json")["warnings"]}

    def sees(self, kind, subject="", in_status=None):
        """Waits for the problem to show everywhere, and returns its message."""
        self.admin.wait_for_metric(f'outboxd_problem{{kind="{kind}",subject="{subject}"}}', 1)
        (message,) = (row["message"] for row in json.loads(self.admin.text("/status"))["problems"]
                      if (row["kind"], row["subject"]) == (kind, subject))
        wait_until(lambda: (in_status or kind, subject) in self.warnings(), "status to warn")
        return message

    def sees_the_end(self, *kinds):
        self.admin.wait_for_metric("outboxd_problems", 0)
        wait_until(lambda: self.warnings() == {}, "status to have no warning")
        log = self.relay.log()
        for kind in kinds:
            assert (log.count(f"problem {kind}"), log.count(f"resolved {kind}")) == (1, 1)


@pytest.fixture
def observer(rig):
    return Observer(rig)


def test_a_stream_that_leaves_the_file(observer, db, outboxd):
    observer.start({"audit": {}, "old": {}}, backpressure={"max_pending": 10})
    observer.configure()
    observer.relay.signal(signal.SIGHUP)
    assert "`outboxd remove old`" in observer.sees("not_sent", "old", in_status="not_in_file")
    db.emit(15)
    observer.admin.wait_for_metric('outboxd_pending{stream="old"}', 15)
    assert observer.admin.metrics()['outboxd_oldest_pending_seconds{stream="old"}'] > 0
    assert "keeps them all" in observer.warnings()["backlog_limit", "old"]
    outboxd.run("remove", "old")
    observer.sees_the_end("not_sent")
    assert observer.relay.log().count("`outboxd remove old`") == 1
    wait_until(lambda: 'outboxd_pending{stream="old"}' not in observer.admin.metrics(),
               "the removed stream to leave the metrics")


def test_a_job_warns_at_once_of_a_stream_that_left_the_file(rig, outboxd):
    rig.migrate({"audit": {}, "old": {}})
    rig.configure()
    assert "`outboxd remove old`" in outboxd.run("run", "--until-empty").stderr


def test_a_stale_file_narrows_the_filter(observer, rig):
    observer.start()
    rig.migrate(filter={"allow": ["order.*"]})
    assert "(allow)" in observer.sees("relays_differ", "audit")
    rig.migrate()
    observer.sees_the_end("relays_differ")


def test_a_disabled_stream_with_a_backlog(observer, rig, db):
    rig.migrate()
    db.emit()
    observer.start(enabled=False)
    observer.sees("disabled_backlog", "audit")
    observer.configure()
    observer.relay.signal(signal.SIGHUP)
    observer.sees_the_end("disabled_backlog")


def test_problems_of_the_tables_show_side_by_side(observer, db, outboxd):
    observer.start({"audit": {}, "removed": {}})
    for table in ("lost", "origin_only"):
        db.execute(f"CREATE TABLE {table} (id int PRIMARY KEY, action text, payload json)")
        outboxd.run("adopt", table)
    observer.configure()  # the relay keeps the earlier file
    outboxd.run("remove", "removed")
    db.execute("""DROP TRIGGER outboxd_outbox ON lost;
                  ALTER TABLE origin_only ENABLE TRIGGER outboxd_outbox;
                  ALTER TABLE outbox.events DISABLE TRIGGER fan_out;
                  ALTER TABLE outbox.queue SET (autovacuum_enabled = off)""")
    problems = {"not_registered": "removed", "adoption_lost": "public.lost",
                "trigger_skips_replicas": "public.origin_only", "trigger_off": "outbox.events",
                "autovacuum_off": "outbox.queue"}
    for kind, subject in problems.items():
        observer.sees(kind, subject)

    db.execute("""ALTER TABLE origin_only ENABLE ALWAYS TRIGGER outboxd_outbox;
                  ALTER TABLE outbox.events ENABLE TRIGGER fan_out;
                  ALTER TABLE outbox.queue RESET (autovacuum_enabled)""")
    outboxd.run("adopt", "lost", "--backfill")
    observer.relay.signal(signal.SIGHUP)
    observer.sees_the_end(*problems)


def test_a_certificate_that_expires_soon(observer, authority):
    expiry = 'outboxd_client_certificate_expiry_timestamp_seconds{stream="audit"}'
    certificate, key = authority.issue_dated("client", -360, 5)
    observer.start(http={"tls": {"cert_file": certificate, "key_file": key}})
    assert "replace its cert_file" in observer.sees("certificate_expiring", "audit")
    assert round((observer.admin.metrics()[expiry] - time.time()) / 86400) == 5

    authority.issue_dated("client", -1, 2)  # as near its end, but short-lived
    observer.relay.signal(signal.SIGHUP)
    observer.sees_the_end("certificate_expiring")
    assert round((observer.admin.metrics()[expiry] - time.time()) / 86400) == 2


def test_a_chain_or_an_authority_that_expires_soon(observer, authority, tmp_path):
    ending, _ = authority.issue_dated("ending", -360, 5)
    lasting, key = authority.issue_dated("lasting", -1, 300)
    both = tmp_path / "both.pem"
    both.write_text(Path(lasting).read_text() + Path(ending).read_text())
    observer.start({name: {"http": {"tls": tls}} for name, tls in {
        "chain": {"cert_file": both, "key_file": key}, "authority": {"ca_file": ending},
        "bundle": {"ca_file": both}, "unverified": {"ca_file": ending, "verify": False}}.items()})
    assert "client's chain" in observer.sees("certificate_expiring", "chain")
    assert "replace its ca_file" in observer.sees("certificate_expiring", "authority")
    metrics = observer.admin.metrics()
    assert metrics["outboxd_problems"] == 2
    expiry = metrics['outboxd_client_certificate_expiry_timestamp_seconds{stream="chain"}']
    assert round((expiry - time.time()) / 86400) == 5


def test_an_adopted_table_that_was_made_again(observer, db, outboxd):
    table = "CREATE TABLE t (type text, payload text)"
    observer.start()
    db.execute(table)
    outboxd.run("adopt", "t")
    db.execute(f"DROP TABLE t; {table}")
    observer.sees("adoption_lost", "public.t")
    outboxd.run("adopt", "t")
    observer.sees_the_end("adoption_lost")


def test_a_subject_stays_text(observer, db):
    observer.start()
    db.execute('CREATE TABLE outbox."a\\b\n" () WITH (autovacuum_enabled = off)')
    observer.admin.wait_for_metric("outboxd_problems", 1)
    subprocess.run(["promtool", "check", "metrics"], input=observer.admin.text("/metrics"),
                   text=True, check=True)
    assert "a\\b\\n" in observer.relay.log()


DISK_FULL = """CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql
                   AS 'BEGIN RAISE disk_full USING MESSAGE = ''No space left on device''; END';
               CREATE TRIGGER fail BEFORE INSERT ON outbox.receipts EXECUTE FUNCTION fail()"""


@pytest.mark.parametrize("fault, cure, error", [
    ("REVOKE INSERT ON outbox.leases FROM app", "GRANT INSERT ON outbox.leases TO app",
     "permission denied for table leases"),
    (DISK_FULL, "DROP FUNCTION fail CASCADE", "No space left on device"),
], ids=["revoked grant", "full disk"])
def test_a_relay_that_cannot_write(observer, rig, db, outboxd, fault, cure, error):
    admin = observer.admin
    observer.start()
    db.execute(fault)
    ids = db.emit(3)
    assert error in observer.sees("cannot_write")
    assert outboxd.json("status", "--json")["streams"][0]["state"] == "cannot_write"
    assert admin.metrics()["outboxd_database_up"] == 0
    stays(lambda: admin.status("/readyz") == 503, "the relay is not ready")
    assert "cannot write" in admin.request("/readyz")[2]

    db.execute(cure)
    rig.wait_until_settled()
    observer.sees_the_end("cannot_write")
    assert (admin.status("/readyz"), admin.metrics()["outboxd_database_up"]) == (200, 1)
    assert rig.receiver.ids() == ids
    observer.relay.stop()
    assert error not in observer.relay.log().partition("resolved cannot_write")[2]


def test_a_relay_that_cannot_even_say_so(observer, db):
    observer.start(database={"lease": "2s"})
    db.execute("REVOKE UPDATE ON outbox.relays FROM app")
    observer.admin.wait_for_metric('outboxd_problem{kind="cannot_write",subject=""}', 1)
    wait_until(lambda: "relay_silent" in dict(observer.warnings().keys()), "status to warn")
    db.execute("GRANT UPDATE ON outbox.relays TO app")
    observer.sees_the_end("cannot_write")


@pytest.mark.parametrize("scope, is_problem", [("DATABASE", True), ("ROLE app IN DATABASE", False)])
def test_a_read_only_database_is_not_a_read_only_viewer(observer, rig, db, scope, is_problem):
    rig.migrate()
    db.execute(f'ALTER {scope} "{db.name}" SET default_transaction_read_only = on', user="postgres")
    assert (("cannot_write", "") in observer.warnings()) == is_problem


def test_retention_that_fails(observer, rig, db):
    observer.start(retention={"events": "0s"})
    db.execute(DISK_FULL.replace("INSERT ON outbox.receipts", "DELETE ON outbox.events"))
    rig.wait_for(db.emit())
    observer.sees("query_fails", "remove old events")
    assert observer.admin.status("/readyz") == 200
    db.execute("DROP FUNCTION fail CASCADE")
    observer.sees_the_end("query_fails")
