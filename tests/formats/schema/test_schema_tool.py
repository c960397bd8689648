"""mlpk-schema as its user meets it: the IR, mistakes, regions, --check and releases."""

import json

import pytest
from harness import ROOT, execute
from schema_tool import SAMPLE, TOOL, Project, ir_of

POINT = "struct: point, doc: d, fields: {x: {type: int32_t, doc: d}}"
BASE = "object: Base, tag: kind, doc: d, fields: {size: {type: Int, doc: d}}"
COLOUR = "enum: Colour, doc: d, values: {Red: {number: 1, doc: d}}"


def record(kind, name, fields, more=""):
    """Each field is a type, which may be followed by further keys."""
    parts = []
    for field, text in fields.items():
        spelling, _, rest = text.partition("; ")
        parts.append(f'{field}: {{type: "{spelling}", doc: d, {rest}}}')
    return f"{kind}: {name}, doc: d, fields: {{{', '.join(parts)}}}, {more}"


def an_object(more="", **fields):
    return record("object", "A", fields, more)


def a_struct(more="", **fields):
    return record("struct", "a", fields, more)


def test_the_repository_is_up_to_date_and_compatible():
    assert execute(TOOL, "--check", cwd=ROOT).stdout == ""


def test_the_ir_has_indices_in_preorder_and_types_spelled_out():
    ir = ir_of(SAMPLE / "project.yaml")
    places = {name: ir[name]["hierarchy"] for name in ("Shape", "Polygon", "Square", "Circle", "Group")}
    assert [(place["index"], place["child_slots"]) for place in places.values()] == [
        (0, 4),
        (1, 1),
        (2, 0),
        (3, 0),
        (4, 0),
    ]
    assert [place["key"] for place in places.values()] == ["shape", "polygon", "box", "circle", "group"]
    width = ir["Margin"]["fields"][0]["type"]
    assert (width["kind"], width["alias"]) == ("union", "Size")
    assert [argument["kind"] for argument in width["arguments"]] == ["int", "string"]


def test_a_back_end_needs_only_the_ir(tmp_path):
    project = Project(tmp_path, [POINT], "files: [{path: m.rs, backend: rust, select: [m]}]")
    project()
    (tmp_path / "ir.json").write_text(project("--ir").stdout)
    (tmp_path / "m.yaml").unlink()
    assert (
        execute(TOOL, "--emit", "rust", tmp_path / "ir.json", "m").stdout == (tmp_path / "m.rs").read_text()
    )


