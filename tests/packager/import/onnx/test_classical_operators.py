"""ai.onnx.ml: single nodes, and models that are trained and converted here, against ONNX Runtime."""

from functools import partial

import numpy as np
import pytest
from harness import assert_agree, onnx_runtime
from nodes import MICROSOFT, ML, ONE_VARIANT, Data, check_nodes, free, node, refusal, side_by_side
from onnx import numpy_helper

ml = partial(node, domain=ML)
FEATURES = 5
NAMES = np.array(["ash", "birch", "cedar", "damson"])


# ---- Single nodes


def stumps(modes, votes="target", **changes):
    """One tree for each mode, which tests feature 0 against 1 and gives two votes."""
    trees = range(len(modes))
    return {
        "nodes_treeids": [tree for tree in trees for _ in range(3)],
        "nodes_nodeids": [0, 1, 2] * len(modes),
        "nodes_featureids": [0, 0, 0] * len(modes),
        "nodes_modes": [name for mode in modes for name in (f"BRANCH_{mode}", "LEAF", "LEAF")],
        "nodes_values": [1.0, 0.0, 0.0] * len(modes),
        "nodes_truenodeids": [1, 0, 0] * len(modes),
        "nodes_falsenodeids": [2, 0, 0] * len(modes),
        f"{votes}_treeids": [tree for tree in trees for _ in range(2)],
        f"{votes}_nodeids": [1, 2] * len(modes),
        f"{votes}_ids": [0, 1] * len(modes),
        f"{votes}_weights": [0.01 * 2**tree * sign for tree in trees for sign in (1, -0.7)],
    } | changes


def test_tree_nodes(mlpack):
    x = np.array([[0], [1], [2], [np.nan]], np.float32)
    modes = ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ"]
    regressor = partial(ml, "TreeEnsembleRegressor", n_targets=2)
    nodes = [
        regressor(x, aggregate_function=name, base_values=[1.0, 2.0], **stumps(modes))
        for name in ("SUM", "AVERAGE", "MIN", "MAX")
    ]
    nodes += [
        regressor(x, post_transform=name, **stumps(modes[:2]))
        for name in ("SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO")
    ]
    nodes += [
        regressor(x, post_transform="PROBIT", base_values=[0.1, 0.8], **stumps(modes)),
        regressor(x.astype(np.float64), nodes_missing_value_tracks_true=[1, 0, 0] * 6, **stumps(modes)),
        ml(
            "TreeEnsembleClassifier",
            np.array([[0], [1], [2]]),
            outputs=2,
            classlabels_int64s=[7, 8, 9],
            base_values=[0.0, 0.3, 0.2],
            **stumps(modes, "class"),
        ),
    ]
    check_nodes(mlpack, nodes, tolerance=1e-4)


def test_set_membership(mlpack):
    def tensor(values, dtype=np.float32):
        return numpy_helper.from_array(np.array(values, dtype))

    x = np.array([[*range(-1, 12), np.nan]], np.float32).T.copy()
    ensemble = ml(
        "TreeEnsemble",
        free(x, 0),
        n_targets=1,
        tree_roots=[0, 1],
        nodes_modes=tensor([6, 6], np.uint8),
        nodes_featureids=[0, 0],
        nodes_splits=tensor([0, 0]),
        nodes_missing_value_tracks_true=[1, 0],
        membership_values=tensor([9, 2, 4, 10, 7, np.nan, 3, 4, np.nan]),
        nodes_truenodeids=[0, 2],
        nodes_trueleafs=[1, 1],
        nodes_falsenodeids=[1, 3],
        nodes_falseleafs=[1, 1],
        leaf_targetids=[0] * 4,
        leaf_weights=tensor([1, 2, 10, 20]),
    )
    check_nodes(mlpack, [ensemble], ml_opset=5)


def test_damaged_trees_are_refused(mlpack):
    damage = {
        "form a cycle": {"nodes_truenodeids": [0, 0, 0]},
        "no node numbered 5": {"nodes_falsenodeids": [5, 0, 0]},
        "nodes_featureids holds 1": {"nodes_featureids": [1, 0, 0]},
        "target_ids holds 2": {"target_ids": [0, 2]},
        "nodes_values has 1 values": {"nodes_values": [1.0]},
    }
    x = np.zeros((1, 1), np.float32)
    nodes = [
        ml("TreeEnsembleRegressor", x, n_targets=2, **stumps(["LT"], **changes))
        for changes in damage.values()
    ]
    message = refusal(mlpack, nodes)
    for reason in damage:
        assert reason in message


