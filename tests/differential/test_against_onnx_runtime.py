"""Random ONNX models, built and run through the command, and judged element by element against ONNX Runtime.

MLPK_SEEDS=FIRST:COUNT runs those seeds in place of the usual ones, each as a test of its own.
"""

import os
import re
import shutil

import numpy as np
import oracle_rules
import pytest
from everywhere import memory_of, run_variants
from harness import DIGITS, Mlpack
from judge import QUANTISERS, Judge, faults, unjudged_share
from random_cases import FAMILIES, case_of, family_of, quantised_strips

RERUN = ".venv/bin/python -m pytest tests/differential -k random_models"
ROUND = len(FAMILIES)
USUAL_ROUNDS, FULL_ROUNDS = 2, 20
# Shares of an output's elements, as means over the outputs and the calls.
MOST_UNJUDGED = 0.05  # in a round of seeds
MOST_UNJUDGED_IF_ORDINARY = 0.01


def chunks():
    if "MLPK_SEEDS" in os.environ:
        first, count = map(int, os.environ["MLPK_SEEDS"].split(":"))
        return [pytest.param([seed], id=str(seed)) for seed in range(first, first + count)]
    return [
        pytest.param(
            range(first, first + ROUND),
            id=f"{first}:{ROUND}",
            marks=[pytest.mark.full] if first >= USUAL_ROUNDS * ROUND else [],
        )
        for first in range(0, FULL_ROUNDS * ROUND, ROUND)
    ]


@pytest.fixture(scope="module")
def host_variants(digits, tmp_path_factory):
    """Best first."""
    mlpack = Mlpack(tmp_path_factory.mktemp("variants"))
    return list(run_variants(mlpack, digits, {"image": np.load(DIGITS / "sample.npy")}))


def settings(seed, case, host_variants):
    """The flags, and the variants that they give. Each adds to the build, so most seeds have one."""
    draw = np.random.default_rng([seed, 1]).random()
    # Quantised layers run by strips only where there are no vectors.
    if (draw < 0.08 and not case.uses) or family_of(seed) is quantised_strips:
        return ["--scalar"], ["scalar"]
    variants = host_variants if draw > 0.6 else host_variants[:1]
    flags = ["--optimize", "size"] if draw < 0.16 and not case.uses else []
    if case.uses not in (None, "strips"):
        flags.append(f"--schedule={case.graph.nodes[0].name}={case.uses}")
    return [*flags, *(f"--variant={name}" for name in variants)], variants


def tight_limit(mlpack, model, flags):
    """The least --max-ram that the model fits in, which a refusal names."""
    refusal = mlpack("build", mlpack.save(model), *flags, "--max-ram=1", status=1).stderr
    least = re.search(r"it needs (\d+) bytes of RAM", refusal)
    assert least, refusal
    return int(least[1])


def assert_uses(mlpack, package, what):
    plan = memory_of(mlpack, package)
    if what == "strips":
        assert any(step.get("in_strips") for step in plan["steps"]), "no layer runs by strips"
    else:
        schedules = [text for by_variant in plan["schedules"].values() for text in by_variant.values()]
        assert any(text.startswith(what) for text in schedules), f"no kernel uses {what}: {schedules}"


def same_bits(left, right, names):
    return all(left[name].tobytes() == right[name].tobytes() for name in names)


def check_seed(mlpack, seed, host_variants):
    """Gives each call's title and its share of unjudged elements."""
    case = case_of(seed)
    model = case.graph.model()
    judge = Judge(model)
    flags, variants = settings(seed, case, host_variants)
    flags += [*case.dim_flags(), "--no-vectors"]
    if case.is_short_of_memory:
        flags.append(f"--max-ram={tight_limit(mlpack, model, flags) * (16 + seed // ROUND % 3) // 16}")
    (mlpack.folder / "flags.txt").write_text(" ".join(flags) + "\n")
    package = mlpack.build(model, *flags)
    if case.uses:
        assert_uses(mlpack, package, case.uses)
    shares = []
    for index, (title, inputs) in enumerate(case.calls()):
        np.savez(mlpack.folder / f"{title}.npz", **inputs)
        followed = None
        for variant in variants:
            got = mlpack.run(package, inputs, "--variant", variant)
            if followed is None or not same_bits(got, followed, judge.followed):
                ranges, followed = judge.ranges(inputs, got), got
            wrong = faults(ranges, got)
            assert not wrong, "\n".join([f"on {title}.npz with {variant}:", *wrong])
            threads = (2, 3, 7)[index % 3]
            shared = mlpack.run(package, inputs, "--variant", variant, "--threads", threads)
            assert same_bits(shared, got, got), (
                f"on {title}.npz with {variant}, {threads} threads differ from 1"
            )
        shares.append((title, unjudged_share(ranges)))
    return shares


@pytest.mark.parametrize("seeds", chunks())
def test_random_models(seeds, host_variants, tmp_path):
    shares, failures = [], []
    for seed in seeds:
        folder = tmp_path / str(seed)
        folder.mkdir()
        try:
            shares += check_seed(Mlpack(folder), seed, host_variants)
            shutil.rmtree(folder)
        except Exception as error:  # the other seeds of the chunk still run
            failures.append(
                f"seed {seed} ({family_of(seed).__name__}): {type(error).__name__}: {error}\n"
                f"model.onnx, flags.txt and the inputs are in {folder}\n"
                f"to run it alone: MLPK_SEEDS={seed}:1 {RERUN}"
            )
    if failures:
        pytest.fail("\n\n".join(failures), pytrace=False)
    unjudged = np.mean([share for _, share in shares])
    ordinary = np.mean([share for title, share in shares if title.endswith(("ordinary", "zeros"))])
    print(f"unjudged: {unjudged:.2%} of all elements, and {ordinary:.2%} on ordinary inputs")
    if len(seeds) >= ROUND:  # a single model may be one in which every element depends on an open one
        assert unjudged < MOST_UNJUDGED
        assert ordinary < MOST_UNJUDGED_IF_ORDINARY


@pytest.mark.full
def test_the_full_set_of_seeds_has_every_operator_that_the_judge_knows():
    """A layer that ONNX Runtime refuses is taken back in silence, so a mistake in one could lose it."""
    seeds = [seed for seed in range(FULL_ROUNDS * ROUND) if "strips" not in family_of(seed).__name__]
    grown = {node.op_type for seed in seeds for node in case_of(seed).graph.nodes}
    assert grown == oracle_rules.OPERATORS | QUANTISERS
