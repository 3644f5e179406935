"""The events, and the ways in which they are committed: the same for every contender."""
import random
import time
from pathlib import Path

AGGREGATES = 1000
COLUMNS = "action, aggregate_id, payload"
SERIAL_OF_PAYLOAD = "substr(payload::text, 16, 10)::bigint"  # the digits after "#ord-"


def sql(name):
    return (Path(__file__).parent / "sql" / f"{name}.sql").read_text()


def row(serial, aggregate=None, action="order.paid"):
    """The values of COLUMNS, for an SQL expression that gives the serial number."""
    aggregate = aggregate or f"'customer-' || mod({serial}, {AGGREGATES})"
    return f"'{action}', {aggregate}, sample_payload({serial})"


def rows(serials, aggregate=None, action="order.paid"):
    """A query for the events of a range of serial numbers."""
    return (f"SELECT {row('serial', aggregate, action)} "
            f"FROM generate_series({serials.start}, {serials.stop - 1}) serial")


def commit(db, insert, serials, together=1000, aggregate=None, action="order.paid"):
    """Commits a range of events, so many `together`. `insert` makes a statement of a query."""
    with db.connect(autocommit=True).cursor() as cursor:
        for at in range(0, len(serials), together):
            cursor.execute(insert(rows(serials[at:at + together], aggregate, action)))
        cursor.connection.close()


def fill(lab, contender, db, count):
    commit(db, contender.insert, range(count))


def fill_singly(lab, contender, db, count):
    """As `fill`, with a statement for each event."""
    for first in range(0, count, 1000):
        db.execute(f"DO $$ BEGIN FOR serial IN {first} .. {min(first + 1000, count) - 1} LOOP "
                   f"{contender.insert('VALUES (' + row('serial') + ')')}; END LOOP; END $$")


def commit_paced(db, insert, serials, rate):
    """Commits events one by one, and returns the moment at which each COMMIT was sent.

    The gaps are random, so that no relay's timer can fall in step with them.
    """
    gaps, committed_at = random.Random(1), {}
    with db.connect().cursor() as cursor:
        due = time.monotonic()
        for serial in serials:
            due += gaps.expovariate(rate)
            time.sleep(max(0, due - time.monotonic()))
            cursor.execute(insert(f"VALUES ({row(serial)})"))
            committed_at[serial] = time.monotonic()
            cursor.connection.commit()
    return committed_at


def hold_snapshot(db):
    """Keeps vacuum from removing anything, until the returned connection is closed."""
    connection = db.connect()
    connection.set_session(isolation_level="REPEATABLE READ")
    connection.cursor().execute("SELECT 1")
    return connection