MISTAKES = [
    ("object: A", '"A" has no doc string'),
    ('object: A, doc: " "', '"A" has no doc string'),
    ("object: A, doc: d, fields: {x: {type: Int}}", '"A.x" has no doc string'),
    ("struct: a, doc: d, fields: {x: {type: int}}", '"a.x" has no doc string'),
    ("enum: E, doc: d, values: {X: {number: 1}}", '"X" has no doc string'),
    ("objcet: A, doc: d", 'did you mean "object"?'),
    ("object: A, doc: d, feilds: {}", 'did you mean "fields"?'),
    ("object: A, doc: d, doc: e", 'the key "doc" appears twice'),
    ("object: 2A, doc: d", "is not a valid name"),
    ("object: Base, doc: d", "is already declared"),
    ("object: Int, doc: d", "is a built-in type"),
    ("object: A, doc: d, custom: [eqaul]", 'did you mean "equal"?'),
    ("object: A, doc: d, extends: Bsae", 'did you mean "Base"?'),
    ("object: A, doc: d, extends: A", "is not another object"),
    ("object: A, doc: d, extends: point", "is not another object"),
    ("object: A, doc: d, extends: Base, key: base", 'has the same key as "Base"'),
    ("object: A, doc: d, extends: Base, tag: other", "only the root"),
    ("object: A, doc: d, abstract: true", "needs a tag"),
    (an_object("extends: Base", size="Int"), "is already inherited"),
    (an_object("extends: Base", kind="Int"), "is the hierarchy's tag"),
    (an_object(x="Map[String, Array[Strnig]]"), 'did you mean "String"'),
    (an_object(x="Later"), "move it above"),
    (an_object(x="Array[Int"), 'expected "]" at the end'),
    (an_object(x="Array"), "write it like Array[Int]"),
    (an_object(x="Int[Int]"), "write it like Int"),
    (an_object(x="Map[Int, Int]"), "the keys of a Map are String"),
    (an_object(x="Union[String, Colour]"), "cannot tell Colour from"),
    (an_object(x="Optional[Optional[Int]]"), "cannot tell the two levels"),
    (an_object(x="Optional[A]"), "would contain itself"),
    (an_object(x="Array[point]"), "point is a C type"),
    (an_object(x="Unsettled"), "which is unstable"),
    (an_object(x="Int; default: many"), "expected an integer, found a string"),
    (an_object(x="Array[Colour]; default: [rde]"), 'did you mean "red"?'),
    (an_object(x="Base; default: {}"), "the only default of an object"),
    (an_object(x="Optional[Int]; default: 1"), "choose one of"),
    (a_struct(x="String"), "has no fixed layout"),
    (a_struct(x="Ptr[Base]"), "has no fixed layout"),
    (a_struct(x="void"), "use Ptr[void]"),
    (a_struct(x="a"), "use Ptr[a]"),
    (a_struct(x="Const[int]"), "Const goes directly inside Ptr"),
    (a_struct(x="Fixed[int, 0]"), "expected a length"),
    (a_struct(x="uint32"), 'did you mean "uint32_t"'),
    ('function: f, doc: d, parameters: {x: "Fixed[int, 2]"}', "C does not pass arrays"),
    ("enum: E, doc: d, values: {X: {doc: d}}", 'the field "number" is missing'),
    ("enum: E, doc: d, values: {X: {number: 1, doc: d}, Y: {number: 1, doc: d}}", "the same number"),
    ("enum: E, doc: d, base: uint8_t, values: {X: {number: 256, doc: d}}", "256 does not fit in uint8_t"),
    ("constant: C, doc: d, type: int8_t, value: -129", "-129 does not fit in int8_t"),
]


@pytest.mark.parametrize(("declaration", "message"), MISTAKES)
def test_a_mistake_is_named_with_its_file_and_line(tmp_path, declaration, message):
    before = [POINT, BASE, COLOUR, "object: Unsettled, doc: d, unstable: true"]
    errors = Project(tmp_path, [*before, declaration, "object: Later, doc: d"])(status=1).stderr
    assert errors.startswith("error: m.yaml:7:")
    assert errors.count("error:") == 1
    assert message in errors


def test_one_run_reports_every_faulty_declaration_and_writes_nothing(tmp_path):
    declarations = ["object: B", an_object(x="B"), "enum: C, doc: d"]
    project = Project(tmp_path, declarations, "files: [{path: m.md, backend: markdown, select: [m]}]")
    lines = [line for line in project(status=1).stderr.splitlines() if line.startswith("error:")]
    assert [line.split(":")[2] for line in lines] == ["3", "5"]
    assert not (tmp_path / "m.md").exists()


def test_types_nest_up_to_the_stated_limit(tmp_path):
    def nested(depth):
        return [an_object(x="Array[" * depth + "Int" + "]" * depth)]

    Project(tmp_path, nested(28))()
    assert "nests deeper than 28" in Project(tmp_path, nested(29))(status=1).stderr


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("backend: rsut, select: [m]", 'did you mean "rust"?'),
        ("backend: c, select: [piont]", 'did you mean "point"?'),
        ("backend: c, select: [Base]", 'cannot express the object "Base"'),
        ("backend: c, select: [a]", '"a" uses "point", which is not selected'),
    ],
)
def test_a_wrong_output_is_named(tmp_path, output, message):
    project = Project(tmp_path, [POINT, BASE, a_struct(x="point")], f"files: [{{path: out, {output}}}]")
    errors = project(status=1).stderr
    assert "project.yaml: for out:" in errors
    assert message in errors


