"""The keys of mlpack.yaml, the ways in which people save it, and what its mistakes say."""

import re

import numpy as np
import pytest
import tflite_models
from c_programs import dense_model, random
from composing import compose, refusal, write
from harness import DIGITS, HOST_TARGET, ROOT, assert_agree, execute, make_model

GAIN = make_model("""gain (float[batch,4] x, float[4] bias, int64 rate, float[batch,4] sum)
    => (float[batch,4] y, float[batch,4] next) {
        real = Cast<to = 1>(rate)
        scaled = Mul(x, real)
        y = Add(scaled, bias)
        next = Add(sum, y)
    }""")
FILES = {
    "wide.onnx": dense_model(1, 2, 8, 5),
    "narrow.onnx": make_model("narrow (float[2,4] y) => (float[2,4] z) { z = Neg(y) }"),
    "after.onnx": make_model("after (float[batch,5] values) => (float[batch,5] z) { z = Neg(values) }"),
    "f.c": "int f(const float* x, float* y) { *y = *x; return 0; }\n",
}
MODELS = "functions:\n  wide: {model: wide.onnx}\n  narrow: {model: narrow.onnx}\n"


def test_keys_give_the_package_that_flags_give(mlpack):
    spec = f"""
        targets: [{HOST_TARGET}, cortex-m4]
        dims: {{batch: 1..3}}
        constants: {{bias: data/bias.npy, rate: 3}}
        states: {{next: sum}}
        optimize: size
        bindings: [rust]
        cpu: cortex-m33
        float_abi: {{cortex-m4: soft}}
        max_ram: 64K
        max_flash: {{cortex-m4: 1048576}}
        weights_section: .model
        test_tolerance: 0.01
        scalar: true
        disabled_passes: [fuse]
        jobs: 1
        output: out/keys.mlpk
        depfile: out/keys.d
        functions:
          predict: {{model: gain.onnx}}
    """
    bias = random(1, 4)
    write(mlpack, {"a b/gain.onnx": GAIN, "a b/data/bias.npy": bias, "a b/out/.keep": ""})
    write(mlpack, {"a b/mlpack.yaml": "name: gain\n" + re.sub(r"(?m)^ {8}", "", spec)})
    mlpack("build", "a b")
    flags = f"""--target {HOST_TARGET} --target cortex-m4 --dim batch=1..3 --const rate=3 --state next=sum
        --optimize size --bindings rust --cpu cortex-m33 --float-abi soft --weights-section .model
        --test-tolerance 0.01 --scalar --disable-pass fuse"""
    mlpack("build", "a b/gain.onnx", "--const", "bias=a b/data/bias.npy", *flags.split())
    folder = mlpack.folder / "a b"
    assert (folder / "out/keys.mlpk").read_bytes() == (mlpack.folder / "gain.mlpk").read_bytes()
    x = random(2, 2, 4)
    assert_agree(mlpack.run("gain.mlpk", {"x": x}), {"y": 3 * x + bias}, 1e-6)

    # Make reads the rule, and finds the package out of date only once an input has changed.
    make = ["make", "-q", "-f", folder / "out/keys.d", "-f", "-", folder / "out/keys.mlpk"]
    execute(*make, input="%.mlpk:\n\tfalse\n")
    for name in ("mlpack.yaml", "gain.onnx", "data/bias.npy"):
        execute(*make, "-W", folder / name, input="%.mlpk:\n\tfalse\n", status=1)


def test_every_flag_has_a_key(mlpack):
    flags = set(re.findall(r"(?m)^ +(?:-\w, ?)?(--[a-z-]+)", mlpack("build", "--help").stdout)) - {"--help"}
    assert len(flags) > 25
    documented = set(re.findall(r"`(--[a-z-]+)`", (ROOT / "docs/reference/mlpack-yaml.md").read_text()))
    assert flags <= documented


def test_flags_win_over_keys(mlpack):
    spec = """
        targets: [cortex-m0]
        dims: {batch: 2}
        functions: {f: {model: after.onnx}}
    """
    compose(mlpack, spec, FILES, "--name", "other", "--target", "c", "--dim", "batch=3")
    manifest = mlpack.manifest("other.mlpk")
    assert [target["name"] for target in manifest["targets"]] == ["c"]
    assert manifest["functions"][0]["inputs"][0]["shape"] == [3, 5]
    assert "--dim" in mlpack("build", "app.yaml", "--dim", "batch=x", status=2).stderr


