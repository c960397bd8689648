"""Operators on strings against ONNX Runtime, and scikit-learn's vectorisers against scikit-learn."""

import mlpack_aot
import numpy as np
import pytest
from harness import onnx_runtime
from nodes import MICROSOFT, ML, ONE_VARIANT, free, node, reference, refusal, side_by_side

WORDS = np.array(
    [
        "",
        "a",
        "Straße 12",
        "ÉCOLE  du soir ",
        "naïve_café",
        "x@y.org",
        "日本語 テキスト",
        "a\nb",
        "aab-ab,b",
        "🙂 ok",
    ],
    object,
)


def check(mlpack, nodes, oracle=onnx_runtime):
    model, feeds, flags = side_by_side(nodes, 22)
    predict = mlpack_aot.load(mlpack.build(model, *flags, *ONE_VARIANT))["predict"]
    expected = oracle(model, feeds)
    found = predict(*feeds.values())
    assert len(expected) > 1
    assert {name: x.tolist() for name, x in zip(expected, found, strict=True)} == {
        name: x.tolist() for name, x in expected.items()
    }


def test_regular_expressions(mlpack):
    patterns = [
        r".*",
        r"(?s).+",
        r"\w+",
        r"[^\s]+ \d{1,2}",
        r"\pL+ +\p{Ll}+.*",
        r"(?i)école.*",
        r"(a|b|[-,])*?",
    ]
    patterns += [r".*\bok\b", r"[[:alpha:]]@[a-z]\.(?:org|com)", r"^a?$", r"\x{1F642}.{3}"]
    check(mlpack, [node("RegexFullMatch", free(WORDS, 0), pattern=pattern) for pattern in patterns])


@pytest.mark.parametrize("pattern", ["(a", r"(a)\1", "a{2000}{2000}", "[ab]*a[ab]{40}"])
def test_a_pattern_that_cannot_be_compiled_is_refused(mlpack, pattern):
    assert "RegexFullMatch" in refusal(mlpack, [node("RegexFullMatch", WORDS, pattern=pattern)])


def test_joining_comparing_and_moving(mlpack):
    table = WORDS.reshape(5, 2)
    nodes = [
        node("StringConcat", table, WORDS[3:5]),
        node("Equal", free(WORDS, 0), free(np.where(np.arange(10) % 3, WORDS, WORDS + " "), 0)),
        node("Transpose", table),
        node("Gather", WORDS, np.array([9, -4, 0])),
        node("Concat", WORDS[:3], WORDS[6:], axis=0),
        node(
            "LabelEncoder", WORDS, domain=ML, keys_strings=["a", "🙂 ok", "Straße"], values_int64s=[4, 5, 6]
        ),
        node("OneHotEncoder", table, domain=ML, cats_strings=["", "x@y.org", "x@y"]),
    ]
    check(mlpack, nodes)


def test_splitting_and_cases(mlpack):
    nodes = [
        node("StringSplit", WORDS[2:7], outputs=2),
        node("StringSplit", WORDS[1:], outputs=2, delimiter="a", maxsplit=2),
    ]
    check(mlpack, nodes, reference)
    changes = [{"case_change_action": "UPPER"}, {"case_change_action": "LOWER", "stopwords": ["NAÏVE_CAFÉ"]}]
    check(mlpack, [node("StringNormalizer", WORDS[3:7], locale="C.UTF-8", **change) for change in changes])


def test_tokenizers(mlpack):
    def tokenizer(**attributes):
        return node("Tokenizer", WORDS[1:], domain=MICROSOFT, **{"pad_value": "#", "mark": 0} | attributes)

    nodes = [
        tokenizer(tokenexp=r"\b\w\w+\b", mincharnum=1),
        tokenizer(tokenexp="[a-zé]+", mincharnum=2, mark=1),
        tokenizer(separators=[" ", "-", ","], mincharnum=1),
        tokenizer(separators=[""], mincharnum=1),
    ]
    check(mlpack, nodes)


def test_a_tf_idf_pipeline(mlpack):
    from skl2onnx import to_onnx
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    texts = np.array(
        ["Good tea, good cake", "the tea was cold", "Cold CAKE again", "very good", "was it good? no"]
    )
    pipeline = make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), LogisticRegression()).fit(
        texts, [1, 0, 0, 1, 0]
    )
    options = {"tfidfvectorizer": {"locale": "C.UTF-8"}, "logisticregression": {"zipmap": False}}
    model = to_onnx(pipeline, texts[:1], options=options)
    predict = mlpack_aot.load(mlpack.build(model, "--shape", "X=1..8", *ONE_VARIANT))["predict"]
    unseen = [*texts, "GOOD TEA!", "", "unknown words"]
    np.testing.assert_allclose(predict(unseen)[1], pipeline.predict_proba(unseen), atol=1e-6)
