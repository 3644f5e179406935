"""From the released schema to the present one, on a database that the released binary filled.

tests/interop/test_released.py does the same under that binary as it runs.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg2.errors
import pytest

import released
from harness import wait_until
from harness.rig import Rig, insert
from released import state
from released.producers import Producers

pytestmark = pytest.mark.whole_migration

REFUSAL = "schema is now at version .* this relay needs version 1; it takes no more events"
VIEWS = ["""SELECT stream, event_id, state, attempts, next_attempt_at, delivered_at, last_error
            FROM outbox.deliveries""",
         """SELECT stream, event_id, action, reason, attempts, last_error, dead_at
            FROM outbox.dead_letters""",
         """SELECT stream, enabled, paused, pending, dead, oldest_pending_at, consecutive_failures,
                   last_success_at, circuit_opened_at, last_error FROM outbox.stream_health"""]


@pytest.fixture
def roles(rig, db):
    """Makes the database that of version 1, with its rows and its grants."""
    db.execute(released.read("schema.sql") + released.read("adopted.sql"))
    state.restore(db, released.read("rows.sql"))
    state.configure(rig)
    roles = released.Roles(db)
    roles.grant(db)
    return roles


def script(rig, *flags):
    return rig.outboxd.run("migrate", "--print", *flags).stdout


def by_command(rig):
    result = rig.outboxd.json("migrate", "--json")
    assert result["change"] == "upgraded"
    assert result["streams"] == dict.fromkeys(state.STREAMS, "same")


def by_psql(rig):
    rig.db.psql(script(rig))


def is_waiting(db):
    return db.scalar("""SELECT count(*) FROM pg_stat_activity
                        WHERE datname = current_database() AND wait_event = 'PgSleep'""")


@pytest.mark.parametrize("upgrade", [by_command, by_psql])
def test_nothing_is_lost_repeated_or_reordered(rig, db, roles, upgrade):
    with Producers(db, roles.producer) as producers:
        producers.wait_for_more()
        upgrade(rig)
        producers.wait_for_more()
    db.execute("INSERT INTO messages (action, aggregate_id) VALUES ('paused', 'adopted')")
    assert rig.health("broken").circuit_opened_at

    state.configure(rig, roles.relay)
    rig.outboxd.drain()
    assert rig.accepted("paused") == []
    rig.outboxd.run("resume", "paused")
    assert "denied" not in rig.outboxd.run("run", "--until-empty").stderr

    assert sorted(rig.accepted("plain")) == sorted(state.PENDING["plain"])
    assert sorted(rig.accepted("broken")) == sorted(state.PENDING["broken"])
    assert len(rig.accepted("paused")) == 2
    ordered = rig.accepted("ordered")
    assert [id for id in ordered if id in state.PENDING["ordered"]] == state.PENDING["ordered"]
    producers.assert_arrived_in_order([id for id in ordered if id not in state.PENDING["ordered"]])
    assert rig.dead("plain") == {"dead": "rejected"}
    assert rig.states("plain")["next-year"] == ("pending", 0)
    assert "delivered" in rig.outboxd.run("trace", "delivered").stdout


def test_the_views_show_the_same(rig, db, roles):
    before = [sorted(db.query(view, user=roles.viewer)) for view in VIEWS]
    assert all(before)
    by_command(rig)
    assert [sorted(db.query(view, user=roles.viewer)) for view in VIEWS] == before

    state.configure(rig, roles.viewer)
    for command, word in (("status", "broken"), ("trace waiting", "500"), ("dead list", "400")):
        assert word in rig.outboxd.run(*command.split(), status=None).stdout


def test_the_roles_gain_nothing_that_they_do_not_need(rig, db, roles):
    def rights(role):
        return set(db.query("""
            SELECT relname, privilege FROM pg_class,
                unnest('{SELECT, INSERT, UPDATE, DELETE, TRUNCATE, TRIGGER}'::text[]) privilege
            WHERE relnamespace = 'outbox'::regnamespace AND relkind IN ('r', 'v', 'S')
              AND (has_table_privilege(%s, oid, privilege)
                   OR CASE WHEN privilege IN ('SELECT', 'INSERT', 'UPDATE')
                           THEN has_any_column_privilege(%s, oid, privilege) END)""", role, role))

    before = {role: rights(role) for role in (roles.producer, roles.viewer, roles.relay)}
    old_relations = {relation for relation, _ in rights("app")}
    by_command(rig)
    assert rights(roles.producer) == before[roles.producer]
    assert rights(roles.viewer) == before[roles.viewer]
    gained = rights(roles.relay) - before[roles.relay]
    assert not {relation for relation, _ in gained} & old_relations
    assert not {privilege for _, privilege in gained} & {"TRUNCATE", "TRIGGER"}
    assert not {relation for relation, _ in gained} & {
        "history_entries", "endpoints", "endpoint_tenants", "spare_space"}
    assert not gained & {("attempt_events", "UPDATE"), ("endpoint_streams", "UPDATE"),
                         ("wakeups", "INSERT")}


def test_an_upgraded_schema_dumps_as_a_fresh_one(rig, db, roles, keep):
    by_command(rig)
    rig.outboxd.run("adopt", "messages", "--undo")
    db.execute("DROP TABLE messages")
    fresh = Rig(rig.outboxd, keep(db.cluster.database()), rig.receiver)
    fresh.migrate()
    roles.grant(fresh.db)

    def dump(database):
        """Less the relay's grants: its SELECT ON ALL TABLES is of the tables there were then."""
        return [line for line in database.dump("--schema-only").splitlines()
                if line and not line.startswith("--") and roles.relay not in line]

    assert dump(db) == dump(fresh.db)