def test_a_flag_replaces_one_entry_of_a_map(mlpack):
    model = make_model("m (float[a,b] x) => (float[a,b] y) { y = Neg(x) }")
    spec = "targets: [c]\ndims: {a: 2, b: 3}\nfunctions: {f: {model: m.onnx}}\n"
    compose(mlpack, spec, {"m.onnx": model}, "--dim", "b=5")
    assert mlpack.manifest("app.mlpk")["functions"][0]["inputs"][0]["shape"] == [2, 5]


def test_a_test_vector_on_the_command_line_names_its_function(mlpack):
    files = FILES | {"y.npy": random(1, 2, 4)}
    compose(mlpack, "targets: [c]\n" + MODELS, files, "--test-vector", "narrow=y.npy")
    mlpack("build", "wide.onnx", "narrow.onnx", "--target", "c", "--test-vector", "narrow=y.npy")
    for package in ("app.mlpk", "wide.mlpk"):
        origins = {test["function"]: test["origin"] for test in mlpack.manifest(package)["tests"]}
        assert origins == {"wide": "seeded", "narrow": "user"}
    for models in (["app.yaml"], ["wide.onnx", "narrow.onnx"]):
        assert "FUNCTION=FILE" in mlpack("build", *models, "--test-vector", "y.npy", status=2).stderr


def test_the_file_as_people_save_it(mlpack):
    text = "# Ziffern, größer\nname: app\nlicence: MIT\ntargets: [c]\n"
    text += "functions:\n  f: {model: modèles à/d.onnx}\n"
    write(mlpack, {"modèles à/d.onnx": (DIGITS / "digits.onnx").read_bytes()})
    packages = set()
    for saved in [
        text.encode(),
        text.replace("\n", "\r\n").encode("utf-8-sig"),
        text.replace("\n", "\r\n").encode("utf-16"),
        text.encode("utf-16-be"),
        text.encode("cp1252"),
        ("---\n\n" + text.replace("/", "\\").replace("\n", "  \n\n")).encode(),
    ]:
        write(mlpack, {"mlpack.yaml": saved})
        mlpack("build")
        packages.add((mlpack.folder / "app.mlpk").read_bytes())
    assert len(packages) == 1
    assert mlpack.manifest("app.mlpk")["license"] == "MIT"


def c_function(signature, more=""):
    return f'functions:\n  f:\n    c: {{sources: [f.c]}}\n    signature: "{signature}"\n{more}'


