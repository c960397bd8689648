"""`mlpack run` on text, raw bytes and arrays of other types; batches; files of outputs; labels; --expect."""

import csv
import json

import numpy as np
import pytest
import tflite_models
from echo import Calls, assert_same, build_all, zipped
from harness import make_model, onnx_runtime

MODELS = {
    "rows": "float[n,3] x",
    "one": "float[1,3] x",
    "four": "float[4,3] x",
    "column": "float[n,1] x",
    "matrix": "float[1,1,2,3] x",
    "ids": "int32[1,m] x",
    "wide": "int64[n] x",
    "unsigned": "uint64[n] x",
    "hollow": make_model(
        "g (float[1,3] x) => (y) { s = Constant<value_ints=[1099511627776, 0]>() y = ConstantOfShape(s) }"
    ),
    "pair": "float[1,m] a, float[1,m] b",
    "half": "float16[1,3] x",
    "flags": "bool[1,3] x",
    "several": "float[n,1] sepal_length, int64[n] kind, int64 sr",
    "two": "float[1,3] a, float[1,2] b",
    "sums": make_model("g (float[1,3] x) => (float y) { y = ReduceSum<keepdims=0>(x) }"),
    "mixes": make_model("g (float[n,3] x) => (float[n,3] y) { y = Softmax<axis=0>(x) }"),
    "mixes_four": make_model("g (float[4,3] x) => (float[4,3] y) { y = Softmax<axis=0>(x) }"),
    "pools": make_model("g (float[n,3] x) => (float[1,3] y) { y = ReduceMax<axes=[0]>(x) }"),
    "adds": make_model("""
        g (float[1,3] x, float[1,3] s) => (float[1,3] y, float[1,3] t) { y = Add(x, s)  t = Add(x, s) }"""),
    "classify": make_model("""
        g (float[n,3] x) => (int64[n] label, float[n,3] p) {
            label = ArgMax<axis=1, keepdims=0>(x)  p = Softmax(x) }"""),
}
TABLE = [[1.5, -2, 1234.25], [0.125, 5, 6]]
MANY = np.random.default_rng(0).normal(size=(10, 3)).astype(np.float32)


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    flags = ["--dim", "n=1..4", "--dim", "m=1..8", "--state", "t=s"]
    return build_all(tmp_path_factory.mktemp("data"), MODELS, *flags)


@pytest.fixture
def calls(mlpack, package):
    np.save(mlpack.folder / "many.npy", MANY)
    return Calls(mlpack, package)


SAVED_TABLES = {
    "plain": "1.5,-2,1234.25\n0.125,5,6",
    "mark, CRLF and header": "\ufeffa,b,c\r\n1.5,-2,1234.25\r\n0.125,5,6\r\n",
    "tabs": "größe\tb\tc\r\n1,5\t-2\t1234,25\r\n0,125\t5\t6\r\n",
    "semicolons": "größe;b;c\n1,5;-2;1.234,25\n0,125;5;6\n",
    "commas and tabs": "1.5,\t-2,\t1234.25\n0.125,\t5,\t6\n",
    "title and units": "May, 2024;;\n;;\na;b;c\nmm;kg;%\n1,5;−2;1\u00a0234,25\n\n0,125;5;6\n;;\n",
    "remarks": "# exported\nRows:,2\n\na,b,c\n1.5, -2, 1234.25,\n0.125, 5, 6,\n",
    "quotes": '"a, first","b\nsecond","c"\n"1.5","-2","1,234.25"\n"0.125","5","6"\n',
    "quoted decimal commas": '"1,5",-2,"1234,25"\n"0,125",5,6\n',
    "separator line": "sep=|\n1.5|-2|1234.25\n0.125|5|6\n",
    "numpy.savetxt": "# a b c\n1.5e+00 -2.0e+00  1.23425e+03\n1.25e-01 5.0e+00 6.0e+00\n",
    "pandas": ",a,b,c\n0,1.5,-2.0,1234.25\n1,0.125,5.0,6.0\n",
    "pandas without names": ",0,1,2\n0,1.5,-2.0,1234.25\n1,0.125,5.0,6.0\n",
    "R": '"","a","b","c"\n"first",1.5,-2,1234.25\n"second",0.125,5,6\n',
    "offset": ",,,\n,a,b,c\n,1.5,-2,1234.25\n,0.125,5,6\n",
    "named columns": "id,x[2],x[0],x[1]\nfirst,1234.25,1.5,-2\nsecond,6,0.125,5\n",
}


