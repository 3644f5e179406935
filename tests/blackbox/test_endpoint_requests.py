"""What an endpoint's server receives: every format and auth type, and a row's text as typed."""

import base64
import hmac
from urllib.parse import parse_qs

from harness import Receiver, Reply, wait_until

FORMATS = ["ndjson", "json", "webhook", "cloudevents", "splunk_hec", "elasticsearch", "otlp", "cef",
           "gelf", "leef", "ocsf"]


def standard_signature(request, secret):
    headers = request.headers
    message = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + request.body
    key = base64.b64decode(secret.removeprefix("whsec_"))
    return "v1," + base64.b64encode(hmac.digest(key, message, "sha256")).decode()


def hmac_header(request, *secrets):
    stamp = request.headers["X-Outboxd-Timestamp"]
    return f"t={stamp}" + "".join(
        ",v1=" + hmac.digest(secret.encode(), f"{stamp}.".encode() + request.body, "sha256").hex()
        for secret in secrets)


def next_request(rig, name):
    """Sends the tenant `acme` an event, and returns the request that it makes at /NAME."""
    (event,) = rig.db.emit(tenant="acme")
    wait_until(lambda: event in rig.accepted(name), f"the event at /{name}")
    return rig.requests(name)[-1]


def test_every_format_sends_what_a_stream_would(rig, endpoints):
    def answer(request):
        if "elasticsearch" in request.path:
            return Reply(200, {"errors": False, "items": [{"create": {"status": 201}}]})
        return 202 if "gelf" in request.path else Reply(200, {"code": 0})

    rig.receiver.handler = answer
    keys = {name: {"format": name, "redact": {"payload.password": "drop"}} for name in FORMATS}
    endpoints.migrate(keys, streams=keys)
    for name in FORMATS:
        endpoints.add(f"own-{name}", type=name)
    rig.db.emit(tenant="acme", payload={"user": "ann", "password": "hunter2"})
    assert rig.outboxd.drain()["delivered"] == 2 * len(FORMATS)

    for name in FORMATS:
        ours, theirs = (next(r for r in rig.receiver.requests if r.path.split("/")[1] == start)
                        for start in (f"own-{name}", name))
        assert ours.path.replace("own-", "") == theirs.path
        assert ours.headers["Content-Type"] == theirs.headers["Content-Type"]
        assert b"acme" in ours.body and b"hunter2" not in ours.body
        if name != "otlp":  # which has the time at which the relay saw the event
            assert ours.body == theirs.body


def test_every_auth_type(rig, endpoints, keep):
    def grant(request):
        form = parse_qs(request.body.decode())
        client = "-".join(form["client_id"] + form["client_secret"])
        return Reply(200, {"access_token": client, "token_type": "bearer", "expires_in": 3600})

    tokens = keep(Receiver(grant))
    expected = {"none": None, "bearer": "Bearer s3cret", "splunk": "Splunk s3cret",
                "api_key": "ApiKey s3cret", "oauth2": "Bearer shop-s3cret",
                "basic": "Basic " + base64.b64encode(b"ann:s3cret").decode()}
    settings = {"basic": {"username": "ann"},
                "oauth2": {"client_id": "shop", "token_url": f"{tokens.url}/token"}}
    endpoints.migrate({name: {"auth": {"type": name}} for name in expected})
    for name in expected:
        endpoints.add(name, type=name, secret="s3cret", settings=settings.get(name))
    endpoints.add("rival", type="oauth2", secret="other", settings=settings["oauth2"])
    relay = rig.start()
    for _ in range(2):
        for name, header in {**expected, "rival": "Bearer shop-other"}.items():
            assert next_request(rig, name).headers["Authorization"] == header
    assert len(tokens.requests) == 2 and "s3cret" not in relay.log()


def test_earlier_secrets_sign_until_their_overlap_ends(rig, endpoints):
    endpoints.migrate({"webhook": {"format": "webhook", "auth": {"type": "standard_webhooks"}},
                       "hmac": {"auth": {"type": "hmac"}}})
    endpoints.add("a")
    endpoints.add("b", type="hmac")
    secrets = {name: [endpoints.row(name)["secret"]] for name in "ab"}
    rig.start()

    def signs_with(count):
        standard, plain = next_request(rig, "a"), next_request(rig, "b")
        newest, *earlier = secrets["b"][:count]
        return (standard.headers["webhook-signature"].split()
                == [standard_signature(standard, secret) for secret in secrets["a"][:count]]
                and plain.headers["X-Outboxd-Signature"] == hmac_header(plain, newest)
                and plain.headers["X-Outboxd-Signature-Previous"]
                == (hmac_header(plain, *earlier) if earlier else None))

    def rotate(overlap):
        for name in "ab":
            secrets[name].insert(0, endpoints.call("rotate_secret", "acme", f"ep:{name}", overlap))

    assert signs_with(1)
    rotate("1 hour")
    assert signs_with(2)
    rotate("1 hour")
    assert signs_with(3)
    rotate("0")
    assert signs_with(1)
    rotate("1 second")
    wait_until(lambda: signs_with(1), "the overlap to end")


def test_a_rows_text_is_sent_as_typed(rig, endpoints, tmp_path):
    (tmp_path / "private").write_text("the relay's file")
    typed = f"${{PRIVATE}}${{file:{tmp_path}/private}}{{{{id}}}}%s%n"
    endpoints.migrate({"hec": {"format": "splunk_hec", "auth": {"type": "splunk"},
                               "row_settings": ["index"]}},
                      streams={"audit": {"auth": {"type": "bearer", "token": "operators"}}})
    endpoints.add("a", type="hec", url=f"{rig.receiver.url}/a/in?q=${{PRIVATE}}", secret=typed,
                  headers={"X-Typed": typed}, secret_headers={"X-Hidden": typed},
                  settings={"index": f'{typed}","host":"x'})
    rig.receiver.handler = lambda _: Reply(200, {"code": 0}, {"Set-Cookie": "session=1"})
    rig.db.emit(tenant="acme")
    rig.outboxd.drain(env={"PRIVATE": "the relay's variable"})

    (request,) = (request for request in rig.receiver.requests if request.path != "/audit")
    assert request.path.endswith("?q=${PRIVATE}")
    assert request.headers.get_all("Authorization") == [f"Splunk {typed}"]
    assert request.headers["X-Typed"] == request.headers["X-Hidden"] == typed
    assert request.events[0]["index"] == f'{typed}","host":"x'


def test_a_row_that_its_type_no_longer_allows_waits_and_harms_no_other(rig, endpoints):
    endpoints.migrate({"webhook": {}})
    endpoints.add("a", headers={"X-Plan": "mine"})
    endpoints.add("b")
    endpoints.migrate({"webhook": {"http": {"headers": {"X-Plan": "the operator's"}}}})
    relay = rig.start()
    for _ in range(3):
        next_request(rig, "b")
    wait_until(lambda: endpoints.health("a")["last_error"], "the cause")
    assert "X-Plan" in endpoints.health("a")["last_error"]
    assert set(rig.states("ep:a").values()) == {("pending", 0)} and not rig.requests("a")
    assert relay.log().count("the events of endpoint ep:a wait") == 1

    endpoints.change("a", headers=None)
    rig.db.emit(tenant="acme")
    wait_until(lambda: len(rig.accepted("a")) == 4, "the backlog")
    wait_until(lambda: not endpoints.health("a")["last_error"], "the error to be cleared")