@pytest.mark.parametrize(
    ("spec", "place", "said"),
    [
        ("tragets: [c]\n" + MODELS, "2:1", 'did you mean "targets"'),
        ("targets: [c, cortex-m5]\n" + MODELS, "2:14", "cortex-m55"),
        ("max_ram: lots\n" + MODELS, "2:1", "`max_ram` takes a size"),
        ("max_error: lots\n" + MODELS, "2:1", "`max_error` takes a share"),
        ("quantize: int8\n" + MODELS, "2:1", "`quantize` needs data"),
        ("decimal: dot\nweights: int8\ncalibrate: wide.onnx\n" + MODELS, "2:1", "`decimal`"),
        ("bindings: [js]\n" + MODELS, "2:1", "`bindings` js is for WebAssembly"),
        ("dims: {batch: 4..1}\n" + MODELS, "2:1", "did you mean 1..4"),
        ("dims: {bacth: 4}\nfunctions: {f: {model: after.onnx}}", "2:8", 'did you mean "batch"'),
        ("functions:\n  f: {modle: wide.onnx}", "3:7", 'did you mean "model"'),
        ("functions:\n  f: {model: wied.onnx}", "3:7", 'did you mean "wide.onnx"'),
        ("functions:\n  f: {model: after.onnx, dims: {n: 2}}", "3:26", "batch"),
        ("functions:\n  f: {model: wide.onnx, shapes: {x: 3x8}}", "3:25", "f32[2,8]"),
        ("functions:\n  f: {model: wide.onnx, outputs: {a: b}}", "3:25", "goes with `pipeline`"),
        ("functions:\n  f: {internal: false}", "3:3", "exactly one of"),
        ("functions:\n  f: {model: wide.onnx, internal: true}", "2:1", "not internal"),
        ("functions:\n  a.b: {model: wide.onnx}", "3:3", "a dot"),
        ("functions:\n\tf: {model: wide.onnx}", "3:1", "tab"),
        ("functions:\n  f:\u00a0{model: wide.onnx}", "3:3", "no-break space"),
        ("version:\u00a01.0\n" + MODELS, "2:9", "no-break space"),
        (MODELS + "```", "5:1", "Markdown fence"),
        ("functions:\n  f: {model: wide.onnx, internal: True}", "2:1", "not internal"),
        (MODELS + "  p: {pipeline: [{call: wied}]}", "5:19", 'did you mean "wide"'),
        (MODELS + "  p: {pipeline: [{call: lib.f}]}", "5:19", "under `imports`"),
        (MODELS + "  p: {pipeline: [{call: q}]}\n  q: {pipeline: [{call: p}]}", "6:19", "p -> q -> p"),
        (MODELS + "  p: {pipeline: [{call: wide}, {call: wide}]}", "5:32", "two stages"),
        (MODELS + "  p: {pipeline: [{call: wide, inputs: {xx: input.a}}]}", "5:40", 'did you mean "x"'),
        (MODELS + "  p: {pipeline: [{call: wide}], outputs: {a: wide.z}}", "5:43", 'did you mean "wide.y"'),
        (
            MODELS + "  p: {pipeline: [{call: wide}, {call: narrow}]}",
            "5:32",
            'input "y" of "narrow" is f32[2,4], but "wide.y" is f32[2,5]',
        ),
        (
            MODELS + "  p: {pipeline: [{call: narrow}, {call: wide, inputs: {x: input.x}}, "
            "{call: narrow, name: last, inputs: {y: wide.y}}], outputs: {a: narrow.z, b: last.z}}",
            "5:106",
            'did you mean "narrow.z", which is f32[2,4]',
        ),
        (
            MODELS
            + "  after: {model: after.onnx, dims: {batch: 2}}\n"
            + "  p: {pipeline: [{call: wide}, {call: after}]}",
            "6:18",
            "`inputs: {values: wide.y}`",
        ),
        (
            "functions:\n  after: {model: after.onnx, dims: {batch: 1..4}}\n"
            "  p: {pipeline: [{call: after}], dims: {batch: 2..8}}",
            "4:18",
            "`dims: {batch: 2..4}`",
        ),
        (c_function("(x: float[1]) -> (y: f32[1])"), "5:5", 'did you mean "f32"'),
        (c_function("x: f32[1] -> y: f32[1]"), "5:5", "is not a signature"),
        (c_function("(x: f32[n]) -> (y: f32[n])"), "5:5", "`dims: {n: 1..MAX}`"),
        (c_function("(x: f32[2*n]) -> (y: f32[1])"), "5:5", "a number or a name"),
        (c_function("(x: f32[rows]) -> (y: f32[row])"), "5:5", 'did you mean "rows"'),
        (c_function("(x: f32[1]) -> (y: f32[1/0])"), "5:5", "divides"),
        (c_function("(x: f32[1]) -> (y: f32[1])", "    states: {y: z}"), "6:14", 'no input "z"'),
        ("imports: {f: {from: a.mlpk}}\n" + MODELS, "2:11", "PACKAGE.FUNCTION"),
        ("imports: {lib.f: {}}\n" + MODELS, "2:11", "either `signature` or `from`"),
    ],
)
def test_a_mistake_has_a_place_and_a_way_out(mlpack, spec, place, said):
    message = refusal(mlpack, spec, FILES)
    assert f"error: mlpack.yaml:{place}: " in message
    assert said in message


def test_pipelines_of_pipelines_cannot_grow_without_bound(mlpack):
    levels = [
        f"  p{i + 1}: {{pipeline: [{{call: p{i}, name: a}}, {{call: p{i}, inputs: {{y: a.z}}}}]}}\n"
        for i in range(40)
    ]
    spec = "functions:\n  p0: {model: narrow.onnx}\n" + "".join(levels)
    assert "more than 10000 calls" in refusal(mlpack, spec, FILES)


def test_differently_quantised_ports_are_not_wired(mlpack):
    for name, scale in (("a", 0.5), ("b", 0.25)):
        model = tflite_models.Model()
        x = model.main.input((4,), "int8", (scale, 0), name="x")
        model.main.give("RELU", [x])
        model.save(mlpack.folder / f"{name}.tflite")
    spec = """
        functions:
          a: {model: a.tflite}
          b: {model: b.tflite}
          p: {pipeline: [{call: a}, {call: b, inputs: {x: a.RELU_0}}]}
    """
    assert "requantises" in refusal(mlpack, spec, {})
    package = compose(mlpack, spec.replace("b.tflite", "a.tflite"), {})
    assert mlpack.manifest(package)["functions"][2]["outputs"][0]["quantization"]["scale"] == 0.5
    assert_agree(mlpack.run(package, {"x": np.int8([-1, 0, 1, 2])}, "p"), {"RELU_0": np.int8([0, 0, 1, 2])})
