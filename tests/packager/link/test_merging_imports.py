"""mlpack link: imports among the members, and those that stay open."""

import json

import numpy as np
import pytest
from c_programs import linking, random, run_c
from composing import EXAMPLE, example_stages
from devices import run_on
from harness import HOST_TARGET, Mlpack, assert_agree, execute, make_model
from pages import Page

SIGNATURE = "(x: f32[4]) -> (y: f32[4])"
X = np.array([1, 2, -3, 0.5], "f")


def make(mlpack, name, functions, imports=(), **keys):
    """A package from its functions, each a ModelProto, a list of calls from x to y, or its entry as it is."""

    def entry(function, given):
        if isinstance(given, dict):
            return given
        if not isinstance(given, list):
            return {"model": mlpack.save(given, f"{name}-{function}").name}
        stages = [{"call": call, "name": f"s{i}"} for i, call in enumerate(given)]
        for i, stage in enumerate(stages[1:]):
            stage["inputs"] = {"x": f"s{i}.y"}
        return {"pipeline": stages}

    imports = imports if isinstance(imports, dict) else {one: {"signature": SIGNATURE} for one in imports}
    spec = {"name": name, "functions": {f: entry(f, given) for f, given in functions.items()}}
    (mlpack.folder / f"{name}.yaml").write_text(
        json.dumps(spec | {"imports": imports, "scalar": True} | keys)
    )
    mlpack("build", f"{name}.yaml")
    return mlpack.folder / f"{name}.mlpk"


def affine(scale, shift, size=4):
    text = f"affine (float[{size}] x) => (float[{size}] y) {{ scaled = Mul(x, a) y = Add(scaled, b) }}"
    return make_model(text, {"a": np.float32(scale), "b": np.float32(shift)})


def result(mlpack, package, function, *flags, x=X):
    return mlpack.run(package, {"x": x}, function, *flags)["y"].tolist()


def refusal(mlpack, *arguments):
    return mlpack("link", *arguments, "-o", "out.mlpk", status=1).stderr


# ---- The example, split over three packages ----


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    mlpack = Mlpack(tmp_path_factory.mktemp("reader"))
    for name in ("camera", "backbone", "heads"):
        mlpack("build", EXAMPLE / f"split/{name}.yaml", "--target", HOST_TARGET, "--target", "cortex-m4")
    mlpack("link", "camera.mlpk", "backbone.mlpk", "heads.mlpk", "-o", "reader.mlpk")
    return mlpack.folder / "reader.mlpk"


@pytest.mark.parametrize("head", ["digit", "parity"])
def test_the_split_example_runs_on_the_host_and_as_firmware(mlpack, reader, head):
    pixels = [np.load(EXAMPLE / "sample.npy"), np.random.default_rng(1).integers(0, 256, (1, 64), np.uint8)]
    manifest = mlpack.manifest(reader)
    assert manifest["imports"] == []
    firmware = run_on(mlpack, reader, "cortex-m4", [{"pixels": one} for one in pixels], f"heads.{head}")
    for one, on_device in zip(pixels, firmware.outputs, strict=True):
        assert_agree(mlpack.run(reader, {"pixels": one}, head), example_stages(one)[head])
        assert_agree(on_device, example_stages(one)[head])
    [needs] = [one for one in manifest["targets"][1]["functions"] if one["name"] == f"heads.{head}"]
    assert 0 < firmware.stack_bytes <= needs["stack_bytes"]


def test_imports_are_bound_by_whichever_link_has_the_package(mlpack, reader):
    camera, backbone, heads = (reader.parent / f"{name}.mlpk" for name in ("camera", "backbone", "heads"))
    note = mlpack("link", backbone, heads, "-o", "part.mlpk").stderr
    assert "stay imports of part" in note
    assert "camera.standardise(pixels: u8[1,64]) -> (image: f32[1,64])" in note
    functions = mlpack.manifest("part.mlpk")["functions"]
    assert [function["imports"] for function in functions] == [[], [0], [0]]

    inputs = {"pixels": np.load(EXAMPLE / "sample.npy")}
    failure = mlpack("run", "part.mlpk", "digit", "-i", EXAMPLE / "sample.npy", status=1).stderr
    assert "camera.standardise" in failure
    lazily = mlpack.run("part.mlpk", inputs, "digit", "-L", reader.parent)
    assert_agree(lazily, example_stages(inputs["pixels"])["digit"])

    mlpack("link", camera, "part.mlpk", "-o", "reader.mlpk")
    assert (mlpack.folder / "reader.mlpk").read_bytes() == reader.read_bytes()
    mlpack("verify", "reader.mlpk")


