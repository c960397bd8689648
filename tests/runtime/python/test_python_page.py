"""The programs in docs/python.md."""

import pytest
from pages import Page
from python_models import COUNTER

pytestmark = pytest.mark.unsanitized


def test_the_page(tmp_path):
    # The cluster takes long to start, and test_python_dask.py compares its line with the page's.
    with Page(
        "docs/python.md", tmp_path, files={"counter.onnx": COUNTER}, skip=["examples/dask/score.py"]
    ) as page:
        page.run()
