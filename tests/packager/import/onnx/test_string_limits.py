"""Both sides of each limit on strings and their patterns, under a cap on memory."""

import json

import mlpack_aot
import numpy as np
import pytest
from capping import Limits, building
from harness import make_model
from onnx import helper

pytestmark = pytest.mark.unsanitized  # a sanitiser reserves terabytes
limit = Limits()


def matching(mlpack, patterns, *flags):
    """The model says whether any of them matches."""
    model = make_model("g (string[2] x) => (bool[2] y) { y = Identity(any) }", {"none": np.array(False)}, 20)
    nodes, last = [], "none"
    for i, pattern in enumerate(patterns):
        nodes.append(helper.make_node("RegexFullMatch", ["x"], [f"m{i}"], pattern=pattern))
        nodes.append(
            helper.make_node("Or", [last, f"m{i}"], [last := "any" if i == len(patterns) - 1 else f"o{i}"])
        )
    for node in reversed(nodes):
        model.graph.node.insert(0, node)
    return building(mlpack.save(model), *flags)


def with_patterns(mlpack, patterns, match):
    yield matching(mlpack, patterns, "--bound", "x=20000")
    assert mlpack_aot.load(mlpack.folder / "model.mlpk").predict([match, "?"]).tolist() == [True, False]


@limit(16_384, "may have 16384 bytes")
def bytes_of_a_pattern(mlpack, n):
    return with_patterns(mlpack, ["[" + "a" * (n - 2) + "]"], "a")


@limit(64, "64 classes of Unicode")
def classes_in_a_pattern(mlpack, n):
    return with_patterns(mlpack, [r"\p{Lt}" * n], "ǅ" * n)


@limit(1000, "count of repeats")
def repeats(mlpack, n):
    return with_patterns(mlpack, [f"a{{{n}}}"], "a" * n)


@limit(100, "groups that are nested too deeply")
def groups_within_groups(mlpack, n):
    return with_patterns(mlpack, ["(" * n + "a" + ")" * n], "a")


@limit(33, "too large a table")
def places_in_a_pattern(mlpack, n):
    yield matching(mlpack, [f"(?:a{{1000}}){{{n}}}"], "--bound", "x=40000")
    predict = mlpack_aot.load(mlpack.folder / "model.mlpk").predict
    assert predict(["a" * 1000 * n, "a" * (1000 * n - 1)]).tolist() == [True, False]


@limit(15, "too large a table", full=True)
def states_of_a_pattern(mlpack, n):
    return with_patterns(mlpack, [f"[ab]*a[ab]{{{n}}}"], "a" + "b" * n)


@limit(12, "importing it takes more than", beyond=20, full=True)
def large_patterns_in_a_model(mlpack, n):
    return with_patterns(mlpack, ["[ab]*a[ab]{13}"] * n, "a" + "b" * 13)


@limit(4096, "the bound is 4096")
def bytes_of_a_string(mlpack, n):
    mlpack(*matching(mlpack, ["a*"]))
    (mlpack.folder / "x.json").write_text(json.dumps(["a" * n, "b"]))
    yield "run", "model.mlpk", "-i", "x.json", "-o", "y.npy"
    assert np.load(mlpack.folder / "y.npy").tolist() == [True, False]


@limit(1 << 30, "from 1 to 1073741824", status=2)
def bytes_of_a_bound(mlpack, n):
    yield matching(mlpack, ["a*"], "--bound", f"x={n}")
    assert mlpack.manifest("model.mlpk")["functions"][0]["inputs"][1]["max_shape"] == [n]


@pytest.mark.parametrize("check", limit)
def test_both_sides(mlpack, check):
    check(mlpack)
