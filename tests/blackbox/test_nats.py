"""The NATS output, against nats-server. The decisions are tested in tests/unit/test_nats.c."""

import json
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile
from urllib.parse import unquote

import pytest

from harness import free_port, wait_until
from harness.nats import Nats
from harness.nkeys import Nkey
from harness.samples import emit_hostile
from harness.wait import TIMEOUT

QUICK = {"retry": {"base": "20ms", "max": "100ms"}, "circuit_breaker": {"cooldown": "50ms"}}


@pytest.fixture
def nats(keep):
    server = keep(Nats("max_payload: 20000"))
    server.add_stream("EVENTS", "outbox.>", max_msg_size=10000)
    return server


def set_up(outboxd, url, **stream):
    outboxd.configure(streams={"bus": {"url": url, **QUICK, **stream}}, database={"lease": "1s"})
    outboxd.migrate()


def ping(outboxd, url, **stream):
    """The reason for a failure, or the word accepted."""
    outboxd.configure(streams={"bus": {"url": url, **stream}})
    answer = outboxd.json("ping", "bus", "--json", "--reply", status=None)
    return answer["reason"] or answer["result"]


def pending(db):
    return db.scalar("SELECT pending FROM outbox.stream_health")


def test_hostile_text_forges_no_header_and_no_subject(outboxd, db, nats):
    set_up(outboxd, nats.url, redact={"message": "mask"}, nats={
        "subject": "outbox.{{tenant}}.{{action}}",
        "headers": {"Actor": "{{actor.id}}", "Message": "{{message}}", "None": "{{payload.none}}"}})
    texts = [event["id"] for event in emit_hostile(db)]
    for text in ("a.b", "*", ">", "$JS.API", "a\r\nNats-Rollup: all", "a%0D", "a\r", " a", "a"):
        db.emit(id=text, action=text, tenant=text, actor_id=text, message=text)
        texts.append(text)
    db.emit(id="no tenant")
    assert outboxd.drain()["delivered"] == len(texts)
    assert db.column("SELECT reason FROM outbox.dead_letters") == ["unroutable"]

    messages = nats.messages("EVENTS")
    assert [unquote(message.id) for message in messages] == texts
    for text, message in zip(texts, messages):
        assert list(map(unquote, message.subject.split(".", 2))) == ["outbox", text, text]
        assert message.headers.keys() == {"Nats-Msg-Id", "Actor", "Message"}
        assert message.headers["Message"] == json.loads(message.data)["message"] != text
        assert json.loads(message.data)["id"] == text


def test_a_crash_of_the_relay_leaves_no_duplicate(outboxd, db, nats):
    set_up(outboxd, nats.url)
    relay = outboxd.start()
    ids = db.emit(1)
    wait_until(lambda: pending(db) == 0, "the first event")

    # The messages reach the server's socket, and are stored when the relay is no more.
    nats.freeze()
    ids += db.emit(50)
    wait_until(lambda: unread_bytes(nats.port) > 0, "the messages to be sent")
    relay.kill()
    nats.thaw()
    wait_until(lambda: nats.count("EVENTS") > 1, "the server to store them")
    assert pending(db) == 50

    done = outboxd.run("run", "--until-empty")
    assert json.loads(done.stdout)["delivered"] == 50 and "as repeats" in done.stderr
    assert [message.id for message in nats.messages("EVENTS")] == ids


def unread_bytes(port):
    with open("/proc/net/tcp") as table:
        rows = [line.split() for line in table]
    return sum(int(row[4].split(":")[1], 16) for row in rows if row[1].endswith(f":{port:04X}"))


def test_a_killed_server_loses_nothing_and_keeps_the_order(outboxd, db, nats):
    set_up(outboxd, nats.url, ordered=True, rate_limit=2000)
    db.query("INSERT INTO outbox.events (id, action, aggregate_id, payload) "
             "SELECT n, 'a', n % 100, '{}' FROM generate_series(1, 4000) n")
    relay = outboxd.start()
    wait_until(lambda: nats.count("EVENTS") > 0, "the first messages")
    nats.kill()
    assert pending(db) > 0
    relay.wait_for_log("connect: ")
    nats.start()
    wait_until(lambda: pending(db) == 0, "every event")
    relay.stop()
    numbers = [int(message.id) for message in nats.messages("EVENTS")]
    assert sorted(numbers, key=lambda n: n % 100) == sorted(range(1, 4001), key=lambda n: n % 100)


