"""In CI, what is missing must fail the run."""

import os
import sys

import pytest
from harness import ROOT, execute

TEST = "def test_it(): pass"


@pytest.mark.parametrize(
    ("source", "status"),
    [
        ("def test_it(): pytest.skip('oras is missing')", 1),
        (f"@pytest.mark.skipif(True, reason='no voice')\n{TEST}", 1),
        ("@pytest.fixture\ndef tool(): pytest.skip('none')\ndef test_it(tool): pass", 1),
        ("@pytest.mark.parametrize('file', [])\ndef test_it(file): pass", 1),
        (f"pytest.importorskip('absent')\n{TEST}", 2),
        ("def test_it(): pytest.skip('this machine has no avx512')", 0),
        (f"@pytest.mark.skipif(True, reason='no voice')\n@pytest.mark.full\n{TEST}", 0),
    ],
)
def test_a_skip_under_strict(tmp_path, source, status):
    (tmp_path / "test_one.py").write_text(f"import pytest\n{source}\n")
    (tmp_path / "test_other.py").write_text(TEST)
    for strict, expected in (("1", status), ("", 0)):
        environment = {"PYTHONPATH": str(ROOT / "tests/support"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        environment = os.environ | environment | {"MLPK_STRICT": strict}
        execute(sys.executable, "-m", "pytest", "-p", "skips", cwd=tmp_path, env=environment, status=expected)
