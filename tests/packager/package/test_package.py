"""The package as a file: its layout, its bytes, and the tools that consume it once it is unpacked."""

import hashlib
import io
import json
import os
import shutil
import tarfile

import numpy as np
import pytest
from archives import members_of, rebuilt, write_members
from harness import DIGITS, HOST_TARGET, Mlpack, assert_agree, execute, make_model, onnx_runtime

MODEL = DIGITS / "digits.onnx"
SAMPLE = DIGITS / "sample.npy"
PROGRAM = DIGITS / "classify.c"
LIBRARY = f"targets/{HOST_TARGET}/libdigits.a"
OTHER_TARGET = "aarch64" if HOST_TARGET == "x86-64" else "x86-64"


@pytest.fixture(scope="module")
def two_targets(tmp_path_factory):
    mlpack = Mlpack(tmp_path_factory.mktemp("two_targets"))
    return mlpack.build(MODEL, "--target", OTHER_TARGET, "--target", HOST_TARGET)


def assert_classifies(program):
    assert execute(program).stdout.startswith("digit 7, with probability 0.9")


def test_manifest_lists_every_later_member(mlpack, two_targets):
    members = members_of(two_targets)
    assert [name for name, _ in members[:2]] == ["manifest.json", "manifest.sha256"]
    manifest = mlpack.manifest(two_targets)
    assert manifest == json.loads(members[0][1])
    assert [(f["path"], f["size"], f["sha256"]) for f in manifest["files"]] == [
        (name, len(content), hashlib.sha256(content).hexdigest()) for name, content in members[2:]
    ]
    assert manifest["sources"][0]["sha256"] == hashlib.sha256(MODEL.read_bytes()).hexdigest()
    execute("sha256sum", "-c", "manifest.sha256", cwd=mlpack.unpack(two_targets))


def test_each_object_has_its_source(digits):
    names = [name for name, _ in members_of(digits)]
    objects = {name.replace("/obj/", "/src/")[:-2] for name in names if name.endswith(".o")}
    assert objects == {name[:-2] for name in names if name.startswith("targets/") and name.endswith(".c")}
    assert f"targets/{HOST_TARGET}/src/digits_metadata" in objects


def test_weights_stand_once_a_target_on_a_page_boundary(mlpack, two_targets):
    whole = two_targets.read_bytes()
    targets = mlpack.manifest(two_targets)["targets"]
    for target in targets:
        place = target["weights"]
        weights = whole[place["offset"] :][: place["size"]]
        assert place["offset"] % 4096 == 0
        assert hashlib.sha256(weights).hexdigest() == place["sha256"]
        assert (
            dict(members_of(two_targets))[place["path"]][place["member_offset"] :][: place["size"]] == weights
        )
        assert whole.count(weights) <= len(targets)


@pytest.mark.parametrize("name", ["m" * length for length in (1, 13, 128)])
def test_names_of_any_length_keep_the_layout(mlpack, name):
    package = mlpack.build(MODEL, "--scalar", name=name)
    place = mlpack.manifest(package)["targets"][0]["weights"]
    assert (
        hashlib.sha256(package.read_bytes()[place["offset"] :][: place["size"]]).hexdigest()
        == place["sha256"]
    )
    mlpack("verify", package)


def test_the_same_inputs_give_the_same_bytes(mlpack, digits):
    (mlpack.folder / "some where").mkdir()
    shutil.copy(MODEL, mlpack.folder / "some where")
    environment = {"TZ": "Asia/Tokyo", "PATH": "", "TMPDIR": "/absent", "CPATH": "/usr/include"}
    for jobs in ("1", "7"):
        mlpack(
            "build", "some where/digits.onnx", "-j", jobs, "-o", "again.mlpk", env=environment, umask=0o077
        )
        assert (mlpack.folder / "again.mlpk").read_bytes() == digits.read_bytes()
    assert bytes(DIGITS) not in digits.read_bytes()


def test_symbols_are_those_that_nm_sees(mlpack, digits):
    listing = execute("nm", "-g", "-P", mlpack.unpack(digits) / LIBRARY).stdout
    entries = [line.split()[:2] for line in listing.splitlines() if not line.endswith(":")]
    defined = {name for name, kind in entries if kind != "U"}
    assert defined == {symbol["name"] for symbol in mlpack.manifest(digits)["symbols"]}
    assert all(name.startswith("digits_") for name in defined)
    assert {name for name, _ in entries} - defined <= {"memcpy", "memmove", "memset", "getauxval"}


def test_plain_cc_links_the_library(mlpack, digits):
    folder = mlpack.unpack(digits)
    assert (
        execute("cc", PROGRAM, "-Iinclude", LIBRARY, "-Wl,--gc-sections", "-o", "app", cwd=folder).stderr
        == ""
    )
    assert_classifies(folder / "app")