@pytest.mark.parametrize("content", SAVED_TABLES.values(), ids=SAVED_TABLES)
def test_tables_as_people_save_them(calls, content):
    assert_same(calls("rows", "-i", calls.write("données d'été 1.csv", content)), TABLE)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("1,2,3\n4,,6\n", "line 2, column 2 is empty"),
        ("n/a,2,3\n4,5,6\n", 'line 1, column 1 has "n/a"'),
        ("#DIV/0!,2,3\n4,5,6\n", 'line 1, column 1 has "#DIV/0!"'),
        ("about 1,2,3\n4,5,6\n", 'has "about 1"'),
        ("1 kg,2 kg,3 kg\n4,5,6\n", 'has "1 kg"'),
        ("a,b,c\n1,2,3\nTotal,2,3\n", 'line 3, column 1 ("a") has "Total"'),
        ("1,2,3\n4,5\n", "line 2 has 2 columns, but line 1 has 3"),
        ("a,b,c\n1,5,2,3\n", "the header has 3 columns, but line 2 has 4"),
        ("1,5,2,5,3,5\n", "decimal marks"),
        ("1;2.5;3\n4;5,5;6\n", "both decimal points and decimal commas"),
        ("1;2;1.234\n", "--decimal point or --decimal comma"),
        ('1,2,"1,234"\n', "--decimal point or --decimal comma"),
        ("0,1,2\n3,4,5\n", "--header yes or --header no"),
        ("0,1,2\n1.5,-2.0,1234.25\n", "--header yes or --header no"),
        ("2021,2022,2023\n1.5,2.5,3.5\n", "--header yes or --header no"),
        ("a,b,c\n1,2,3\n,,\n4,5,6\n", "line 3 is a row without values"),
        ("a;b;c\r\n;;\r\n4;5;6\r\n", "line 2 is a row without values"),
        ("a,b,c,class\n1,2,3,0\n", "--columns 1-3"),
        ("x[0],x[1],x[2],id\nNA,NA,NA,first\n1,2,3,second\n", 'line 2, column 1 ("x[0]") has "NA"'),
        ("a,b,c\n", "no row of numbers"),
        ('1,2,"3\n4,5,6\n', "line 1 has a quote"),
        ("1,2,1e39\n", "cannot hold that"),
        (zipped("[Content_Types].xml", "xl/workbook.xml"), "a spreadsheet"),
    ],
)
def test_tables_that_are_refused(calls, content, words):
    assert words in calls.refusal("rows", "-i", calls.write("a.csv", content))


def test_flags_that_decide(calls):
    calls.write("a.csv", "1;2;1.234\n")
    assert_same(calls("rows", "-i", "a.csv", "--decimal", "point"), [[1, 2, 1.234]])
    assert_same(calls("rows", "-i", "a.csv", "--decimal", "comma"), [[1, 2, 1234]])
    calls.write("a.csv", "0,1,2\n3,4,5\n")
    assert_same(calls("rows", "-i", "a.csv", "--header", "yes"), [[3, 4, 5]])
    assert_same(calls("rows", "-i", "a.csv", "--header", "no"), [[0, 1, 2], [3, 4, 5]])
    calls.write("a.csv", "name,a,b,c\nx,1,2,3\n")
    assert_same(calls("rows", "-i", "a.csv", "--columns", "c,2-3"), [[3, 1, 2]])
    assert "no column" in calls.refusal("rows", "-i", "a.csv", "--columns", "d")


def test_shapes_of_tables(calls):
    assert_same(calls("matrix", "-i", calls.write("a.csv", "1,2,3\n4,5,6\n")), [[[[1, 2, 3], [4, 5, 6]]]])
    assert_same(calls("matrix", "-i", calls.write("a.csv", "1,2,3,4,5,6\n")), [[[[1, 2, 3], [4, 5, 6]]]])
    assert_same(calls("one", "-i", calls.write("a.txt", "1\n2\n3\n")), [[1, 2, 3]])
    assert_same(calls("column", "-i", calls.write("a.csv", "sep=;\nwert\n1,5\n2\n")), [[1.5], [2]])
    assert "sep=;" in calls.refusal("column", "-i", calls.write("a.csv", "1,5\n2,5\n"))
    assert "sep=;" in calls.refusal("column", "-i", calls.write("a.csv", "1,5\n"))
    assert_same(calls("wide", "-i", calls.write("a.csv", f"{2**62 + 1}\n-1\n")), [2**62 + 1, -1], np.int64)


