"""The benchmark of the Python call runs and reports. What it measures is not judged here."""

import re
import sys

import pytest
from harness import ROOT, execute
from python_models import ENVIRONMENT


@pytest.mark.unsanitized
def test_it_prints_a_row_for_each_way():
    environment = ENVIRONMENT | {"PYTHONPATH": f"{ROOT}/tests/support:{ENVIRONMENT['PYTHONPATH']}"}
    command = (sys.executable, ROOT / "tests/bench/python_call.py", "--rounds", "1", "--calls", "10")
    done = execute(*command, env=environment, status=None)
    assert len(re.findall(r"\| \d+\.\d \| \d+\.\d\d \|$", done.stdout, re.MULTILINE)) == 5, done.stderr
