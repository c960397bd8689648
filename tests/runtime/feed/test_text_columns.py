"""A model with text columns, from each of the places that call one."""

import csv
import json

import mlpack_aot
import numpy as np
import pandas as pd
import pytest
from c_programs import linking, run_c
from harness import Mlpack, make_model
from serving import Server

TABLE = pd.DataFrame(
    {
        "city": ["Köln", "São Paulo, SP", "007", 'The "Bay"', "Köln", "007"],
        "age": np.float32([3, 50, 21, 8, 70, 34]),
    }
)
GREETING = make_model(
    "g (string[n] name) => (y) { y = StringConcat(hello, name) }", {"hello": np.array(["¡Hola "], object)}, 20
)


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    """The package, and scikit-learn's probabilities for the table."""
    from skl2onnx import to_onnx
    from sklearn.compose import make_column_transformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["city"]), (StandardScaler(), ["age"])
    )
    pipeline = make_pipeline(columns, LogisticRegression()).fit(TABLE, [0, 1, 1, 0, 0, 1])
    mlpack = Mlpack(tmp_path_factory.mktemp("text"))
    shapes = ["--shape", "city=1..4x1", "--shape", "age=1..4x1"]
    return mlpack.build(to_onnx(pipeline, TABLE[:1]), *shapes, name="m"), pipeline.predict_proba(TABLE)


@pytest.mark.parametrize(
    "saving", [{}, {"sep": ";", "decimal": ",", "encoding": "utf-8-sig"}, {"quoting": csv.QUOTE_ALL}]
)
def test_a_table_of_more_rows_than_the_batch(mlpack, classifier, saving):
    package, expected = classifier
    TABLE[["age", "city"]].to_csv(mlpack.folder / "people.csv", index=False, **saving)
    mlpack("run", package, "-i", "people.csv", "-o", "out.npz")
    np.testing.assert_allclose(np.load(mlpack.folder / "out.npz")["output_probability"], expected, atol=1e-6)


def test_python_takes_a_data_frame_and_lists(classifier):
    package, expected = classifier
    predict = mlpack_aot.load(package)["predict"]
    np.testing.assert_allclose(predict(TABLE[["city"]][:4], TABLE[["age"]][:4])[1], expected[:4], atol=1e-6)
    np.testing.assert_allclose(predict([["Köln"]], [[3.0]])[1], expected[:1], atol=1e-6)
    with pytest.raises(mlpack_aot.Error, match="city"):
        predict([[7]], [[3.0]])


def test_c_gives_spans_and_cannot_point_outside_its_bytes(mlpack, classifier):
    package, expected = classifier
    source = """#include "m.h"
    int main(void) {
      static _Alignas(M_WORKSPACE_ALIGNMENT) char workspace[M_WORKSPACE_BYTES];
      m_instance instance;
      const uint8_t text[] = "007K\\xc3\\xb6ln";
      int64_t city[] = {MLPK_SPAN(3, 5), MLPK_SPAN(0, 3)}, label[2];
      float age[] = {70, 34}, found[4];
      CHECK(m_init(&instance, workspace, sizeof workspace, NULL) == MLPK_OK);
      CHECK(m_predict(&instance, 2, 2, 8, city, age, text, label, found) == MLPK_OK);
      CHECK(agrees(found, expected, 4));
      city[0] = MLPK_SPAN(4, 5);
      CHECK(m_predict(&instance, 2, 2, 8, city, age, text, label, found) != MLPK_OK);
      return puts("ok") < 0;
    }"""
    arrays = {"expected": expected[4:].astype(np.float32)}
    assert run_c(mlpack.folder, source, *linking(mlpack.unpack(package)), arrays=arrays) == "ok\n"


@pytest.mark.parametrize("binary", [True, False])
def test_the_server_takes_and_gives_bytes(mlpack, binary):
    package = mlpack.build(GREETING, "--dim", "n=1..3", name="greet")
    with Server(package) as server:
        assert [port["datatype"] for port in server.ask("/v2/models/greet")[1]["inputs"]] == ["BYTES"]
        [found] = server.infer("greet", {"name": np.array(["Zoë", ""], object)}, binary).values()
    assert [x.decode() if binary else x for x in found] == ["¡Hola Zoë", "¡Hola "]


def test_run_reads_and_writes_strings_in_each_kind_of_file(mlpack):
    package = mlpack.build(GREETING, "--dim", "n=1..3")
    names, greetings = ["Zoë", 'a,"b"'], ["¡Hola Zoë", '¡Hola a,"b"']
    np.save(mlpack.folder / "names.npy", names)
    (mlpack.folder / "names.json").write_text(json.dumps({"name": names}))
    (mlpack.folder / "names.txt").write_text("\r\n".join(names) + "\r\n\r\n \r\n", "utf-8-sig")
    for path in ("names.npy", "names.json", "names.txt"):
        mlpack("run", package, "-i", path, "-o", "out.npy")
        assert np.load(mlpack.folder / "out.npy").tolist() == greetings
    mlpack("run", package, "-i", "names.npy", "-o", "out.csv")
    assert pd.read_csv(mlpack.folder / "out.csv")["y"].tolist() == greetings


def test_a_string_past_the_bound_fails_and_is_not_cut(mlpack):
    predict = mlpack_aot.load(mlpack.build(GREETING, "--dim", "n=1..3", "--bound", "name=5"))["predict"]
    assert predict(["abcde"]).tolist() == ["¡Hola abcde"]
    with pytest.raises(mlpack_aot.Error, match="--bound"):
        predict(["abcdef"])
