"""Whatever a model's or a manifest's text holds, each tool that reads our output takes it as text.

test_identifiers.py has names that clash in C, and test_report.py the HTML page.
"""

import csv
import html.parser
import json
import os
import re
import shutil
import subprocess
import unicodedata
import urllib.parse

import numpy as np
import onnx
import pytest
from archives import rebuilt
from c_programs import WARNINGS, dense_model, linking, run_c
from harness import MLPACK, Mlpack, execute, make_model
from onnx import TensorProto, helper
from serving import Server

# Were any of these to act as code, it would fail, or make a file called "ran".
TEXTS = [
    '*/ #error "comment" /*',
    "line\nerror: forged\r\n#error line",
    "ends in \\",
    "trigraph ??/",
    "'\"`touch ran` $(touch ran) $(shell touch ran) ${ran} $ENV{HOME} @NAME@ %s%n {0} {}",
    "\x1b[2J\x1b]0;title\x07\x08\x7f\x9b2J",
    "\u202eright\u2066\u200f\u061c\u2028",
    "</script><img src=x> [a](b) ![c](d) https://example.invalid www.example.invalid a@example.invalid | ```",
    "=1+1",
    " @SUM(A1),;\t",
    "-x",
    "[a,b]",
    "a=b",
    "a",
    "../up",
    "入力",
    "出力",
    "class",
    "fn",
    "lambda",
    "NULL",
    "instance",
    "long" * 1100,
]
NOT_IN_ZIP = TEXTS[5]  # it has both control characters and others than ASCII

# Bytes that neither a C string nor JSON can hold, and the names under which they are stored.
UNSTORABLE = {
    b"nul\0one": r"nul\x00one",
    b"nul\0two": r"nul\x00two",
    b"bad\xff": r"bad\xff",
    b"bad\xfe": r"bad\xfe",
}
NAMES = [*TEXTS, *UNSTORABLE.values()]
ORIGINALS = [*TEXTS, *(os.fsdecode(name) for name in UNSTORABLE)]
LONGEST_DIMENSION = 1024
ALL = "".join(TEXTS[:-1])
STEMS = ["*\\ \"'$(shell touch ran)\n\x1b[2J\u202e #%?=", os.fsdecode(b"gr\xf6\xdfe")]
FUNCTIONS = [STEMS[0], r"gr\xf6\xdfe"]


def serialised(model):
    """Protobuf refuses some bytes in a string, so they take the place of others of their length."""
    content = model.SerializeToString()
    for index, name in enumerate(UNSTORABLE):
        content = content.replace(str(index).encode().rjust(len(name), b"~"), name)
    return content


def odd_model(names):
    """Each name is an input, its dimension, and a node that doubles it. With a prime, it is the output."""
    ports = [
        [helper.make_tensor_value_info(n + end, TensorProto.FLOAT, [n[:LONGEST_DIMENSION]]) for n in names]
        for end in ("", "'")
    ]
    nodes = [helper.make_node("Add", [name, name], [name + "'"], name, ALL) for name in names]
    graph = helper.make_graph(nodes, ALL, *ports, doc_string=ALL)
    return helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", 17)], doc_string=ALL, producer_name=ALL
    )


def run(mlpack, *arguments, status=0):
    """The command's standard output. That and its messages must be safe to show on a terminal."""
    done = subprocess.run([MLPACK, *map(str, arguments)], cwd=mlpack.folder, capture_output=True, timeout=600)
    printed, messages = done.stdout.decode(), done.stderr.decode()
    assert done.returncode == status, messages
    assert_plain(printed + messages)
    assert not re.search(r"^error: forged", printed + messages, re.MULTILINE)
    return printed


