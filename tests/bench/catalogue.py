"""The models that the benchmark times, their goals, and where their files are kept.

A model called NAME has these files in the cache, each written on first use:

    NAME.onnx, NAME.npz               batch 1, and the inputs of one call
    NAME_batch.onnx, NAME_batch.npz   the free dimension "batch", and the inputs of many rows

Importing this module does not import PyTorch.
"""

import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import harness
from harness import ROOT, TORCH_VENV
from published import corpus_folder

CACHE = Path(os.environ.get("MLPK_MODELS") or harness.CACHE / "models")
EXPORTERS = ("torchscript", "dynamo")

# The exit status of export.py when the model hub or the corpus is out of reach.
UNAVAILABLE_STATUS = 69


class Unavailable(Exception):
    """A model's source cannot be had on this machine."""


@dataclass(frozen=True)
class Model:
    name: str
    goal: float  # the least ratio of ONNX Runtime's time to ours, at batch 1 on one thread
    group: str = "main"  # which geometric mean it counts towards
    has_batch: bool = True
    varied: bool = False  # its time depends on the data, so consecutive calls get different rows
    dims: dict[str, str] = field(default_factory=dict)  # free dimensions, as --dim takes them


MODELS = {
    model.name: model
    for model in (
        Model("resnet18", 1.4),
        Model("resnet50", 1.45),
        Model("mobilenet_v2", 1.7),
        Model("mobilenet_v3_small", 1.3),
        Model("efficientnet_b0", 1.6),
        Model("vit_tiny", 1.1),
        Model("minilm", 1.1),
        Model("minilm_free_length", 1.1, has_batch=False, dims={"seq": "1..512"}),
        Model("lstm", 1.5),
        Model("ultraface", 1.3, has_batch=False),
        Model("gtcrn_simple", 2, has_batch=False),
        Model("mnist_cntk", 1.3, "small", has_batch=False),
        Model("go1_policy", 1.3, "small", has_batch=False),
        Model("forest", 2, "small", varied=True),
        Model("perceptron", 5, "small"),
        Model("odd_channels", 1, "unusual"),
        Model("grouped", 1, "unusual"),
        Model("large_kernel", 1, "unusual"),
        Model("transposed", 1, "unusual"),
        Model("conv1d", 1, "unusual"),
        Model("dilated", 1, "unusual"),
    )
}

GROUP_GOALS = {"main": 1.35, "small": 2.5, "unusual": 1}


def corpus_file(name):
    try:
        return corpus_folder() / name
    except OSError as error:
        raise Unavailable(f"the corpus cannot be downloaded ({error})") from error


def model_path(name, exporter=EXPORTERS[0]):
    return CACHE / ("" if exporter == EXPORTERS[0] else exporter) / f"{name}.onnx"


def exported(name, exporter=EXPORTERS[0]):
    """The path of a model, which is exported if need be. Its inputs are beside it, as .npz."""
    path = model_path(name, exporter)
    if path.exists():
        return path
    if not (TORCH_VENV / "requirements.txt").exists():
        raise Unavailable(f"{TORCH_VENV} is not installed: scripts/test does that")
    command = [TORCH_VENV / "bin/python", Path(__file__).with_name("export.py"), name, "--exporter", exporter]
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests/support")}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode == UNAVAILABLE_STATUS:
        raise Unavailable(done.stderr.strip().splitlines()[-1])
    if done.returncode != 0:
        raise RuntimeError(f"{name} could not be exported:\n{done.stderr}")
    return path
