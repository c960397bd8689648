"""Runs the programs and commands that docs/embedding.md shows."""

import os
import re

import numpy as np
import pytest
from harness import BUILD, DIGITS, MLPACK, ROOT, execute, onnx_runtime


@pytest.mark.unsanitized
def test_every_program_prints_the_first_score(tmp_path):
    page = (ROOT / "docs/embedding.md").read_text()
    programs = re.findall(r"```c(?:pp)?\n(/[*/] (\w+\.c(?:pp)?)\b.*?)```", page, re.DOTALL)
    for source, name in programs:
        (tmp_path / name).write_text(source)
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).replace("$MLPK/build", str(BUILD))
    environment = os.environ | {"MLPK": str(ROOT), "PATH": f"{MLPACK.parent}:{os.environ['PATH']}"}
    printed = execute("sh", "-ec", script, cwd=tmp_path, env=environment).stdout

    expected = onnx_runtime(DIGITS / "digits.onnx", {"image": np.zeros((1, 64), np.float32)})["scores"][0, 0]
    scores = [float(line) for line in re.findall(r"^-?\d+\.\d{4}$", printed, re.MULTILINE)]
    assert scores == pytest.approx([expected] * len(programs), abs=1e-4)
    assert programs
