"""--features: the columns of tables, records and data frames are matched by name."""

import mlpack_aot
import numpy as np
import pandas as pd
import pytest
from capping import building, capped
from echo import Calls, assert_same, build_all, echo_model

NAMES = ["age", "body height", "income"]
TABLE = [[31, 1.75, 52000], [45, 1.5, 61000]]
FRAME = pd.DataFrame(TABLE, columns=NAMES)
SHUFFLED = FRAME.assign(id=["a", "b"])[["income", "id", "age", "body height"]].rename(
    columns={"age": "AGE", "body height": "Body_Height"}
)


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    flags = ["--dim", "n=1..4", "--features", ",".join(NAMES)]
    return build_all(tmp_path_factory.mktemp("features"), {"predict": "float[n,3] x"}, *flags)


@pytest.fixture
def calls(mlpack, package):
    return Calls(mlpack, package)


SAVED = {
    "a.csv": SHUFFLED.to_csv(index=False),
    "with its index.csv": SHUFFLED.to_csv(),
    "german.csv": SHUFFLED.to_csv(sep=";", decimal=",", index=False),
    "no header.csv": FRAME.to_csv(header=False, index=False),
    "records.json": SHUFFLED.to_json(orient="records"),
    "columns.json": SHUFFLED.to_json(),
    "split.json": SHUFFLED.to_json(orient="split"),
    "lines.jsonl": SHUFFLED.to_json(orient="records", lines=True),
}


@pytest.mark.parametrize("name", SAVED)
def test_what_pandas_saves(calls, name):
    assert_same(calls("-i", calls.write(name, SAVED[name])), TABLE)


def test_a_missing_column_gets_a_suggestion(calls, package):
    misspelt = FRAME.rename(columns={"income": "incme"})
    for name, text in (("a.csv", misspelt.to_csv()), ("a.json", misspelt.to_json(orient="records"))):
        assert 'did you mean "incme"?' in calls.refusal("-i", calls.write(name, text))
    with pytest.raises(mlpack_aot.ArgumentError, match='did you mean "incme"'):
        mlpack_aot.load(package).predict(misspelt)


def test_a_column_that_is_there_twice(calls):
    twice = calls.write("a.csv", "age,age,body height,income\n1,2,3,4\n")
    assert "several columns" in calls.refusal("-i", twice)


def test_data_frames(package):
    predict = mlpack_aot.load(package).predict
    assert_same(predict(SHUFFLED), TABLE)
    assert_same(predict(SHUFFLED.iloc[1]), TABLE[1:])
    assert_same(predict(pd.DataFrame(np.float32(TABLE))), TABLE)


def test_names_that_are_numbers(mlpack):
    calls = Calls(mlpack, mlpack.build(echo_model("float[1,2] x"), "--features", "2021,2022", "--scalar"))
    assert_same(calls("-i", calls.write("a.csv", "2022,2021\n5,6\n")), [[6, 5]])


@pytest.mark.unsanitized
def test_nearly_as_many_names_as_an_argument_holds(mlpack):
    names = [f"f{i}" for i in range(20_000)]
    model = mlpack.save(echo_model("float[1,20000] x"))
    capped(mlpack, building(model, "--features", ",".join(names)))
    (mlpack.folder / "a.csv").write_text(
        ",".join(names[::-1]).upper() + "\n" + ",".join(map(str, range(20_000)))
    )
    capped(mlpack, ["run", "model.mlpk", "-i", "a.csv", "-o", "y.npy"])
    assert_same(np.load(mlpack.folder / "y.npy"), [range(20_000)[::-1]])
    words = building(model, "--features", ",".join([*names, "more"]))
    assert "20001 names" in capped(mlpack, words, status=1).stderr


@pytest.mark.parametrize(
    ("names", "words"),
    [("a,b", "no input has rows of as many"), ("a,b,a", '"a" twice'), ("z=a,b,c", "none of that name")],
)
def test_names_that_do_not_fit(mlpack, names, words):
    assert (
        words
        in mlpack("build", mlpack.save(echo_model("float[1,3] x")), "--features", names, status=1).stderr
    )
