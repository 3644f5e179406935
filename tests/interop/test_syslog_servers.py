"""Syslog and RELP to the distribution's rsyslog and syslog-ng, set up as docs/syslog.md says."""

import json
import signal

import pytest

from harness import wait_until
from harness.rig import stays
from harness.syslog import Rsyslog, SyslogNg

PAIRS = [(server, scheme) for server in (Rsyslog, SyslogNg) for scheme in server.schemes]


def wait_for_ids(server, ids):
    wait_until(lambda: set(ids) <= set(server.ids()), f"{len(ids)} events in {server.name}'s file")


@pytest.mark.parametrize("kind, scheme, framing", [*((*pair, "octet") for pair in PAIRS),
                                                   (Rsyslog, "syslog+tcp", "lf"),
                                                   (Rsyslog, "syslog+tls", "lf")])
def test_the_receiver_reads_each_message_whole(rig, keep, kind, scheme, framing):
    server = keep(kind())
    rig.migrate({"audit": {**server.stream(scheme), "syslog": {
        "facility": "local3", "hostname": "shop", "app_name": "audit", "framing": framing}}})
    forged = "é\r\n<0>1 - h a - - - forged\n9 <0>forged"
    ids = rig.db.emit(action="user.login", severity="high", message="x",
                      occurred_at="2026-03-01T09:30:00.123456Z")
    ids += rig.db.emit(action=forged, message=forged, occurred_at="1969-01-01Z")
    ids += rig.db.emit(occurred_at="2100-01-01Z")
    sizes = range(7700, 7850)
    long = [rig.db.emit(message="x" * size)[0] for size in sizes]
    rig.outboxd.drain(status=None)

    dead = rig.dead()
    assert 0 < len(dead) < len(long) and set(dead.values()) == {"too_large"}
    ids += [id for id in long if id not in dead]
    wait_for_ids(server, ids)
    messages = server.messages()
    assert [message.id for message in messages] == ids
    first = messages[0]
    assert (first.priority, first.hostname, first.app_name, first.msgid) == (
        155, "shop", "audit", "user.login")
    assert first.time.startswith("2026-03-01T09:30:00.123456")
    assert json.loads(messages[1].text)["message"] == forged


@pytest.mark.parametrize("kind, scheme", [pair for pair in PAIRS if "tls" in pair[1]])
def test_without_a_client_certificate_nothing_counts_as_delivered(outboxd, keep, kind, scheme):
    server = keep(kind())
    stream = server.stream(scheme)
    outboxd.configure(streams={"audit": {**stream, "tls": {"ca_file": stream["tls"]["ca_file"]}}})
    assert "failed: " in outboxd.run("ping", "audit", status=1).stdout
    assert not server.messages()


def test_a_scheme_on_the_wrong_port_fails(outboxd, keep):
    server = keep(Rsyslog())
    for scheme in server.schemes:
        for other, port in server.ports.items():
            outboxd.configure(streams={"audit": {
                **server.stream(scheme), "url": f"{scheme}://localhost:{port}", "timeout": "1s"}})
            done = outboxd.run("ping", "audit", status=None)
            assert (done.returncode == 0) == (scheme == other), (scheme, other, done.stdout)


def disturb(rig, server, ids, ends):
    """Ends and restarts the server while a backlog drains. Returns what its file then lacks."""
    rig.start()
    for end in ends:
        size = server.file.stat().st_size
        wait_until(lambda: server.file.stat().st_size > size + 500_000, "traffic", interval=0.002)
        end()
        assert rig.health().pending > 0
        server.start()
    wait_until(lambda: rig.health().pending == 0, "the backlog to drain", timeout=120)
    assert not rig.dead()
    # It follows all others on the connection.
    wait_for_ids(server, rig.db.emit())
    return set(ids) - set(server.ids())


@pytest.mark.parametrize("scheme", ["relp", "relp+tls"])
def test_relp_loses_nothing_when_rsyslog_is_killed_or_restarted(rig, keep, scheme):
    server = keep(Rsyslog())
    rig.migrate({"audit": server.stream(scheme)})
    ids = rig.db.emit(100_000)
    assert not disturb(rig, server, ids, [server.kill, server.stop, server.kill, server.kill])


@pytest.mark.parametrize("kind, scheme", [pair for pair in PAIRS if "syslog" in pair[1]])
def test_plain_syslog_loses_nothing_that_the_receiver_stores_within_confirm_after(rig, keep, kind,
                                                                                  scheme):
    server = keep(kind())
    rig.migrate({"audit": {**server.stream(scheme), "syslog": {"confirm_after": "2s"}}})
    ids = rig.db.emit(50_000)
    assert not disturb(rig, server, ids, [server.kill, server.stop, server.kill])


@pytest.mark.parametrize("scheme, is_lost", [("syslog+tcp", True), ("relp", False)])
def test_a_receiver_that_hangs_and_then_dies(rig, keep, scheme, is_lost):
    """The loss that the manual warns of, and that RELP prevents."""
    server = keep(Rsyslog())
    rig.migrate({"audit": server.stream(scheme)})
    rig.start()
    wait_for_ids(server, rig.db.emit())
    server.process.send_signal(signal.SIGSTOP)
    (event,) = rig.db.emit()
    if is_lost:
        rig.wait_until_settled()
    else:
        stays(lambda: rig.states()[event][0] == "pending", "the event is held", 1)
    server.kill()
    server.start()
    wait_for_ids(server, rig.db.emit())
    rig.wait_until_settled()
    assert (event not in server.ids()) == is_lost


@pytest.mark.parametrize("kind, scheme", PAIRS)
def test_a_receiver_that_hangs_past_the_timeout_and_recovers_loses_nothing(rig, keep, kind, scheme):
    """The relay gives up a connection in whose buffer are events that count as delivered."""
    server = keep(kind())
    rig.migrate({"audit": {**server.stream(scheme), "timeout": "1s", "batch": {"max_records": 20}}})
    relay = rig.start()
    wait_for_ids(server, rig.db.emit())
    server.process.send_signal(signal.SIGSTOP)
    ids = rig.db.emit(2000, message="x" * 4000)
    relay.wait_for_log(r"the messages within 1s")
    assert "relp" in scheme or 0 < rig.health().pending < len(ids)
    server.process.send_signal(signal.SIGCONT)
    rig.wait_until_settled()
    wait_for_ids(server, ids)
