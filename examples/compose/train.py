"""Trains the example's backbone and its two heads, and writes them and sample.npy beside this file.

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits" (E. Alpaydin and C. Kaynak,
UCI Machine Learning Repository): 1,797 images of 8 by 8 pixels.
"""

from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

FOLDER = Path(__file__).resolve().parent
SAMPLE_DIGIT = 7

Array = NDArray[np.float64]
Layer = tuple[Array, Array, str]  # weights, bias and the operator that follows


def standardise(pixels: Array) -> Array:
    """What standardise.c does."""
    centred = pixels - pixels.mean(axis=1, keepdims=True)
    return np.asarray(centred / np.sqrt(centred.var(axis=1, keepdims=True) + 1))


def save(name: str, source: str, layers: list[Layer], result: str) -> None:
    nodes = []
    weights = []
    value = source
    for index, (weight, bias, activation) in enumerate(layers):
        names = [f"weight_{index}", f"bias_{index}"]
        for array, array_name in zip((weight, bias), names, strict=True):
            weights.append(numpy_helper.from_array(array.astype(np.float32), array_name))
        nodes.append(helper.make_node("Gemm", [value, *names], [f"sums_{index}"], f"dense_{index}"))
        value = result if index == len(layers) - 1 else f"hidden_{index}"
        nodes.append(helper.make_node(activation, [f"sums_{index}"], [value], f"activation_{index}"))
    graph = helper.make_graph(
        nodes,
        name,
        [helper.make_tensor_value_info(source, TensorProto.FLOAT, [1, layers[0][0].shape[0]])],
        [helper.make_tensor_value_info(result, TensorProto.FLOAT, [1, layers[-1][0].shape[1]])],
        weights,
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, FOLDER / f"{name}.onnx")


def main() -> None:
    images, labels = load_digits(return_X_y=True)
    train, test, train_labels, test_labels = train_test_split(
        np.minimum(images * 16, 255), labels, test_size=0.25, stratify=labels, random_state=0
    )
    network = MLPClassifier(hidden_layer_sizes=(192, 32), max_iter=1000, random_state=0)
    network.fit(standardise(train), train_labels)
    backbone = [(network.coefs_[i], network.intercepts_[i], "Relu") for i in range(2)]

    def features(pixels: Array) -> Array:
        values = standardise(pixels)
        for weight, bias, _ in backbone:
            values = np.maximum(values @ weight + bias, 0)
        return values

    parity = LogisticRegression(max_iter=1000).fit(features(train), train_labels % 2)
    print(f"held-out accuracy for the digit: {network.score(standardise(test), test_labels):.1%}")
    print(f"held-out accuracy for the parity: {parity.score(features(test), test_labels % 2):.1%}")

    save("backbone", "image", backbone, "features")
    save("digit_head", "features", [(network.coefs_[2], network.intercepts_[2], "Softmax")], "scores")
    save("parity_head", "features", [(parity.coef_.T, parity.intercept_, "Sigmoid")], "odd")
    np.save(FOLDER / "sample.npy", test[test_labels == SAMPLE_DIGIT][:1].astype(np.uint8))


if __name__ == "__main__":
    main()