def assert_plain(text):
    directions = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}
    for character in set(text) - {"\n"}:
        assert unicodedata.category(character) not in ("Cc", "Zl", "Zp"), repr(character)
        assert unicodedata.bidirectional(character) not in directions, repr(character)
        assert character not in "\u200e\u200f\u061c"


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    """A folder with odd.mlpk, which has all the texts, and linked.mlpk, which has that as a member."""
    mlpack = Mlpack(tmp_path_factory.mktemp("odd"))
    stand_ins = [str(index).rjust(len(name), "~") for index, name in enumerate(UNSTORABLE)]
    (mlpack.folder / f"{STEMS[0]}.onnx").write_bytes(serialised(odd_model(TEXTS + stand_ins)))
    (mlpack.folder / f"{STEMS[1]}.onnx").write_bytes(serialised(odd_model(["x"])))
    # No argument can hold a NUL, but a file can.
    dims = {name: "1..2" for name in ORIGINALS if "\0" in name}
    flags = [f"--dim={name[:LONGEST_DIMENSION]}=1..2" for name in [*ORIGINALS, "x"] if name not in dims]
    spec = {"name": "odd", "version": ALL, "description": ALL, "license": ALL, "dims": dims}
    spec["functions"] = {}
    for stem, function in zip(STEMS, FUNCTIONS, strict=True):
        shutil.copy(mlpack.folder / f"{stem}.onnx", mlpack.folder / f"{len(stem)}.onnx")
        spec["functions"][function] = {"model": f"{len(stem)}.onnx"}
    (mlpack.folder / "mlpack.yaml").write_text(json.dumps(spec))
    run(mlpack, "build", *flags, "--target", "native", "--bindings", "rust", "--check")
    run(mlpack, "link", "odd.mlpk", "-o", "linked.mlpk")
    return mlpack.folder


@pytest.fixture(params=["odd", "linked"])
def package(request, odd):
    return odd / f"{request.param}.mlpk"


def test_the_manifest_has_the_originals(mlpack, odd):
    manifest = json.loads(run(mlpack, "inspect", odd / "odd.mlpk", "--json"))
    function = manifest["functions"][0]
    assert [one["name"] for one in manifest["functions"]] == FUNCTIONS
    assert [port["name"] for port in function["inputs"]] == NAMES
    assert [port["shape"] for port in function["outputs"]] == [[name[:LONGEST_DIMENSION]] for name in NAMES]
    assert manifest["version"] == manifest["description"] == manifest["license"] == ALL


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_sources_rebuild_without_warnings(mlpack, package, compiler):
    folder = mlpack.unpack(package)
    flags = " ".join([*WARNINGS, "-O0", "-trigraphs"])
    execute(
        "make",
        "-C",
        folder / "targets/native/src",
        f"OUT={mlpack.folder}/out",
        f"CC={compiler}",
        f"CFLAGS={flags}",
    )
    assert not list(mlpack.folder.rglob("ran"))
    for path in folder.rglob("*"):
        if path.suffix in (".c", ".h", ".rs", ".toml", ".cmake", ".pc", ".mk") or path.name == "Makefile":
            assert re.fullmatch(rb"[\t\n -~]*", path.read_bytes()), path


@pytest.mark.parametrize("compiler", ["gcc", "g++", "clang++-19"])
def test_the_registry_has_the_originals(mlpack, package, compiler):
    source = f"""
    #include "{package.stem}.h"
    int main(void) {{
      const mlpk_function* function = {package.stem}_query(MLPK_ABI_VERSION)->functions[0];
      for (uint32_t i = 0; i < function->input_count; ++i) {{
        CHECK(strncmp(function->inputs[i].name, function->dimensions[i].name, {LONGEST_DIMENSION}) == 0);
        for (const char* c = function->inputs[i].name; *c; ++c) printf("%02x", *c & 0xff);
        printf(" ");
      }}
    }}"""
    printed = run_c(
        mlpack.folder, source, *linking(mlpack.unpack(package), target="native"), compiler=compiler
    )
    assert [bytes.fromhex(word).decode() for word in printed.split()] == NAMES


def test_the_crate_compiles_without_warnings(mlpack, package):
    crate = mlpack.unpack(package) / "bindings/rust"
    execute("cargo", "check", "--offline", "-q", cwd=crate, env=os.environ | {"RUSTFLAGS": "-Dwarnings"})


