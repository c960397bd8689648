"""Each normaliser, splitting rule, model and decoder, against the `tokenizers` package."""

import json

import mlpack_aot
import numpy as np
import pytest
from small_tokenizers import LINES, MODELS, NORMALIZERS, RULES, on_bytes
from texts import assert_same_tokens
from tokenizers import AddedToken, Regex, Tokenizer, processors
from tokenizers import normalizers as N
from tokenizers import pre_tokenizers as P


def folder_of(mlpack, text):
    folder = mlpack.folder / "words"
    folder.mkdir(exist_ok=True)
    (folder / "tokenizer.json").write_text(text)
    return folder


def built(mlpack, tokenizer, *flags):
    return mlpack_aot.load(mlpack.build(folder_of(mlpack, tokenizer.to_str()), *flags))


def check(mlpack, tokenizer):
    assert_same_tokens(built(mlpack, tokenizer), Tokenizer.from_str(tokenizer.to_str()), LINES)


@pytest.mark.parametrize(
    "normalizer",
    NORMALIZERS,
    ids=lambda normalizer: str(normalizer)[:40],
)
def test_normalisers(mlpack, normalizer):
    check(mlpack, on_bytes(normalizer))


@pytest.mark.parametrize(
    "rule",
    RULES,
    ids=lambda rule: str(rule)[:70],
)
def test_splitting_rules(mlpack, rule):
    check(mlpack, on_bytes(rule=rule))


def test_a_text_whose_start_is_dropped_has_no_first_piece(mlpack):
    check(mlpack, on_bytes(N.Sequence([N.Nmt(), N.Strip()]), P.Metaspace(prepend_scheme="first")))


@pytest.mark.parametrize("name", MODELS)
def test_models_and_decoders(mlpack, name):
    check(mlpack, MODELS[name]())


def test_added_tokens_and_the_ids_around_a_text(mlpack):
    tokenizer = on_bytes(N.Lowercase())
    tokenizer.add_tokens(
        [AddedToken("BEES"), AddedToken("an", single_word=True), AddedToken("  ", normalized=False)]
    )
    tokenizer.add_special_tokens(
        [AddedToken("<mask>", lstrip=True), AddedToken("[CLS]", rstrip=True), "<|im", "<|im_end|>"]
    )
    template = processors.TemplateProcessing("<s> <s> $A </s>", special_tokens=[("<s>", 1), ("</s>", 2)])
    tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), template])
    module = built(mlpack, tokenizer)
    assert [module.tokenize(line).tolist() for line in LINES] == [
        tokenizer.encode(line).ids for line in LINES
    ]


def test_any_ids_become_whole_characters(mlpack):
    tokenizer = on_bytes()
    module = built(mlpack, tokenizer)
    for ids in np.random.default_rng(0).integers(0, 300, (500, 12)):
        assert module.detokenize(ids) == tokenizer.decode(ids.tolist())
    for wrong in (-1, tokenizer.get_vocab_size()):
        with pytest.raises(mlpack_aot.DataError, match="index"):
            module.detokenize([wrong])


def test_invalid_utf8_is_refused_as_python_does(mlpack):
    module = built(mlpack, on_bytes())
    edges = [
        0x41,
        0x7F,
        0x80,
        0x8F,
        0x90,
        0x9F,
        0xA0,
        0xBF,
        0xC0,
        0xC2,
        0xE0,
        0xED,
        0xEF,
        0xF0,
        0xF4,
        0xF5,
        0xFE,
        0xFF,
    ]
    for row in np.random.default_rng(0).choice(edges, (20_000, 4)):
        text = bytes(row.tolist()[: 1 + row.sum() % 4])
        try:
            text.decode()
        except UnicodeDecodeError as error:
            with pytest.raises(mlpack_aot.DataError, match=f"not valid UTF-8\n.*byte {error.start} "):
                module.tokenize(text)
        else:
            module.tokenize(text)


@pytest.mark.parametrize("name", ["wordpiece", "unigram", "bpe with bytes"])
def test_a_text_at_its_bound(mlpack, name):
    tokenizer = MODELS[name]()
    module = built(mlpack, tokenizer, "--bound", "text=3000")
    for text in ("a" * 3000, " " * 3000, "," * 3000, "ﷺ" * 1000, "<s>" * 1000):
        assert module.tokenize(text).tolist() == tokenizer.encode(text).ids
    with pytest.raises(mlpack_aot.ShapeError, match="--bound text=BYTES"):
        module.tokenize("a" * 3001)


def test_a_pattern_that_would_take_quadratic_time_gives_up(mlpack):
    module = built(mlpack, on_bytes(rule=P.Split(Regex("a+b|a"), "isolated")))
    assert len(module.tokenize("a" * 100)) == 100
    with pytest.raises(mlpack_aot.DataError, match="tokenizer"):
        module.tokenize("a" * 1_000_000)


def split_by(pattern):
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated"}


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("normalizer", {"type": "ByteLevel"}, 'normalizer.type is "ByteLevel", which is not supported'),
        (
            "normalizer",
            {"type": "Precompiled", "precompiled_charsmap": "AAAA"},
            "precompiled_charsmap is damaged",
        ),
        ("pre_tokenizer", {"type": "UnicodeScripts"}, '"UnicodeScripts", which is not supported'),
        ("pre_tokenizer", split_by("a*"), "it can match an empty text"),
        ("pre_tokenizer", split_by(r"\bx"), "what comes before a match"),
        ("pre_tokenizer", split_by("a(?!bc)"), "a look ahead of more than one character"),
        ("pre_tokenizer", split_by("(a|b)*a(a|b){30}"), "too large a table"),
        ("decoder", {"type": "BPEDecoder"}, 'decoder.type is "BPEDecoder"'),
        ("model.dropout", 0.1, "model.dropout is 0.1"),
        ("model.type", "WordLevel", 'model.type is "WordLevel"'),
        ("model.merges", [["a", "nowhere"]], 'model.merges[0] needs the token "nowhere"'),
        ("model.vocab", {"a": -1}, "model.vocab.a is -1"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(mlpack, path, value, message):
    document = json.loads(on_bytes().to_str())
    *outer, key = path.split(".")
    (document[outer[0]] if outer else document)[key] = value
    printed = mlpack("build", folder_of(mlpack, json.dumps(document)), status=1).stderr
    assert message in printed and "tokenizer.json" in printed
