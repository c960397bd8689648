"""Generated code keeps within its memory: models run between guard pages, and under the sanitisers.

The results must be those of `mlpack run`, which other tests hold against other engines."""

import re
from pathlib import Path

import numpy as np
import pytest
from c_programs import SANITIZE, library, sanitised_library
from calibrating import ANY_ERROR, INT8, perceptron, residual_network, rows_for, weights_for
from folders import decoder
from harness import HOST_TARGET, assert_agree, best_variant, execute, make_model
from published import models
from tflite_models import random_array

DRIVER = Path(__file__).with_name("guarded.c")
CPU_LACKS_IT = 4
FILES = models(".onnx", ".tflite")
QUICK = ["go1-policy", "xgboost-wine", "tflm-micro-speech"]


class Guarded:
    """An unpacked package with seeded inputs, and the programs that run it."""

    def __init__(self, mlpack, model, *flags, target=HOST_TARGET):
        self.mlpack, self.target = mlpack, target
        self.package = mlpack.build(model, "--target", target, *flags, name="model")
        self.folder = mlpack.unpack(self.package)
        manifest = mlpack.manifest(self.package)
        [self.function], [entry] = manifest["functions"], manifest["targets"]
        self.variants = [variant["name"] for variant in entry["variants"]]
        self.tolerance = max((test["tolerance"]["relative"] for test in manifest["tests"]), default=0)
        start, size = entry["weights"]["offset"], entry["weights"]["size"]
        (self.folder / "weights").write_bytes(self.package.read_bytes()[start : start + size])

    def link(self, name, *arguments):
        execute("clang-19", "-Wall", "-Werror", DRIVER, "-Iinclude", *arguments, "-o", name, cwd=self.folder)
        return self.folder / name

    def shipped(self):
        return self.link("shipped", library(self.folder, self.target))

    def sanitised(self, plain=()):
        """The variants in `plain`, which this CPU lacks, keep their tiles but lose their instructions."""
        sources = self.folder / "targets" / self.target / "src"
        for variant in plain:
            with (sources / "mlpk_cpu.h").open("a") as header:
                header.write("#define mlpk_cpu_features() UINT32_MAX\n")
            rules = (sources / "Makefile").read_text()
            (sources / "Makefile").write_text(re.sub(rf"(?m)^.*_{variant}_.*VARIANT_FLAGS =.*$", "", rules))
        return self.link("sanitised", *SANITIZE, sanitised_library(self.folder, self.target))

    def give_inputs(self, bound):
        self.sizes = {dim["name"]: dim[bound] for dim in self.function.get("free_dims", [])}
        random, self.inputs = np.random.default_rng(0), {}
        for index, port in enumerate(self.function["inputs"]):
            shape = [self.sizes.get(extent, extent) for extent in port["shape"]]
            self.inputs[port["name"]] = random_array(random, shape, port["dtype"])
            self.inputs[port["name"]].tofile(self.folder / f"in_{index}")

    def run(self, program, variant, threads=1, status=None):
        return execute(program, variant, threads, *self.sizes.values(), cwd=self.folder, status=status)

    def check(self, program, variant, like=None):
        """False if this CPU lacks the variant. With `like`, the results are compared with that variant's."""
        expected = None
        for threads in (1, 3):
            done = self.run(program, variant, threads)
            if done.returncode == CPU_LACKS_IT:
                return False
            assert done.returncode == 0, done.stderr
            expected = expected or self.mlpack.run(self.package, self.inputs, "--variant", like or variant)
            for index, (name, wanted) in enumerate(expected.items()):
                for got in np.fromfile(self.folder / f"out_{index}", wanted.dtype).reshape(2, *wanted.shape):
                    assert_agree({name: got}, {name: wanted}, self.tolerance if like else 0)
        return True


def flags_for(name, folder):
    """Silero's sizes are free, so it also runs with a batch under its bound."""
    if not name.startswith("silero"):
        return []
    np.save(folder / "rate.npy", np.array(16000))
    return ["--shape", "input=1..3x576", "--shape", "state=2x1..3x128", "--const", "sr=rate.npy"]


def cases(files):
    return [pytest.param(f, marks=[] if Path(f).parent.name in QUICK else pytest.mark.full) for f in files]


