"""Functions on pictures give their model the pixels that Pillow does."""

import re

import mlpack_aot
import numpy as np
import pytest
from folders import write_folder
from harness import make_model
from PIL import Image, ImageOps
from scipy.special import softmax

SIZES = [(1, 1), (24, 32), (31, 90), (90, 31), (200, 150), (33, 13), (1500, 9), (7, 640)]
MEAN, STD = np.float32([0.5, 0.4, 0.3]), np.float32([0.2, 0.3, 0.4])
FLAGS = ("--scale", "1/255", "--mean", "0.5,0.4,0.3", "--std", "0.2,0.3,0.4")
FITS = {"stretch": Image.Image.resize, "crop": ImageOps.fit, "pad": ImageOps.pad}


def echo(shape="1,3,24,32"):
    return make_model(f"g (float[{shape}] x) => (y) {{ y = Neg(x) }}")


def noise(height, width):
    return np.random.default_rng(height).integers(0, 256, (height, width, 3), np.uint8)


def normalised(picture):
    return ((np.asarray(picture) / 255 - MEAN) / STD).transpose(2, 0, 1)[None]


def cut_out(pixels, edge, size, resample):
    height, width = (edge * side // min(pixels.shape[:2]) for side in pixels.shape[:2])
    whole = np.asarray(Image.fromarray(pixels).resize((width, height), resample))
    return whole[(height - size[0]) // 2 :, (width - size[1]) // 2 :][: size[0], : size[1]]


@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize("name", ["nearest", "bilinear", "bicubic", "lanczos"])
def test_the_compiled_resize_and_that_of_run(mlpack, fit, name):
    package = mlpack.build(echo(), *FLAGS, "--resize", fit, "--filter", name)
    function = mlpack_aot.load(package).predict_picture
    for height, width in SIZES[: -2 if fit == "pad" else None]:  # Pillow makes no picture 0 pixels wide
        picture = Image.fromarray(noise(height, width))
        expected = normalised(FITS[fit](picture, (32, 24), Image.Resampling[name.upper()]))
        np.testing.assert_allclose(-function(picture), expected, atol=1e-5, err_msg=f"{height}x{width}")
        picture.save(mlpack.folder / "a.png")
        mlpack("run", package, "-i", "a.png", "-o", "y.npy")
        np.testing.assert_allclose(-np.load(mlpack.folder / "y.npy"), expected, atol=1e-5)


def test_the_tensor_function_stays_and_says_what_it_expects(mlpack):
    package = mlpack.build(echo(), *FLAGS, "--shortest-edge", 40)
    module = mlpack_aot.load(package)
    expected = normalised(cut_out(noise(90, 131), 40, (24, 32), Image.BILINEAR))
    np.testing.assert_allclose(
        module.predict_picture(noise(90, 131)), module.predict(np.float32(expected)), atol=1e-5
    )
    for text in module.predict.__doc__, (mlpack.unpack(package) / "include/model.h").read_text():
        assert re.search(r"\[0.5,0.4,0.3\].*\[0.2,0.3,0.4\].*shortest.edge=?40", text.replace(" ", ""))


def test_grey_bgr_and_free_sizes(mlpack):
    pixels = noise(50, 41)
    grey = mlpack_aot.load(mlpack.build(echo("1,8,8,1"), "--scale", 2, name="grey")).predict_picture(pixels)
    np.testing.assert_array_equal(
        -grey[0, :, :, 0],
        2.0 * np.asarray(Image.fromarray(pixels).convert("L").resize((8, 8), Image.BILINEAR)),
    )
    package = mlpack.build(
        echo("n,h,w,3"), "--dim=n=1..4", "--dim=h=1..64", "--dim=w=1..64", "--scale=1", "--channel-order=bgr"
    )
    np.testing.assert_array_equal(-mlpack_aot.load(package).predict_picture(pixels)[0], pixels[..., ::-1])


def test_both_sides_of_the_longest_side(mlpack):
    function = mlpack_aot.load(mlpack.build(echo(), *FLAGS, "--filter", "lanczos")).predict_picture
    for size in (16384, 2), (2, 16384):
        expected = normalised(Image.fromarray(noise(*size)).resize((32, 24), Image.LANCZOS))
        np.testing.assert_allclose(-function(noise(*size)), expected, atol=1e-5)
    with pytest.raises(mlpack_aot.ShapeError, match="16384"):
        function(noise(16385, 2))


def picture_folder(mlpack, **settings):
    model = make_model("g (float[n,c,h,w] pixel_values) => (logits) { logits = Flatten(pixel_values) }")
    config = {"image_mean": MEAN.tolist(), "image_std": STD.tolist(), "resample": 3, **settings}
    return write_folder(mlpack, {"model.onnx": model, "preprocessor_config.json": config})


@pytest.mark.parametrize(
    ("settings", "edge"),
    [
        ({"size": {"shortest_edge": 14}, "crop_pct": 0.875}, 16),
        (
            {"size": {"shortest_edge": 19}, "do_center_crop": True, "crop_size": {"height": 14, "width": 14}},
            19,
        ),
    ],
)
def test_a_folders_settings(mlpack, settings, edge):
    classify = mlpack_aot.load(mlpack.build(picture_folder(mlpack, **settings))).classify
    for size in SIZES:
        expected = softmax(normalised(cut_out(noise(*size), edge, (14, 14), Image.BICUBIC)).ravel())
        np.testing.assert_allclose(classify(noise(*size)), expected, rtol=1e-4)


def test_a_step_that_is_not_supported_is_refused_by_name(mlpack):
    printed = mlpack("build", picture_folder(mlpack, size=14, do_pad=True), status=1).stderr
    assert "preprocessor_config.json: do_pad is true, which is not supported" in printed
