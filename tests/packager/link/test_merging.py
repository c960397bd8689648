"""mlpack link: packages without imports. Those with imports are in test_merging_imports.py."""

import hashlib
import io
import json
import re
import tarfile

import numpy as np
import pytest
from c_programs import WARNINGS, dense_model, library, linking, random, run_c, run_with_loader
from devices import FIRMWARE, run_on
from harness import HOST_TARGET, Mlpack, assert_agree, execute, make_model, onnx_runtime

X = {"x": random(7, 2, 8)}
# Of one shape, so that their objects, kernels and files are alike in all but their prefix and weights.
MODELS = {"a": dense_model(1), "b": dense_model(2), "c": dense_model(3)}
EXPECTED = {name: onnx_runtime(model, X) for name, model in MODELS.items()}
ARRAYS = {"x": X["x"]} | {f"{name}_y": EXPECTED[name]["y"] for name in "ab"}
TOTAL = make_model(
    "total (float[4] x, float[4] before) => (float[4] y, float[4] after) {"
    " after = Add(before, x) y = Neg(after) }"
)


def for_targets(*names):
    return [word for name in names for word in ("--target", name)]


def deep_model(seed, rows=64, width=96):
    """Two layers, so that it needs an arena."""
    text = f"""deep (float[{rows},{width}] x) => (float[{rows},{width}] y) {{
        first = MatMul(x, v)
        hidden = Relu(first)
        y = MatMul(hidden, w)
    }}"""
    return make_model(text, {"v": random(seed, width, width), "w": random(seed + 1, width, width)})


