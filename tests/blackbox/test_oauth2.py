"""The client credentials grant, against a token server that follows RFC 6749."""

import base64
import itertools
import json
import threading
from urllib.parse import parse_qs, unquote_plus

import pytest

from harness import Fault, Receiver, Reply, wait_until

CLIENT = ("shop: audit", "s&cr=t +%/é")


class TokenServer(Receiver):
    """Issues token-1, token-2 and so on. It takes credentials one `way`: "form" or "basic"."""

    def __init__(self, way="form", **options):
        self.way = way
        self.extra = {"expires_in": 3600}
        self.numbers = itertools.count(1)
        super().__init__(self.grant, **options)

    def grant(self, request):
        form = {key: value for key, (value,) in parse_qs(request.body.decode()).items()}
        header = request.headers["Authorization"]
        if (request.headers["Content-Type"] != "application/x-www-form-urlencoded"
                or form["grant_type"] != "client_credentials"
                or (header and "client_secret" in form)):
            return Reply(400, {"error": "invalid_request"})
        client = (form.get("client_id"), form.get("client_secret"))
        if self.way == "basic":
            pair = base64.b64decode((header or "").removeprefix("Basic ")).decode()
            client = tuple(map(unquote_plus, pair.split(":")))
        if client != CLIENT:
            return Reply(401, {"error": "invalid_client"})
        if form.get("scope") != "logs:write https://example.com/.default":
            return Reply(400, {"error": "invalid_scope"})
        return Reply(200, {"access_token": f"token-{next(self.numbers)}", "token_type": "bearer",
                           **self.extra})


@pytest.fixture
def tokens(keep):
    return keep(TokenServer())


def configure(outboxd, receiver, tokens, http=None, **changes):
    auth = {"type": "oauth2", "token_url": tokens.url + "/token", "client_id": CLIENT[0],
            "client_secret": CLIENT[1], "scope": "logs:write https://example.com/.default"}
    outboxd.configure(streams={"audit": {
        "url": receiver.url, "format": "webhook", "auth": {**auth, **changes},
        "retry": {"base": "20ms"}, "http": {"max_in_flight": 8, **(http or {})}}})


def bearers(receiver):
    return [request.headers["Authorization"].removeprefix("Bearer ")
            for request in receiver.requests]


def test_one_token_serves_every_request(outboxd, db, receiver, tokens):
    configure(outboxd, receiver, tokens, http={"headers": {"X-Key": "for the destination"}})
    outboxd.migrate()
    db.emit(40)
    assert outboxd.drain()["delivered"] == 40
    assert bearers(receiver) == ["token-1"] * 40
    (request,) = tokens.requests
    assert request.headers["X-Key"] is None


def test_audience_and_further_fields_go_in_the_token_request(outboxd, receiver, tokens):
    fields = {"resource": "https://logs.example.com/?a=1&b=é", "organization": "org 7"}
    configure(outboxd, receiver, tokens, audience="https://api.example.com/", form=fields)
    outboxd.run("ping", "audit")
    form = {name: value for name, (value,) in parse_qs(tokens.requests[0].body.decode()).items()}
    assert form.items() >= {"audience": "https://api.example.com/", **fields}.items()

    configure(outboxd, receiver, tokens, form={"grant_type": "password"})
    outboxd.run("ping", "audit", status=1)
    assert parse_qs(tokens.requests[-1].body.decode())["grant_type"] == ["password"]

    configure(outboxd, receiver, tokens, form={"audience": "x"})
    assert "set auth.audience" in outboxd.run("check", status=2).stderr


def test_a_401_gets_one_new_token_and_costs_no_attempt(outboxd, db, receiver, tokens):
    configure(outboxd, receiver, tokens)
    outboxd.migrate()
    db.emit(40)
    receiver.handler = lambda r: 401 if r.headers["Authorization"] == "Bearer token-1" else 200
    result = outboxd.drain()
    assert (result["delivered"], result["failed"], len(tokens.requests)) == (40, 0, 2)
    assert db.scalar("SELECT max(attempts) FROM outbox.deliveries") == 0


def test_a_second_401_is_a_failure(outboxd, receiver, tokens):
    configure(outboxd, receiver, tokens)
    receiver.script(then=401)
    assert "HTTP 401" in outboxd.run("ping", "audit", status=1).stdout
    assert bearers(receiver) == ["token-1", "token-2"]


