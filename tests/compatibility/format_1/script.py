"""script.py PACKAGE PUBLIC_KEY uses the Python API of the first release."""

import inspect
import pickle
import sys
from pathlib import Path

import mlpack_aot
import numpy as np


def refusal(call, *arguments):
    try:
        call(*arguments)
    except mlpack_aot.Error as error:
        return error
    raise AssertionError("it was not refused")


package, key = sys.argv[1:]
x = np.float32([[1, 2, 3], [0, 0, 1]])
dense = x @ np.float32([[1, 2], [3, 4], [5, 6]]) + np.float32([0.5, -0.5])

with mlpack_aot.load(package, key=key, threads=2) as tiny:
    assert (tiny.name, tiny.variant, len(tiny)) == ("tiny", "sse2", 4)
    assert list(tiny.keys()) == ["dense", "predict", "count", "negated"] and "twice" not in tiny
    assert list(inspect.signature(tiny["dense"]).parameters) == ["x"]
    assert [port.name for port in tiny.dense.outputs] == ["y"]
    for result in (tiny["dense"](x), tiny.dense(x=x), tiny.predict.run({"x": x / 2})["y"]):
        assert np.array_equal(result, dense)
    assert np.array_equal(pickle.loads(pickle.dumps(tiny.dense))(x), dense)

    assert tiny.count.has_state and [tiny.count([5])[0], tiny.count([5])[0]] == [5, 10]
    assert tiny.fresh().count([1])[0] == 1
    tiny.reset()
    assert tiny.count([2])[0] == 2

    typo = refusal(tiny.__getitem__, "predcit")
    assert isinstance(typo, KeyError) and "predict" in str(typo)
    assert isinstance(refusal(tiny.dense, x.astype(np.float64)), mlpack_aot.DTypeError)
    assert isinstance(refusal(tiny.dense, x.T), mlpack_aot.ShapeError)
    assert isinstance(refusal(tiny.negated, x[:1]), mlpack_aot.UnresolvedImportError)

manifest = mlpack_aot.read_manifest(package)
assert (manifest.version, manifest.functions[0].inputs[0].shape[1]) == ("1.0.0", 3)
assert len(mlpack_aot.load(Path(package).read_bytes(), trust_weights=True)) == 4
assert isinstance(refusal(mlpack_aot.load, "absent.mlpk"), FileNotFoundError)

built = mlpack_aot.build(
    Path(__file__).with_name("dense.onnx"), "new.mlpk", name="built", dims={"batch": (1, 2)}
)
assert np.array_equal(mlpack_aot.load(built)["predict"](x), dense)
print("ok")