def test_the_page(tmp_path):
    with Page("docs/linking.md", tmp_path, replace={"x86-64": HOST_TARGET}) as page:
        page.run("", "Ahead of time")


def test_verify_says_that_it_skips_the_vectors_of_unbound_imports(mlpack):
    np.savez(mlpack.folder / "call.npz", x=X, y=2 * X + 1)
    outer = {"pipeline": [{"call": "lib.f"}], "test_vectors": ["call.npz"]}
    app = make(mlpack, "app", {"outer": outer, "alone": affine(3, 0)}, ["lib.f"])
    report = mlpack("verify", app).stdout
    assert "1 vector passed" in report
    assert "1 vector for functions with imports can run only after `mlpack link`" in report

    mlpack("link", app, make(mlpack, "lib", {"f": affine(2, 1)}, vectors=False), "-o", "right.mlpk")
    report = mlpack("verify", "right.mlpk").stdout
    assert "2 vectors passed" in report and "only after" not in report
    mlpack("link", app, make(mlpack, "lib", {"f": affine(2, 2)}, vectors=False), "-o", "wrong.mlpk")
    assert '"app.outer"' in mlpack("verify", "wrong.mlpk", status=1).stderr


# ---- Shapes of the graph of imports ----


def test_packages_may_import_from_each_other(mlpack):
    a = make(mlpack, "a", {"twice": affine(2, 0), "top": ["b.middle", "twice"]}, ["b.middle"])
    b = make(mlpack, "b", {"more": affine(1, 1), "middle": ["more", "a.twice"]}, ["a.twice"])
    mlpack("link", a, b, "-o", "ab.mlpk")
    assert result(mlpack, "ab.mlpk", "top") == ((X + 1) * 4).tolist()
    assert result(mlpack, "ab.mlpk", "middle") == ((X + 1) * 2).tolist()


def test_recursion_is_refused_with_its_cycle(mlpack):
    packages = [make(mlpack, name, {"f": [f"{to}.f"]}, [f"{to}.f"]) for name, to in ("ab", "bc", "ca")]
    assert "a.f -> b.f -> c.f -> a.f" in refusal(mlpack, *packages)
    mlpack("link", *packages[:2], "-o", "ab.mlpk")
    assert "a.f -> b.f -> c.f -> a.f" in refusal(mlpack, "ab.mlpk", packages[2])


def test_an_import_that_its_package_does_not_satisfy_is_refused(mlpack):
    hidden = {"model": mlpack.save(affine(1, 0)).name, "internal": True}
    make(mlpack, "lib", {"wide": affine(2, 0, 5), "hidden": hidden, "shown": ["hidden"]})
    messages = {}
    for function in ("wide", "shonw", "hidden"):
        make(mlpack, "app", {"f": [f"lib.{function}"]}, [f"lib.{function}"])
        messages[function] = refusal(mlpack, "app.mlpk", "lib.mlpk")
    assert messages["wide"].startswith(
        'error: app.mlpk imports "lib.wide" with another signature than it has in lib.mlpk: '
        'its input "x" is f32[5], not f32[4]\n'
    )
    assert 'imports "lib.shonw", but lib.mlpk has no function' in messages["shonw"]
    assert 'did you mean "shown"' in messages["shonw"]
    assert "internal" in messages["hidden"]
    assert "would be called lib too" in refusal(mlpack, "app.mlpk", "--name", "lib")


def test_a_callee_may_name_its_dimensions_otherwise_and_allow_more(mlpack):
    make(mlpack, "lib", {"f": affine(3, 1, "rows")}, dims={"rows": "1..8"})

    def app(extent):
        imported = {"signature": "(x: f32[n]) -> (y: f32[n])", "dims": {"n": extent}}
        return make(mlpack, "app", {"g": ["lib.f", "lib.f"]}, {"lib.f": imported})

    mlpack("link", app("2..6"), "lib.mlpk", "-o", "both.mlpk")
    assert result(mlpack, "both.mlpk", "g", x=X[:3]) == (X[:3] * 9 + 4).tolist()
    assert "1..8, which does not cover 2..9" in refusal(mlpack, app("2..9"), "lib.mlpk")


