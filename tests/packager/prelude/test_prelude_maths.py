"""The prelude's arithmetic against libm in long double, Python's integers and ml_dtypes."""

import ctypes
import itertools
import math
import platform
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from harness import ROOT, execute

FLOATS = {"f32": np.float32, "f64": np.float64}
INTEGERS = {
    f"{kind[0]}{bits}": np.dtype(f"{kind}{bits}") for kind in ("int", "uint") for bits in (8, 16, 32, 64)
}
MINIFLOATS = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f8e4m3fn": ml_dtypes.float8_e4m3fn,
    "f8e4m3fnuz": ml_dtypes.float8_e4m3fnuz,
    "f8e5m2": ml_dtypes.float8_e5m2,
    "f8e5m2fnuz": ml_dtypes.float8_e5m2fnuz,
    "f4e2m1": ml_dtypes.float4_e2m1fn,
    "f8e8m0": ml_dtypes.float8_e8m0fnu,
}
NARROW_INTEGERS = {"i2": (-2, 1), "i4": (-8, 7), "u2": (0, 3), "u4": (0, 15)}

# Each function's value in long double, and the error in f64 that docs/numerics.md states, in ulps.
# Where that is 0 the result is the nearest float.
UNARY = {
    "abs": ("fabsl(a)", 0),
    "floor": ("floorl(a)", 0),
    "ceil": ("ceill(a)", 0),
    "round": ("rintl(a)", 0),
    "sqrt": ("sqrt(a)", 0),
    "exp": ("expl(a)", 1),
    "expm1": ("expm1l(a)", 1.5),
    "log": ("logl(a)", 1.5),
    "log1p": ("log1pl(a)", 2),
    "tanh": ("tanhl(a)", 3),
    "sigmoid": ("1 / (1 + expl(-a))", 3),
    "erf": ("erfl(a)", 1.5),
    "sin": ("sinl(a)", 2),
    "cos": ("cosl(a)", 2),
    "atan": ("atanl(a)", 2),
}
BINARY = {
    "rem": ("fmodl(a, b)", 0),
    "pow": ("powl(a, b)", 1.5),
    "min": ("isunordered(a, b) ? NAN : a < b ? a : b", 0),
    "max": ("isunordered(a, b) ? NAN : a > b ? a : b", 0),
}
VECTOR_ULPS = {"exp": 3, "log": 2, "tanh": 3, "sigmoid": 5, "erf": 6, "sin": 3, "cos": 3}
VECTOR_ULPS |= {"expm1": 3, "log1p": 3, "atan": 3}

INSTRUCTION_SETS = {
    "plain": [],
    "avx2": ["avx2", "fma"],
    "avx512": ["avx512f", "avx512dq", "avx512vl", "fma"],
}
VECTOR_VARIANTS = [("plain", 1), ("plain", 4), ("avx2", 8), ("avx512", 16)]


def c_type(dtype):
    return {"float32": "float", "float64": "double"}.get(np.dtype(dtype).name, f"{np.dtype(dtype).name}_t")


def loop(name, operand, result, expression):
    return f"""void {name}({result}* out, const {operand}* x, const {operand}* y, int64_t n) {{
      for (int64_t i = 0; i < n; ++i) {{ {operand} a = x[i], b = y[i]; (void)b; out[i] = {expression}; }}
    }}"""


def scalar_source():
    yield '#include "mlpk_scalar.h"'
    yield loop("plain_sqrt", "double", "double", "mlpk_plain_sqrt(a)")
    yield loop("floordiv", "int64_t", "int64_t", "mlpk_floordiv(a, b)")
    for name, dtype in FLOATS.items():
        t = c_type(dtype)
        yield from (loop(f"{fn}_{name}", t, t, f"mlpk_{fn}_{name}(a)") for fn in UNARY)
        yield from (loop(f"{fn}_{name}", t, t, f"mlpk_{fn}_{name}(a, b)") for fn in BINARY)
        for to in [*INTEGERS, *NARROW_INTEGERS]:
            yield loop(f"{to}_from_{name}", t, "uint64_t", f"(uint64_t)mlpk_{to}_from_{name}(a)")
    for name, dtype in INTEGERS.items():
        t = c_type(dtype)
        yield loop(f"abs_{name}", t, t, f"mlpk_abs_{name}(a)")
        for fn in ("div", "rem", "pow", "min", "max", "shl", "shr"):
            yield loop(f"{fn}_{name}", t, t, f"mlpk_{fn}_{name}(a, b)")
    for name in MINIFLOATS:
        yield loop(f"decode_{name}", "uint16_t", "float", f"mlpk_f32_from_{name}(a)")
        yield loop(f"encode_{name}", "double", "uint16_t", f"mlpk_{name}_from_f64(a, b != 0)")


