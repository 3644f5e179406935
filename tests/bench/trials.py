"""The runs that several measures share. Each returns figures, or fails if a count is wrong."""
import time
from contextlib import nullcontext
from statistics import quantiles

from . import events
from .contenders import Loop
from .receiver import Failure

LATENCY_RATE = 100
WARM_UP = 100  # events that open connections and warm Node's compiler, and are not timed


def drain(lab, contender, count, fill=events.fill, before=None, server=None, **receiving):
    """From a relay's start, or its warm-up's end, until the last event of a backlog arrives.

    `before` is called with the database first. `receiving` goes to Lab.receiver, unless an
    outputs.Server takes the receiver's place.
    """
    with (lab.backlog(contender, count, fill) as db,
          nullcontext(server) if server else lab.receiver(count, **receiving) as receiver):
        if before:
            before(db)
        with lab.database_cost(count) as cost, contender.start(lab, db, [receiver.url]) as relay:
            timed, since, cpu = count, relay.started_at, 0
            if contender.warm_up:
                receiver.wait_for(count * contender.warm_up, relay, or_more=True)
                timed, since, cpu = count - receiver.count, time.monotonic(), relay.cpu_seconds()
                if timed == 0:
                    raise Failure("the backlog was gone after the warm-up; try a larger scale")
            receiver.wait_for(count, relay)
            cpu, memory = relay.cpu_seconds() - cpu, relay.memory_mb()
        return {"rate": timed / (receiver.last_arrival() - since), "relay_cpu": cpu / timed * 1e6,
                "memory": memory, **cost}


def tuned_loop(lab, streams=1):
    """The loop, with the number of loops that drains a backlog fastest on this machine."""
    loops = lab.options.loops or lab.fastest(
        "loops", (1, 2, 3, 4, 8), lambda n: drain(lab, Loop(loops=n), lab.size(200_000)))
    return Loop(streams, loops=loops)


def latency(db, contender, relay, receiver, serials, rate=LATENCY_RATE):
    """From sending COMMIT to arrival, for a range of events, of which WARM_UP are not timed."""
    events.commit_paced(db, contender.insert, serials[:WARM_UP], LATENCY_RATE)
    receiver.wait_for(WARM_UP, relay)
    committed_at = events.commit_paced(db, contender.insert, serials[WARM_UP:], rate)
    receiver.wait_for(len(serials), relay)
    return delays(receiver, committed_at)


def delays(receiver, committed_at):
    percentiles = quantiles(
        [(receiver.arrival(serial) - at) * 1e3 for serial, at in committed_at.items()],
        n=100, method="inclusive")
    return {"p50": percentiles[49], "p99": percentiles[98]}