def workspace(manifest, target=0):
    return max(function["workspace_bytes"] for function in manifest["targets"][target]["functions"])


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A folder with a.mlpk, b.mlpk, c.mlpk and ab.mlpk, for the host and a Cortex-M4."""
    mlpack = Mlpack(tmp_path_factory.mktemp("built"))
    for name, model in MODELS.items():
        mlpack.build(model, *for_targets(HOST_TARGET, "cortex-m4"), name=name)
    mlpack("link", "a.mlpk", "b.mlpk", "-o", "ab.mlpk")
    return mlpack.folder


def test_each_function_is_its_own_model(mlpack, built):
    manifest = mlpack.manifest(built / "ab.mlpk")
    assert [(f["name"], f["symbol"]) for f in manifest["functions"]] == [
        ("a.predict", "ab_a_predict"),
        ("b.predict", "ab_b_predict"),
    ]
    for name in "ab":
        assert_agree(mlpack.run(built / "ab.mlpk", X, f"{name}.predict"), EXPECTED[name])
    assert "2 vectors passed" in mlpack("verify", built / "ab.mlpk").stdout
    assert "b.predict(x: f32[2,8])" in mlpack("inspect", built / "ab.mlpk").stdout


def test_the_weights_stand_once_on_a_page_boundary(mlpack, built):
    data = (built / "ab.mlpk").read_bytes()
    manifest = mlpack.manifest(built / "ab.mlpk")
    whole = manifest["targets"][0]["weights"]
    assert whole["offset"] % 4096 == 0
    for member in manifest["members"]:
        own = mlpack.manifest(built / f"{member['name']}.mlpk")["targets"][0]["weights"]
        part = member["targets"][0]["weights"]
        weights = data[whole["offset"] + part["offset"] :][: part["size"]]
        assert hashlib.sha256(weights).hexdigest() == own["sha256"]
        assert data.count(weights) == 1


def test_linking_in_steps_gives_the_bytes_of_linking_at_once(mlpack, built):
    mlpack("link", built / "ab.mlpk", built / "c.mlpk", "-o", "steps.mlpk", "--name", "abc")
    mlpack("link", *(built / f"{name}.mlpk" for name in "abc"), "--name", "abc")
    assert (mlpack.folder / "steps.mlpk").read_bytes() == (mlpack.folder / "abc.mlpk").read_bytes()
    for name in "abc":
        assert_agree(mlpack.run("steps.mlpk", X, f"{name}.predict"), EXPECTED[name])


PROGRAM = r"""
#include "ab.h"
static uint8_t workspace[AB_WORKSPACE_BYTES] __attribute__((aligned(AB_WORKSPACE_ALIGNMENT)));
static uint8_t own[B_WORKSPACE_BYTES] __attribute__((aligned(B_WORKSPACE_ALIGNMENT)));
int main(void) {
  float y[A_PREDICT_OUT_Y_COUNT];
  ab_instance both;
  CHECK(ab_init(&both, workspace, sizeof workspace - 1, NULL) == MLPK_ERROR_WORKSPACE);
  CHECK(ab_a_predict(&both, x, y) == MLPK_ERROR_INSTANCE);
  CHECK(ab_init(&both, workspace, sizeof workspace, NULL) == MLPK_OK);
  CHECK(ab_a_predict(&both, x, y) == MLPK_OK && AGREES(y, a_y));
  CHECK(ab_b_predict(&both, x, y) == MLPK_OK && AGREES(y, b_y) && !AGREES(y, a_y));

  b_instance alone;
  memset(y, 0, sizeof y);
  CHECK(b_init(&alone, own, sizeof own, NULL) == MLPK_OK);
  CHECK(b_predict(&alone, x, y) == MLPK_OK && AGREES(y, b_y));

  const mlpk_module* module = ab_query(MLPK_ABI_VERSION);
  CHECK(module->workspace_bytes == AB_WORKSPACE_BYTES && module->instance_bytes == sizeof both);
  TENSOR(input, x, F32, 2, 8);
  TENSOR(output, y, F32, 2, 5);
  CHECK(mlpk_find_function(module, "a.predict")->call(&both, &input, 1, &output, 1) == MLPK_OK);
  CHECK(AGREES(y, a_y) && !mlpk_find_function(module, "predict"));
  size_t found[4];
  const size_t count = mlpk_find_candidates(module, "predict", found, COUNT(found));
  for (size_t i = 0; i < count; ++i) puts(module->functions[found[i]]->name);
  return 0;
}
"""


@pytest.mark.parametrize("compiler", ["gcc", "clang++-19"])
def test_a_static_program_has_both_typed_apis_and_the_registry(mlpack, built, compiler):
    folder = mlpack.unpack(built / "ab.mlpk")
    printed = run_c(mlpack.folder, PROGRAM, *linking(folder), arrays=ARRAYS, compiler=compiler)
    assert printed == "a.predict\nb.predict\n"
    for path in (mlpack.folder / "app", library(folder)):
        assert [package["name"] for package in mlpack.manifest(path)["packages"]] == ["ab"]
    names = execute("ar", "t", library(folder)).stdout.split()
    assert len(names) == len(set(names))


def test_make_cmake_and_pkg_config_work_on_the_unpacked_folder(mlpack, built):
    folder = mlpack.unpack(built / "ab.mlpk")
    out = mlpack.folder / "rebuilt"
    make = ["make", "-C", folder / f"targets/{HOST_TARGET}/src", f"OUT={out}", "CC=gcc"]
    execute(*make, "CFLAGS=-O0 -Wall -Wextra -Werror", "CPPFLAGS=-DQUOTED='a b'")
    run_c(mlpack.folder, PROGRAM, f"-I{folder}/include", out / "libab.a", arrays=ARRAYS)
    execute(*make, "--question")
    execute(*make, "clean")
    assert [path for path in out.rglob("*") if path.is_file()] == []

    flags = execute("pkg-config", "--cflags", "--libs", folder / "pkgconfig/ab.pc").stdout.split()
    run_c(mlpack.folder, PROGRAM, *flags, arrays=ARRAYS)
    (mlpack.folder / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(app C)\nfind_package(ab REQUIRED)\n"
        "add_executable(app app.c)\ntarget_link_libraries(app PRIVATE ab::ab)\n"
    )
    execute("cmake", "-S.", "-Bmade", "-GNinja", f"-DCMAKE_PREFIX_PATH={folder}", cwd=mlpack.folder)
    execute("ninja", "-C", mlpack.folder / "made")
    execute(mlpack.folder / "made/app")


def test_a_shared_library_opens_as_the_whole_or_as_a_member(mlpack, built):
    mlpack("extract", built / "ab.mlpk", "-C", "out", "--shared")
    assert_agree(mlpack.run("out/libab.so", X, "b.predict"), EXPECTED["b"])
    source = f"""
    int main(void) {{
      mlpk_open_options options = {{.name = "b"}};
      mlpk_package* package;
      const mlpk_function* function;
      CHECK(mlpk_open("out/libab.so", &options, &package) == MLPK_OK);
      CHECK(mlpk_package_find_function(package, "predict", &function) == MLPK_OK);
      mlpk_close(package);
      CHECK(mlpk_open("{built}/ab.mlpk", NULL, &package) == MLPK_OK);
      CHECK(mlpk_package_find_function(package, "predict", &function) == MLPK_ERROR_NAME);
      puts(mlpk_last_error());
      mlpk_close(package);
    }}"""
    assert "name one of: a.predict, b.predict" in run_with_loader(mlpack.folder, source)
    code = f"out/targets/{HOST_TARGET}/code.so"
    assert "has no weights" in mlpack("run", code, "a.predict", "--bench", status=1).stderr


def test_an_unqualified_name_works_where_it_is_unique(mlpack, built):
    paths = [mlpack.save(MODELS["c"], "embed"), mlpack.save(MODELS["b"], "predict")]
    mlpack("build", *paths, "--name", "d", "--no-vectors")
    mlpack("link", built / "a.mlpk", "d.mlpk", "--target", HOST_TARGET, "--name", "model")
    folder = mlpack.unpack(mlpack.folder / "model.mlpk")
    sources = [FIRMWARE / "stdio_agent.c", folder / "extras/mlpk_agent.c", f"-I{folder}/extras"]
    execute("gcc", *WARNINGS, *sources, *linking(folder), "-o", mlpack.folder / "agent")

    candidates = 'has several functions "predict"\n  name one of: a.predict, d.predict\n'
    for where in ([], ["--remote", "exec:./agent 4096"]):
        assert_agree(mlpack.run("model.mlpk", X, "embed", *where), EXPECTED["c"])
        assert_agree(mlpack.run("model.mlpk", X, "a.predict", *where), EXPECTED["a"])
        assert mlpack("run", "model.mlpk", "predict", *where, status=1).stderr.endswith(candidates)
        assert 'did you mean "d.embed"' in mlpack("run", "model.mlpk", "embde", *where, status=1).stderr
    assert "1 vector passed" in mlpack("verify", "model.mlpk", "--remote", "exec:./agent 4096").stdout
    for path in ("model.mlpk", library(folder)):
        assert json.loads(mlpack("inspect", path, "embed", "--json").stdout)["name"] == "d.embed"
        assert mlpack("inspect", path, "predict", status=1).stderr.endswith(candidates)


def test_members_without_state_share_the_workspace_and_the_others_do_not(mlpack):
    flags = ["--variant", "sse2" if HOST_TARGET == "x86-64" else "neon", "--no-vectors"]
    models = {"big": deep_model(1), "small": deep_model(3, 16)}
    for name, model in models.items():
        mlpack.build(model, *flags, name=name)
    for name in ("left", "right"):
        mlpack.build(TOTAL, "--state", "after=before", *flags, name=name)
    names = ["small", "left", "big", "right"]
    printed = mlpack("link", *(f"{name}.mlpk" for name in names), "--name", "all").stdout
    sizes = {name: workspace(mlpack.manifest(f"{name}.mlpk")) for name in [*names, "all"]}
    assert sizes["all"] == sizes["big"] + sizes["left"] + sizes["right"] > sizes["small"] > 1000
    assert f"total workspace {sizes['all']} bytes" in printed

    x = random(5, 64, 96)
    arrays = {"x": x, "big_y": onnx_runtime(models["big"], {"x": x})["y"], "twice": -2 * x[0, :4]}
    folder = mlpack.unpack(mlpack.folder / "all.mlpk")
    source = """
    #include "all.h"
    #include "mlpk_pool.h"
    int main(void) {
      static float y[BIG_PREDICT_OUT_Y_COUNT];
      mlpk_options options = {.threads = 3, .parallel_for = mlpk_pool_run, .pool = mlpk_pool_create(3)};
      void* workspace = aligned_alloc(ALL_WORKSPACE_ALIGNMENT, ALL_WORKSPACE_BYTES_FOR(3));
      all_instance all;
      CHECK(all_init(&all, workspace, ALL_WORKSPACE_BYTES_FOR(3), &options) == MLPK_OK);
      CHECK(all_left_predict(&all, x, y) == MLPK_OK && all_small_predict(&all, x, y) == MLPK_OK);
      CHECK(all_big_predict(&all, x, y) == MLPK_OK && AGREES(y, big_y));
      CHECK(all_right_predict(&all, x, y) == MLPK_OK && y[0] == -x[0]);
      CHECK(all_left_predict(&all, x, y) == MLPK_OK && AGREES(y, twice));
      all_reset(&all);
      CHECK(all_left_predict(&all, x, y) == MLPK_OK && y[0] == -x[0]);
      CHECK(all_right_predict(&all, x, y) == MLPK_OK && y[0] == -x[0]);
      mlpk_pool_destroy(options.pool);
      free(workspace);
    }"""
    pool = [f"-I{folder}/extras", folder / "extras/mlpk_pool.c", "-pthread"]
    run_c(mlpack.folder, source, *pool, *linking(folder), "-fsanitize=address", arrays=arrays)


def test_dimensions_and_any_names_pass_through(mlpack):
    model = make_model("places (float[n] x) => (int64[1,found] y) { y = NonZero(x) }")
    odd = 'x */ "${y}"\n\\'
    model.graph.input[0].name = model.graph.node[0].input[0] = odd
    mlpack("build", mlpack.save(model, "*odd one."), mlpack.save(MODELS["a"], "init"), *("--dim", "n=1..9"),
           "--name", "base", "--scalar")  # fmt: skip
    mlpack("link", "base.mlpk", "-o", "the whole.mlpk")
    inputs = {odd: np.array([0, 3, 0, 1], "f")}
    assert_agree(mlpack.run("the whole.mlpk", inputs, "*odd one."), onnx_runtime(model, inputs))
    assert_agree(mlpack.run("the whole.mlpk", X, "init"), EXPECTED["a"])
    mlpack("verify", "the whole.mlpk")


# ---- Other machines ----


@pytest.mark.parametrize("name", "ab")
def test_linked_firmware_runs_each_member(mlpack, built, name):
    result = run_on(mlpack, built / "ab.mlpk", "cortex-m4", [X], f"{name}.predict")
    assert_agree(result.outputs[0], EXPECTED[name])
    needs = mlpack.manifest(built / "ab.mlpk")["targets"][1]["functions"]["ab".index(name)]
    assert 0 < result.stack_bytes <= needs["stack_bytes"]


def test_firmware_rebuilt_from_the_sources_runs(mlpack, built):
    out = mlpack.folder / "rebuilt"
    sources = mlpack.unpack(built / "ab.mlpk") / "targets/cortex-m4/src"
    tools = ["CC=arm-none-eabi-gcc", "AR=llvm-ar-19", "CFLAGS=-pedantic-errors -Wall -Wextra -Werror"]
    execute("make", "-C", sources, f"OUT={out}", *tools)
    result = run_on(mlpack, built / "ab.mlpk", "cortex-m4", [X], "b.predict", library=out / "libab.a")
    assert_agree(result.outputs[0], EXPECTED["b"])


def test_a_package_for_firmware_runs_here_from_its_sources(mlpack, built):
    mlpack("link", built / "ab.mlpk", "--target", "cortex-m4", "-o", "firmware.mlpk")
    for name in "ab":
        assert_agree(mlpack.run("firmware.mlpk", X, f"{name}.predict"), EXPECTED[name])


def test_each_members_weights_keep_their_section(mlpack, built):
    for name in "bc":
        mlpack.build(MODELS[name], "--target", "cortex-m4", "--weights-section", ".far", name=name)
    mlpack("link", "b.mlpk", built / "a.mlpk", "c.mlpk", "--target", "cortex-m4", "--name", "abc")
    for name in "abc":
        result = run_on(mlpack, mlpack.folder / "abc.mlpk", "cortex-m4", [X], f"{name}.predict")
        assert_agree(result.outputs[0], EXPECTED[name])
    size = mlpack.manifest("b.mlpk")["targets"][0]["weights"]["size"]
    assert re.search(rf"\.far +{2 * size} ", execute("llvm-size-19", "-A", result.program).stdout)


@pytest.fixture(scope="module")
def everywhere(tmp_path_factory):
    """A member without weights lies between two that have them."""
    mlpack = Mlpack(tmp_path_factory.mktemp("everywhere"))
    flags = [*for_targets("wasm32", "windows-x64", "macos-arm64", "riscv32", "c"), "--scalar"]
    empty = make_model("empty (float[2] x) => (float[2] y) { y = Neg(x) }")
    packages = [
        mlpack.build(model, *flags, name=name)
        for name, model in {"a": MODELS["a"], "none": empty, "b": MODELS["b"]}.items()
    ]
    mlpack("link", *packages, "--name", "ab")
    return mlpack.folder / "ab.mlpk"


@pytest.mark.parametrize("target", ["wasm32", "riscv32"])
def test_other_targets_run(mlpack, everywhere, target):
    assert_agree(run_on(mlpack, everywhere, target, [X], "b.predict").outputs[0], EXPECTED["b"])


def test_plain_c_compiles_from_its_sources_alone(mlpack, everywhere):
    assert "3 vectors passed" in mlpack("verify", everywhere).stdout
    folder = mlpack.unpack(everywhere)
    sources = sorted((folder / "targets/c/src").rglob("*.c"))
    execute(
        "gcc", "-std=c99", "-pedantic-errors", *WARNINGS, "-fsyntax-only", f"-I{folder}/include", *sources
    )
    run_c(mlpack.folder, PROGRAM, f"-I{folder}/include", "-DAB_FOR_C", *sources, arrays=ARRAYS)


@pytest.mark.parametrize(
    ("target", "flags"),
    [
        ("windows-x64", ["--target=x86_64-pc-windows-msvc", "-Wl,/entry:main", "-Wl,/map:map"]),
        ("macos-arm64", ["--target=arm64-apple-macos11", "-Wl,-undefined,error", "-Wl,-map,map"]),
    ],
)
def test_windows_and_macos_programs_get_each_members_weights(mlpack, everywhere, target, flags):
    folder = mlpack.unpack(everywhere)
    (mlpack.folder / "main.c").write_text("""#include "ab.h"
        void* memcpy(void* to, const void* from, size_t size) { return to; }
        void* memset(void* to, int value, size_t size) { return to; }
        int main(void) { return ab_query(MLPK_ABI_VERSION)->init(0, 0, 0, 0); }""")
    arguments = ["-ffreestanding", "-nostdlib", "-fuse-ld=lld", "main.c", *linking(folder, target=target)]
    execute("clang-19", *flags, *arguments, "-o", "program.exe", cwd=mlpack.folder)
    manifest = mlpack.manifest(everywhere)
    index = [one["name"] for one in manifest["targets"]].index(target)
    whole = manifest["targets"][index]["weights"]
    weights = everywhere.read_bytes()[whole["offset"] :][: whole["size"]]
    assert weights in (mlpack.folder / "program.exe").read_bytes()
    placed = re.findall(
        r"^ ?(?:\w{4}:|0x)(\w+)\s.*\b_?[ab]_weights\b", (mlpack.folder / "map").read_text(), re.MULTILINE
    )
    assert (
        int(placed[1], 16) - int(placed[0], 16)
        == manifest["members"][2]["targets"][index]["weights"]["offset"]
    )


# ---- Refusals ----


def refusal(mlpack, *arguments, status=1):
    message = mlpack("link", "-o", "out.mlpk", *arguments, status=status).stderr
    assert not (mlpack.folder / "out.mlpk").exists()
    return message


def test_a_clash_of_names_is_refused(mlpack, built):
    flags = ["--target", "cortex-m4", "--no-vectors"]
    a, other = built / "a.mlpk", mlpack.build(MODELS["b"], *flags, name="a")
    assert f'{a} and {other} both hold a package "a"\n' in refusal(mlpack, a, other)
    assert f'{built}/ab.mlpk and {a} both hold a package "a"' in refusal(mlpack, built / "ab.mlpk", a)
    assert "but for letter case" in refusal(mlpack, a, mlpack.build(MODELS["b"], *flags, name="A"))
    assert "choose another --name" in refusal(mlpack, built / "ab.mlpk", "--name", "b")

    paths = [mlpack.save(MODELS["a"], "b_init"), mlpack.save(MODELS["b"], "c_query")]
    mlpack("build", *paths, "--name", "p", *flags)
    p_b = mlpack.build(MODELS["c"], *flags, name="p_b")
    assert f'p.mlpk and {p_b} both define "p_b_init"' in refusal(mlpack, "p.mlpk", p_b)
    assert 'would both define "p_c_query"' in refusal(mlpack, "p.mlpk", "--name", "p_c")


def test_a_clash_of_targets_is_refused_with_the_way_out(mlpack, built):
    a = built / "a.mlpk"
    d = mlpack.build(MODELS["b"], "--target", "cortex-m4", name="d")
    assert refusal(mlpack, a, d) == (
        f"error: the packages have different targets\n  {a}: {HOST_TARGET}, cortex-m4\n  {d}: cortex-m4\n"
        "  build them with the same --target, or keep only what all have: --target cortex-m4\n"
    )
    assert f'{d} has no target "{HOST_TARGET}"' in refusal(mlpack, a, d, "--target", HOST_TARGET)
    soft = mlpack.build(MODELS["b"], "--target", "cortex-m4", "--float-abi", "soft", name="soft")
    assert re.search("=hard.*\n.*=soft.*\n.*--float-abi", refusal(mlpack, d, soft))
    scalar = mlpack.build(MODELS["b"], "--scalar", name="scalar")
    assert "different variants" in refusal(mlpack, a, scalar, "--target", HOST_TARGET)

    mlpack("link", a, d, "--target", "cortex-m4", "-o", "ad.mlpk")
    assert [file for file in mlpack.manifest("ad.mlpk")["files"] if HOST_TARGET in file["path"]] == []
    mlpack("verify", "ad.mlpk")


def test_wrong_usage_and_wrong_files_are_refused(mlpack, built):
    assert "PACKAGE is missing" in refusal(mlpack, status=2)
    assert "-o FILE is missing" in mlpack("link", built / "a.mlpk", status=2).stderr
    assert 'did you mean "a_b"' in refusal(mlpack, built / "a.mlpk", "--name", "a-b", status=2)
    assert "mlpack build" in refusal(mlpack, built / "a.onnx")
    data = bytearray((built / "a.mlpk").read_bytes())
    data[mlpack.manifest(built / "a.mlpk")["targets"][0]["weights"]["offset"]] ^= 1
    (mlpack.folder / "flipped.mlpk").write_bytes(data)
    assert "SHA-256" in refusal(mlpack, "flipped.mlpk")
    assert "would replace" in mlpack("link", "flipped.mlpk", "-o", "./flipped.mlpk", status=1).stderr


def test_a_key_is_asked_of_every_package(mlpack, built):
    execute("openssl", "genpkey", "-algorithm", "ed25519", "-out", "key.pem", cwd=mlpack.folder)
    execute("openssl", "pkey", "-in", "key.pem", "-pubout", "-out", "public.pem", cwd=mlpack.folder)
    (mlpack.folder / "a.mlpk").write_bytes((built / "a.mlpk").read_bytes())
    mlpack("sign", "a.mlpk", "--key", "key.pem")
    assert "b.mlpk" in refusal(mlpack, "a.mlpk", built / "b.mlpk", "--key", "public.pem")
    assert "mlpack sign" in mlpack("link", "a.mlpk", built / "b.mlpk", "-o", "ab.mlpk").stderr
    assert (mlpack.folder / "ab.mlpk").read_bytes() == (built / "ab.mlpk").read_bytes()


def rewritten(package, path, change):
    """A copy whose manifest has been changed, with a digest to match."""
    with tarfile.open(package) as source, tarfile.open(path, "w") as copy:
        manifest = json.load(source.extractfile("manifest.json"))
        change(manifest)
        text = json.dumps(manifest).encode()
        new = {"manifest.json": text, "manifest.sha256": hashlib.sha256(text).hexdigest().encode()}
        for member in source:
            data = new.get(member.name) or source.extractfile(member).read()
            member.size = len(data)
            copy.addfile(member, io.BytesIO(data))
    return path


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda m: m["targets"][1]["flags"].append("-Xclang"), "does not know"),
        (lambda m: m["targets"][1]["flags"].append("-mcpu=$(x)"), "does not know"),
        (lambda m: m["members"][0]["functions"][0].update(symbol="a_f(); int g"), "not one of its symbols"),
        (lambda m: m["members"][0]["functions"][0].update(symbol="a_absent"), "not go together"),
        (lambda m: m["members"][0].update(name="a.b"), "lacks the prefix"),
        (lambda m: m["members"][1]["targets"][0]["weights"].update(size=1 << 40), "has no weights"),
        (lambda m: m["members"][1]["targets"].pop(), "has no weights"),
        (lambda m: m["members"][0]["options"].update(weights_section='"'), "no section's name"),
        (lambda m: m["members"][0]["targets"][1]["functions"][0].update(workspace_bytes=1 << 33), "address"),
    ],
)
def test_a_manifest_that_no_build_writes_is_refused(mlpack, built, change, words):
    assert words in refusal(mlpack, rewritten(built / "ab.mlpk", mlpack.folder / "changed.mlpk", change))
