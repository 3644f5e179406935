"""What `make install` and `make deb` give, and that it works far from the checkout."""

import re
import shutil
import subprocess

import pytest

from harness import ROOT, Outboxd, make

FILES = [
    "bin/outboxd",
    "lib/systemd/system/outboxd.service",
    "lib/systemd/system/outboxd@.service",
    "lib/sysusers.d/outboxd.conf",
    "share/bash-completion/completions/outboxd",
    "share/doc/outboxd/docs/install.md",
    "share/doc/outboxd/etc/prometheus/outboxd.rules.yml",
]


def output(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def assert_delivers(binary, db, receiver, folder):
    with Outboxd(folder, db.url, binary=binary) as outboxd:
        outboxd.configure(streams={"audit": {"url": receiver.url}})
        outboxd.run("migrate")
        ids = db.emit(3)
        assert outboxd.drain()["delivered"] == 3
    assert sorted(receiver.ids()) == sorted(ids)


def test_the_binary_is_hardened(release):
    elf = output("readelf", "--wide", "--segments", "--dynamic", "--dyn-syms", release)
    for sign in ("GNU_RELRO", "BIND_NOW", " PIE", "__stack_chk_fail", r"printf_chk"):
        assert sign in elf
    assert re.search(r"GNU_STACK.* RW ", elf)


def test_needrestart_leaves_the_relays_running():
    """needrestart evaluates the file as Perl, and skips a unit that matches a key with value 0."""
    skipped = output("perl", "-e", """
        use strict;
        my %nrconf = (override_rc => {qr(^dbus) => 0});
        eval do { local (@ARGV, $/) = shift; <> };
        die $@ if $@;
        my $rules = $nrconf{override_rc};
        for my $unit (@ARGV) {
            print "$unit " if grep { $unit =~ /$_/ && !$rules->{$_} } keys %$rules;
        }""", ROOT / "etc/packaging/needrestart.conf",
                     "outboxd.service", "outboxd@eu.service", "outboxd-ui.service", "dbus.service")
    assert skipped.split() == ["outboxd.service", "outboxd@eu.service", "dbus.service"]


def test_the_package(release, db, receiver, tmp_path):
    make("deb")
    version = output(release, "--version").split()[1]
    (package,) = release.parent.glob(f"outboxd_{version}_*.deb")
    root = tmp_path / "root"
    output("dpkg-deb", "--raw-extract", package, root)

    for name in [*FILES, "share/man/man1/outboxd.1.gz", "share/man/man5/outboxd.yaml.5.gz"]:
        assert (root / "usr" / name).is_file()
    conffiles = (root / "DEBIAN/conffiles").read_text().split()
    assert conffiles == ["/etc/outboxd/outboxd.yaml", "/etc/needrestart/conf.d/outboxd.conf"]
    assert all((root / name[1:]).is_file() for name in conffiles)
    assert "ExecStart=/usr/bin/outboxd " in (root / "usr" / FILES[1]).read_text()
    depends = output("dpkg-deb", "--field", package, "Depends")
    for name in "libpq5 libcurl libuv1 libyaml libsystemd0 librdkafka1 ca-certificates".split():
        assert name in depends

    manual = output("zcat", root / "usr/share/man/man1/outboxd.1.gz")
    for command in re.findall(r"^  ([a-z]+(?: [a-z]+)?)\b.*  ", output(release, "--help"), re.M):
        assert command in manual

    assert_delivers(root / "usr/bin/outboxd", db, receiver, tmp_path)


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout")
def test_a_clone_installs_and_uninstalls(db, receiver, tmp_path):
    clone, prefix = tmp_path / "clone", tmp_path / "prefix"
    config = prefix / "etc/outboxd/outboxd.yaml"
    output("git", "clone", "--depth=1", ROOT.as_uri(), clone)
    install = ("install", f"PREFIX={prefix}", "CFLAGS=-O0")
    make(*install, checkout=clone)

    for name in FILES:
        assert (prefix / name).is_file()
    unit = (prefix / FILES[1]).read_text()
    assert f"ExecStart={prefix}/bin/outboxd run --config {config}\n" in unit

    hidden = shutil.move(clone, tmp_path / "elsewhere")
    assert_delivers(prefix / "bin/outboxd", db, receiver, tmp_path)

    config.write_text("# mine\n")
    make(*install, checkout=hidden)
    make("uninstall", f"PREFIX={prefix}", checkout=hidden)
    assert [path for path in prefix.rglob("*") if path.is_file()] == [config]
    assert config.read_text() == "# mine\n"
