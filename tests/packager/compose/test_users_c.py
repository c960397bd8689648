"""Hand-written C as a public function, a stage and a custom operator, against NumPy."""

import numpy as np
import pytest
import tflite_models
from c_programs import WARNINGS, linking, random, run_c
from composing import compose, refusal, write
from devices import run_on
from flatbuffers import flexbuffers
from harness import HOST_TARGET, assert_agree, execute, make_model, onnx_runtime

MODULE = {
    "src/stats.c": """
        #include <string.h>
        #include "../shared/table.h"
        #include <util.h>

        int weigh(int64_t n, const float* x, float* y, void* workspace) {
          float* copy = workspace;
          memcpy(copy, x, (size_t)n * 3 * sizeof(float));
          for (int64_t i = 0; i < n; ++i) y[i] = helper(copy + 3 * i, table) * GAIN;
          return 0;
        }

        int positive(int64_t n, const float* x, float* kept, int64_t* found) {
          *found = 0;
          for (int64_t i = 0; i < n; ++i) {
            if (x[i] != x[i]) return 1;
            if (x[i] > 0) kept[(*found)++] = x[i];
          }
          return 0;
        }
    """,
    "src/util.c": """
        #include "util.h"
        const float table[3] = {1, 10, 100};
        float helper(const float* a, const float* b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }
    """,
    "include/util.h": "float helper(const float* a, const float* b);\n",
    "shared/table.h": "#pragma once\nextern const float table[3];\n",
}
MODULE_SPEC = """
    functions:
      weigh:
        c: &code {sources: [src/stats.c, src/util.c], include: [include], defines: {GAIN: 2}, workspace: 48}
        signature: "(x: f32[n,3]) -> (y: f32[n])"
        dims: {n: 4}
      positive:
        c: {sources: [src/stats.c], include: [include], defines: {GAIN: 2}}
        signature: "(x: f32[n]) -> (kept: f32[found])"
        dims: {n: 1..6, found: 0..6}
"""


def one_function(body, signature="(x: f32[1]) -> (y: f32[1])", head=""):
    spec = f'functions:\n  f:\n    c: {{sources: [f.c]}}\n    signature: "{signature}"\n'
    return spec, {"f.c": f"{head}\nint f(const float* x, float* y) {{ {body} }}\n"}


def test_a_module_of_several_functions_files_and_constants(mlpack):
    others = ["cortex-m0", "riscv32", "wasm32", "windows-x64", "macos-arm64", "c"]
    package = compose(mlpack, MODULE_SPEC, MODULE, *[f"--target={name}" for name in [HOST_TARGET, *others]])
    x = random(1, 4, 3)
    expected = {"y": 2 * x @ np.float32([1, 10, 100])}
    assert_agree(mlpack.run(package, {"x": x}, "weigh"), expected, 1e-6)
    for target in others[:3]:
        assert_agree(run_on(mlpack, package, target, [{"x": x}], "weigh").outputs[0], expected, 1e-6)
    assert_agree(mlpack.run(package, {"x": x[:, 0].copy()}, "positive"), {"kept": x[x[:, 0] > 0, 0]})
    np.save(mlpack.folder / "nan.npy", np.float32([1, np.nan]))
    assert "own C" in mlpack("run", package, "positive", "-i", "nan.npy", status=1).stderr

    manifest = mlpack.manifest(package)
    assert all(symbol["name"].startswith("app_") for symbol in manifest["symbols"])
    assert sum(source["format"] == "c" for source in manifest["sources"]) == len(MODULE)
    assert str(mlpack.folder).encode() not in package.read_bytes()
    mlpack("verify", package)

    sources = mlpack.unpack(package) / f"targets/{HOST_TARGET}/src"
    execute("make", "-C", sources, f"OUT={mlpack.folder}/again", "CC=gcc", f"CFLAGS={' '.join(WARNINGS)}")
    program = """
        #include "app.h"
        int main(void) {
          _Alignas(APP_WORKSPACE_ALIGNMENT) static char memory[APP_WORKSPACE_BYTES];
          app_instance app;
          float y[4];
          CHECK(!app_init(&app, memory, sizeof memory, NULL));
          CHECK(!app_weigh(&app, x, y) && AGREES(y, expected));
        }
    """
    arrays = {"x": x, "expected": expected["y"]}
    run_c(
        mlpack.folder,
        program,
        f"-I{sources}/../../../include",
        mlpack.folder / "again/libapp.a",
        arrays=arrays,
    )


