"""An event whose transaction commits after later events were sent is delivered all the same.

The rig's lease is an hour, so no periodic rescan can come to the rescue.
"""

import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.rig import insert


def overtake(rig):
    """Sees later events through, so that the relay has moved past whatever is still open."""
    for _ in range(3):
        rig.wait_for(rig.db.emit(2))


@pytest.mark.parametrize("ordered", [False, True])
def test_commits_in_the_reverse_order_of_their_inserts(rig, db, receiver, ordered):
    rig.migrate(ordered=ordered)
    rig.start_idle()
    transactions = [db.connect() for _ in range(3)]
    for number, transaction in enumerate(transactions):
        insert(transaction, f"late {number}", aggregate_id="a")
        overtake(rig)
    for number, transaction in reversed(list(enumerate(transactions))):
        transaction.commit()
        rig.wait_for([f"late {number}"])
    assert len(receiver.ids()) == len(set(receiver.ids()))


def test_a_younger_transaction_that_no_snapshot_lists(own_rig):
    """The open transaction has the highest id, so it is past xmax and not among the xip."""
    rig = own_rig
    rig.migrate()
    rig.start_idle()
    for turn in range(5):
        older, younger = rig.db.connect(), rig.db.connect()
        older.cursor().execute("SELECT pg_current_xact_id()")
        late = insert(younger, f"late {turn}")
        early = insert(older, f"early {turn}")
        older.commit()
        rig.wait_for([early])
        rig.wait_until_settled()
        younger.commit()
        rig.wait_for([late])


def test_a_transaction_older_than_the_relay(rig, db):
    rig.migrate()
    transaction = db.connect()
    transaction.cursor().execute("SAVEPOINT s")
    insert(transaction, "late")
    transaction.cursor().execute("RELEASE s")
    rig.outboxd.start()
    overtake(rig)
    transaction.commit()
    rig.wait_for(["late"])


def test_a_transaction_that_inserts_early_and_late(rig, db):
    rig.migrate()
    rig.start_idle()
    bystander, transaction = db.connect(), db.connect()
    insert(bystander, "never committed")
    for name in ("first", "second"):
        insert(transaction, name)
        overtake(rig)
    transaction.commit()
    rig.wait_for(["first", "second"])


def test_a_commit_during_a_pause(rig, db):
    rig.migrate()
    rig.start_idle()
    transaction = db.connect()
    insert(transaction, "late")
    overtake(rig)
    rig.outboxd.run("pause", "audit")
    transaction.commit()
    rig.assert_no_requests(0.2)
    rig.outboxd.run("resume", "audit")
    rig.wait_for(["late"])


def test_a_late_commit_of_more_than_a_batch(rig, db):
    rig.migrate(batch={"max_records": 10})
    rig.start_idle()
    transaction = db.connect()
    late = [insert(transaction, f"late {n}") for n in range(95)]
    overtake(rig)
    transaction.commit()
    rig.wait_for(late)


def test_until_empty_does_not_stop_short_of_a_late_commit(rig, db, receiver):
    rig.migrate()
    transaction = db.connect()
    insert(transaction, "late")
    db.emit()
    gate = rig.hold()
    relay = rig.outboxd.start("--until-empty")
    receiver.wait_for_requests(1)
    transaction.commit()
    gate.open()
    assert relay.wait()["delivered"] == 2


def test_many_producers_and_relays(rig, db, receiver):
    rig.migrate(batch={"max_records": 7})
    for _ in range(3):
        rig.outboxd.start()

    def produce(seed):
        choose, connection, committed = random.Random(seed), db.connect(), []
        for turn in range(80):
            if choose.random() < 0.5:
                connection.cursor().execute("SELECT pg_current_xact_id(), pg_sleep(0.002)")
            id = insert(connection, f"{seed}-{turn}")
            time.sleep(choose.choice([0, 0, 0, 0.002, 0.01, 0.08]))
            if choose.random() < 0.1:
                connection.rollback()
            else:
                connection.commit()
                committed.append(id)
        return committed

    with ThreadPoolExecutor(8) as pool:
        ids = sum(pool.map(produce, range(8)), [])
    rig.wait_until_settled()
    assert sorted(receiver.ids()) == sorted(ids)
