"""Pipelines and internal functions, against ONNX Runtime on each stage apart."""

import json

import numpy as np
import pytest
from c_programs import random
from composing import EXAMPLE, compose, example_stages
from devices import run_on
from harness import HOST_TARGET, assert_agree, make_model, onnx_runtime
from pages import Page


def dense(seed, source, result, inner, columns, rows="batch"):
    text = f"""dense (float[{rows},{inner}] {source}) => (float[{rows},{columns}] {result}) {{
        product = MatMul({source}, w)
        {result} = Tanh(product)
    }}"""
    return make_model(text, {"w": random(seed, inner, columns) / np.float32(inner**0.5)})


def target_of(mlpack, package):
    return mlpack.manifest(package)["targets"][0]


def bodies(mlpack, package):
    return (mlpack.unpack(package) / f"targets/{HOST_TARGET}/src/app_bodies.c").read_text()


def test_the_example_equals_its_stages_on_the_host_and_on_a_device(mlpack):
    mlpack("build", EXAMPLE, "--target", HOST_TARGET, "--target", "cortex-m4")
    pixels = {"pixels": np.load(EXAMPLE / "sample.npy")}
    expected = example_stages(pixels["pixels"])
    assert expected["digit"]["scores"].argmax() == 7
    for function, outputs in expected.items():
        assert_agree(mlpack.run("reader.mlpk", pixels, function), outputs, 1e-5)
        result = run_on(mlpack, mlpack.folder / "reader.mlpk", "cortex-m4", [pixels], function)
        assert_agree(result.outputs[0], outputs, 1e-5)
    mlpack("verify", "reader.mlpk")

    manifest = mlpack.manifest("reader.mlpk")
    assert [function["name"] for function in manifest["functions"]] == ["digit", "parity"]
    assert (manifest["version"], manifest["license"]) == ("1.0.0", "Apache-2.0")
    exported = {symbol["name"] for symbol in manifest["symbols"] if not symbol["hidden"]}
    [mark] = [name for name in exported if name.startswith("reader_build_")]
    assert exported - {mark} == {f"reader_{word}" for word in ("init", "reset", "query", "digit", "parity")}
    assert not any("backbone" in symbol["name"] for symbol in manifest["symbols"])
    message = mlpack("run", "reader.mlpk", "backbone", status=1).stderr
    assert "internal" in message
    assert "digit, parity" in message
    library = mlpack.unpack(mlpack.folder / "reader.mlpk") / "targets/cortex-m4/libreader.a"
    for file in ("reader.mlpk", library):
        assert "use it: digit, parity" in mlpack("inspect", file, "backbone", status=1).stderr

    # The weights are those of each model once, with padding between them.
    models = [EXAMPLE / f"{name}.onnx" for name in ("backbone", "digit_head", "parity_head")]
    apart = [target_of(mlpack, mlpack.build(model))["weights"]["size"] for model in models]
    assert manifest["targets"][0]["weights"]["size"] <= sum(apart) + 64 * len(apart)


def test_functions_that_name_one_model_share_its_weights_and_kernels(mlpack):
    files = {"a.onnx": dense(1, "x", "y", 64, 256, rows=2)}
    one = target_of(mlpack, compose(mlpack, "functions: {f: {model: a.onnx}}", files))
    two = target_of(mlpack, compose(mlpack, "functions: {f: {model: a.onnx}, g: {model: a.onnx}}", files))
    assert two["weights"]["size"] == one["weights"]["size"] >= 64 * 256 * 4
    assert two["functions"][0]["steps"] == two["functions"][1]["steps"]


