"""From commit to arrival, in light traffic."""
from ..contenders import Outboxd
from ..results import Result, Target
from ..trials import LATENCY_RATE, WARM_UP, latency, tuned_loop


def trial(lab, contender, count):
    serials = range(WARM_UP + count)
    with lab.empty(contender) as db, lab.receiver(serials.stop) as receiver, \
            contender.start(lab, db, [receiver.url]) as relay:
        return latency(db, contender, relay, receiver, serials)


def measure(lab):
    count = lab.seconds(8) * LATENCY_RATE
    runs = lab.interleave({
        "outboxd": lambda: trial(lab, Outboxd(), count),
        "loop": lambda: trial(lab, tuned_loop(lab), count),
    })
    return Result(f"Commit to arrival at {LATENCY_RATE} events/s, {count:,} events", runs,
                  [Target(figure, "outboxd", "≤", 1, "loop") for figure in ("p50", "p99")])