@pytest.mark.parametrize(("compiler", "target"), [("gcc", HOST_TARGET), ("clang-19", OTHER_TARGET)])
def test_makefile_rebuilds_any_target_in_another_folder(mlpack, two_targets, compiler, target):
    folder = mlpack.unpack(two_targets)
    before = sorted(folder.rglob("*"))
    out = mlpack.folder / "out"
    flags = [f"OUT={out}", f"CC={compiler}", "CFLAGS=-Wall -Wextra -Werror"]
    assert execute("make", "-C", folder / f"targets/{target}/src", *flags).stderr == ""
    assert sorted(folder.rglob("*")) == before
    assert execute("gcc", PROGRAM, f"-I{folder}/include", out / "libdigits.a", "-o", out / "app").stderr == ""
    assert_classifies(out / "app")


def test_cmake_finds_the_library_for_this_machine(mlpack, two_targets):
    (mlpack.folder / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.16)\nproject(app C)\nfind_package(digits REQUIRED)\n"
        f'add_executable(app "{PROGRAM}")\ntarget_link_libraries(app PRIVATE digits::digits)\n'
    )
    configure = ["cmake", "-B", "out", f"-DCMAKE_PREFIX_PATH={mlpack.unpack(two_targets)}"]
    execute(*configure, cwd=mlpack.folder)
    execute("cmake", "--build", "out", cwd=mlpack.folder)
    assert_classifies(mlpack.folder / "out/app")
    assert "no code for" in execute(*configure, "-Ddigits_TARGET=vax", cwd=mlpack.folder, status=1).stderr


def test_pkg_config(mlpack, digits, two_targets):
    for package, module in [(digits, "digits"), (two_targets, f"digits-{HOST_TARGET}")]:
        environment = os.environ | {"PKG_CONFIG_PATH": str(mlpack.unpack(package) / "pkgconfig")}
        flags = execute("pkg-config", "--cflags", "--libs", module, env=environment).stdout.split()
        execute("cc", PROGRAM, *flags, "-o", mlpack.folder / "app")
        assert_classifies(mlpack.folder / "app")


def test_extract_and_the_stand_alone_library(mlpack, two_targets):
    mlpack("extract", two_targets, "-C", "a/b", "--shared")
    folder = mlpack.folder / "a/b"
    files = {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}
    del files["libdigits.so"]
    assert files == dict(members_of(two_targets))

    execute("cc", PROGRAM, "-Iinclude", "-L.", "-ldigits", f"-Wl,-rpath,{folder}", "-o", "app", cwd=folder)
    assert_classifies(folder / "app")
    inputs = {"image": np.load(SAMPLE)}
    assert_agree(mlpack.run(folder / "libdigits.so", inputs), onnx_runtime(MODEL, inputs))
    for path in ["libdigits.so", f"targets/{OTHER_TARGET}/libdigits.a"]:
        (descriptor,) = mlpack.manifest(folder / path)["packages"]
        assert descriptor["functions"] == mlpack.manifest(two_targets)["functions"]
        assert "symbol" in mlpack("inspect", folder / path, "digits.predict").stdout


def test_native_has_one_variant(mlpack):
    package = mlpack.build(MODEL, "--target", "native")
    assert len(mlpack.manifest(package)["targets"][0]["variants"]) == 1
    assert "passed" in mlpack("verify", package).stdout


def test_a_changed_byte_in_any_member_is_caught(mlpack, digits):
    with tarfile.open(digits) as archive:
        members = archive.getmembers()
    for member in members:
        changed = bytearray(digits.read_bytes())
        changed[member.offset_data + member.size // 2] ^= 1
        (mlpack.folder / "changed.mlpk").write_bytes(changed)
        assert member.name in mlpack("verify", "changed.mlpk", status=1).stderr
    mlpack("run", "changed.mlpk", "-i", SAMPLE, status=1)
    mlpack("extract", "changed.mlpk", "-C", "out", status=1)
    assert not (mlpack.folder / "out").exists()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda members: [*members, members[3]], "duplicate member"),
        (lambda members: [*members, ("extra.c", b"")], "does not list"),
        (lambda members: members[:-1], "is missing the member"),
        (lambda members: members[::-1], "first two members"),
    ],
)
def test_members_must_be_those_of_the_manifest(mlpack, digits, change, words):
    package = write_members(mlpack.folder / "p.mlpk", change(members_of(digits)))
    for command in ("inspect", "verify", "run"):
        assert words in mlpack(command, package, status=1).stderr


