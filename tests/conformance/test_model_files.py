"""The ways in which a file can hold a tensor, and files that are damaged."""

import os

import numpy as np
import pytest
from backends import Job
from harness import MLPACK, execute, make_model
from onnx import TensorProto, helper, numpy_helper

UNSUPPORTED = ("UNDEFINED", "STRING", "COMPLEX", "FLOAT6")
TYPES = [name for name, _ in TensorProto.DataType.items() if not name.startswith(UNSUPPORTED)]
WEIGHTS = np.arange(6, dtype=np.float32)


def giving(tensor=None):
    """A model whose output is its initialiser w."""
    model = make_model("g () => (y) { y = Identity(w) }", opset=25)
    if tensor:
        model.graph.initializer.append(tensor)
    return model


def external(**entries):
    tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[6], data_location=TensorProto.EXTERNAL)
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))
    return giving(tensor)


@pytest.fixture
def load(interpreted, tmp_path):
    """Writes a model or bytes to models/model.onnx, and gives its output or the message that refuses it."""
    (tmp_path / "models").mkdir()

    def load(model):
        job = Job(tmp_path / "models/model.onnx", {}, tmp_path)
        job.model.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
        ending = interpreted(job)
        assert ending.status in (0, 1), ending.message
        return job.output(0) if ending.status == 0 else ending.message

    return load


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("name", TYPES)
def test_every_element_type(load, name, raw):
    number = TensorProto.DataType.Value(name)
    dtype = helper.tensor_dtype_to_np_dtype(number)
    signed = not name.startswith(("UINT", "FLOAT8E8", "BOOL"))
    values = np.array([1, -2, -1, 1, -2] if signed else [1, 2, 2, 1, 2]).astype(dtype)
    actual = load(
        giving(numpy_helper.from_array(values, "w") if raw else helper.make_tensor("w", number, [5], values))
    )
    assert actual.dtype == dtype
    assert actual.astype(np.float64).tolist() == values.astype(np.float64).tolist()


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_a_sparse_initialiser(load, indices):
    model = giving()
    values = numpy_helper.from_array(np.float32([7, 8]), "w")
    model.graph.sparse_initializer.append(
        helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), [2, 3])
    )
    assert load(model).tolist() == [[0, 7, 0], [0, 0, 8]]
    model.graph.sparse_initializer[0].dims[0] = 1
    assert "has the index" in load(model)


def test_external_data_at_any_offset(load, tmp_path):
    (tmp_path / "models/data").mkdir()
    (tmp_path / "models/data/w.bin").write_bytes(b"abc" + WEIGHTS.tobytes() + b"more")
    np.testing.assert_array_equal(load(external(location="./data/w.bin", offset=3, length=24)), WEIGHTS)
    np.testing.assert_array_equal(load(external(location="data/w.bin", offset=3)), WEIGHTS)
    assert "which has only 31" in load(external(location="data/w.bin", offset=8))
    assert "needs 24 bytes, but it has 20" in load(external(location="data/w.bin", length=20))
    assert "no count of bytes" in load(external(location="data/w.bin", offset=-1))
    assert "keep that file beside the model" in load(external(location="absent.bin"))
    assert "not a regular file" in load(external(location="data"))


def test_external_data_stays_within_the_folder(load, tmp_path):
    outside = tmp_path / "outside.bin"
    outside.write_bytes(WEIGHTS.tobytes())
    (tmp_path / "models/w.bin").write_bytes(WEIGHTS.tobytes())
    spellings = ["../outside.bin", outside, "a/../../outside.bin", "..\\outside.bin", "w.bin\0", ""]
    for location in [*spellings, "../models/w.bin", tmp_path / "models/w.bin"]:
        assert "not within the model's folder" in load(external(location=location))


def test_no_link_leads_external_data_out_of_the_folder(load, tmp_path):
    (tmp_path / "models2").mkdir()
    for path in ("outside.bin", "models2/w.bin", "models/w.bin"):
        (tmp_path / path).write_bytes(WEIGHTS.tobytes())
    links = {"absolute": tmp_path / "outside.bin", "relative": "../outside.bin", "chain": "relative"}
    links |= {"up": "..", "sibling": "../models2", "device": "/dev/zero", "loop": "loop", "inner": "w.bin"}
    for name, target in links.items():
        (tmp_path / "models" / name).symlink_to(target)
    for location in ("absolute", "relative", "chain", "up/outside.bin", "sibling/w.bin", "device"):
        assert "leaves the model's folder" in load(external(location=location))
    assert "cannot be opened" in load(external(location="loop"))
    assert "cannot be opened" in load(external(location="sibling/../outside.bin"))
    np.testing.assert_array_equal(load(external(location="inner")), WEIGHTS)


def test_external_data_is_no_pipe(load, tmp_path):
    os.mkfifo(tmp_path / "models/w.bin")
    assert "not a regular file" in load(external(location="w.bin"))


def test_a_model_from_a_pipe_has_no_folder(mlpack, tmp_path):
    model = mlpack.save(external(location="w.bin"))
    done = execute("sh", "-c", 'cat "$1" | "$0" build /dev/stdin', MLPACK, model, cwd=tmp_path, status=1)
    assert "must be a file in a folder" in done.stderr


def test_a_hugging_face_snapshot(mlpack, tmp_path):
    """Its files are all links into one folder of blobs."""
    blobs, snapshot = tmp_path / "cache/blobs", tmp_path / "cache/snapshots/0123/onnx"
    blobs.mkdir(parents=True)
    snapshot.mkdir(parents=True)
    (blobs / "1").write_bytes(external(location="model.onnx_data").SerializeToString())
    (snapshot / "model.onnx").symlink_to("../../../blobs/1")
    data = snapshot / "model.onnx_data"
    for path in (blobs / "2", tmp_path / "cache/token"):
        path.write_bytes(WEIGHTS.tobytes())

    data.symlink_to("../../../blobs/2")
    np.testing.assert_array_equal(mlpack.run(mlpack.build(snapshot / "model.onnx"), {})["y"], WEIGHTS)
    data.unlink()
    data.symlink_to("../../../token")
    assert "leaves the model's folder" in mlpack("build", snapshot / "model.onnx", status=1).stderr


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"PK\x03\x04rest", "zip archive"),
        (b"\x1c\0\0\0TFL3", "TFLite model"),
        (b"<!DOCTYPE html>", "an HTML page"),
    ],
)
def test_a_file_that_is_no_model(load, content, words):
    assert words in load(content)


def test_a_tensor_with_too_few_bytes(load):
    tensor = numpy_helper.from_array(WEIGHTS, "w")
    tensor.dims[0] = 2**40
    assert "but it has 24" in load(giving(tensor))


def test_no_cut_and_no_changed_byte_crashes(load):
    weights = {"x": np.ones((1, 1, 3, 3), np.float32), "w": np.ones((1, 1, 2, 2), np.float32)}
    model = make_model(
        "g () => (y) { c = Conv<pads = [1, 0, 0, 1]>(x, w) y = Flatten<axis = 2>(c) }", weights
    )
    content = model.SerializeToString()
    assert load(content).shape == (1, 9)
    for position in range(len(content)):
        assert isinstance(load(content[:position]), str)
        for flipped in (0x01, 0x08, 0x80):
            load(content[:position] + bytes([content[position] ^ flipped]) + content[position + 1 :])
