"""Convolutions that the compiler decomposes or rearranges, against ONNX Runtime."""

import pytest
from harness import make_model
from nodes import ONE_VARIANT, Data, check_nodes, const, free, node


@pytest.mark.parametrize("with_free_sizes", [False, True])
def test_transposed_convolutions_whose_phases_differ_in_length(mlpack, with_free_sizes):
    data = Data()

    def transposed(sizes, taps, **attributes):
        x = data.normal(2, 3, *sizes)
        given = free(x, 0, *range(2, x.ndim)) if with_free_sizes else x
        return node("ConvTranspose", given, const(data.normal(3, 17, *taps)), data.normal(17), **attributes)

    nodes = [
        transposed([5, 6], [3, 3], strides=[2, 2], pads=[1, 1, 1, 1], output_padding=[1, 1]),
        transposed([5, 6], [3, 5], strides=[2, 2], auto_pad="SAME_UPPER"),
        transposed([7, 5], [4, 2], strides=[3, 1], dilations=[1, 2], pads=[7, 1, 0, 0]),
        transposed([9], [5], strides=[4], pads=[4, 2]),
        transposed([5, 5, 6], [3, 2, 3], strides=[2, 2, 2]),
    ]
    check_nodes(mlpack, nodes)


def test_no_phase_multiplies_zeros(mlpack):
    model = make_model(
        "g (float[1,8,6,6] x) => (y) { y = ConvTranspose<strides=[2,2]>(x, w) }",
        {"w": Data().normal(8, 16, 3, 3)},
    )
    [target] = mlpack.manifest(mlpack.build(model, *ONE_VARIANT))["targets"]
    steps = target["functions"][0]["steps"]
    assert (
        sum(step["flops"] for step in steps if step["kernel"].startswith("conv"))
        == 2 * 7 * 7 * 8 * 16 * 3 * 3
    )


@pytest.mark.parametrize(("batch", "gated"), [(1, 24 * 5), (2, 2 * 24 * 9 * 9)])
def test_a_gate_on_the_channels_goes_to_the_weights_of_one_image(mlpack, batch, gated):
    data = Data()
    model = make_model(
        f"""g (float[{batch},3,9,9] image) => (y) {{
            x = Conv(image, a)
            mean = GlobalAveragePool(x)
            gate = Sigmoid(mean)
            excited = Mul(gate, x)
            y = Conv(excited, b)
        }}""",
        {"a": data.normal(24, 3, 1, 1), "b": data.normal(5, 24, 1, 1)},
    )
    package = mlpack.check(model, {"image": data.normal(batch, 3, 9, 9)}, *ONE_VARIANT, tolerance=1e-5)
    steps = mlpack.manifest(package)["targets"][0]["functions"][0]["steps"]
    assert [step["flops"] for step in steps if "mul" in step["kernel"]] == [gated]
