"""A real MinIO from conda-forge, read back with boto3."""

import http.client
import os
import signal
from contextlib import closing, suppress
from typing import Any, Optional

import boto3
from botocore.config import Config

from . import conda
from .daemon import Daemon
from .ports import free_port
from .s3 import AUTH, KEY_ID, SECRET, ids_in


class Minio(Daemon):
    """kill() and start() take it away and back, with its objects. `env` has further variables."""

    REGION = "eu-west-1"

    def __init__(self, env: Optional[dict[str, str]] = None) -> None:
        super().__init__("minio")
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._options["env"].update(
            MINIO_ROOT_USER=KEY_ID, MINIO_ROOT_PASSWORD=SECRET, MINIO_SITE_REGION=self.REGION,
            MINIO_UPDATE="off", MINIO_BROWSER="off", HOME=str(self.directory), **(env or {}))
        self.s3 = self.client("s3")
        with self._closed_on_failure():
            # In our own folder, since a checkout may lie where `nobody` cannot read.
            self._program = conda.install(self.directory / "env", "minio-server") / "bin/minio"
            self.start()

    def start(self) -> None:
        self._launch(self._program, "server", "--address", f"127.0.0.1:{self.port}",
                     os.path.join(self.directory, "data"), ready=self._is_up)

    def kill(self) -> None:
        self._end(signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        super().close()

    def client(self, service: str) -> Any:
        """A boto3 client with the root's keys."""
        return boto3.client(service, endpoint_url=self.url, region_name=self.REGION,
                            aws_access_key_id=KEY_ID, aws_secret_access_key=SECRET,
                            config=Config(proxies={}, defaults_mode="legacy"))

    def create_bucket(self, name: str, locked: bool = False) -> None:
        """With `locked`, nobody can delete or change an object's version for a day."""
        self.s3.create_bucket(Bucket=name, ObjectLockEnabledForBucket=locked,
                              CreateBucketConfiguration={"LocationConstraint": self.REGION})
        if locked:
            self.s3.put_object_lock_configuration(Bucket=name, ObjectLockConfiguration={
                "ObjectLockEnabled": "Enabled",
                "Rule": {"DefaultRetention": {"Mode": "COMPLIANCE", "Days": 1}}})

    def stream(self, url: str, **keys: object) -> dict:
        """The keys of a stream that writes to `url`, such as s3://audit/logs, as the root."""
        return {"url": url, "s3": {"endpoint": self.url, "region": self.REGION}, "auth": AUTH,
                **keys}

    def objects(self, bucket: str) -> dict[str, bytes]:
        pages = self.s3.get_paginator("list_objects_v2").paginate(Bucket=bucket)
        return {item["Key"]: self.s3.get_object(Bucket=bucket, Key=item["Key"])["Body"].read()
                for page in pages for item in page.get("Contents", [])}

    def ids(self, bucket: str) -> list[str]:
        return ids_in(self.objects(bucket))

    def _is_up(self) -> bool:
        with suppress(OSError), closing(http.client.HTTPConnection("127.0.0.1", self.port)) as link:
            link.request("GET", "/minio/health/cluster")
            return link.getresponse().status == 200
        return False