def test_feature_nodes(mlpack):
    data = Data()
    x = np.array([[1, np.nan, -3], [0, 0, 0], [np.nan, 2.5, 7]], np.float32)
    clean, counts = np.nan_to_num(x), data.integers(-2, 40, 6, 9)
    keys = data.generator.permutation(40)[:23].tolist()
    nodes = [
        ml("Imputer", free(x, 0), imputed_value_floats=[4.0, 5.0, 6.0], replaced_value_float=np.nan),
        ml("Imputer", counts, imputed_value_int64s=[99], replaced_value_int64=-1),
        ml("Scaler", counts, offset=[2.0], scale=[0.5]),
        ml("Binarizer", clean, threshold=1.0),
        *[ml("Normalizer", clean, norm=norm) for norm in ("MAX", "L1", "L2")],
        ml(
            "LabelEncoder",
            free(counts, 0),
            keys_int64s=keys,
            values_floats=data.normal(23).tolist(),
            default_float=9.0,
        ),
        ml("LabelEncoder", x, keys_floats=[7.0, np.nan, 0.0], values_int64s=[1, 2, 3]),
        ml("OneHotEncoder", clean, cats_int64s=[7, 2, 0]),
        ml("FeatureVectorizer", clean, clean, inputdimensions=[2, 4]),
        ml("ArrayFeatureExtractor", clean[0], np.array([[2], [0]])),
        ml(
            "LinearClassifier",
            clean,
            outputs=2,
            coefficients=[0.1, 0.2, 0.3],
            intercepts=[0.1],
            classlabels_ints=[4, 6],
            post_transform="LOGISTIC",
        ),
    ]
    check_nodes(mlpack, nodes, ml_opset=4)


def test_an_unknown_category_can_fail_the_call(mlpack):
    model, feeds, _ = side_by_side([ml("OneHotEncoder", np.array([1, 3]), cats_int64s=[3, 1], zeros=0)], 22)
    package = mlpack.check(model, feeds)
    np.save(mlpack.folder / "unknown.npy", np.array([1, 2]))
    assert "index" in mlpack("run", package, "-i", "unknown.npy", status=1).stderr


# ---- Converted models


def samples(classes=0, names=False, missing=False):
    data = Data()
    x = data.normal(160, FEATURES)
    x[:, 4] = data.integers(0, 6, 160)
    y = x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2]) + x[:, 4] % 2 + x[:, 3]
    if classes:
        y = np.searchsorted(np.quantile(y, np.arange(1, classes) / classes), y)
    if missing:
        x[data.uniform(0, 1, *x.shape) < 0.1] = np.nan
    return x, NAMES[y] if names else y


def check_converted(mlpack, model, x):
    """Strings come out as positions in the output's labels, and maps as rows with labelled columns."""
    feeds = {"x": x[100:]}
    package = mlpack.build(model, "--shape", f"x=1..64x{FEATURES}", *ONE_VARIANT)
    actual, expected = mlpack.run(package, feeds), onnx_runtime(model, feeds)
    for output in mlpack.manifest(package)["functions"][0]["outputs"]:
        wanted = expected[output["name"]]
        if isinstance(wanted, list):
            rows = [{str(key): value for key, value in row.items()} for row in wanted]
            wanted = np.array([[row[key] for key in output["labels"]] for row in rows], np.float32)
        elif wanted.dtype == object:
            wanted = np.vectorize(output["labels"].index)(wanted)
        expected[output["name"]] = wanted
    assert_agree(actual, expected, 1e-4)