def test_no_table_that_grows_is_read_or_rewritten(rig, db, roles):
    """Producers wait for the upgrade, so its time may depend on the backlog and on nothing else."""
    survey = """SELECT relname, pg_relation_filenode(relid),
                       CASE WHEN relname NOT IN ('queue', 'waiting') OR seq_scan > 1
                            THEN seq_scan END
                FROM pg_stat_xact_user_tables WHERE schemaname = 'outbox'
                  AND relname IN ('events', 'receipts', 'dead', 'waiting', 'queue') ORDER BY 1"""
    indexed = "SELECT to_regclass('outbox.dead_by_type') IS NOT NULL"
    db.execute("""INSERT INTO outbox.dead SELECT 1, 1, -n, now(), 'overflow', repeat('x', 1800)
                  FROM generate_series(1, 9000) n""")
    with closing(db.connect()) as connection:
        cursor = connection.cursor()
        cursor.execute(survey)
        before = cursor.fetchall()
        assert len(before) == 5
        cursor.execute(script(rig))
        cursor.execute(survey)
        assert cursor.fetchall() == before
        assert "SELECT outbox.index_dead_letters()" in connection.notices[-1].replace('"', "")
    assert not db.scalar(indexed)
    by_command(rig)
    assert db.scalar(indexed)


def test_producers_pass_an_upgrade_that_waits_for_an_open_transaction(rig, db, roles):
    slow = db.connect(roles.producer)
    insert(slow, "slow", action="plain")
    with ThreadPoolExecutor() as pool, Producers(db, roles.producer) as producers:
        upgrade = pool.submit(by_command, rig)
        wait_until(lambda: is_waiting(db), "the upgrade to withdraw its locks")
        producers.wait_for_more()
        assert not upgrade.done()
        slow.commit()
        upgrade.result()
    assert rig.states("plain")["slow"] == ("pending", 0)


def test_producers_do_not_wait_for_the_registration_after_an_upgrade(rig, db, roles):
    other = db.connect()
    other.cursor().execute("SELECT pg_advisory_xact_lock(hashtext('outboxd register'), %s)",
                           [db.scalar("SELECT 'outbox.streams'::regclass::int")])
    with ThreadPoolExecutor() as pool:
        upgrade = pool.submit(by_command, rig)
        wait_until(lambda: db.query("""SELECT 1 FROM pg_stat_activity WHERE wait_event = 'advisory'
                                       AND datname = current_database()"""), "the registration")
        try:
            db.execute("SET lock_timeout = '1s'; INSERT INTO outbox.events (action) VALUES ('a')")
        finally:
            other.commit()
        upgrade.result()


def test_an_upgrade_that_gives_up_names_the_transaction_and_changes_nothing(rig, db, roles):
    slow = db.connect(roles.producer)
    insert(slow, "slow")
    before = db.dump("--schema-only")
    error = rig.outboxd.run("migrate", status=1, env={"PGOPTIONS": "-c lock_timeout=1ms"}).stderr
    assert f"pid {slow.get_backend_pid()}" in error
    assert db.dump("--schema-only") == before


def test_only_the_owner_upgrades_and_owns_what_is_new(rig, db, roles):
    with pytest.raises(RuntimeError, match='migrate as its owner, "app"'):
        db.psql(script(rig), roles.relay)
    db.psql(script(rig), "postgres")
    assert db.column("""
        SELECT relowner::regrole FROM pg_class WHERE relnamespace = 'outbox'::regnamespace UNION
        SELECT proowner::regrole FROM pg_proc WHERE pronamespace = 'outbox'::regnamespace""") == [
        "app"]