def test_a_linked_package_can_be_imported_from(mlpack):
    members = [
        make(mlpack, "a", {"f": affine(2, 0)}),
        make(mlpack, "b", {"f": affine(3, 0), "g": affine(1, 1)}),
    ]
    (mlpack.folder / "libraries").mkdir()
    mlpack("link", *members, "-o", "libraries/ab.mlpk")
    make(mlpack, "app", {"h": ["ab.g", "b.f"]}, ["ab.g", "b.f"])
    mlpack("link", "app.mlpk", "libraries/ab.mlpk", "-o", "all.mlpk")
    # The name "g" is no longer unique, and the import still means b's.
    mlpack("link", "all.mlpk", make(mlpack, "c", {"g": affine(0, 0)}), "-o", "more.mlpk")
    assert result(mlpack, "more.mlpk", "h") == ((X + 1) * 3).tolist()
    make(mlpack, "app", {"h": ["ab.f"]}, ["ab.f"])
    assert "name one of: a.f, b.f" in refusal(mlpack, "app.mlpk", "libraries/ab.mlpk")


def test_two_packages_that_define_helper_each_get_their_own(mlpack):
    for name, factor in {"a": 2, "b": 3}.items():
        folder = mlpack.folder / name
        folder.mkdir()
        (folder / "helper.h").write_text(f"#define SHIFT {factor}0\nfloat helper(float value);\n")
        (folder / "helper.c").write_text(
            f'#include "helper.h"\nconst float table[] = {{{factor}}};\n'
            "float helper(float value) { return table[0] * value; }\n"
        )
        (folder / "main.c").write_text(
            '#include "helper.h"\nint f(const float* x, float* y) {\n'
            "  for (int i = 0; i < 4; ++i) y[i] = helper(x[i]) + SHIFT;\n  return 0;\n}\n"
        )
        sources = [f"{name}/main.c", f"{name}/helper.c"]
        make(mlpack, name, {"f": {"c": {"sources": sources}, "signature": SIGNATURE}})
    mlpack("link", "a.mlpk", "b.mlpk", "-o", "ab.mlpk")
    assert result(mlpack, "ab.mlpk", "a.f") == (2 * X + 20).tolist()
    assert result(mlpack, "ab.mlpk", "b.f") == (3 * X + 30).tolist()

    folder = mlpack.unpack(mlpack.folder / "ab.mlpk")
    out = mlpack.folder / "rebuilt"
    execute("make", "-C", folder / f"targets/{HOST_TARGET}/src", f"OUT={out}", "CC=gcc")
    source = f"""{WITH_INSTANCE}
      CHECK(ab_a_f(&ab, x, y) == MLPK_OK && y[1] == 24);
      CHECK(ab_b_f(&ab, x, y) == MLPK_OK && y[1] == 36);
    }}"""
    for arguments in (linking(folder), [f"-I{folder}/include", out / "libab.a"]):
        run_c(mlpack.folder, source, *arguments, arrays={"x": X})


# ---- Instances and their memory ----

WITH_INSTANCE = """
#include "ab.h"
int main(void) {
  static uint8_t workspace[AB_WORKSPACE_BYTES] __attribute__((aligned(AB_WORKSPACE_ALIGNMENT)));
  float y[4];
  ab_instance ab;
  CHECK(ab_init(&ab, workspace, sizeof workspace, NULL) == MLPK_OK);
"""


def running_total(mlpack):
    text = (
        "total (float[4] x, float[4] old) => (float[4] y, float[4] new) { y = Add(old, x) new = Identity(y) }"
    )
    return {"model": mlpack.save(make_model(text), "total").name, "states": {"new": "old"}}


def test_each_path_of_imports_has_its_own_state(mlpack):
    packages = [
        make(mlpack, "sum", {"inner": running_total(mlpack) | {"internal": True}, "add": ["inner"]}),
        make(mlpack, "a", {"f": ["sum.add"]}, ["sum.add"]),
        make(mlpack, "b", {"f": ["a.f"]}, ["a.f"]),
    ]
    mlpack("link", *packages, "-o", "ab.mlpk")
    source = f"""{WITH_INSTANCE}
      for (int round = 0; round < 2; ++round) {{
        for (int calls = 1; calls <= 3; ++calls) {{
          CHECK(ab_sum_add(&ab, x, y) == MLPK_OK && y[1] == 2 * calls);
          CHECK(ab_a_f(&ab, x, y) == MLPK_OK && y[1] == 2 * calls);
          CHECK(ab_b_f(&ab, x, y) == MLPK_OK && y[1] == 2 * calls);
        }}
        ab_reset(&ab);
      }}
    }}"""
    run_c(mlpack.folder, source, *linking(mlpack.unpack(mlpack.folder / "ab.mlpk")), arrays={"x": X})


