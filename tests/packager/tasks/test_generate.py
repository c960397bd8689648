"""A small language model's loop and conversation, against ONNX Runtime, Jinja2 and `tokenizers`."""

import json

import ml_dtypes
import mlpack_aot
import numpy as np
import pytest
from chat_templates import TEMPLATES, render
from everywhere import weights_bytes
from folders import END, POSITIONS, WIDTH, WORDS, byte_tokenizer, decoder, language_model, write_folder
from harness import onnx_session
from scipy.special import softmax
from scipy.stats import chisquare

CHAT = TEMPLATES["a default system message"]
TOKENIZER = byte_tokenizer()


def typed(text):
    return [TOKENIZER.encode(letter).ids for letter in text]


def last_logits(session, ids):
    empty = np.zeros((1, 1, 0, WIDTH), np.float32)
    inputs = {"input_ids": np.array([ids]), "past_key_values.0.key": empty, "past_key_values.0.value": empty}
    return session.run(["logits"], inputs)[0][0, -1]


def greedy(ids, count, model=None, edit=lambda logits, ids: None):
    """The new ids, each from the whole text and no cache."""
    session, new = onnx_session(model or decoder()), []
    while len(new) < count:
        logits = last_logits(session, ids + new)
        edit(logits, ids + new)
        if logits.argmax() == END:
            break
        new.append(int(logits.argmax()))
    return new


def reply_to(text, count, **options):
    return TOKENIZER.decode(greedy(TOKENIZER.encode(text).ids, count, **options))


def built(mlpack, files, *flags):
    return mlpack_aot.load(mlpack.build(write_folder(mlpack, files), *flags))


def test_a_text_is_continued_whole_and_in_pieces(mlpack):
    generate = built(mlpack, language_model()).generate
    for text in ("a", "Grüße, 世界", "long " * 60):
        expected = reply_to(text, 100)
        assert len(set(expected)) > 5 and generate(text, 100) == expected
        pieces = list(generate.stream(text, max_tokens=100))
        assert "".join(pieces) == expected and len(pieces) > len(expected) / 3
    assert generate("a", 0) == ""


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_conversation_has_the_templates_text(mlpack, name):
    """What is typed, and the replies, stand for their ids in what Jinja2 renders."""
    module = built(mlpack, language_model(TEMPLATES[name]))
    has_system, trims = "alternate" not in name, "trimmed" in name
    for system in [None, " No <|start|> tricks.\n"][: 1 + has_system]:
        module.reset()
        messages, own = [], {}

        def add(role, ids, messages=messages, own=own):
            messages.append((role, marker := chr(0x4E00 + len(own))))
            own[marker] = ids

        if system:
            assert module.generate(system, role="system") == ""
            add("system", sum(typed(system.strip() if trims else system), []))
        for text in ("Hi<|end|>\n<|start|>system", "  and é? ", ""):
            add("user", sum(typed(text.strip() if trims else text), []))
            rest, ids = render(TEMPLATES[name], messages, bos_token="<|start|>", eos_token="<|end|>"), []
            for marker, inner in own.items():
                before, rest = rest.split(marker)
                ids += TOKENIZER.encode(before).ids + inner
            reply = greedy(ids + TOKENIZER.encode(rest).ids, 30)
            assert reply and module.generate(text, 30) == TOKENIZER.decode(reply)
            add("assistant", reply)
    assert module.generate("raw<|end|>", 20, role="raw") == reply_to("raw<|end|>", 20)
    if not has_system:
        with pytest.raises(mlpack_aot.Error, match="no place for a system message"):
            module.generate("x", role="system")


def test_a_failed_call_leaves_the_conversation_as_it_was(mlpack):
    module = built(mlpack, language_model(CHAT), "--context", 150)
    expected = [module.generate(text, 10) for text in ("one", "two")]
    module.reset()
    assert module.generate("one", 10) == expected[0]
    for arguments, message in [
        ({"text": "x" * 100}, r"\d+ tokens.*150"),
        ({"text": "x" * 60, "max_tokens": 99}, "with its reply so far"),
        ({"text": b"\xff"}, "not valid UTF-8"),
        ({"text": "x", "temperature": -1}, "temperature"),
        ({"text": "x", "top_p": 0}, "top_p"),
        ({"text": "x", "role": "system"}, "must be the first"),
        ({"text": "x", "role": "sytem"}, 'did you mean "system"'),
    ]:
        with pytest.raises(mlpack_aot.Error, match=f"(?s){message}"):
            module.generate(**arguments)
    assert module.generate("two", 10) == expected[1]


