"""The floor: outboxd's own statements run by pgbench, with no relay and no HTTP."""
import math

from harness import ROOT

from .contenders import Outboxd
from .events import sql
from .pgbench import pgbench
from .receiver import Failure

BATCH = 1472  # a relay claims 1,500 at a time; here no batch may begin inside a bundle
ANNOUNCE_RELAY = """SELECT outbox.heartbeat(
    1, 1, 3600000, 0, '{}', 'pgbench', 0, '', '{}', '{}', '{}', NULL, outbox.schema_version())"""
DELIVERED = "SELECT count(*) FROM outbox.receipts, outbox.members(seqs)"


def script():
    """With the relay's own statement to read a lease."""
    read = (ROOT / "src/store/sql/relay/read_plain.sql").read_text()
    for name, value in (("@schema@", "outbox"), ("$1", "1"), ("$2", ":lease"), ("$3", "524288"),
                        ("$4", str(BATCH))):
        read = read.replace(name, value)
    return sql("floor").replace("@read@", read)


def trial(lab, count, clients):
    with lab.backlog(Outboxd(), count) as db:
        db.execute(ANNOUNCE_RELAY)
        with lab.database_cost(count) as cost:
            batches, rate = pgbench(
                db, script(), f"--client={clients}", f"--jobs={clients}",
                f"--transactions={math.ceil((count + 1) / BATCH / clients)}",
                "--define=turn=0", f"--define=clients={clients}", f"--define=batch={BATCH}",
                f"--define=events={count}")
        if (delivered := db.scalar(DELIVERED)) != count:
            raise Failure(f"the floor delivered {delivered} events, not {count}")
    return {"rate": count / (batches / rate), **cost}


def drain(lab, count):
    """With the number of connections that is fastest on this machine."""
    return trial(lab, count, lab.fastest(
        "floor connections", (1, 2, 3, 4), lambda clients: trial(lab, count, clients)))