@pytest.mark.parametrize(
    ("opening", "closing", "backend", "expected", "newline"),
    [
        ("/*", " */", "c", "typedef struct point {", "\n"),
        ("/*", " */", "c", "typedef struct point {", "\r\n"),
        ("//", "", "rust", "pub struct point {", "\n"),
        ("#", "", "python-ctypes", "class point(", "\n"),
        ("<!--", " -->", "markdown", "### point", "\n"),
    ],
)
def test_regions_are_filled_and_the_rest_is_kept(tmp_path, opening, closing, backend, expected, newline):
    def marker(words):
        return f"{opening} mlpk-schema {words}{closing}{newline}".encode()

    head = b"odd   spacing \t\xff" + newline.encode() + marker(f"begin {backend} point")
    middle = marker("end") + b"mlpk-schema end is no marker here\n" + marker(f"begin {backend} Colour")
    tail = marker("end") + b"no newline at the end"
    path = tmp_path / "file"
    path.write_bytes(head + b"outdated\n" + middle + tail)
    project = Project(tmp_path, [POINT, COLOUR], "regions: [file]")
    assert "file is out of date" in project("--check", status=3).stdout
    assert b"outdated" in path.read_bytes()

    project()
    filled = path.read_bytes()
    assert filled.startswith(head) and filled.endswith(tail) and b"outdated" not in filled
    first, second = filled.split(middle)
    assert expected.encode() in first and b"Colour" in second
    assert first.count(b"\n") == first.count(newline.encode())

    written = path.stat().st_mtime_ns
    assert project().stderr == ""
    assert (path.read_bytes(), path.stat().st_mtime_ns) == (filled, written)
    project("--check")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n// mlpk-schema begin c m\nkept\n", "file:2: this region has no end"),
        (
            "// mlpk-schema begin c m\n// mlpk-schema begin c m\n// mlpk-schema end\n",
            "file:1: this region has no",
        ),
        ("\n\n// mlpk-schema end\n", "file:3: this ends a region that has not begun"),
        ("// mlpk-schema start c m\n// mlpk-schema end\n", "file:1: a marker reads"),
        ("// mlpk-schema begin c pont\n// mlpk-schema end\n", "file:1: no module or declaration is called"),
        ("plain\n", "file has no region"),
    ],
)
def test_a_broken_region_leaves_its_file_alone(tmp_path, text, message):
    (tmp_path / "file").write_text(text)
    assert message in Project(tmp_path, [POINT], "regions: [file]")(status=1).stderr
    assert (tmp_path / "file").read_text() == text


def test_check_sees_a_missing_file_an_edited_file_and_a_changed_schema(tmp_path):
    project = Project(tmp_path, [POINT], "files: [{path: new/m.h, backend: c, select: [m]}]")
    for change in (
        lambda: None,
        lambda: (tmp_path / "new/m.h").write_text("edited"),
        lambda: project.declare([POINT, COLOUR]),
    ):
        change()
        assert "new/m.h is out of date" in project("--check", status=3).stdout
        project()
        project("--check")


def constant(value, more=""):
    return f"constant: C, doc: d, type: Int, value: {value}, {more}"


RESERVED = a_struct(x="Ptr[void]", reserved="Fixed[Ptr[void], 2]")
CHILD = "object: Child, doc: d, extends: Base"
FUNCTION = "function: f, doc: d, parameters: {x: int}"

