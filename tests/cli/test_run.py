"""`mlpack run`: tensor files as NumPy and ONNX write them, summaries and timing."""

import json
import zipfile

import ml_dtypes
import numpy as np
import onnx
import onnx.numpy_helper
import pytest
from harness import DIGITS, Mlpack, assert_agree, make_model, onnx_runtime

SAMPLE = DIGITS / "sample.npy"
A = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
B = np.full((2, 3, 4), 100, np.float32)
TYPES = {
    "bool": np.bool_, "int8": np.int8, "uint8": np.uint8, "int16": np.int16, "uint16": np.uint16,
    "int32": np.int32, "uint32": np.uint32, "int64": np.int64, "uint64": np.uint64, "float16": np.float16,
    "float": np.float32, "double": np.float64, "bfloat16": ml_dtypes.bfloat16,
    "float8e5m2": ml_dtypes.float8_e5m2, "int4": ml_dtypes.int4,
}  # fmt: skip


@pytest.fixture(scope="module")
def subtract(tmp_path_factory):
    model = make_model("g (float[2,3,4] a, float[2,3,4] b) => (float[2,3,4] d, float[2,3,4] n)"
                       "{ d = Sub(a, b)  n = Neg(a) }")  # fmt: skip
    model.graph.input[1].name = model.graph.node[0].input[1] = "b=é:0"
    model.graph.output[0].name = model.graph.node[0].output[0] = "/out/d:0"
    return Mlpack(tmp_path_factory.mktemp("subtract")).build(model)


def write_input_files(folder):
    np.save(folder / "a.npy", A)
    np.save(folder / "b.npy", B)
    np.save(folder / "big-endian-fortran.npy", np.asfortranarray(A).astype(">f4"))
    for array, version in [(A, 2), (B, 3)]:
        with (folder / f"version-{version}.npy").open("wb") as file:
            np.lib.format.write_array(file, array, (version, 0))
    np.savez(folder / "keyed.npz", **{"b=é:0": B, "a": A})
    np.savez_compressed(folder / "compressed.npz", **{"b=é:0": B, "a": A})
    np.savez(folder / "unnamed.npz", A, B)
    for path, array, name in [("a.pb", A, "a"), ("b.pb", B, "b=é:0"), ("1.pb", A, ""), ("x=2.pb", B, "")]:
        onnx.save_tensor(onnx.numpy_helper.from_array(array, name), folder / path)


@pytest.mark.parametrize(
    "given",
    [
        "a.npy b.npy",
        "b.npy a=a.npy",
        "b=é:0=b.npy a=big-endian-fortran.npy",
        "version-2.npy version-3.npy",
        "keyed.npz",
        "a=keyed.npz b.npy",
        "compressed.npz",
        "unnamed.npz",
        "b.pb a.pb",
        "1.pb x=2.pb",
    ],
)
def test_ways_to_give_inputs(mlpack, subtract, given):
    write_input_files(mlpack.folder)
    mlpack("run", subtract, *(f"--input={word}" for word in given.split()), "-o", "o.npz")
    assert zipfile.ZipFile(mlpack.folder / "o.npz").testzip() is None
    assert_agree(dict(np.load(mlpack.folder / "o.npz")), {"/out/d:0": A - B, "n": -A}, tolerance=0)


def test_outputs_in_a_folder(mlpack, subtract):
    np.savez(mlpack.folder / "i.npz", A, B)
    mlpack("run", subtract, "-i", "i.npz", "-o", "new/npy")
    np.testing.assert_array_equal(np.load(mlpack.folder / "new/npy/output_1.npy"), -A)
    mlpack("run", subtract, "-i", "i.npz", "-o", "pb", "--format", "pb")
    tensor = onnx.load_tensor(mlpack.folder / "pb/output_0.pb")
    assert tensor.name == "/out/d:0"
    np.testing.assert_array_equal(onnx.numpy_helper.to_array(tensor), A - B)
    assert "2 outputs" in mlpack("run", subtract, "-i", "i.npz", "-o", "one.npy", status=1).stderr


def test_every_type_and_odd_shapes_pass_through(mlpack):
    inputs = {f"in_{name}": np.array([-3, 0, 5]).astype(dtype) for name, dtype in TYPES.items()}
    inputs |= {"in_scalar": np.float32(2), "in_empty": np.zeros((0, 2), np.float32)}
    ports = [(f"{name}[3]", name) for name in TYPES] + [("float", "scalar"), ("float[0,2]", "empty")]
    text = "g ({}) => ({}) {{ {} }}".format(
        ", ".join(f"{kind} in_{name}" for kind, name in ports),
        ", ".join(f"{kind} out_{name}" for kind, name in ports),
        "\n".join(f"out_{name} = Identity(in_{name})" for _, name in ports),
    )
    np.savez(mlpack.folder / "all.npz", **inputs)
    mlpack("run", mlpack.build(make_model(text, opset=21)), "-i", "all.npz", "-o", "o.npz")
    outputs = np.load(mlpack.folder / "o.npz")
    for name, given in inputs.items():
        got = outputs[name.replace("in_", "out_")]
        got = got.view(given.dtype) if got.dtype.kind == "V" else got
        assert (got.dtype, got.shape, got.tolist()) == (given.dtype, given.shape, given.tolist()), name