def scikit_learn_models():
    """Name: (the estimator, how its samples are made). Imports are late because they take seconds."""
    from sklearn import (
        compose,
        ensemble,
        impute,
        linear_model,
        naive_bayes,
        neighbors,
        neural_network,
        svm,
        tree,
    )
    from sklearn import preprocessing as pre
    from sklearn.pipeline import make_pipeline

    two, four, named = {"classes": 2}, {"classes": 4}, {"classes": 3, "names": True}
    columns = compose.make_column_transformer(
        (pre.StandardScaler(), [0, 1, 2, 3]), (pre.OneHotEncoder(), [4])
    )
    return {
        "forest": (ensemble.RandomForestClassifier(8), named),
        "binary_forest": (ensemble.ExtraTreesClassifier(7), two),
        "tree_regressor": (tree.DecisionTreeRegressor(), {}),
        "boosting": (ensemble.GradientBoostingClassifier(n_estimators=8), four),
        "binary_boosting": (ensemble.GradientBoostingClassifier(n_estimators=8), two),
        "ada_boost": (ensemble.AdaBoostClassifier(n_estimators=4), named),
        "isolation_forest": (ensemble.IsolationForest(n_estimators=3), {}),
        "pipeline": (
            make_pipeline(
                impute.SimpleImputer(),
                pre.RobustScaler(),
                pre.Normalizer(),
                linear_model.LogisticRegression(),
            ),
            named | {"missing": True},
        ),
        "columns": (make_pipeline(columns, linear_model.Ridge()), {}),
        "linear_svc": (svm.LinearSVC(), two),
        "calibrated_svc": (svm.SVC(probability=True), four),
        "calibrated_binary_svc": (svm.SVC(kernel="sigmoid", probability=True), two),
        "polynomial_svc": (svm.SVC(kernel="poly", coef0=1), named),
        "binary_svc": (svm.SVC(kernel="linear"), two),
        "svr": (svm.SVR(), {}),
        "one_class_svm": (svm.OneClassSVM(), {}),
        "naive_bayes": (naive_bayes.GaussianNB(), named),
        "neighbours": (neighbors.KNeighborsClassifier(3), four),
        "perceptron": (neural_network.MLPClassifier((8,), max_iter=20), named),
    }


QUICK = ["forest", "binary_forest", "binary_boosting", "pipeline", "calibrated_svc", "binary_svc", "svr"]
SLOW = [
    "tree_regressor",
    "boosting",
    "ada_boost",
    "isolation_forest",
    "columns",
    "linear_svc",
    "calibrated_binary_svc",
    "polynomial_svc",
    "one_class_svm",
    "naive_bayes",
    "neighbours",
    "perceptron",
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", QUICK + [pytest.param(name, marks=pytest.mark.full) for name in SLOW])
def test_scikit_learn(mlpack, name):
    from skl2onnx import convert_sklearn
    from skl2onnx.common.data_types import FloatTensorType

    estimator, kind = scikit_learn_models()[name]
    x, y = samples(**kind)
    np.random.seed(0)
    estimator.fit(x[:100], y[:100])
    inputs = [("x", FloatTensorType([None, FEATURES]))]
    check_converted(mlpack, convert_sklearn(estimator, name, inputs, target_opset={"": 18, ML: 3}), x)


@pytest.mark.full
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_boosting_libraries(mlpack, library, classes):
    import onnxmltools
    from onnxmltools.convert.common.data_types import FloatTensorType

    x, y = samples(classes, missing=True)
    if library == "xgboost":
        from xgboost import XGBClassifier, XGBRegressor

        estimator = (XGBClassifier if classes else XGBRegressor)(n_estimators=10, n_jobs=1).fit(
            x[:100], y[:100]
        )
    else:
        from lightgbm import LGBMClassifier, LGBMRegressor

        settings = {
            "n_estimators": 10,
            "min_child_samples": 3,
            "min_data_per_group": 3,
            "n_jobs": 1,
            "verbose": -1,
        }
        estimator = (LGBMClassifier if classes else LGBMRegressor)(**settings)
        estimator.fit(x[:100], y[:100], categorical_feature=[4])
    convert = getattr(onnxmltools, f"convert_{library}")
    check_converted(mlpack, convert(estimator, initial_types=[("x", FloatTensorType([None, FEATURES]))]), x)


def test_distances_between_rows(mlpack):
    data = Data()
    rows = free(data.normal(6, 5), 0), data.normal(9, 5)
    check_nodes(
        mlpack, [node("CDist", *rows, domain=MICROSOFT, metric=m) for m in ("euclidean", "sqeuclidean")]
    )
