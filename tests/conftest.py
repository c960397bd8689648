"""The fixtures that every Python test may use. Their code is in support/."""

import sys

import importing
import pytest
from harness import DIGITS, MLPACK, SITE, Mlpack
from published import corpus_folder

pytest_plugins = ["gallery_page", "skips"]

# The build links the Python package's sources beside its native module.
sys.path.insert(0, str(SITE))


@pytest.fixture
def mlpack(tmp_path):
    """The command, working in this test's own folder."""
    assert MLPACK.exists(), f"{MLPACK} is missing: run scripts/build"
    return Mlpack(tmp_path)


@pytest.fixture(scope="session")
def corpus():
    """The folder of real models, which is filled on first use."""
    try:
        return corpus_folder()
    except OSError as error:
        pytest.skip(f"the corpus cannot be downloaded ({error})")


@pytest.fixture(scope="session")
def digits(tmp_path_factory):
    """The example's package. Tests share it, so they do not change it."""
    return Mlpack(tmp_path_factory.mktemp("digits")).build(DIGITS / "digits.onnx", every_variant=True)


@pytest.fixture(scope="session")
def importers(tmp_path_factory):
    """A folder with the packages of support/importing.py. Tests share it, so they do not change it."""
    return importing.build_all(tmp_path_factory.mktemp("importers"))