def inputs():
    """The original of each name that an argument can hold, with a number of its own."""
    pairs = zip(ORIGINALS, NAMES, strict=True)
    return [f"--input={stored if chr(0) in name else name}={i}" for i, (name, stored) in enumerate(pairs)][
        ::-1
    ]


def test_run_takes_the_originals_and_its_files_have_them(mlpack, package):
    for output in ("out.json", "out.csv"):
        run(mlpack, "run", package, STEMS[0], *inputs(), "-o", output)
    whole = mlpack("run", package, STEMS[0], *inputs(), "-o", "out.npz", status=None)
    if whole.returncode == 0:  # newer releases of libzip take that name
        assert NOT_IN_ZIP + "'" in np.load(mlpack.folder / "out.npz").files
    else:
        assert "cannot be a name in a zip" in whole.stderr
    in_zip = [f"--only={name}'" for name in NAMES if name != NOT_IN_ZIP]
    run(mlpack, "run", package, STEMS[0], *inputs(), *in_zip, "-o", "out.npz")
    expected = {name + "'": [2.0 * i] for i, name in enumerate(NAMES)}
    with np.load(mlpack.folder / "out.npz") as arrays:
        assert {name: array.tolist() for name, array in arrays.items()} == {
            name: value for name, value in expected.items() if name != NOT_IN_ZIP + "'"
        }
    assert json.loads((mlpack.folder / "out.json").read_text()) == expected
    assert_plain((mlpack.folder / "out.json").read_text())
    header, row = csv.reader((mlpack.folder / "out.csv").open(newline=""))
    assert [[float(cell)] for cell in row] == list(expected.values())
    assert len(set(header)) == len(NAMES)
    assert not [cell for cell in header if cell.strip()[0] in "=+-@"]
    assert_plain("".join(header))

    np.savez(
        mlpack.folder / "in.npz",
        **{name: np.float32([i]) for i, name in enumerate(NAMES) if name != NOT_IN_ZIP},
    )
    given = ["-i", "in.npz", f"--input={NOT_IN_ZIP}={NAMES.index(NOT_IN_ZIP)}"]
    for file in ("out.npz", "out.json"):
        run(mlpack, "run", package, STEMS[0], *given, "--expect", file)
    chosen = [f"--only={name}'" for name in ORIGINALS if "\0" not in name]
    report = json.loads(run(mlpack, "run", package, STEMS[0], *given, "--json", *chosen))
    assert [output["name"] for output in report["outputs"]] == [
        name for name in expected if "x00" not in name
    ]
    assert "[6]" in run(mlpack, "run", package, STEMS[1], "-i", "x=3")


def test_file_stems_name_functions(mlpack, odd):
    paths = [shutil.copy(odd / f"{len(STEMS[1])}.onnx", mlpack.folder / f"{stem}.onnx") for stem in STEMS]
    run(
        mlpack,
        "build",
        *paths,
        "--dim",
        "x=1",
        "--target",
        "native",
        "-o",
        "stems.mlpk",
        "--depfile",
        "d",
        status=1,
    )
    run(mlpack, "build", *paths, "--dim", "x=1", "--target", "native", "-o", "stems.mlpk")
    assert [function["name"] for function in mlpack.manifest("stems.mlpk")["functions"]] == FUNCTIONS
    assert "passed" in run(mlpack, "verify", "stems.mlpk")
    for stem in STEMS:
        assert "[6]" in run(mlpack, "run", "stems.mlpk", stem, "-i", "3")


