"""Both sides of each limit on a tokenizer.json, under a cap on memory."""

import base64
import json
import struct

import mlpack_aot
import numpy as np
import pytest
from capping import MIB, Limits, building, capped
from folders import write_folder
from tokenizers import Tokenizer

pytestmark = pytest.mark.unsanitized  # a sanitiser reserves terabytes
limit = Limits()


def with_parts(mlpack, text="ab ba", words=(), **parts):
    """At the limit, the text must get the ids and the spelling that `tokenizers` gives it."""
    vocab = {word: number for number, word in enumerate(["?", "a", "b", "##a", "##b", "## ", *words])}
    model = {"type": "WordPiece", "vocab": vocab, "unk_token": "?", "continuing_subword_prefix": "##"}
    document = json.dumps({"model": model | {"max_input_chars_per_word": 9999}} | parts)
    yield building(write_folder(mlpack, {"tokenizer.json": document.encode()}))
    module, oracle = mlpack_aot.load(mlpack.folder / "model.mlpk"), Tokenizer.from_str(document)
    ids = oracle.encode(text).ids
    assert any(ids) and module.tokenize(text).tolist() == ids
    assert module.detokenize(ids) == oracle.decode(ids)


def added(content, normalized=False):
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "special"], False)
    return {"id": 6, "content": content, "normalized": normalized, **flags}


def replace(content, pattern="a", kind="String"):
    return {"type": "Replace", "pattern": {kind: pattern}, "content": content}


def sequence(key, items):
    return {"type": "Sequence", key: items}


def with_pattern(mlpack, pattern, text="ab ba"):
    return with_parts(mlpack, text, normalizer=replace("bb", pattern, "Regex"))


def long_words(count, length=1024):
    """They part within their first letters."""
    return [f"{number:x}.".ljust(length, "a") for number in range(count)]


# ---- Tokens ----


@limit(1024, "has more than 1024 bytes")
def bytes_of_a_token(mlpack, n):
    return with_parts(mlpack, "b" * n + "a", ["b" * n])


@limit(1024, "has more than 1024 bytes")
def bytes_of_an_added_token(mlpack, n):
    return with_parts(mlpack, "a" + "b" * n, added_tokens=[added("b" * n)])


@limit(1024, "more than 1024 bytes")
def bytes_of_a_normalised_token(mlpack, n):
    token = added("c" + "b" * (n - 2), normalized=True)
    rest = with_parts(mlpack, normalizer=replace("aa", "c"), added_tokens=[token])
    yield next(rest)
    assert mlpack_aot.load(mlpack.folder / "model.mlpk").tokenize(token["content"]).tolist() == [6]


@limit((1 << 21) - 2, "beyond the 2097151 tokens", full=True)
def the_last_id(mlpack, n):
    return with_parts(mlpack, "a", model={"type": "BPE", "vocab": {"b": 0, "a": n}, "merges": []})


@limit(16_400, "more than 16777216 different starts", beyond=16_500, full=True)
def starts_of_tokens(mlpack, n):
    return with_parts(mlpack, long_words(9)[-1], long_words(n))


@limit(16_000, "would take more than 268435456 bytes", beyond=16_410, mebibytes=2048, full=True)
def bytes_of_the_tables(mlpack, n):
    """There is a tree for the model's tokens, one for the added ones, and the normaliser's tables."""
    tokens = [added(word) | {"id": 6 + i} for i, word in enumerate(long_words(n))]
    return with_parts(mlpack, words=long_words(n), added_tokens=tokens, normalizer={"type": "NFKC"})


@limit(4097, "too many of its merges have one hash", full=True)
def merges_with_one_hash(mlpack, n):
    """In a table of 16,384 places."""
    ids = np.arange(9000, dtype=np.uint64)
    words = [chr(0x4E00 + id) for id in range(ids.size)]
    places = ((id << np.uint64(32) | ids) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(37) for id in ids)
    pairs = [[words[a], words[b]] for a, own in enumerate(places) for b in np.flatnonzero(own % 16_384 == 0)]
    vocab = {word: id for id, word in enumerate(words + ["".join(pair) for pair in pairs])}
    return with_parts(
        mlpack, "".join(pairs[n - 1]), model={"type": "BPE", "vocab": vocab, "merges": pairs[:n]}
    )


def with_frame(mlpack, pieces, ids):
    single = [{"SpecialToken": {"id": "s", "type_id": 0}}] * pieces + [
        {"Sequence": {"id": "A", "type_id": 0}}
    ]
    special = {"s": {"id": "s", "ids": [1] * ids, "tokens": ["a"] * ids}}
    processor = {"type": "TemplateProcessing", "single": single, "pair": single, "special_tokens": special}
    return with_parts(mlpack, post_processor=processor)


@limit(1024, "more than 1024 ids around a text")
def ids_around_a_text(mlpack, n):
    return with_frame(mlpack, 1, n)


@limit(1024, "more than 1024 ids around a text")
def pieces_around_a_text(mlpack, n):
    return with_frame(mlpack, n, 0)


