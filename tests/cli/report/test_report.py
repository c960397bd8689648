"""The page of inspect --html, as headless Chromium shows it."""

import itertools
import json
import shutil

import numpy as np
import pytest
from archives import members_of, rebuilt, write_members
from calibrating import INT8, calibrated, residual_network, rows_for
from harness import DIGITS, HOST_TARGET, Mlpack, make_model
from playwright.sync_api import sync_playwright

HOSTILE = [
    "</script><script>window.hacked = 1</script>",
    '"><img src=x onerror="window.hacked = 1">',
    "<!--<script>",
    "{script} ${x} &amp; \\ __proto__",
    "größe 模型",
]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        assert shutil.which("chromium"), "chromium is missing: run scripts/test"
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def report(browser, mlpack):
    """Opens a package's report. The page may fetch nothing else, and may log no error."""
    page = browser.new_page(viewport={"width": 1200, "height": 900})
    path = mlpack.folder / "report.html"
    trouble = []
    page.on("pageerror", trouble.append)
    page.on("console", trouble.append)
    page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))

    def show(package, *arguments):
        assert mlpack("inspect", package, *arguments, "--html", path).stdout == ""
        page.goto(path.as_uri())
        return page

    yield show
    page.close()
    assert trouble == []


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """Two functions on two targets. The tensors of `skip` have 400, 800 and 1,200 bytes."""
    mlpack = Mlpack(tmp_path_factory.mktemp("pair"))
    random = np.random.default_rng(0)
    sizes = {"u": (8, 100), "v": (100, 200), "w": (200, 300), "z": (300, 100)}
    skip = make_model(
        """g (float[1, 8] x) => (float[1, 100] y) {
            a = MatMul(x, u)  b = MatMul(a, v)  c = MatMul(b, w)  d = MatMul(c, z)  y = Add(d, a) }""",
        {name: random.normal(size=size).astype(np.float32) for name, size in sizes.items()},
    )
    targets = ["--target", "native", "--target", "cortex-m4"]
    mlpack("build", DIGITS / "digits.onnx", mlpack.save(skip, "skip"), "--name", "pair", *targets)
    return mlpack.folder / "pair.mlpk"


def column(page, name):
    headings = page.locator(".kernels th").all_text_contents()
    return page.locator(f".kernels td:nth-child({headings.index(name) + 1})")


def sizes_in(locator):
    return locator.locator("[data-bytes]").evaluate_all("all => all.map(one => Number(one.dataset.bytes))")


def boxes(page, selector):
    return page.locator(selector).evaluate_all("all => all.map(one => one.getBoundingClientRect().toJSON())")


def profile_of(mlpack, package, *arguments, name="profile.json"):
    printed = mlpack("run", package, *arguments, "--profile", "--json", "--repeat", 3).stdout
    (mlpack.folder / name).write_text(printed)
    return json.loads(printed)


def test_functions_and_bytes_are_the_manifests(mlpack, report, pair):
    page, manifest = report(pair), mlpack.manifest(pair)
    assert page.locator("h1").inner_text() == "pair"
    assert page.locator("#functions h3 > code").all_inner_texts() == ["digits", "skip"]
    assert page.locator("#functions tr").first.inner_text().split() == ["input", "image", "f32[1,64]"]

    expected = []
    for target in manifest["targets"]:
        most = [max(one[key] for one in target["functions"]) for key in ("workspace_bytes", "stack_bytes")]
        expected += [target["weights"]["size"] + target["code_bytes"], sum(most)]
    bars = [sizes_in(bar) for bar in page.locator(".size").all()]
    assert [total for total, *_ in bars] == [*expected, pair.stat().st_size]
    assert all(total == sum(parts) and len(parts) > 1 for total, *parts in bars)
    assert "dsp kernels" in page.locator(".size").nth(2).inner_text()


def test_the_chart_has_each_buffer_for_as_long_as_it_is_needed(report, pair):
    page = report(pair, "skip")
    page.select_option("[name=Target]", "cortex-m4")
    assert sizes_in(column(page, "arena")) == [400, 400 + 800, 400 + 800 + 1200, 400 + 1200]
    assert sizes_in(column(page, "weights")) == [4 * 800, 4 * 20000, 4 * 60000, 4 * 30000]
    assert column(page, "source nodes").last.locator(".node").all_inner_texts() == ["MatMul:d", "Add:y"]

    small, middle, large = drawn = sorted(boxes(page, ".buffer"), key=lambda box: box["height"])
    assert [box["height"] / small["height"] for box in drawn] == pytest.approx([1, 2, 3], rel=0.03)
    step = small["width"] / 4
    spans = [(round((box["x"] - small["x"]) / step), round(box["width"] / step)) for box in drawn]
    assert spans == [(0, 4), (1, 2), (2, 2)]
    for low, high in itertools.pairwise(sorted(drawn, key=lambda box: -box["y"])):
        assert high["bottom"] <= low["top"] + 1.01

    page.select_option("[name=Function]", "digits")
    assert "relu" in column(page, "source nodes").nth(1).inner_text()


