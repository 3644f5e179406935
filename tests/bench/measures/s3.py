"""A backlog goes to a signed archive on S3. The server is a stand-in that checks no signature."""
import tempfile
import time
from pathlib import Path
from zlib import decompress

from harness.archive import make_keys
from harness.s3 import AUTH, FakeS3

from ..outputs import POLL_SECONDS, Server, compare
from ..receiver import Failure

QUIET_SECONDS = 2


class TrustingS3(FakeS3):
    """botocore would take more CPU to check a request than the relay takes to make it."""
    last_object_at = 0.0

    def answer(self, request):
        if request.path.endswith(".gz"):
            self.last_object_at = request.time
        with self._lock:
            return self._route(request)


class Bucket(Server):
    def __init__(self):
        with tempfile.TemporaryDirectory() as folder:
            key = make_keys(Path(folder) / "archive")[0].read_text()
        self._s3 = TrustingS3(record=False)
        self.settings = self._s3.stream(auth=AUTH, archive={"signing_key": key, "seal_every": "1s"})
        self.url = self.settings.pop("url")

    @property
    def count(self):
        return sum(decompress(body, wbits=31).count(b"\n")
                   for key, body in dict(self._s3.objects).items() if key.endswith(".gz"))

    def wait_for(self, events, relay, or_more=False):
        """Reading the objects would take a core from the relay, so it waits until none come."""
        began_at = time.monotonic()
        while time.monotonic() - max(began_at, self._s3.last_object_at) < QUIET_SECONDS:
            time.sleep(POLL_SECONDS)
            relay.require_running()
        count = self.count
        if count < events or (count > events and not or_more):
            raise Failure(f"{count} events arrived, not {events}\n{relay.log()}")

    def last_arrival(self):
        return self._s3.last_object_at

    def close(self):
        self._s3.stop()


def measure(lab):
    return compare(lab, "an archive on S3", Bucket, lab.size(500_000))
