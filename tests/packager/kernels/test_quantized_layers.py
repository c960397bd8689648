"""ONNX's quantised models reach the integer kernels, and agree with ONNX Runtime on every processor."""

import numpy as np
import pytest
from devices import run_on
from everywhere import kernels_of
from harness import assert_agree, execute, make_model, onnx_runtime

RANDOM = np.random.default_rng(6)


def random_bytes(shape, dtype=np.int8):
    limits = np.iinfo(dtype)
    return RANDOM.integers(limits.min, limits.max + 1, shape).astype(dtype)


def qdq_network(dtype):
    """Every scale is a power of two, so floats compute it exactly, and ties are common."""
    weights = {"zero": dtype(9), "step": np.float32(1 / 8), "other_step": np.float32(1 / 4)}
    lines = ["x0 = DequantizeLinear(x, step, zero)"]

    def stored(real, name, step="step"):
        lines.append(f"{name}_q = QuantizeLinear({real}, {step}, zero)")
        lines.append(f"{name} = DequantizeLinear({name}_q, {step}, zero)")

    def layer(name, call, shape, bits, activation="Identity"):
        scales = np.exp2(-RANDOM.integers(bits, bits + 2, shape[0])).astype(np.float32)
        bias = RANDOM.integers(-3000, 3000, shape[0]).astype(np.int32)
        weights.update({f"{name}_w": random_bytes(shape), f"{name}_ws": scales})
        weights.update({f"{name}_b": bias, f"{name}_bs": scales / 8})
        lines.extend(f"{name}_{p}f = DequantizeLinear<axis=0>({name}_{p}, {name}_{p}s)" for p in "wb")
        lines.append(f"{name}_sum = {call}, {name}_wf, {name}_bf)")
        lines.append(f"{name}_real = {activation}({name}_sum)")
        stored(f"{name}_real", name)

    layer("first", "Conv<pads=[1,1,1,1]>(x0", (22, 3, 3, 3), 9, "Relu")
    layer("nine", "Conv<pads=[1,1,1,1], group=22>(first", (22, 1, 3, 3), 8)
    layer("five", "Conv<pads=[0,2,0,2], group=22>(nine", (22, 1, 1, 5), 7)
    layer("wide", "Conv(five", (40, 22, 1, 1), 8)
    layer("back", "Conv(wide", (22, 40, 1, 1), 9)
    stored("back_real", "coarse", "other_step")
    lines += ["total = Add(first, coarse)", "positive = Relu(total)"]
    stored("positive", "joined")
    layer("small", "Conv<strides=[2,2], dilations=[1,2]>(joined", (8, 22, 3, 2), 10)
    lines.append("flat = Flatten(small)")
    layer("last", "Gemm<transB=1>(flat", (37, 8 * 4 * 3), 9)
    kind = np.dtype(dtype).name
    head = f"qdq ({kind}[1,3,9,7] x) => ({kind}[1,37] last_q)"
    return make_model(head + "{\n" + "\n".join(lines) + "\n}", weights), {
        "x": random_bytes((1, 3, 9, 7), dtype)
    }


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_qdq_patterns_become_integer_layers(mlpack, dtype):
    kernels = kernels_of(mlpack, mlpack.check(*qdq_network(dtype)))
    assert [kind for kind in kernels if kind != "map"] == ["qconv"] * 7


@pytest.mark.parametrize(
    ("taps", "stride", "groups", "dtype", "zeros"),
    [
        (5, 2, 1, np.int8, [0] * 12),
        (2, 3, 1, np.uint8, range(100, 160, 5)),  # some phases have only padding
        (3, 1, 1, np.int8, range(-6, 6)),
        (2, 2, 1, np.int8, [0] * 12),  # all phases are one layer
        (4, 2, 2, np.int8, range(12)),
        (4, 3, 2, np.uint8, 128),
    ],
)
def test_transposed_convolutions_become_integer_layers(mlpack, taps, stride, groups, dtype, zeros):
    zeros = np.array(zeros, dtype)
    model = make_model(
        f"""transposed (int8[1,48,9,25] x) => (y) {{
            xf = DequantizeLinear(x, step, zero)
            wf = DequantizeLinear<axis=1>(w, scales, zeros)
            sums = ConvTranspose<strides=[{stride},{stride}], group={groups}>(xf, wf)
            y = QuantizeLinear(sums, step, zero)
        }}""",
        {
            **{"step": np.float32(1 / 8), "zero": np.int8(9), "zeros": zeros},
            "scales": np.exp2(-RANDOM.integers(10, 12, zeros.shape)).astype(np.float32),
            "w": random_bytes((48, 12, taps, taps), dtype),
        },
    )
    kernels = kernels_of(mlpack, mlpack.check(model, {"x": random_bytes((1, 48, 9, 25))}))
    assert set(kernels) - {"map", "copy"} == {"qconv"}


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_other_processors_agree(mlpack, dtype):
    targets = ["cortex-m0", "cortex-m4", "cortex-m55", "riscv32", "wasm32", "aarch64"]
    model, inputs = qdq_network(dtype)
    package = mlpack.build(model, *(word for target in targets for word in ("--target", target)))
    expected = onnx_runtime(model, inputs)
    for target in targets:
        assert_agree(run_on(mlpack, package, target, [inputs]).outputs[0], expected)
    for variant in ("neon", "dotprod"):
        older = mlpack.build(model, "--target", "aarch64", "--variant", variant, name=variant)
        assert_agree(run_on(mlpack, older, "aarch64", [inputs]).outputs[0], expected)