def test_modules_and_packages_that_all_define_helper_link_together(mlpack):
    def source(name, gain):
        return f"""float helper(float x) {{ return {gain} * x; }}
            int {name}(const float* x, float* y) {{ *y = helper(*x); return 0; }}"""

    spec = """
        functions:
          f: {c: {sources: [f.c]}, signature: "(x: f32) -> (y: f32)"}
          g: {c: {sources: [g.c]}, signature: "(x: f32) -> (y: f32)"}
    """
    a = compose(mlpack, spec, {"f.c": source("f", 2), "g.c": source("g", 3)}, name="a")
    b = compose(mlpack, spec, {"f.c": source("f", 5), "g.c": source("g", 7)}, name="b")
    program = """
        #include "a.h"
        #include "b.h"
        float helper(float x) { return -x; }
        int main(void) {
          _Alignas(64) static char memory[2][64];
          a_instance a;
          b_instance b;
          float x = 1, y[4];
          CHECK(!a_init(&a, memory[0], 64, NULL) && !b_init(&b, memory[1], 64, NULL));
          CHECK(!a_f(&a, &x, y) && !a_g(&a, &x, y + 1) && !b_f(&b, &x, y + 2) && !b_g(&b, &x, y + 3));
          printf("%g %g %g %g %g", y[0], y[1], y[2], y[3], helper(x));
        }
    """
    assert run_c(mlpack.folder, program, *linking(mlpack.unpack(a), mlpack.unpack(b))) == "2 3 5 7 -1"


def test_state_and_test_vectors_of_a_c_function(mlpack):
    spec = """
        functions:
          count:
            c: {sources: [count.c]}
            signature: "(step: i32, before: i32) -> (now: i32, after: i32)"
            states: {after: before}
            test_vectors: [first.npz, second.npz]
    """
    source = """int count(const int32_t* step, const int32_t* before, int32_t* now, int32_t* after) {
        *now = *after = *before + *step;
        return 0;
    }"""
    for name, now in (("first", 3), ("second", 6)):
        np.savez(mlpack.folder / name, step=np.int32(3), now=np.int32(now))
    mlpack("verify", compose(mlpack, spec, {"count.c": source}))
    mlpack(
        "verify", compose(mlpack, spec, {"count.c": source.replace("*before +", "0 * *before +")}), status=1
    )


MATHS = {
    **{name: getattr(np, name) for name in ["exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sqrt"]},
    **{
        name: getattr(np, name)
        for name in ["sin", "cos", "tan", "tanh", "floor", "ceil", "trunc", "rint", "fabs"]
    },
    "atan": np.arctan,
    "round": lambda x: np.copysign(np.floor(np.abs(x.astype(np.longdouble)) + 0.5), x).astype(x.dtype),
}
MATHS_OF_TWO = {
    **{name: getattr(np, name) for name in ["hypot", "fmin", "fmax", "fmod", "copysign"]},
    "atan2": np.arctan2,
    "pow": np.power,
}


@pytest.mark.parametrize(
    ("dtype", "c_type", "suffix"), [("float32", "float", "f"), ("float64", "double", "")]
)
def test_math_h_agrees_with_numpy(mlpack, dtype, c_type, suffix):
    special = [0, -0.0, 0.5, -0.5, 1, -1, 2.5, 8, 1000, 0.49999997, 1e-30, -3e30, np.inf, -np.inf, np.nan]
    values = np.concatenate([special, 5 * random(1, 9)]).astype(dtype)
    x, y = (grid.ravel() for grid in np.meshgrid(values, values))
    calls = [f"{name}{suffix}(x[i])" for name in MATHS] + [
        f"{name}{suffix}(x[i], y[i])" for name in MATHS_OF_TWO
    ]
    source = f"""#include <math.h>
        int f(const {c_type}* x, const {c_type}* y, {c_type}* z) {{
          for (int i = 0; i < {x.size}; ++i) {{ {" ".join(f"*z++ = {call};" for call in calls)} }}
          return !(isnan(NAN) && isinf(-INFINITY) && isfinite(M_PI) && signbit(-0.0) && lround(-2.5) == -3);
        }}"""
    signature = f"(x: {dtype}[{x.size}], y: {dtype}[{x.size}]) -> (z: {dtype}[{x.size},{len(calls)}])"
    package = compose(mlpack, one_function("", signature)[0], {"f.c": source})
    found = mlpack.run(package, {"x": x, "y": y})["z"]
    with np.errstate(all="ignore"):
        expected = [f(x) for f in MATHS.values()] + [f(x, y) for f in MATHS_OF_TWO.values()]
    for call, column, wanted in zip(calls, found.T, expected, strict=True):
        np.testing.assert_allclose(column, wanted, rtol=4 * np.finfo(dtype).eps, err_msg=call)


