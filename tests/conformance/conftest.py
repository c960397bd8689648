import pytest
from backends import Interpreted
from capped import Capped


@pytest.fixture(scope="session")
def interpreted():
    """The importer and the interpreter, in one process for all tests."""
    with Interpreted() as interpreter:
        yield interpreter


@pytest.fixture
def capped(mlpack):
    return Capped(mlpack)
