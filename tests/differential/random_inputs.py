"""Inputs for random graphs: ordinary numbers, and those with what real data has in it."""

import numpy as np

ROWS = 11  # of a table that an input of integers indexes
KINDS = ("ordinary", "zeros", "outliers", "infinities", "nan")


def with_zeros(random, x):
    """Runs in memory's order, and a box, such as silence or a picture's border."""
    for _ in range(3):
        start = random.integers(x.size)
        x.flat[start : start + random.integers(1, x.size // 6 + 2)] = 0
    box = [slice(*np.sort(random.choice(size + 1, 2, replace=False))) for size in x.shape]
    box[random.choice([1, -1])] = slice(None)  # all channels, wherever those are
    x[tuple(box)] = 0


def plant(random, x, choices):
    """A few, so that most windows hold none. Mistakes gather at the edges, so many lie on one."""
    for _ in range(random.integers(1, 4 if x.size > 2000 else 2)):
        at = [
            random.choice([0, size - 1]) if random.random() < 0.3 else random.integers(size)
            for size in x.shape
        ]
        x[tuple(at)] = random.choice(choices)


def random_input(random, shape, dtype, kind="ordinary"):
    if dtype == np.int64:
        return random.integers(-ROWS, ROWS, shape)
    x = random.standard_normal(shape, np.float32)
    if kind == "zeros" or (kind != "ordinary" and random.random() < 0.3):
        with_zeros(random, x)
    if kind == "outliers":
        size = random.choice([1e3, 1e6, 1e6, 1e20])
        plant(random, x, [size, -size])
    elif kind == "infinities":
        plant(random, x, [np.inf, -np.inf])
    elif kind == "nan":
        plant(random, x, [np.nan])
    return x
