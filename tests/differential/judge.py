"""Gives each element of a model's outputs a range of its own, and holds results against those.

ONNX Runtime runs the graph a node at a time: once plainly, and a dozen times with each node's result shaken
by as much as rounding could move it (oracle_rules.py). An element may be a few times as far from the plain
run as the shaken runs are. So an outlier widens the ranges of the elements that depend on it, and of no
others.

The runs come in pairs with opposite signs, so that a value near a threshold falls on both sides of it. Where
a node's result is open, each run puts another value there. An element that is then a number in one run and
NaN in another is not judged. One that is NaN, or the same infinity, in all of them must be just that.

A code of a quantiser may be any that its input's range rounds to: two near a tie, and otherwise one. The runs
go on from the codes under test, so that a step at a tie is not amplified. A quantiser must therefore be an
output of the model, unless its node is marked as having an exact input.
"""

from dataclasses import dataclass

import numpy as np
from onnx import numpy_helper
from oracle_rules import COMPOUND, amended, doubts
from oracle_step import Step

SHAKE = np.float32(2**-19)  # of a result's size
MARGIN = 5  # so one sum may be off by under 1e-5 of its size, as docs/numerics.md has it
STAND_INS = np.float32([np.nan, 0, np.inf, -np.inf, 1e30, -1e30, 1, -1, 1e3, -1e3, 1e-3, -1e-3])
RUNS = len(STAND_INS)
DENORMAL = np.finfo(np.float32).tiny  # ONNX Runtime's functions may give 0 for anything less
VAGUE = 0.01  # a float counts as unjudged if it may be off by this share of itself and of a typical one
QUANTISERS = {"DynamicQuantizeLinear", "QLinearConv", "QLinearMatMul", "QuantizeLinear"}
EXACT_INPUT = "exact"  # a node's doc_string


@dataclass
class Range:
    """Where `expected` is not finite, a result must be the same. Where `is_open`, it may be anything."""

    expected: np.ndarray
    low: np.ndarray
    high: np.ndarray
    is_open: np.ndarray

    def wrong(self, got):
        inside = (self.low <= got) & (got <= self.high)
        same = (got == self.expected) | (np.isnan(got) & np.isnan(self.expected))
        return ~(inside | same | self.is_open)

    def unjudged(self):
        width = self.high.astype(np.float64) - self.low
        if self.expected.dtype.kind != "f":
            return self.is_open | (width > 1)
        sizes = np.abs(self.expected)
        ordinary = sizes[np.isfinite(sizes) & (sizes > 0)]
        typical = np.median(ordinary) if ordinary.size else 1
        return self.is_open | (width / 2 > VAGUE * np.maximum(sizes, typical))


def range_of(runs, least_reach=DENORMAL):
    """From one value's arrays, of which the first is the plain run's."""
    plain = runs[0]
    distance, is_open = np.zeros(plain.shape, np.float32), np.zeros(plain.shape, bool)
    if plain.dtype.kind != "f":
        return Range(plain, np.min(runs, axis=0), np.max(runs, axis=0), is_open)
    for shaken in runs[1:]:
        same = (shaken == plain) | (np.isnan(shaken) & np.isnan(plain))
        distance = np.maximum(distance, np.where(same, 0, np.abs(shaken - plain)))
    reach = MARGIN * distance + least_reach
    return Range(plain, plain - reach, plain + reach, ~np.isfinite(reach))


def hull(plain, others, is_open=False):
    return Range(plain, np.min(others, axis=0), np.max(others, axis=0), np.broadcast_to(is_open, plain.shape))


