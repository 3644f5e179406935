"""outboxd on a real Citus cluster. Skipped where the extension is not installed."""

import json
import signal
from collections import Counter

import psycopg2
import pytest

from harness import ROOT, Fault, wait_until
from harness.archive import Archive
from harness.citus import frozen, name_of
from harness.citus_shop import events_on
from harness.manual import blocks


def test_a_cluster_grows_splits_and_shrinks_under_load(shop, outboxd, receiver):
    citus, spare = shop.citus, shop.citus.spare
    shop.adopt()
    outboxd.run("capture", "orders")
    relays = [shop.start(), outboxd.start()]

    with shop.writing():
        citus.call("citus_add_node", spare)
        for relay in relays:
            relay.wait_for_log(f"node {name_of(spare)}: serving")
        citus.move("messages", 1, spare, "force_logical")
        wait_until(lambda: events_on(spare), "an event on the new node")
        shop.db.execute("SELECT isolate_tenant_to_new_shard('messages', 1, 'CASCADE', "
                        "'force_logical')", user="postgres")
        citus.call("citus_drain_node", spare, "force_logical")
        shop.db.execute("CALL citus_cleanup_orphaned_resources()", user="postgres")
        citus.call("citus_remove_node", spare)
        for relay in relays:
            relay.wait_for_log(f"node {name_of(spare)}: no longer serving")

    rows = shop.db.scalar("SELECT (SELECT count(*) FROM orders) + (SELECT count(*) FROM messages)")
    assert sum(map(events_on, citus.databases)) == rows
    receiver.wait_for_events(rows)
    assert sum(relay.stop()["delivered"] for relay in relays) == rows
    shop.assert_each_message_arrived_once()


def test_a_node_joins_and_is_drained_and_removed_with_a_backlog(shop, outboxd, receiver):
    citus, spare = shop.citus, shop.citus.spare
    shop.adopt()
    shop.db.psql("""
        CREATE TABLE log (shop int, day int, action text, payload jsonb) PARTITION BY LIST (day);
        CREATE TABLE log_1 PARTITION OF log FOR VALUES IN (1);
        CREATE TABLE log_2 PARTITION OF log FOR VALUES IN (2);
        SELECT create_distributed_table('log', 'shop')""")
    outboxd.run("adopt", "log")
    outboxd.run("pause", "audit")

    # With no relay running, a write to the new node fails rather than lose its event.
    citus.call("citus_add_node", spare)
    citus.move("messages", 1, spare)
    with pytest.raises(psycopg2.Error, match="no outbox yet.*outboxd migrate"):
        shop.send(spare)
    assert f"node {name_of(spare)}: " in outboxd.run("capture", "orders", status=1).stderr

    relay = shop.start()
    relay.wait_for_log(f"node {name_of(spare)}: serving")
    assert spare.scalar("SELECT paused FROM outbox.stream_health")
    shop.send(spare, 20)
    shop.db.execute("INSERT INTO log VALUES (1, 1, 'logged', '{}'); UPDATE log SET day = 2")

    citus.call("citus_drain_node", spare, "block_writes")
    shop.db.execute("CALL citus_cleanup_orphaned_resources()", user="postgres")
    citus.call("citus_remove_node", spare)
    relay.stop()
    status = outboxd.json("status", "--json")
    assert {(n["node"], n["pending"]) for n in status["nodes"] if n["state"] == "removed"} == {
        (name_of(spare), 21)}

    relay = shop.start()
    outboxd.run("resume", "audit")
    relay.wait_for_log(f"node {name_of(spare)}: no longer serving")
    shop.assert_each_message_arrived_once()
    assert len(outboxd.json("status", "--json")["nodes"]) == 3

    citus.call("citus_add_node", spare)
    citus.move("messages", 1, spare)
    shop.send(spare)
    shop.assert_each_message_arrived_once()
    assert relay.stop()["delivered"] == 22


