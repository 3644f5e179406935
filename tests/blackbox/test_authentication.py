"""Every auth type, as a receiver sees it, and that no secret gets anywhere else."""

import base64
import hashlib
import hmac
import re
import time

import pytest

from harness import ROOT, Fault, Reply, wait_until

KEYS = [b"0123456789abcdef0123456789abcdef", b"the secret before the rotation.."]
SECRETS = ["whsec_" + base64.b64encode(key).decode() for key in KEYS]


def configure(outboxd, url, **stream):
    outboxd.configure(streams={"audit": {"url": url, **stream}})


def basic(pair):
    return "Basic " + base64.b64encode(pair.encode()).decode()


def standard_signatures(request):
    headers = request.headers
    message = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + request.body
    return ["v1," + base64.b64encode(hmac.digest(key, message, "sha256")).decode() for key in KEYS]


@pytest.mark.parametrize("auth, header", [
    ({"type": "none"}, None),
    ({"type": "bearer", "token": "t0k.en"}, "Bearer t0k.en"),
    ({"type": "splunk", "token": "a-b-c"}, "Splunk a-b-c"),
    ({"type": "api_key", "token": "aWQ6a2V5=="}, "ApiKey aWQ6a2V5=="),
    ({"type": "basic", "username": "zoë", "password": "p:ss wörd"}, basic("zoë:p:ss wörd")),
])
def test_authorization_header(outboxd, receiver, auth, header):
    configure(outboxd, receiver.url, auth=auth)
    outboxd.run("ping", "audit")
    assert receiver.requests[0].headers.get_all("Authorization") == (header and [header])


def test_login_in_the_url_is_basic_auth(outboxd, receiver):
    configure(outboxd, receiver.url.replace("//", "//me:p%40ss@") + "/in?x=1#part")
    outboxd.run("ping", "audit")
    (request,) = receiver.requests
    assert (request.path, request.headers["Authorization"]) == ("/in?x=1", basic("me:p@ss"))


def test_custom_headers_replace_the_usual_ones(outboxd, receiver):
    headers = {"DD-API-KEY": "k", "user-agent": "shop", "content-type": "text/x", "Host": "siem"}
    configure(outboxd, receiver.url, http={"headers": headers})
    outboxd.run("ping", "audit")
    for name, value in headers.items():
        assert receiver.requests[0].headers.get_all(name) == [value]


@pytest.mark.parametrize("prefix", [None, "X-Shop"])
def test_hmac_signs_the_body_before_compression(outboxd, receiver, prefix):
    auth = {"type": "hmac", "secret": "00ff", **({"header_prefix": prefix} if prefix else {})}
    configure(outboxd, receiver.url, auth=auth, http={"compression": "gzip"})
    before = int(time.time())
    outboxd.run("ping", "audit")

    (request,) = receiver.requests
    stamp = request.headers[f"{prefix or 'X-Outboxd'}-Timestamp"]
    digest = hmac.digest(b"00ff", f"{stamp}.".encode() + request.body, "sha256").hex()
    assert request.headers[f"{prefix or 'X-Outboxd'}-Signature"] == f"t={stamp},v1={digest}"
    assert before <= int(stamp) <= time.time()
    assert request.raw_body != request.body


def test_standard_webhooks_signs_each_attempt_afresh_with_every_secret(outboxd, db, receiver):
    configure(outboxd, receiver.url, format="webhook", retry={"base": "10ms"},
              auth={"type": "standard_webhooks", "secret": SECRETS})
    outboxd.migrate()
    (event_id,) = db.emit(1)
    receiver.script(Reply(503, headers={"Retry-After": "1"}))
    outboxd.drain()

    first, second = receiver.requests
    for request in first, second:
        assert request.headers["webhook-id"] == event_id
        assert request.headers["webhook-signature"].split(" ") == standard_signatures(request)
    assert int(first.headers["webhook-timestamp"]) < int(second.headers["webhook-timestamp"])


@pytest.mark.parametrize("kind, name", [("hmac", "verify_hmac"),
                                        ("standard_webhooks", "verify_standard_webhook")])