class Shaker:
    """Seeded noise. The first pair of runs moves all elements one way, as the errors of equal elements do."""

    NOISE = np.random.default_rng(0).uniform(-0.5, 0.5, 1 << 20).astype(np.float32)
    NOISE = SHAKE * (NOISE + np.copysign(np.float32(0.5), NOISE))

    def __init__(self):
        self.random = np.random.default_rng(0)

    def moves(self, size):
        """For each shaken run, what to add to a value of that size."""
        for pair in range(RUNS // 2):
            if pair == 0:
                move = SHAKE * size
            else:
                start = self.random.integers(len(self.NOISE) // 2)
                move = np.resize(self.NOISE[start : start + size.size], size.shape) * size
            yield from (move, -move)

    def __call__(self, runs, size, is_open=None):
        if size is None:
            return runs
        moves = self.moves(np.broadcast_to(size, runs[0].shape))
        shaken = [np.asarray(x + move) for x, move in zip(runs[1:], moves, strict=True)]
        if is_open is not None and is_open.any():
            shaken = [np.where(is_open, other, x) for x, other in zip(shaken, STAND_INS, strict=True)]
        return [runs[0], *shaken]

    def relatively(self, runs):
        if runs[0] is None or runs[0].dtype != np.float32:
            return runs
        return self(runs, np.where(np.isfinite(runs[0]), np.abs(runs[0]), 0))


class Judge:
    def __init__(self, model):
        self.steps = [Step(node, model.opset_import[0].version) for node in model.graph.node]
        self.weights = {one.name: numpy_helper.to_array(one) for one in model.graph.initializer}
        self.outputs = [one.name for one in model.graph.output]
        self.followed = [name for step in self.steps if self.may_tie(step) for name in step.node.output]
        assert set(self.followed) <= set(self.outputs), "a quantiser that may meet a tie must be an output"

    @staticmethod
    def may_tie(step):
        return step.op in QUANTISERS and step.node.doc_string != EXACT_INPUT

    @np.errstate(all="ignore")
    def ranges(self, inputs, got):
        """By output. Of the results under test, `got`, only those in `followed` are read."""
        values = {name: [x] * (RUNS + 1) for name, x in (self.weights | inputs | {"": None}).items()}
        ranges, shake = {}, Shaker()
        for step in self.steps:
            operands = [values[name] for name in step.node.input]
            names = step.node.output
            if self.may_tie(step):
                ranges.update(zip(names, code_ranges(step, operands, got, shake), strict=True))
                results = [[got[name]] * (RUNS + 1) for name in names]
            elif step.op in QUANTISERS:
                results = [[y] * (RUNS + 1) for y in step([runs[0] for runs in operands])]
            else:
                results = shaken_results(step, operands, shake)
            values.update(zip(names, results, strict=True))
        return {name: ranges.get(name) or range_of(values[name]) for name in self.outputs}


def shaken_results(step, operands, shake):
    if step.op in COMPOUND:
        operands = [shake.relatively(runs) for runs in operands]
    plain, *others = zip(*operands, strict=True)
    first = amended(step, plain)
    is_shaken = any(runs[0] is not runs[1] for runs in operands)
    results = zip(first, *(amended(step, arrays) if is_shaken else first for arrays in others), strict=True)
    return [shake(runs, *doubt) for runs, doubt in zip(results, doubts(step, plain, first), strict=True)]


def code_ranges(step, operands, got, shake):
    plain = [runs[0] for runs in operands]
    expected = step(plain)[0]
    if step.op in ("QLinearConv", "QLinearMatMul"):  # whose sums are exact, and are scaled in float32
        ends = [step([*plain[:6], plain[6] * (1 + move), *plain[7:]])[0] for move in (SHAKE, -SHAKE)]
        return [hull(expected, ends)]
    x = range_of(shake.relatively(operands[0]), 0)
    is_open = x.is_open | np.isnan(x.expected)  # ONNX gives NaN no code
    if step.op == "QuantizeLinear":
        return [hull(expected, [step([end, *plain[1:]])[0] for end in (x.low, x.high)], is_open)]
    outer, inner = np.where(x.expected > 0, x.high, x.low), np.where(x.expected > 0, x.low, x.high)
    _, scales, zeros = zip(*(step([end]) for end in (x.expected, x.low, x.high, outer, inner)), strict=True)
    quantise, grid = step.changed("QuantizeLinear", ["codes"]), [got[name] for name in step.node.output[1:]]
    codes = [quantise([end, *grid])[0] for end in (x.expected, x.low, x.high)]
    has_no_scale = is_open.any() or np.isinf(x.expected).any()
    return [hull(others[0], others, has_no_scale) for others in (codes, scales, zeros)]


@np.errstate(all="ignore")
def faults(ranges, got):
    """A line for each output that is wrong."""
    if list(got) != list(ranges):
        return [f"the outputs are {list(got)}, not {list(ranges)}"]
    lines = []
    for name, allowed in ranges.items():
        y, expected = got[name], allowed.expected
        if (y.dtype, y.shape) != (expected.dtype, expected.shape):
            lines.append(f"{name} is {y.dtype}{y.shape}, not {expected.dtype}{expected.shape}")
        elif (wrong := allowed.wrong(y)).any():
            at = tuple(np.argwhere(wrong)[0].tolist())
            lines.append(
                f"{name}{list(at)} is {y[at]!s}, not {expected[at]!s} ({allowed.low[at]!s} to "
                f"{allowed.high[at]!s}); {wrong.sum()} of its {y.size} elements are wrong"
            )
    return lines


@np.errstate(all="ignore")
def unjudged_share(ranges):
    """The mean over the outputs, so that a large one does not hide a small one."""
    return float(np.mean([allowed.unjudged().mean() for allowed in ranges.values()]))
