"""Random operators, by their distributions as SciPy has them, and their seeds."""

import mlpack_aot
import numpy as np
import pytest
from everywhere import agree_everywhere
from harness import make_model
from nodes import ONE_VARIANT, const, node, run_nodes, side_by_side
from scipy import stats

COUNT = 100_000
LEAST_P = 1e-3  # the seed is fixed, so these pass or fail for good


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_uniform_and_normal(mlpack, dtype):
    like, number = np.zeros(COUNT, dtype), {np.float32: 1, np.float64: 11}[dtype]
    nodes = [
        node("RandomUniform", shape=[COUNT], dtype=number, low=-2.0, high=5.0),
        node("RandomUniformLike", like),
        node("RandomNormal", shape=[COUNT], dtype=number, mean=3.0, scale=0.5),
        node("RandomNormalLike", like),
    ]
    draws = list(run_nodes(mlpack, nodes).values())
    laws = [stats.uniform(-2, 7), stats.uniform(0, 1), stats.norm(3, 0.5), stats.norm(0, 1)]
    for drawn, law in zip(draws, laws, strict=True):
        assert drawn.dtype == dtype and stats.kstest(drawn, law.cdf).pvalue > LEAST_P
    assert draws[0].min() >= -2 and draws[0].max() < 5
    assert stats.binomtest(int((abs(draws[3]) > 3).sum()), COUNT, 2 * stats.norm.sf(3)).pvalue > LEAST_P

    # No two nodes go together, nor any with itself one element later.
    correlations = np.corrcoef([*draws, *(np.roll(drawn, 1) for drawn in draws)]) - np.eye(8)
    assert abs(correlations).max() < 4.5 / np.sqrt(COUNT)


def test_bernoulli_multinomial_and_dropout(mlpack):
    chances, shares = np.float32([0, 0.1, 0.7, 1]), np.float32([[0.5, 0.2, 0.3], [0.01, 0.9, 0.09]])
    nodes = [
        node("Bernoulli", np.tile(chances, (COUNT, 1))),
        node("Multinomial", np.log(shares) + 40, sample_size=COUNT),
        node("Dropout", np.ones(COUNT, np.float32), const(0.25), const(True), outputs=2),
    ]
    coins, classes, scaled, kept = run_nodes(mlpack, nodes).values()
    for heads, chance in zip([*coins.sum(0), kept.sum()], [*chances, 0.75], strict=True):
        assert stats.binomtest(int(heads), COUNT, float(chance)).pvalue > LEAST_P
    for drawn, row in zip(classes, shares.astype(float), strict=True):
        assert stats.chisquare(np.bincount(drawn), row / row.sum() * COUNT).pvalue > LEAST_P
    np.testing.assert_allclose(scaled, kept / 0.75, 1e-6)


def test_the_seed_decides_whatever_the_threads(mlpack):
    package = mlpack.build(side_by_side([node("RandomNormal", shape=[COUNT * 4])], 22)[0], *ONE_VARIANT)
    module = mlpack_aot.load(package, seed=7, threads=1)
    first, second = module["predict"](), module["predict"]()
    assert not np.intersect1d(first[:20], second[:20]).size
    module.reset()
    assert np.array_equal(module["predict"](), first)
    assert np.array_equal(*mlpack.run(package, {}, "--seed", 7, "--threads", 3).values(), first)
    assert not np.intersect1d(first[:20], mlpack_aot.load(package, seed=8)["predict"]()[:20]).size


def test_every_target_draws_the_same_bits(mlpack):
    like = np.zeros(301, np.float32)
    nodes = [node("RandomNormalLike", like, mean=0.3, scale=1.7), node("RandomUniformLike", like, low=0.1)]
    model, feeds, _ = side_by_side(nodes, 22)
    agree_everywhere(mlpack, model, feeds, run_nodes(mlpack, nodes), tolerance=0)


def test_each_trip_of_a_loop_draws_anew(mlpack):
    text = """g (float[4] x) => (y) { y = Loop(trips, yes) <body = b (int64 i, bool c) => (d, row) {
      d = Identity(c)  row = RandomUniformLike(x) }> }"""
    package = mlpack.build(make_model(text, {"trips": np.int64(5), "yes": True}), *ONE_VARIANT)
    assert np.unique(mlpack.run(package, {"x": np.zeros(4, np.float32)})["y"]).size == 20
