"""mlpack_aot.build on PyTorch's modules, in the environment that has PyTorch."""

import os

import pytest
from harness import SITE, execute
from tools import torch_python

pytestmark = pytest.mark.full

PROGRAM = """
import mlpack_aot, numpy as np, torch
from torch import nn

class Two(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv1d(3, 8, 3), nn.BatchNorm1d(8), nn.Dropout(), nn.GELU())

    def forward(self, signal, gain, squared=False):
        y = self.layers(signal) * gain
        return {"features": y * y if squared else y, "mean": y.mean(-1)}

class Drifting(nn.Module):
    def forward(self, x):
        return x if torch.compiler.is_compiling() else x + 1

module, gain = Two(), np.float32([2])
examples = {"gain": gain, "signal": torch.randn(2, 3, 9), "squared": True}
path = mlpack_aot.build(module, example_inputs=examples, shapes={"signal": [2, 3, (4, 50)]})
assert path.name == "two.mlpk" and module.training and module.layers[2].training
x = torch.randn(2, 3, 31)
expected = module.eval()(x, torch.tensor(gain), True)
for name, found in dict(mlpack_aot.load(path)["predict"](signal=x, gain=gain)).items():
    np.testing.assert_allclose(found, expected[name].detach(), atol=1e-5)

mlpack_aot.build(nn.Sequential(nn.Linear(4, 2)), "line.mlpk", example_inputs=torch.ones(1, 4))
for model, examples in ((Drifting(), torch.ones(2)), (module, None), (module, (x,))):
    try:
        mlpack_aot.build(model, example_inputs=examples)
    except mlpack_aot.Error as error:
        print(type(error).__name__, " ".join(str(error).split()))
"""


def test_a_module_builds_and_its_results_are_the_test_vector(mlpack):
    environment = os.environ | {"PYTHONPATH": str(SITE)}
    printed = execute(torch_python(), "-c", PROGRAM, cwd=mlpack.folder, env=environment).stdout
    missing, short = printed.splitlines()[-2:]
    assert missing.startswith("ArgumentError") and "'gain'" in short
    for name in ("two", "line"):
        assert "1 vector passed" in mlpack("verify", f"{name}.mlpk").stdout
    assert "expected 2.0, found 1.0" in mlpack("verify", "drifting.mlpk", status=1).stderr