def test_a_dead_node_delays_only_its_own_events(shop, outboxd, receiver):
    dead, alive = shop.citus.workers
    shop.adopt()
    waiting = shop.send(dead, 3)
    sent = shop.send(alive, 2)
    dead.cluster.stop("immediate")

    job = outboxd.run("run", "--until-empty", status=1)
    assert f"node {name_of(dead)} could not be served" in job.stderr
    assert sorted(receiver.ids()) == sorted(sent)

    relay = shop.start()
    assert f"node {name_of(dead)} is not served" in shop.admin.text("/readyz")
    metrics = shop.admin.metrics()
    assert metrics[f'outboxd_database_up{{node="{name_of(dead)}"}}'] == 0
    assert metrics[f'outboxd_database_up{{node="{name_of(alive)}"}}'] == 1

    status = json.loads(outboxd.run("status", "--json", status=1).stdout)
    assert [n["node"] for n in status["nodes"] if n["state"] == "unreachable"] == [name_of(dead)]
    assert "unreachable" in outboxd.run("status", status=1).stdout
    for command in (["flush", "audit"], ["dead", "list"], ["trace", waiting[0]], ["migrate"]):
        assert f"node {name_of(dead)}: cannot connect" in outboxd.run(*command, status=1).stderr

    shop.configure({"audit": {"url": receiver.url + "/new"}})
    relay.signal(signal.SIGHUP)
    relay.wait_for_log("reloaded")
    dead.cluster.start()
    shop.assert_each_message_arrived_once()
    assert receiver.requests[-1].path == "/new"
    shop.admin.wait_for_metric(
        f'outboxd_delivered_total{{stream="audit",node="{name_of(dead)}"}}', 3)
    assert relay.log().count("reloaded") == 1

    # The coordinator is a node like any other, and a worker can still take writes.
    key = shop.citus.key_on("messages", alive)
    shop.db.cluster.stop("immediate")
    alive.execute("INSERT INTO messages (shop) VALUES (%s)", key)
    receiver.wait_for_events(6)
    relay.stop()
    assert "did not answer in time" not in relay.log()


def test_a_node_that_hangs_delays_only_its_own_events(shop, outboxd, receiver):
    hung, alive = shop.citus.workers
    shop.adopt()
    insert = "INSERT INTO messages (shop) VALUES (%s) RETURNING id::text"
    key = shop.citus.key_on("messages", alive)
    shop.send(hung)
    relay = shop.start()
    receiver.wait_for_events(1)

    with frozen(hung):
        sent = alive.column(insert, key)
        wait_until(lambda: sent[0] in receiver.ids(), "the event of the node that answers")
        shop.configure({"audit": {"url": receiver.url + "/new"}})
        relay.signal(signal.SIGHUP)
        relay.wait_for_log("reloaded")
        relay.kill()

        outboxd.start(env={"PGCONNECT_TIMEOUT": "0"})  # so that it never gives up on the node
        sent = alive.column(insert, key)
        wait_until(lambda: sent[0] in receiver.ids(), "the same from a relay that starts meanwhile")
    sent = shop.send(hung)
    wait_until(lambda: sent[0] in receiver.ids(), "the event of the node that hung")


def test_a_relay_takes_over_every_node_from_one_that_died(shop, outboxd, receiver):
    shop.configure(lease="1s")
    shop.adopt()
    for worker in shop.citus.workers:
        shop.send(worker)
    receiver.script(then=Fault.HANG)
    doomed = shop.start()
    receiver.wait_for_requests(2)
    receiver.script(then=200)
    doomed.kill()
    outboxd.start()
    shop.assert_each_message_arrived_once()


def test_a_worker_keeps_its_backlog_when_its_address_changes(shop, outboxd, receiver):
    worker = shop.citus.workers[0]
    shop.adopt()
    outboxd.run("pause", "audit")
    shop.send(worker, 3)
    relay = shop.start()
    shop.db.execute("SELECT citus_update_node(nodeid, 'localhost', nodeport) FROM pg_dist_node "
                    "WHERE nodeport = %s", worker.cluster.port, user="postgres")
    relay.wait_for_log(f"node {name_of(worker)}: no longer serving")
    outboxd.run("resume", "audit")
    shop.assert_each_message_arrived_once()
    assert len(outboxd.json("status", "--json")["nodes"]) == 3


