"""The cases that ship with the onnx package: each passes, or is refused for the reason in refusals.txt."""

import onnx
import pytest
from onnx_cases import SUITES, Mode, judge, known_refusals, load_cases, surprises

SHARDS = 16
NODE_CASES = 2228
MOST_REFUSED_NODE_CASES = 38  # lower this as cases leave the list; it never rises

# With a free length a transform is a float32 matrix product, whose noise at exact zeros is above the cases'
# 1e-7. The last case broadcasts a free dimension that is 1 at the call.
NEED_FIXED_SIZES = ("test_dft", "test_stft", "test_linear_attention_gated_per_head_decay_expanded")


def check(cases, mode):
    lines = surprises(judge(cases, mode, workers=1))
    assert not lines, "\n".join(lines)


def share(cases, shard):
    """Neighbours stay together, as they share kernels."""
    return cases[len(cases) * shard // SHARDS : len(cases) * (shard + 1) // SHARDS]


def cases_that_allow_free_dimensions():
    return [case for case in load_cases("node") if not case.name.startswith(NEED_FIXED_SIZES)]


def test_the_list_of_refusals_only_shrinks():
    assert onnx.__version__ == "1.24.0"
    node_cases = {case.name for case in load_cases("node")}
    assert len(node_cases) == NODE_CASES
    assert len(known_refusals().keys() & node_cases) == MOST_REFUSED_NODE_CASES
    assert known_refusals().keys() <= {case.name for suite in SUITES for case in load_cases(suite)}


@pytest.mark.parametrize("suite", SUITES)
def test_interpreted(suite):
    check(load_cases(suite), Mode(compiled=False))


def test_interpreted_with_free_dimensions():
    verdicts = judge(cases_that_allow_free_dimensions(), Mode(compiled=False, free=True), workers=1)
    assert not surprises(verdicts)
    assert sum(verdict.kind == "passed" for verdict in verdicts.values()) >= 1500


@pytest.mark.parametrize("shard", range(SHARDS))
def test_compiled(shard):
    check(share(load_cases("node"), shard), Mode())


@pytest.mark.full
@pytest.mark.parametrize("shard", range(SHARDS))
def test_compiled_each_in_its_own_package(shard):
    check(share(load_cases("node"), shard), Mode(batch=1))


@pytest.mark.full
def test_compiled_models():
    check(load_cases("simple"), Mode())


@pytest.mark.full
@pytest.mark.parametrize("shard", range(SHARDS))
def test_compiled_with_free_dimensions(shard):
    check(share(cases_that_allow_free_dimensions(), shard), Mode(free=True))