@pytest.mark.parametrize("disabled", [[], ["specialise", "prune", "merge", "place", "reuse"]])
def test_wiring_free_dimensions_constants_and_nesting(mlpack, disabled):
    mix = make_model("""mix (float[n,4] a, float[n,4] b, float gain, float[4] bias)
        => (float[n,4] mixed, float[4,n] turned) {
            scaled = Mul(a, gain)
            sum = Add(scaled, b)
            mixed = Add(sum, bias)
            turned = Transpose(a)
        }""")
    tower = dense(1, "x", "y", 8, 4)
    bias = random(2, 4)
    spec = """
        functions:
          tower: {model: tower.onnx, dims: {batch: 1..16}}
          mix: {model: mix.onnx, dims: {n: 2..6}, internal: true}
          pair:
            internal: true
            pipeline:
              - {call: tower, name: left, inputs: {x: input.first}}
              - {call: tower, name: right, inputs: {x: input.second}}
              - {call: mix, inputs: {a: left.y, b: right.y}, constants: {bias: bias.npy}}
            outputs: {z: mix.mixed, turned: mix.turned, echo: input.first, again: mix.mixed}
          half:
            pipeline: [{call: pair, constants: {gain: 0.5}}]
          any:
            pipeline: [{call: pair}]
            outputs: {z: z}
    """
    flags = [word for name in disabled for word in ("--disable-pass", name)]
    package = compose(mlpack, spec, {"tower.onnx": tower, "mix.onnx": mix, "bias.npy": bias}, *flags)
    half = mlpack.manifest(package)["functions"][1]
    assert half["free_dims"] == [{"name": "batch", "min": 2, "max": 6}]

    for rows in (2, 5):
        given = {"first": random(3, rows, 8), "second": random(4, rows, 8)}
        a, b = (onnx_runtime(tower, {"x": x})["y"] for x in given.values())
        expected = {"z": a / 2 + b + bias, "turned": a.T, "echo": given["first"], "again": a / 2 + b + bias}
        assert_agree(mlpack.run(package, given, "half"), expected, 1e-5)
        gained = mlpack.run(package, {**given, "gain": np.array(3, np.float32)}, "any")
        assert_agree(gained, {"z": 3 * a + b + bias}, 1e-5)
    assert_agree(mlpack.run(package, {"x": given["first"]}, "tower"), {"y": a}, 1e-5)
    assert {vector["function"] for vector in mlpack.manifest(package)["tests"]} == {"tower", "half", "any"}
    mlpack("verify", package)


def test_a_stage_narrows_a_dimension_that_reaches_it_in_a_formula(mlpack):
    twice = make_model("twice (float[n,2] x) => (float[m,2] a) { a = Concat<axis = 0>(x, x) }")
    last = dense(1, "a", "y", 2, 3)
    spec = """
    targets: [native]
    functions:
      twice: {model: twice.onnx, dims: {n: 1..100}, internal: true}
      last: {model: last.onnx, dims: {batch: 5..13}, internal: true}
      both: {pipeline: [{call: twice}, {call: last}]}
    """
    package = compose(mlpack, spec, {"twice.onnx": twice, "last.onnx": last})
    assert mlpack.manifest(package)["functions"][0]["free_dims"] == [{"name": "n", "min": 3, "max": 6}]
    inputs = {"x": random(2, 6, 2)}
    assert_agree(mlpack.run(package, inputs), onnx_runtime(last, onnx_runtime(twice, inputs)))


def test_a_public_function_that_is_called_wraps_an_internal_body(mlpack):
    spec = """
        functions:
          first: {model: a.onnx}
          second: {model: b.onnx, internal: true}
          both: {pipeline: [{call: first}, {call: second}]}
    """
    files = {"a.onnx": dense(1, "x", "y", 8, 16, rows=2), "b.onnx": dense(2, "y", "z", 16, 4, rows=2)}
    package = compose(mlpack, spec, files)
    text = bodies(mlpack, package)
    assert text.count("MLPK_RUN(") == 2
    assert text.count("mlpk_internal_first_0(&inner)") == 2

    profile = json.loads(mlpack("run", package, "both", "--profile", "--json").stdout)
    steps = target_of(mlpack, package)["functions"][1]["steps"]
    assert [step["nodes"][0].split("/")[0] for step in steps] == ["first", "second"]
    assert [(row["nodes"], row["ms"] > 0) for row in profile["profile"]] == [
        (step["nodes"], True) for step in steps
    ]