def test_order_holds_within_a_node_and_not_across_a_move(shop, outboxd, receiver):
    citus, (old, new) = shop.citus, shop.citus.workers
    shop.configure({"audit": {"url": receiver.url, "ordered": True, "batch": {"max_records": 1},
                              "retry": {"base": "50ms", "max": "50ms", "max_attempts": 0}}})
    outboxd.run("migrate")
    outboxd.run("capture", "orders")
    key = citus.key_on("orders", old)

    def total(event):
        return event["payload"]["new"]["total"]

    receiver.handler = lambda request: 500 if total(request.events[0]) == 1 else 200
    shop.db.execute("INSERT INTO orders VALUES (%s, 1, 1)", key)
    shop.db.execute("UPDATE orders SET total = 2")
    citus.move("orders", key, new)
    shop.db.execute("UPDATE orders SET total = 3")
    shop.start()
    receiver.wait_for_events(1)
    receiver.wait_for_requests(3)
    receiver.script(then=200)
    assert [total(event) for event in receiver.wait_for_events(3)] == [3, 1, 2]


def test_each_node_has_a_rate_limit_of_its_own(shop, outboxd, receiver):
    shop.configure({"audit": {"url": receiver.url, "rate_limit": 0.001}})
    shop.adopt()
    firsts = {shop.send(worker, 2)[0] for worker in shop.citus.workers}
    relay = shop.start()
    receiver.wait_for_events(2)
    assert relay.stop()["delivered"] == 2
    assert set(receiver.ids()) == firsts


def test_the_nodes_share_one_archive(shop, outboxd, tmp_path):
    archive = Archive(tmp_path / "archive")
    shop.configure({"audit": archive.stream(batch={"max_records": 5})})
    shop.adopt()
    ids = [id for worker in shop.citus.workers for id in shop.send(worker, 20)] + shop.db.emit(1)
    outboxd.drain()
    assert sorted(archive.ids()) == sorted(ids)
    result = outboxd.json("verify", "audit", "--public-key", archive.public_key, "--json")
    assert (result["objects"], result["findings"]) == (9, [])


def test_the_commands_cover_every_node(shop, outboxd, receiver):
    first, second = shop.citus.workers
    outboxd.run("migrate")
    viewer = shop.db.role("viewer")
    shop.db.psql(f"CREATE ROLE {viewer}_2; GRANT USAGE ON SCHEMA outbox TO {viewer}_2;"
                 f"GRANT SELECT (stream) ON outbox.stream_health TO {viewer}_2", "postgres")
    shop.adopt()
    assert second.psql(f"SET ROLE {viewer}_2; SELECT stream FROM outbox.stream_health",
                       "postgres") == "audit"

    ids = shop.send(first) + shop.send(second) + shop.db.emit(1)
    assert outboxd.json("status", "--json")["streams"][0]["pending"] == 3
    assert ids[1] in outboxd.run("preview", "audit", "--id", ids[1]).stdout
    shop.configure({"audit": {"url": receiver.url, "retry": {"max_attempts": 1, "base": "50ms"}}})
    receiver.script(then=500)
    outboxd.drain()
    letters = outboxd.json("dead", "list", "--json")
    assert {(letter["node"], letter["event_id"]) for letter in letters} == set(
        zip((name_of(first), name_of(second), "coordinator"), ids))
    assert f"node {name_of(first)}:\n" in outboxd.run("dead", "summary").stdout
    assert len(outboxd.json("attempts", "--json")) == 3
    trace = outboxd.json("trace", ids[1], "--json")
    assert trace["deliveries"][0]["state"] == "dead"
    assert [node["node"] for node in trace["nodes"]] == [name_of(second)]
    assert "there is no event" in outboxd.run("trace", "nowhere", status=1).stderr
    assert outboxd.run("pause", "audti", status=2).stderr.count("did you mean") == 1

    receiver.script(then=200)
    assert outboxd.json("dead", "retry", "--all", "--json")["streams"] == {"audit": 3}
    assert outboxd.drain()["delivered"] == 3
    assert outboxd.json("replay", "audit", "--id", ids[0], "--json")["queued"] == 1
    assert outboxd.json("replay", "audit", "--since", "1h", "--node", name_of(second),
                        "--json")["queued"] == 1
    assert outboxd.json("replay", "audit", "--since", "1h", "--json")["already_pending"] == 2
    shop.configure({"other": {"url": receiver.url}})
    assert outboxd.json("remove", "audit", "--json")["dead"] == 3
    assert sum(entry["command"] == "remove" for entry in outboxd.json("history", "--json")) == 3


