"""Trains the example's classifier, and writes digits.onnx, sample.npy and seven.png beside this file.

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits" (E. Alpaydin and C. Kaynak,
UCI Machine Learning Repository): 1,797 images of 8 by 8 pixels, each pixel from 0 to 16.
"""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

FOLDER = Path(__file__).resolve().parent
BRIGHTEST = 16
SAMPLE_DIGIT = 7


def to_onnx(classifier: MLPClassifier) -> onnx.ModelProto:
    """The network as a graph from raw pixels to the probability of each digit."""
    weights = {
        "scale": 1 / BRIGHTEST,
        "hidden_weight": classifier.coefs_[0],
        "hidden_bias": classifier.intercepts_[0],
        "output_weight": classifier.coefs_[1],
        "output_bias": classifier.intercepts_[1],
    }
    nodes = [
        helper.make_node("Mul", ["image", "scale"], ["scaled"], "normalize"),
        helper.make_node("Gemm", ["scaled", "hidden_weight", "hidden_bias"], ["sums"], "hidden"),
        helper.make_node("Relu", ["sums"], ["features"], "relu"),
        helper.make_node("Gemm", ["features", "output_weight", "output_bias"], ["logits"], "output"),
        helper.make_node("Softmax", ["logits"], ["scores"], "softmax"),
    ]
    graph = helper.make_graph(
        nodes,
        "digits",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 64])],
        [helper.make_tensor_value_info("scores", TensorProto.FLOAT, [1, 10])],
        [numpy_helper.from_array(np.asarray(value, np.float32), name) for name, value in weights.items()],
    )
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def to_picture(sample: np.ndarray) -> Image.Image:
    """White on black, and large enough to look at."""
    pixels = np.round(sample.reshape(8, 8) * 255 / BRIGHTEST).astype(np.uint8)
    return Image.fromarray(pixels).resize((64, 64), Image.Resampling.BICUBIC)


def main() -> None:
    images, labels = load_digits(return_X_y=True)
    train_images, test_images, train_labels, test_labels = train_test_split(
        images, labels, test_size=0.25, stratify=labels, random_state=0
    )
    classifier = MLPClassifier(hidden_layer_sizes=(32,), max_iter=1000, random_state=0)
    classifier.fit(train_images / BRIGHTEST, train_labels)
    accuracy = classifier.score(test_images / BRIGHTEST, test_labels)
    print(f"accuracy on {len(test_labels)} held-out images: {accuracy:.1%}")

    model = to_onnx(classifier)
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, FOLDER / "digits.onnx")
    sample = test_images[test_labels == SAMPLE_DIGIT][:1].astype(np.float32)
    np.save(FOLDER / "sample.npy", sample)
    to_picture(sample).save(FOLDER / "seven.png")


if __name__ == "__main__":
    main()
