"""Runs the test cases that ship with the onnx package, and judges each.

scripts/conformance is this file as a command.
"""

import argparse
import collections
import functools
import re
import sys
import tempfile
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import repeat
from pathlib import Path

import numpy as np
import onnx
from backends import Ending, Interpreted, Job, compiled, compiled_together
from harness import onnx_runtime
from onnx.backend.test.loader import load_model_tests

# The node cases, and a few models of several nodes.
SUITES = ["node", "simple"]
WORKERS = 2

# The only inputs that a case may have bound with --const: each decides the shape of a result.
SHAPE_INPUTS = {
    "AffineGrid": {"size"},
    "BlackmanWindow": {"size"},
    "CenterCropPad": {"shape"},
    "Col2Im": {"image_shape", "block_shape"},
    "ConstantOfShape": {"input"},
    "DFT": {"dft_length", "axis"},
    "Expand": {"shape"},
    "HammingWindow": {"size"},
    "HannWindow": {"size"},
    "Loop": {"M"},
    "MaxUnpool": {"output_shape"},
    "MelWeightMatrix": {"num_mel_bins", "dft_length"},
    "OneHot": {"depth"},
    "Pad": {"pads", "axes"},
    "Range": {"start", "limit", "delta"},
    "Reduce": {"axes"},
    "Reshape": {"shape"},
    "Resize": {"scales", "sizes"},
    "STFT": {"frame_step", "frame_length"},
    "SequenceAt": {"position"},
    "SequenceErase": {"position"},
    "SequenceInsert": {"position"},
    "Slice": {"axes", "steps"},
    "Split": {"split"},
    "SplitToSequence": {"split"},
    "Squeeze": {"axes"},
    "Tile": {"repeats"},
    "TopK": {"K"},
    "Unpack": {"count"},
    "Unsqueeze": {"axes"},
    "Upsample": {"scales"},
}

# The files of these two cases hold the rounding noise of a float32 transform, 1.9e-7, where the true value
# is 0. That is more than their own tolerance, so they are held to it against the transform in float64.
NOISY_INVERSE_TRANSFORMS = {"test_dft_inverse", "test_dft_inverse_opset19"}

# This one divides by cells beyond the padding too, against its specification. It is held to ONNX Runtime.
MISCOUNTED_POOL = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"

# Their stored values are one draw of NumPy's generator. tests/packager/import/onnx/test_random.py checks the
# distributions, and here any draw that the operator can give passes.
RANDOM_CASES = re.compile(r"test_bernoulli.*|test_training_dropout(_default)?(_mask)?")

BFLOAT16_RTOL = 2**-6  # what the onnx package's own runner allows that type


@dataclass
class Verdict:
    kind: str  # "passed", "refused", "wrong", "crashed", or "fixed" for one that needs fixed sizes
    detail: str = ""


@dataclass
class Mode:
    compiled: bool = True
    free: bool = False  # with free dimensions, in the cases whose operators allow them
    batch: int = 40  # cases in one package


@dataclass
class Case:
    name: str
    model: onnx.ModelProto
    inputs: dict  # TensorProtos by name, without what is no tensor
    outputs: list  # the same by position
    rtol: float
    atol: float


def tensors_of(declared, values):
    """A TensorProto, or None, for each value: a file, an array or a TensorProto."""
    for value, given in zip(declared, values, strict=True):
        if not value.type.HasField("tensor_type"):
            yield None
        elif isinstance(given, Path):
            yield onnx.load_tensor(given)
        else:
            is_proto = isinstance(given, onnx.TensorProto)
            yield given if is_proto else onnx.numpy_helper.from_array(np.asarray(given))


def read_case(shipped):
    """The node cases are made by code, and the others lie in folders."""
    model, data_sets = shipped.model, shipped.data_sets
    if shipped.model_dir:
        model = onnx.load(Path(shipped.model_dir) / "model.onnx")
        data = Path(shipped.model_dir) / "test_data_set_0"
        data_sets = [(sorted(data.glob("input_*")), sorted(data.glob("output_*")))]
    [(inputs, outputs)] = data_sets
    initialized = {tensor.name for tensor in model.graph.initializer}
    declared = [value for value in model.graph.input if value.name not in initialized]
    named = zip(declared, tensors_of(declared, inputs), strict=True)
    tensors = {value.name: tensor for value, tensor in named if tensor is not None}
    expected = list(tensors_of(model.graph.output, outputs))
    return Case(shipped.name, model, tensors, expected, shipped.rtol, shipped.atol)