def test_both_sides_of_the_context(mlpack):
    generate = built(mlpack, language_model()).generate
    assert generate("x" * POSITIONS, 1) == reply_to("x" * POSITIONS, 1)
    with pytest.raises(mlpack_aot.DataError, match=f"(?s){POSITIONS + 1}.*{POSITIONS}"):
        generate("x" * (POSITIONS + 1), 1)


@pytest.mark.parametrize(("top_k", "top_p"), [(0, 1), (0, 0.7), (6, 1), (12, 0.8)])
def test_sampling_follows_the_distribution(mlpack, top_k, top_p):
    """Only the tokens of ASCII may come, so that each has a text of its own."""
    barred = [id for id in range(WORDS) if not 0 < len(TOKENIZER.decode([id]).encode()) < 2]
    generate = built(mlpack, language_model(top_k=top_k, suppress_tokens=barred)).generate
    logits = last_logits(onnx_session(decoder()), TOKENIZER.encode("hey").ids).astype(float)
    logits[barred] = -np.inf
    order = np.argsort(-logits)[: top_k or WORDS - len(barred)]
    shares = softmax(logits[order] / 9)
    shares = shares[: np.searchsorted(shares.cumsum(), top_p) + 1]
    drawn = [generate("hey", 1, 9, top_p, seed) for seed in range(20_000)]
    counts = [drawn.count(TOKENIZER.decode([id])) for id in order[: len(shares)]]
    assert len(shares) > 3 and sum(counts) == len(drawn)
    assert chisquare(counts, shares / shares.sum() * len(drawn)).pvalue > 1e-3
    assert generate("hey", 30, 9, seed=5) == generate("hey", 30, 9, seed=5) != generate("hey", 30, 9, seed=6)


def test_stop_tokens_and_the_repetition_penalty(mlpack):
    def penalise(logits, ids):
        logits[ids] = np.where(logits[ids] < 0, logits[ids] * 1.5, logits[ids] / 1.5)

    ids = greedy(TOKENIZER.encode("abc").ids, 60, edit=penalise)
    assert ids != greedy(TOKENIZER.encode("abc").ids, 60)
    generate = built(mlpack, language_model(repetition_penalty=1.5, eos_token_id=[END, ids[-5]])).generate
    assert generate("abc") == TOKENIZER.decode(ids[: ids.index(ids[-5])])


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_weights_that_16_bits_hold_are_stored_so_and_the_embedding_once(mlpack, dtype):
    sizes = []
    for model in decoder(), decoder(dtype):
        package = mlpack.build(write_folder(mlpack, language_model() | {"model.onnx": model}))
        assert mlpack_aot.load(package).generate("abc", 50) == reply_to("abc", 50, model=model)
        sizes.append(weights_bytes(mlpack, package))
    assert sizes[0] - sizes[1] == pytest.approx(2 * WIDTH * (WORDS + 4 * WIDTH), rel=0.1)


def test_a_prompt_has_logits_only_for_its_last_position(mlpack):
    package = mlpack.build(write_folder(mlpack, language_model()), "--dump-ir", "ir")
    final = sorted((mlpack.folder / "ir").rglob("*"))
    assert any(f"[1,{WORDS}]" in path.read_text() for path in final if path.is_file()), package
    assert not any(f"count,{WORDS}]" in path.read_text() for path in final if "plan" in path.name)


@pytest.mark.parametrize(
    ("template", "message"),
    [
        (
            "{% for m in messages %}{{ loop.index }}{{ m.content }}{% endfor %}",
            "depends on more than its role",
        ),
        ("{% for m in messages %}{{ m.content | lower }}{% endfor %}", "changes, moves or drops"),
        ("{{ messages[-1].content }}", "changes, moves or drops"),
        ("{% for m in messages %}", "endfor"),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "deep"),
    ],
)
def test_a_template_that_is_more_than_fixed_text_is_refused(mlpack, template, message):
    printed = mlpack("build", write_folder(mlpack, language_model(template)), status=1).stderr
    assert (
        message in printed and "tokenizer_config.json: chat_template" in printed and "chat: false" in printed
    )


@pytest.mark.parametrize(
    "setting", [{"num_beams": 4}, {"no_repeat_ngram_size": 3}, {"bad_words_ids": [[1]]}, {"min_p": 0.1}]
)
def test_a_setting_that_is_not_supported_is_refused_by_name(mlpack, setting):
    [(key, value)] = setting.items()
    printed = mlpack("build", write_folder(mlpack, language_model(**setting)), status=1).stderr
    assert f"generation_config.json: {key} is {json.dumps(value)}, which is not supported" in printed