@pytest.mark.parametrize("spec", [False, True])
def test_state_with_equals_signs_in_both_names(mlpack, spec):
    model = make_model("f (float[1] x, float[1] s) => (float[1] y, float[1] t) { y = Add(x, s) t = Neg(y) }")
    model.graph.input[1].name = model.graph.node[0].input[1] = "c=d"
    model.graph.output[1].name = model.graph.node[1].output[0] = "a=b"
    path = mlpack.save(model)
    (mlpack.folder / "mlpack.yaml").write_text(
        "name: model\nstates: {a=b: c=d}\nfunctions: {f: {model: model.onnx}}"
    )
    mlpack("build", *([] if spec else [path, "--state", "a=b=c=d"]), "--target", "native")
    [state] = mlpack.manifest("model.mlpk")["functions"][0]["states"]
    assert (state["output"]["name"], state["input"]["name"]) == ("a=b", "c=d")


def test_results_and_messages_cannot_drive_a_terminal(mlpack, package, digits):
    function = STEMS[0]
    run(mlpack, "extract", package, "-C", "out", "--shared")
    library = f"out/lib{package.stem}.so"
    for file in (package, library):
        for more in ([], [function], ["--json"], [function, "--json"]):
            run(mlpack, "inspect", file, *more)
        run(mlpack, "inspect", file, "missing", status=1)
        run(mlpack, "run", file, status=1)
    run(mlpack, "inspect", package, "--symbols", "--files")
    assert "passed" in run(mlpack, "verify", package)
    for more in ([], ["--json"]):
        run(mlpack, "run", package, function, "--profile", "--bench", "--repeat", 1, *more)
        run(mlpack, "diff", package, digits, *more, status=3)
    np.savez(
        mlpack.folder / "wrong.npz", **{name + "'": np.float32([-1]) for name in NAMES if name != NOT_IN_ZIP}
    )
    run(mlpack, "run", package, function, *inputs(), "--expect", "wrong.npz", status=3)
    run(mlpack, "run", package, function, *inputs(), "--only", "missing", status=1)
    run(mlpack, "run", package, function, *inputs()[:1], status=1)
    np.save(mlpack.folder / "wide.npy", np.zeros((3, 3), np.float32))
    for index in (1, 5, 6):
        others = [word for word in inputs() if not word.endswith(f"={index}")]
        run(mlpack, "run", package, function, *others, f"--input={TEXTS[index]}=wide.npy", status=1)


def test_a_refused_model_cannot_drive_a_terminal(mlpack):
    def refuse(change, *flags):
        model = odd_model([ALL])
        change(model.graph, model.graph.node[0])
        run(mlpack, "build", mlpack.save(model, STEMS[0]), *flags, status=1)

    bound = f"--dim={ALL}=2..4"
    refuse(lambda graph, node: None)
    refuse(lambda graph, node: setattr(node, "op_type", ALL), bound)
    refuse(lambda graph, node: setattr(node, "domain", ALL), bound)
    refuse(lambda graph, node: node.attribute.append(helper.make_attribute(ALL, ALL)), bound)
    refuse(lambda graph, node: node.input.__setitem__(1, "missing" + ALL), bound)
    refuse(lambda graph, node: setattr(node, "op_type", "Gemm"), bound)
    refuse(lambda graph, node: None, bound, "--max-ram", "1", "--target", "cortex-m4")


def test_labels(mlpack):
    node = helper.make_node(
        "LinearClassifier",
        ["x"],
        ["label", "scores"],
        domain="ai.onnx.ml",
        classlabels_strings=TEXTS,
        coefficients=np.eye(len(TEXTS)).ravel(),
        intercepts=[0.0] * len(TEXTS),
    )
    tensor = helper.make_tensor_value_info
    outputs = [tensor("label", TensorProto.STRING, None), tensor("scores", TensorProto.FLOAT, None)]
    graph = helper.make_graph([node], "g", [tensor("x", TensorProto.FLOAT, [len(TEXTS)] * 2)], outputs)
    model = helper.make_model(
        graph, opset_imports=[helper.make_opsetid("ai.onnx.ml", 1), helper.make_opsetid("", 17)]
    )
    package = mlpack.build(model, "--target", "native", "--bindings", "rust")
    assert json.loads(run(mlpack, "inspect", package, "predict", "--json"))["outputs"][0]["labels"] == TEXTS
    run(mlpack, "inspect", package, "predict")
    np.save(mlpack.folder / "x.npy", np.eye(len(TEXTS), dtype=np.float32))
    (mlpack.folder / "labels.json").write_text(json.dumps(TEXTS))
    run(
        mlpack, "run", package, "-i", "x.npy", "--labels", "labels.json", "--top", len(TEXTS), "-o", "out.csv"
    )
    rows = list(csv.reader((mlpack.folder / "out.csv").open(newline="")))
    assert [len(row) for row in rows] == [1 + len(TEXTS)] * (1 + len(TEXTS))
    assert not [cell for row in rows for cell in row if cell.strip()[0] in "=+-@"]
    test_the_crate_compiles_without_warnings(mlpack, package)


