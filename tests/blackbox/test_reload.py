"""SIGHUP: the last valid file wins, and no event is lost or repeated on the way."""

import json
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Proxy, Receiver, Reply, wait_until
from harness.admin import Admin

RELOADED = "outboxd_config_last_reload_successful"


class Running:
    """A relay that has started with `sections`; reload() replaces some of them."""

    def __init__(self, outboxd, *arguments, **sections):
        self.outboxd, self.admin = outboxd, Admin()
        self.sections = {"admin": self.admin.config, **sections}
        outboxd.configure(self.sections)
        outboxd.migrate()
        self.relay = outboxd.start(*arguments)
        self.admin.wait_ready()

    def hang_up(self, **sections):
        self.outboxd.configure(self.sections, **sections)
        self.relay.signal(signal.SIGHUP)

    def reload(self, **sections):
        before = self.relay.log().count("reloaded")
        self.hang_up(**sections)
        wait_until(lambda: self.relay.log().count("reloaded") > before, "the reload")

    def streams(self):
        return {stream["stream"] for stream in json.loads(self.admin.text("/status"))["streams"]}


def pending(db, stream):
    return db.scalar("SELECT pending FROM outbox.stream_health WHERE stream = %s", stream)


def test_streams_are_added_changed_dropped_and_brought_back(outboxd, db, receiver, keep):
    other = keep(Receiver())
    audit, extra = {"url": receiver.url}, {"url": other.url}
    running = Running(outboxd, streams={"audit": audit})
    first = db.emit(2)
    receiver.wait_for_events(2)

    running.reload(streams={"audit": {**audit, "format": "json", "filter": {"deny": ["noise"]}},
                            "extra": extra})
    second = db.emit(action="noise") + db.emit()
    receiver.wait_for_events(3)
    other.wait_for_events(2)
    assert receiver.requests[-1].body.startswith(b"[")
    running.admin.wait_for_metric('outboxd_delivered_total{stream="audit"}', 3)

    running.reload(streams={"audit": audit})
    wait_until(lambda: running.streams() == {"audit"}, "the stream to go")
    third = db.emit()
    receiver.wait_for_events(4)
    assert pending(db, "extra") == 1
    running.relay.wait_for_log("outboxd remove")

    running.reload(streams={"audit": audit, "extra": extra})
    other.wait_for_events(3)
    assert running.relay.stop()["delivered"] == 7
    assert sorted(receiver.ids()) == sorted(first + second[1:] + third)
    assert sorted(other.ids()) == sorted(second + third)


def test_reloads_under_load_lose_and_repeat_nothing(outboxd, db, receiver, keep):
    other = keep(Receiver(lambda _: Reply(delay=0.02)))
    receiver.handler = lambda _: Reply(delay=0.02)

    def streams(turn):
        changing = {"url": f"{receiver.url}/{turn}", "format": ("ndjson", "json")[turn % 2],
                    "batch": {"max_records": 5 + turn}, "http": {"max_in_flight": 1 + turn % 4}}
        return {"changing": changing, **({} if turn % 3 == 1 else {"flapping": {"url": other.url}})}

    running, done = Running(outboxd, streams=streams(0)), threading.Event()

    def produce():
        ids = []
        while not done.is_set():
            ids += db.emit(10)
        return ids

    with ThreadPoolExecutor() as pool:
        producer = pool.submit(produce)
        try:
            for turn in range(1, 13):
                receiver.wait_for_requests(len(receiver.requests) + 2)
                running.reload(streams=streams(turn))
        finally:
            done.set()
    ids = sorted(producer.result())

    running.reload(streams={"changing": {"url": receiver.url}, "flapping": {"url": other.url}})
    wait_until(lambda: pending(db, "changing") == pending(db, "flapping") == 0, "the backlog")
    result = running.relay.stop()
    assert sorted(receiver.ids()) == sorted(other.ids()) == ids
    assert (result["delivered"], result["failed"]) == (2 * len(ids), 0)


@pytest.mark.parametrize("after", ["changed", "dropped"])
def test_a_request_in_flight_is_finished_and_recorded(outboxd, db, receiver, keep, after):
    release, other = threading.Event(), keep(Receiver())
    receiver.handler = lambda _: release.wait(30) and 200
    running = Running(outboxd, streams={"audit": {"url": receiver.url}})
    db.emit(3)
    receiver.wait_for_requests(1)
    running.reload(streams={"audit" if after == "changed" else "other": {"url": other.url}})
    release.set()
    wait_until(lambda: pending(db, "audit") == 0, "the reply to be recorded")
    assert running.relay.stop()["delivered"] == 3
    assert (len(receiver.requests), other.requests) == (1, [])


@pytest.mark.parametrize("threshold", [1, 5], ids=["open breaker", "backoff"])
def test_a_corrected_url_applies_at_once(outboxd, db, receiver, threshold):
    receiver.handler = lambda request: 200 if request.path == "/right" else 404
    patient = {"retry": {"base": "1h"},
               "circuit_breaker": {"failure_threshold": threshold, "cooldown": "1h"}}
    running = Running(outboxd, defaults=patient, streams={"audit": {"url": receiver.url + "/typo"}})
    ids = db.emit(5)
    wait_until(lambda: db.scalar("SELECT last_error FROM outbox.stream_health"), "a failure")
    ids += db.emit(5)

    running.reload(streams={"audit": {"url": receiver.url + "/right"}})
    receiver.wait_for_events(10)
    assert sorted(receiver.ids()) == sorted(ids)