@pytest.mark.unsanitized
@pytest.mark.parametrize("name", cases(FILES))
def test_each_variant(mlpack, corpus, name):
    model = Guarded(mlpack, corpus / name, *flags_for(name, mlpack.folder))
    shipped, sanitised = model.shipped(), None
    for bound in ["min", "max"] if model.function.get("free_dims") else ["max"]:
        model.give_inputs(bound)
        lacking = [variant for variant in model.variants if not model.check(shipped, variant)]
        assert model.variants[-1] not in lacking
        sanitised = sanitised or model.sanitised(lacking)
        for variant in model.variants:
            # The float kernels of avxvnni are those of avx2, and keep their fused multiply-adds.
            like = "avx2" if variant == "avxvnni" and "avx2" not in lacking else model.variants[-1]
            assert model.check(sanitised, variant, like=like if variant in lacking else None)


@pytest.mark.unsanitized
@pytest.mark.parametrize("name", cases(f for f in FILES if f.startswith(("mlperf", "tflm"))))
def test_a_microcontrollers_plan(mlpack, corpus, name):
    """There, layers write over their inputs."""
    model = Guarded(mlpack, corpus / name, target="cortex-m4")
    model.give_inputs("max")
    assert model.check(model.sanitised(), model.variants[0])


def convolutions():
    """Large enough for Winograd's method and for strips."""
    text = """g (float[1,3,h,w] x) => (y) {
        a = Conv<pads=[1,1,1,1]>(x, stem)  r = Relu(a)  b = Conv<pads=[1,1,1,1], group=48>(r, each)
        p = MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>(b)  c = Conv(p, narrow)
        d = Conv<pads=[1,1,1,1]>(c, square)  y = ConvTranspose<strides=[2,2]>(d, up) }"""
    shapes = {"stem": (48, 3, 3, 3), "each": (48, 1, 3, 3), "narrow": (19, 48, 1, 1)}
    return make_model(text, weights_for(shapes | {"square": (19, 19, 3, 3), "up": (19, 2, 3, 3)}))


def causal_layers():
    text = """g (float[1,2,n] x) => (y) {
        a = Conv<pads=[128,0], dilations=[64]>(x, u)  t = Tanh(a)  y = Conv<pads=[4,0]>(t, v) }"""
    return make_model(text, weights_for({"u": (9, 2, 3), "v": (1, 9, 5)}))


CALIBRATED = (*INT8, *ANY_ERROR, "--calibrate", "rows.npy")
CACHED = ("--state", "present.*=past_key_values.*", "--dim", "n=1..9", "--dim", "past=0..9")
SEEDED = {
    "convolutions": (convolutions, "--dim", "h=1..101", "--dim", "w=2..99"),
    "int8": (residual_network, *CALIBRATED),
    "int4": (perceptron, "--weights", "int4"),
    "cache": (decoder, *CACHED, "--weights", "int8"),
    "stream": (causal_layers, "--dim", "n=1..37", "--stream", "n"),
}


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    ("name", "target"), [*((name, HOST_TARGET) for name in SEEDED), ("int8", "cortex-m4")]
)
def test_each_kind_of_plan(mlpack, name, target):
    make, *flags = SEEDED[name]
    if "--calibrate" in flags:
        np.save(mlpack.folder / "rows.npy", rows_for(make(), 16))
    flags += ["--variant", best_variant()] if target == HOST_TARGET else []
    model = Guarded(mlpack, make(), *flags, target=target)
    program = model.sanitised()
    for bound in ["min", "max"] if model.function.get("free_dims") else ["max"]:
        model.give_inputs(bound)
        assert model.check(program, model.variants[0])


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "slip",
    [
        "volatile float past = x[16]; (void)past;",
        "volatile float before = x[-2]; (void)before;",
        "*(volatile float*)x = 0;",
        "y[16] = 0;",
        "((volatile char*)workspace)[128] = 0;",
    ],
)
def test_a_slip_is_noticed(mlpack, slip):
    signature = "(x: f32[16]) -> (y: f32[16])"
    body = f"(void)workspace; for (int i = 0; i < 16; ++i) y[i] = x[i]; if (x[0] < 2) {{ {slip} }} return 0;"
    (mlpack.folder / "f.c").write_text(f"int f(const float* x, float* y, void* workspace) {{ {body} }}")
    spec = (
        f'name: model\nfunctions: {{f: {{c: {{sources: [f.c], workspace: 128}}, signature: "{signature}"}}}}'
    )
    (mlpack.folder / "mlpack.yaml").write_text(spec)
    model = Guarded(mlpack, mlpack.folder / "mlpack.yaml")
    model.give_inputs("max")
    assert "AddressSanitizer" in model.run(model.sanitised(), model.variants[-1], status=1).stderr