@pytest.mark.parametrize(
    ("array", "given", "words"),
    [
        (np.full((1, 64), 1e300), "x.npy", ["f32[1,64]", "1e+300 at [0,0]"]),
        (np.zeros((8, 8), np.float32), "x.npy", ["f32[1,64]", "f32[8,8]"]),
        (np.zeros((1, 64), np.float32), "imgae=x.npy", ['did you mean "image"?', "image: f32[1,64]"]),
        (np.zeros(3, np.complex64), "x.npy", ['"<c8"']),
        (np.array(["text"]), "x.npy", ["holds strings", "f32[1,64]"]),
        (np.zeros(3, [("a", "f4")]), "x.npy", ["structured"]),
        (np.zeros(3), str(DIGITS / "train.py"), ["is not a tensor file"]),
    ],
)
def test_wrong_inputs(mlpack, digits, array, given, words):
    np.save(mlpack.folder / "x.npy", array)
    message = mlpack("run", digits, "-i", given, "-o", "out", status=1).stderr
    assert all(word in message for word in words), message
    assert not (mlpack.folder / "out").exists()


def test_missing_and_surplus_inputs(mlpack, digits):
    assert 'lacks the input "image"' in mlpack("run", digits, status=1).stderr
    assert "too many" in mlpack("run", digits, "-i", SAMPLE, "-i", SAMPLE, status=1).stderr
    assert 'did you mean "predict"?' in mlpack("run", digits, "Predict", "-i", SAMPLE, status=1).stderr


def test_the_example_agrees_with_onnx_runtime(mlpack, digits):
    inputs = {"image": np.load(SAMPLE)}
    expected = onnx_runtime(DIGITS / "digits.onnx", inputs)
    for flags in [[], ["--threads", "3"], ["--trust-weights"]]:
        assert_agree(mlpack.run(digits, inputs, *flags), expected)
    assert mlpack("run", digits, "-i", SAMPLE).stdout.startswith("scores: f32[1,10]  min ")
    (scores,) = json.loads(mlpack("run", digits, "-i", SAMPLE, "--json").stdout)["outputs"]
    assert (scores["name"], scores["dtype"], scores["shape"]) == ("scores", "float32", [1, 10])
    np.testing.assert_allclose(scores["values"], expected["scores"][0], atol=1e-5)


def test_top_and_labels(mlpack, digits):
    names = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
    order = np.argsort(-onnx_runtime(DIGITS / "digits.onnx", {"image": np.load(SAMPLE)})["scores"][0])
    (mlpack.folder / "labels.txt").write_bytes("\r\n".join([*names, "", ""]).encode("utf-8-sig"))
    lines = mlpack("run", digits, "-i", SAMPLE, "--top", "3", "--labels", "labels.txt").stdout.splitlines()
    assert [line.split()[::2] for line in lines[1:]] == [[str(i), names[i]] for i in order[:3]]
    (mlpack.folder / "labels.txt").write_text("\n".join(["heading", *names]))
    assert "11 labels" in mlpack("run", digits, "-i", SAMPLE, "--labels", "labels.txt", status=1).stderr


def test_bench_prints_one_object(mlpack, digits):
    result = json.loads(mlpack("run", digits, "--bench", "--repeat", "50", "--json").stdout)
    assert (result["runs"], result["threads"]) == (50, 1)
    assert 0 < result["min_ms"] <= result["median_ms"] <= result["p99_ms"]
    assert result["load_ms"] > 0


def test_profile_names_the_source_nodes(mlpack, digits):
    kernels = json.loads(mlpack("run", digits, "--profile", "--repeat", "20", "--json").stdout)["profile"]
    assert sum(kernel["share"] for kernel in kernels) == pytest.approx(1)
    assert {"hidden", "output", "softmax"} <= {node for kernel in kernels for node in kernel["nodes"]}
    assert any(kernel["gflops"] for kernel in kernels)
    table = mlpack("run", digits, "--profile", "--repeat", "2").stdout
    rows = [line.split() for line in table.partition("GFLOP/s")[2].splitlines()[1:]][: len(kernels)]
    assert sorted(int(row[0]) for row in rows) == list(range(len(kernels)))
    shares = [float(row[2].rstrip("%")) for row in rows]
    assert shares == sorted(shares, reverse=True)


def test_variant_can_be_chosen(mlpack, digits):
    plainest = mlpack.manifest(digits)["targets"][0]["variants"][-1]["name"]
    result = json.loads(mlpack("run", digits, "-i", SAMPLE, "--variant", plainest, "--json").stdout)
    assert result["variant"] == plainest
    assert plainest in mlpack("run", digits, "-i", SAMPLE, "--variant", "mmx", status=1).stderr