def test_columns_go_to_the_inputs_that_they_name(calls):
    calls.write("a.csv", "note,kind,Sepal Length\nfirst,2,5.1\nsecond,0,4.9\n")
    calls.write("a.json", json.dumps([{"kind": 2, "sepal_length": 5.1}, {"sepal_length": 4.9, "kind": 0}]))
    calls.write("b.csv", 'kind,sepal_length\n1.200,"5,1"\n')
    assert_same(calls.all("several", "-i", "b.csv", "-i", "sr=1")["kind_out"], [1200], np.int64)
    for name in ["a.json", "a.csv"]:
        length, kind, rate = calls.all("several", "-i", name, "-i", "sr=16000").values()
        assert_same(length, [[5.1], [4.9]])
        assert_same(kind, [2, 0], np.int64)
        assert_same(rate, 16000, np.int64)
    assert 'no use is made of "note"' in calls.notes


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(TABLE, indent=2).replace("\n", "\r\n").encode("utf-8-sig"),
        json.dumps({"x": TABLE}).encode("utf-8-sig"),
        json.dumps({"shape": [2, 3], "data": TABLE[0] + TABLE[1]}),
        json.dumps({"inputs": [{"name": "x", "shape": [2, 3], "datatype": "FP32", "data": TABLE}]}),
        json.dumps({"instances": [[str(number) for number in row] for row in TABLE]}),
        "".join(json.dumps({"x": row}) + "\n\n" for row in TABLE),
    ],
)
def test_forms_of_json(calls, content):
    assert_same(calls("rows", "-i", calls.write("a.json", content)), TABLE)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("[[1, 2, 3], [4, 5]]", "[1] is an array of 2, but the first at its depth is an array of 3"),
        ('{"x": [[1, null, 3]]}', '"x"[0][1] is null'),
        ('[["1,5", 2, 3]]', '[0][0] is "1,5"'),
        ("[[1, 2, 3],\n]", "line 2"),
        ('{"a": 1, "b": 2, "c": 3}', 'has no input "a"'),
        ('{"shape": [2, 3], "data": [1, 2]}', "its shape takes 6"),
        ("[1, 2, 3, 4, 5, 6]", "must be f32[n,3], but is [6]"),
        ("[" * 100, "nests deeper"),
    ],
)
def test_json_that_is_refused(calls, content, words):
    assert words in calls.refusal("rows", "-i", calls.write("a.json", content))


def test_literals(calls):
    a, b = calls.all("two", "-i", "b=[[NaN, -Infinity]]", "-i", "-1.5,2,1e3").values()
    assert_same(a, [[-1.5, 2, 1000]])
    assert_same(b, [[np.nan, -np.inf]])
    assert_same(calls("ids", "-i", "x=101 2023 102"), [[101, 2023, 102]], np.int32)
    assert_same(calls("flags", "-i", "true,0,1"), [[True, False, True]], bool)
    assert "1.5 at [1]" in calls.refusal("ids", "-i", "1,1.5")
    assert "must be f32[n,1]" in calls.refusal("column", "-i", "1,5")
    assert "./7 for the file" in calls.refusal("wide", "-i", calls.write("7", "8"))
    assert_same(calls("wide", "-i", "./7"), [8], np.int64)


def test_standard_input(calls):
    MANY[:1].tofile(calls.folder / "raw")
    np.save(calls.folder / "npy.npy", MANY[:1])
    calls.write("csv", "a;b;c\n" + ";".join(str(x).replace(".", ",") for x in MANY[0]))
    calls.write("json", json.dumps(MANY[0].tolist()))
    for name in ["raw", "npy.npy", "csv", "json"]:
        with (calls.folder / name).open("rb") as file:
            assert_same(calls("one", "-i", "x=-", stdin=file), MANY[:1])
    assert "standard input is empty" in calls.refusal("one", "-i", "-", input="")
    assert "only once" in calls.refusal("two", "-i", "-", "-i", "-", input="1,2,3", status=2)


