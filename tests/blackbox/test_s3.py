"""The output s3, against a stand-in. tests/interop/test_minio.py has a real server."""

import select
import socket

import psycopg2
import pytest

from harness import ROOT, Fault, Reply, wait_until
from harness.archive import make_keys, preload_slow_disk
from harness.manual import blocks
from harness.s3 import AUTH, KEY_ID, ROLE, SECRET, FakeS3, error, ids_in

VARIABLES = {"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET}


@pytest.fixture
def s3(keep, outboxd):
    outboxd.env["HOME"] = str(outboxd.directory)
    return keep(FakeS3("eu-west-1"))


@pytest.fixture
def signing(tmp_path):
    """The stream's section `archive`, and the arguments that verify it."""
    private, public = make_keys(tmp_path / "archive")
    return {"signing_key": private.read_text()}, ["verify", "audit", "--public-key", public]


def ping(outboxd, stream, env=None):
    """The reason why the stream fails, or None. No secret may show, even in the reply."""
    outboxd.configure(streams={"audit": stream})
    result = outboxd.json("ping", "audit", "--json", "--reply", status=None, env=env)
    for secret in (SECRET, "granted/", "web.identity"):
        assert secret not in str(result) and secret.encode().hex(" ") not in str(result)
    return result["reason"]


def profile(key_id, secret, token=""):
    return (f"\ufeff[default]\r\naws_access_key_id = OTHER\r\n\r\n[audit]\r\n"
            f"aws_access_key_id = {key_id}\r\naws_secret_access_key = {secret}\r\n"
            f"aws_session_token = {token}\r\n").encode()


def test_events_are_stored_and_an_upload_whose_reply_is_lost_overwrites_nothing(rig, s3):
    def store_and_lose_reply(request):
        if len(s3.requests) == 2:
            s3.serve_request(request)
            return Fault.RESET

    s3.interfere = store_and_lose_reply
    rig.migrate({"audit": s3.stream(url="s3://audit/env=prod/logs/", auth=AUTH)})
    rig.start()
    ids = []
    for count in (1, 1, 1200):
        ids += rig.db.emit(count)
        rig.wait_until_settled()
    assert [request.status for request in s3.requests[:3]] == [200, None, 412]
    assert sorted(s3.ids()) == sorted(ids)
    assert all(key.startswith("env=prod/logs/2") for key in s3.objects)


def test_a_signed_archive_is_sealed_and_verified_page_by_page(rig, s3, signing):
    archive, verify = signing
    s3.page_size = 2
    s3.objects.update({"logs/": b"", "logs2/another stream": b"x"})
    rig.migrate({"audit": s3.stream(auth=AUTH, batch={"max_records": 2}, archive=archive)})
    rig.db.emit(10)
    rig.outboxd.drain()
    result = rig.outboxd.json(*verify, "--json")
    assert (result["objects"], result["findings"]) == (5, [])

    first, second = sorted(key for key in s3.objects if key.endswith(".gz"))[:2]
    added = f"{first} + a copy"
    s3.objects[added] = s3.objects[second] = s3.objects.pop(first)
    findings = rig.outboxd.json(*verify, "--json", status=1)["findings"]
    assert {"logs/" + finding["key"]: finding["kind"] for finding in findings} == {
        first: "missing", second: "changed", added: "unlisted"}


def test_verify_outlasts_a_short_outage_and_names_a_lasting_refusal(outboxd, s3, signing):
    archive, verify = signing
    assert ping(outboxd, s3.stream(auth=AUTH, archive=archive)) is None
    faults = iter([error(503, "SlowDown"), error(500, "InternalError"), error(502, "")])
    s3.interfere = lambda request: next(faults, None) if request.path.endswith(".gz") else None
    assert outboxd.json(*verify, "--json")["objects"] == 1

    s3.interfere = lambda request: error(403, "AccessDenied") if ".gz" in request.path else None
    assert "need s3:GetObject" in outboxd.run(*verify, status=1).stderr


def test_a_manifest_that_another_relay_beat_or_whose_reply_is_lost_forks_nothing(rig, s3, signing):
    archive, verify = signing
    rig.migrate({"audit": s3.stream(auth=AUTH, archive={**archive, "seal_every": "10ms"})})

    def at_next_manifest(act):
        def interfere(request):
            if request.method == "PUT" and request.path.removeprefix("/audit/") not in s3.objects:
                if "/manifests/" in request.path:
                    s3.interfere = lambda _: None
                    return act(request)
        s3.interfere = interfere

    def be_beaten(request):
        rig.outboxd.run("ping", "audit")
        beaten.append(request)

    def lose_reply(request):
        s3.serve_request(request)
        return error(500, "InternalError")

    relay, beaten = rig.start(), []
    rig.db.emit()
    relay.wait_for_log("sealed 1 object")
    at_next_manifest(be_beaten)
    rig.db.emit()
    assert wait_until(lambda: beaten and beaten[0].status, "the race to end") == 412
    at_next_manifest(lose_reply)
    rig.db.emit()
    relay.wait_for_log("cannot seal the archive: HTTP 500")
    rig.db.emit()
    rig.wait_until_settled()
    relay.stop()
    result = rig.outboxd.json(*verify, "--json")
    assert (result["objects"], result["findings"]) == (5, [])


def test_no_object_is_written_where_none_can_be_sealed(outboxd, s3, signing):
    stream = s3.stream(auth=AUTH, archive=signing[0])
    s3.interfere = lambda request: error(403, "AccessDenied") if "?" in request.path else None
    assert "need s3:ListBucket in the bucket audit" in ping(outboxd, stream)
    s3.interfere, s3.overwrites = lambda _: None, True
    assert "the store overwrites an object although told not to" in ping(outboxd, stream)
    assert not s3.ids()


def test_an_event_that_is_too_large_costs_only_itself(rig, s3):
    def refuse_large(request):
        if "large" in ids_in({request.path: request.raw_body}):
            return error(400, "EntityTooLarge")

    s3.interfere = refuse_large
    rig.migrate({"audit": s3.stream(auth=AUTH)})
    ids = rig.db.emit(3)
    rig.db.query("INSERT INTO outbox.events (id, action) VALUES ('large', 'a') RETURNING id")
    ids += rig.db.emit(3)
    rig.outboxd.drain(status=None)
    assert sorted(s3.ids()) == sorted(ids)
    assert rig.db.query("SELECT event_id FROM outbox.dead_letters") == [("large",)]


def test_every_refusal_holds_the_events_and_slow_down_throttles(rig, s3):
    replies = iter([error(404, "NoSuchBucket"), error(403, "AccessDenied"), error(503, "SlowDown"),
                    error(400, "InvalidArgument"), Reply(200, "<html>Log in</html>")])
    s3.interfere = lambda _: next(replies, None)
    rig.migrate({"audit": s3.stream(auth=AUTH)})
    ids = rig.db.emit()
    rig.start()
    rig.wait_until_settled()
    assert s3.ids() == ids
    assert rig.db.query("SELECT result, status FROM outbox.attempts ORDER BY id") == [
        ("failed", 404), ("failed", 403), ("throttled", 503), ("failed", 400), ("failed", 200)]


def test_ping_names_what_is_wrong(outboxd, s3):
    s3.keys["TEMPORARY"] = "secret", "granted/token"
    temporary = {**AUTH, "access_key_id": "TEMPORARY", "session_token": "granted/token"}
    assert ping(outboxd, s3.stream(), VARIABLES) is None
    assert "the bucket other does not exist" in ping(
        outboxd, s3.stream(url="s3://other"), VARIABLES)
    assert "is in eu-west-1, not in us-east-1; set s3.region" in ping(
        outboxd, s3.stream(s3={"endpoint": s3.url}), VARIABLES)
    assert "secret access key from the stream's auth is wrong" in ping(
        outboxd, s3.stream(auth=temporary))
    s3.expired.add("TEMPORARY")
    assert "session token from the stream's auth has expired" in ping(
        outboxd, s3.stream(auth=temporary))
    assert "there are none in the stream's auth, the environment or" in ping(outboxd, s3.stream())
    assert "in the environment: the session token holds a space" in ping(
        outboxd, s3.stream(), {**VARIABLES, "AWS_SESSION_TOKEN": "granted/\r\nHost: x"})
    assert "the variable AWS_REGION must be" in ping(
        outboxd, s3.stream(s3={"endpoint": s3.url}), {**VARIABLES, "AWS_REGION": "a b"})


def test_the_credentials_file_is_read_again_when_its_keys_are_refused(rig, s3):
    file = rig.outboxd.directory / ".aws/credentials"
    file.parent.mkdir()
    file.write_bytes(profile(KEY_ID, SECRET))
    rig.migrate({"audit": s3.stream(retry={"base": "100ms", "max": "100ms"})})
    rig.outboxd.env["AWS_PROFILE"] = "audit"
    ids = rig.db.emit()
    rig.start()
    rig.wait_until_settled()

    s3.keys = {"NEXT": ("next/secret", "next/token==")}
    file.write_bytes(profile("NEXT", *s3.keys["NEXT"]))
    ids += rig.db.emit()
    rig.wait_until_settled()
    assert (sorted(s3.ids()), s3.signers) == (sorted(ids), [KEY_ID, "NEXT"])


def test_a_web_identity_is_renewed_with_its_new_token(rig, s3, tmp_path):
    token = tmp_path / "token"
    token.write_text(s3.web_token + "\n")
    rig.outboxd.env.update(AWS_ROLE_ARN=ROLE, AWS_WEB_IDENTITY_TOKEN_FILE=str(token),
                           AWS_ENDPOINT_URL_STS=s3.url)
    s3.lifetime = 2
    rig.migrate({"audit": s3.stream()})
    relay = rig.start()

    def signer_of_next_event():
        rig.db.emit()
        rig.wait_until_settled()
        return s3.signers[-1]

    assert signer_of_next_event() == "ASIAGRANT1"
    s3.lifetime, s3.web_token = 3600, "web.identity/2"
    token.write_text(s3.web_token)
    wait_until(lambda: signer_of_next_event() != "ASIAGRANT1", "new keys")
    relay.stop()
    assert rig.db.scalar("SELECT count(*) FROM outbox.attempts") == 0

    s3.web_token = "another"
    assert "STS answered HTTP 403 InvalidIdentityToken" in ping(rig.outboxd, s3.stream())


@pytest.mark.parametrize("method", ["POST", "PUT"])
def test_a_relay_stops_while_sts_or_s3_hangs(rig, s3, tmp_path, method):
    (tmp_path / "token").write_text(s3.web_token)
    auth = {"type": "aws", "role_arn": ROLE, "web_identity_token_file": tmp_path / "token",
            "sts_endpoint": s3.url}
    s3.interfere = lambda request: Fault.HANG if request.method == method else None
    rig.migrate({"audit": s3.stream(auth=auth, timeout="1h"), "other": {}}, shutdown_timeout="50ms")
    relay = rig.start()
    rig.db.emit()
    wait_until(lambda: any(request.method == method for request in s3.requests), "a request")
    rig.wait_for(rig.db.emit())
    relay.stop()
    assert rig.health().pending == 2


def test_a_credentials_file_that_hangs_holds_no_other_stream(rig, s3, tmp_path):
    hang = preload_slow_disk(rig.outboxd.env, tmp_path)
    stream = s3.stream(auth={"type": "aws", "credentials_file": hang}, timeout="200ms")
    names = [f"bucket{i}" for i in range(4)]  # as many as libuv's pool has threads
    rig.migrate({**dict.fromkeys(names, stream), "siem": {"http": {"compression": "gzip"}}})
    relay = rig.start()
    hang.touch()
    rig.db.emit()
    wait_until(lambda: rig.db.scalar(
        "SELECT count(DISTINCT stream) FROM outbox.attempts WHERE error LIKE %s",
        "%reading it took longer%") == len(names), "each reading to time out")
    rig.wait_for(rig.db.emit(message="long enough for the thread pool " * 2000))
    relay.stop()


BUCKETS = {"bucket": {"schemes": ["s3"], "auth": {"type": "aws"},
                      "row_settings": ["region", "endpoint", "addressing"]}}


def add_bucket(endpoints, name, url="s3://audit/acme", secret="acme/secret", **settings):
    return endpoints.add(name, type="bucket", url=url, secret=secret,
                         settings={"access_key_id": "ACME", **settings})


def test_an_endpoint_signs_with_its_own_keys_behind_the_guard(rig, endpoints, names, authority,
                                                              keep, signing):
    s3 = keep(FakeS3(tls=authority.server_context("DNS:audit.s3.test,IP:127.0.0.1")))
    private = keep(socket.create_server(("127.0.0.2", s3.port)))
    s3.keys["ACME"] = "acme/secret", None
    names.records.update({"audit.s3.test": ["127.0.0.1"], "private.test": ["127.0.0.2"]})
    rig.outboxd.env.update(VARIABLES, AWS_SESSION_TOKEN="the relay's", AWS_REGION="eu-north-1")
    endpoints.migrate({"bucket": {**BUCKETS["bucket"], "tls": {"ca_file": authority.ca_file}}},
                      section={"secret_key": "k" * 32}, defaults={"archive": signing[0]})
    add_bucket(endpoints, "good", endpoint=f"https://s3.test:{s3.port}", addressing="virtual")
    add_bucket(endpoints, "private", endpoint=f"https://private.test:{s3.port}")
    rig.start()
    wait_until(lambda: endpoints.row("good")["secret"].startswith("sealed:"), "the sealing")
    ids = rig.db.emit(3, tenant="acme")
    rig.db.emit(tenant="another")
    wait_until(lambda: not endpoints.pending("good"), "the delivery")
    assert (sorted(s3.ids()), set(s3.signers)) == (sorted(ids), {"ACME"})
    assert not any("manifests" in key for key in s3.objects)
    assert wait_until(lambda: endpoints.health("private")["last_error"], "a failure").endswith(
        "is not a public address")
    assert not select.select([private], [], [], 0)[0]


def test_a_type_has_no_keys_of_the_relays(outboxd, signing):
    for keys, cause in [({"archive": signing[0]}, "archive.signing_key cannot be set"),
                        ({"auth": AUTH}, "auth.access_key_id cannot be set"),
                        ({"auth": {"type": "aws", "profile": "a"}}, "auth.profile cannot be set")]:
        outboxd.configure(endpoints={"types": {"bucket": {**BUCKETS["bucket"], **keys}}})
        assert cause in outboxd.run("check", status=2).stderr


def test_a_bad_bucket_fails_its_own_statement(endpoints):
    endpoints.migrate(BUCKETS)
    for cause, columns in [
        ("url must start with s3://", {"url": "https://audit.test/"}),
        ("url must have the form s3://BUCKET/PREFIX", {"url": "s3://127.0.0.2:9000/audit"}),
        ("url must have the form s3://BUCKET/PREFIX", {"url": "s3://audit/a/../b"}),
        ("url must have the form s3://BUCKET/PREFIX", {"url": "s3://audit/" + "a" * 251}),
        ("secret is missing", {"secret": None}),
        ("settings.access_key_id is missing", {"access_key_id": ""}),
        ("settings.access_key_id must be ASCII without spaces", {"access_key_id": "a b"}),
        ("settings.region must be a region's code", {"region": "x.test/"}),
        ("settings.endpoint must be an https URL", {"endpoint": "http://s3.test"}),
        ("settings has a key that type bucket does not take", {"profile": "default"}),
    ]:
        with pytest.raises(psycopg2.errors.CheckViolation, match=cause):
            add_bucket(endpoints, "bad", **columns)

    add_bucket(endpoints, "good", url="s3://audit/" + "a" * 250 + "/", endpoint="https://a.test")
    for change in ({"url": "s3://other"},
                   {"settings": {"access_key_id": "ACME", "endpoint": "https://b.test"}}):
        with pytest.raises(psycopg2.errors.CheckViolation, match="secret must be given again"):
            endpoints.change("good", **change)
    endpoints.change("good", url="s3://audit/elsewhere")


def test_the_pages_examples_are_valid(outboxd, db):
    """Nothing is sent, since they name Amazon's buckets."""
    page = (ROOT / "docs/s3.md").read_text()
    outboxd.configure(f"database: {{url: '{db.url}'}}\n" + "\n".join(blocks(page, "yaml")))
    outboxd.run("migrate")
    db.execute(blocks(page, "sql")[0])
    assert outboxd.run("preview", "archive").stdout.startswith(
        "PUT s3://acme-audit/production/YYYY/MM/DD/HH/")
