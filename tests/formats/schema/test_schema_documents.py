"""Documents through the generated C++ and Python types, held against each other and the JSON Schema."""

import copy
import json
import sys

import jsonschema
import pytest
from harness import BUILD, ROOT, execute
from schema_tool import PYTHON, generate_sample, import_from

DRAWING = {
    "edition": 3,
    "layers": {
        "12": [{"kind": "box", "colour": "light-grey", "corners": 4}],
        "é: \n": [
            {
                "kind": "group",
                "colour": "red",
                "members": [{"kind": "circle", "colour": "red", "radius": 1e-7}],
            }
        ],
    },
    "deep": [
        {"a": [None, 0.1, 2.0, True, [-(2**63), 2**63 - 1, "1", "true", "null", "~", "", " x ", "- y"]]},
        {},
    ],
    "note": '"quoted" \\ \t \x01 # 😀',
    "margin": {"width": 7},
    "palette": {},
    "class": "1e3",
    "flags": [False, True],
    "children": [],
}

DEFAULTS = {
    "deep": [],
    "margin": {"width": "auto"},
    "palette": {"warm": ["red"], "none": []},
    "class": "12",
    "flags": [True],
    "children": [],
}

PORT = {"name": "x", "dtype": "float32", "shape": [1, "seq"], "max_shape": [1, 8]}
MANIFEST = {
    "format_version": 1,
    "name": "model",
    "functions": [
        {"name": "predict", "symbol": "model_predict", "inputs": [PORT], "outputs": [], "workspace_bytes": 64}
    ],
    "targets": [
        {
            "name": "x86-64",
            "triple": "x86_64-unknown-linux-gnu",
            "variants": [{"name": "sse2"}],
            "functions": [{"name": "predict", "workspace_bytes": 64}],
            "weights": {
                "path": "libmodel.a",
                "offset": 4096,
                "member_offset": 512,
                "size": 0,
                "sha256": "00",
            },
        }
    ],
    "symbols": [{"name": "model_predict", "kind": "function", "target": "x86-64"}],
    "files": [{"kind": "library", "path": "libmodel.a", "size": 512, "sha256": "00"}],
    "tool": {"version": "0.1.0", "llvm_version": "19"},
}


def changed(document, path, value):
    """A copy with the member at a dotted path replaced, or removed for the value `...`."""
    result = copy.deepcopy(document)
    *outer, last = [int(step) if step.startswith("0") else step for step in path.split(".")]
    inner = result
    for step in outer:
        inner = inner[step]
    if value is ...:
        del inner[last]
    else:
        inner[last] = value
    return result


def same(a, b):
    """Unlike ==, this tells 1 from 1.0 and from true."""
    return json.dumps(a, sort_keys=True) == json.dumps(b, sort_keys=True)


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return generate_sample(tmp_path_factory.mktemp("sample"))


@pytest.fixture(scope="module")
def documents(sample):
    return import_from(sample.parent, "sample.documents")


@pytest.fixture(scope="module")
def drawing_schema(sample):
    schema = json.loads((sample / "drawing.schema.json").read_text())
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema)


@pytest.fixture
def cpp(tmp_path):
    """What C++ writes after reading a document, or its message."""

    def echo(kind, document, source="json", status=0):
        text = document if isinstance(document, str) else json.dumps(document)
        (tmp_path / f"in.{source}").write_text(text)
        done = execute(BUILD / "bin/schema_echo", kind, f"in.{source}", cwd=tmp_path, status=status)
        return done.stderr if status else json.loads(done.stdout)

    return echo


def test_a_document_survives_python_cpp_and_yaml(cpp, documents, drawing_schema):
    document = changed(DRAWING, "children", [DRAWING])
    drawing = documents.Drawing.from_json(document)
    assert isinstance(drawing.layers["12"][0], documents.Polygon)
    assert drawing.layers["12"][0].colour is documents.Colour.LIGHT_GREY
    back = cpp("Drawing", json.dumps(cpp("Drawing", drawing.to_json()), ensure_ascii=False), source="yaml")
    assert same(back, document)
    assert documents.Drawing.from_json(back) == drawing
    drawing_schema.validate(back)


def test_defaults_are_the_same_everywhere(cpp, documents, drawing_schema):
    least = {"edition": 3, "layers": {}}
    assert same(cpp("Drawing", least), least | DEFAULTS)
    assert same(documents.Drawing.from_json(least).to_json(), least | DEFAULTS)
    assert same(documents.Drawing(layers={}).to_json(), least | DEFAULTS)
    properties = drawing_schema.schema["properties"]
    assert all(properties[name]["default"] == DEFAULTS[name] for name in DEFAULTS.keys() - {"margin"})


def test_readers_ignore_new_fields_and_keep_new_kinds(cpp, documents, drawing_schema):
    expected = changed(DRAWING, "layers.12", [{"kind": "star", "colour": "red"}])
    newer = changed(expected, "layers.12.0.rays", 5) | {"added": {"later": [1]}}
    assert same(cpp("Drawing", newer), expected)
    assert same(documents.Drawing.from_json(newer).to_json(), expected)
    drawing_schema.validate(newer)


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("edition", ..., 'in.json: the field "edition" is missing'),
        ("edition", "3", "edition: expected an integer, found a string"),
        ("edition", True, "edition: expected an integer, found true or false"),
        ("edition", 3.5, "edition: expected an integer, found a number"),
        ("layers.12.0.corners", ..., 'layers.12[0]: the field "corners" is missing'),
        ("layers.12.0.kind", ..., 'layers.12[0]: the field "kind" is missing'),
        ("layers.12.0.colour", "rde", 'layers.12[0].colour: unknown value "rde"\n  did you mean "red"?'),
        ("margin.width", [], "margin.width: expected an integer or a string, found a list"),
        ("flags", None, "flags: expected a list, found nothing"),
    ],
)
def test_every_reader_refuses_the_same_documents(cpp, documents, drawing_schema, path, value, message):
    document = changed(DRAWING, path, value)
    assert message in cpp("Drawing", document, status=1)
    with pytest.raises(ValueError, match=path.split(".")[-1]):
        documents.Drawing.from_json(document)
    assert not drawing_schema.is_valid(document)


