"""Resizing, sampling and regions of interest against ONNX Runtime, at old opsets and with free sizes."""

from itertools import product

import numpy as np
import pytest
from harness import assert_agree, make_model, onnx_runtime
from nodes import ONE_VARIANT, Data, check_nodes, const, free, node, reference, refusal

ALIGNMENTS = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]


def resize(x, scales=None, sizes=None, roi=None, alignment="half_pixel", **attributes):
    known = [None if values is None else const(values) for values in (scales, sizes)]
    return node("Resize", x, roi, *known, coordinate_transformation_mode=alignment, **attributes)


def test_nearest(mlpack):
    x = Data().normal(1, 2, 10, 6)
    nodes = [
        resize(x, sizes=[1, 2, 4, 15], alignment=alignment, nearest_mode=rounding)
        for alignment, rounding in product(ALIGNMENTS, ROUNDINGS)
    ]
    nodes.append(resize(Data().integers(0, 255, 1, 2, 3, 4, dtype=np.uint8), scales=[1, 2, 3.0, 0.7]))
    nodes += [
        resize(x, sizes=[1, 2, 30, 42], alignment=alignment, nearest_mode=rounding)
        for alignment, rounding in product(["half_pixel", "asymmetric"], ROUNDINGS)
    ]
    check_nodes(mlpack, nodes, 19, tolerance=0)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_interpolation(mlpack, mode):
    x = Data().normal(1, 2, 10, 6)
    nodes = [resize(x, sizes=[1, 2, 7, 11], alignment=alignment, mode=mode) for alignment in ALIGNMENTS]
    nodes += [
        resize(x, sizes=[1, 2, 1, 1], alignment="pytorch_half_pixel", mode=mode),
        resize(x, scales=[1, 1, 0.75, 1.7], alignment="half_pixel_symmetric", mode=mode),
        resize(x, sizes=[1, 2, 3, 9], mode=mode, antialias=1),
        resize(x, sizes=[1, 2, 3, 4], mode=mode, antialias=1, exclude_outside=1),
        resize(x, sizes=[7, 7], axes=[3, 2], mode=mode, keep_aspect_ratio_policy="not_smaller"),
    ]
    check_nodes(mlpack, nodes, 19)


def test_free_sizes(mlpack):
    x = free(Data().normal(2, 3, 10, 7), 0, 2, 3)
    roi = np.array([0, 0, 0.1, -0.2, 1, 1, 0.8, 1.1], np.float32)
    nodes = [
        resize(x, scales=[1, 1, 2.0, 2], alignment="asymmetric", nearest_mode="floor"),
        resize(x, scales=[1, 1, 0.7, 1.2345], mode="linear"),
        resize(x, sizes=[4, 3], axes=[2, 3], mode="linear", antialias=1),
        resize(x, sizes=[8, 8], axes=[2, 3], mode="cubic", keep_aspect_ratio_policy="not_larger"),
        resize(
            x,
            sizes=[2, 3, 5, 6],
            roi=roi,
            alignment="tf_crop_and_resize",
            mode="linear",
            extrapolation_value=9.0,
        ),
    ]
    check_nodes(mlpack, nodes, 19)


@pytest.mark.parametrize("opset", [7, 9, 10, 11])
def test_old_resizing(mlpack, opset):
    x = Data().normal(1, 2, 9, 5)
    nothing = const(np.zeros(0, np.float32))
    make = {
        7: lambda mode: node("Upsample", x, scales=[1.0, 1.0, 2.0, 1.5], mode=mode),
        9: lambda mode: node("Upsample", x, const([1, 1, 3.0, 1.7]), mode=mode),
        10: lambda mode: node("Resize", x, const([1, 1, 0.6, 1.7]), mode=mode),
        11: lambda mode: node(
            "Resize",
            x,
            nothing,
            nothing,
            const([1, 2, 4, 12]),
            mode=mode,
            coordinate_transformation_mode="tf_half_pixel_for_nn" if mode == "nearest" else "half_pixel",
        ),
    }[opset]
    check_nodes(mlpack, [make("nearest"), make("linear")], opset)


