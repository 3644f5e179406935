"""The source tree, and its Makefile as a user runs it."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def make_environment() -> dict[str, str]:
    """This process's environment, less the options of the make that started the tests."""
    return {name: value for name, value in os.environ.items()
            if not name.startswith(("MAKE", "MFLAGS"))}


def make(*arguments: str, checkout: Path = ROOT) -> None:
    done = subprocess.run(["make", f"-j{os.cpu_count()}", *arguments], cwd=checkout, text=True,
                          env=make_environment(), stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert done.returncode == 0, f"make {' '.join(arguments)} failed:\n{done.stdout[-6000:]}"
