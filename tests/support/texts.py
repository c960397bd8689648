"""Seeded lines of the kinds of text that tokenizers get wrong."""

import random

TOKENIZERS = [
    "Xenova/all-MiniLM-L6-v2",
    "google-bert/bert-base-multilingual-cased",
    "openai-community/gpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "FacebookAI/xlm-roberta-base",
    "google-t5/t5-small",
]

PROSE = (
    "The ferry left the harbour an hour late, and it's not as if we'd've minded. I'M SURE they'll "
    'say "no". Unbelievably, 1,024 bees flew 3.14159 km (twice!) to 221B Baker Street... '
    "do not ask why; e-mail a@b.org?"
)
SCRIPTS = (
    PROSE,
    "Héllo naïve Ångström façade São señor Straße İstanbul ǅungla ΟΔΥΣΣΕΥΣ Привет Tiếng Việt ﬁancé Œuvre",
    "你好 世界。 東京タワー ｶﾞｷﾞ こんにちは 한국어 𠮷野家 ＡＢＣ１２３ ㈱ ㍿ 豈 ½ x² Ⅷ ™",
    "مرحبا بالعالم، السَّلَامُ ١٢٣ ﷺ ﻻ שָׁלוֹם नमस्ते क्षत्रिय สวัสดี",
)
WORDS = [
    *map(str.split, SCRIPTS),
    ["e\u0301", "a\u0323\u0302", "a\u0302\u0323", "q\u0307\u0323", "\u0301", "\u1100\u1161\u11a8", "ª\u0301"],
    ["😀", "👩\u200d👩\u200d👧", "👍🏽", "🇫🇷🇩🇪", "❤\ufe0f", "1\ufe0f\u20e3", "🫨", "\U0001f469\u200d™\u0301"],
    ["def f(x):", "return x**2;", "i+=1", "</div>", "#include <a.h>", "a->b", "====", "......", "__init__"],
    ["[CLS]", "[MASK]", "<s>", "</s>", "<mask>", "<unk>", "<|endoftext|>", "<|im_end|>", "＜/s＞", "##s"],
    ["\0", "\x07", "\x7f", "\u00ad", "\u200b", "\u200e", "\ufeff", "\ufffd", "\ue000", "▁", "a" * 120],
]
SPACES = [" "] * 12 + [
    "",
    "",
    "  ",
    "    ",
    "\t",
    "\n",
    "\r\n",
    "\n\n ",
    "\u00a0",
    "\u3000",
    "\u2009",
    "\x85",
    "\x1c",
]
POINTS = [(0x20, 0x7F), (0xA0, 0x3400), (0xA000, 0xD800), (0xF900, 0x20000), (0x20000, 0x110000)]


def seeded_lines(count, seed=0):
    rng = random.Random(seed)

    def word():
        if rng.random() < 0.08:
            return "".join(chr(rng.randrange(*rng.choice(POINTS))) for _ in range(rng.randint(1, 3)))
        return rng.choice(WORDS[0] if rng.random() < 0.4 else rng.choice(WORDS))

    def line():
        parts = [part for _ in range(rng.randrange(30)) for part in (rng.choice(SPACES), word())]
        return "".join(parts[rng.random() < 0.8 :]) + rng.choice(["", "", rng.choice(SPACES)])

    return [line() for _ in range(count)]


def assert_same_tokens(module, oracle, lines):
    oracle.no_padding()
    oracle.no_truncation()
    for line, expected in zip(lines, oracle.encode_batch(lines), strict=True):
        assert module.tokenize(line).tolist() == expected.ids, ascii(line)
        assert module.detokenize(expected.ids) == oracle.decode(expected.ids), ascii(line)