def test_sizes_that_depend_on_the_data_pass_between_stages(mlpack):
    positive = make_model("""positive (float[8] x) => (float[found] kept) {
        zero = Constant<value_float = 0.0>()
        mask = Greater(x, zero)
        kept = Compress<axis = 0>(x, mask)
    }""")
    twice = make_model("twice (float[n] kept) => (float[m] y) { y = Concat<axis = 0>(kept, kept) }")
    spec = """
        functions:
          positive: {model: positive.onnx}
          twice: {model: twice.onnx, dims: {n: 1..5}, internal: true}
          both: {pipeline: [{call: positive}, {call: twice}]}
    """
    package = compose(mlpack, spec, {"positive.onnx": positive, "twice.onnx": twice})
    x = np.array([1, -2, 3, -4, -5, 6, -7, -8], np.float32)
    assert_agree(mlpack.run(package, {"x": x}, "positive"), {"kept": x[x > 0]})
    assert_agree(mlpack.run(package, {"x": x}, "both"), {"y": np.tile(x[x > 0], 2)})
    for beyond in (np.abs(x), -np.abs(x)):
        np.save(mlpack.folder / "beyond.npy", beyond)
        mlpack("run", package, "both", "-i", "beyond.npy", status=1)


def test_each_stage_keeps_its_own_state(mlpack):
    total = make_model(
        "total (float[3] x, float[3] sum) => (float[3] y, float[3] next) "
        "{ next = Add(x, sum) y = Identity(next) }"
    )
    spec = """
        functions:
          total: {model: total.onnx, states: {next: sum}, internal: true}
          twice:
            pipeline: [{call: total, name: inner}, {call: total, name: outer, inputs: {x: inner.y}}]
    """
    package = compose(mlpack, spec, {"total.onnx": total}, "--target", HOST_TARGET, "--target", "cortex-m4")
    xs = random(1, 4, 3)
    outputs = run_on(mlpack, package, "cortex-m4", [{"x": x} for x in xs]).outputs
    np.testing.assert_allclose([one["y"] for one in outputs], xs.cumsum(0).cumsum(0), atol=1e-5)
    mlpack("verify", package)


def test_a_models_own_functions_count_as_internal(mlpack):
    model = make_model("""local (float[4] x) => (float[4] y) { y = own.Double(x) }
        <domain: "own", opset_import: ["" : 17]> Double (a) => (b) { b = Add(a, a) }""")
    model.opset_import.add(domain="own", version=1)
    package = mlpack.check(model, {"x": random(1, 4)})
    assert mlpack.manifest(package)["internals"] == [{"name": "Double", "used_by": ["predict"]}]


def test_the_page(tmp_path):
    with Page("docs/composing.md", tmp_path) as page:
        page.run()


def test_formulas_that_narrow_each_other_come_to_an_end(mlpack):
    (mlpack.folder / "mlpack.yaml").write_text("""
name: p
imports:
  a.f:
    signature: "(x: f32[n], y: f32[m]) -> (p: f32[n-m], q: f32[m-n])"
    dims: {n: 0..100000000, m: 0..100000000}
  a.g: {signature: "(p: f32[j], q: f32[k]) -> (r: f32[1])", dims: {j: 1..100000000, k: 1..100000000}}
functions:
  h: {pipeline: [{call: a.f}, {call: a.g}]}
""")
    assert "imports a.g" in mlpack("build", "mlpack.yaml", "--scalar", timeout=60).stderr


def test_a_stage_keeps_state_that_grows(mlpack):
    text = """grow (float[1] x, float[p] past) => (float[1] total, float[q] present) {
        present = Concat <axis = 0> (past, x)
        total = ReduceSum(present)
    }"""
    spec = """
        functions:
          grow: {model: grow.onnx, internal: true, dims: {p: 0..8}, states: {present: past}}
          f: {pipeline: [{call: grow}]}
    """
    package = compose(mlpack, spec, {"grow.onnx": make_model(text)})
    assert mlpack.run(package, {"x": np.float32([1, 2, 4, 8])})["total"].tolist() == [1, 3, 7, 15]
