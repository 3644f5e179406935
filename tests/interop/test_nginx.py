"""TLS, client certificates, HTTP/2 and gzip through a real nginx."""

import shutil
import socket

import pytest

from harness import Authority, free_port
from harness.daemon import Daemon

CONFIGURATION = """
daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events {{}}
http {{
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    server {{
        listen 127.0.0.1:{port} ssl http2;
        ssl_certificate {certificate};
        ssl_certificate_key {key};
        ssl_client_certificate {ca_file};
        ssl_verify_client optional;
        client_max_body_size 2m;
        keepalive_requests {keepalive_requests};
        proxy_set_header X-Protocol $server_protocol;
        proxy_set_header X-Connection $connection;
        proxy_set_header X-Client $ssl_client_s_dn;
        location / {{ proxy_pass {upstream}; }}
        location /private {{
            if ($ssl_client_verify != SUCCESS) {{ return 403; }}
            proxy_pass {upstream};
        }}
        location /hasty {{ return 204; }}
    }}
}}
"""


class Nginx(Daemon):
    """Ends TLS in front of `receiver`, and tells it in headers what it saw."""

    def __init__(self, receiver, keepalive_requests=100000):
        super().__init__("nginx")
        self.port = free_port()
        self.url = f"https://localhost:{self.port}"
        self.authority = Authority(self.directory / "tls")
        certificate, key = self.authority.issue("server")
        shutil.chown(key, self.directory.owner())
        (self.directory / "nginx.conf").write_text(CONFIGURATION.format(
            port=self.port, certificate=certificate, key=key, ca_file=self.authority.ca_file,
            upstream=receiver.url, keepalive_requests=keepalive_requests))
        self._launch(shutil.which("nginx") or "/usr/sbin/nginx", "-p", self.directory,
                     "-c", "nginx.conf", ready=self._listens)

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


@pytest.fixture
def nginx(receiver, keep):
    return keep(Nginx(receiver))


def configure(outboxd, nginx, path="/", http=None, tls=None, **stream):
    tls = {"ca_file": nginx.authority.ca_file, **(tls or {})}
    outboxd.configure(streams={"audit": {"url": nginx.url + path,
                                         "http": {"tls": tls, **(http or {})}, **stream}})


def seen(receiver, header):
    return {request.headers[header] for request in receiver.requests}


def deliver(outboxd, db, count, payload=None):
    outboxd.run("migrate")
    ids = db.emit(count, payload=payload)
    result = outboxd.drain()
    assert (result["delivered"], result["failed"]) == (count, 0)
    return sorted(ids)


@pytest.mark.parametrize("http2, protocol, connections", [(False, "HTTP/1.1", 16),
                                                          (True, "HTTP/2.0", 1)])
def test_many_requests_share_few_connections(outboxd, db, nginx, receiver, http2, protocol,
                                             connections):
    configure(outboxd, nginx, format="webhook", http={"http2": http2, "max_in_flight": 16})
    assert deliver(outboxd, db, 1000) == sorted(receiver.ids())
    assert seen(receiver, "X-Protocol") == {protocol}
    assert len(seen(receiver, "X-Connection")) <= connections


@pytest.mark.parametrize("http2", [False, True])
@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_large_batches(outboxd, db, nginx, receiver, http2, compression):
    configure(outboxd, nginx, batch={"max_bytes": "1500KB"},
              http={"http2": http2, "compression": compression})
    assert deliver(outboxd, db, 2000, {"text": "x" * 3000}) == sorted(receiver.ids())
    assert seen(receiver, "Content-Encoding") == {"gzip" if compression == "gzip" else None}


@pytest.mark.parametrize("http2", [False, True])
def test_a_server_that_retires_its_connections(outboxd, db, receiver, keep, http2):
    nginx = keep(Nginx(receiver, keepalive_requests=50))
    configure(outboxd, nginx, format="webhook", http={"http2": http2, "max_in_flight": 8})
    assert deliver(outboxd, db, 1000) == sorted(receiver.ids())
    assert len(seen(receiver, "X-Connection")) >= 20


@pytest.mark.parametrize("http2", [False, True])
def test_a_body_above_the_limit_is_split(outboxd, db, nginx, receiver, http2):
    configure(outboxd, nginx, batch={"max_bytes": "5MB"}, http={"http2": http2})
    assert deliver(outboxd, db, 400, {"text": "x" * 10000}) == sorted(receiver.ids())


def test_a_reply_that_comes_before_the_body_is_read(outboxd, db, nginx):
    configure(outboxd, nginx, "/hasty", http={"max_in_flight": 16})
    deliver(outboxd, db, 5000, {"text": "x" * 3000})


@pytest.mark.parametrize("http2", [False, True])
def test_client_certificate(outboxd, nginx, receiver, http2):
    configure(outboxd, nginx, "/private", http={"http2": http2})
    assert "HTTP 403" in outboxd.run("ping", "audit", status=1).stdout
    certificate, key = nginx.authority.issue("shop")
    configure(outboxd, nginx, "/private", http={"http2": http2},
              tls={"cert_file": certificate, "key_file": key})
    outboxd.run("ping", "audit")
    assert seen(receiver, "X-Client") == {"CN=shop"}


def test_an_unknown_authority(outboxd, nginx, receiver):
    configure(outboxd, nginx, tls={"ca_file": None})
    assert "failed: TLS: " in outboxd.run("ping", "audit", status=1).stdout
    assert not receiver.requests
