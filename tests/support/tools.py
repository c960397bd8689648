"""Finds the programs that scripts/test installs outside the PATH."""

import os
import shutil

import pytest
from harness import CACHE, TORCH_VENV

CONDA = CACHE / "conda"


def conda_program(name):
    """One of scripts/packages/conda.txt. The test skips only where scripts/test cannot install it."""
    path = shutil.which(name, path=f"{CONDA / 'bin'}{os.pathsep}{os.environ['PATH']}")
    if path is None and shutil.which("micromamba") is None:
        pytest.skip(f"{name} is missing, and so is micromamba, with which scripts/test installs it")
    assert path is not None, f"{name} is missing: run scripts/test"
    return path


def torch_python():
    """The interpreter that has PyTorch and the exporters."""
    if not (TORCH_VENV / "requirements.txt").exists():
        pytest.skip(f"{TORCH_VENV} is missing: run scripts/test")
    return TORCH_VENV / "bin/python"
