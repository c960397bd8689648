"""Both sides of each limit that docs/limits.md gives for files other than models, under a cap on memory."""

import hashlib
import io
import json
import os
import re
import struct
import zipfile

import numpy as np
import onnx.helper
import pytest
from archives import members_of, rebuilt, write_members
from capping import MIB, capped
from harness import DIGITS, make_model
from PIL import Image

pytestmark = pytest.mark.unsanitized  # a sanitiser reserves terabytes

LIMITS = []


def limit(most, refusal, then=None, mebibytes=1024, full=False):
    """Lists make(folder, digits, n), which writes files with n of something and gives the command's words.

    With `most` the command succeeds, or gets past the limit to the later refusal `then`."""

    def add(make):
        marks = [pytest.mark.full] * full
        LIMITS.append(pytest.param(make, most, refusal, then, mebibytes, id=make.__name__, marks=marks))
        return make

    return add


def written(folder, name, content):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


# ---- Packages. `diff` reads all that `inspect` does, and searches it. ----


def compared(folder, digits, change):
    rebuilt(digits, folder / "p.mlpk", change)
    return "diff", "p.mlpk", "p.mlpk"


def with_fields(folder, digits, **fields):
    return compared(folder, digits, lambda manifest, _: manifest.update(fields))


def port(name, shape=(), bounds=None):
    return {"name": name, "dtype": "uint8", "shape": list(shape), "max_shape": list(bounds or shape)}


def function(name="f", inputs=(), outputs=(), **more):
    return {"name": name, "symbol": "s", "inputs": inputs, "outputs": outputs, "workspace_bytes": 0, **more}


def with_functions(folder, digits, *functions, **fields):
    def change(manifest, _):
        manifest.update(functions=functions, **fields)
        manifest["targets"][0]["functions"] = [
            {"name": one["name"], "workspace_bytes": 0} for one in functions
        ]

    return compared(folder, digits, change)


def with_target(folder, digits, **fields):
    return compared(folder, digits, lambda manifest, _: manifest["targets"][0].update(fields))


def with_files(folder, digits, paths):
    def change(manifest, files):
        for path in paths:
            manifest["files"].append({"kind": "extra", "path": path})
            files[path] = b""

    return compared(folder, digits, change)


def names(count):
    return [f"n{i}" for i in range(count)]


@limit(99_999, "there may be 99997", full=True)
def members_of_an_unsigned_package(folder, digits, n):
    return with_files(folder, digits, names(n - len(members_of(digits))))


@limit(100_000, "more than 100000 members", then="first two members", full=True)
def members_of_a_tar(folder, _, n):
    return "inspect", write_members(folder / "p.mlpk", [(name, b"") for name in names(n)])


@limit(1024, "a path may have 1024")
def bytes_of_a_path(folder, digits, n):
    return with_files(folder, digits, [("a/" * n)[: n - 2] + "bc"])


@limit(128 * MIB, "may have 134217728", full=True)
def bytes_of_a_manifest(folder, digits, n):
    members = dict(members_of(digits))
    members["manifest.json"] = members["manifest.json"].ljust(n)
    members["manifest.sha256"] = hashlib.sha256(members["manifest.json"]).hexdigest().encode()
    return "inspect", write_members(folder / "p.mlpk", members.items())


@limit(4096, "4097 linked packages")
def linked_packages(folder, digits, n):
    tool = {"version": "", "llvm_version": ""}
    members = [{"name": name, "functions": [], "targets": [], "tool": tool} for name in names(n)]
    return with_fields(folder, digits, members=members)


@limit(4096, "more than 4096 packages")
def packages_in_a_library(folder, _, n):
    def descriptor(name):
        text = json.dumps({"format_version": 1, "name": name, "target": "c", "functions": []}).encode()
        return b"\x89MLPK-DESCRIPTOR %08x %s %s" % (
            len(text),
            hashlib.sha256(text).hexdigest().encode(),
            text,
        )

    return "inspect", written(folder, "lib.a", b"".join(map(descriptor, names(n))))


@limit(64, "65 targets")
def targets(folder, digits, n):
    def change(manifest, _):
        manifest["targets"] = [manifest["targets"][0] | {"name": name} for name in names(n)]

    return compared(folder, digits, change)


@limit(32, "33 variants")
def variants(folder, digits, n):
    return with_target(folder, digits, variants=[{"name": name} for name in names(n)])


@limit(64, "65 features")
def features(folder, digits, n):
    return with_target(folder, digits, variants=[{"name": "v", "features": names(n)}])