def test_raw_bytes(calls):
    assert_same(calls("one", "-i", calls.write("a.bin", MANY.tobytes())), MANY)
    assert "a row takes 12" in calls.refusal("one", "-i", calls.write("a.bin", bytes(16)))
    calls.write("a.bin", MANY[:1].astype("f8").tobytes())
    assert "--raw-type" in calls.refusal("one", "-i", "a.bin")
    assert_same(calls("one", "-i", "a.bin", "--raw-type", "f64"), MANY[:1])
    assert_same(calls("ids", "-i", calls.write("a", "abc"), "--raw-type", "u8"), [[97, 98, 99]], np.int32)
    assert "cannot hold" in calls.refusal("flags", "-i", calls.write("a.bin", b"\0\1\2"))


def test_arrays_are_converted_when_the_values_fit(calls):
    def given(array):
        np.save(calls.folder / "a.npy", array)
        return "-i", "a.npy"

    assert_same(calls("one", *given(np.array([0.1, np.inf, np.nan]))), [[0.1, np.inf, np.nan]])
    assert "from float64 to float32" in calls.notes and "batch axis of 1" in calls.notes
    assert_same(calls("one", *given(np.array([[2**24, -1, 0]], ">i8"))), [[2**24, -1, 0]])
    assert_same(calls("half", *given(np.array([[65504, 0.1, 1e-9]]))), [[65504, 0.1, 0]], np.float16)
    assert_same(calls("ids", *given(np.array([2**31 - 1, -(2**31)]))), [[2**31 - 1, -(2**31)]], np.int32)
    assert_same(calls("ids", *given(np.array([[3.0]]))), [[3]], np.int32)
    for function, array, words in [
        ("one", np.array([[0, 2**24 + 1, 0]]), "16777217 at [0,1]"),
        ("half", np.array([[0, 0, 65520.0]]), "65520.0 at [0,2]"),
        ("ids", np.array([[2**31]]), "2147483648 at [0,0]"),
        ("ids", np.array([[np.nan]]), "nan at [0,0]"),
        ("wide", np.array([2**63], np.uint64), "9223372036854775808 at [0]"),
        ("wide", np.array([2.0**63]), "at [0]"),
        ("one", np.zeros((3, 1), np.float32), "but is f32[3,1] in a.npy"),
        ("matrix", np.zeros((1, 3, 2, 1), np.float32), "transpose"),
        ("four", np.zeros(3, np.float32), "must be f32[4,3]"),
    ]:
        assert words in calls.refusal(function, *given(array))


def test_numbers_for_a_quantised_input(mlpack):
    model = tflite_models.Model()
    model.main.give("RESHAPE", [model.main.input((1, 3), "int8", (0.25, -3), name="x"), [1, 3]])
    calls = Calls(mlpack, mlpack.build(model.save(mlpack.folder / "q.tflite"), "--scalar"))
    np.save(calls.folder / "a.npy", np.array([[1, 2, 3]]))
    for given in ["a.npy", calls.write("a.csv", "1.0,2.0,3.0"), "1,2,3"]:
        assert "--integers real or --integers stored" in calls.refusal("-i", given)
        assert_same(calls("-i", given, "--integers", "real"), [[1, 5, 9]], np.int8)
        assert_same(calls("-i", given, "--integers", "stored"), [[1, 2, 3]], np.int8)
    assert_same(calls("-i", calls.write("a.csv", "0.5,2,99")), [[-1, 5, 127]], np.int8)
    assert "1 value outside -31.25..32.5" in calls.notes
    for expected, status in [("1,5,9", 0), ("1,5,10", 3), ("1.1,2.0,3.0", 0), ("1.2,2.0,3.0", 3)]:
        mlpack("run", calls.package, "-i", "1.0,2,3", "--expect", expected, status=status)
    assert "9 (3)" in mlpack("run", calls.package, "-i", "1.0,2,3", "--top", "1").stdout


@pytest.mark.parametrize(
    ("function", "batches"),
    [("one", "10 batches of 1"), ("four", "3 batches of 4"), ("rows", "3 batches of 4")],
)
def test_rows_beyond_the_batch_are_run_in_batches(calls, function, batches):
    assert_same(calls(function, "-i", "many.npy"), MANY)
    assert f"10 rows are run in {batches}" in calls.notes


