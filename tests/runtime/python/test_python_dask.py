"""examples/dask scores a data set on two local workers."""

import sys

import numpy as np
import pytest
from harness import DIGITS, ROOT, assert_agree, execute, onnx_session
from python_models import ENVIRONMENT
from sklearn.datasets import load_digits

# Runs at the start of the example and of each worker. It records their addresses, and allows only loopback.
ONLY_LOOPBACK = """
import sys

def watch(event, arguments):
    if event in ("socket.bind", "socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        with open({log!r}, "a") as log:
            print(arguments[1][0] or "everywhere", file=log)
        if arguments[1][0] != "127.0.0.1":
            raise PermissionError(f"{{event}} to {{arguments[1]}}")

sys.addaudithook(watch)
"""


@pytest.mark.unsanitized
def test_the_example(digits, tmp_path):
    log = tmp_path / "addresses"
    (tmp_path / "sitecustomize.py").write_text(ONLY_LOOPBACK.format(log=str(log)))
    environment = ENVIRONMENT | {
        "PYTHONPATH": f"{tmp_path}:{ENVIRONMENT['PYTHONPATH']}",
        "DASK_TEMPORARY_DIRECTORY": str(tmp_path),
    }
    command = (sys.executable, ROOT / "examples/dask/score.py", digits, "-o", "scores.npy")
    printed = execute(*command, cwd=tmp_path, env=environment).stdout

    images, labels = load_digits(return_X_y=True)
    session = onnx_session(DIGITS / "digits.onnx")
    expected = np.concatenate(
        [session.run(None, {"image": row[None]})[0] for row in images.astype(np.float32)]
    )
    assert_agree({"scores": np.load(tmp_path / "scores.npy")}, {"scores": expected}, 1e-5)
    right = (expected.argmax(axis=1) == labels).sum()
    assert printed == f"2 workers scored 1797 images, and {right} match their labels\n"
    assert set(log.read_text().split()) == {"127.0.0.1"}
    assert printed in (ROOT / "docs/python.md").read_text()
