"""The output s3 against a real MinIO, read back with boto3."""

import base64
import hashlib
import itertools
import json
import os
import subprocess
import time

import pytest
from botocore.exceptions import ClientError

from harness import ROOT, Receiver, Reply, wait_until
from harness.manual import blocks
from harness.minio import Minio
from harness.s3 import AUTH, ROLE, FakeS3, ids_in

POLICY = json.loads(blocks((ROOT / "docs/s3.md").read_text(), "json")[0])
NUMBERS = itertools.count()


def openssl(*arguments, data=None):
    return subprocess.run(["openssl", *arguments], input=data, capture_output=True,
                          check=True).stdout


def base64url(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


class Issuer(Receiver):
    """An OpenID provider, as a Kubernetes cluster is one for its service accounts."""

    def __init__(self, directory):
        self._key = directory / "issuer.pem"
        openssl("genrsa", "-out", self._key, "2048")
        modulus = openssl("rsa", "-in", self._key, "-noout", "-modulus").decode().split("=")[1]
        key = {"kty": "RSA", "alg": "RS256", "kid": "1", "e": "AQAB",
               "n": base64url(bytes.fromhex(modulus))}
        super().__init__(lambda _: Reply(200, {"issuer": self.url, "jwks_uri": f"{self.url}/keys",
                                               "keys": [key]}))

    def token(self, audience):
        parts = [{"alg": "RS256", "kid": "1"},
                 {"iss": self.url, "sub": "relay", "aud": audience, "exp": int(time.time()) + 3600}]
        text = ".".join(base64url(json.dumps(part).encode()) for part in parts)
        return f"{text}.{base64url(openssl('dgst', '-sign', self._key, data=text.encode()))}"


@pytest.fixture(scope="module")
def issuer(tmp_path_factory):
    with Issuer(tmp_path_factory.mktemp("issuer")) as server:
        yield server


@pytest.fixture(scope="module")
def minio(issuer):
    with Minio({"MINIO_IDENTITY_OPENID_CONFIG_URL": f"{issuer.url}/configuration",
                "MINIO_IDENTITY_OPENID_CLIENT_ID": "outboxd",
                "MINIO_IDENTITY_OPENID_ROLE_POLICY": "readwrite",
                "MINIO_KMS_SECRET_KEY": "audit-key:" + base64.b64encode(b"k" * 32).decode()},
               ) as server:
        yield server


@pytest.fixture
def bucket(minio):
    name = f"audit-{next(NUMBERS)}"
    minio.create_bucket(name, locked=True)
    return name


@pytest.fixture
def signing(tmp_path):
    """The stream's section `archive`, and the file of the public key."""
    private = openssl("genpkey", "-algorithm", "ed25519")
    (tmp_path / "public.pem").write_bytes(openssl("pkey", "-pubout", data=private))
    return {"signing_key": private.decode(), "seal_every": "1s"}, tmp_path / "public.pem"


def session(minio, bucket, policy=POLICY):
    """The `auth` of temporary keys that may do only what the policy says."""
    keys = minio.client("sts").assume_role(
        RoleArn="arn:aws:iam::111122223333:role/unused", RoleSessionName="test",
        Policy=json.dumps(policy).replace("acme-audit", bucket))["Credentials"]
    return {"type": "aws", "access_key_id": keys["AccessKeyId"],
            "secret_access_key": keys["SecretAccessKey"], "session_token": keys["SessionToken"]}


def ping(outboxd, stream, **options):
    outboxd.configure(streams={"audit": stream})
    return outboxd.json("ping", "audit", "--json", status=None, **options)["reason"]


def test_the_documented_policy_writes_seals_and_verifies_under_object_lock(rig, minio, bucket,
                                                                           signing):
    archive, public_key = signing
    rig.migrate({"audit": minio.stream(f"s3://{bucket}/production", auth=session(minio, bucket),
                                       archive=archive, batch={"max_records": 1})})
    ids = rig.db.emit(1100)  # more objects than one listing holds
    rig.outboxd.drain(timeout=300)
    assert sorted(minio.ids(bucket)) == sorted(ids)
    rig.outboxd.run("verify", "audit", "--public-key", public_key, timeout=300)

    key = minio.s3.list_objects_v2(Bucket=bucket, MaxKeys=1)["Contents"][0]["Key"]
    stored = minio.s3.get_object(Bucket=bucket, Key=key, ChecksumMode="ENABLED")
    assert stored["ObjectLockMode"] == "COMPLIANCE"
    assert base64.b64decode(stored["ChecksumSHA256"]) == hashlib.sha256(
        stored["Body"].read()).digest()
    with pytest.raises(ClientError):
        minio.s3.delete_object(Bucket=bucket, Key=key, VersionId=stored["VersionId"])

    minio.s3.put_object(Bucket=bucket, Key=key, Body=b"changed")
    done = rig.outboxd.run("verify", "audit", "--public-key", public_key, status=1, timeout=300)
    assert f"changed: {key.removeprefix('production/')}" in done.stdout

    minio.s3.delete_object(Bucket=bucket, Key=key)  # only a marker, which Object Lock allows
    done = rig.outboxd.run("verify", "audit", "--public-key", public_key, status=1, timeout=300)
    assert f"missing: {key.removeprefix('production/')}" in done.stdout


def test_competing_relays_keep_one_chain_that_an_auditor_can_check(rig, minio, bucket, signing,
                                                                   tmp_path):
    archive, public_key = signing
    prefix = "env=prod/a+b:c@d,e~/"
    rig.migrate({"audit": minio.stream(f"s3://{bucket}/{prefix}", batch={"max_records": 5},
                                       archive={**archive, "seal_every": "10ms"})})
    relays = [rig.start() for _ in range(3)]
    ids = []

    def all_have_sealed_often():
        ids.extend(rig.db.emit(50))
        rig.wait_until_settled()
        return min(relay.log().count(" sealed ") for relay in relays) >= 5

    wait_until(all_have_sealed_often, "manifests from each relay", timeout=120)
    for relay in relays:
        relay.stop()
    result = rig.outboxd.json("verify", "audit", "--public-key", public_key, "--json")
    assert result["findings"] == []
    assert result["manifests"] == sum(relay.log().count(" sealed ") for relay in relays)
    pages = minio.s3.get_paginator("list_object_versions").paginate(Bucket=bucket)
    assert all(version["IsLatest"] for page in pages for version in page["Versions"])

    objects, copy = minio.objects(bucket), tmp_path / "copy"
    assert sorted(ids_in(objects)) == sorted(ids)
    for key, body in objects.items():
        path = copy / key.removeprefix(prefix)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(body)
    script = blocks((ROOT / "docs/archive.md").read_text(), "bash")[0]
    lines = subprocess.run(["bash", "-c", script, "audit.sh", public_key], cwd=copy, check=True,
                           text=True, capture_output=True,
                           env={"PATH": os.environ["PATH"], "TMPDIR": tmp_path})
    assert lines.stderr == f"{result['manifests']} manifests are intact\n" and not lines.stdout


def test_ping_names_minios_errors(outboxd, minio, bucket):
    url = f"s3://{bucket}/production"
    temporary = session(minio, bucket)
    for cause, stream in {
        "the bucket missing does not exist": minio.stream("s3://missing"),
        "need s3:PutObject": minio.stream(f"s3://{bucket}/elsewhere", auth=temporary),
        "is in eu-west-1, not in us-east-2": minio.stream(
            url, s3={"endpoint": minio.url, "region": "us-east-2"}),
        "does not know the access key id": minio.stream(
            url, auth={**AUTH, "access_key_id": "NONE"}),
        "secret access key from the stream's auth is wrong": minio.stream(
            url, auth={**AUTH, "secret_access_key": "wrong"}),
        "session token from the stream's auth": minio.stream(
            url, auth={**temporary, "session_token": "wrong"}),
    }.items():
        assert cause in ping(outboxd, stream)
    assert not minio.objects(bucket)


def test_a_kms_key_encrypts(outboxd, minio, bucket):
    stream = minio.stream(f"s3://{bucket}")
    stream["s3"]["kms_key_id"] = "audit-key"
    assert ping(outboxd, stream) is None
    (key,) = minio.objects(bucket)
    assert minio.s3.head_object(Bucket=bucket, Key=key)["SSEKMSKeyId"].endswith("audit-key")


def test_a_web_identity_from_the_usual_variables(outboxd, minio, bucket, issuer, tmp_path):
    token = tmp_path / "token"
    role = f"arn:minio:iam:{minio.REGION}::role/{base64url(hashlib.sha1(b'outboxd').digest())}"
    env = {"AWS_ENDPOINT_URL": minio.url, "AWS_REGION": minio.REGION, "AWS_ROLE_ARN": role,
           "AWS_WEB_IDENTITY_TOKEN_FILE": str(token)}
    token.write_text(issuer.token("somebody else"))
    assert "STS answered HTTP 400" in ping(outboxd, {"url": f"s3://{bucket}"}, env=env)
    token.write_text(issuer.token("outboxd"))
    assert ping(outboxd, {"url": f"s3://{bucket}"}, env=env) is None
    assert len(minio.ids(bucket)) == 1


def test_old_keys_serve_while_sts_fails(rig, keep, tmp_path):
    """With the stand-in, since MinIO's keys last at least 15 minutes."""
    s3 = keep(FakeS3())
    s3.lifetime = 30
    s3.interfere = lambda request: 503 if request.method == "POST" and s3.grants else None
    (tmp_path / "token").write_text(s3.web_token)
    rig.migrate({"audit": s3.stream(auth={"type": "aws", "role_arn": ROLE, "sts_endpoint": s3.url,
                                          "web_identity_token_file": tmp_path / "token"})})
    relay = rig.start()
    wait_until(lambda: rig.db.emit() and "the old keys serve" in relay.log(), "a failed renewal",
               timeout=60)
    rig.db.emit()
    rig.wait_until_settled()
    assert set(s3.signers) == {"ASIAGRANT1"}
    assert rig.db.scalar("SELECT count(*) FROM outbox.attempts") == 0


def test_nothing_is_lost_when_the_server_is_killed(rig, minio, bucket, signing):
    archive, public_key = signing
    rig.migrate({"audit": minio.stream(f"s3://{bucket}/logs", archive=archive, rate_limit=4000,
                                       batch={"max_records": 100})})
    ids = rig.db.emit(10_000)
    relay = rig.start()
    wait_until(lambda: rig.health().pending < 9000, "some deliveries")
    minio.kill()
    wait_until(lambda: rig.health().last_error, "a failure")
    minio.start()
    wait_until(lambda: rig.health().pending == 0, "the rest", timeout=120)
    relay.stop()
    assert set(minio.ids(bucket)) == set(ids)
    rig.outboxd.run("verify", "audit", "--public-key", public_key)