def test_outputs_of_batches(calls):
    got, expected = calls.all("classify", "-i", "many.npy"), onnx_runtime(MODELS["classify"], {"x": MANY})
    assert_same(got["label"], expected["label"], np.int64)
    np.testing.assert_allclose(got["p"], expected["p"], atol=1e-6)
    np.testing.assert_allclose(calls("sums", "-i", "many.npy"), MANY.sum(1), atol=1e-6)
    assert_same(calls("four", "-i", "1,2,3"), [[1, 2, 3]])
    assert_same(calls.all("two", "-i", "many.npy", "-i", "4,5")["b_out"], [[4, 5]] * 10)
    assert 'has 10 rows, but "b" has 2' in calls.refusal("two", "-i", "many.npy", "-i", "[[1,2],[3,4]]")
    calls.mlpack("run", calls.package, "four", "-i", "many.npy", "--bench", "--repeat", "2")


def test_state_passes_between_batches(calls):
    np.testing.assert_allclose(calls("adds", "-i", "many.npy"), MANY.cumsum(0), atol=1e-6)
    assert "--reset" in calls.notes
    assert_same(calls("adds", "-i", "many.npy", "--reset"), MANY)


def test_rows_that_are_no_batch_are_refused(calls):
    assert "may be one sequence" in calls.refusal("mixes", "-i", "many.npy")
    assert "may be one sequence" in calls.refusal("mixes_four", "-i", "many.npy")
    assert "may be one sequence" in calls.refusal("mixes_four", "-i", "1,2,3")
    assert "may be one sequence" in calls.refusal("pools", "-i", "many.npy")


def test_outputs_as_csv_and_json(calls):
    run = calls.mlpack
    odd = np.float32([[0.1, np.nan, -np.inf], [1e-45, 3, 3.4028235e38]])
    np.save(calls.folder / "odd.npy", odd)
    for name in ["out.csv", "out.json"]:
        run("run", calls.package, "rows", "-i", "odd.npy", "-o", name)
        run("run", calls.package, "rows", "-i", "odd.npy", "--expect", name, "--atol", "0")
    assert_same(np.loadtxt(calls.folder / "out.csv", np.float32, delimiter=","), odd)
    assert_same(
        np.float32(json.loads((calls.folder / "out.json").read_text(), parse_constant=pytest.fail)["x_out"]),
        odd,
    )

    expected = calls.all("classify", "-i", "many.npy")
    calls.write("labels.txt", 'cat\n"big", dog\nfox\n')
    run("run", calls.package, "classify", "-i", "many.npy", "-o", "out.csv", "--labels", "labels.txt")
    header, *rows = csv.reader((calls.folder / "out.csv").read_text().splitlines())
    assert header == ["label", "p[cat]", 'p["big", dog]', "p[fox]"]
    assert_same(np.float32(rows), np.column_stack(list(expected.values())))
    run("run", calls.package, "classify", "-i", "many.npy", "--expect", "out.csv", "--atol", "0")
    run("run", calls.package, "classify", "-i", "many.npy", "-o", "out.npy", "--only", "p")
    assert_same(np.load(calls.folder / "out.npy"), expected["p"])


