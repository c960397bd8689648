"""More runs of property_test.cpp: other compilers' warnings on its sources, and many more seeds."""

import os

import pytest
from harness import BUILD, execute


def run_seeds(first, count, **variables):
    environment = os.environ | {"MLPK_SEEDS": f"{first}:{count}"} | variables
    execute(BUILD / "bin/compile_test", "--gtest_filter=RandomGraphs.*", env=environment, timeout=1800)


@pytest.mark.parametrize("first", [1000, pytest.param(1100, marks=pytest.mark.full)])
def test_generated_code_is_free_of_warnings(first, tmp_path):
    run_seeds(first, 24, MLPK_KEEP=str(tmp_path))
    sources = sorted(tmp_path.glob("*/*.c"))
    assert sources
    for compiler in ("gcc", "clang-19"):
        execute(compiler, "-std=c99", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", *sources)


@pytest.mark.full
@pytest.mark.parametrize("first", range(2000, 2640, 160))
def test_more_seeds(first):
    run_seeds(first, 160)


@pytest.mark.full
@pytest.mark.parametrize("first", range(3000, 3096, 48))
def test_every_pass_off_on_each_graph(first):
    run_seeds(first, 48, MLPK_EVERY_PASS="1")
