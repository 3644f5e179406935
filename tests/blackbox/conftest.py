"""Fixtures for tests of delivery; tests/harness/rig.py is their manual."""

import subprocess
from pathlib import Path

import pytest

from harness import Cluster
from harness.endpoints import Endpoints
from harness.name_server import NameServer
from harness.rig import Rig


@pytest.fixture
def endpoints(rig):
    return Endpoints(rig)


@pytest.fixture
def own_rig(keep, outboxd, receiver):
    """A rig on a server of its own, which the test may stop."""
    cluster = keep(Cluster({"max_prepared_transactions": 2}))
    yield Rig(outboxd, keep(cluster.database()), receiver)
    outboxd.close()


@pytest.fixture(scope="session")
def fake_dns(tmp_path_factory):
    library = tmp_path_factory.mktemp("dns") / "fake_dns.so"
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library,
                    Path(__file__).with_name("fake_dns.c")], check=True)
    return library


@pytest.fixture
def names(keep, outboxd, fake_dns):
    """The name server for endpoints. fake_dns.c says what the file's streams resolve."""
    server = keep(NameServer())
    outboxd.env.update(LD_PRELOAD=str(fake_dns), FAKE_NAME_SERVER=f"127.0.0.1:{server.port}")
    outboxd.env["ASAN_OPTIONS"] += ":verify_asan_link_order=0"
    return server
