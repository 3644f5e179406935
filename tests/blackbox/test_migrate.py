"""`outboxd migrate` is safe to repeat, race, print and restore; `run` insists on its schema."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

import released
from harness import Cluster, free_port, wait_until
from harness.admin import Admin
from harness.rig import NO_BREAKER, NO_RETRY, SERIAL, Rig, insert, refusing

pytestmark = pytest.mark.whole_migration


def claim_version(db, version):
    db.execute("CREATE OR REPLACE FUNCTION outbox.schema_version() RETURNS integer "
               f"LANGUAGE sql AS 'SELECT {version}'")


def assert_delivers(rig):
    ids = rig.db.emit(3)
    rig.outboxd.drain()
    assert rig.receiver.ids()[-3:] == ids


def test_a_repeat_changes_nothing(rig, db):
    rig.migrate()
    db.emit(2)
    rig.outboxd.drain()
    db.emit(2)
    rig.outboxd.run("pause", "audit")
    before = db.dump("--schema-only"), rig.deliveries(), rig.health()
    rig.migrate()
    assert (db.dump("--schema-only"), rig.deliveries(), rig.health()) == before


def test_a_repeat_does_not_wait_for_an_open_producer(rig, db):
    rig.migrate()
    insert(db.connect(), "open")
    rig.migrate()


def test_several_at_once(rig):
    rig.configure()
    with ThreadPoolExecutor() as pool:
        list(pool.map(rig.outboxd.run, ["migrate"] * 4))
    assert_delivers(rig)


def test_needs_no_extension(rig, db):
    rig.migrate()
    assert db.column("SELECT extname FROM pg_extension") == ["plpgsql"]


def test_print_is_plain_sql_that_needs_no_database_and_no_secret(rig, db, keep):
    streams = {"audit": {"filter": {"deny": ["it's", "back\\slash", "$$$$"]}}}
    rig.configure(streams, {"url": "${UNSET_URL}"}, auth={"type": "bearer", "token": "${UNSET}"})
    sql = rig.outboxd.run("migrate", "--print").stdout
    assert not re.search(r"(?im)^\s*(\\|(begin|commit|start transaction)\s*;)", sql)
    db.execute(sql)
    db.psql(sql)
    for action in ("it's", "back\\slash", "$$", "admitted"):
        db.emit(id=action, action=action)
    assert list(rig.deliveries()) == ["admitted"]

    rig.configure(streams)
    assert_delivers(rig)
    migrated = keep(db.cluster.database())
    Rig(rig.outboxd, migrated, rig.receiver).migrate(streams)
    assert db.dump("--schema-only") == migrated.dump("--schema-only")


def test_print_without_a_file_then_run_registers_the_streams(rig, db):
    del rig.outboxd.env["OUTBOXD_CONFIG"]
    db.execute(rig.outboxd.run("migrate", "--print").stdout)
    assert db.query("SELECT FROM outbox.stream_health") == []
    rig.configure()
    rig.outboxd.env["OUTBOXD_CONFIG"] = str(rig.outboxd.config)
    rig.outboxd.drain()
    assert_delivers(rig)


def test_print_schema_only_leaves_the_streams_as_they_are(rig, db):
    rig.migrate(database={"schema": "other"})
    rig.configure(database={"schema": "other"}, filter={"allow": ["narrow"]})
    db.psql(rig.outboxd.run("migrate", "--print", "--schema-only").stdout)
    db.execute("INSERT INTO other.events (action) VALUES ('wide')")
    assert db.scalar("SELECT pending FROM other.stream_health") == 1
    assert "needs --print" in rig.outboxd.run("migrate", "--schema-only", status=2).stderr


def test_what_changes_in_a_stream_is_shown(rig):
    rig.migrate({"audit": {}, "other": {}})
    rig.configure({"audit": {"filter": {"allow": ["order.*"]}, "ordered": True}, "other": {}})
    done = rig.outboxd.run("migrate")
    assert done.stdout.splitlines()[1:] == [
        "stream audit: changed", '  allow: ["*"] -> ["order.*"]', "  ordered: false -> true",
        "stream other: same"]
    assert done.stderr == "", "there is no backlog and no relay to warn of"

    rig.configure({"audit": {"ordered": True}, "other": {}})
    assert rig.outboxd.json("migrate", "--json")["settings"] == {
        "audit": {"allow": {"from": ["order.*"], "to": ["*"]}}}


def test_a_backlog_that_follows_its_name_is_told_of(rig, db):
    def migrate(url, **keys):
        rig.configure({"audit": {"url": url, **keys}})
        done = rig.outboxd.run("migrate")
        assert "hunter" not in done.stdout + done.stderr + db.dump()
        return done.stdout + done.stderr

    migrate("https://a.example/hunter1")
    db.emit(3)
    assert "backlog of 3 events goes to https://b.example, not to https://a.example" in migrate(
        "https://user:hunter2@b.example/")
    assert "backlog of 3 events goes to the new URL on https://b.example" in migrate(
        "https://b.example/?token=hunter3")
    assert "stream audit: same" in migrate("${UNSET}"), "migrate does not read this one"
    assert "backlog of 3 events was queued under the old filter and is still sent" in migrate(
        "https://b.example/?token=hunter3", filter={"deny": ["test.*"]})
    assert "backlog" not in migrate("https://b.example/?token=hunter3", ordered=True,
                                    filter={"deny": ["test.*"]})


def test_a_stale_file_or_script_names_the_relay_that_it_contradicts(rig, db):
    rig.migrate()
    relay = rig.start()
    warning = rf"stream audit: the relay on \S+ \(pid {relay.pid}\) runs with other settings"
    rig.configure(filter={"allow": ["narrow"]})
    assert re.search(warning + r" \(allow\)", rig.outboxd.run("migrate").stderr)

    rig.configure(filter={"deny": ["wide"]})
    connection = db.connect(autocommit=True)
    connection.cursor().execute(rig.outboxd.run("migrate", "--print").stdout)
    assert re.search(f"WARNING: +{warning}" + r" \(deny\)", connection.notices[-1])

    rig.configure()
    assert rig.outboxd.run("migrate").stderr == ""


def wait_until_blocked(db):
    wait_until(lambda: db.scalar("""SELECT count(*) FROM pg_stat_activity
        WHERE datname = current_database() AND wait_event_type = 'Lock'"""), "a wait for a lock")


def test_a_remove_that_commits_during_a_registration_stands(rig, db):
    rig.migrate()
    rig.configure(filter={"allow": ["other"]})
    remover = db.connect()
    remover.cursor().execute("UPDATE outbox.streams SET removed = true")
    relay = rig.outboxd.start()
    wait_until_blocked(db)
    remover.commit()
    relay.wait_for_log("is running")
    assert db.scalar("SELECT removed FROM outbox.streams")


def test_a_second_repair_does_not_set_the_sequence_back(rig, db):
    rig.migrate()
    db.emit(3)
    db.execute("SELECT setval('outbox.event_seq', 1)")
    first = db.connect()
    first.cursor().execute("""SELECT pg_advisory_xact_lock(
        hashtext('outboxd sequence'), 'outbox.events'::regclass::int)""")
    with ThreadPoolExecutor() as pool:
        second = pool.submit(rig.outboxd.run, "migrate")
        wait_until_blocked(db)
        first.cursor().execute("SET search_path = outbox; SELECT repair_sequence()")
        db.emit(2)
        first.commit()
        second.result()
    db.emit()
    assert db.column("SELECT seq FROM outbox.events ORDER BY seq") == [1, 2, 3, 4, 5, 6]


def test_after_a_schema_only_restore(rig, db, keep):
    rig.migrate()
    assert_delivers(rig)
    restored = Rig(rig.outboxd, keep(db.cluster.database()), rig.receiver)
    restored.db.psql(db.dump("--schema-only"))
    assert len(restored.db.emit()) == 1, "a test database takes inserts without any stream"
    restored.migrate()
    assert_delivers(restored)


def test_a_dump_restored_into_a_new_cluster_flows_on(rig, db, receiver, keep):
    rig.migrate(format="webhook", retry=NO_RETRY, circuit_breaker=NO_BREAKER, http=SERIAL,
                database={"lease": "1s"})
    receiver.handler = refusing(["waiting"], 500)
    db.emit(id="delivered")
    db.emit(id="waiting")
    relay = rig.outboxd.start()
    wait_until(lambda: rig.states()["waiting"] == ("pending", 1), "a failed attempt")
    rig.hold()
    old = db.emit(20)
    receiver.wait_for_requests(3)
    relay.kill()

    moved = Rig(rig.outboxd, keep(Cluster()).database(), receiver)
    moved.db.psql(db.dump())
    assert moved.states() == rig.states()
    receiver.handler = None
    moved.configure(database={"lease": "1s"})
    new = moved.db.emit(20)
    relay = moved.outboxd.start()
    moved.wait_for(old + new)
    relay.stop()
    assert sorted(receiver.ids()) == sorted(["delivered", *old, *new])
    assert moved.states()["waiting"] == ("pending", 1)


def test_run_refuses_a_missing_schema(rig):
    rig.configure()
    assert "outboxd migrate" in rig.outboxd.run("run", status=1).stderr


def test_run_refuses_an_older_schema_until_it_is_migrated(rig, db):
    db.execute(released.read("schema.sql"))
    rig.configure()
    assert re.search("version 1, older.*outboxd migrate", rig.outboxd.run("run", status=1).stderr)
    assert rig.outboxd.json("migrate", "--json")["change"] == "upgraded"
    assert_delivers(rig)


@pytest.mark.parametrize("before, change", [(None, "created"), ("schema.sql", "upgraded")])
def test_run_migrates_first_when_asked(rig, db, before, change):
    if before:
        db.execute(released.read(before))
    rig.configure(log={"format": "json"})
    done = rig.outboxd.run("run", "--migrate", "--until-empty")
    assert json.loads(done.stdout)["stop_reason"] == "empty"
    messages = [json.loads(line)["message"] for line in done.stderr.splitlines()]
    assert messages[0].startswith(f"schema outbox: {change}")
    db.emit(2)
    assert rig.outboxd.drain("--migrate")["delivered"] == 2


@pytest.mark.parametrize("command", ["run", "migrate", "run --migrate"])
def test_a_newer_schema_is_refused_and_left_alone(rig, db, command):
    rig.migrate()
    claim_version(db, 9999)
    assert re.search(r"(?i)newer|upgrade", rig.outboxd.run(*command.split(), status=1).stderr)
    assert db.scalar("SELECT outbox.schema_version()") == 9999


def test_a_relay_that_meets_a_later_schema_finishes_and_takes_no_more(rig, db):
    def renewed_at():
        return db.scalar("SELECT seen_at FROM outbox.relays")

    admin = Admin()
    rig.migrate(database={"lease": "5s"}, admin=admin.config, http={"timeout": "1m"})
    gate = rig.hold()
    (held,) = db.emit()
    relay = rig.start()
    wait_until(lambda: rig.receiver.requests, "a request in flight")

    version = db.scalar("SELECT outbox.schema_version()")
    claim_version(db, version + 1)
    (later,) = db.emit()
    relay.wait_for_log(f"schema is now at version {version + 1}, .* takes no more events")
    before = renewed_at()
    wait_until(lambda: renewed_at() > before, "a heartbeat for the sake of the lease")
    gate.open()
    wait_until(lambda: admin.status("/readyz") == 503, "the relay to be unready")
    assert rig.states() == {held: ("delivered", 0), later: ("pending", 0)}
    assert relay.stop()["delivered"] == 1


def test_printed_sql_does_not_downgrade(rig, db):
    rig.migrate()
    claim_version(db, 9999)
    with pytest.raises(RuntimeError, match="(?i)newer|upgrade"):
        db.psql(rig.outboxd.run("migrate", "--print").stdout)
    assert db.scalar("SELECT outbox.schema_version()") == 9999


def test_an_unreachable_database_is_named(rig):
    port = free_port()
    rig.configure(database={"url": f"postgresql://app:hunter2@127.0.0.1:{port}/shop"})
    message = rig.outboxd.run("migrate", status=1).stderr
    assert "127.0.0.1" in message and str(port) in message and "hunter2" not in message
    relay = rig.outboxd.start()
    relay.wait_for_log(rf"127\.0\.0\.1.*{port}")
    assert "hunter2" not in relay.log()
