"""`mlpack run` on tables that are read a part at a time, and on text that is not UTF-8."""

import numpy as np
import pytest
from echo import build_all
from harness import make_model

MODELS = {
    "rows": "float[n,3] x",
    "one": "float[1,3] x",
    "four": "float[4,3] x",
    "pair": "float[n,3] a, float[n,3] b",
    "adds": make_model("""
        g (float[1,3] x, float[1,3] s) => (float[1,3] y, float[1,3] t) { y = Add(x, s)  t = Add(x, s) }"""),
}
ROWS = 250_001  # some megabytes, and no multiple of a batch
LONG = np.random.default_rng(0).integers(-400, 400, (ROWS, 3)) / 4
LINES = [",".join(map(str, row)) for row in LONG.tolist()]


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    return build_all(tmp_path_factory.mktemp("long"), MODELS, "--dim", "n=1..7", "--state", "t=s")


@pytest.fixture
def run(mlpack, package):
    def with_table(function, text, *flags, **options):
        (mlpack.folder / "x.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return mlpack("run", package, function, "-i", "x.csv", *flags, **options)

    return with_table


@pytest.mark.parametrize("function", ["rows", "one", "four"])
def test_every_row_arrives_in_order(mlpack, run, function):
    notes = run(function, "a,b,c\r\n" + "\r\n".join(LINES), "-o", "y.npy").stderr
    np.testing.assert_array_equal(np.load(mlpack.folder / "y.npy"), LONG)
    assert notes.count("rows are run in") == 1 and f"{ROWS} rows are run in" in notes


def test_decimal_commas_that_start_late_and_a_table_as_output(mlpack, run):
    whole = ["1;2;3"] * ROWS
    run(
        "rows", "\n".join(whole + [line.replace(",", ";").replace(".", ",") for line in LINES]), "-o", "y.csv"
    )
    expected = np.concatenate([np.tile([1, 2, 3], (ROWS, 1)), LONG])
    np.testing.assert_array_equal(np.loadtxt(mlpack.folder / "y.csv", delimiter=","), expected)


def test_state_passes_from_part_to_part(mlpack, run):
    run("adds", "\n".join(LINES), "-o", "y.npy")
    np.testing.assert_array_equal(np.load(mlpack.folder / "y.npy"), LONG.cumsum(axis=0))


def test_beside_another_input_with_rows_it_is_read_whole(mlpack, run):
    np.save(mlpack.folder / "b.npy", -LONG.astype(np.float32))
    run("pair", "\n".join(LINES), "-i", "b.npy", "-o", "y.npz")
    np.testing.assert_array_equal(list(np.load(mlpack.folder / "y.npz").values()), [LONG, -LONG])


@pytest.mark.parametrize(
    ("line", "words"),
    [("1,2", "has 2 columns"), ("1,2,3,4", "has 4 columns"), (",,", "without values"), ("1,x,3", '"x"')],
)
def test_a_late_fault_is_refused_by_its_line_and_nothing_is_written(mlpack, run, line, words):
    message = run("rows", "\n".join([*LINES, line, "1,2,3"]), "-o", "y.npy", status=1).stderr
    assert f"line {ROWS + 1}" in message and words in message
    assert not (mlpack.folder / "y.npy").exists()


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-32", "cp1252"])
def test_other_encodings_are_refused_with_the_cause(run, encoding):
    message = run("rows", "größe,b,c\n1,2,3\n".encode(encoding), status=1).stderr
    assert "not UTF-8 text: line 1" in message and "save it as UTF-8" in message


def test_a_long_stream_gives_what_its_file_does(mlpack):
    package = mlpack.build(
        make_model("g (float[n,8] x) => (float[n,8] y) { y = Neg(x) }"), "--dim", "n=1..64"
    )
    rows = np.arange(8 * 300_000, dtype=np.float32).reshape(-1, 8)
    text = "".join(",".join(map(str, row)) + "\n" for row in rows.tolist())
    assert len(text) > 16 << 20
    mlpack("run", package, "-i", "-", "-o", "y.npy", input=text)
    np.testing.assert_array_equal(np.load(mlpack.folder / "y.npy"), -rows)
