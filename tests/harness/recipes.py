"""Runs the recipes of docs/recipes.md, for a mock or a real server."""

import re
import textwrap
from typing import Callable, Iterable

from .checkout import ROOT
from .database import Database
from .manual import blocks
from .outboxd import Outboxd
from .samples import FULL, HOSTILE_TEXTS, emit_hostile, exact


def block_with(language: str, text: str, page: str = "recipes.md") -> str:
    manual = (ROOT / "docs" / page).read_text()
    (block,) = [block for block in blocks(manual, language) if text in block]
    return block


def set_up(outboxd: Outboxd, recipe: str, server: str, **variables: str) -> None:
    """Configures and migrates, with `server` in place of the origin of every URL to be called."""
    recipe = re.sub(r"(?<=url: )https://[^/]+", server, recipe)
    outboxd.env.update(variables)
    outboxd.configure(f"database: {{url: '{outboxd.database_url}'}}\nstreams:\n"
                      + textwrap.indent(recipe, "  "))
    outboxd.migrate()


def assert_clickhouse_has_every_event(outboxd: Outboxd, db: Database, server: str,
                                      read_rows: Callable[[], Iterable[dict]]) -> None:
    """The server has the page's table, and the user `outboxd` with the password `pw`."""
    set_up(outboxd, block_with("yaml", "clickhouse:"), server, CLICKHOUSE_PASSWORD="pw")
    db.emit(2000)
    db.emit(**FULL, tenant="acme")
    hostile = emit_hostile(db)
    db.emit(id="half a pair", payload='"\\ud800"')
    assert outboxd.drain("--max-seconds", 20)["failed"] == 0

    rows = {row["id"]: row for row in read_rows()}
    assert sorted(rows) == sorted(db.column("SELECT id FROM outbox.events"))
    assert rows["e-1"] == {
        "id": "e-1", "action": "user.login", "occurred_at": FULL["occurred_at"], "tenant": "acme",
        "actor_id": "7", "message": "Zoë signed in", "payload": '{"n":1.10} '}
    assert [rows[text]["message"] for text in HOSTILE_TEXTS] == HOSTILE_TEXTS
    for event in hostile:
        if event["payload"][0] in "{[":
            assert exact(rows[event["id"]]["payload"]) == exact(event["payload"])
