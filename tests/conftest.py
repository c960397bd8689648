"""The --full option, and the fixtures that every Python test may use. Their code is in support/harness.py."""

import sys

import importing
import pytest
from harness import BUILD, CORPUS, DIGITS, MLPACK, Mlpack

# The build links the Python package's sources beside its native module.
sys.path.insert(0, str(BUILD / "python"))


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the tests that are marked as full")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--full"):
        return
    for item in items:
        if item.get_closest_marker("full"):
            item.add_marker(pytest.mark.skip(reason="slow: runs with --full"))


@pytest.fixture
def mlpack(tmp_path):
    """The command, working in this test's own folder."""
    assert MLPACK.exists(), f"{MLPACK} is missing: run scripts/build"
    return Mlpack(tmp_path)


@pytest.fixture(scope="session")
def corpus():
    """The folder of real models, which is not part of the repository."""
    if not CORPUS.is_dir():
        pytest.skip(f"there is no model corpus at {CORPUS}")
    return CORPUS


@pytest.fixture(scope="session")
def digits(tmp_path_factory):
    """The example's package. Tests share it, so they do not change it."""
    return Mlpack(tmp_path_factory.mktemp("digits")).build(DIGITS / "digits.onnx", every_variant=True)


@pytest.fixture(scope="session")
def importers(tmp_path_factory):
    """A folder with the packages of support/importing.py. Tests share it, so they do not change it."""
    return importing.build_all(tmp_path_factory.mktemp("importers"))
