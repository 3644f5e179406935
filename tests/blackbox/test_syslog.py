"""Syslog and RELP against a mock that misbehaves. tests/interop has the real ones."""

import json
import re
import select
import signal
import socket

import psycopg2
import pytest

from harness import free_port, wait_until
from harness.manual import blocks
from harness.rig import NO_RETRY
from harness.syslog import IGNORE, PAGE, RESET, MockSyslog

QUICK = {"confirm_after": "10ms"}


def once(answers):
    """A handler that gives each of these answers once, by the number in the event's payload."""
    return lambda message: answers.pop(json.loads(message.text)["payload"]["n"], 200)


def ping(outboxd, url, **keys):
    outboxd.configure(streams={"audit": {"url": url, **keys}})
    return outboxd.run("ping", "audit", status=None).stdout


def test_each_event_is_one_message_and_a_long_one_costs_only_itself(rig, keep):
    servers = {"octet": keep(MockSyslog("syslog+tcp")), "lf": keep(MockSyslog("syslog+tcp", "lf")),
               "relp": keep(MockSyslog("relp"))}
    rig.migrate({name: {"url": server.url, "redact": {"payload.email": "drop"},
                        "syslog": {**QUICK, "framing": "lf" if name == "lf" else "octet"}}
                 for name, server in servers.items()})
    forged = "é\r\n<0>1 - h a - - - forged\n9 <0>forged"
    ids = rig.db.emit(action=forged, message=forged, payload='{\r\n"email":\n"a@example.com"}')
    (long,) = rig.db.emit(message="x" * 8000)
    ids += rig.db.emit(1200)
    rig.outboxd.drain(status=None)
    for name, server in servers.items():
        assert server.ids() == ids and server.connections == 1
        first = json.loads(server.messages[0].text)
        assert (first["message"], first["payload"]) == (forged, {})
        assert rig.dead(name) == {long: "too_large"}
    assert "syslog.max_message_bytes is 8000" in rig.outboxd.run("dead", "list").stdout


def test_what_a_closing_connection_took_is_sent_again(rig, keep):
    """The receiver's TCP has all ten events when it drops the connection."""
    server = keep(MockSyslog("syslog+tcp"))
    rig.migrate({"audit": {"url": server.url, "syslog": {"confirm_after": "10s"}}})
    ids = rig.db.emit(10)
    server.handler = once({**dict.fromkeys(range(1, 10), IGNORE), 10: RESET})
    relay = rig.start()
    wait_until(lambda: server.ids() == ids, "the events to be sent again")
    assert rig.health().pending == 10
    relay.kill()


def test_what_the_receivers_tcp_has_not_taken_is_not_delivered(rig, keep):
    """The events fit in the relay's own socket, so every write succeeds."""
    server = keep(MockSyslog("syslog+tcp"))
    server.reads.clear()
    rig.migrate({"audit": {"url": server.url, "syslog": QUICK, "timeout": "200ms"}})
    ids = rig.db.emit(20, message="x" * 7000)
    relay = rig.start()
    relay.wait_for_log(r"did not take the messages within 0.2s")
    assert rig.states()[ids[-1]][0] == "pending"
    server.reads.set()
    rig.wait_until_settled()
    # A reset would entitle the receiver to drop what it had taken earlier, and not yet read.
    assert set(wait_until(lambda: server.endings, "the first connection to end")) == {EOFError}


def test_batches_do_not_wait_for_each_other(rig, keep):
    server = keep(MockSyslog("syslog+tcp"))
    rig.migrate({"audit": {"url": server.url, "syslog": {"confirm_after": "10s"},
                           "batch": {"max_records": 10}}}, shutdown_timeout="0s")
    ids = rig.db.emit(300)
    relay = rig.start()
    wait_until(lambda: server.ids() == ids, "thirty batches")
    relay.stop()
    assert rig.health().pending == 300


