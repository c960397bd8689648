"""Finds the programs of scripts/packages/conda.txt, which scripts/test installs outside the PATH."""

import os
import shutil
from pathlib import Path

import pytest

CONDA = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mlpack-aot/conda"


def conda_program(name):
    """The program's path. The test is skipped only on a machine where scripts/test cannot install it."""
    path = shutil.which(name, path=f"{CONDA / 'bin'}{os.pathsep}{os.environ['PATH']}")
    if path is None and shutil.which("micromamba") is None:
        pytest.skip(f"{name} is missing, and so is micromamba, with which scripts/test installs it")
    assert path is not None, f"{name} is missing: run scripts/test"
    return path
