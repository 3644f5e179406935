"""Named prepared statements, which the relay uses only where the connection keeps them."""

import re

import pytest


@pytest.fixture
def named_claims(db):
    """A function that counts the claims that the server has run by a name during this test."""
    db.execute(f"ALTER DATABASE {db.name} SET log_statement = 'all'", user="postgres")
    before = len(db.cluster.log())
    return lambda: len(re.findall(r"execute outboxd_\w+: .*\.claim\(", db.cluster.log()[before:]))


def deliver(rig, rounds=5):
    for _ in range(rounds):
        rig.wait_for(rig.db.emit())
    rig.wait_until_settled()


@pytest.mark.parametrize("isolation", ["read committed", "serializable"])
def test_a_direct_connection_uses_names(rig, db, named_claims, isolation):
    db.execute(f"ALTER DATABASE {db.name} SET default_transaction_isolation = '{isolation}'")
    rig.migrate()
    relay = rig.outboxd.start()
    deliver(rig)
    assert named_claims() >= 5
    assert "cannot" not in relay.log()


def test_through_pgbouncer_nothing_is_named(rig, db, named_claims, pgbouncer):
    rig.migrate(database={"url": db.url_for(port=pgbouncer.port), "notify": False})
    relay = rig.outboxd.start()
    deliver(rig)
    assert named_claims() == 0
    assert "cannot" not in relay.log()


def test_a_connection_that_loses_its_names_does_without(rig, db, receiver):
    """As behind a pooler that passes on the server's process id, and resets the session."""
    rig.migrate()
    db.execute("CREATE FUNCTION reset() RETURNS trigger LANGUAGE plpgsql "
               "AS $$ BEGIN EXECUTE 'DEALLOCATE ALL'; RETURN NULL; END $$;"
               "CREATE TRIGGER reset AFTER INSERT ON outbox.receipts EXECUTE FUNCTION reset()")
    relay = rig.outboxd.start()
    deliver(rig, rounds=20)
    assert "SQLSTATE 26000" in relay.log()
    assert len(receiver.ids()) == 20


def test_names_are_prepared_again_when_a_migration_changes_their_rows(rig, db, named_claims):
    rig.migrate()
    relay = rig.start_idle()
    rig.outboxd.run("migrate")
    deliver(rig)
    assert "cannot" not in relay.log()

    # What a later schema's script may do: one more column, and the routines defined anew.
    view = db.scalar("SELECT pg_get_viewdef('outbox.event_rows')")
    db.psql(f"BEGIN; CREATE OR REPLACE VIEW outbox.event_rows AS "
            f"{view.replace('FROM', ', 1 AS added FROM')} "
            "ALTER FUNCTION outbox.read_lease COST 101; COMMIT")
    deliver(rig)
    claims = named_claims()
    deliver(rig)
    assert named_claims() >= claims + 5
    assert len(rig.receiver.ids()) == 15