def test_a_step_is_found_from_the_chart_and_from_the_table(report, pair):
    page = report(pair, "skip")
    chart = page.locator("svg")
    chart.click(position={"x": 0.9 * chart.bounding_box()["width"], "y": 100})
    assert page.locator("tr.chosen td").first.inner_text() == "3"
    assert page.locator(".buffer.alive").count() == 2
    page.keyboard.press("ArrowLeft")
    assert page.locator(".buffer.alive").count() == 3
    page.locator(".kernels tbody tr").first.click()
    assert "MatMul:a" in page.locator(".detail").inner_text()


def test_profiles_give_times(mlpack, report, pair):
    assert "time" not in report(pair).locator(".kernels th").all_inner_texts()
    profile = profile_of(mlpack, pair, "skip")
    for step, ms in zip(profile["profile"], [0.25, 1.5, 2, 0.00025], strict=True):
        step["ms"] = ms
    # As PowerShell saves what a command prints.
    (mlpack.folder / "profile.json").write_text(json.dumps(profile, indent=1), "utf-8-sig", newline="\r\n")
    profile_of(mlpack, pair, "skip", "--threads", 2, name="two.json")

    page = report(pair, "--profile", "profile.json", "--profile", "two.json")
    assert column(page, "time").all_inner_texts() == ["250.0 µs", "1.5 ms", "2.0 ms", "250 ns"]
    assert column(page, "share").all_inner_texts() == ["6.7%", "40.0%", "53.3%", "0.0%"]
    page.get_by_role("button", name="time").click()
    assert column(page, "step").all_inner_texts() == ["2", "1", "0", "3"]
    page.select_option("[name=Profile]", index=1)
    assert "2 threads" in page.locator(".figures").inner_text()
    page.select_option("[name=Target]", "cortex-m4")
    assert "time" not in page.locator(".kernels th").all_inner_texts()


def test_a_models_text_stays_text(mlpack, report):
    body = "".join(f"v{i + 1} = Softmax(v{i})\n" for i in range(6))
    model = make_model(f"g (float[4] v0) => (float[4] v6) {{ {body} }}")
    for node, name in zip(model.graph.node, [*HOSTILE, "a\nb\u202ec"], strict=True):
        node.name = name
    model.graph.input[0].name = model.graph.node[0].input[0] = HOSTILE[0]
    model.graph.output[0].name = model.graph.node[-1].output[0] = HOSTILE[1]
    page = report(mlpack.build(model, "--target", "native"))
    page.locator("svg").hover()
    assert list(dict.fromkeys(page.locator(".kernels .node").all_text_contents())) == [
        *HOSTILE,
        "a\\u000ab\\u202ec",
    ]
    assert page.locator("#functions td:nth-child(2)").all_text_contents() == HOSTILE[:2]
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)
    assert page.evaluate("window.hacked") is None