def test_a_callee_does_not_write_over_its_callers_tensors(mlpack):
    """Each level keeps a tensor in its arena while the next one fills its own."""
    size = 256
    signature = f"(x: f32[{size}]) -> (y: f32[{size}])"
    types = f"(float[{size}] x, float[{size}] kept) => (float[{size}] y)"
    add = mlpack.save(make_model(f"add {types} {{ y = Add(x, kept) }}"), "add").name
    packages = [make(mlpack, "c", {"f": affine(2, 1, size)})]
    for name, callee in ("bc", "ab"):
        stages = [
            {"call": "first"},
            {"call": f"{callee}.f", "inputs": {"x": "first.y"}},
            {"call": "add", "inputs": {"x": "f.y", "kept": "first.y"}},
        ]
        functions = {"first": affine(3, 0, size), "add": {"model": add}, "f": {"pipeline": stages}}
        packages.append(make(mlpack, name, functions, {f"{callee}.f": {"signature": signature}}))
    mlpack("link", *packages, "-o", "abc.mlpk")
    x = random(1, size)
    assert_agree(mlpack.run("abc.mlpk", {"x": x}, "a.f"), {"y": (18 * x + 1) + 9 * x + 3 * x})
    sizes = [max(f["workspace_bytes"] for f in mlpack.manifest(one)["functions"]) for one in packages]
    assert mlpack.manifest("abc.mlpk")["functions"][0]["workspace_bytes"] == sum(sizes)


def test_c_binds_an_open_import_and_cannot_lead_it_back(mlpack):
    a = make(mlpack, "a", {"f": ["far.f"]}, ["far.f"])
    mlpack("link", a, make(mlpack, "b", {"f": ["a.f"], "own": affine(5, 0)}, ["a.f"]), "-o", "ab.mlpk")
    assert [one["package"] for one in mlpack.manifest("ab.mlpk")["imports"]] == ["far", "far"]
    far = mlpack.unpack(make(mlpack, "far", {"f": affine(7, 0), "wide": affine(1, 0, 5)}))
    source = f"""#include "far.h"
      {WITH_INSTANCE}
      static uint8_t own[FAR_WORKSPACE_BYTES] __attribute__((aligned(FAR_WORKSPACE_ALIGNMENT)));
      far_instance callee;
      CHECK(far_init(&callee, own, sizeof own, NULL) == MLPK_OK);
      const mlpk_module* module = ab_query(MLPK_ABI_VERSION);
      const mlpk_function* function = mlpk_find_function(module, "b.f");
      CHECK(module->import_count == 2 && function->import_count == 1);
      const uint32_t index = function->imports[0];
      CHECK(index == AB_IMPORT_FAR_F_2);
      CHECK(!strcmp(module->imports[index].function->name, "f"));
      CHECK(ab_b_f(&ab, x, y) == MLPK_ERROR_IMPORT);

      mlpk_slot slot = {{mlpk_find_function(far_query(MLPK_ABI_VERSION), "wide"), &callee, NULL}};
      CHECK(ab_bind(&ab, index, &slot) == MLPK_ERROR_IMPORT);
      slot.function = mlpk_find_function(far_query(MLPK_ABI_VERSION), "f");
      CHECK(ab_bind(&ab, 2, &slot) == MLPK_ERROR_ARGUMENT);
      CHECK(module->bind(&ab, index, &slot) == MLPK_OK);
      CHECK(ab_b_f(&ab, x, y) == MLPK_OK && y[1] == 14);
      CHECK(ab_a_f(&ab, x, y) == MLPK_ERROR_IMPORT);

      const mlpk_slot back = {{mlpk_find_function(module, "own"), &ab, module->reset}};
      CHECK(ab_bind(&ab, 1 - index, &back) == MLPK_OK);
      CHECK(ab_a_f(&ab, x, y) == MLPK_ERROR_IMPORT);
      ab_reset(&ab);
      CHECK(ab_b_own(&ab, x, y) == MLPK_OK && y[1] == 10);
    }}"""
    run_c(mlpack.folder, source, *linking(mlpack.unpack(mlpack.folder / "ab.mlpk"), far), arrays={"x": X})


@pytest.mark.full
def test_the_number_of_instances_is_limited(mlpack):
    """Each level imports the next twice, so n levels have 2^(n+1) - n - 2 instances."""
    packages = [make(mlpack, "p0", {"f": affine(1, 1), "g": affine(1, 1)})]
    for level in range(1, 9):
        calls = [f"p{level - 1}.f", f"p{level - 1}.g"]
        packages.append(make(mlpack, f"p{level}", {"f": calls, "g": calls}, calls))
    others = [make(mlpack, f"q{i}", {"f": affine(1, 0)}) for i in range(12)]
    mlpack("link", *packages, *others[:11], "-o", "most.mlpk")
    assert result(mlpack, "most.mlpk", "p8.f") == (X + 256).tolist()
    assert "more than 1024 instances" in refusal(mlpack, *packages, *others)
