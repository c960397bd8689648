"""Packages whose digests are right, and whose manifests or objects are wrong. A command may accept one or
refuse it, but never ends with a signal or as a bug. None of the changes is to code that is run."""

import hashlib
import random
import re

import numpy as np
import pytest
from archives import members_of, rebuilt, write_members
from harness import DIGITS, Mlpack, execute, make_model

NUMBERS = [0, -1, 3, 1 << 31, 1 << 56, (1 << 63) - 1]
TEXTS = ["", "x", "n", "a\0b", "../a"]

COMMANDS = [
    ["verify", "p.mlpk"],
    ["run", "p.mlpk", "--bench", "--profile", "--repeat", 1, "--top", 2],
    ["link", "p.mlpk", "-o", "linked.mlpk"],
    ["extract", "p.mlpk", "-C", "out", "--shared"],
]


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    model = make_model("""f (float[n,2] x, float[2] before) => (float[n,2] y, int64[2,k] at, float[2] after) {
        y = Add(x, before)
        at = NonZero(y)
        after = Relu(before)
    }""")
    flags = ["--dim", "n=1..4", "--state", "after=before", "--scalar"]
    return Mlpack(tmp_path_factory.mktemp("small")).build(model, *flags)


def places(node, path=()):
    """The path of every value, but only the first item of a long list."""
    yield path
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node) if len(node) <= 2 else 1):
            yield from places(node[key], (*path, key))


def lies_for(value):
    if isinstance(value, list):
        return [[], value[:-1], value + value[:1]]
    if isinstance(value, str):
        return TEXTS
    return NUMBERS if type(value) in (int, float) else []


def changes(manifest):
    for *way, key in list(places(manifest))[1:]:
        holder = manifest
        for step in way:
            holder = holder[step]
        yield from ((way, key, lie) for lie in lies_for(holder[key]) if lie != holder[key])


def assert_survives(mlpack, command, what):
    done = mlpack(*command, status=None, timeout=120)
    assert done.returncode in (0, 1), (command[0], what, done.returncode, done.stderr[-300:])
    assert done.returncode == 0 or "error: " in done.stderr, what
    return done.returncode


@pytest.mark.parametrize("step", [40, pytest.param(1, marks=pytest.mark.full)])
def test_a_wrong_value_in_the_manifest(mlpack, small, step):
    statuses = set()
    all_changes = [change for change in changes(mlpack.manifest(small)) if change[0][:1] != ["files"]]
    for way, key, lie in all_changes[::step]:

        def change(holder, _, way=way, key=key, lie=lie):
            for part in way:
                holder = holder[part]
            holder[key] = lie

        rebuilt(small, mlpack.folder / "p.mlpk", change)
        if assert_survives(mlpack, ["inspect", "p.mlpk"], (way, key, lie)) == 0:
            statuses |= {assert_survives(mlpack, command, (way, key, lie)) for command in COMMANDS}
    assert statuses == {0, 1}


@pytest.mark.parametrize("bounds", [{"max": 5}, {"min": 2}, {"min": 1 << 31, "max": 1 << 31}])
def test_a_range_that_the_code_does_not_have(mlpack, small, bounds):
    def change(manifest, _):
        manifest["functions"][0]["free_dims"][0].update(bounds)

    rebuilt(small, mlpack.folder / "p.mlpk", change)
    assert "not the ones that the manifest lists" in mlpack(*COMMANDS[1], status=1).stderr


@pytest.mark.parametrize("rounds", [8, pytest.param(150, marks=pytest.mark.full)])
@pytest.mark.parametrize("target", ["cortex-m4", "riscv64", "wasm32", "windows-x64", "macos-arm64"])
def test_a_damaged_object(mlpack, target, rounds):
    package = mlpack.build(DIGITS / "digits.onnx", "--target", target, "--no-vectors")
    weights = mlpack.manifest(package)["targets"][0]["weights"]
    library = dict(members_of(package))[weights["path"]]
    starts = [match.end() for match in re.finditer(rb"[0-9] +`\n", library)]
    generator = random.Random(1)
    statuses = set()
    for _ in range(rounds):
        changed = bytearray(library)
        start = generator.choice(starts)
        # Headers and tables lie at both ends of an object.
        for position in generator.sample(range(max(start - 700, 8), start + 400), 3):
            changed[position] = generator.choice([0, 1, 0x7F, 0x80, 0xFF])
        rebuilt(
            package,
            mlpack.folder / "p.mlpk",
            lambda _, files, new=changed: files.update({weights["path"]: new}),
        )
        statuses.add(assert_survives(mlpack, COMMANDS[0], start))
        if target == "riscv64":
            assert_survives(mlpack, COMMANDS[3], start)
    assert 1 in statuses


