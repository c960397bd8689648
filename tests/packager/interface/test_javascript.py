"""The module of --bindings js, in Node and, through the example's page, in Chromium."""

import functools
import http.server
import shutil
import threading

import numpy as np
import pytest
from harness import DIGITS, execute, make_model, onnx_runtime
from javascript import FLAGS, node
from pages import Page
from playwright.sync_api import sync_playwright


def test_the_digit_example_agrees_and_is_small(mlpack):
    package = mlpack.build(DIGITS / "digits.onnx", *FLAGS)
    image = np.load(DIGITS / "sample.npy")
    body = f"""const image = Float32Array.from({image.ravel().tolist()});
        const first = model.predict(image);
        model.predict(new Float32Array(64));
        show(first); show(model.call("predict", {{ image: [[...image]] }}));
        fails(() => model.predcit); fails(() => model.predict({{ imgae: image }}));
        show(model.toJSON ?? "absent");
        fails(() => model.predict(image.subarray(1)));
        fails(() => model.predict(Float64Array.from(image)));"""
    first, second, function, name, absent, short, double = node(mlpack, package, body)
    assert first == second and (first["shape"], first["array"]) == ([1, 10], "Float32Array")
    expected = onnx_runtime(DIGITS / "digits.onnx", {"image": image})["scores"]
    np.testing.assert_allclose(first["data"], expected[0], atol=1e-6)
    assert 'did you mean "predict"?' in function and 'did you mean "image"?' in name and absent == "absent"
    assert "f32[1,64], but is given 63 elements" in short and "Float64Array" in double

    sizes = [path.stat().st_size for path in (mlpack.unpack(package) / "js").glob("digits.[mw]*")]
    assert len(sizes) == 2 and sum(sizes) - mlpack.manifest(package)["targets"][0]["weights"]["size"] < 30_000


def test_free_sizes_state_and_sizes_from_data(mlpack):
    model = make_model(
        """g (int64[n] ids, float[n,m] x, float[1] h) => (found, y, next) {
      found = NonZero(ids)  y = Add(x, h)  next = Add(h, one) }""",
        {"one": np.float32([1])},
    )
    package = mlpack.build(model, *FLAGS, "--dim", "n=1..4", "--dim", "m=1..90000", "--state", "next=h")
    body = """show(model.predict([5, 0, 2n ** 62n], Float32Array.of(1, 2, 3, 4, 5, 6)));
        show(model.predict([0], { data: [7, 8], shape: [1, 2] }).y);
        show((await load()).predict([0], [[7]]).y);
        model.reset();
        show(model.predict([1, 1, 1, 1], new Float32Array(360000).fill(3)).y.at(-1));
        for (const ids of [[1, 2, 3, 4, 5], [0.5], [2n ** 63n]]) fails(() => model.predict(ids, [1]));
        fails(() => model.predict([1, 2], [[1], [2, 3]]));"""
    first, second, fresh, last, *errors = node(mlpack, package, body)
    assert first["found"] == {"data": [0, 2], "shape": [1, 2], "array": "BigInt64Array"}
    assert (first["y"]["shape"], second["data"], fresh["data"], last) == ([3, 2], [8, 9], [7], 3)
    for error, words in zip(errors, ["n=1..4", "0.5", str(2**63), "uneven"], strict=True):
        assert words in error


def test_strings_seeds_and_failed_calls(mlpack):
    greet = make_model("g (string[n] name) => (y) { y = StringConcat(name, name) }", opset=20)
    draw = make_model(
        "g (int64 count) => (y) { r = Range(zero, count, one)  y = RandomUniformLike<dtype = 1>(r) }",
        {"zero": np.int64(0), "one": np.int64(1)},
    )
    mlpack(
        "build",
        mlpack.save(greet, "then"),
        mlpack.save(draw, "draw"),
        "--name",
        "two",
        "--dim",
        "n=1..3",
        "--bound",
        9,
        *FLAGS,
        "--target",
        "native",
    )
    body = """show(model.call("then", ["Zoë", ""]));
        show((await load({ seed: 5 })).draw(3)); fails(() => model.draw(12));"""
    doubled, drawn, error = node(mlpack, mlpack.folder / "two.mlpk", body)
    assert doubled == ["ZoëZoë", ""] and "12 and 9" in error
    assert drawn["data"] == mlpack.run("two.mlpk", {"count": np.int64(3)}, "draw", "--seed", 5)["y"].tolist()


def test_a_linked_package_has_one_module(mlpack):
    packages = [
        mlpack.build(make_model(f"g (float[2] x) => (y) {{ y = {op}(x) }}"), *FLAGS, name=op)
        for op in ("Neg", "Abs")
    ]
    mlpack("link", *packages, "--name", "both", "-o", "both.mlpk")
    results = node(
        mlpack, mlpack.folder / "both.mlpk", "for (const f of model.functions) show(model[f.name]([-1, 2]));"
    )
    assert sorted(result["data"] for result in results) == [[1, -2], [1, 2]]


def test_the_flag_needs_its_target(mlpack):
    assert "--target wasm32" in mlpack("build", DIGITS / "digits.onnx", "--bindings", "js", status=2).stderr


def test_typescript_checks_the_calls(mlpack):
    folder = mlpack.unpack(mlpack.build(DIGITS / "digits.onnx", *FLAGS))
    (folder / "app.mts").write_text("""import { load } from "./js/digits.mjs";
        const model = await load();
        const n: number = model.predict(new Float32Array(64))[7] + model.predict({ image: [[1]] }).shape[0];
        model.predict(new BigInt64Array(64));
        model.predcit([1]);\n""")
    flags = ["--strict", "--noEmit", "--target", "es2022", "--module", "node16"]
    said = execute("tsc", *flags, "app.mts", cwd=folder, status=2).stdout.splitlines()
    assert [line.split(",")[0] for line in said if not line.startswith(" ")] == ["app.mts(4", "app.mts(5"]


STROKES = {
    7: [(70, 50), (190, 50), (150, 130), (115, 215)],
    0: [(128 + 55 * np.sin(turn), 128 - 88 * np.cos(turn)) for turn in np.linspace(0, 2 * np.pi, 20)],
    2: [(80, 70), (120, 42), (165, 65), (155, 120), (85, 205), (185, 210)],
}


@pytest.fixture
def example(tmp_path):
    """The address of the example's page, which is built as the manual says."""
    with Page("docs/javascript.md", tmp_path, skip=["python3 -m http.server"]) as page:
        assert "7" in page.run().split()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_the_page_recognises_drawn_digits(example):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        trouble = []
        page.on("pageerror", trouble.append)
        page.on("console", trouble.append)
        page.goto(example)
        page.get_by_text("Ready").wait_for()
        box = page.locator("canvas").bounding_box()
        for digit, points in STROKES.items():
            page.get_by_text("Clear").click()
            page.mouse.move(box["x"] + points[0][0], box["y"] + points[0][1])
            page.mouse.down()
            for x, y in points[1:]:
                page.mouse.move(box["x"] + x, box["y"] + y)
            page.mouse.up()
            assert page.locator("output").inner_text() == f"It is a {digit}"
        assert trouble == []