def test_a_frozen_server_holds_up_neither_another_stream_nor_the_stop(outboxd, db, nats, receiver):
    outboxd.configure(shutdown_timeout="100ms", streams={
        "bus": {"url": nats.url, "timeout": "1h"}, "web": {"url": receiver.url},
        "hasty": {"url": nats.url, "timeout": "500ms", "connect_timeout": "500ms",
                  "nats": {"id_prefix": "hasty:"}, **QUICK}})
    outboxd.migrate()
    relay = outboxd.start()
    db.emit(1)
    wait_until(lambda: nats.count("EVENTS") == 2, "the first event")
    nats.freeze()
    db.emit(500, payload={"text": "x" * 9000})
    receiver.wait_for_events(501)
    relay.wait_for_log("hasty.*timeout: ")
    relay.stop()

    nats.thaw()
    outboxd.drain()
    assert nats.count("EVENTS") == 2 * 501


def test_a_bad_event_costs_only_itself(outboxd, db, nats):
    set_up(outboxd, nats.url, nats={"subject": "{{category}}.{{action}}"},
           attempts={"request_bytes": 20})
    for name, size in (("before", 1), ("over-stream", 15000), ("over-server", 25000), ("after", 1)):
        db.emit(id=name, category="outbox", payload={"text": "x" * size})
    db.emit(id="early", category="later")
    relay = outboxd.start()
    wait_until(lambda: db.scalar("SELECT count(*) FROM outbox.dead_letters") == 2, "dead letters")
    assert sorted(db.query("SELECT event_id, reason FROM outbox.dead_letters")) == [
        ("over-server", "too_large"), ("over-stream", "too_large")]
    assert [message.id for message in nats.messages("EVENTS")] == ["before", "after"]

    error, request = wait_until(lambda: db.query(
        "SELECT error, request FROM outbox.attempts WHERE event_id = 'early'"), "an attempt")[0]
    assert error == "no JetStream stream takes the subject {{category}}.{{action}}"
    assert request.startswith('{"id":"')
    nats.add_stream("LATER", "later.>")
    wait_until(lambda: nats.count("LATER") == 1, "the event that was held")
    relay.stop()


def test_a_server_that_knows_no_stream_gives_way_to_the_next(outboxd, db, nats, keep):
    set_up(outboxd, f"{keep(Nats()).url},127.0.0.1:{nats.port}")
    db.emit(3)
    outboxd.start()
    wait_until(lambda: nats.count("EVENTS") == 3, "the events")


def test_replay_within_the_window_needs_another_prefix(outboxd, db, nats):
    set_up(outboxd, nats.url)
    db.emit(id="e")
    outboxd.drain()
    for prefix, ids in (("", ["e"]), ("again:", ["e", "again:e"])):
        set_up(outboxd, nats.url, nats={"id_prefix": prefix})
        outboxd.run("replay", "bus", "--id", "e")
        assert outboxd.drain()["delivered"] == 1
        assert [message.id for message in nats.messages("EVENTS")] == ids


def test_ping_names_what_is_missing(outboxd, keep, receiver):
    nats = keep(Nats("""authorization {users: [
        {user: admin, password: a},
        {user: relay, password: 'p"w', permissions: {publish: [ok.>, full, heard, none],
                                                     subscribe: mine.>}}]}""", login="admin:a@"))
    nats.add_stream("OK", "ok.>", "denied")
    nats.add_stream("FULL", "full", max_msgs=1, discard="new")

    def attempt(subject, url=nats.url, password='p"w', inbox="mine", **stream):
        return ping(outboxd, url, nats={"subject": subject, "inbox_prefix": inbox}, **stream,
                    auth={"type": "basic", "username": "relay", "password": password})

    assert attempt("ok.{{tenant}}") == attempt("full") == "accepted"
    assert [message.subject for message in nats.messages("OK")] == ["ok.outboxd-ping"]
    assert "the stream is full" in attempt("full")
    assert attempt("none") == "no JetStream stream takes the subject none"
    assert attempt("denied") == "the user has no permission to publish to the subject denied"
    assert "may not subscribe to its inbox" in attempt("ok.a", inbox="_INBOX")
    assert "refused the login" in attempt("ok.a", password="wrong")
    with nats.client() as client:
        client.subscribe("heard")
        assert attempt("heard", timeout="300ms").startswith("timeout: ")

    silent = receiver.url.replace("http://", "nats://")
    assert "no greeting" in attempt("ok.a", silent, connect_timeout="100ms")
    assert attempt("ok.a", f"nats://127.0.0.1:{free_port()},127.0.0.1:{nats.port}") == "accepted"


