"""A healthy stream's latency while three others are in trouble."""
from ..contenders import Outboxd
from ..receiver import Failure, hanging, refusing
from ..results import Result, Target
from ..trials import LATENCY_RATE, WARM_UP, latency
from .distant import DELAY_MS
from .latency import trial as alone


def among_troubled(lab, count):
    """The stream that is behind has a distant destination, and catches up as fast as it can."""
    backlog, outboxd = lab.size(1_000_000), Outboxd({}, {}, {}, {})
    serials = range(backlog, backlog + WARM_UP + count)
    with lab.backlog(Outboxd(), backlog) as db, hanging() as hangs, refusing() as refuses, \
            lab.receiver(serials.stop, DELAY_MS) as behind, lab.receiver(serials.stop) as healthy:
        outboxd.install(lab, db)
        with outboxd.start(lab, db, [behind.url, hangs, refuses, healthy.url]) as relay:
            figures = latency(db, outboxd, relay, healthy, serials)
            if not 0 < behind.count < backlog:
                raise Failure(f"the stream that should be catching up has sent {behind.count} "
                              f"of {backlog} events; try a larger scale")
    return figures


def measure(lab):
    count, troubled = lab.seconds(6) * LATENCY_RATE, "outboxd, beside the three"
    runs = lab.interleave({
        "outboxd, alone": lambda: alone(lab, Outboxd(), count),
        troubled: lambda: among_troubled(lab, count),
    })
    return Result(
        f"Latency beside a stream that hangs, one refused and one {lab.size(1_000_000):,} behind",
        runs, [Target(figure, troubled, "≤", 2, "outboxd, alone") for figure in ("p50", "p99")])
