"""The measures, in the order in which they run. Each has `measure(lab)`, which returns a Result."""
from . import (distant, drain, formats, idle, isolation, latency, life, million, ordered, producers,
               scheduled, webhook)

MEASURES = {module.__name__.rpartition(".")[2]: module.measure for module in (
    drain, webhook, latency, producers, million, distant, life, idle, formats, ordered, scheduled,
    isolation)}