def test_the_verifiers_in_the_manual(outboxd, receiver, kind, name):
    manual = {}
    for code in re.findall(r"```python(.*?)```", (ROOT / "docs/authentication.md").read_text(),
                           re.DOTALL):
        exec(code, manual)
    configure(outboxd, receiver.url, format="webhook", auth={"type": kind, "secret": SECRETS[0]})
    outboxd.run("ping", "audit")
    (request,) = receiver.requests
    assert manual[name](SECRETS[0], request.headers, request.body)
    assert not manual[name](SECRETS[0], request.headers, request.body + b" ")
    assert not manual[name](SECRETS[1], request.headers, request.body)


def test_a_signed_batch_has_an_id_that_follows_its_content(outboxd, db, receiver):
    configure(outboxd, receiver.url, auth={"type": "standard_webhooks", "secret": SECRETS})
    outboxd.migrate()
    db.emit(3)
    outboxd.drain()
    (request,) = receiver.requests
    assert request.headers["webhook-id"] == "batch_" + hashlib.sha256(request.body).hexdigest()
    assert request.headers["webhook-signature"].split(" ") == standard_signatures(request)


@pytest.mark.parametrize("auth", [{"type": "none"},
                                  {"type": "standard_webhooks", "secret": SECRETS}])
def test_an_id_that_no_header_can_carry_goes_as_its_hash(outboxd, db, receiver, auth):
    configure(outboxd, receiver.url, format="webhook", auth=auth)
    outboxd.migrate()
    odd = ["a\r\nX-Forged: 1", "order.7", " padded ", "né", "x" * 1000]
    for event_id in ["order-7", *odd]:
        db.emit(1, id=event_id)
    outboxd.drain()

    assert {request.ids[0]: request.headers["webhook-id"] for request in receiver.requests} == {
        "order-7": "order-7", **{text: hashlib.sha256(text.encode()).hexdigest() for text in odd}}
    assert not any(request.headers["X-Forged"] for request in receiver.requests)


def test_no_secret_reaches_a_log_a_column_or_an_output(outboxd, db, receiver):
    """Every secret has HUSH in it, and the receiver repeats whatever it is sent."""
    def echo(request):
        text = f"{request.path} {request.headers} {request.raw_body.decode()}"
        how = request.path.rpartition("how=")[2]
        if how == "close":
            return Fault.CLOSE
        return Reply(int(how), {"error": text, "error_description": text, "text": text, "code": 4},
                     {"Location": request.path})

    def url(how):
        return receiver.url.replace("//", "//HUSH:HUSH@") + f"/HUSH?key=HUSH&how={how}"

    receiver.handler = echo
    streams = {
        "bearer": {"url": url(401), "auth": {"type": "bearer", "token": "HUSH"}},
        "basic": {"url": url(302), "auth": {"type": "basic", "username": "u", "password": "HUSH"}},
        "splunk": {"url": url(403), "format": "splunk_hec",
                   "auth": {"type": "splunk", "token": "HUSH"}},
        "hmac": {"url": url("close"), "auth": {"type": "hmac", "secret": "HUSH"}},
        "oauth2": {"url": url(200), "auth": {"type": "oauth2", "token_url": url(400),
                                             "client_id": "c", "client_secret": "HUSH"}},
        "tls": {"url": url(200).replace("http:", "https:"), "http": {"connect_timeout": "200ms"}},
        "proxy": {"url": url(407), "http": {"proxy": receiver.url.replace("//", "//u:HUSH@")}},
    }
    outboxd.configure(streams=streams, log={"level": "debug"},
                      defaults={"http": {"headers": {"X-Key": "HUSH"}}})
    outboxd.migrate()
    db.emit(1)
    relay = outboxd.start()
    wait_until(lambda: all(db.column("SELECT last_error FROM outbox.stream_health")), "failures")
    relay.stop()

    seen = [relay.log(), *db.column("SELECT last_error FROM outbox.stream_health"),
            *db.column("SELECT last_error FROM outbox.deliveries")]
    for name in streams:
        for command in ("ping", name), ("preview", name):
            done = outboxd.run(*command, status=1 if "ping" in command else 0)
            seen += [done.stdout, done.stderr]
    for text in seen:
        for secret in "HUSH", basic("u:HUSH")[6:], basic("HUSH:HUSH")[6:]:
            assert secret not in text