# ---- Normalisers and splitting ----


@limit(47, "more than 48 stages")
def normalisers(mlpack, n):
    """One stage finds the added tokens."""
    return with_parts(mlpack, "AB", normalizer=sequence("normalizers", [{"type": "Lowercase"}] * n))


@limit(47, "more than 48 stages")
def splitting_rules(mlpack, n):
    return with_parts(mlpack, pre_tokenizer=sequence("pretokenizers", [{"type": "WhitespaceSplit"}] * n))


@limit(31, "nests deeper than 64 levels")
def sequences_within_sequences(mlpack, n):
    normalizer = {"type": "Lowercase"}
    for _ in range(n):
        normalizer = sequence("normalizers", [normalizer])
    return with_parts(mlpack, "AB", normalizer=normalizer)


@limit(256, "has more than 256 bytes")
def bytes_of_a_replacement(mlpack, n):
    rest = with_parts(mlpack, normalizer=replace("b" * n), words=["b" * n])
    yield next(rest)
    assert mlpack_aot.load(mlpack.folder / "model.mlpk").tokenize("a").tolist() == [6]


@limit(1024, "has more than 1024 bytes")
def bytes_that_are_replaced(mlpack, n):
    return with_parts(mlpack, "a" * (n + 1), normalizer=replace("b", "a" * n))


def with_charsmap(mlpack, units, replacement):
    blob = struct.pack(f"<{len(units) + 1}I", 4 * len(units), *units) + replacement + b"\0"
    normalizer = {"type": "Precompiled", "precompiled_charsmap": base64.b64encode(blob).decode()}
    return with_parts(mlpack, "b", normalizer=normalizer)


@limit(256, "a replacement of more than 256 bytes")
def bytes_of_a_precompiled_replacement(mlpack, n):
    """SentencePiece's double array, with the one key "a"."""
    units = [0] * 256
    units[0], units[1 ^ ord("a")], units[1 ^ ord("a") ^ 2] = 1 << 10, 2 << 10 | 1 << 8 | ord("a"), 1 << 31
    return with_charsmap(mlpack, units, b"b" * n)


@limit(11, "more than 262144 different starts")
def precompiled_keys(mlpack, n):
    """Each of n bytes leads back to the root, so there are n^5 ways of five."""
    return with_charsmap(mlpack, [byte << 10 | byte if byte <= n else 0 for byte in range(256)], b"b")


# ---- Patterns ----


@limit(16_384, "may have 16384 bytes")
def bytes_of_a_pattern(mlpack, n):
    return with_pattern(mlpack, "[" + "a" * (n - 2) + "]")


@limit(64, "64 classes of Unicode")
def classes_in_a_pattern(mlpack, n):
    return with_pattern(mlpack, "|".join([r"\p{Lu}"] * n), "aB")


@limit(1000, "count of repeats")
def repeats(mlpack, n):
    return with_pattern(mlpack, f"a{{{n}}}", "a" * (n + 1))


@limit(100, "groups that are nested too deeply")
def groups_within_groups(mlpack, n):
    return with_pattern(mlpack, "(" * n + "a" + ")" * n)


@limit(101, "classes that are nested too deeply")
def classes_within_classes(mlpack, n):
    return with_pattern(mlpack, "[" * n + "a" + "]" * n)


@limit(19, "too large a table")
def places_in_a_pattern(mlpack, n):
    return with_pattern(mlpack, f"(?:a{{1000}}){{{n}}}")


@limit(15, "too large a table", full=True)
def states_of_a_pattern(mlpack, n):
    return with_pattern(mlpack, f"[ab]*a[ab]{{{n}}}", "ab" * 20)


# ---- Decoders ----


@limit(16, "beyond the 16 steps")
def steps_of_a_decoder(mlpack, n):
    return with_parts(mlpack, decoder=sequence("decoders", [replace("b")] * n))


@limit(4094, "longer than 4096 bytes")
def bytes_of_a_spelling(mlpack, n):
    """The token ##a grows by two more."""
    return with_parts(mlpack, decoder=replace("c" * n))


@limit(16_000, "more than 134217728 bytes to spell", beyond=16_400, full=True)
def bytes_of_all_spellings(mlpack, n):
    """Each is spelt as the first token, and as a later one."""
    return with_parts(mlpack, words=[f"{i:05}a" for i in range(n)], decoder=replace("c" * 4091))


@pytest.mark.parametrize("check", limit)
def test_both_sides(mlpack, check):
    check(mlpack)


def test_a_long_key_is_not_copied_for_each_item(mlpack):
    key = "s" * MIB
    single = [{"SpecialToken": {"id": key}}, {"Sequence": {}}]
    processor = {"type": "TemplateProcessing", "single": single, "special_tokens": {key: {"ids": [1] * 9999}}}
    words = next(with_parts(mlpack, post_processor=processor))
    assert "more than 1024 ids" in capped(mlpack, words, status=1).stderr
