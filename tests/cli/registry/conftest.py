import contextlib

import pytest
from mock_registry import Mock


@pytest.fixture
def mock(mlpack, digits):
    with contextlib.ExitStack() as servers:
        yield Mock(mlpack, digits, servers)