def test_a_name_is_no_formula_in_a_spreadsheet(mlpack):
    model = make_model("g (float[1] x) => (float[1] y, float[1] z) { y = Neg(x) z = Abs(x) }")
    model.graph.output[0].name = model.graph.node[0].output[0] = "=SUM(A1)\n"
    package = mlpack.build(model, "--scalar")
    mlpack("run", package, "-i", "2", "-o", "out.csv")
    header, row = csv.reader((mlpack.folder / "out.csv").read_text().splitlines())
    assert header[0].startswith("'=SUM") and row == ["-2.0", "2.0"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "cat \r\n\r\nbig dog\r\nrenard âgé\r\n".encode("utf-8-sig")),
        ("a.txt", "Labels\ncat\nbig dog\nrenard âgé\n"),
        ("a.txt", "0 cat\n1 big dog\n2 renard âgé\n"),
        ("a.txt", "0: cat\n2: renard âgé\n1: big dog\n"),
        ("a.txt", "cat, big dog, renard âgé"),
        ("a.csv", 'Classes;;\nindex;display_name;mid\n0;cat;/m/1\n2;renard âgé;/m/3\n1;"big dog";/m/2\n'),
        ("a.csv", "name,id\ncat,1\nbig dog,2\nrenard âgé,3\n"),
        ("a.json", '["cat", "big dog", "renard âgé"]'),
        ("a.json", json.dumps({"2": ["n2", "renard âgé"], "0": ["n0", "cat"], "1": ["n1", "big dog"]})),
        ("a.json", json.dumps({"big dog": 1, "cat": 0, "renard âgé": 2})),
        ("a.json", json.dumps({"layers": 2, "id2label": {"0": "cat", "1": "big dog", "2": "renard âgé"}})),
    ],
)
def test_files_of_labels(calls, name, content):
    printed = calls.mlpack(
        "run", calls.package, "one", "-i", "3,2,1", "--labels", calls.write(name, content), "--json"
    )
    (top,) = json.loads(printed.stdout)["outputs"][0]["top"]
    assert [entry["label"] for entry in top] == ["cat", "big dog", "renard âgé"]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.txt", "background\na\nb\nc\n", 'if the first, "background"'),
        ("a.txt", "a\nb\n", "has 2 labels, but the model has 3 classes"),
        ("a.json", '{"0": "a", "1": "b", "3": "c"}', "no name for the class 2"),
        ("a.txt", "0 cat\n2 fox\n1 dog\n", "indices or parts of the names"),
        ("a.csv", "0,a\n1,b\n1,c\n", "names the class 1 twice"),
        ("a.txt", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "Git LFS pointer"),
    ],
)
def test_labels_that_are_refused(calls, name, content, words):
    assert words in calls.refusal("one", "-i", "3,2,1", "--labels", calls.write(name, content))


def test_expect_takes_what_another_engine_gave(calls):
    def run(*arguments, status=0):
        return calls.mlpack("run", calls.package, "classify", "-i", "many.npy", *arguments, status=status)

    expected = onnx_runtime(MODELS["classify"], {"x": MANY})
    np.savez(calls.folder / "call.npz", x=MANY, **expected)
    np.save(calls.folder / "p.npy", expected["p"].astype(float))
    assert "p agrees with call.npz" in run("--expect", "call.npz").stdout
    assert 'gives nothing for "label"' in run("--expect", "p=p.npy").stderr
    calls.write("printed.json", run("-o", "folder", "--json").stdout)
    run("--expect", "folder", "--atol", "0")
    run("--expect", "printed.json", "--atol", "0")

    expected["p"][7, 1] += 0.01
    np.savez(calls.folder / "off.npz", **expected)
    done = run("--expect", "off.npz", "-o", "kept.npz", status=3)
    assert "p differs from off.npz in 1 of 30 elements\n  most at [7,1]" in done.stdout
    assert '"p" is not as expected' in done.stderr and (calls.folder / "kept.npz").exists()
    label, p = json.loads(run("--expect", "off.npz", "--json", status=3).stdout)["comparison"]
    assert label["agrees"] and not p["agrees"] and p["max_difference"] == pytest.approx(0.01, abs=1e-6)


@pytest.mark.parametrize(
    ("expected", "flags", "status"),
    [
        ("100,1.009,0", "", 0),
        ("100,1.011,0", "", 3),
        ("100,1.5,0", "--atol 0.5", 0),
        ("100,1.5,0", "--atol 0.49", 3),
        ("101,1,0", "--rtol 0.01", 0),
        ("100,1.5,0", "--rtol 0.01", 3),
        ("100,1.5,0", "--tolerance 0.01", 0),
        ("100,nan,0", "--atol 1e9", 3),
        ("inf,1,0", "--rtol 1e9", 3),
        ("100,1", "", 3),
        ("absent.npy", "", 1),
        ("y=1,2,3", "", 1),
        ("100,1,0", "--atol -1", 2),
    ],
)
def test_tolerances(calls, expected, flags, status):
    calls.mlpack(
        "run", calls.package, "one", "-i", "100,1,0", "--expect", expected, *flags.split(), status=status
    )


def test_what_no_tolerance_covers(calls):
    run = calls.mlpack
    run("run", calls.package, "wide", "-i", 2**62, "--expect", 2**62 + 1, "--atol", "5", status=3)
    np.save(calls.folder / "turned.npy", MANY.T)
    assert (
        "expected f32[3,10], found f32[10,3]"
        in run("run", calls.package, "rows", "-i", "many.npy", "--expect", "turned.npy", status=3).stdout
    )
    np.savez(calls.folder / "inputs.npz", a=MANY, b=MANY[:, :2])
    assert "none of the outputs" in calls.refusal("two", "-i", "inputs.npz", "--expect", "inputs.npz")