def test_secrets_are_read_again_and_an_unreadable_one_is_named(outboxd, db, receiver, tmp_path):
    def token_in_use():
        count = len(receiver.requests)
        db.emit()
        return receiver.wait_for_requests(count + 1)[-1].headers["Authorization"]

    secret = tmp_path / "token"
    secret.write_text("first\n")
    running = Running(outboxd, streams={"audit": {
        "url": receiver.url, "auth": {"type": "bearer", "token": f"${{file:{secret}}}"}}})
    assert token_in_use() == "Bearer first"

    secret.write_text("second\n")
    running.reload()
    assert token_in_use() == "Bearer second"

    secret.unlink()
    running.hang_up()
    running.relay.wait_for_log(f"error .*{secret}.*No such file")
    assert token_in_use() == "Bearer second"
    assert str(secret) in outboxd.run("run", status=2).stderr


def test_an_invalid_file_changes_nothing(outboxd, db, receiver):
    audit = {"url": receiver.url}
    running = Running(outboxd, streams={"audit": audit})
    running.hang_up(log={"format": "json"}, streams={"new": audit, "audit": {**audit, "ulr": ""}})
    running.relay.wait_for_log(r"Z error .*outboxd\.yaml:\d+:\d+: .*ulr")
    running.admin.wait_for_metric(RELOADED, 0)

    outboxd.config.unlink()
    running.relay.signal(signal.SIGHUP)
    running.relay.wait_for_log(r"Z error .*outboxd\.yaml.*No such file")
    db.emit()
    receiver.wait_for_events(1)
    assert db.column("SELECT stream FROM outbox.stream_health") == ["audit"]

    running.reload()
    running.admin.wait_for_metric(RELOADED, 1)


def test_a_reload_during_an_outage_applies_when_the_database_is_back(outboxd, db, receiver, keep):
    proxy = keep(Proxy(db.cluster.port))
    running = Running(outboxd, database={"url": db.url_for(port=proxy.port)},
                      streams={"audit": {"url": receiver.url + "/old"}})
    proxy.stop()
    running.admin.wait_for_metric("outboxd_database_up", 0)
    db.emit()
    running.hang_up(streams="invalid")
    running.admin.wait_for_metric(RELOADED, 0)
    running.hang_up(streams={"audit": {"url": receiver.url + "/new"}})
    running.admin.wait_for_metric(RELOADED, 1)
    proxy.start()
    running.relay.wait_for_log("reloaded")
    receiver.wait_for_events(1)
    assert [request.path for request in receiver.requests] == ["/new"]


def test_of_reloads_in_quick_succession_the_last_wins(outboxd, db, receiver):
    running = Running(outboxd, streams={"audit": {"url": receiver.url}})
    for turn in range(40):
        running.hang_up(streams={"audit": {"url": f"{receiver.url}/{turn}", "enabled": turn % 2 > 0,
                                           **({"typo": 1} if turn % 5 == 0 else {})}})
    running.hang_up(streams={name: {"url": f"{receiver.url}/last"} for name in ("audit", "last")})
    wait_until(lambda: "last" in running.streams()
               and db.scalar("SELECT count(*) FROM outbox.stream_health WHERE enabled") == 2,
               "the last file")
    db.emit()
    receiver.wait_for_events(2)
    assert [request.path for request in receiver.requests] == ["/last", "/last"]


def test_a_refused_reload_does_not_strand_the_one_before_it(outboxd, db, receiver):
    def file(action):
        return {"audit": {"url": f"{receiver.url}/{action}", "filter": {"allow": [action]}}}

    running = Running(outboxd, streams=file("old"))
    blocker = db.connect()
    blocker.cursor().execute("LOCK outbox.streams IN SHARE MODE")
    running.hang_up(streams=file("new"))
    wait_until(lambda: db.scalar("SELECT count(*) FROM pg_stat_activity WHERE datname = "
                                 "current_database() AND wait_event_type = 'Lock'"),
               "the first reload to reach the database")
    running.hang_up(streams="invalid")
    running.admin.wait_for_metric(RELOADED, 0)
    blocker.rollback()
    running.relay.wait_for_log("reloaded")
    db.emit(action="old")
    ids = db.emit(action="new")
    receiver.wait_for_events(1)
    assert [(request.path, request.ids) for request in receiver.requests] == [("/new", ids)]


def test_settings_that_need_a_restart_are_named_and_the_rest_applies(outboxd, db, receiver):
    running = Running(outboxd, streams={"audit": {"url": receiver.url}})
    running.reload(admin={"listen": f"127.0.0.1:{receiver.port}"}, log={"format": "json"},
                   database={"url": db.url_for("nobody"), "schema": "elsewhere"},
                   streams={"audit": {"url": receiver.url + "/new"}})
    for setting in ("admin.listen", "database.url", "database.schema"):
        running.relay.wait_for_log(f"{setting}.*restart|restart.*{setting}")
    db.emit()
    assert receiver.wait_for_requests(1)[0].path == "/new"
    assert running.admin.status("/readyz") == 200
    running.relay.stop()
    assert json.loads(running.relay.log().splitlines()[-1])["level"] == "info"


def test_a_reload_keeps_to_the_chosen_streams(outboxd, db, receiver):
    def streams(*names):
        return {name: {"url": f"{receiver.url}/{name}"} for name in names}

    running = Running(outboxd, "--stream", "mine", streams=streams("mine", "theirs"))
    running.reload(streams=streams("mine", "theirs", "new"))
    db.emit()
    receiver.wait_for_events(1)
    assert running.streams() == {"mine"}
    assert running.relay.stop()["delivered"] == 1
    assert pending(db, "theirs") == pending(db, "new") == 1
