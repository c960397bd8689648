"""Einsum, Det, the Fourier transforms and the losses, against NumPy and ONNX Runtime."""

import numpy as np
import pytest
from harness import assert_agree, make_model, onnx_runtime
from nodes import Data, check_nodes, const, free, node, refusal, run_nodes

EQUATIONS = {
    "bhqd,bhkd->bhqk": [(2, 3, 4, 5), (2, 3, 6, 5)],
    "ij,jk,kl": [(7, 3), (3, 8), (8, 2)],
    "...ij,...jk->...ki": [(2, 1, 3, 4), (5, 4, 2)],
    "iij,j->i": [(3, 3, 4), (4,)],
    "ii": [(4, 4)],
    "bA": [(2, 3)],
    "i,j->ji": [(3,), (4,)],
    "ij,ij->j": [(3, 1), (3, 4)],
    "ij,jk->ik": [(3, 1), (4, 2)],
    "abc, cd, e -> da": [(2, 3, 4), (4, 5), (6,)],
    ",i->i": [(), (3,)],
    "mk,kn->mn": [(2, 0), (0, 3)],
}


def check_against(actual, expected, tolerance=1e-5):
    assert_agree(actual, dict(zip(actual, map(np.asarray, expected), strict=True)), tolerance)


def test_einsum(mlpack):
    data = Data()
    cases = [(equation, [data.normal(*shape) for shape in shapes]) for equation, shapes in EQUATIONS.items()]
    cases.append(("ij,kj->ik", [data.integers(-9, 9, 3, 4), data.integers(-9, 9, 2, 4)]))
    nodes = [node("Einsum", *arrays, equation=equation) for equation, arrays in cases]
    equation, arrays = cases[0]
    nodes.append(node("Einsum", *[free(array, 0, 2) for array in arrays], equation=equation))
    expected = [np.einsum(equation, *arrays) for equation, arrays in [*cases, cases[0]]]
    check_against(run_nodes(mlpack, nodes), expected)


def test_bad_equations_are_refused(mlpack):
    x = Data().normal(2, 3)
    message = refusal(mlpack, [node("Einsum", x, equation=text) for text in ("ij,jk", "ijk", "ij->k", "i1")])
    for reason in ("2 terms for 1 inputs", '"ijk" does not fit', "label 'k'", "holds '1'"):
        assert reason in message


def test_determinants(mlpack):
    data = Data()
    matrices = [
        data.normal(1, 1),
        data.normal(3, 2, 7, 7),
        np.eye(4, dtype=np.float32)[[1, 2, 3, 0]],
        np.ones((3, 3), np.float32),
    ]
    nodes = [node("Det", x) for x in matrices] + [node("Det", free(matrices[1], 0, 2, 3))]
    check_against(run_nodes(mlpack, nodes), [np.linalg.det(x) for x in [*matrices, matrices[1]]])


def as_parts(z):
    return np.stack([z.real, z.imag], -1).astype(np.float32)


# One matrix; two factors; factors that are factored again; a prime that needs a convolution; a free length.
@pytest.mark.parametrize(("length", "free_axes"), [(15, ()), (400, ()), (8192, ()), (521, ()), (38, (1,))])
def test_fourier_transforms(mlpack, length, free_axes):
    data = Data()
    real = data.normal(2, length, 1)
    z = data.normal(2, length) + 1j * data.normal(2, length)
    half = z[:, : length // 2 + 1]
    nodes = [
        node("DFT", free(real, *free_axes), onesided=1),
        node("DFT", free(as_parts(z), *free_axes), inverse=1),
        node(
            "DFT",
            free(as_parts(half), *free_axes),
            None if free_axes else const(length),
            inverse=1,
            onesided=1,
        ),
    ]
    expected = [
        as_parts(np.fft.rfft(real[..., 0])),
        as_parts(np.fft.ifft(z)),
        np.fft.irfft(half, length)[..., None].astype(np.float32),
    ]
    check_against(run_nodes(mlpack, nodes), expected)


def test_signals(mlpack):
    data = Data()
    nodes = [
        node("DFT", data.normal(2, 6, 3, 2), const(8)),
        node("DFT", data.normal(2, 3, 9, 1), const(4), axis=2),
        node("STFT", free(data.normal(2, 300, 1), 0, 1), const(50), const(data.normal(128))),
        node("STFT", data.normal(1, 40, 1), const(7), None, const(16), onesided=0),
        node("MelWeightMatrix", const(40), const(512), np.array(16000), np.float32(20), np.float32(7600)),
        node("HammingWindow", const(33), periodic=0),
    ]
    check_nodes(mlpack, nodes, 17, tolerance=1e-4)


def test_losses_with_a_free_batch(mlpack):
    data = Data()
    scores, classes = free(data.normal(4, 5, 3), 0), free(data.integers(0, 5, 4, 3), 0)
    weights = data.uniform(0.5, 2, 5)
    nodes = [
        node("SoftmaxCrossEntropyLoss", scores, classes, weights, ignore_index=2, outputs=2),
        node("NegativeLogLikelihoodLoss", scores, classes, reduction="none"),
    ]
    check_nodes(mlpack, nodes, 13)


def test_vectors_of_a_linear_layer_hold_what_onnx_runtime_gives(mlpack):
    """The interpreter reads transposed weights in place, in blocks that these sizes do not fill."""
    data = Data()
    model = make_model("g (float[3,37] x) => (y) { y = Gemm<transB=1>(x, w) }", {"w": data.normal(200, 37)})
    inputs = {"x": data.normal(3, 37)}
    np.savez(mlpack.folder / "given.npz", **inputs)
    package = mlpack.build(model, "--scalar", "--test-vector", "given.npz")
    stored = mlpack.unpack(package) / mlpack.manifest(package)["tests"][0]["outputs"][0]["path"]
    assert_agree({"y": np.load(stored).reshape(3, 200)}, onnx_runtime(model, inputs), 1e-6)
