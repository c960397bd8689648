"""Installs the build, and runs commands as a user does who has nothing else of the project."""

import functools
import os
import re
from pathlib import Path

import numpy as np
import pytest
from harness import BUILD, DIGITS, ROOT, execute, onnx_runtime


def build_setting(name):
    """A variable of the build's CMake cache, or an empty string."""
    found = re.search(rf"^{name}:\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)
    return found[1] if found else ""


def install(folder, name="moved here"):
    """Installs, and then moves the tree, so that it cannot rely on its prefix. Gives its root."""
    execute("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / name)


@functools.cache
def can_mount():
    return execute("unshare", "-rm", "mount", "-t", "tmpfs", "none", ROOT, status=None).returncode == 0


def out_of_reach(folder, script, **variables):
    """Runs a shell script in a folder, with the checkout and the build hidden. Gives what it printed."""
    if not can_mount():
        pytest.skip("this machine gives no mount namespace, so the checkout cannot be hidden")
    assert not Path(folder).is_relative_to(ROOT), "the temporary folder is in the checkout"
    hide = 'mount -t tmpfs none "$1"; mount -t tmpfs none "$2"; test ! -e "$1/bin" -a ! -e "$2/cli"\n'
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    return execute(
        "unshare", "-rm", "bash", "-ec", hide + script, "-", BUILD, ROOT, cwd=folder, env=environment
    ).stdout


@functools.cache
def classified():
    """What examples/digits/classify.c should print, by ONNX Runtime."""
    scores = onnx_runtime(DIGITS / "digits.onnx", {"image": np.load(DIGITS / "sample.npy")})["scores"][0]
    return f"digit {scores.argmax()}, with probability {scores.max():.3f}\n"
