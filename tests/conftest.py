"""The fixtures that every pytest file under tests/ may ask for; tests/harness has the manuals."""

import fcntl
import signal
from contextlib import ExitStack
from functools import partial

import pytest

from harness import ROOT, Authority, Outboxd, PgBouncer, Receiver, make
from harness.citus import Citus, CitusServers, is_installed
from harness.citus_shop import Shop
from harness.rig import Rig
from harness.shared_cluster import SharedCluster


def pytest_configure():
    # A run that is told to end must still stop its servers.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


@pytest.fixture
def keep():
    """Closes what a test starts itself when the test ends: proxy = keep(Proxy(port))."""
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """Shared among tests. One that stops its server makes its own: keep(Cluster())."""
    def schema():
        program = Outboxd(tmp_path_factory.mktemp("schema"), shared.url())
        program.configure(streams={"unused": {"url": "http://127.0.0.1"}})
        return program.run("migrate", "--print", "--schema-only").stdout

    with SharedCluster(schema) as shared:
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
    db = request.getfixturevalue("db") if "db" in request.fixturenames else None
    with Outboxd(tmp_path, db.url if db else "") as program:
        if (db and isinstance(db.cluster, SharedCluster)
                and not request.node.get_closest_marker("whole_migration")):
            program.add_schema = partial(db.cluster.add_schema, db.name)
        yield program


@pytest.fixture(scope="module")
def citus_servers():
    if not is_installed():
        pytest.skip("the extension citus is not installed")
    with CitusServers() as servers:
        yield servers


@pytest.fixture
def shop(citus_servers, outboxd, receiver):
    """An application on a Citus cluster."""
    with Citus(citus_servers) as citus:
        outboxd.database_url = citus.coordinator.url
        yield Shop(citus, outboxd, receiver)
        outboxd.close()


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


@pytest.fixture
def rig(outboxd, db, receiver):
    return Rig(outboxd, db, receiver)