def vector_source(lanes):
    yield f'#define MLPK_LANES {lanes}\n#include "mlpk_vector_math.h"'
    for fn in VECTOR_ULPS:
        yield f"""void v{fn}(float* out, const float* x, const float* y, int64_t n) {{
          (void)y;
          for (int64_t i = 0; i < n; i += MLPK_LANES) mlpk_vstore(out + i, mlpk_v{fn}(mlpk_vload(x + i)));
        }}"""
    yield """void vpow(float* out, const float* x, const float* y, int64_t n) {
      for (int64_t i = 0; i < n; i += MLPK_LANES)
        mlpk_vstore(out + i, mlpk_vpow(mlpk_vload(x + i), mlpk_vload(y + i)));
    }"""


class Library:
    def __init__(self, folder, lines, compiler, *flags):
        (folder / "loops.c").write_text("\n".join(lines) + "\n")
        strict = ["-std=c99", "-O2", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
        execute(
            compiler,
            *strict,
            "-I",
            ROOT / "packager/prelude",
            "loops.c",
            "-o",
            "loops.so",
            *flags,
            cwd=folder,
        )
        self.library = ctypes.CDLL(str(folder / "loops.so"))

    def __call__(self, name, result, a, b=None):
        arrays = [
            np.empty(len(a), result),
            np.ascontiguousarray(a),
            np.ascontiguousarray(a if b is None else b),
        ]
        self.library[name](*(ctypes.c_void_p(array.ctypes.data) for array in arrays), ctypes.c_int64(len(a)))
        return arrays[0]


def freestanding(factory, lines, compiler, instruction_set):
    """Links with no library at all, so a call to libm is an error."""
    features = INSTRUCTION_SETS[instruction_set]
    present = Path("/proc/cpuinfo").read_text().split() if platform.machine() == "x86_64" else []
    if not set(features) <= set(present):
        pytest.skip(f"this machine has no {instruction_set}")
    flags = ["-nostdlib", "-Wl,--no-undefined", "-fno-stack-protector", *(f"-m{name}" for name in features)]
    return Library(factory.mktemp("prelude"), lines, compiler, *flags)


@pytest.fixture(
    scope="module", params=[("gcc", "plain"), ("clang-19", "plain"), ("clang-19", "avx2")], ids="-".join
)
def scalar(request, tmp_path_factory):
    return freestanding(tmp_path_factory, scalar_source(), *request.param)


@pytest.fixture(scope="module")
def libm(tmp_path_factory):
    lines = ["#include <math.h>\n#include <stdint.h>"]
    lines += [
        loop(f"exact_{fn}", "double", "long double", exact) for fn, (exact, _) in (UNARY | BINARY).items()
    ]
    lines.append(loop("quick_erf", "double", "double", "erf(a)"))
    return Library(tmp_path_factory.mktemp("libm"), lines, "gcc", "-lm")


def special_values(dtype):
    limits = np.finfo(dtype)
    values = [0, 0.5, 1, 1.5, 2, 2.5, 3, 10, 88.7, 89, 103.9, 709.7, 745.1, math.pi, 1e22, np.inf, np.nan]
    values += [limits.max, limits.tiny, limits.smallest_subnormal, 1 + limits.eps, 1 / limits.eps + 1]
    return np.array([*values, *(-value for value in values)], dtype)


def samples(dtype, count=40_000, seed=0):
    """Special values, any bit patterns, and the ranges in which functions vary most."""
    rng = np.random.default_rng(seed)
    patterns = np.frombuffer(rng.bytes(count * np.dtype(dtype).itemsize), dtype)
    ranges = [rng.uniform(-reach, reach, count) for reach in (1, 7, 110, 750, 3e6)]
    near_axes = np.arange(count) * 37 * (math.pi / 2)
    return np.concatenate([special_values(dtype), patterns, *ranges, near_axes], dtype=dtype)


@np.errstate(all="ignore")
def assert_within(got, exact, ulps, operands):
    nearest = exact.astype(got.dtype)
    same = (got == nearest) & (np.signbit(got) == np.signbit(nearest)) | np.isnan(got) & np.isnan(nearest)
    below = np.nextafter(np.abs(nearest), 0)
    step = np.spacing(np.where(np.abs(nearest) > np.abs(exact), below, np.abs(nearest)))
    errors = np.where(same, 0, np.abs(got - exact) / step)
    errors[~same & ((exact == 0) | ~np.isfinite(errors) | (np.signbit(got) != np.signbit(exact)))] = np.inf
    worst = np.argmax(errors)
    print(f"worst error: {errors[worst]:.2f} ulp")
    assert errors[worst] <= ulps, f"{[x[worst] for x in operands]} gave {got[worst]}, not {exact[worst]}"


@np.errstate(invalid="ignore")
def exact_values(libm, fn, *operands):
    return libm(f"exact_{fn}", np.longdouble, *(x.astype(np.float64) for x in operands))


def allowed_error(ulps, name):
    return ulps if name == "f64" else min(ulps, 0.501)


@pytest.mark.parametrize("name", FLOATS)
@pytest.mark.parametrize("fn", UNARY)
def test_unary(scalar, libm, fn, name):
    x = samples(FLOATS[name])
    got = scalar(f"{fn}_{name}", x.dtype, x)
    assert_within(got, exact_values(libm, fn, x), allowed_error(UNARY[fn][1], name), [x])


def sample_pairs(dtype):
    rng = np.random.default_rng(1)
    x, y = samples(dtype, 5000), samples(dtype, 5000, seed=2)
    near_one = rng.uniform(0.5, 2, 20_000)
    extreme = rng.uniform(-1, 1, 20_000) * np.log(np.finfo(dtype).max) / np.log(near_one)
    pairs = np.array(list(itertools.product(special_values(dtype), repeat=2)))
    a = np.concatenate([pairs[:, 0], x, x, near_one], dtype=dtype)
    b = np.concatenate([pairs[:, 1], y, rng.integers(-9, 9, len(x)), extreme], dtype=dtype)
    return a, b


@pytest.mark.parametrize("name", FLOATS)
@pytest.mark.parametrize("fn", BINARY)
def test_binary(scalar, libm, fn, name):
    dtype = FLOATS[name]
    a, b = sample_pairs(dtype)
    got = scalar(f"{fn}_{name}", dtype, a, b)
    assert_within(got, exact_values(libm, fn, a, b), allowed_error(BINARY[fn][1], name), [a, b])


def test_powers_that_are_floats_are_exact(scalar):
    cases = [(a, b, a**b) for a in range(-200, 200) for b in range(54) if abs(a**b) < 2**53]
    a, b, power = np.array(cases, np.float64).T
    np.testing.assert_array_equal(scalar("pow_f64", np.float64, a, b), power)


def test_square_root_without_an_instruction(scalar, libm):
    x = samples(np.float64)
    assert_within(scalar("plain_sqrt", np.float64, x), exact_values(libm, "sqrt", x), 0, [x])


def quotient(a, b):
    return 0 if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


@pytest.mark.parametrize("name", INTEGERS)
def test_integers(scalar, name):
    limits = np.iinfo(INTEGERS[name])
    width = limits.bits
    functions = {
        "abs": lambda a, _: abs(a),
        "div": quotient,
        "rem": lambda a, b: 0 if b == 0 else a - b * quotient(a, b),
        "pow": lambda a, b: pow(a, b, 2**width) if b >= 0 else quotient(1, a) ** (2 + b % 2),
        "min": min,
        "max": max,
        "shl": lambda a, b: a << (b if 0 <= b < width else width),
        "shr": lambda a, b: a >> (b if 0 <= b < width else width),
    }
    values = [limits.min, limits.min + 1, -7, -2, -1, 0, 1, 2, 3, 7, width - 1, width, 100, limits.max]
    pairs = list(itertools.product([value for value in values if value >= limits.min], repeat=2))
    a, b = np.array(pairs, INTEGERS[name]).T
    for fn, function in functions.items():
        expected = [(function(*pair) - limits.min) % 2**width + limits.min for pair in pairs]
        assert scalar(f"{fn}_{name}", a.dtype, a, b).tolist() == expected, fn


def test_floor_division_of_sizes(scalar):
    pairs = list(itertools.product(range(-7, 8), range(4)))
    assert scalar("floordiv", np.int64, *np.array(pairs).T).tolist() == [b and a // b for a, b in pairs]


@pytest.mark.parametrize("source", FLOATS)
def test_floats_saturate_to_integers(scalar, source):
    edges = np.array([sign * 2.0**n for sign in (-1, 1) for n in range(66)], FLOATS[source])
    x = np.concatenate([special_values(edges.dtype), edges, np.nextafter(edges, 0), edges - 1])
    ranges = {name: (np.iinfo(dtype).min, np.iinfo(dtype).max) for name, dtype in INTEGERS.items()}
    for name, (low, high) in (ranges | NARROW_INTEGERS).items():
        expected = [
            0 if math.isnan(value) else int(min(max(value, low), high)) % 2**64 for value in x.tolist()
        ]
        assert scalar(f"{name}_from_{source}", np.uint64, x).tolist() == expected, name


@pytest.mark.parametrize("name", MINIFLOATS)
@np.errstate(all="ignore")
def test_minifloats(scalar, name):
    dtype = np.dtype(MINIFLOATS[name])
    limits = ml_dtypes.finfo(dtype)
    codes = np.arange(2**limits.bits).astype(f"u{dtype.itemsize}")
    values = codes.view(dtype).astype(np.float32)
    assert_within(scalar(f"decode_{name}", np.float32, codes.astype(np.uint16)), values, 0, [codes])

    ordered = np.unique(values[np.isfinite(values)])
    ties = ordered[:-1] / 2 + ordered[1:] / 2
    x = np.concatenate(
        [values, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), samples(np.float32, 2000)]
    )
    if name == "f8e8m0":
        x = x[x >= np.finfo(np.float32).tiny]  # ml_dtypes rounds a float's denormals up, not to nearest
    if name == "f4e2m1":
        x = x[~np.isnan(x)]  # the type has no NaN, and libraries differ on the zero that stands for it
    for saturate in (0, 1):
        expected = (np.clip(x, np.float32(limits.min), np.float32(limits.max)) if saturate else x).astype(
            dtype
        )
        got = scalar(f"encode_{name}", np.uint16, x.astype(np.float64), np.full(len(x), saturate, np.float64))
        assert_within(values[got], expected.astype(np.float32), 0, [x])


@pytest.fixture(
    scope="module",
    params=[(compiler, *variant) for compiler in ("gcc", "clang-19") for variant in VECTOR_VARIANTS],
    ids=lambda parts: "-".join(map(str, parts)),
)
def vector(request, tmp_path_factory):
    compiler, instruction_set, lanes = request.param
    return freestanding(tmp_path_factory, vector_source(lanes), compiler, instruction_set)


def check_vector(vector, fn, x, exact):
    got = vector(f"v{fn}", np.float32, np.resize(x, len(x) + -len(x) % 16))[: len(x)]
    assert_within(got, exact, VECTOR_ULPS[fn], [x])
    if fn in ("tanh", "sigmoid", "erf", "sin", "cos"):
        assert not (np.abs(got) > 1).any()
    if fn in ("tanh", "sigmoid", "erf"):
        np.testing.assert_array_equal(got[np.abs(x) > 110], exact[np.abs(x) > 110].astype(np.float32))


@pytest.mark.parametrize("fn", VECTOR_ULPS)
def test_vector(vector, libm, fn):
    x = samples(np.float32)
    check_vector(vector, fn, x, exact_values(libm, fn, x))


def vector_powers(vector, a, b):
    return vector("vpow", np.float32, *(np.resize(x, len(x) + -len(x) % 16) for x in (a, b)))[: len(a)]


def test_vector_powers(vector, libm):
    a, b = sample_pairs(np.float32)
    assert_within(vector_powers(vector, a, b), exact_values(libm, "pow", a, b), 4, [a, b])


def test_vector_powers_that_are_floats_are_exact(vector):
    cases = [(a, b, a**b) for a in range(-4096, 4096) for b in range(25) if abs(a**b) < 2**24]
    cases += [
        (2.0**a, b, 2.0 ** (a * b)) for a in range(-12, 13) for b in range(-126, 127) if abs(a * b) < 127
    ]
    cases += [(a * a, 1.5, a**3) for a in range(256)]
    a, b, power = np.array(cases, np.float32).T
    np.testing.assert_array_equal(vector_powers(vector, a, b), power)


@pytest.mark.full
@pytest.mark.parametrize("fn", VECTOR_ULPS)
@np.errstate(all="ignore")
def test_vector_across_all_floats(vector, libm, fn):
    x = np.arange(0, 2**32, 1021).astype(np.uint32).view(np.float32)
    in_double = {
        "atan": np.arctan,
        "sigmoid": lambda a: 1 / (1 + np.exp(-a)),
        "erf": lambda a: libm("quick_erf", np.float64, a),
    }
    check_vector(vector, fn, x, (in_double.get(fn) or getattr(np, fn))(x.astype(np.float64)))