def nested(depth):
    return '{"edition": 3, "layers": {}, "x": ' + "[" * (depth - 1) + "]" * (depth - 1) + "}"


DOUBLING = "a0: &a0 [1, 1]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40))
BAD_TEXTS = [
    ("json", "", "is not valid JSON"),
    ("json", '{"edition": 3,\n,}', "line 2"),
    ("json", '{"edition": 3, "edition": 4}', 'the key "edition" appears twice'),
    ("json", '{"edition": 9223372036854775808}', "expected an integer"),
    ("json", nested(65), "nests deeper than 64"),
    ("yaml", nested(65), "nests deeper than 64"),
    ("yaml", nested(64), 'unknown key "x"'),
    ("yaml", "", "in.yaml:1:1: expected a map, found nothing"),
    ("yaml", "edition: 3\nlayers: [\n", "in.yaml:3:1: this is not valid YAML"),
    ("yaml", "edition: 3\nlayres: {}\n", 'in.yaml:2:1: unknown key "layres"\n  did you mean "layers"?'),
    (
        "yaml",
        "edition: 3\nlayers:\n  a:\n    - kind: cricle\n",
        'in.yaml:4:7: unknown kind "cricle"\n  did you',
    ),
    ("yaml", "edition: 3\nlayers:\n  a:\n    - kind: shape\n", 'unknown kind "shape"'),
    ("yaml", "edition: 3\n---\nedition: 4\n", "only one document"),
    ("yaml", "a: &a [*a]\n", "which is a cycle"),
    ("yaml", DOUBLING, "more than 200000 values"),
]


@pytest.mark.parametrize(("source", "text", "message"), BAD_TEXTS, ids=[case[2] for case in BAD_TEXTS])
def test_bad_text_is_refused_with_its_place(cpp, source, text, message):
    assert message in cpp("Drawing", text, source=source, status=1)


def test_json_may_nest_up_to_the_limit(cpp):
    assert cpp("Drawing", nested(64))["edition"] == 3


def test_generated_python_is_typed(sample):
    execute(sys.executable, "-m", "mypy", "--strict", "--cache-dir=/dev/null", sample, cwd=sample.parent)


def test_python_and_cpp_read_a_manifest_alike(cpp):
    newer = MANIFEST | {"added": 1}
    written = cpp("Manifest", newer)
    assert same(import_from(PYTHON, "mlpack_aot").parse_manifest(json.dumps(newer)).to_json(), written)
    assert written["functions"][0]["inputs"] == [PORT | {"labels": [], "features": [], "picture": False}]
    jsonschema.validate(
        written, json.loads((ROOT / "formats/package/generated/manifest.schema.json").read_text())
    )


def test_a_real_manifest_survives_python_and_fits_the_printed_schema(mlpack, digits):
    text = mlpack("inspect", digits, "--json").stdout
    assert same(import_from(PYTHON, "mlpack_aot").parse_manifest(text).to_json(), json.loads(text))
    schema = json.loads(mlpack("inspect", "--schema").stdout)
    jsonschema.validate(json.loads(text), schema)
    assert {"format_version", "name", "functions", "symbols", "files"} <= set(schema["required"])


def test_a_newer_format_is_refused_by_name_before_anything_else(cpp):
    newer = {"format_version": 2, "functions": "reshaped"}
    message = "format_version is 2, and this release reads up to 1"
    assert message in cpp("Manifest", newer, status=1)
    with pytest.raises(ValueError, match=message):
        import_from(PYTHON, "mlpack_aot").parse_manifest(json.dumps(newer))


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("format_version", 0, "versions start at 1"),
        ("functions.0.inputs.0.max_shape", [1], "does not bound f32[1,seq]"),
        ("functions.0.inputs.0.max_shape", [2, 8], "does not bound f32[1,seq]"),
        ("functions.0.free_dims", [{"name": "seq", "min": 9, "max": 8}], "has the range 9..8"),
        ("functions", MANIFEST["functions"] * 2, 'the function "predict" is listed twice'),
        ("files", MANIFEST["files"] * 2, 'the file "libmodel.a" is listed twice'),
        ("files.0.size", -1, "is negative"),
        ("targets.0.weights.member_offset", -1, "is negative"),
        ("targets.0.functions", [], "does not list the package's functions"),
    ],
)
def test_a_manifest_that_contradicts_itself_is_refused(cpp, path, value, message):
    assert message in cpp("Manifest", changed(MANIFEST, path, value), status=1)


def test_a_build_spec_reads_as_people_write_it(cpp):
    spec = cpp(
        "PackageSpec",
        "name: a\nfunctions: {f: {model: a.onnx}}\ndims: {batch: 4, seq: 1..512}\noptimize: size\n",
        source="yaml",
    )
    assert (spec["dims"], spec["optimize"], spec["vectors"]) == (
        {"batch": "4", "seq": "1..512"},
        "size",
        True,
    )
