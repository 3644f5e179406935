"""A strict stand-in for S3 and STS, after their documented replies. botocore checks the signatures.

tests/harness/minio.py has a real server.
"""

import base64
import gzip
import hashlib
import json
import re
import threading
import time
from email.utils import formatdate
from typing import Callable, Optional
from urllib.parse import parse_qsl, quote, quote_plus, unquote, urlsplit

from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from .receiver import Answer, Receiver, Reply, Request

KEY_ID, SECRET = "AKIDTESTS", "tests/secret+key/0123456789"
AUTH = {"type": "aws", "access_key_id": KEY_ID, "secret_access_key": SECRET}
ROLE = "arn:aws:iam::111122223333:role/audit"

_AUTHORIZATION = re.compile(r"AWS4-HMAC-SHA256 Credential=(.+)/\d{8}/(.+)/s3/aws4_request, "
                            r"SignedHeaders=(\S+), Signature=(\w{64})")


def _xml(**elements: object) -> str:
    return "".join(f"<{name}>{value}</{name}>" for name, value in elements.items())


def error(status: int, code: str, headers: Optional[dict] = None, **more: object) -> Reply:
    return Reply(status, '<?xml version="1.0" encoding="UTF-8"?>\n'
                 + _xml(Error=_xml(Code=code, Message="A message", **more)), headers or {})


def ids_in(objects: dict[str, bytes]) -> list[str]:
    """The ids of the events in an archive's objects, with repeats."""
    return [json.loads(line)["id"] for key, body in sorted(objects.items())
            if key.endswith(".ndjson.gz") for line in gzip.decompress(body).splitlines()]