@functools.cache
def read_suite(suite):
    with warnings.catch_warnings(action="ignore"):  # some cases overflow on purpose
        return sorted(map(read_case, load_model_tests(kind=suite)), key=lambda case: case.name)


def load_cases(suite, pattern=""):
    return [case for case in read_suite(suite) if re.search(pattern, case.name)]


def known_refusals():
    """By case name, words that its refusal must hold."""
    refusals = {}
    reason = None
    for line in Path(__file__).with_name("refusals.txt").read_text().splitlines():
        if line.startswith("reason: "):
            reason = line.removeprefix("reason: ")
        elif line and not line.startswith("#"):
            refusals[line.strip()] = reason
    return refusals


def shape_inputs_asked_for(message):
    """The graph inputs that a refusal wants bound for the sake of one of SHAPE_INPUTS."""
    names = set()
    needs = r'\((\w+)\): its input "(\w+)" must be known.*((?:\n    .*)*)'
    for operator, role, advice in re.findall(needs, message):
        if role in SHAPE_INPUTS.get(re.sub("^Reduce.*", "Reduce", operator), ()):
            names.update(re.findall(r"--const (.+)=FILE", advice))
    return names


def make_job(case, folder):
    job = Job(folder / "case.onnx", {}, folder)
    onnx.save(case.model, job.model)
    for index, value in enumerate(case.model.graph.input):
        declared = value.type.tensor_type
        if value.name not in case.inputs:
            continue
        job.inputs[value.name] = folder / f"input_{index}.pb"
        onnx.save_tensor(case.inputs[value.name], job.inputs[value.name])
        if not declared.HasField("shape") or not all(dim.HasField("dim_value") for dim in declared.shape.dim):
            job.shapes[value.name] = case.inputs[value.name].dims
    return job


def with_free_dimensions(job, names):
    """The job with each size above 1 of these inputs as a free dimension, with room on both sides of it."""
    model = onnx.load(job.model)
    freed = replace(job, model=job.folder / "model.onnx", dims={})
    for value in model.graph.input:
        for dim in value.type.tensor_type.shape.dim:
            if value.name in names and (size := dim.dim_value) > 1:
                dim.dim_param = f"n{size}"
                freed.dims[dim.dim_param] = (1, size + 3)
    onnx.save(model, freed.model)
    return freed


def free_what_can_be(job, interpreter):
    """Frees all inputs or, as weights need fixed shapes, only the first. None if both are refused."""
    names = [name for name in job.inputs if name not in job.constants and name not in job.shapes]
    for chosen in (names, names[:1]):
        freed = with_free_dimensions(job, chosen)
        if not interpreter(freed).refused:
            return freed
    return None


def expected_output(case, index):
    expected = onnx.numpy_helper.to_array(case.outputs[index])
    if case.name == MISCOUNTED_POOL:
        return onnx_runtime(case.model, {"x": onnx.numpy_helper.to_array(case.inputs["x"])})["y"]
    if case.name not in NOISY_INVERSE_TRANSFORMS:
        return expected
    signal = onnx.numpy_helper.to_array(case.inputs["x"]).astype(np.float64)
    exact = np.fft.ifft(signal[..., 0] + 1j * signal[..., 1], axis=1)
    return np.stack([exact.real, exact.imag], axis=-1).astype(expected.dtype)


def nearest_draw(case, job, index):
    """What the case may give, if it has drawn the zeros that the job has."""
    expected = expected_output(case, index)
    x, *others = map(onnx.numpy_helper.to_array, case.inputs.values())
    kept = job.output(0) != 0
    if kept.shape != expected.shape:
        return expected
    return (kept * x / (1 - others[0]) if others and index == 0 else kept).astype(expected.dtype)


def difference(actual, expected, case):
    """Why two arrays do not agree within the case's own tolerance, or None."""
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"{actual.dtype}{list(actual.shape)}, not {expected.dtype}{list(expected.shape)}"
    if "float" in expected.dtype.name:
        with np.errstate(invalid="ignore"):
            wide = [array.astype(np.float64) for array in (actual, expected)]
        rtol = max(case.rtol, BFLOAT16_RTOL) if expected.dtype.name == "bfloat16" else case.rtol
        agree = np.isclose(*wide, rtol=rtol, atol=case.atol, equal_nan=True)
    else:
        agree = np.asarray(actual == expected)
    if agree.all():
        return None
    return f"{(~agree).sum()} of {agree.size} differ: {actual[~agree][:4]}, not {expected[~agree][:4]}"