LEAKY = """
    int leaky(int64_t count, int64_t c, const float* x, const float* alpha, const int32_t* signs, float* y) {
      for (int64_t i = 0; i < count * c; ++i) y[i] = (x[i] < 0 ? *alpha * x[i] : x[i]) * (float)signs[i % c];
      return 0;
    }
"""
LEAKY_SPEC = """
    functions:
      leaky:
        c: {sources: [leaky.c]}
        signature: "(x: f32[...,c], alpha: f32, signs: i32[c]) -> (y: f32[...,c])"
        internal: true
      net: {model: net.onnx, dims: {n: 1..4}, operators: {com.example.Leaky: leaky}}
"""


def leaky_model(operator):
    model = make_model(
        f"""net (float[n,3,2] x) => (float[n,2,3] y) {{
            turned = Transpose<perm = [0, 2, 1]>(x)
            {operator}
            y = Sigmoid(leaked)
        }}""",
        {"signs": np.float32([1, -1, 1])},
    )
    model.opset_import.add(domain="com.example", version=1)
    return model


def test_a_custom_onnx_operator_takes_attributes_and_any_rank(mlpack):
    custom = leaky_model("leaked = com.example.Leaky<alpha = 0.25, signs = [1, -1, 1]>(turned)")
    standard = leaky_model("plain = LeakyRelu<alpha = 0.25>(turned) leaked = Mul(plain, signs)")
    package = compose(mlpack, LEAKY_SPEC, {"leaky.c": LEAKY, "net.onnx": custom})
    for rows in (1, 3):
        x = {"x": random(rows, rows, 3, 2)}
        assert_agree(mlpack.run(package, x), onnx_runtime(standard, x), 1e-6)


@pytest.mark.parametrize("flags", [[], ["--disable-pass", "place", "--disable-pass", "fuse"]])
def test_a_call_takes_and_gives_views_parts_and_loop_values(mlpack, flags):
    model = make_model(
        """net (float[n,6] x, bool flip) => (float[n,12] wide, float[m,6] tall, float[n,6] last,
        float[3,n,6] rows, float[n,3] odd, float[4,n,6] spread, float[2] fixed, int64[2] sizes) {
        a = Neg(x)
        wide = Concat<axis = 1>(a, x)
        b = Neg(a)
        tall = Concat<axis = 0>(x, b, b)
        picked = Slice(x, starts, ends, axes, steps)
        odd = Neg(picked)
        expanded = Expand(x, stretch)
        spread = Neg(expanded)
        fixed = Neg(pair)
        shape = Shape(x)
        real = Cast<to = 1>(shape)
        negated = Neg(real)
        sizes = Cast<to = 7>(negated)
        last, rows = Loop(three, , a) <body = trip (int64 i, bool on, float[n,6] c)
            => (bool go, float[n,6] d, float[n,6] row) {
            go = Identity(on)
            e = Add(c, x)
            row = If(flip) <then_branch = yes () => (float[n,6] t) { t = Neg(c) },
                            else_branch = no () => (float[n,6] f) { f = Abs(c) }>
            d = Neg(e)
        }>
    }""",
        {
            "starts": [1],
            "ends": [6],
            "axes": [1],
            "steps": [2],
            "stretch": [4, 1, 1],
            "three": np.int64(3),
            "pair": np.float32([1, 2]),
        },
    )
    spec = """
        functions:
          neg: {c: {sources: [neg.c]}, signature: "(x: f32[...]) -> (y: f32[...])", internal: true}
          net: {model: net.onnx, dims: {n: 1..5}, operators: {Neg: neg}}
          outer: {pipeline: [{call: net, constants: {flip: true}}]}
    """
    source = "int neg(int64_t n, const float* x, float* y) { while (n--) y[n] = -x[n]; return 0; }"
    package = compose(mlpack, spec, {"neg.c": source, "net.onnx": model}, *flags)
    for rows, flip in ((1, False), (4, True)):
        given = {"x": random(rows, rows, 6), "flip": np.array(flip)}
        assert_agree(mlpack.run(package, given, "net"), onnx_runtime(model, given), 1e-6)
    assert_agree(mlpack.run(package, {"x": given["x"]}, "outer"), onnx_runtime(model, given), 1e-6)