def test_the_released_script_does_not_downgrade(rig, db, roles):
    by_command(rig)
    with pytest.raises(RuntimeError, match="newer than this script"):
        db.psql(released.read("schema.sql"))

    db.psql("\\set ON_ERROR_STOP off\n" + released.read("schema.sql"))
    by_command(rig)
    rig.outboxd.drain()
    assert rig.accepted("ordered") == state.PENDING["ordered"]


# A relay of version 1 that still runs


def test_the_released_relays_statements_work_as_before_or_say_why_not(rig, db, roles):
    def columns(call):
        with closing(db.connect(roles.relay)) as connection:
            cursor = connection.cursor()
            cursor.execute(f"SELECT * FROM outbox.{call} LIMIT 0")
            return [column.type_code for column in cursor.description]

    calls = dict(db.query("""SELECT proname, format('%%s(%%s)', proname, left(repeat(
                                 'NULL, ', pronargs), -2))
                             FROM pg_proc WHERE pronamespace = 'outbox'::regnamespace
                               AND proname = ANY (%s)""", released.read("calls.txt").split()))
    before = {name: columns(call) for name, call in calls.items()}
    by_command(rig)

    kept = {name for name, call in calls.items()
            if columns(call)[:len(before[name])] == before[name]} - {"register"}
    assert kept >= {"read_lease", "read_lease_carefully", "runs_of", "settle", "report", "dismiss"}
    assert "claim" not in kept
    for name in calls.keys() - kept:
        with pytest.raises(psycopg2.errors.ObjectNotInPrerequisiteState, match=REFUSAL):
            db.execute(f"SELECT * FROM outbox.{calls[name]}", user=roles.relay)


@pytest.mark.parametrize("call", [
    "bury_removed()",
    "claim({relay}, {generation}, 1000, {stream}, 1, 1000000, false, 0, 0, NULL, NULL, NULL, 0)",
], ids=["bury_removed", "claim"])
def test_a_call_that_waited_for_the_upgrade_says_why_it_fails(rig, db, roles, call):
    db.execute("UPDATE outbox.streams SET removed = true WHERE name = 'paused'")
    ((relay, generation, stream),) = db.query("""SELECT r.id, generation, s.id
        FROM outbox.relays r, outbox.streams s WHERE s.name = 'plain'""")
    statement = "SELECT * FROM outbox." + call.format(relay=relay, generation=generation,
                                                      stream=stream)
    with ThreadPoolExecutor() as pool, closing(db.connect()) as upgrade:
        upgrade.cursor().execute(script(rig, "--schema-only"))
        waiting = pool.submit(db.execute, statement, user=roles.relay)
        wait_until(lambda: db.scalar("""SELECT count(*) FROM pg_locks, pg_database d
            WHERE NOT granted AND database = d.oid AND datname = current_database()"""),
                   "the call to wait")
        upgrade.commit()
        with pytest.raises(psycopg2.errors.ObjectNotInPrerequisiteState, match=REFUSAL):
            waiting.result()


def test_the_released_relay_finishes_its_lease(rig, db, roles):
    by_command(rig)
    ((relay, lease, stream, seqs),) = db.query(
        "SELECT relay, number, stream, seqs::text FROM outbox.leases")

    def call(routine, *arguments):
        marks = ", ".join(["%s"] * len(arguments))
        return db.query(f"SELECT * FROM outbox.{routine}({marks})", *arguments, user=roles.relay)

    def heartbeat(held):
        return call("heartbeat", relay, 1, 60000, lease, held, "host", 1, "0.1.0", "{}", "{}", "{}",
                    True)

    assert heartbeat(f"{{[{lease}, {lease}]}}") == [(True, False)]
    assert [row[2] for row in call("read_lease", relay, lease, 1000)] == ["leased"]
    call("report", relay, lease, stream, False, 7, 7, False, 0, 0, "its error")
    assert rig.health("plain").last_error == "its error"
    call("settle", relay, lease, stream, seqs, None, True, False)
    assert rig.states("plain")["leased"] == ("delivered", 0)
    with pytest.raises(psycopg2.errors.ObjectNotInPrerequisiteState, match=REFUSAL):
        heartbeat("{}")
    call("dismiss", relay)
    assert db.scalar("SELECT count(*) FROM outbox.relays") == 0


def test_the_released_relay_does_not_keep_its_ordered_stream(rig, db, roles):
    db.execute("""UPDATE outbox.relays SET expires_at = now() + '1 hour', sends = '{ordered}';
                  UPDATE outbox.stream_state SET owner = (SELECT id FROM outbox.relays)
                  WHERE stream = (SELECT id FROM outbox.streams WHERE name = 'ordered')""")
    by_command(rig)
    rig.outboxd.drain("--stream", "ordered")
    assert rig.accepted("ordered") == state.PENDING["ordered"]