@limit(4096, "4097 functions")
def functions(folder, digits, n):
    return with_functions(folder, digits, *map(function, names(n)))


@limit(4096, "4097 imports")
def imports(folder, digits, n):
    return with_fields(folder, digits, imports=[{"package": "p", "function": function(f)} for f in names(n)])


@limit(65_536, "65537 internal functions")
def internal_functions(folder, digits, n):
    return with_fields(folder, digits, internals=[{"name": name} for name in names(n)])


@limit(16_384, "16385 inputs, outputs and states")
def ports(folder, digits, n):
    return with_functions(folder, digits, function("f", [*map(port, names(n - 1))], [port("y")]))


@limit(1024, "1025 dimensions")
def dimensions(folder, digits, n):
    ranges = [{"name": name, "min": 1, "max": 2} for name in names(n)]
    return with_functions(folder, digits, function(free_dims=ranges))


@limit(131_072, "131073 inputs, outputs, states, dimensions and calls")
def parts_of_all_signatures(folder, digits, n):
    callers = function("f", [port("x")], imports=[0] * 70_000), function("g", imports=[0] * (n - 70_001))
    return with_functions(folder, digits, *callers, imports=[{"package": "p", "function": function()}])


@limit(MIB, "1048577 bytes in all sizes")
def bytes_of_formulas(folder, digits, n):
    return with_functions(folder, digits, function(outputs=[port("y", ["a" * (n - 9), "b" * 9], [1, 1])]))


@limit(32_768, "33555456 bytes in formulas times")
def bytes_of_formulas_beside_1024_dimensions(folder, digits, n):
    ranges = [{"name": name, "min": 1, "max": 2} for name in names(1024)]
    return with_functions(folder, digits, function(outputs=[port("y", ["+" * n], [1])], free_dims=ranges))


@limit(1024, "1025 bytes in the name")
def bytes_of_a_name(folder, digits, n):
    return with_functions(folder, digits, function("f" * n))


@limit(64, "65 axes")
def rank_of_a_port(folder, digits, n):
    return with_functions(folder, digits, function(inputs=[port("x", [1] * n)]))


@limit(1 << 56, "more than 72057594037927936 elements")
def elements_of_a_port(folder, digits, n):
    return with_functions(folder, digits, function(inputs=[port("x", [0, n])]))


@limit(1 << 56, "over 72057594037927936 bytes")
def bytes_of_a_workspace(folder, digits, n):
    return with_functions(folder, digits, function(workspace_bytes=n))


@limit(1 << 56, "over 72057594037927936 bytes")
def bytes_of_code(folder, digits, n):
    return with_target(folder, digits, code_bytes=n)


# ---- Inputs of `run`. Those that the digits cannot take have been read when that is said. ----

MISFIT = "must be f32[1,64]"


def given(folder, digits, name, content, *flags):
    return "run", digits, "-i", written(folder, name, content), *flags


@limit(64, "at most 64 extents", then=MISFIT)
def rank_of_npy(folder, digits, n):
    header = f"{{'descr': '|u1', 'fortran_order': False, 'shape': {(1,) * n}}}".encode()
    return given(folder, digits, "x.npy", b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + b"\0")


@limit(64, "65 axes", then=MISFIT)
def rank_of_pb(folder, digits, n):
    tensor = onnx.helper.make_tensor("image", onnx.TensorProto.FLOAT, [1] * n, [0])
    return given(folder, digits, "x.pb", tensor.SerializeToString())


@limit(64, "65 axes", then=MISFIT)
def rank_of_json(folder, digits, n):
    return given(folder, digits, "x.json", json.dumps({"shape": [1] * n, "data": [0]}))


@limit(64, "nests deeper than 64", then=MISFIT)
def nesting_of_json(folder, digits, n):
    return given(folder, digits, "x.json", "[" * n + "0" + "]" * n)


@limit(1 << 23, "more than 8388608 values", then=MISFIT, mebibytes=2560, full=True)
def values_of_json(folder, digits, n):
    return given(folder, digits, "x.json", "[" + "0," * (n - 2) + "0]")


@limit(1 << 23, "more than 8388608 values", then="the first at its depth", mebibytes=2560, full=True)
def values_of_json_lines(folder, digits, n):
    return given(folder, digits, "x.jsonl", "[0]\n[" + "0," * (n - 4) + "0]")


@limit(1 << 26, "more than 67108864 cells", then=MISFIT, mebibytes=7168, full=True)
def cells_in_a_row_of_csv(folder, digits, n):
    return given(folder, digits, "x.csv", "sep=,\n1" + "," * (n - 1))