@pytest.mark.parametrize("longest", [1000, 100_000, 1 << 24])
def test_a_free_length_is_scaled_in_float32(mlpack, longest):
    """Some of these products fall just short of a whole number, which a fraction would reach."""
    scales = [3, 1.5, 0.7, 1 / 3, 1.3, 2.1, 0.9, 5 / 6]
    nodes = " ".join(f"y{i} = Resize(x, , s{i})" for i in range(len(scales)))
    model = make_model(
        f"g (uint8[n] x) => ({', '.join(f'y{i}' for i in range(len(scales)))}) {{ {nodes} }}",
        {f"s{i}": np.float32([scale]) for i, scale in enumerate(scales)},
    )
    package = mlpack.build(model, "--dim", f"n=4..{longest}", "--no-vectors", *ONE_VARIANT)
    for length in (30, 90, 180, 390, 990, min(longest, 98_310)):
        inputs = {"x": np.zeros(length, np.uint8)}
        assert_agree(mlpack.run(package, inputs), onnx_runtime(model, inputs))


def test_scales_from_data_are_refused(mlpack):
    message = refusal(mlpack, [node("Resize", Data().normal(1, 1, 2, 2), None, np.ones(4, np.float32))])
    assert "--const" in message


def test_grid_sample(mlpack):
    data = Data()
    x, grid = data.normal(2, 3, 5, 4), data.uniform(-2.5, 2.5, 2, 6, 7, 2)
    nodes = [
        node("GridSample", x, grid, mode=mode, padding_mode=padding, align_corners=corners)
        for mode, padding, corners in product(
            ["nearest", "linear"], ["zeros", "border", "reflection"], [0, 1]
        )
    ]
    nodes += [
        node("GridSample", x, grid, mode="cubic", padding_mode=padding)
        for padding in ("border", "reflection")
    ]
    nodes += [
        node("GridSample", free(x, 0, 2, 3), free(grid, 0, 1), padding_mode="reflection"),
        node(
            "GridSample",
            data.normal(1, 2, 3, 4, 5),
            data.uniform(-2, 2, 1, 2, 3, 4, 3),
            padding_mode="border",
        ),
        node("AffineGrid", data.normal(2, 2, 3), const([2, 3, 4, 5])),
        node("AffineGrid", data.normal(2, 3, 4), const([2, 1, 3, 4, 2]), align_corners=1),
    ]
    check_nodes(mlpack, nodes, 20)


@pytest.mark.parametrize("opset", [10, 16])
def test_regions(mlpack, opset):
    x = Data().normal(2, 3, 9, 11)
    boxes = np.array(
        [[0, 0, 21, 17], [3.3, 2.1, 9.7, 15], [-6, -5, 30, 8], [4, 4, 4, 4], [40, 40, 50, 50]], np.float32
    )
    images = np.array([0, 1, 1, 0, 1])
    shared = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5}
    nodes = [
        node("RoiAlign", x, free(boxes, 0), free(images, 0), mode=mode, sampling_ratio=samples, **shared)
        for mode, samples in product(["avg", "max"], [0, 2])
    ]
    rois = np.column_stack([images, boxes]).astype(np.float32)
    nodes.append(node("MaxRoiPool", x, rois, pooled_shape=[2, 3], spatial_scale=0.5))
    check_nodes(mlpack, nodes, opset)


def test_deformable_convolution_and_col2im(mlpack):
    data = Data()
    window = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 1, 2]}
    weights, bias = const(data.normal(4, 3, 3, 2)), const(data.normal(4))
    offsets, mask = data.normal(2, 36, 4, 5, scale=2), data.uniform(0, 1, 2, 18, 4, 5)
    nodes = [
        node(
            "DeformConv",
            data.normal(2, 6, 7, 5),
            weights,
            offsets,
            bias,
            mask,
            group=2,
            offset_group=3,
            **window,
        ),
        node("Col2Im", free(data.normal(2, 12, 20), 0), const([7, 5]), const([3, 2]), **window),
    ]
    check_nodes(mlpack, nodes, 19, oracle=reference)