def test_verify_compares_symbols_and_descriptors_with_the_manifest(mlpack, digits):
    def change(manifest, files):
        manifest["symbols"][0]["name"] = "digits_imagined"
        manifest["functions"][0]["inputs"][0]["name"] = "picture"

    mlpack("verify", rebuilt(digits, mlpack.folder / "p.mlpk", lambda manifest, files: None))
    message = mlpack("verify", rebuilt(digits, mlpack.folder / "p.mlpk", change), status=1).stderr
    assert "is listed, but not defined" in message
    assert "is defined, but not listed" in message
    assert "does not describe itself" in message


def test_verify_catches_wrong_results_under_right_digests(mlpack, digits):
    def halve_weights(manifest, files):
        place = manifest["targets"][0]["weights"]
        library = bytearray(files[LIBRARY])
        weights = np.frombuffer(library, np.float32, place["size"] // 4, place["member_offset"])
        weights *= 0.5
        place["sha256"] = hashlib.sha256(weights.tobytes()).hexdigest()
        files[LIBRARY] = bytes(library)

    message = mlpack("verify", rebuilt(digits, mlpack.folder / "p.mlpk", halve_weights), status=1).stderr
    assert "wrong results" in message
    assert 'output "scores"' in message


def test_verify_says_what_it_ran(mlpack):
    report = mlpack("verify", mlpack.build(MODEL, "--target", OTHER_TARGET)).stdout
    assert f"1 vector passed on the sources for {OTHER_TARGET}\n" in report


def test_no_vectors(mlpack):
    package = mlpack.build(MODEL, "--no-vectors")
    assert not any(name.startswith("tests/") for name, _ in members_of(package))
    assert "has none" in mlpack("verify", package).stdout


def test_vectors_of_a_large_model_stay_small(mlpack):
    package = mlpack.build(make_model("g (float[n,300,300] x) => (float[n,300,300] y) { y = Relu(x) }"),
                           "--dim", "n=1..8")  # fmt: skip
    assert (
        0 < sum(len(content) for name, content in members_of(package) if name.startswith("tests/")) < 20_000
    )
    assert "1 vector passed" in mlpack("verify", package).stdout


def test_users_vectors(mlpack):
    image = np.load(SAMPLE)
    scores = onnx_runtime(MODEL, {"image": image})["scores"]
    np.savez(mlpack.folder / "right.npz", image=image, scores=scores)
    (mlpack.folder / "set").mkdir()
    np.save(mlpack.folder / "set/input_0.npy", image)
    np.save(mlpack.folder / "set/output_0.npy", scores + np.float32(0.01))

    package = mlpack.build(MODEL, "--test-vector", SAMPLE, "--test-vector", "predict=right.npz")
    assert "2 vectors passed" in mlpack("verify", package).stdout
    interpreted = np.load(io.BytesIO(dict(members_of(package))["tests/0/0/output_0.npy"]))
    np.testing.assert_allclose(interpreted, scores, atol=1e-5)
    mlpack("verify", mlpack.build(MODEL, "--test-vector", "set"), status=1)
    mlpack("verify", mlpack.build(MODEL, "--test-vector", "set", "--test-tolerance", "0.02"))

    np.savez(mlpack.folder / "typo.npz", image=image, score=scores)
    assert 'did you mean "scores"?' in mlpack("build", MODEL, "--test-vector", "typo.npz", status=1).stderr
    assert "f32[1,64]" in mlpack("build", MODEL, "--test-vector", "set/output_0.npy", status=1).stderr


def test_vectors_follow_state_that_grows_to_its_bound(mlpack):
    model = make_model("g (float[1] x, float[n] past) => (float y, float[m] all)"
                       "{ all = Concat<axis=0>(past, x)  y = ReduceSum<keepdims=0>(all) }")  # fmt: skip
    package = mlpack.build(model, "--dim", "n=0..4", "--state", "all=past")
    assert [test.get("keeps_state", False) for test in mlpack.manifest(package)["tests"]] == [
        False,
        True,
        True,
    ]
    assert "3 vectors passed" in mlpack("verify", package).stdout
    assert json.loads(mlpack("run", package, "--bench", "--repeat", "20", "--json").stdout)["runs"] == 20


def test_inputs_are_made_up_within_the_models_domain(mlpack):
    package = mlpack.build(make_model("g (float[50] x) => (float[50] y) { y = Sqrt(x) }"))
    assert mlpack.manifest(package)["tests"][0]["inputs"][0]["low"] > 0


def test_the_build_goes_on_where_no_input_can_be_made_up(mlpack):
    weights = {"table": np.float32([1, 2, 3]), "base": np.int64(1000)}
    model = make_model("g (int64[2] id) => (float[2] y) { i = Sub(id, base)  y = Gather(table, i) }", weights)
    assert "no test vectors" in mlpack("build", mlpack.save(model)).stderr
    assert mlpack.run("model.mlpk", {"id": np.int64([1002, 1000])})["y"].tolist() == [3, 1]
