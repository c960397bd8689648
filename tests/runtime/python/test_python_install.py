"""pip installs mlpack_aot into a new environment, from a wheel without LLVM, and from a git URL with it."""

import os
import re
import shutil
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from harness import DIGITS, MLPACK, ROOT, assert_agree, execute, onnx_runtime

pytestmark = [pytest.mark.full, pytest.mark.unsanitized]

USE = """
import importlib.metadata, pathlib, sys
import mlpack_aot, numpy as np

assert pathlib.Path(mlpack_aot.__file__).is_relative_to(sys.prefix)
np.save("scores.npy", mlpack_aot.load(sys.argv[1])["predict"](np.load(sys.argv[2])))
print(importlib.metadata.version("mlpack-aot"))
print(open("/proc/self/maps").read())
"""
TYPED_USE = """
import mlpack_aot

module = mlpack_aot.load("digits.mlpk", threads="2")
reveal_type(module["predict"].inputs[0])
"""


def clean_environment(**settings):
    unwanted = ("PYTHONPATH", "MLPK_COMMAND", "CC", "CXX")
    return {name: value for name, value in os.environ.items() if name not in unwanted} | settings


def pip(environment, *arguments, folder, has_llvm=False):
    """Builds with the system's own compiler."""
    options = [] if has_llvm else ["-DMLPK_LLVM_ROOT=/nowhere"]
    if shutil.which("ccache"):
        options += [f"-DCMAKE_{language}_COMPILER_LAUNCHER=ccache" for language in ("C", "CXX")]
    settings = clean_environment(
        CMAKE_ARGS=" ".join(options),
        CMAKE_BUILD_PARALLEL_LEVEL="2",
        PIP_CONSTRAINT=str(ROOT / "tests/requirements.txt"),
        # With relative paths, pip's temporary checkouts share the compiler's cache.
        SKBUILD_BUILD_DIR="build-wheel",
        CCACHE_BASEDIR=str(folder.parent),
        CCACHE_NOHASHDIR="1",
        TMPDIR=str(folder),
    )
    execute(environment / "bin/pip", *arguments, env=settings, cwd=folder, timeout=3000)


def new_environment(folder):
    execute(sys.executable, "-m", "venv", folder)
    return folder


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree, with whatever is not committed yet, as a repository of its own."""
    folder = tmp_path_factory.mktemp("repository")
    names = execute("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).stdout
    for name in names.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    identity = ("-c", "user.name=test", "-c", "user.email=test@localhost")
    for step in (("init",), ("add", "."), (*identity, "commit", "-m", "Test")):
        execute("git", *step, cwd=folder)
    return folder


def assert_works(environment, digits, folder):
    python, sample = environment / "bin/python", DIGITS / "sample.npy"
    printed = execute(python, "-c", USE, digits, sample, cwd=folder, env={}).stdout
    expected = onnx_runtime(DIGITS / "digits.onnx", {"image": np.load(sample)})
    assert_agree({"scores": np.load(folder / "scores.npy")}, expected, 1e-5)
    assert printed.split()[0] in execute(MLPACK, "--version").stdout.split()
    assert "_native.abi3.so" in printed and not re.search(r"libLLVM|libclang|libarchive", printed)

    build = "import mlpack_aot, sys; mlpack_aot.build(sys.argv[1])"
    execute(python, "-c", build, DIGITS / "digits.onnx", cwd=folder, env={"PATH": str(MLPACK.parent)})
    assert (folder / "digits.mlpk").read_bytes() == digits.read_bytes()


def test_from_a_wheel(repository, digits, tmp_path):
    pip(
        new_environment(tmp_path / "builder"), "wheel", "--no-deps", "-w", "dist", repository, folder=tmp_path
    )
    [wheel] = (tmp_path / "dist").iterdir()
    assert "-cp311-abi3-" in wheel.name
    names = [Path(name) for name in zipfile.ZipFile(wheel).namelist()]
    assert {name.parts[0].partition("-")[0] for name in names} == {"mlpack_aot"}

    environment = new_environment(tmp_path / "user")
    pip(environment, "install", wheel, folder=tmp_path)
    assert_works(environment, digits, tmp_path)

    (tmp_path / "typed.py").write_text(TYPED_USE)
    mypy = (
        sys.executable,
        "-m",
        "mypy",
        "--strict",
        "--python-executable",
        environment / "bin/python",
        "typed.py",
    )
    printed = execute(*mypy, cwd=tmp_path, env=clean_environment(), status=1).stdout
    assert 'Argument "threads"' in printed and "mlpack_aot.manifest.Port" in printed and "1 error" in printed


def test_from_a_git_url(repository, digits, tmp_path):
    environment = new_environment(tmp_path / "user")
    pip(
        environment, "install", "--no-cache-dir", f"git+{repository.as_uri()}", folder=tmp_path, has_llvm=True
    )
    execute(
        environment / "bin/mlpack", "build", DIGITS / "digits.onnx", "-o", "own.mlpk", cwd=tmp_path, env={}
    )
    execute(environment / "bin/mlpack", "verify", "own.mlpk", cwd=tmp_path, env={})
    assert_works(environment, digits, tmp_path)