def test_damage_that_is_fatal_to_llvm_is_a_refusal(mlpack):
    package = mlpack.build(DIGITS / "digits.onnx", "--target", "wasm32", "--no-vectors")

    def change(manifest, files):
        path = manifest["targets"][0]["weights"]["path"]
        size = files[path].index(b"\0asm") + 9  # of the first section, as LEB128
        files[path] = files[path][:size] + b"\xff" * 12 + files[path][size + 12 :]

    assert (
        "is damaged" in mlpack("verify", rebuilt(package, mlpack.folder / "p.mlpk", change), status=1).stderr
    )


@pytest.mark.unsanitized  # a sanitiser stops the program at the fault from which it would recover
def test_damage_on_which_llvm_faults_is_a_refusal(mlpack):
    """LLVM 19 does not check the symbol that a relocation of a function's offset names."""
    package = mlpack.build(DIGITS / "digits.onnx", "--target", "wasm32", "--no-vectors")

    def change(manifest, files):
        path = manifest["targets"][0]["weights"]["path"]
        first = files[path].index(b"reloc.CODE") + len("reloc.CODE")
        # For the same section: one relocation, of type 8 and offset 0, to symbol 2^32 - 1.
        entry = b"\x01\x08\x00\xff\xff\xff\xff\x0f"
        files[path] = files[path][: first + 1] + entry + files[path][first + 1 + len(entry) :]

    damaged = rebuilt(package, mlpack.folder / "p.mlpk", change)
    assert "is damaged" in mlpack("verify", damaged, status=1).stderr


def with_file(package, path, name):
    def change(manifest, files):
        manifest["files"] += [{"path": name, "kind": "extra"}, {"path": "extras/last", "kind": "extra"}]
        files |= {name: b"text", "extras/last": b"text"}

    return rebuilt(package, path, change)


def test_a_path_in_another_script_can_be_signed(mlpack, small):
    with_file(small, mlpack.folder / "p.mlpk", "extras/größe.txt")
    execute("openssl", "genpkey", "-algorithm", "ed25519", "-out", mlpack.folder / "key.pem")
    mlpack("sign", "p.mlpk", "--key", "key.pem")
    mlpack("verify", "p.mlpk")
    assert dict(members_of(mlpack.folder / "p.mlpk"))["extras/größe.txt"] == b"text"


@pytest.mark.parametrize("name", ["manifest.sig", "manifest.sig/a"])
def test_no_file_may_take_the_place_of_the_signature(mlpack, small, name):
    with_file(small, mlpack.folder / "p.mlpk", name)
    assert "place of the signature" in mlpack("verify", "p.mlpk", status=1).stderr


def test_a_manifest_does_not_end_at_a_nul(mlpack, small):
    files = dict(members_of(small))
    files["manifest.json"] += b'\0{"name": "other"}'
    files["manifest.sha256"] = hashlib.sha256(files["manifest.json"]).hexdigest().encode()
    assert (
        "is a NUL"
        in mlpack("inspect", write_members(mlpack.folder / "p.mlpk", files.items()), status=1).stderr
    )


def test_an_output_that_is_listed_twice_is_no_difference(mlpack, small):
    def change(manifest, _):
        manifest["functions"][0]["outputs"] *= 2

    rebuilt(small, mlpack.folder / "p.mlpk", change)
    assert "new" not in mlpack("diff", "p.mlpk", "p.mlpk").stdout


def test_a_library_that_ends_after_its_descriptor(mlpack, digits):
    mlpack("extract", digits, "-C", "out", "--shared")
    library = next((mlpack.folder / "out").rglob("libdigits.so")).read_bytes()
    header = re.search(rb"\x89MLPK-DESCRIPTOR (\w{8}) \w{64} ", library)
    (mlpack.folder / "libdigits.so").write_bytes(library[: header.end() + int(header[1], 16)])
    assert "libdigits.so is truncated" in mlpack("run", "./libdigits.so", "--bench", status=1).stderr


@pytest.mark.parametrize("place", ["one constant", "two constants", "a name"])
def test_a_model_cannot_bring_a_descriptor(mlpack, place):
    mark = b"\x89MLPK-DESCRIPTOR 00000002 ".ljust(32, b"0")
    stored = {"one constant": mark, "two constants": bytes(54) + mark, "a name": b""}[place].ljust(128, b"\1")
    halves = np.frombuffer(stored, np.uint8).reshape(2, 64)
    model = make_model(
        "g (uint8[64] x) => (y) { s = Add(x, a) y = Mul(s, b) }", {"a": halves[0], "b": halves[1]}
    )
    if place == "a name":
        model.graph.output[0].name = model.graph.node[1].output[0] = mark.decode("latin-1")
    assert "hold the mark" in mlpack("build", mlpack.save(model), "--scalar", status=1).stderr
