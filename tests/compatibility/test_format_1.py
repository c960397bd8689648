"""What was stored with, or written against, the first release still works. format_1/ never changes."""

import json
import re
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
from c_programs import WARNINGS, WITH_LOADER, linking
from harness import BUILD, HOST_TARGET, ROOT, assert_agree, execute, make_model, onnx_runtime
from serving import Server
from signing import make_keys, signed_copy

STORED = Path(__file__).with_name("format_1")
PACKAGE, KEY = STORED / "tiny.mlpk", STORED / "public.pem"
X = np.float32([[1, 2, 3]])

needs_x86 = pytest.mark.skipif(HOST_TARGET != "x86-64", reason="this machine is not x86-64")


def dense(x):
    return onnx_runtime(STORED / "dense.onnx", {"x": x})


@pytest.fixture
def other(mlpack):
    """A new package with the function that the stored one imports."""
    mlpack.save(make_model("negate (float[1,3] x) => (float[1,3] x_out) { x_out = Neg(x) }"), "negate")
    spec = {"name": "other", "variants": ["sse2"], "functions": {"negate": {"model": "negate.onnx"}}}
    (mlpack.folder / "other.yaml").write_text(json.dumps(spec))
    return mlpack.build(mlpack.folder / "other.yaml")


@pytest.fixture(params=["stored", "rebuilt"])
def signed(request, mlpack):
    """The stored package, or what its mlpack.yaml gives today; and the key that signed it."""
    if request.param == "stored":
        return PACKAGE, KEY
    private, public = make_keys(mlpack.folder)
    return signed_copy(mlpack, mlpack.build(STORED / "mlpack.yaml"), private), public


def test_it_opens_whole(mlpack):
    with tarfile.open(PACKAGE) as archive:
        members = {member.name: archive.extractfile(member).read() for member in archive}

    def holds(shown, stored):
        if isinstance(stored, dict):
            return all(holds(shown[key], value) for key, value in stored.items())
        if isinstance(stored, list):
            return all(holds(a, b) for a, b in zip(shown, stored, strict=True))
        return shown == stored

    manifest = json.loads(members["manifest.json"])
    assert manifest["format_version"] == 1 and holds(mlpack.manifest(PACKAGE), manifest)
    mlpack("extract", PACKAGE, "-C", "out")
    assert {name: (mlpack.folder / "out" / name).read_bytes() for name in members} == members
    mlpack("inspect", PACKAGE, "--html", "report.html")


def test_its_mlpack_yaml_gives_a_package_that_breaks_no_caller(mlpack):
    mlpack("diff", PACKAGE, mlpack.build(STORED / "mlpack.yaml"))


@needs_x86
def test_the_commands(mlpack, other):
    mlpack("verify", PACKAGE, "--key", KEY)
    assert_agree(mlpack.run(PACKAGE, {"x": X}, "predict", "--key", KEY), dense(2 * X), 0)
    assert_agree(mlpack.run(PACKAGE, {"x": X}, "negated", "-L", "."), dense(-X), 0)
    mlpack("link", PACKAGE, other, "-o", "both.mlpk")
    assert_agree(mlpack.run("both.mlpk", {"x": X}, "tiny.negated"), dense(-X), 0)


@needs_x86
def test_the_servers_routes(mlpack, other):
    mlpack("link", PACKAGE, other, "-o", "both.mlpk")
    with Server(mlpack.folder / "both.mlpk") as server:
        for path in ("/v2", "/v2/health/live", "/v2/health/ready", "/v2/models/tiny.dense/ready", "/metrics"):
            assert server.ask(path)[0] == 200, path
        assert_agree(server.infer("tiny.dense", {"x": X}), dense(X), 0)


@needs_x86
def test_the_c_program(mlpack, other, signed):
    """It is compiled against today's headers, and linked with each package's own library."""
    package, key = signed
    session = [f"-I{ROOT}/runtime/jit/include", "-lmlpk_session"]
    flags = [*WARNINGS, *WITH_LOADER, *session, *linking(mlpack.unpack(package))]
    execute("clang-19", STORED / "program.c", *flags, "-o", mlpack.folder / "program")
    assert execute(mlpack.folder / "program", package, key.read_text(), other.parent).stdout == "ok\n"


@needs_x86
@pytest.mark.unsanitized
def test_the_python_script(mlpack, signed, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(BUILD / "python"))
    assert execute(sys.executable, STORED / "script.py", *signed, cwd=mlpack.folder).stdout == "ok\n"


def test_every_symbol_is_still_exported():
    libraries = [BUILD / f"lib/libmlpk_{name}.so.1" for name in ("loader", "session")]
    listing = execute("nm", "-D", "--defined-only", "--just-symbols", *libraries).stdout
    exported = set(listing.replace("@@", "@").split())
    assert set((STORED / "symbols.txt").read_text().split()) - exported == set()


def test_every_flag_is_still_there(mlpack):
    for command, *flags in map(str.split, (STORED / "flags.txt").read_text().splitlines()):
        listed = re.findall(r"(?<![\w-])--?[A-Za-z][\w-]*", mlpack(command, "--help").stdout)
        assert set(flags) - set(listed) == set(), command
