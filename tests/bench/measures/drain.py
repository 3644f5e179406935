"""How fast a backlog drains, and what that costs."""
from .. import events, floor
from ..contenders import GraphileWorker, Outboxd, PgBoss
from ..results import Result, Target
from ..trials import drain, tuned_loop


def measure(lab):
    count = lab.size(500_000)
    jobs = max(50_000, count // 10)  # of fewer, a job queue fetches too much during its warm-up
    runs = lab.interleave({
        "outboxd": lambda: drain(lab, Outboxd(), count),
        "outboxd, inserted singly": lambda: drain(lab, Outboxd(), count, events.fill_singly),
        "floor": lambda: floor.drain(lab, count),
        "loop": lambda: drain(lab, tuned_loop(lab), count),
        "graphile-worker": lambda: drain(lab, GraphileWorker(), jobs),
        "pg-boss": lambda: drain(lab, PgBoss(), jobs),
    })
    return Result(f"A backlog of {count:,} events ({jobs:,} for the job queues)", runs, [
        Target("rate", "outboxd", "≥", 3.5, "loop"),
        Target("rate", "outboxd, inserted singly", base="loop"),
        Target("rate", "outboxd", base="graphile-worker"),
        Target("rate", "outboxd", base="pg-boss"),
        Target("rate", "outboxd", "≥", 0.8, "floor"),
        Target("relay_cpu", "outboxd", "≤", 0.2, "loop"),
        Target("memory", "outboxd", "<", 32),
    ])