@dataclass
class Trial:
    """One case, with its job and how that ended."""

    case: Case
    job: Job | None
    ending: Ending

    def verdict(self):
        if not self.job:
            return Verdict("fixed")
        if self.ending.status != 0:
            return Verdict("refused" if self.ending.refused else "crashed", self.ending.message.strip())
        for index in range(len(self.case.outputs)):
            is_random = RANDOM_CASES.fullmatch(self.case.name)
            expected = (
                nearest_draw(self.case, self.job, index) if is_random else expected_output(self.case, index)
            )
            if found := difference(self.job.output(index), expected, self.case):
                return Verdict("wrong", f"output {index}: {found}")
        return Verdict("passed")


def interpret(case, folder, interpreter, free):
    """The interpreter's refusals are the command's, and show far sooner which inputs need binding."""
    job = make_job(case, folder)
    ending = interpreter(job)
    while ending.refused and (wanted := shape_inputs_asked_for(ending.message) - job.constants):
        job.constants |= wanted
        job.shapes = {name: shape for name, shape in job.shapes.items() if name not in wanted}
        ending = interpreter(job)
    if free and ending.status == 0 and (job := free_what_can_be(job, interpreter)):
        ending = interpreter(job)
    return Trial(case, job, ending)


def compile_instead(trials):
    for trial in trials:
        for interpreted_output in trial.job.folder.glob("output_*"):
            interpreted_output.unlink()
    accepted = [trial for trial in trials if not trial.ending.refused]
    for trial in trials:
        if trial.ending.refused:
            trial.ending = compiled(trial.job)
    for trial, ending in zip(accepted, compiled_together([trial.job for trial in accepted]), strict=True):
        trial.ending = ending


def judge_batch(cases, mode):
    with tempfile.TemporaryDirectory() as root, Interpreted() as interpreter:
        trials = [interpret(case, Path(tempfile.mkdtemp(dir=root)), interpreter, mode.free) for case in cases]
        if mode.compiled:
            compile_instead([trial for trial in trials if trial.job])
        return {trial.case.name: trial.verdict() for trial in trials}


def judge(cases, mode, workers=WORKERS):
    """A verdict for each case, by name."""
    batches = [cases[first : first + mode.batch] for first in range(0, len(cases), mode.batch)]
    with ThreadPoolExecutor(workers) as pool:
        return dict(item for batch in pool.map(judge_batch, batches, repeat(mode)) for item in batch.items())


def surprises(verdicts):
    """A line for each verdict that is not the one that refusals.txt expects."""
    refusals = known_refusals()
    lines = []
    for name, verdict in verdicts.items():
        if name not in refusals:
            if verdict.kind not in ("passed", "fixed"):
                lines.append(f"{name} {verdict.kind}: {verdict.detail}")
        elif verdict.kind == "passed":
            lines.append(f"{name} passes now: take it out of refusals.txt")
        elif verdict.kind != "refused" or refusals[name] not in verdict.detail:
            lines.append(f'{name} {verdict.kind}, and not because "{refusals[name]}": {verdict.detail}')
    return lines


def main():
    parser = argparse.ArgumentParser(description="Runs the test cases of the onnx package.")
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for the cases' names")
    parser.add_argument("--quick", action="store_true", help="import and interpret, without compiling")
    parser.add_argument("--free", action="store_true", help="make the inputs' dimensions free")
    parser.add_argument("--batch", type=int, default=Mode.batch, help="how many cases share a package")
    parser.add_argument("--suite", choices=SUITES, default="node")
    parser.add_argument("-j", type=int, default=WORKERS, help="how many cases to run at a time")
    arguments = parser.parse_args()
    mode = Mode(not arguments.quick, arguments.free, arguments.batch)
    verdicts = judge(load_cases(arguments.suite, arguments.pattern), mode, arguments.j)
    lines = surprises(verdicts)
    counts = collections.Counter(verdict.kind for verdict in verdicts.values())
    print(*lines, ", ".join(f"{count} {kind}" for kind, count in counts.most_common()), sep="\n")
    return 1 if lines else 0


if __name__ == "__main__":
    sys.exit(main())
