"""The fixtures that every pytest file under tests/ may ask for; tests/harness has the manuals."""

import fcntl
import signal
from contextlib import ExitStack

import pytest

from harness import ROOT, Authority, Cluster, Outboxd, PgBouncer, Receiver, make


def pytest_configure():
    # A run that is told to end must still stop its servers.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


@pytest.fixture
def keep():
    """Closes what a test starts itself when the test ends: proxy = keep(Proxy(port))."""
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture(scope="session")
def cluster():
    """Shared among tests. One that stops its server makes its own: keep(Cluster())."""
    with Cluster({"max_connections": 200}) as shared:
        yield shared


@pytest.fixture
def db(cluster):
    """An empty database."""
    with cluster.database() as database:
        yield database


@pytest.fixture
def pgbouncer(cluster, keep):
    return keep(PgBouncer(cluster))


@pytest.fixture
def receiver(keep):
    return keep(Receiver())


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path / "tls")


@pytest.fixture
def outboxd(request, tmp_path):
    """The program. If the test also asks for `db`, configure() points it there."""
    url = request.getfixturevalue("db").url if "db" in request.fixturenames else ""
    with Outboxd(tmp_path, url) as program:
        yield program


@pytest.fixture(scope="session")
def release():
    """The path of the binary that users get, for what the sanitizers would distort."""
    with open(ROOT / "Makefile") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # against the other workers
        make("all")
    return ROOT / "build/outboxd"


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    """Shows the relays' logs with a failure."""
    report = (yield).get_result()
    program = (getattr(item, "funcargs", None) or {}).get("outboxd")
    if report.failed and program:
        for number, relay in enumerate(program.relays, 1):
            report.sections.append((f"log of relay {number}", relay.log()[-6000:]))