def test_pings_are_answered_and_the_answers_do_not_pile_up(outboxd, keep):
    """A stand-in for a server, which sends many pings at once."""
    listener = keep(socket.create_server(("127.0.0.1", 0)))
    listener.settimeout(TIMEOUT)
    outboxd.configure(streams={"bus": {"url": f"nats://127.0.0.1:{listener.getsockname()[1]}"}})
    with ThreadPoolExecutor() as pool:
        pool.submit(outboxd.run, "ping", "bus", status=None)
        with listener.accept()[0] as connection, connection.makefile("rb") as lines:
            connection.settimeout(TIMEOUT)
            connection.sendall(b'INFO {"headers":true}\r\n' + b"PING\r\n" * 1000)
            assert b"PONG\r\n" in lines
            connection.sendall(b"PING\r\nPONG\r\nPONG\r\n")
            assert list(takewhile(lambda line: b"HPUB" not in line, lines)) == [b"PONG\r\n"]


def test_tls(outboxd, nats, authority):
    url, trusting = nats.url.replace("nats:", "nats+tls:"), {"ca_file": authority.ca_file}
    assert "offers no TLS" in ping(outboxd, url, tls=trusting)

    certificate, key = map(nats.lend, authority.issue("server", "DNS:localhost"))
    nats.stop()
    nats.settings = (f'tls {{cert_file: "{certificate}", key_file: "{key}", verify: true, '
                     f'ca_file: "{nats.lend(authority.ca_file)}", timeout: 30}}')
    nats.start()
    client = dict(zip(("cert_file", "key_file"), authority.issue("client")))
    named = url.replace("127.0.0.1", "localhost")
    assert ping(outboxd, named, tls={**trusting, **client}) == "accepted"
    assert "use nats+tls://" in ping(outboxd, nats.url)
    assert ping(outboxd, url, tls={**trusting, **client}).startswith("TLS: ")
    assert ping(outboxd, named, tls=client).startswith("TLS: ")
    assert ping(outboxd, named, tls=trusting).startswith(("TLS: ", "network: "))


def test_token_and_nkey(outboxd, nats, tmp_path):
    user, stranger = Nkey("U", tmp_path), Nkey("U", tmp_path)
    (tmp_path / "user.nk").write_text(f"\ufeff{user.seed}\r\n")
    for settings, good, bad in (
            ("token: s3cret", {"type": "bearer", "token": "s3cret"}, None),
            (f"users: [{{nkey: {user.public}}}]", {"type": "nkey", "seed": "${file:user.nk}"},
             {"type": "nkey", "seed": stranger.seed})):
        nats.stop()
        nats.settings = f"authorization {{{settings}}}"
        nats.start()
        assert ping(outboxd, nats.url, auth=good) == "accepted"
        assert "refused the login" in ping(outboxd, nats.url, **{"auth": bad} if bad else {})


def test_creds_and_an_accounts_own_limit(outboxd, keep, tmp_path):
    operator, system, account, user = (Nkey(role, tmp_path) for role in "OAAU")
    unlimited = dict.fromkeys(["subs", "data", "payload"], -1)
    limits = {**unlimited, "payload": 5000, "conn": -1, "disk_storage": -1, "streams": -1,
              "consumer": -1}
    nats = keep(Nats(f"""
        operator: {operator.issue(operator, "operator")}
        system_account: {system.public}
        resolver: MEMORY
        resolver_preload: {{
            {system.public}: {operator.issue(system, "account")}
            {account.public}: {operator.issue(account, "account", limits=limits)}
        }}"""))
    jwt, file = account.issue(user, "user", **unlimited), tmp_path / "user.creds"
    file.write_text(user.creds(jwt))
    with nats.client(file) as client:
        client.add_stream("EVENTS", "outbox.>")

    file.write_text(user.creds(jwt), newline="\r\n")
    auth = {"type": "creds", "creds": "${file:user.creds}"}
    assert ping(outboxd, nats.url, auth=auth) == "accepted"
    assert "max_payload of 5000" in ping(outboxd, nats.url, auth=auth,
                                         template={"text": os.urandom(3000).hex()})
    file.write_text(Nkey("U", tmp_path).creds(jwt))
    assert "refused the login" in ping(outboxd, nats.url, auth=auth)


def test_preview(outboxd, db):
    url = f"nats://127.0.0.1:{free_port()}"
    outboxd.env["REGION"] = "hidden-region"
    set_up(outboxd, url, auth={"type": "bearer", "token": "s3cret"},
           nats={"subject": "${REGION}.{{action}}", "headers": {"Kind": "{{action}}"}})
    db.emit(id="e 1", action="order.paid")
    head, body = outboxd.run("preview", "bus").stdout.split("\n\n")
    assert head.splitlines() == [f"HPUB {url}/****.order.paid", "Nats-Msg-Id: e%201",
                                 "Kind: order.paid"]
    assert json.loads(body)["id"] == "e 1"
