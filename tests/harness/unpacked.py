"""Programs of the distribution that must not be installed, unpacked under build/ instead.

rsyslog and syslog-ng conflict with each other, and with whatever syslog daemon the machine has.
Unpacking needs no root, runs none of a package's scripts, and leaves no service behind.
"""

import fcntl
import re
import shutil
import subprocess
from pathlib import Path

from .checkout import ROOT


def _run(*command: object, cwd: Path) -> str:
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, (f"{' '.join(map(str, command))} failed; is `apt-get update` "
                                  f"due?\n{done.stdout}{done.stderr}")
    return done.stdout


def unpack(*packages: str) -> Path:
    """The root of a tree with these packages, and the libraries that the machine lacks for them."""
    root = ROOT / "build/unpacked" / packages[0]
    root.parent.mkdir(parents=True, exist_ok=True)
    with open(root.parent / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # against the other workers
        if root.exists():
            return root
        work = root.with_suffix(".partial")
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir()
        plan = _run("apt-get", "--simulate", "--no-install-recommends", "install", *packages,
                    cwd=work)
        _run("apt-get", "download", *{*packages, *re.findall(r"^Inst (lib\S+)", plan, re.M)},
             cwd=work)
        for archive in list(work.glob("*.deb")):
            _run("dpkg-deb", "--extract", archive, work, cwd=work)
            archive.unlink()
        return work.rename(root)


def library_path(root: Path) -> str:
    """What LD_LIBRARY_PATH must be for the programs in that tree."""
    return ":".join(sorted({str(library.parent) for library in root.rglob("lib*.so*")}))