def test_relp_sends_again_only_what_was_not_acknowledged(rig, keep):
    server = keep(MockSyslog("relp"))
    rig.migrate({"audit": {"url": server.url, "timeout": "500ms", "template": {
        "id": "{{id}}", "payload": "{{payload}}", "key": "${KEY}"},
        "attempts": {"request_bytes": 400}}})
    rig.outboxd.env["KEY"] = "hunter2-hunter2"
    server.handler = once({3: 500, 5: IGNORE})
    ids = rig.db.emit(10)
    relay = rig.start()
    rig.wait_until_settled()
    assert sorted(server.ids()) == sorted(ids)
    assert {id for id, state in rig.db.query("SELECT event_id, result FROM outbox.attempts")
            if state == "failed"} == {ids[2], ids[4]}
    error, reply, request = rig.db.query(
        "SELECT error, reply, request FROM outbox.attempts WHERE result = 'failed'")[0]
    assert "did not acknowledge the messages within 0.5s" in error
    assert reply.startswith("500 no room for <110>1") and request.startswith("2 syslog ")
    assert '"key":"****"' in reply and '"key":"****"' in request
    assert "no room" not in relay.log()


def test_later_acknowledgements_do_not_keep_an_unanswered_message_waiting(rig, keep):
    server = keep(MockSyslog("relp"))
    rig.migrate({"audit": {"url": server.url, "timeout": "1s", "batch": {"max_records": 1},
                           "rate_limit": 20}})
    server.handler = once({1: IGNORE})
    ids = rig.db.emit(200)
    rig.start()
    wait_until(lambda: ids[0] in server.ids(), "the message to be sent again")
    assert ids[-1] not in server.ids()


def test_relp_keeps_order_across_a_broken_connection(rig, keep):
    server = keep(MockSyslog("relp"))
    rig.migrate({"audit": {"url": server.url, "ordered": True, "batch": {"max_records": 50}}})
    server.handler = once({30: RESET, 120: RESET})
    ids = rig.db.emit(200, aggregate_id="a")
    rig.start()
    rig.wait_until_settled()
    assert list(dict.fromkeys(server.ids())) == ids and server.connections >= 3


def test_a_hanging_receiver_holds_up_no_other_stream_no_reload_and_no_stop(rig, keep, authority):
    hanging = keep(MockSyslog("relp+tls", tls=authority.server_context()))
    hanging.reads.clear()
    first, second = keep(MockSyslog("relp")), keep(MockSyslog("relp"))
    stuck = {"url": hanging.url, "timeout": "1h", "connect_timeout": "1h"}
    rig.migrate({"stuck": stuck, "audit": {"url": first.url}}, shutdown_timeout="0s")
    relay = rig.start()
    ids = rig.db.emit(5)
    wait_until(lambda: hanging.connections and first.ids() == ids, "both streams to send")
    rig.configure({"stuck": stuck, "audit": {"url": second.url}}, shutdown_timeout="0s")
    relay.signal(signal.SIGHUP)
    relay.wait_for_log("its new settings are in force")
    ids = rig.db.emit(5)
    wait_until(lambda: second.ids() == ids, "the new receiver to get the events")
    relay.stop()
    assert rig.health("stuck").pending == 10


@pytest.mark.parametrize("scheme", ["syslog+tls", "relp+tls"])
def test_both_ends_of_tls_are_verified(outboxd, keep, authority, scheme):
    server = keep(MockSyslog(scheme, tls=authority.server_context("DNS:localhost", True)))
    url = f"{scheme}://localhost:{server.port}"
    certificate, key = authority.issue("client")
    tls = {"ca_file": authority.ca_file, "cert_file": certificate, "key_file": key}
    patient = {"confirm_after": "10s"}
    assert "set tls.ca_file" in ping(outboxd, url)
    assert "not trusted: IP address mismatch" in ping(outboxd, server.url, tls=tls)
    assert "failed: " in ping(outboxd, url, tls={"ca_file": authority.ca_file}, syslog=patient)
    assert not server.messages
    assert f"accepted by {url}" in ping(outboxd, url, tls=tls, syslog=QUICK)
    assert "accepted" in ping(outboxd, server.url, tls={**tls, "verify": False}, syslog=QUICK)
    wait_until(lambda: [message.msgid for message in server.messages] == ["outboxd.ping"] * 2)


