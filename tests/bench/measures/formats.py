"""The relay's CPU for each format, with redaction on."""
from functools import partial

from ..contenders import Outboxd
from ..results import Result, Target
from ..trials import drain

REDACTION = {
    "redact": {"payload.card.number": "mask", "payload.customer.email": "hash",
               "payload.**.token": "drop"},
    "redact_key": "a key for the benchmark",
}
# Each format's own settings. Those that can batch are told to.
FORMATS = {
    "ndjson": {},
    "json": {},
    "cloudevents": {"cloudevents": {"batch": True}},
    "splunk_hec": {"auth": {"type": "splunk", "token": "benchmark"}},
    "elasticsearch": {"elasticsearch": {"index": "logs-audit-default"}},
    "gelf": {"gelf": {"bulk": True}},
    "cef": {},
    "leef": {},
    "ocsf": {},
    "otlp": {},
    "webhook": {},
}


def measure(lab):
    def trial(name, settings):
        count = lab.size(10_000 if name == "webhook" else 100_000)
        return drain(lab, Outboxd({"format": name, **settings}), count)

    plain, plain_webhook = "outboxd, plain ndjson", "outboxd, plain webhook"
    redacted = {f"outboxd, {name}": partial(trial, name, {**settings, **REDACTION})
                for name, settings in FORMATS.items()}
    runs = lab.interleave({plain: partial(trial, "ndjson", {}), **redacted,
                           plain_webhook: partial(trial, "webhook", {})})
    return Result("Formats, with three redaction rules unless plain", runs, [
        *(Target("relay_cpu", name, "≤", 2, plain) for name in redacted),
        Target("relay_cpu", "outboxd, webhook", "≤", 2, plain_webhook),
    ])
