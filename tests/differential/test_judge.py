"""The judge accepts what rounding explains, and nothing else. No package is built here."""

import numpy as np
import pytest
from harness import make_model, onnx_runtime
from judge import EXACT_INPUT, Judge, faults, unjudged_share

RANDOM = np.random.default_rng(0)
FILTERS = {name: RANDOM.normal(0, 0.2, (4, 4, 3)).astype(np.float32) for name in ("first", "second")}
CONVOLUTIONS = make_model(
    """net (float[1,4,40] x) => (float[1,4,40] y) {
        inner = Conv <pads = [1,1]> (x, first)
        bent = LeakyRelu(inner)
        y = Conv <pads = [1,1]> (bent, second)
    }""",
    FILTERS,
)


def signal(mark=None):
    """The mark is at position 20, and so reaches the results from 18 to 22."""
    x = np.random.default_rng(1).normal(size=(1, 4, 40)).astype(np.float32)
    if mark is not None:
        x[0, 0, 20] = mark
    return {"x": x}


def judged(model, inputs, got):
    return faults(Judge(model).ranges(inputs, got), got)


@pytest.mark.parametrize("mark", [None, 1e6, -1e20, np.inf, np.nan])
def test_float64_is_accepted_and_all_of_it_is_judged(mark):
    def convolve(x, filters):
        padded = np.pad(x, [(0, 0), (1, 1)])
        return sum((filters[:, :, tap, None] * padded[:, tap : tap + 40]).sum(1) for tap in range(3))

    inputs = signal(mark)
    with np.errstate(invalid="ignore"):
        inner = convolve(inputs["x"][0].astype(np.float64), FILTERS["first"])
        y = convolve(np.where(inner < 0, 0.01 * inner, inner), FILTERS["second"])
    ranges = Judge(CONVOLUTIONS).ranges(inputs, {})
    assert faults(ranges, {"y": y[None].astype(np.float32)}) == []
    assert unjudged_share(ranges) == 0


@pytest.mark.parametrize(
    ("mark", "position", "change"),
    [
        pytest.param(None, 5, lambda y: y + 1e-4, id="a small error"),
        pytest.param(1e6, 23, lambda y: y + 1e-4, id="a small error beside an outlier"),
        pytest.param(1e20, 17, lambda y: 0, id="lost beside an outlier"),
        pytest.param(1e20, 20, lambda y: y * 1.001, id="an outlier's own error"),
        pytest.param(np.nan, 23, lambda y: np.nan, id="a NaN that leaks"),
        pytest.param(np.nan, 22, lambda y: 0, id="a NaN that is dropped"),
        pytest.param(np.inf, 17, lambda y: np.inf, id="an infinity that leaks"),
    ],
)
def test_one_wrong_element_is_found(mark, position, change):
    inputs = signal(mark)
    got = onnx_runtime(CONVOLUTIONS, inputs)
    assert judged(CONVOLUTIONS, inputs, got) == []
    got["y"][0, 2, position] = change(got["y"][0, 2, position])
    [line] = judged(CONVOLUTIONS, inputs, got)
    assert line.startswith(f"y[0, 2, {position}] is ")
    assert line.endswith("1 of its 160 elements are wrong")


def test_a_window_of_zeros_gives_exactly_zero():
    inputs = signal()
    inputs["x"][..., 10:20] = 0
    got = onnx_runtime(CONVOLUTIONS, inputs)
    got["y"][0, 0, 15] = 1e-30
    assert len(judged(CONVOLUTIONS, inputs, got)) == 1


def test_another_shape_type_or_name_is_found():
    y = onnx_runtime(CONVOLUTIONS, signal())["y"]
    for got in ({"y": y[0]}, {"y": y.astype(np.float64)}, {"z": y}):
        assert len(judged(CONVOLUTIONS, signal(), got)) == 1


def test_a_maximum_must_keep_a_nan_and_an_infinity_its_sign():
    model = make_model(
        "net (float[1,1,6] x) => (float[1,1,3] y) { y = MaxPool <kernel_shape = [2], strides = [2]> (x) }"
    )
    inputs = {"x": np.float32([[[np.nan, 1, 2, np.nan, -np.inf, -np.inf]]])}
    assert judged(model, inputs, {"y": np.float32([[[np.nan, np.nan, -np.inf]]])}) == []
    for wrong in ([1, np.nan, -np.inf], [np.nan, 2, -np.inf], [np.nan, np.nan, np.inf]):
        assert judged(model, inputs, {"y": np.float32([[wrong]])})


def test_an_overflow_leaves_only_its_own_row_open():
    model = make_model(
        "net (float[4,8] x) => (float[4,8] y) { n = LayerNormalization(x, scale) y = Relu(n) }",
        {"scale": np.ones(8, np.float32)},
    )
    inputs = {"x": np.random.default_rng(2).normal(size=(4, 8)).astype(np.float32)}
    inputs["x"][1, 3] = 1e20
    ranges, got = Judge(model).ranges(inputs, {}), onnx_runtime(model, inputs)
    assert unjudged_share(ranges) == 0.25
    got["y"][1] = 7
    assert faults(ranges, got) == []
    got["y"][2, 0] += 1e-3
    assert faults(ranges, got)


def quantiser(outputs="int8[3] codes, float[3] y"):
    text = f"""net (float[3] x) => ({outputs}) {{
        codes = QuantizeLinear(x, scale, zero)
        y = DequantizeLinear(codes, scale, zero)
    }}"""
    return make_model(text, {"scale": np.float32(0.5), "zero": np.int8(0)})


AT_A_TIE = {"x": np.float32([1.25, 1.26, -40.0])}  # 2.5, 2.52 and -80 steps


@pytest.mark.parametrize(
    ("codes", "steps", "wrong"),
    [
        ([2, 3, -80], [2, 3, -80], []),
        ([3, 3, -80], [3, 3, -80], []),
        ([3, 3, -80], [2, 3, -80], ["y[0]"]),
        ([4, 3, -80], [4, 3, -80], ["codes[0]"]),
        ([2, 2, -80], [2, 2, -80], ["codes[1]"]),
        ([2, 3, -79], [2, 3, -79], ["codes[2]"]),
    ],
)
def test_a_code_may_flip_only_at_a_tie_and_is_then_followed(codes, steps, wrong):
    got = {"codes": np.int8(codes), "y": np.float32(steps) / 2}
    assert [line.split()[0] for line in judged(quantiser(), AT_A_TIE, got)] == wrong


def test_a_hidden_quantiser_must_be_exact_and_round_ties_to_even():
    model = quantiser("float[3] y")
    with pytest.raises(AssertionError, match="must be an output"):
        Judge(model)
    model.graph.node[0].doc_string = EXACT_INPUT
    assert judged(model, AT_A_TIE, {"y": np.float32([1, 1.5, -40])}) == []
    assert judged(model, AT_A_TIE, {"y": np.float32([1.5, 1.5, -40])})


def test_products_of_bytes_do_not_saturate():
    model = make_model(
        "net (uint8[1,64] x) => (int32[1,16] y) { y = MatMulInteger(x, w, x_zero, w_zero) }",
        {"w": np.full((64, 16), 127, np.int8), "x_zero": np.uint8(0), "w_zero": np.int8(0)},
    )
    inputs, y = {"x": np.full((1, 64), 255, np.uint8)}, np.full((1, 16), 64 * 255 * 127, np.int32)
    assert judged(model, inputs, {"y": y}) == []
    assert judged(model, inputs, {"y": y - 1})