def test_ping_names_a_wrong_port(outboxd, keep):
    talker = keep(MockSyslog("relp", greeting=b"SSH-2.0-Example\r\n"))
    silent = keep(MockSyslog("relp"))
    talker.reads.clear()
    silent.reads.clear()
    for scheme, port, keys, cause in [
        ("syslog+tcp", free_port(), {}, "Connection refused"),
        ("syslog+tcp", talker.port, {"syslog": {"confirm_after": "10s"}}, "sent data, which"),
        ("relp", talker.port, {}, "does not speak RELP"),
        ("syslog+tls", talker.port, {}, "it may not speak TLS"),
        ("relp", silent.port, {"timeout": "200ms"}, "did not answer RELP's open"),
        ("relp+tls", silent.port, {"connect_timeout": "200ms"}, "the TLS handshake with"),
    ]:
        assert cause in ping(outboxd, f"{scheme}://127.0.0.1:{port}", **keys)


def test_the_examples_are_valid_and_preview_shows_the_frame(outboxd, authority):
    certificate, key = authority.issue("client")
    for example in blocks(PAGE, "yaml"):
        outboxd.configure(example.replace("siem-ca.pem", authority.ca_file)
                          .replace("client.pem", certificate).replace("client.key", key))
        outboxd.run("check")
    outboxd.configure(streams={"audit": {"url": "syslog+tls://siem.test", "format": "cef"}})
    shown = outboxd.run("preview", "audit").stdout
    frame = re.fullmatch(r"SEND syslog\+tls://siem.test:6514\n\n(\d+) (.*)\n", shown)
    size, message = frame.groups()
    assert int(size) == len(message) and " outboxd outboxd - user.login - CEF:0|" in message


def test_an_endpoint_is_behind_the_guard(rig, endpoints, names, keep, authority):
    server = keep(MockSyslog("syslog+tls", tls=authority.server_context("DNS:right.test")))
    private = keep(socket.create_server(("127.0.0.2", server.port)))
    names.records.update({"right.test": ["127.0.0.2", "127.0.0.1"], "wrong.test": ["127.0.0.1"],
                          "private.test": ["127.0.0.2"]})
    endpoints.migrate({"siem": {"schemes": ["syslog+tls"], "tls": {"ca_file": authority.ca_file},
                                "row_settings": ["facility", "hostname"], "syslog": QUICK,
                                "retry": {**NO_RETRY, "max_attempts": 1}}})
    errors = {"right.test": None, "wrong.test": "hostname mismatch", "none.test": "cannot resolve",
              **dict.fromkeys(["private.test", "127.0.0.2", "[::ffff:127.0.0.2]"],
                              "is not a public address")}
    hosts = {endpoints.add(str(number), type="siem", url=f"syslog+tls://{host}:{server.port}",
                           settings={"facility": 16, "hostname": "acme"}): host
             for number, host in enumerate(errors)}
    rig.db.emit(tenant="acme")
    rig.outboxd.drain(status=None)
    found = {hosts[id]: error for id, error in rig.db.query(
        "SELECT stream, error FROM outbox.attempts")}
    assert found.keys() == errors.keys() and found.pop("right.test") is None
    assert all(errors[host] in error for host, error in found.items()), found
    assert not select.select([private], [], [], 0)[0]
    wait_until(lambda: [(m.priority, m.hostname) for m in server.messages] == [(134, "acme")])

    for columns, refusal in [
        ({"url": "syslog+tcp://a.test"}, r"url must start with syslog\+tls://"),
        ({"url": "syslog+tls://a.test/path"}, "url must have only a host and a port"),
        ({"url": "syslog+tls://user@a.test"}, "url must have only a host and a port"),
        ({"settings": {"hostname": "a b"}}, "settings.hostname must be 1 to 255 ASCII"),
        ({"settings": {"facility": 24}}, "settings.facility must be one of"),
        ({"headers": {"X-A": "b"}}, "headers must be empty"),
    ]:
        with pytest.raises(psycopg2.errors.CheckViolation, match=refusal):
            endpoints.add("bad", **{"type": "siem", "url": "syslog+tls://a.test", **columns})