def test_tables_make_their_events_where_their_rows_are(shop, outboxd, receiver):
    citus, db, (first, second) = shop.citus, shop.db, shop.citus.workers
    db.psql("CREATE TABLE plans (id int PRIMARY KEY); SELECT create_reference_table('plans');"
            "INSERT INTO plans VALUES (1);"
            "INSERT INTO orders SELECT n, n, 1, 'secret' FROM generate_series(1, 30) n")
    shop.send(first, 2), shop.send(second, 3)

    shop.configure(citus=False)
    assert "set database.citus: true" in outboxd.run("migrate").stderr
    assert "set database.citus: true" in outboxd.run("adopt", "messages", status=2).stderr
    shop.configure(url=first.url)
    assert "must name the coordinator" in outboxd.run("migrate", status=1).stderr
    shop.configure()
    assert len(outboxd.json("migrate", "--json")["nodes"]) == 3
    shop.configure(citus=False)
    assert "which this file does not cover" in outboxd.run("status").stdout
    shop.configure()

    assert outboxd.json("adopt", "messages", "--backfill", "--json")["backfilled"] == 5
    assert outboxd.json("adopt", "messages", "--backfill", "--json")["backfilled"] == 0
    assert [events_on(node) for node in (db, first, second)] == [0, 2, 3]
    assert outboxd.json("capture", "orders", "--exclude", "card", "--snapshot",
                        "--json")["snapshot"] == 30
    assert outboxd.json("capture", "plans", "--snapshot", "--json")["snapshot"] == 1
    db.execute("INSERT INTO plans VALUES (2)")
    first.execute("INSERT INTO plans VALUES (3)")
    db.execute("UPDATE orders SET total = 2")
    db.execute("TRUNCATE orders")
    assert events_on(db) == 4

    # The coordinator keeps its connections to the workers, and they their plans.
    cursor = db.connect(autocommit=True).cursor()
    insert = f"INSERT INTO messages (shop) VALUES ({citus.key_on('messages', first)})"
    cursor.execute(insert)
    db.execute("ALTER TABLE messages ALTER action TYPE varchar(50)")
    cursor.execute(insert)
    db.execute("ALTER TABLE messages RENAME TO renamed")
    cursor.execute(insert.replace("messages", "renamed"))
    db.execute("ALTER TABLE renamed RENAME TO messages")
    outboxd.run("adopt", "messages", "--set", "action='remapped'")
    cursor.execute(insert)

    for command, table in (("capture", "orders"), ("capture", "plans"), ("adopt", "messages")):
        outboxd.run(command, table, "--undo")
    db.psql("INSERT INTO orders VALUES (1, 1); INSERT INTO plans VALUES (4);"
            "INSERT INTO messages (shop) VALUES (1)")
    outboxd.drain()
    assert Counter(event["action"] for event in receiver.events()) == {
        "sent": 8, "remapped": 1, "orders.inserted": 30, "orders.updated": 30,
        "orders.truncated": 1, "plans.inserted": 3}
    assert "secret" not in json.dumps(receiver.events())

    db.psql("SET citus.shard_replication_factor = 2; CREATE TABLE twice (id int PRIMARY KEY);"
            "SELECT create_distributed_table('twice', 'id')")
    assert "several copies" in outboxd.run("capture", "twice", status=2).stderr


