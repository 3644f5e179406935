"""What the relay tells a service manager, which is played by a datagram socket."""

import signal
import socket
import threading
import time
from contextlib import suppress

import pytest

from harness import Proxy, wait_until


class Manager:
    """`heard` has every assignment so far, such as "READY=1", in order."""

    def __init__(self, path):
        self.env = {"NOTIFY_SOCKET": str(path)}
        self.heard = []
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.bind(str(path))
        self._thread = threading.Thread(target=self._listen)
        self._thread.start()

    def _listen(self):
        while message := self._socket.recv(4096):
            self.heard += message.decode().splitlines()

    def values(self, name):
        return [line.partition("=")[2] for line in self.heard if line.startswith(f"{name}=")]

    def states(self):
        return [line for line in self.heard if line in ("READY=1", "RELOADING=1", "STOPPING=1")]

    def wait_for(self, name, count=1):
        wait_until(lambda: len(self.values(name)) >= count, f"{count} of {name}")

    def wait_for_status(self, word):
        wait_until(lambda: word in "".join(self.values("STATUS")[-1:]), f"{word} in the status")

    def close(self):
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RD)
        self._thread.join()
        self._socket.close()


@pytest.fixture
def manager(tmp_path):
    manager = Manager(tmp_path / "notify")
    yield manager
    manager.close()


@pytest.fixture
def streams(outboxd, db, receiver):
    streams = {"audit": {"url": receiver.url}}
    outboxd.configure(streams=streams)
    outboxd.migrate()
    return streams


def test_start_reloads_and_stop_are_announced(outboxd, db, streams, manager):
    outboxd.configure(streams={**streams, "added": streams["audit"]})
    relay = outboxd.start(env=manager.env)
    manager.wait_for("READY")
    assert db.scalar("SELECT count(*) FROM outbox.stream_health") == 2

    before_us = time.monotonic() * 1e6
    relay.signal(signal.SIGHUP)
    manager.wait_for("READY", 2)
    assert before_us <= int(manager.values("MONOTONIC_USEC")[0]) <= time.monotonic() * 1e6

    outboxd.configure("streams: [")
    relay.signal(signal.SIGHUP)
    manager.wait_for("READY", 3)
    manager.wait_for_status("reload")

    relay.stop()
    manager.wait_for("STOPPING")
    assert manager.states() == ["READY=1", *["RELOADING=1", "READY=1"] * 2, "STOPPING=1"]
    assert manager.values("WATCHDOG") == []
    lines = manager.values("STATUS")
    assert all(line != previous for previous, line in zip(lines, lines[1:]))


def test_the_watchdog_is_fed_whatever_the_database_does(outboxd, db, streams, manager, keep):
    proxy = keep(Proxy(db.cluster.port))
    outboxd.configure(database={"url": db.url_for(port=proxy.port)}, streams=streams)
    outboxd.start(env={**manager.env, "WATCHDOG_USEC": "100000"})
    manager.wait_for("READY")

    proxy.black_hole()
    manager.wait_for("WATCHDOG", len(manager.values("WATCHDOG")) + 15)
    proxy.stop()
    manager.wait_for_status("database")
    manager.wait_for("WATCHDOG", len(manager.values("WATCHDOG")) + 15)


def test_the_watchdog_of_another_process_is_left_alone(outboxd, streams, manager):
    outboxd.drain(env={**manager.env, "WATCHDOG_USEC": "1000", "WATCHDOG_PID": "1"})
    manager.wait_for("STOPPING")
    assert manager.values("WATCHDOG") == []


def test_a_manager_that_is_gone_does_not_disturb_delivery(outboxd, db, streams, tmp_path):
    db.emit(3)
    relay = outboxd.start("--until-empty", env={"NOTIFY_SOCKET": str(tmp_path / "gone")})
    assert relay.wait()["delivered"] == 3
    assert 1 <= relay.log().count("cannot notify systemd") <= 2


def test_the_status_line_tells_of_a_port_in_use(outboxd, receiver, streams, manager):
    outboxd.configure(admin={"listen": f"127.0.0.1:{receiver.port}"}, streams=streams)
    outboxd.start(env=manager.env)
    manager.wait_for_status("cannot listen")
    assert manager.states() == ["READY=1"]
