"""The measures, in the order in which they run. Each has `measure(lab)`, which returns a Result."""
from importlib import import_module

NAMES = """
    drain webhook webhook_tls latency producers standby
    million distant life steady idle formats shaping
    syslog archive s3 kafka nats
    ordered grouped scheduled attempts_read attempts_write capture
    isolation failing far_database
    idle_memory budget reloads upgrade
    endpoints_idle endpoints_producers endpoints_backlog endpoints_flow
    endpoints_fairness endpoints_first
""".split()

MEASURES = {name: import_module(f"{__name__}.{name}").measure for name in NAMES}