def test_a_transaction_on_one_node_notifies_and_one_on_several_commits(shop, outboxd, receiver):
    citus, (first, second) = shop.citus, shop.citus.workers
    shop.configure(poll_interval="1h")
    shop.adopt()
    relay = shop.start()
    for worker in citus.workers:
        shop.admin.wait_for_metric(f'outboxd_notifications_up{{node="{name_of(worker)}"}}', 1)
    for worker in (first, second, first):
        shop.send(worker)
        shop.assert_each_message_arrived_once()
    relay.stop()

    # Whichever node leads the transaction, the others must be able to prepare theirs.
    for leader in (shop.db, first):
        leader.psql(f"""
            BEGIN;
            INSERT INTO outbox.events (action, payload) VALUES ('direct', '{{}}');
            INSERT INTO messages (shop)
            VALUES ({citus.key_on('messages', first)}), ({citus.key_on('messages', second)});
            COMMIT""")
    assert outboxd.drain()["delivered"] == 6


def test_a_tenants_schema_moves_and_citus_takes_over_a_local_table(shop, outboxd, receiver):
    db = shop.db
    db.psql("""
        CREATE SCHEMA acme;
        CREATE TABLE acme.notes (id int PRIMARY KEY);
        SELECT citus_schema_distribute('acme');
        CREATE TABLE plans (id int PRIMARY KEY);
        SELECT create_reference_table('plans');
        CREATE TABLE jobs (plan int, action text, payload jsonb);
        CREATE TABLE users (id int PRIMARY KEY, plan int)""")
    outboxd.run("migrate")
    for command, table in (("capture", "acme.notes"), ("adopt", "jobs"), ("capture", "users")):
        outboxd.run(command, table)

    db.execute("INSERT INTO acme.notes VALUES (1)")
    other = next(worker for worker in shop.citus.workers if not events_on(worker))
    db.execute("SELECT citus_schema_move('acme', '127.0.0.1', %s, 'force_logical')",
               other.cluster.port, user="postgres")
    db.execute("INSERT INTO acme.notes VALUES (2)")
    assert [events_on(worker) for worker in shop.citus.workers] == [1, 1]

    # A foreign key to a reference table makes Citus turn a local table into a shard.
    for table in ("jobs", "users"):
        db.psql(f"ALTER TABLE {table} ADD FOREIGN KEY (plan) REFERENCES plans")
    for number, node in enumerate((db, other)):
        node.psql(f"INSERT INTO jobs VALUES (NULL, 'queued', '{{}}');"
                  f"INSERT INTO users VALUES ({number})")
    outboxd.drain()
    assert Counter(event["action"] for event in receiver.events()) == {
        "acme.notes.inserted": 2, "queued": 2, "users.inserted": 2}
    assert [w["kind"] for w in outboxd.json("status", "--json")["warnings"]] == ["no_relay"]


def test_the_documented_roles_are_enough(shop, outboxd, receiver):
    page = (ROOT / "docs/operations.md").read_text()

    def grants(heading):
        return blocks(page[page.index(f"### {heading}\n"):], "sql")[0]

    citus, db = shop.citus, shop.db
    db.psql(grants("The owner") + "GRANT TRIGGER ON messages, orders TO outbox_owner",
            "postgres")
    shop.configure(url=db.url.replace("app@", ""))
    owner = {"PGUSER": "outbox_owner"}
    outboxd.run("migrate", env=owner)
    db.psql(grants("The relay") + grants("The viewer"), "outbox_owner")
    outboxd.run("migrate", env=owner)
    for _ in range(2):
        outboxd.run("adopt", "messages", env=owner)
        outboxd.run("capture", "orders", env=owner)

    outboxd.env["PGUSER"] = "outboxd"
    relay = shop.start()
    citus.call("citus_add_node", citus.spare)
    relay.wait_for_log(f"node {name_of(citus.spare)}: .*outboxd migrate")
    outboxd.run("migrate", env=owner)
    citus.move("messages", 1, citus.spare)
    for node in (citus.spare, citus.workers[1]):
        shop.send(node)
    shop.assert_each_message_arrived_once()
    assert len(outboxd.json("status", "--json", env={"PGUSER": "viewer"})["nodes"]) == 4

    citus.call("citus_drain_node", citus.spare, "block_writes")
    db.execute("CALL citus_cleanup_orphaned_resources()", user="postgres")
    citus.call("citus_remove_node", citus.spare)
    relay.wait_for_log(f"node {name_of(citus.spare)}: no longer serving")
    assert "permission denied" not in relay.log()

    # Or the relay's role could have the owner's password sent to a host of its choice.
    with pytest.raises(psycopg2.errors.InsufficientPrivilege):
        db.execute("INSERT INTO outbox.nodes VALUES (99, '127.0.0.1', 1)", user="outboxd")
    with pytest.raises(psycopg2.errors.InsufficientPrivilege):
        db.execute("SELECT outbox.forget_node('127.0.0.1:1')", user="viewer")


