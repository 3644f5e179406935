"""The relay's log: readable through an outage, free of secrets, and never in delivery's way."""

import base64
import json
import os
import re
import signal
from contextlib import suppress

import pytest

from harness import Proxy, Reply, wait_until
from harness.admin import Admin

QUICK = {"retry": {"base": "1ms", "max": "2ms", "max_attempts": 0},
         "circuit_breaker": {"failure_threshold": 3, "cooldown": "10ms"}}


def entries(relay):
    return [json.loads(line) for line in relay.log().splitlines()]


def test_an_outage_of_a_destination_is_a_few_lines(outboxd, db, receiver):
    receiver.script(*[503] * 40)
    outboxd.configure(log={"format": "json"}, streams={"audit": {"url": receiver.url, **QUICK}})
    outboxd.migrate()
    db.emit(5)
    relay = outboxd.start("--until-empty")
    assert relay.wait()["delivered"] == 5

    assert all(re.fullmatch(r"[\d-]{10}T[\d:]{8}\.\d{3}Z", e["time"]) for e in entries(relay))
    story = [entry for entry in entries(relay) if entry.get("stream") == "audit"]
    assert len(story) <= 6
    assert sum(entry.get("repeated", 1) for entry in story if "503" in entry["message"]) >= 40
    assert len([entry for entry in story if "breaker" in entry["message"]]) == 2
    assert story[-1]["level"] == "info"


def test_an_outage_of_the_database_is_a_few_lines(outboxd, db, receiver, keep):
    proxy, admin = keep(Proxy(db.cluster.port)), Admin()
    outboxd.configure(database={"url": db.url_for(port=proxy.port)}, log={"format": "json"},
                      admin=admin.config, streams={"audit": {"url": receiver.url}})
    outboxd.migrate()
    relay = outboxd.start()
    admin.wait_ready()
    before, connections = len(entries(relay)), proxy.connections

    proxy.target = Admin().port  # where nothing listens
    proxy.drop_connections()
    wait_until(lambda: proxy.connections >= connections + 8, "attempts to reconnect")
    proxy.target = db.cluster.port
    db.emit()
    receiver.wait_for_events(1)

    story = entries(relay)[before:]
    assert 2 <= len(story) <= 6
    assert story[0]["level"] in ("warn", "error")
    assert story[-1]["level"] == "info"


def test_healthy_traffic_logs_nothing(outboxd, db, receiver):
    outboxd.configure(streams={"audit": {"url": receiver.url, "batch": {"max_records": 2}}})
    outboxd.migrate()
    db.emit(200)
    lines = outboxd.run("run", "--until-empty").stderr.splitlines()
    assert 1 <= len(lines) <= 6
    assert all(re.match(r"\S+Z info  \S", line) for line in lines)


def test_the_journal_gets_priorities_and_no_forged_line(outboxd, db, receiver, tmp_path):
    receiver.script(Reply(500, "oops\n<0>forged\x1b[2J"))
    outboxd.configure(streams={"audit": {"url": receiver.url, **QUICK}})
    outboxd.migrate()
    db.emit(id="a\n<0>forged")
    with open(tmp_path / "journal", "w+") as journal:
        status = os.fstat(journal.fileno())
        outboxd.drain(stderr=journal, env={"JOURNAL_STREAM": f"{status.st_dev}:{status.st_ino}"})
        journal.seek(0)
        log = journal.read()
    assert {line[:3] for line in log.splitlines()} == {"<4>", "<6>"}
    assert "<4>[audit] " in log and "\x1b" not in log


def test_no_secret_and_no_payload_shows_anywhere(outboxd, db, receiver):
    admin, nowhere = Admin(), f"127.0.0.1:{Admin().port}"
    receiver.handler = lambda request: Reply(401, f"{request.path} {request.headers}")
    streams = {
        "bearer": {"url": f"{receiver.url}/hook/hunter2-path?key=hunter2-query",
                   "auth": {"type": "bearer", "token": "hunter2-token"},
                   "http": {"headers": {"X-Key": "hunter2-header"}}},
        "basic": {"url": receiver.url,
                  "auth": {"type": "basic", "username": "u", "password": "hunter2-basic"}},
        "refused": {"url": f"http://{nowhere}/hunter2-path", "redact_key": "hunter2-key"},
        "proxied": {"url": receiver.url, "http": {"proxy": f"http://u:hunter2-proxy@{nowhere}"}},
    }
    outboxd.configure(database={"url": db.url.replace("app@", "app:hunter2-database@")},
                      admin=admin.config, log={"level": "debug"}, streams=streams)
    outboxd.migrate()
    db.emit(payload={"card": "hunter2-payload"})
    relay = outboxd.start()
    wait_until(lambda: db.scalar("SELECT count(last_error) FROM outbox.stream_health") == 4,
               "every stream to fail")
    shown = [admin.text("/status"), admin.text("/metrics"), outboxd.run("status").stdout,
             *db.column("SELECT last_error FROM outbox.stream_health UNION ALL "
                        "SELECT coalesce(last_error, '') FROM outbox.deliveries")]
    relay.signal(signal.SIGHUP)
    relay.wait_for_log("reloaded")
    relay.stop()
    for text in (*shown, relay.log()):
        assert "hunter2" not in text
        assert base64.b64encode(b"u:hunter2-basic").decode() not in text


def fill(pipe):
    os.set_blocking(pipe, False)
    with suppress(BlockingIOError):
        while True:
            os.write(pipe, b"x" * 4096)
    os.set_blocking(pipe, True)


@pytest.mark.parametrize("trouble", ["unread", "reader gone", "closed", "disk full"])
def test_a_broken_stderr_does_not_disturb_delivery(outboxd, db, receiver, keep, trouble):
    receiver.script(503, 503)
    outboxd.configure(log={"level": "debug"}, streams={"audit": {"url": receiver.url, **QUICK}})
    outboxd.migrate()
    ids = db.emit(20)

    reader, writer = (keep(open(end, mode)) for end, mode in zip(os.pipe(), ("rb", "wb")))
    fill(writer.fileno())
    if trouble == "reader gone":
        reader.close()
    options = {"closed": {"preexec_fn": lambda: os.close(2)},
               "disk full": {"stderr": keep(open("/dev/full", "wb"))}}
    assert outboxd.drain(**options.get(trouble, {"stderr": writer}))["delivered"] == 20
    assert sorted(receiver.ids()) == sorted(ids)


def test_a_closed_stdout_is_told_after_everything_is_delivered(outboxd, db, receiver):
    outboxd.configure(streams={"audit": {"url": receiver.url}})
    outboxd.migrate()
    ids = db.emit(20)
    done = outboxd.run("run", "--until-empty", status=1, preexec_fn=lambda: os.close(1))
    assert re.search("cannot write.*(stdout|standard output)", done.stderr)
    assert sorted(receiver.ids()) == sorted(ids)