def test_gcc_compiles_the_kernels_without_warnings(mlpack):
    compilers = {
        "cortex-m4": "arm-none-eabi-gcc",
        "cortex-m55": "arm-none-eabi-gcc",
        "c": "gcc",
        "native": "gcc",
    }
    package = mlpack.build(
        qdq_network(np.int8)[0], *(word for name in compilers for word in ("--target", name))
    )
    folder = mlpack.unpack(package)
    for target in mlpack.manifest(package)["targets"]:
        name = target["name"]
        flags = {"c": ["-pedantic"], "native": ["-march=native"]}.get(name, target.get("flags"))
        [source] = (folder / "targets" / name / "src").glob("*_kernels_*.c")
        execute(
            *(compilers[name], *flags, "-std=c99", "-ffreestanding", "-O1", "-Wall", "-Wextra", "-Werror"),
            *(f"-I{folder}/include", "-c", source, "-o", folder / "kernels.o"),
        )


def test_qlinear_operators_become_integer_layers(mlpack):
    model = make_model(
        """qlinear (uint8[2,5,11] x) => (uint8[2,20,7] y) {
            c = QLinearConv<pads=[1,1]>(x, xs, xz, w, ws, wz, cs, cz, bias)
            y = QLinearMatMul(c, cs, cz, m, ms, mz, cs, xz)
        }""",
        {
            **{"xs": np.float32(0.03), "xz": np.uint8(100), "cs": np.float32(0.07), "cz": np.uint8(120)},
            **{"w": random_bytes((20, 5, 3), np.uint8), "wz": np.uint8(128)},
            **{"m": random_bytes((11, 7)) // 2, "mz": np.int8(0)},
            **{"ws": RANDOM.uniform(0.002, 0.006, 20).astype(np.float32), "ms": np.float32(0.003)},
            "bias": RANDOM.integers(-999, 999, 20).astype(np.int32),
        },
    )
    kernels = kernels_of(mlpack, mlpack.check(model, {"x": random_bytes((2, 5, 11), np.uint8)}))
    assert [kind for kind in kernels if kind not in ("map", "copy")] == ["qconv", "qconv"]


@pytest.mark.parametrize("weight_zero", [128, 77])
def test_matmul_integer_with_free_rows_and_a_dynamic_zero_point(mlpack, weight_zero):
    model = make_model(
        """dynamic (float[1,seq,50] x) => (int32[1,seq,70] y) {
            q, scale, zero = DynamicQuantizeLinear(x)
            y = MatMulInteger(q, w, zero, wz)
        }""",
        {"w": random_bytes((50, 70), np.uint8), "wz": np.uint8(weight_zero)},
    )
    package = mlpack.build(model, "--dim", "seq=1..300")
    assert "qconv" in kernels_of(mlpack, package)
    for rows in (1, 7, 300):
        inputs = {"x": (random_bytes((1, rows, 50)) / np.float32(16)).astype(np.float32)}
        inputs["x"][0, 0, :2] = -8, 127 / 16
        assert_agree(mlpack.run(package, inputs), onnx_runtime(model, inputs))


def test_a_bias_between_two_steps_is_not_rounded(mlpack):
    model = make_model(
        """between (int8[9,4] x) => (int8[9,3] y) {
            real = DequantizeLinear(x, one, zero)
            weights = DequantizeLinear(w, one, zero)
            total = Gemm(real, weights, bias)
            y = QuantizeLinear(total, step, zero)
        }""",
        {
            **{"one": np.float32(1), "step": np.float32(0.25), "zero": np.int8(0)},
            **{"w": random_bytes((4, 3)) // 64, "bias": np.float32([0.25, -0.5, 3])},
        },
    )
    mlpack.check(model, {"x": random_bytes((9, 4)) // 32})
