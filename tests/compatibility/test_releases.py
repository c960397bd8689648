"""What was stored with, or written against, a release still works. A release's folder never changes."""

import json
import re
import shutil
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
from c_programs import WARNINGS, WITH_LOADER, linking
from harness import BUILD, HOST_TARGET, ROOT, SITE, assert_agree, execute, make_model, onnx_runtime
from javascript import FLAGS as JS_FLAGS
from serving import Server
from signing import make_keys, signed_copy

FIRST, SECOND = Path(__file__).with_name("format_1"), Path(__file__).with_name("release_2")
PACKAGES = {FIRST: FIRST / "tiny.mlpk", SECOND: SECOND / "small.mlpk"}
X = np.float32([[1, 2, 3]])

each_release = pytest.mark.parametrize("release", PACKAGES, ids=lambda folder: folder.name)
needs_x86 = pytest.mark.skipif(HOST_TARGET != "x86-64", reason="this machine is not x86-64")


def dense(x):
    return onnx_runtime(FIRST / "dense.onnx", {"x": x})


@pytest.fixture
def other(mlpack):
    """A new package with the function that the stored one imports."""
    mlpack.save(make_model("negate (float[1,3] x) => (float[1,3] x_out) { x_out = Neg(x) }"), "negate")
    spec = {"name": "other", "variants": ["sse2"], "functions": {"negate": {"model": "negate.onnx"}}}
    (mlpack.folder / "other.yaml").write_text(json.dumps(spec))
    return mlpack.build(mlpack.folder / "other.yaml")


@pytest.fixture(params=["stored", "rebuilt"])
def signed(request, mlpack, release):
    """The stored package, or what its mlpack.yaml gives today; and the key that signed it."""
    if request.param == "stored":
        return PACKAGES[release], release / "public.pem"
    private, public = make_keys(mlpack.folder)
    return signed_copy(mlpack, mlpack.build(release / "mlpack.yaml"), private), public


@each_release
def test_it_opens_whole(mlpack, release):
    package = PACKAGES[release]
    with tarfile.open(package) as archive:
        members = {member.name: archive.extractfile(member).read() for member in archive}

    def holds(shown, stored):
        if isinstance(stored, dict):
            return all(holds(shown[key], value) for key, value in stored.items())
        if isinstance(stored, list):
            return all(holds(a, b) for a, b in zip(shown, stored, strict=True))
        return shown == stored

    manifest = json.loads(members["manifest.json"])
    assert manifest["format_version"] == 1 and holds(mlpack.manifest(package), manifest)
    mlpack("extract", package, "-C", "out")
    assert {name: (mlpack.folder / "out" / name).read_bytes() for name in members} == members
    mlpack("inspect", package, "--html", "report.html")


@each_release
def test_its_mlpack_yaml_gives_a_package_that_breaks_no_caller(mlpack, release):
    mlpack("diff", PACKAGES[release], mlpack.build(release / "mlpack.yaml"))


@needs_x86
def test_the_commands_of_the_first_release(mlpack, other):
    package, key = PACKAGES[FIRST], FIRST / "public.pem"
    mlpack("verify", package, "--key", key)
    assert_agree(mlpack.run(package, {"x": X}, "predict", "--key", key), dense(2 * X), 0)
    assert_agree(mlpack.run(package, {"x": X}, "negated", "-L", "."), dense(-X), 0)
    mlpack("link", package, other, "-o", "both.mlpk")
    assert_agree(mlpack.run("both.mlpk", {"x": X}, "tiny.negated"), dense(-X), 0)


@needs_x86
def test_the_commands_of_the_second_release(mlpack, other):
    package = PACKAGES[SECOND]
    mlpack("verify", package, "--key", SECOND / "public.pem")
    assert mlpack("run", package, "generate", "--text", "b", "--raw", "--max-tokens", 2).stdout == "cd\n"
    signal = np.arange(9, dtype=np.float32)
    [echoed] = mlpack.run(package, {"x": signal[None, None]}, "echo").values()
    np.testing.assert_array_equal(echoed.ravel(), np.convolve(signal, [1, 0, 0.5])[:9])
    mlpack("link", package, PACKAGES[FIRST], other, "-o", "all.mlpk")
    assert mlpack("run", "all.mlpk", "small.generate", "--text", "f").stdout == "bcdef\n"
    with Server(package) as server:
        text = {"name": "text", "datatype": "BYTES", "shape": [1], "data": ["cab"]}
        status, body = server.ask("/v2/models/generate/infer", {"inputs": [text]})
        assert (status, body["outputs"][0]["data"]) == (200, ["bcdef"])


@needs_x86
def test_the_servers_routes(mlpack, other):
    mlpack("link", PACKAGES[FIRST], other, "-o", "both.mlpk")
    with Server(mlpack.folder / "both.mlpk") as server:
        for path in ("/v2", "/v2/health/live", "/v2/health/ready", "/v2/models/tiny.dense/ready", "/metrics"):
            assert server.ask(path)[0] == 200, path
        assert_agree(server.infer("tiny.dense", {"x": X}), dense(X), 0)


@needs_x86
@each_release
def test_the_c_program(mlpack, other, release, signed):
    """It is compiled against today's headers, and linked with each package's own library."""
    package, key = signed
    session = [f"-I{ROOT}/runtime/jit/include", "-lmlpk_session"]
    flags = [*WARNINGS, *WITH_LOADER, *session, *linking(mlpack.unpack(package))]
    execute("clang-19", release / "program.c", *flags, "-o", mlpack.folder / "program")
    assert execute(mlpack.folder / "program", package, key.read_text(), other.parent).stdout == "ok\n"


@needs_x86
@pytest.mark.unsanitized
@each_release
def test_the_python_script(mlpack, release, signed, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(SITE))
    assert execute(sys.executable, release / "script.py", *signed, cwd=mlpack.folder).stdout == "ok\n"


def test_the_javascript_program(mlpack):
    folder = mlpack.unpack(mlpack.build(SECOND / "mlpack.yaml", *JS_FLAGS, "--variant", "simd128"))
    assert execute("node", shutil.copy(SECOND / "script.mjs", folder)).stdout == "ok\n"


@each_release
def test_every_symbol_is_still_exported(release):
    libraries = [BUILD / f"lib/libmlpk_{name}.so.1" for name in ("loader", "session")]
    listing = execute("nm", "-D", "--defined-only", "--just-symbols", *libraries).stdout
    exported = set(listing.replace("@@", "@").split())
    assert set((release / "symbols.txt").read_text().split()) - exported == set()


@each_release
def test_every_flag_is_still_there(mlpack, release):
    for command, *flags in map(str.split, (release / "flags.txt").read_text().splitlines()):
        listed = re.findall(r"(?<![\w-])--?[A-Za-z][\w-]*", mlpack(command, "--help").stdout)
        assert set(flags) - set(listed) == set(), command