class FakeS3(Receiver):
    """One bucket, `audit`, which has Object Lock and so wants a checksum. A POST goes to STS.

    `keys` has the secret and the session token of each access key id. `interfere` sees each
    request first, and may answer it. STS takes `web_token` for ROLE, and grants keys for
    `lifetime` seconds.
    """

    def __init__(self, region: str = "us-east-1", **options: object) -> None:
        self.region = region
        self.objects: dict[str, bytes] = {}
        self.keys: dict[str, tuple[str, Optional[str]]] = {KEY_ID: (SECRET, None)}
        self.expired: set[str] = set()
        self.signers: list[str] = []  # the access key id of each request that was let in
        self.interfere: Callable[[Request], Answer] = lambda request: None
        self.page_size = 1000
        self.overwrites = False  # like a server that ignores If-None-Match
        self.web_token, self.lifetime, self.grants = "web.identity+token/1", 3600, 0
        self._lock = threading.Lock()
        super().__init__(self.answer, **options)

    def stream(self, **keys: object) -> dict:
        """The keys of a stream that writes here, but for its credentials."""
        return {"url": "s3://audit/logs", "s3": {"endpoint": self.url, "region": self.region},
                **keys}

    def ids(self) -> list[str]:
        return ids_in(dict(self.objects))

    def answer(self, request: Request) -> Answer:
        return self.interfere(request) or self.serve_request(request)

    def serve_request(self, request: Request) -> Reply:
        with self._lock:
            if request.method == "POST":
                return self._assume_role(dict(parse_qsl(request.body.decode())))
            return self._refuse_signature(request) or self._route(request)

    def _refuse_signature(self, request: Request) -> Optional[Reply]:
        key_id, region, names, signature = _AUTHORIZATION.fullmatch(
            request.headers["Authorization"]).groups()
        if region != self.region:
            return error(400, "AuthorizationHeaderMalformed", Region=self.region)
        if key_id not in self.keys:
            return error(403, "InvalidAccessKeyId")
        secret, token = self.keys[key_id]
        if request.headers["X-Amz-Security-Token"] != token:
            return error(400, "InvalidToken")
        if key_id in self.expired:
            return error(400, "ExpiredToken", **{"Token-0": token})
        sent = {name.lower() for name in request.headers}
        if {"host", *(name for name in sent if name.startswith("x-amz-"))} - {*names.split(";")}:
            return error(403, "AccessDenied")

        url = urlsplit(request.path)
        same = AWSRequest(request.method, f"http://{request.headers['Host']}"
                          f"{quote(unquote(url.path))}",
                          {name: request.headers[name] for name in names.split(";")},
                          params=dict(parse_qsl(url.query, keep_blank_values=True)))
        same.context["timestamp"] = request.headers["X-Amz-Date"]
        signer = S3SigV4Auth(Credentials(key_id, secret), "s3", region)
        canonical = signer.canonical_request(same)
        if signature != signer.signature(signer.string_to_sign(same, canonical), same):
            return error(403, "SignatureDoesNotMatch", SignatureProvided=signature,
                         CanonicalRequest=canonical.replace("&", "&amp;"),
                         CanonicalRequestBytes=canonical.encode().hex(" "))
        if request.headers["X-Amz-Content-Sha256"] != hashlib.sha256(request.raw_body).hexdigest():
            return error(400, "XAmzContentSHA256Mismatch")
        self.signers.append(key_id)
        return None

    def _route(self, request: Request) -> Reply:
        url = urlsplit(request.path)
        path = unquote(url.path)
        if request.headers["Host"].startswith("audit."):
            path = "/audit" + path
        bucket, _, key = path[1:].partition("/")
        if bucket != "audit":
            return error(404, "NoSuchBucket")
        if request.method == "PUT":
            return self._put(key, request)
        if not key:
            return self._list(dict(parse_qsl(url.query, keep_blank_values=True)))
        return Reply(200, self.objects[key]) if key in self.objects else error(404, "NoSuchKey")

    def _put(self, key: str, request: Request) -> Reply:
        checksum = base64.b64encode(hashlib.sha256(request.raw_body).digest()).decode()
        if request.headers["X-Amz-Checksum-Sha256"] != checksum:
            return error(400, "InvalidRequest")
        if key in self.objects and request.headers["If-None-Match"] == "*" and not self.overwrites:
            return error(412, "PreconditionFailed")
        self.objects[key] = request.raw_body
        return Reply(200, headers={"ETag": '"1"'})

    def _list(self, query: dict[str, str]) -> Reply:
        assert (query["list-type"], query["encoding-type"]) == ("2", "url")
        after = query.get("start-after", "")
        if "continuation-token" in query:
            after = base64.b64decode(query["continuation-token"]).decode()
        keys = sorted(key for key in self.objects
                      if key.startswith(query["prefix"]) and key > after)
        page = keys[:min(self.page_size, int(query["max-keys"]))]
        body = _xml(IsTruncated=json.dumps(len(page) < len(keys)))
        if len(page) < len(keys):
            body += _xml(NextContinuationToken=base64.b64encode(page[-1].encode()).decode())
        for key in page:
            body += _xml(Contents=_xml(Key=quote_plus(key, "/"), Size=len(self.objects[key])))
        return Reply(200, _xml(ListBucketResult=body + _xml(EncodingType="url")))

    def _assume_role(self, form: dict[str, str]) -> Reply:
        assert form["Action"] == "AssumeRoleWithWebIdentity" and form["RoleSessionName"]
        if (form["RoleArn"], form["WebIdentityToken"]) != (ROLE, self.web_token):
            code = "InvalidIdentityToken" if form["RoleArn"] == ROLE else "AccessDenied"
            return Reply(403, _xml(ErrorResponse=_xml(Error=_xml(
                Code=code, Message=f"Not with {form['WebIdentityToken']}"))))
        self.grants += 1
        key_id = f"ASIAGRANT{self.grants}"
        secret, token = self.keys[key_id] = f"granted/secret+{self.grants}", f"granted/{key_id}=="
        now = time.time()
        expiry = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(now + self.lifetime))
        credentials = _xml(AccessKeyId=key_id, SecretAccessKey=secret, SessionToken=token,
                           Expiration=expiry)
        return Reply(200, _xml(AssumeRoleWithWebIdentityResponse=_xml(
            AssumeRoleWithWebIdentityResult=_xml(Credentials=credentials))),
            {"Date": formatdate(now, usegmt=True)})
