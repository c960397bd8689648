"""Runs the programs and commands that docs/embedding.md shows."""

import re

import numpy as np
import pytest
from harness import DIGITS, onnx_runtime
from pages import Page


@pytest.mark.unsanitized
def test_every_program_prints_the_first_score(tmp_path):
    with Page("docs/embedding.md", tmp_path) as page:
        printed = page.run()
    programs = [block for block in page.blocks if block.kind == "file" and "main(" in block.text]

    expected = onnx_runtime(DIGITS / "digits.onnx", {"image": np.zeros((1, 64), np.float32)})["scores"][0, 0]
    scores = [float(line) for line in re.findall(r"^-?\d+\.\d{4}$", printed, re.MULTILINE)]
    assert scores == pytest.approx([expected] * len(programs), abs=1e-4)
    assert programs