class Elements(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags = []
        self.feed(text)

    def handle_starttag(self, tag, _):
        self.tags.append(tag)


def test_markdown_gets_no_elements_from_a_package(mlpack, odd):
    """Every text becomes a plain word in the second pair, whose report must have the same elements."""

    def elements(change):
        def old(manifest, _):
            manifest["version"] = change(ALL)
            for port in manifest["functions"][0]["inputs"]:
                port["name"] = change(port["name"])

        def new(manifest, _):
            old(manifest, _)
            for port in manifest["functions"][0]["inputs"]:
                port["dtype"] = "int32"

        paths = [rebuilt(odd / "odd.mlpk", mlpack.folder / edit.__name__, edit) for edit in (old, new)]
        markdown = run(mlpack, "diff", *paths, "--markdown", status=3)
        extensions = ["-e", "table", "-e", "autolink", "-e", "strikethrough", "-e", "tasklist"]
        return Elements(execute("cmark-gfm", "--unsafe", *extensions, input=markdown).stdout).tags

    tags = elements(lambda text: text)
    assert tags == elements(lambda text: text.encode().hex())
    assert tags.count("li") >= len(NAMES)
    assert set(tags) <= {"h3", "h4", "pre", "code", "ul", "li", "table", "thead", "tbody", "tr", "th", "td"}


def test_a_server_takes_the_originals(package):
    name = f"linked.odd.{FUNCTIONS[0]}" if package.stem == "linked" else f"odd.{FUNCTIONS[0]}"
    given = [{"name": port, "datatype": "FP32", "shape": [1], "data": [i]} for i, port in enumerate(NAMES)]
    with Server(package) as server:
        status, answer = server.ask(
            f"/v2/models/{urllib.parse.quote(name, safe='')}/infer", {"inputs": given}
        )
        assert status == 200, answer
        assert [(one["name"], one["data"]) for one in answer["outputs"]] == [
            (port + "'", [2 * i]) for i, port in enumerate(NAMES)
        ]
        assert server.metric("mlpk_requests_total", model=name, code="200") == 1
        assert_plain(server.process.stdout.readline() + server.process.stdout.readline())


def first_strings(node):
    """The first string of each kind in a manifest, but for digests."""
    if isinstance(node, str):
        yield node
    elif isinstance(node, list) and node:
        yield from first_strings(node[0])
    elif isinstance(node, dict):
        for key in node.keys() - {"sha256"}:
            yield from first_strings(node[key])


@pytest.mark.parametrize(
    "chosen", [{"model", "predict", "n"}, pytest.param(None, marks=pytest.mark.full)], ids=["names", "all"]
)
def test_each_string_of_a_foreign_manifest_is_refused_or_stays_text(mlpack, chosen):
    package = mlpack.build(
        dense_model(0, rows="n"), "--dim", "n=1..2", "--target", "native", "--bindings", "rust"
    )
    np.save(mlpack.folder / "x.npy", np.ones((2, 8), np.float32))
    for value in sorted(chosen or set(first_strings(mlpack.manifest(package)))):
        # Wherever it stands, so that the manifest stays consistent.
        def replace(manifest, files, value=value):
            text = json.dumps(manifest).replace(f": {json.dumps(value)}", f": {json.dumps(value + ALL)}")
            text = text.replace(f"[{json.dumps(value)}", f"[{json.dumps(value + ALL)}")
            manifest.update(json.loads(text))
            files.update({value + ALL: files.pop(value)} if value in files else {})

        rebuilt(package, mlpack.folder / "foreign.mlpk", replace)
        for arguments in [
            ["inspect", "foreign.mlpk"],
            ["inspect", "foreign.mlpk", "--json"],
            ["verify", "foreign.mlpk"],
            ["run", "foreign.mlpk", "-i", "x.npy", "--profile", "--repeat", "1"],
            ["diff", package, "foreign.mlpk"],
            ["link", "foreign.mlpk", "-o", "linked.mlpk"],
        ]:
            done = mlpack(*arguments, status=None)
            assert done.returncode in (0, 1, 3), (value, done.stderr)
            assert_plain(done.stdout + done.stderr)
            assert "\nerror: forged" not in done.stdout + done.stderr, (value, arguments)
        if done.returncode == 0:
            execute("tar", "xf", "linked.mlpk", cwd=mlpack.folder)
            for path in ("include/linked.h", "targets/native/src/linked_metadata.c"):
                execute("gcc", *WARNINGS, "-trigraphs", "-fsyntax-only", "-Iinclude", path, cwd=mlpack.folder)
            for path in ("cmake/linkedConfig.cmake", "pkgconfig/linked.pc", "targets/native/src/Makefile"):
                assert "touch ran" not in (mlpack.folder / path).read_text()


def test_a_foreign_name_with_a_nul_is_refused(mlpack, digits):
    def change(manifest, _):
        for function in manifest["functions"] + manifest["targets"][0]["functions"]:
            function["name"] = "a\0b"

    assert (
        "holds a NUL" in mlpack("run", rebuilt(digits, mlpack.folder / "nul.mlpk", change), status=1).stderr
    )


@pytest.mark.parametrize("tool", ["make", "ninja"])
@pytest.mark.parametrize("name", ["a b#c$d:e größe", "$(shell touch ran).bin", "!=>ran", "%(x).bin"])
def test_a_depfile_lists_any_external_file(mlpack, tool, name):
    if tool == "ninja" and ">" in name:
        name = "a!=b"  # Ninja ends a name at '>', and then always builds
    model = dense_model(0)
    onnx.save(model, mlpack.folder / "m.onnx", save_as_external_data=True, location="w", size_threshold=0)
    model = onnx.load(mlpack.folder / "m.onnx", load_external_data=False)
    model.graph.initializer[0].external_data[0].value = name
    onnx.save(model, mlpack.folder / "m.onnx")
    (mlpack.folder / "w").rename(mlpack.folder / name)
    target = mlpack.folder / "m.mlpk"
    mlpack("build", "m.onnx", "-o", target, "--depfile", "m.d", "--target", "c", "--no-vectors")

    (mlpack.folder / "Makefile").write_text(f"{target}:\n\t@echo stale\ninclude m.d\n")
    (mlpack.folder / "build.ninja").write_text(
        f"rule r\n command = echo stale\n depfile = m.d\n generator = 1\nbuild {target}: r\n"
    )
    assert "stale" not in execute(tool, cwd=mlpack.folder).stdout
    os.utime(mlpack.folder / name, (0, target.stat().st_mtime + 10))
    assert "stale" in execute(tool, cwd=mlpack.folder).stdout
    assert not (mlpack.folder / "ran").exists()


@pytest.mark.parametrize("name", ["a;b", "a|b", "a\tb", "a\\ b", "a\\"])
def test_a_depfile_refuses_what_make_would_misread(mlpack, name):
    onnx.save(dense_model(0), mlpack.folder / name)
    message = mlpack("build", name, "--depfile", "m.d", "--target", "c", "-o", "m.mlpk", status=1).stderr
    assert "--depfile cannot list" in message
    assert not (mlpack.folder / "m.mlpk").exists()