# The released declarations, the new ones, and what is wrong with the change.
CHANGES = [
    ([POINT], [POINT.replace("doc: d", "doc: new"), COLOUR], None),
    ([POINT, COLOUR], [POINT], "Colour was removed"),
    (["object: B, doc: d, unstable: true", POINT], [POINT], None),
    ([POINT], [POINT + ", unstable: true"], "point became unstable"),
    ([POINT], ["handle: point, doc: d"], "point changed its kind"),
    ([constant(1)], [constant(2)], "C changed its value from 1 to 2"),
    ([constant(1, "grows: true")], [constant(2, "grows: true")], None),
    ([constant(2, "grows: true")], [constant(1, "grows: true")], "C changed its value"),
    ([COLOUR], [COLOUR.replace("{Red", "{Blue: {number: 2, doc: d}, Red")], None),
    ([COLOUR], [COLOUR.replace("1", "2")], "Colour.Red changed its number"),
    ([COLOUR], [COLOUR.replace("1", "1, key: rouge")], "Colour.Red changed its key"),
    ([COLOUR], [COLOUR.replace("Red", "Blue")], "Colour.Red was removed"),
    ([an_object(x="Int")], [an_object(y="Int; default: 1", z="Optional[Int]", x="Int")], None),
    ([an_object(x="Int")], [an_object(x="Int", y="Int")], "A.y is required"),
    ([an_object(x="Int; default: 1")], [an_object(x="Int")], "A.x is required"),
    ([an_object(x="Int; default: 1")], [an_object(x="Int; default: 2")], "A.x changed its default"),
    ([an_object(x="Int", y="Int")], [an_object(x="Int")], "A.y was removed"),
    ([an_object(x="Array[Int]")], [an_object(x="Array[Float]")], "from Array[Int] to Array[Float]"),
    ([BASE, CHILD], [BASE, "object: Middle, doc: d, extends: Base", CHILD.replace("Base", "Middle")], None),
    ([BASE, CHILD], [BASE, CHILD + ", key: kid"], "Child changed its key"),
    ([BASE, CHILD], [BASE, "object: Child, doc: d, tag: kind"], "Child no longer extends Base"),
    ([BASE], [BASE.replace("kind", "type")], "Base changed its tag"),
    ([a_struct(x="int", y="int")], [a_struct(y="int", x="int")], "a.x changed its offset"),
    ([a_struct(x="size_t")], [a_struct(x="uint64_t")], "a.x changed its type"),
    ([a_struct(x="int")], [a_struct(x="int", y="int")], "a changed its size"),
    ([a_struct("grows: true", x="int")], [a_struct("grows: true", x="int", y="int")], None),
    ([a_struct(x="int", y="char")], [a_struct(x="int", y="char", z="char")], "a.z lies neither"),
    ([RESERVED], [a_struct(x="Ptr[void]", y="size_t", reserved="Fixed[Ptr[void], 1]")], None),
    (
        [RESERVED],
        [a_struct(x="Ptr[void]", y="int64_t", reserved="Fixed[Ptr[void], 1]")],
        "a changed its size",
    ),
    ([FUNCTION], [FUNCTION.replace("x:", "renamed:")], None),
    ([FUNCTION], [FUNCTION.replace("int", "int, y: int")], "from (int) to (int, int)"),
    ([FUNCTION], [FUNCTION + ", returns: int"], "f changed its type from void to int"),
]


@pytest.mark.parametrize(("released", "current", "problem"), CHANGES)
def test_check_holds_a_change_against_the_release(tmp_path, released, current, problem):
    project = Project(tmp_path, released, "released: released.json")
    project("--release")
    project("--check")
    project.declare(current)
    assert (problem or "") in project("--check", status=3 if problem else 0).stdout


def test_only_force_releases_an_incompatible_schema(tmp_path):
    project = Project(tmp_path, [POINT], "released: released.json")
    assert "released.json" in project("--check", status=1).stderr
    project("--release")
    project.declare([COLOUR])
    assert "point was removed" in project("--release", status=3).stdout
    project("--check", status=3)
    project("--release", "--force")
    project("--check")
    assert [one["name"] for one in json.loads((tmp_path / "released.json").read_text())["declarations"]] == [
        "Colour"
    ]


@pytest.mark.parametrize(
    "arguments", [["--chekc"], ["--check", "--ir"], ["--force"], ["a", "b"], ["--emit", "c"]]
)
def test_wrong_usage(arguments):
    assert "usage:" in execute(TOOL, *arguments, status=2).stderr
