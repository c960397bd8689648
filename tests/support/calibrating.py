"""Small float models with the traits that make quantisation hard, and their distance from ONNX Runtime."""

import mlpack_aot
import numpy as np
from harness import best_variant, make_model, onnx_session

INT8 = ("--quantize", "int8")
ANY_ERROR = ("--max-error", "1000%")


def normal(seed, *shape, scale=1.0):
    return (np.random.default_rng(seed).normal(size=shape) * scale).astype(np.float32)


def weights_for(shapes):
    """Convolutions' filters and products' matrices that keep their inputs' size, and small biases."""
    depth = {1: lambda shape: 25, 2: lambda shape: shape[0]}
    return {
        name: normal(seed, *shape, scale=depth.get(len(shape), lambda own: np.prod(own[1:]))(shape) ** -0.5)
        for seed, (name, shape) in enumerate(shapes.items())
    }


def perceptron(**changes):
    text = """g (float[1, 48] x) => (float[1, 10] y) {
        a = Gemm(x, u, b)  r = Relu(a)  c = MatMul(r, v)  s = Relu(c)  y = MatMul(s, w) }"""
    return make_model(text, weights_for({"u": (48, 96), "b": (96,), "v": (96, 96), "w": (96, 10)}) | changes)


def residual_network():
    """A stem with batch normalisation and pooling, an inverted residual, a concatenation and a head."""
    text = """g (float[1, 3, 32, 32] x) => (float[1, 10] y) <float zero = {0}, float six = {6}> {
        a = Conv<pads = [1, 1, 1, 1]>(x, stem)  n = BatchNormalization(a, gain, shift, mean, variance)
        r = Relu(n)  p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(r)
        e = Conv(p, expand, bias)  c = Clip(e, zero, six)
        d = Conv<group = 32, pads = [1, 1, 1, 1]>(c, depthwise)  k = Clip(d, zero, six)
        q = Conv(k, project)  s = Add(q, p)
        left = Conv<strides = [2, 2], pads = [1, 1, 1, 1]>(s, wide)  right = Conv<strides = [2, 2]>(s, narrow)
        gate = Sigmoid(right)  silu = Mul(right, gate)  both = Concat<axis = 1>(left, silu)
        t = Conv<group = 2>(both, grouped)  f = Flatten(t)  y = MatMul(f, head) }"""
    shapes = {"stem": (16, 3, 3, 3), "shift": (16,), "mean": (16,), "expand": (32, 16, 1, 1), "bias": (32,)}
    shapes |= {
        "depthwise": (32, 1, 3, 3),
        "project": (16, 32, 1, 1),
        "wide": (24, 16, 3, 3),
        "narrow": (8, 16, 1, 1),
    }
    shapes |= {"grouped": (16, 16, 1, 1), "head": (1024, 10)}
    norm = {"gain": np.float32([1, -2] * 8), "variance": np.linspace(0.5, 2, 16, dtype=np.float32)}
    return make_model(text, weights_for(shapes) | norm)


def rows_for(model, count, seed=0):
    [port] = onnx_session(model).get_inputs()
    return normal(100 + seed, count, *port.shape[1:])


def calibrated(mlpack, model, rows, *flags, **options):
    np.save(mlpack.folder / "rows.npy", rows)
    return mlpack.build(model, "--calibrate", "rows.npy", *flags, **options)


def refusal(mlpack, model, *flags, status=1):
    """The message of a build that has written nothing."""
    targets = [] if "--target" in flags else ["--variant", best_variant()]
    done = mlpack("build", mlpack.save(model), "-o", "refused.mlpk", *targets, *flags, status=status)
    assert not (mlpack.folder / "refused.mlpk").exists()
    return done.stderr


def share(found, expected):
    return float(np.linalg.norm(np.subtract(found, expected)) / np.linalg.norm(expected))


def results(package, model, rows):
    """The package's outputs and ONNX Runtime's for the float model: by output, with an axis of calls."""
    session, predict = onnx_session(model), mlpack_aot.load(package).predict
    [port] = session.get_inputs()
    calls = [row if row.ndim == len(port.shape) else row[None] for row in rows]
    found = [predict(call) if len(session.get_outputs()) > 1 else [predict(call)] for call in calls]
    expected = [session.run(None, {port.name: call}) for call in calls]
    return [[np.stack(output) for output in zip(*side, strict=True)] for side in (found, expected)]


def error_of(package, model, rows):
    return max(map(share, *results(package, model, rows)))


def layers_of(mlpack, package):
    return [
        (layer["weights"], layer["inputs"]) for layer in mlpack.manifest(package)["calibration"]["layers"]
    ]


def kernels_of(mlpack, package):
    return [step["kernel"] for step in mlpack.manifest(package)["targets"][0]["functions"][0]["steps"]]