def test_a_lasting_401_does_not_fetch_a_token_for_each_probe(outboxd, db, receiver, tokens):
    configure(outboxd, receiver, tokens)
    outboxd.configure(json.loads(outboxd.config.read_text()),
                      defaults={"circuit_breaker": {"cooldown": "1ms"}, "retry": {"max": "20ms"}})
    outboxd.migrate()
    db.emit(5)
    receiver.script(then=401)
    outboxd.start()
    receiver.wait_for_requests(40)
    assert len(tokens.requests) <= 8  # the waits double from a second, so nine take two minutes

    stale = len(tokens.requests)
    receiver.handler = lambda r: 200 if int(r.headers["Authorization"][-1]) > stale else 401
    receiver.wait_for_events(5)


def test_a_token_is_renewed_early_while_it_still_serves(outboxd, db, receiver, tokens):
    """The renewal is held up, so what arrives meanwhile has not waited for it."""
    released = threading.Event()

    def grant(request):
        if len(tokens.requests) > 1:
            released.wait(30)
        return tokens.grant(request)

    def send_one():
        db.emit(1)
        receiver.wait_for_events(len(sent) + 1)
        sent.append(bearers(receiver)[-1])
        return sent[-1]

    sent = []
    tokens.extra, tokens.handler = {"expires_in": "6"}, grant
    configure(outboxd, receiver, tokens)
    outboxd.migrate()
    outboxd.start()
    wait_until(lambda: send_one() and len(tokens.requests) == 2, "a renewal", interval=0.1)
    assert send_one() == "token-1"
    released.set()
    wait_until(lambda: send_one() == "token-2", "the new token")


def test_an_expired_token_is_not_sent(outboxd, db, receiver, tokens):
    tokens.extra = {"expires_in": 0.0001}
    configure(outboxd, receiver, tokens, http={"max_in_flight": 1})
    outboxd.migrate()
    db.emit(3)
    outboxd.drain()
    assert bearers(receiver) == ["token-1", "token-2", "token-3"]


def test_a_server_that_wants_basic_auth_gets_it_from_then_on(outboxd, receiver, tokens):
    tokens.way = "basic"
    configure(outboxd, receiver, tokens)
    receiver.script(401)
    outboxd.run("ping", "audit")
    assert [request.status for request in tokens.requests] == [401, 200, 200]


def test_events_wait_out_a_token_server_that_is_down(outboxd, db, receiver, tokens):
    configure(outboxd, receiver, tokens)
    outboxd.migrate()
    tokens.stop()
    ids = db.emit(3)
    relay = outboxd.start("--until-empty")
    relay.wait_for_log(f"OAuth2 token: connect: cannot reach 127.0.0.1:{tokens.port}")
    tokens.start()
    outboxd.run("resume", "audit")
    relay.wait()
    assert sorted(receiver.ids()) == sorted(ids)


def test_the_token_server_may_have_the_private_authority(outboxd, receiver, authority, keep):
    tokens = keep(TokenServer(tls=authority.server_context()))
    configure(outboxd, receiver, tokens, http={"tls": {"ca_file": authority.ca_file}})
    outboxd.run("ping", "audit")
    assert bearers(receiver) == ["token-1"]


@pytest.mark.parametrize("changes, reply, reason", [
    ({"client_secret": "wrong"}, None, "HTTP 401, invalid_client; check client_id and client_s"),
    ({"scope": "other"}, None, "HTTP 400, invalid_scope; check scope"),
    ({}, Reply(200, "<html>Sign in</html>"), "HTTP 200 without an access_token"),
    ({}, Reply(200, {"access_token": "a\r\nX-Forged: 1"}), "that no header can carry"),
    ({}, Reply(200, "[" * 100000), "HTTP 200 without an access_token"),
    ({}, Reply(200, endless=True), "more than the limit of 262144 bytes"),
    ({}, Reply(503, headers={"Retry-After": "7"}), "HTTP 503 (retry after 7s)"),
])
def test_why_there_is_no_token(outboxd, receiver, tokens, changes, reply, reason):
    configure(outboxd, receiver, tokens, **changes)
    if reply:
        tokens.script(then=reply)
    line = outboxd.run("ping", "audit", status=1).stdout
    assert line.startswith("audit: failed: OAuth2 token: ") and reason in line
    assert not receiver.requests


def test_stopping_while_requests_wait_for_a_token(outboxd, db, receiver, tokens):
    tokens.script(then=Fault.HANG)
    configure(outboxd, receiver, tokens)
    outboxd.configure(json.loads(outboxd.config.read_text()), shutdown_timeout="1s")
    outboxd.migrate()
    db.emit(5)
    relay = outboxd.start()
    tokens.wait_for_requests(1)
    relay.stop()
    assert db.query("SELECT state, attempts FROM outbox.deliveries") == [("pending", 0)] * 5
    assert len(tokens.requests) == 1
