"""The recipe of docs/recipes.md against Debian's ClickHouse."""

import http.client
import json
import shutil
import socket
from contextlib import closing

import pytest

from harness import free_port
from harness.daemon import Daemon
from harness.recipes import assert_clickhouse_has_every_event, block_with, set_up
from harness.samples import FULL

CONFIGURATION = """
<yandex>
    <logger><console>1</console><level>warning</level></logger>
    <listen_host>127.0.0.1</listen_host>
    <http_port>{port}</http_port>
    <path>{directory}/data/</path>
    <timezone>UTC</timezone>
    <mark_cache_size>5368709120</mark_cache_size>
    <profiles><default/></profiles>
    <quotas><default/></quotas>
    <users><default>{user}</default><outboxd>{user}</outboxd></users>
</yandex>
"""
USER = ("<password>pw</password><networks><ip>127.0.0.1</ip></networks>"
        "<profile>default</profile><quota>default</quota>")


class ClickHouse(Daemon):
    def __init__(self):
        super().__init__("clickhouse")
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        configuration = self.directory / "config.xml"
        configuration.write_text(
            CONFIGURATION.format(port=self.port, directory=self.directory, user=USER))
        self._launch(shutil.which("clickhouse-server") or "/usr/sbin/clickhouse-server",
                     f"--config-file={configuration}", ready=self._listens)

    def execute(self, sql):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, 30)) as connection:
            connection.request("POST", "/?user=outboxd&password=pw", sql)
            reply = connection.getresponse()
            body = reply.read()
        assert reply.status == 200, body
        return body

    def rows(self, sql):
        return [json.loads(line) for line in self.execute(f"{sql} FORMAT JSONEachRow").splitlines()]

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


@pytest.fixture
def clickhouse(keep):
    server = keep(ClickHouse())
    server.execute(block_with("sql", "ReplacingMergeTree"))
    return server


def test_every_event_is_stored_and_a_resend_is_merged(outboxd, db, clickhouse):
    assert_clickhouse_has_every_event(outboxd, db, clickhouse.url,
                                      lambda: clickhouse.rows("SELECT * FROM events"))
    outboxd.run("replay", "clickhouse", "--id", "e-1")
    assert outboxd.drain()["delivered"] == 1
    assert clickhouse.rows("SELECT time FROM events FINAL WHERE id = 'e-1'") == [
        {"time": "2026-03-01 09:30:00"}]


def test_a_key_without_a_column_holds_the_events(outboxd, db, clickhouse):
    recipe = block_with("yaml", "clickhouse:") + '    outcome: "{{outcome}}"\n'
    set_up(outboxd, recipe, clickhouse.url, CLICKHOUSE_PASSWORD="pw")
    db.emit(**FULL)
    assert outboxd.drain("--max-seconds", 4)["failed"] >= 1
    ((state, error),) = db.query("SELECT state, last_error FROM outbox.deliveries")
    assert state == "pending" and "500" in error

    clickhouse.execute("ALTER TABLE events ADD COLUMN outcome Nullable(String)")
    outboxd.run("flush", "clickhouse")
    assert outboxd.drain()["delivered"] == 1
    assert clickhouse.rows("SELECT outcome FROM events") == [{"outcome": "success"}]
