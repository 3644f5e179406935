"""What the outbox costs the application: many connections commit one event each."""
from .. import events
from ..contenders import BareTable, Outboxd
from ..pgbench import pgbench
from ..results import Result, Target
from ..trials import tuned_loop

PRODUCERS = 32
MOST_EVENTS = 100_000_000  # the ledger's pages exist only once they are written


def produce(lab, db, contender, seconds=8):
    """Commits events with serial numbers from PRODUCERS up."""
    script = (f"\\set turn :turn + 1\n\\set serial :turn * {PRODUCERS} + :client_id\n"
              + contender.insert(f"VALUES ({events.row('(:serial)::bigint')})"))
    return pgbench(db, script, f"--client={PRODUCERS}", "--jobs=2", "--define=turn=0",
                   f"--time={lab.seconds(seconds)}")


def relayed(lab, contender):
    with lab.empty(contender) as db, lab.receiver(MOST_EVENTS) as receiver, \
            contender.start(lab, db, [receiver.url]) as relay:
        events.commit(db, contender.insert, range(1))
        receiver.wait_for(1, relay)
        committed, rate = produce(lab, db, contender)
        receiver.wait_for(1 + committed, relay)
    return {"commits": rate}


def bare(lab):
    with lab.empty(BareTable()) as db:
        return {"commits": produce(lab, db, BareTable())[1]}


def measure(lab):
    runs = lab.interleave({
        "outboxd": lambda: relayed(lab, Outboxd()),
        "loop": lambda: relayed(lab, tuned_loop(lab)),
        "bare": lambda: bare(lab),
    })
    return Result(f"{PRODUCERS} producers committing one event each, relay running", runs, [
        Target("commits", "outboxd", "≥", 1.5, "loop"),
        Target("commits", "outboxd", "≥", 0.6, "bare"),
    ])
