"""script.py PACKAGE PUBLIC_KEY uses what the second release added to the Python API."""

import sys
from pathlib import Path

import mlpack_aot
import numpy as np

HERE = Path(__file__).parent
package, key = sys.argv[1:]
rows = np.load(HERE / "rows.npy")
dense = rows @ np.fromfunction(lambda i, j: (i + j) % 5 - 2, (32, 32))


def is_near_dense(function):
    found = np.concatenate([function(row[None]) for row in rows])
    return np.linalg.norm(found - dense) < 0.03 * np.linalg.norm(dense)


with mlpack_aot.load(package, key=key, seed=1) as small:
    assert small.generate("cab") == "bcdef"
    small.reset()
    assert small.generate("c", max_tokens=2, temperature=0, role="raw") == "de"
    assert list(small.generate.stream("d", role="raw")) == ["e", "f"]
    assert small.tokenize("fab").tolist() == [5, 0, 1]
    assert np.allclose(small.embed("abababb"), [0.6, 0.8, 0, 0, 0, 0, 0])
    try:
        small.embed("a" * 9)
        raise AssertionError("it was not refused")
    except mlpack_aot.DataError:
        pass

    scores = small.classify(np.full((5, 9, 3), [0, 255, 0], np.uint8))
    assert small.classify.outputs[0].labels[scores.argmax()] == "green"
    assert small.transcribe(np.repeat(np.float32([1, -1, -1, 1]), 8)) == "UDU"

    blocks = [small.echo(np.float32([[block]]))[0, 0].tolist() for block in ([2], [4, 6, 8])]
    assert blocks == [[2], [4, 7, 10]]
    assert list(small.greet(["Zoë", "Al"])) == ["Hi, Zoë", "Hi, Al"]
    assert small.count(3).tolist() == [0, 1, 2]
    assert is_near_dense(small.dense)

first, again, other = (mlpack_aot.load(package, seed=seed).noise(rows[0, :4]) for seed in (1, 1, 2))
assert np.array_equal(first, again) and not np.array_equal(first, other)

options = {"quantize": "int8", "calibrate": rows, "max_error": 0.03}
assert is_near_dense(mlpack_aot.load(mlpack_aot.build(HERE / "dense.onnx", "new.mlpk", **options)).predict)
built = mlpack_aot.build(HERE / "alphabet", "new.mlpk", task="generate", context=12)
assert mlpack_aot.load(built).generate("e") == "bcdef"
print("ok")