@limit(32 * MIB, "may have 33554432", full=True)
def bytes_of_labels(folder, digits, n):
    labels = written(folder, "labels.txt", "\n".join("abcdefghij").ljust(n))
    return "run", digits, "-i", DIGITS / "sample.npy", "--labels", labels


def npz_of(members, padding=0, comment=0):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in members:
            archive.writestr(name, content)
        archive.writestr("__MACOSX/padding", bytes(padding), zipfile.ZIP_STORED)
        archive.comment = b" " * comment
    return file.getvalue()


def npy_of(size):
    """A file of that size."""
    header = f"{{'descr': '|u1', 'fortran_order': False, 'shape': ({size - 128},)}}".ljust(118).encode()
    return (b"\x93NUMPY\1\0\x76\0" + header).ljust(size, b"\0")


@limit(100_000, "more than 100000 members", then=MISFIT, full=True)
def members_of_npz(folder, digits, n):
    members = [("image.npy", npy_of(129)), *((f"{name}/", b"") for name in names(n - 2))]
    return given(folder, digits, "x.npz", npz_of(members))


@limit(256 * MIB, "would inflate to more than 268435456", then=MISFIT)
def bytes_inflated_from_a_small_npz(folder, digits, n):
    return given(folder, digits, "x.npz", npz_of([("image.npy", npy_of(n))]))


@limit(64 * 5 * MIB, "would inflate to more than 335544320", then=MISFIT, full=True)
def bytes_inflated_from_a_large_npz(folder, digits, n):
    """The padding counts too. It makes the file nearly 5 MiB, and the comment exactly so."""
    padding = 5 * MIB - len(npz_of([("image.npy", npy_of(n))]))
    members = [("image.npy", npy_of(n - padding))]
    return given(folder, digits, "x.npz", npz_of(members, padding, 5 * MIB - len(npz_of(members, padding))))


def picture(folder, digits, width, height):
    Image.new("1", (width, height)).save(folder / "x.png")
    return "run", digits, "-i", "x.png", "--filter", "nearest"


@limit(65_536, "may have 65536 a side")
def side_of_a_picture(folder, digits, n):
    return picture(folder, digits, n, 1)


@limit(8192, "134217728 in all", full=True)
def rows_of_16384_pixels(folder, digits, n):
    return picture(folder, digits, 16_384, n)


@limit(1 << 28, "over 268435456 samples", then="--hop is 65", mebibytes=4096, full=True)
def samples_of_a_recording(folder, digits, n):
    header = struct.pack(
        "<4sI8sIHHIIHH4sI", b"RIFF", n + 36, b"WAVEfmt ", 16, 1, 1, 8000, 8000, 1, 8, b"data", n
    )
    command = given(folder, digits, "x.wav", header, "--hop", 65)
    os.truncate(folder / "x.wav", len(header) + n)
    return command


# ---- mlpack.yaml. What no public function calls is checked, but not compiled. ----

UNARY = "(x: f32[1]) -> (y: f32[1])"


def yaml_of(document):
    """JSON is YAML, but for its long keys."""
    return re.sub(r'(?<=[ {])"[\w.]{1000,}":', r"? \g<0>", json.dumps(document))


def spec(folder, functions=None, imports=None, size=0):
    document = {
        "name": "a",
        "targets": ["c"],
        "imports": {"lib.f": {"signature": UNARY}} | (imports or {}),
        "functions": {"main": {"pipeline": [{"call": "lib.f"}]}}
        | {name: {"pipeline": stages, "internal": True} for name, stages in (functions or {}).items()},
    }
    return "build", written(folder, "mlpack.yaml", yaml_of(document).ljust(size)), "-j", 1


def signature(folder, text, **dims):
    return spec(folder, imports={"lib.g": {"signature": text, "dims": dims}})


def plain_yaml(folder, text):
    return "build", written(folder, "mlpack.yaml", text)


def stages(callee, count):
    """Each takes the last one's result."""
    wires = [{}, *({"inputs": {"x": f"s{i}.y"}} for i in range(count))]
    return [{"call": callee, "name": f"s{i}", **wires[i]} for i in range(count)]


@limit(MIB, "may have 1048576")
def bytes_of_yaml(folder, _, n):
    return spec(folder, size=n)


@limit(64, "nests deeper than 64", then="unknown key")
def nesting_of_yaml(folder, _, n):
    return plain_yaml(folder, "a: " + "[" * (n - 1) + "]" * (n - 1))


