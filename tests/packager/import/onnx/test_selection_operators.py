"""Operators whose results' sizes depend on the data, against ONNX Runtime."""

import numpy as np
from nodes import Data, check_nodes, const, free, node


def test_nonzero_and_compress(mlpack):
    data = Data()
    x = data.integers(0, 2, 3, 4, 5).astype(np.float32)
    nodes = [
        node("NonZero", free(x, 0, 2)),
        node("NonZero", np.zeros((2, 3), bool)),
        node("Compress", free(x, 1), np.array([True, False, True]), axis=1),
        node("Compress", x, const([False, True, True])),
        node("Compress", x, np.zeros(5, bool), axis=-1),
    ]
    check_nodes(mlpack, nodes, 11)


def test_unique(mlpack):
    data = Data()
    rows = data.integers(0, 2, 2, 12, 2).astype(np.float32)
    nodes = [
        node("Unique", x, outputs=4, sorted=order, **axis)
        for order in (0, 1)
        for x, axis in [(free(data.integers(-3, 4, 4, 5), 0), {}), (free(rows, 1), {"axis": 1})]
    ]
    check_nodes(mlpack, nodes, 11)


def test_top_k(mlpack):
    x = Data().integers(0, 6, 3, 20, 2).astype(np.float32)
    nodes = [
        node("TopK", free(x, 0, 1), const([4]), outputs=2, axis=1),
        node("TopK", x, np.array([7]), outputs=2, axis=1, largest=0),
        node("TopK", x, const([0]), outputs=2),
    ]
    check_nodes(mlpack, nodes, 11)
    check_nodes(mlpack, [node("TopK", x, outputs=2, axis=0, k=2)], 9)


def test_non_max_suppression(mlpack):
    data = Data()
    boxes, scores = data.uniform(1, 10, 2, 40, 4), data.uniform(0, 1, 2, 3, 40)
    nodes = [
        node("NonMaxSuppression", free(boxes, 1), free(scores, 2), const([5]), const([0.3]), const([0.2])),
        node("NonMaxSuppression", boxes, scores, const([2**63 - 1]), const([0.2]), center_point_box=1),
        node("NonMaxSuppression", boxes, scores, np.array([3]), np.float32([0.5]), np.float32([2])),
        node("NonMaxSuppression", boxes, scores),
    ]
    check_nodes(mlpack, nodes, 11)


def test_ngrams(mlpack):
    data = Data()
    pool = [1, 3, 0, 1, 2, 2, 3, 1, 0, 1, 2, 3, 3, 3]
    shared = {
        "pool_int64s": pool,
        "ngram_counts": [0, 2, 8],
        "ngram_indexes": [6, 1, 2, 0, 4, 5, 3],
        "max_gram_length": 3,
        "weights": data.uniform(1, 2, 7).tolist(),
    }
    tokens = data.integers(0, 5, 3, 40)
    nodes = [
        node(
            "TfIdfVectorizer", free(tokens, 0, 1), mode="TFIDF", min_gram_length=1, max_skip_count=2, **shared
        ),
        node(
            "TfIdfVectorizer",
            tokens[0].astype(np.int32),
            mode="IDF",
            min_gram_length=2,
            max_skip_count=0,
            **shared,
        ),
    ]
    check_nodes(mlpack, nodes, 9)