def test_a_new_node_gets_the_coordinators_streams_whoever_makes_its_outbox(shop, outboxd, receiver):
    citus, spare = shop.citus, shop.citus.spare
    stream = {"url": receiver.url}
    shop.configure({"audit": stream, "gone": stream,
                    "elsewhere": {**stream, "filter": {"allow": ["sent"]}}})
    shop.adopt()
    shop.configure({"audit": stream, "gone": stream})
    relay = shop.start()
    shop.configure({"audit": stream})
    outboxd.run("remove", "gone")
    outboxd.run("pause", "elsewhere")

    # The relay's file lacks the stream of another relay, and still has one that was removed.
    citus.call("citus_add_node", spare)
    relay.wait_for_log(f"node {name_of(spare)}: serving")
    citus.move("messages", 1, spare)
    shop.send(spare)
    spare.emit(1)
    assert spare.query("SELECT stream, paused, pending FROM outbox.stream_health "
                       "WHERE stream <> 'audit'") == [("elsewhere", True, 1)]


def test_a_superuser_makes_a_new_nodes_outbox_for_its_owner(shop, outboxd, receiver):
    citus, spare = shop.citus, shop.citus.spare
    shop.adopt()
    citus.call("citus_add_node", spare)
    shop.configure(url=shop.db.url.replace("app@", "postgres@"))
    outboxd.run("migrate")
    shop.configure()
    citus.move("messages", 1, spare)
    shop.send(spare)
    assert outboxd.drain()["delivered"] == 1


def test_a_job_fails_if_its_time_ends_before_a_node_answers(shop, outboxd):
    hung = shop.citus.workers[0]
    shop.adopt()
    with frozen(hung):
        job = outboxd.run("run", "--max-seconds", "3", status=1, env={"PGCONNECT_TIMEOUT": "0"})
    assert f"node {name_of(hung)} could not be served" in job.stderr


def test_a_node_that_joins_and_hangs_leaves_the_relay_ready(shop, outboxd):
    spare = shop.citus.spare
    shop.adopt()
    outboxd.env["PGCONNECT_TIMEOUT"] = "0"
    shop.start()
    with frozen(spare):
        shop.db.execute("SELECT citus_add_inactive_node('127.0.0.1', %s)", spare.cluster.port,
                        user="postgres")
        shop.admin.wait_for_metric(f'outboxd_database_up{{node="{name_of(spare)}"}}', 0)
        assert shop.admin.text("/readyz").startswith("ready")


def test_a_trigger_from_before_a_change_of_distribution_is_reported_and_repaired(shop, outboxd):
    db, nodes = shop.db, [shop.db, *shop.citus.workers]
    tables = {"jobs": "adopt", "plans": "capture"}
    outboxd.run("migrate")
    for table, command in tables.items():
        db.execute(f"CREATE TABLE {table} (n int PRIMARY KEY, action text DEFAULT 'a', "
                   "payload jsonb DEFAULT '{}')")
        outboxd.run(command, table)

    def outdated():
        return {warning["subject"] for warning in outboxd.json("status", "--json")["warnings"]
                if warning["kind"] == "trigger_outdated"}

    for n, change in enumerate((
            "SELECT create_reference_table('{0}')",
            "SELECT undistribute_table('{0}'); SELECT create_distributed_table('{0}', 'n')")):
        for table in tables:
            db.psql("SET citus.enable_unsafe_triggers = on;" + change.format(table))
        assert outdated() == {"public.jobs", "public.plans"}
        for table, command in tables.items():
            outboxd.run(command, table)
            db.execute(f"INSERT INTO {table} VALUES (%s)", n)
        assert outdated() == set()
        assert sum(map(events_on, nodes)) == 2 * (n + 1)
