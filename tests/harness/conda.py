"""Programs that Debian lacks, from conda-forge. micromamba keeps the downloads between runs."""

import shutil
import subprocess
from pathlib import Path


def install(prefix: Path, *packages: str) -> Path:
    """Makes the environment `prefix`, and returns it."""
    assert shutil.which("micromamba"), f"{packages[0]} comes from conda-forge: install micromamba"
    subprocess.run(["micromamba", "create", "--yes", "--quiet", "--prefix", prefix,
                    "--channel", "conda-forge", *packages], check=True, timeout=1800)
    return prefix