@limit(64, "nests deeper than 64", then="unknown key")
def nesting_through_aliases(folder, _, n):
    return plain_yaml(folder, "a0: &a0 1\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(n - 1)))


@limit(200_000, "more than 200000 values", then="unknown key")
def values_through_aliases(folder, _, n):
    aliases, rest = divmod(n - 1002, 1000)
    return plain_yaml(folder, f"a: &a [{'0,' * 999}]\nb: [{'*a,' * aliases}{'0,' * rest}]")


@limit(16 * MIB, "more than 16777216 bytes", then="unknown key")
def text_through_aliases(folder, _, n):
    aliases, rest = divmod(n - 4099, 4096)
    return plain_yaml(folder, f"a: &a {'x' * 4096}\nb: [{'*a,' * aliases}y{'x' * rest}]")


@limit(1024, "more than 1024 functions")
def functions_of_a_spec(folder, _, n):
    return spec(folder, dict.fromkeys(names(n - 1), stages("lib.f", 1)))


@limit(1024, "more than 1024 imports")
def imports_of_a_spec(folder, _, n):
    return spec(folder, imports={f"lib.{name}": {"signature": UNARY} for name in names(n - 1)})


def chain(n):
    return {f"f{i}": stages(f"f{i - 1}" if i else "lib.f", 1) for i in range(n)}


@limit(63, "nest more than 64")
def pipelines_after_their_callees(folder, _, n):
    return spec(folder, chain(n))


@limit(63, "nest more than 64")
def pipelines_before_their_callees(folder, _, n):
    return spec(folder, dict(reversed(chain(n).items())))


@limit(10_000, "more than 10000 calls")
def calls_of_a_pipeline(folder, _, n):
    last = [{"call": "lib.f", "name": "last", "inputs": {"x": "s99.y"}}] * (n - 10_000)
    return spec(folder, {"f": stages("lib.f", 99), "g": stages("f", 100) + last})


@limit(16_384, "more than 16384 inputs and outputs")
def wires_of_all_pipelines(folder, _, n):
    widths = {"wide": 126, "last": n - 2 - 128 * 127}
    outputs = {name: ", ".join(f"{port}: u8" for port in names(width)) for name, width in widths.items()}
    imports = {
        "lib.wide": {"signature": f"(x: u8) -> (y: u8, {outputs['wide']})"},
        "lib.last": {"signature": f"() -> ({outputs['last']})"},
    }
    return spec(folder, {"f": stages("lib.wide", 127), "g": stages("lib.last", 1)}, imports)


@limit(1024, "a function's name may have 1024")
def bytes_of_a_functions_name(folder, _, n):
    return spec(folder, {"f" * n: stages("lib.f", 1)})


@limit(1024, "a stage's name may have 1024")
def bytes_of_a_stages_name(folder, _, n):
    return spec(folder, {"f": [{"call": "lib.f", "name": "s" * n}]})


@limit(1024, "a name in a signature may have 1024")
def bytes_of_a_ports_name(folder, _, n):
    return signature(folder, f"({'x' * n}: u8) -> (y: u8)")


@limit(16_384, "may have 16384 inputs and outputs")
def ports_of_a_signature(folder, _, n):
    return signature(folder, f"({', '.join(f'{name}: u8' for name in names(n - 1))}) -> (y: u8)")


@limit(64, "more than 64 axes")
def rank_in_a_signature(folder, _, n):
    return signature(folder, f"(x: u8{[1] * n}) -> (y: u8)")


def with_dimensions(wanted):
    shapes = [wanted[i : i + 2] for i in range(0, len(wanted), 2)]
    inputs = ", ".join(f"{shape[0]}: u8[{','.join(shape)}]" for shape in shapes)
    return f"({inputs}, x: u8) -> (y: u8)"


@limit(1024, "a signature may have 1024 dimensions")
def dimensions_of_a_signature(folder, _, n):
    return signature(folder, with_dimensions(names(n)), **dict.fromkeys(names(n), "1..2"))


@limit(1024, "a pipeline may have 1024 dimensions", full=True)
def dimensions_of_a_pipeline(folder, _, n):
    halves = {"lib.a": names(n)[:512], "lib.b": names(n)[512:]}
    imports = {
        name: {"signature": with_dimensions(half), "dims": dict.fromkeys(half, "1..2")}
        for name, half in halves.items()
    }
    return spec(folder, {"f": [{"call": "lib.a"}, {"call": "lib.b", "inputs": {"x": "a.y"}}]}, imports)


def formula(folder, text, count=1):
    inputs = ", ".join(f"{name}: u8[{name}]" for name in names(count))
    return signature(folder, f"({inputs}) -> (y: u8[{text}])", **dict.fromkeys(names(count), "0..9"))


@limit(1000, "longer than 1000 characters")
def characters_of_a_formula(folder, _, n):
    return formula(folder, "(" * 499 + "n0".ljust(n - 998) + ")" * 499)


@limit(64, "more than 64 terms")
def terms_of_a_formula(folder, _, n):
    return formula(folder, f"({'+'.join(names(n))})", n)


@limit(7, "more than 1024 factors")
def doublings_of_a_formula(folder, _, n):
    """Each level has twice the last one's factors and six more, so the seventh has 890."""
    return formula(folder, "(" * n + "n0" + "/n2*(n0+n1))" * n, 3)


# ---- The schema ----


def schema(folder, declarations):
    written(
        folder,
        "m.yaml",
        json.dumps({"doc": "d", "declarations": [one | {"doc": "d"} for one in declarations]}),
    )
    return "mlpk-schema", "--ir", written(folder, "project.yaml", "modules: [m]\n")


@limit(1024, "1025 declarations")
def declarations(folder, _, n):
    return schema(folder, [{"handle": name} for name in names(n)])


@limit(32, "may have 32 ancestors")
def ancestors(folder, _, n):
    return schema(
        folder, [{"object": "n0"}, *({"object": f"n{i + 1}", "extends": f"n{i}"} for i in range(n))]
    )


@limit(256, "more than 256 parts")
def parts_of_a_type(folder, _, n):
    """The aliases have 1, 6, 16, 36, 76 and 156 parts, and each union adds 4."""

    def union(left, right):
        return f"Union[Array[{left}], Map[String, {right}]]"

    last = union("n5", union("n4", "n2" if n == 256 else "Array[n2]"))
    types = ["Int", *(union(f"n{i}", f"n{i}") for i in range(5)), last]
    return schema(folder, [{"alias": f"n{i}", "type": text} for i, text in enumerate(types)])


@limit(28, "nests deeper than 28")
def nesting_through_a_schemas_aliases(folder, _, n):
    types = ["Int", *(f"Array[n{i}]" for i in range(n))]
    return schema(folder, [{"alias": f"n{i}", "type": text} for i, text in enumerate(types)])


@pytest.mark.parametrize(("make", "most", "refusal", "then", "mebibytes"), LIMITS)
def test_both_sides(mlpack, digits, make, most, refusal, then, mebibytes):
    within = capped(mlpack, make(mlpack.folder, digits, most), mebibytes, status=1 if then else 0)
    assert (then or "") in within.stderr
    assert refusal in capped(mlpack, make(mlpack.folder, digits, most + 1), mebibytes, status=1).stderr


# ---- Small files that once asked for any amount of time or memory ----


def test_empty_rows_are_not_run_in_batches(mlpack):
    model = make_model("f (float[1,n] x) => (float[1,n] y) { y = Relu(x) }")
    package = mlpack.build(model, "--dim", "n=0..4", "--scalar")
    np.save(mlpack.folder / "x.npy", np.empty((1 << 50, 0), np.float32))
    assert "1125899906842624" in capped(mlpack, ["run", package, "-i", "x.npy"], status=1).stderr


def test_a_picture_larger_than_its_file_could_hold(mlpack, digits):
    Image.new("1", (8192, 8192)).save(mlpack.folder / "x.png", compress_level=1)
    os.truncate(mlpack.folder / "x.png", 1000)
    assert (
        "1000 bytes cannot hold 8192x8192" in capped(mlpack, ["run", digits, "-i", "x.png"], status=1).stderr
    )


@pytest.mark.parametrize(("text", "words"), [(",", "only one document"), ("a: &a [*a]", "a cycle")])
def test_yaml_without_an_end(mlpack, text, words):
    assert words in capped(mlpack, plain_yaml(mlpack.folder, text), status=1).stderr


def test_a_spec_cannot_name_a_pipe(mlpack):
    os.mkfifo(mlpack.folder / "m.onnx")
    command = plain_yaml(mlpack.folder, "name: a\nfunctions: {f: {model: m.onnx}}")
    assert "neither a file nor a folder" in capped(mlpack, command, status=1).stderr


def test_a_build_writes_no_package_that_readers_refuse(mlpack):
    callee = "lib." + "f" * 1025
    document = {"name": "a", "targets": ["c"], "imports": {callee: {"signature": UNARY}}}
    text = yaml_of(document | {"functions": {"f": {"pipeline": stages(callee, 1)}}})
    assert "1025 bytes in the name" in capped(mlpack, plain_yaml(mlpack.folder, text), status=1).stderr
    assert not (mlpack.folder / "a.mlpk").exists()