def test_thousands_of_kernels(mlpack, report):
    count = 2000
    body = "".join(f"v{i + 1} = MatMul(v{i}, w)\n" for i in range(count))
    model = make_model(
        f"g (float[1, 4] v0) => (float[1, 4] v{count}) {{ {body} }}", {"w": np.eye(4, dtype=np.float32)}
    )
    page = report(mlpack.build(model, "--target", "native", "--no-vectors"))
    assert page.get_by_role("status").inner_text() == "1 to 50 of 2,000"
    page.get_by_role("button", name="Next").click()
    assert column(page, "step").first.inner_text() == "50"
    page.get_by_label("Filter").fill(":V1234")
    assert column(page, "step").all_inner_texts() == ["1233"]

    chart = page.locator("svg")
    chart.drag_to(chart, source_position={"x": 600, "y": 100}, target_position={"x": 620, "y": 100})
    assert 20 < page.locator(".buffer").count() < 60
    chart.click()
    step = page.locator("tr.chosen td").first.inner_text()
    assert 900 < int(step) < 1100 and f"Step {step} " in page.locator(".detail").inner_text()
    page.get_by_role("button", name="Show all steps").click()
    assert page.locator(".buffer").count() == count - 1

    page.set_viewport_size({"width": 380, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_loops_state_and_free_dimensions(mlpack, report):
    model = make_model("""
        g (float[n, 4] x, float[4] total) => (float[4] next, float[n, 4] rows) {
            next, rows = Scan<
                num_scan_inputs = 1,
                body = b (float[4] s, float[4] r) => (float[4] t, float[4] o) {
                    p = Add(s, r)  t = Softmax(p)  o = Neg(t) }
            >(total, x)
        }""")
    page = report(mlpack.build(model, "--dim", "n=1..9", "--state", "next=total", "--target", "native"))
    rows = [" ".join(text.split()) for text in page.locator("#functions tr").all_inner_texts()]
    assert rows[-2:] == ["state total f32[4] from next", "dimension n 1..9"]
    assert "in a loop" in page.locator(".kernels tr", has_text="Softmax:t").last.inner_text()
    assert "loop" in page.locator("svg text").all_text_contents()
    assert "state" in page.locator(".size").nth(1).inner_text()


PLAN = f"targets/{HOST_TARGET}/digits_plan.json"


def test_a_package_without_a_plan_still_lists_its_kernels(mlpack, report, digits):
    def drop_plan(manifest, files):
        del files[PLAN]
        manifest["files"] = [file for file in manifest["files"] if file["path"] != PLAN]

    page = report(rebuilt(digits, mlpack.folder / "old.mlpk", drop_plan))
    assert "does not record its arena" in page.locator("#timeline").inner_text()
    assert "relu" in column(page, "source nodes").nth(1).inner_text()


def test_refusals_write_nothing(mlpack, digits, pair):
    def refusal(*arguments, status=1):
        message = mlpack("inspect", *arguments, "--html", "report.html", status=status).stderr
        assert not (mlpack.folder / "report.html").exists()
        return message

    profile = profile_of(mlpack, digits)
    assert 'a profile of "predict", which' in refusal(pair, "--profile", "profile.json")
    (mlpack.folder / "other.json").write_text(json.dumps(profile | {"profile": profile["profile"][::-1]}))
    assert "a profile of another build" in refusal(digits, "--profile", "other.json")
    (mlpack.folder / "bench.json").write_text(
        mlpack("run", digits, "--bench", "--json", "--repeat", 1).stdout
    )
    assert "run PACKAGE --profile --json" in refusal(digits, "--profile", "bench.json")
    assert 'did you mean "predict"?' in refusal(digits, "predcit")
    assert "takes a package" in refusal(mlpack.unpack(digits) / f"targets/{HOST_TARGET}/libdigits.a")
    assert "--json" in refusal(digits, "--json", status=2)
    assert "--html" in mlpack("inspect", digits, "--profile", "profile.json", status=2).stderr

    members = dict(members_of(digits))
    plan = json.loads(members[PLAN])
    plan["functions"][0]["buffers"][0]["last"] = 1 << 40
    rebuilt(
        digits, mlpack.folder / "a.mlpk", lambda _, files: files.update({PLAN: json.dumps(plan).encode()})
    )
    assert "does not fit" in refusal("a.mlpk")
    write_members(
        mlpack.folder / "b.mlpk", (members | {PLAN: members[PLAN].replace(b"relu", b"RELU")}).items()
    )
    assert "another digest" in refusal("b.mlpk")

    shutil.copy(digits, mlpack.folder / "copy.mlpk")
    assert "would replace" in mlpack("inspect", "copy.mlpk", "--html", "./copy.mlpk", status=1).stderr
    assert (mlpack.folder / "copy.mlpk").read_bytes() == digits.read_bytes()


def test_a_calibrated_package_charts_each_layers_error_and_precision(mlpack, report, digits):
    model = residual_network()
    package = calibrated(mlpack, model, rows_for(model, 40), *INT8, "--max-error", "1%")
    layers = mlpack.manifest(package)["calibration"]["layers"]
    page = report(package)
    precisions = page.locator(".layers td:nth-child(2)").all_text_contents()
    assert ["widened" in text for text in precisions] == [layer.get("widened", False) for layer in layers]
    assert all(text.startswith(layer["weights"]) for text, layer in zip(precisions, layers, strict=True))
    widths = np.array([bar.bounding_box()["width"] for bar in page.locator(".layers .bar i").all()])
    errors = np.array([layer["error"] for layer in layers])
    np.testing.assert_allclose(widths / widths.max(), errors / errors.max(), atol=0.01)
    assert report(digits).locator("#calibration").is_hidden()