@pytest.mark.parametrize(
    ("node", "said"),
    [
        ("Leaky<alpha = 0.25, signs = [1, 1, 1], beta = 1.0>", 'attribute "beta" would be ignored'),
        ("Leaky<alpah = 0.25, signs = [1, 1, 1]>", 'did you mean "alpah"'),
        ("Leaky<alpha = 0.25, signs = [1, 1]>", "is given i32[2]"),
        ("Leaky<alpha = 0.25, signs = [1.5, 1.0, 1.0]>", "i32 cannot hold 1.5"),
        ("Leeky<alpha = 0.25>", 'did you mean "com.example.Leeky"'),
    ],
)
def test_a_custom_operator_that_does_not_fit_is_refused(mlpack, node, said):
    model = leaky_model(f"leaked = com.example.{node}(turned)")
    assert said in refusal(mlpack, LEAKY_SPEC, {"leaky.c": LEAKY, "net.onnx": model})


def test_a_custom_tflite_operator_takes_options_and_quantisation(mlpack):
    model = tflite_models.Model()
    graph = model.main
    x = graph.input((2, 3), "int8", (0.5, -3), name="x")
    real = graph.node("Shift", [x], [graph.tensor((2, 3))], custom=flexbuffers.Dumps({"by": 1.5}))
    graph.give("NEG", [real])
    model.save(mlpack.folder / "net.tflite")
    spec = """
        functions:
          shift:
            c: {sources: [shift.c]}
            signature: "(x: i8[...], x_scale: f32, x_zero_point: i32, by: f32) -> (y: f32[...])"
            internal: true
          net: {model: net.tflite, operators: {Shift: shift}}
    """
    source = """int shift(int64_t n, const int8_t* x, const float* scale,
                          const int32_t* zero, const float* by, float* y) {
        for (int64_t i = 0; i < n; ++i) y[i] = (float)(x[i] - *zero) * *scale + *by;
        return 0;
    }"""
    stored = np.int8([[-128, -3, 0], [1, 50, 127]])
    package = compose(mlpack, spec, {"shift.c": source})
    assert_agree(
        mlpack.run(package, {"x": stored}), {"NEG_0": -((stored.astype(np.float32) + 3) / 2 + 1.5)}, 0
    )
    assert "`operators`" in mlpack("build", "net.tflite", status=1).stderr


@pytest.mark.parametrize(
    ("head", "body", "said"),
    [
        ("", "*y = *x return 0;", "f.c:1:42: error"),
        ("", "*y = *x;", "does not return a value"),
        ("#include <stdio.h>", "return 0;", "the standard headers are"),
        ("float other(float);", "*y = other(*x); return 0;", 'needs "other"'),
        ("static float last;", "*y = last; last = *x; return 0;", 'the variable "last"'),
        ("", "volatile float all[(int)*x]; all[0] = 1; *y = all[0]; return 0;", "has no bound"),
        (
            "int g(int n) { return n < 2 ? n : g(n - 1) ^ 3 * g(n - 2); }",
            "*y = g(*x); return 0;",
            "recursive",
        ),
        ("", "*y = __builtin_expf(*x); return 0;", '"expf"'),
        ("#define f ff", "*y = *x; return 0;", 'do not define "f"'),
    ],
)
def test_c_that_breaks_a_rule_is_refused(mlpack, head, body, said):
    assert said in refusal(mlpack, *one_function(body, head=head))


def test_a_definition_must_match_its_signature(mlpack):
    message = refusal(mlpack, *one_function("return 0;", "(x: u8[1]) -> (y: f32[1])"))
    assert "mlpack.yaml:3:3" in message
    assert "int f(const uint8_t* x, float* y)" in message


def test_a_size_beyond_its_bound_fails_the_call(mlpack):
    spec = """
        functions:
          f: {c: {sources: [f.c]}, signature: "(n: i64) -> (y: f32[found])", dims: {found: 0..2}}
    """
    source = "int f(const int64_t* n, float* y, int64_t* found) { y[0] = y[1] = 1; *found = *n; return 0; }"
    package = compose(mlpack, spec, {"f.c": source})
    assert_agree(mlpack.run(package, {"n": np.int64(1)}), {"y": np.float32([1])})
    write(mlpack, {"three.npy": np.array(3, np.int64)})
    assert "bound" in mlpack("run", package, "-i", "three.npy", status=1).stderr
