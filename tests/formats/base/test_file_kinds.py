"""A file that is not a model, or not a package, says what it seems to be and what to do."""

import gzip
import json
import pickle
import struct

import pytest
from echo import zipped
from harness import DIGITS

MODEL = (DIGITS / "digits.onnx").read_bytes()
SAFETENSORS = json.dumps({"w": {"dtype": "F32", "shape": [1], "data_offsets": [0, 4]}}).encode()
LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n"
PAGE = b"\n\n<!DOCTYPE html>\n<html lang='en'></html>"
CHECKPOINT = zipped("model/data.pkl", "model/data/0", "model/version")
KINDS = [
    ("m.onnx", LFS, "a Git LFS pointer", "git lfs pull"),
    ("m.tflite", LFS, "a Git LFS pointer", "git lfs pull"),
    ("m.tflite", PAGE, "an HTML page", "raw or download link"),
    ("m.onnx", b"Entry not found", "a server's error message", "download"),
    ("m.onnx", bytes(5000), "filled with zeros", "get it again"),
    ("m.onnx", CHECKPOINT, "a PyTorch checkpoint", "torch.onnx.export"),
    ("m.pth", pickle.dumps(0x1950A86A20F9469CFC6C, 2) + b"more", "a PyTorch checkpoint", "torch.onnx.export"),
    ("m.pt", zipped("m/data.pkl", "m/constants.pkl"), "TorchScript", "torch.onnx.export"),
    ("m.keras", zipped("metadata.json", "config.json", "model.weights.h5"), "a Keras file", "model.export"),
    ("m.h5", b"\x89HDF\r\n\x1a\n" + bytes(100), "Keras", "TFLiteConverter"),
    ("m.bin", struct.pack("<Q", len(SAFETENSORS)) + SAFETENSORS + bytes(4), "safetensors", "optimum-cli"),
    ("m.pkl", pickle.dumps({"coef": [1.0]}), "a Python pickle", "skl2onnx"),
    ("m.json", b'{"learner":{"attributes":{}}}', "an XGBoost model", "onnxmltools"),
    ("m.txt", b"tree\nversion=v4\n", "a LightGBM model", "onnxmltools"),
    ("m.gguf", b"GGUF\3\0\0\0", "GGUF", "export ONNX"),
    ("m.pb", b"\n\x14\n\5input\x12\x0bPlaceholder", "a frozen TensorFlow graph", "tf2onnx"),
    ("m.onnx.gz", gzip.compress(MODEL), "gzip", "unpack"),
    ("m.npy", (DIGITS / "sample.npy").read_bytes(), "a NumPy array", "-i FILE"),
]


@pytest.mark.parametrize(("name", "content", "kind", "way_out"), KINDS, ids=[row[2] for row in KINDS])
def test_a_file_that_is_no_model(mlpack, name, content, kind, way_out):
    (mlpack.folder / name).write_bytes(content)
    message = mlpack("build", name, status=1).stderr
    assert f"{name} is not an ONNX or TFLite model" in message and kind in message and way_out in message


@pytest.mark.parametrize("command", ["run", "inspect", "verify"])
def test_a_file_that_is_no_package(mlpack, command):
    for name, content, words in [
        ("p.mlpk", LFS, "git lfs pull"),
        ("p.mlpk", PAGE, "an HTML page"),
        ("p.pt", CHECKPOINT, "torch.onnx.export"),
        ("p.onnx", MODEL, "mlpack build p.onnx"),
        ("p.tflite", b"\x1c\0\0\0TFL3", "mlpack build p.tflite"),
    ]:
        (mlpack.folder / name).write_bytes(content)
        message = mlpack(command, name, status=1).stderr
        assert f"{name} is not a package" in message and words in message


def test_a_package_a_folder_and_a_damaged_model(mlpack, digits):
    assert "it seems to be a package" in mlpack("build", digits, status=1).stderr
    (mlpack.folder / "saved").mkdir()
    (mlpack.folder / "saved/saved_model.pb").write_bytes(b"\x08\x01")
    assert "tf2onnx.convert --saved-model" in mlpack("build", "saved", status=1).stderr
    (mlpack.folder / "cut.onnx").write_bytes(MODEL[:500])
    assert "cannot be read as an ONNX model" in mlpack("build", "cut.onnx", status=1).stderr
