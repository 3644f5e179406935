"""Endpoints as an application stores them, and a file whose types may reach the test's receiver."""

import json
from typing import Any, Optional

from .database import Database
from .rig import NEVER, QUICK_RETRY, Rig

TYPES = {
    "webhook": {"format": "webhook", "auth": {"type": "standard_webhooks"},
                "filter": {"deny": ["internal.*"]}},
    "bearer": {"format": "ndjson", "auth": {"type": "bearer"}},
}

_JSON_COLUMNS = ("match", "secret_headers", "headers", "settings")


def _values(columns: dict[str, object]) -> list[object]:
    return [json.dumps(value) if name in _JSON_COLUMNS and value is not None else value
            for name, value in columns.items()]


class Endpoints:
    """`ep:NAME` posts to the receiver's /NAME, so rig.accepted(NAME) is what it got."""

    def __init__(self, rig: Rig) -> None:
        self.rig = rig
        self.db: Database = rig.db

    def configure(self, types: Optional[dict[str, dict]] = None,
                  streams: Optional[dict[str, dict]] = None, section: Optional[dict] = None,
                  **sections: Any) -> None:
        """Writes the file, with short waits. `section` has further keys of `endpoints`."""
        if streams:
            sections["streams"] = {name: {"url": f"{self.rig.receiver.url}/{name}", **stream}
                                   for name, stream in streams.items()}
        self.rig.outboxd.configure({
            "database": {"url": self.db.url, "poll_interval": "50ms", "lease": NEVER},
            "defaults": {"retry": QUICK_RETRY, "circuit_breaker": {"cooldown": "50ms"}},
            "endpoints": {"allow_networks": ["127.0.0.1"], **(section or {}),
                          "types": {name: {"schemes": ["https", "http"], **keys}
                                    for name, keys in (types or TYPES).items()}},
            **sections})

    def migrate(self, *arguments: Any, **keys: Any) -> None:
        self.configure(*arguments, **keys)
        self.rig.outboxd.migrate()

    def add(self, name: str, tenant: str = "acme", **columns: object) -> str:
        """Commits an endpoint, and returns its id."""
        columns = {"id": f"ep:{name}", "tenant": tenant, "type": "webhook",
                   "url": f"{self.rig.receiver.url}/{name}", **columns}
        return self.db.scalar(
            f"INSERT INTO outbox.endpoints ({', '.join(columns)}) VALUES %s RETURNING id",
            tuple(_values(columns)))

    def change(self, name: str, **columns: object) -> None:
        assignments = ", ".join(f"{column} = %s" for column in columns)
        self.db.scalar(f"UPDATE outbox.endpoints SET {assignments} WHERE id = %s RETURNING id",
                       *_values(columns), f"ep:{name}")

    def delete(self, name: str) -> None:
        self.db.scalar("DELETE FROM outbox.endpoints WHERE id = %s RETURNING id", f"ep:{name}")

    def row(self, name: str) -> dict[str, Any]:
        return self.db.scalar("SELECT to_jsonb(e) FROM outbox.endpoints e WHERE id = %s",
                              f"ep:{name}")

    def health(self, name: str) -> dict[str, Any]:
        return self.db.scalar("SELECT to_jsonb(h) FROM outbox.endpoint_health h "
                              "WHERE endpoint = %s", f"ep:{name}")

    def pending(self, name: str) -> set[str]:
        return set(self.db.column("SELECT event_id FROM outbox.deliveries "
                                  "WHERE stream = %s AND state = 'pending'", f"ep:{name}"))

    def call(self, function: str, *arguments: object) -> Any:
        """Commits outbox.FUNCTION(ARGUMENTS), and returns its result."""
        return self.db.scalar(f"SELECT outbox.{function}({', '.join(['%s'] * len(arguments))})",
                              *arguments)
