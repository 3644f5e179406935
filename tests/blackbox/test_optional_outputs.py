"""A build without the client libraries, linked from the objects that the tests have already."""

import subprocess

from harness import ROOT, Outboxd, make

OPTIONAL = sorted(path.parent.name for path in ROOT.glob("src/output/*/absent.c"))


def test_a_build_without_them_delivers_over_http_and_names_what_it_lacks(db, receiver, tmp_path):
    binary = tmp_path / "outboxd-without"
    make("sanitized", f"WITHOUT={' '.join(OPTIONAL)}", f"SANITIZED={binary}",
         f"LAST_WITHOUT={tmp_path}/without")
    needed = subprocess.check_output(["readelf", "--dynamic", binary], text=True)
    assert "kafka" in OPTIONAL and "libcurl" in needed

    with Outboxd(tmp_path, db.url, binary=binary) as outboxd:
        for name in OPTIONAL:
            assert name not in needed
            outboxd.configure(streams={"a": {name: {"some": "setting"}, "url": f"{name}://host"}})
            refusal = outboxd.run("check", status=2).stderr
            assert f"url needs the {name} output, which this build of outboxd lacks" in refusal

        outboxd.configure(streams={"a": {"url": receiver.url}})
        outboxd.run("migrate")
        ids = db.emit(1)
        outboxd.drain()
    assert receiver.ids() == ids
