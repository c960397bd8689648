import pytest
from backends import Interpreted


@pytest.fixture(scope="session")
def interpreted():
    """The importer and the interpreter, in one process for all tests."""
    with Interpreted() as interpreter:
        yield interpreter