@pytest.mark.parametrize("name", ["y.json", "y.csv"])
def test_integers_above_63_bits_are_exact_in_text(calls, name):
    numbers = [2**64 - 2, 2**63 + 1, 3]
    given = ",".join(map(str, numbers))
    calls.mlpack("run", calls.package, "unsigned", "-i", given, "-o", name)
    assert_same(calls("unsigned", "-i", name), numbers, np.uint64)
    calls.mlpack("run", calls.package, "unsigned", "-i", given, "--expect", name)
    calls.mlpack(
        "run", calls.package, "unsigned", "-i", given.replace("14,", "13,"), "--expect", name, status=3
    )


@pytest.mark.parametrize(("name", "text"), [("y.json", '{\n  "y": []\n}\n'), ("y.csv", "")])
def test_empty_rows_are_not_written_out(calls, name, text):
    calls.mlpack("run", calls.package, "hollow", "-i", "1,2,3", "-o", name, timeout=60)
    assert (calls.folder / name).read_text() == text


def test_a_table_of_single_columns_with_a_free_width_reads_back(calls):
    run = ["run", calls.package, "pair", "-i", "a=[[1]]", "-i", "b=[[2]]"]
    calls.mlpack(*run, "-o", "y.csv")
    assert calls.mlpack(*run, "--expect", "y.csv").stdout.count("agrees") == 2


@pytest.mark.parametrize(
    ("reference", "output"),
    [
        ("x_out=gold/output_0.npy", "gold/output_0.npy"),
        ("./gold/output_0.npy", "gold/output_0.npy"),
        ("gold/output_0.npy", "gold"),
    ],
)
def test_the_reference_is_not_replaced(calls, reference, output):
    calls.mlpack("run", calls.package, "one", "-i", "1,2,3", "-o", "gold")
    assert "would replace" in calls.refusal(
        "one", "-i", "4,5,6", "--expect", reference, "-o", output, status=2
    )
    assert_same(np.load(calls.folder / "gold/output_0.npy"), [[1, 2, 3]])


def test_labels_that_start_with_a_number_keep_their_order(calls):
    names = ["2 people", "0 people", "1 person"]
    labels = calls.write("a.txt", "\n".join(names))
    printed = calls.mlpack("run", calls.package, "one", "-i", "3,2,1", "--labels", labels, "--json")
    assert [entry["label"] for entry in json.loads(printed.stdout)["outputs"][0]["top"][0]] == names


def test_a_masked_logit_does_not_blind_the_comparison(calls):
    run = ["run", calls.package, "one", "-i", "-1e9,2,3", "--expect"]
    calls.mlpack(*run, "-1e9,2,3.0001")
    calls.mlpack(*run, "-1e9,2,3.01", status=3)


def test_files_go_to_the_inputs_of_their_names(calls):
    for name, value in (("a", 1), ("b", 2), ("b_test", 2), ("a_test", 1)):
        np.save(calls.folder / f"{name}.npy", np.float32([[value]]))
    assert_same(calls("pair", "-i", "b.npy", "-i", "a.npy"), [[1]])
    assert_same(calls("pair", "-i", "a_test.npy", "-i", "b_test.npy"), [[1]])
    assert "b=b_test.npy" in calls.refusal("pair", "-i", "b_test.npy", "-i", "a_test.npy")


def test_an_input_is_not_replaced(calls):
    for given in ("many.npy", "x=./many.npy"):
        assert "would replace" in calls.refusal("sums", "-i", given, "-o", "many.npy", status=2)
    assert_same(np.load(calls.folder / "many.npy"), MANY)


def test_a_folder_of_outputs_keeps_its_numbers_and_holds_one_run(calls):
    run = ["two", "-i", "1,2,3", "-i", "4,5", "-o"]
    calls.mlpack("run", calls.package, *run, "one", "--only", "b_out")
    assert [path.name for path in (calls.folder / "one").iterdir()] == ["output_1.npy"]
    calls.mlpack("run", calls.package, *run, "one")
    assert "output_0.npy" in calls.refusal(*run, "one", "--only", "b_out")
