"""Small tokenizers of each kind, which the `tokenizers` package trains."""

import json

from texts import seeded_lines
from tokenizers import Regex, Tokenizer, decoders, models, trainers
from tokenizers import normalizers as N
from tokenizers import pre_tokenizers as P

LINES = seeded_lines(1000, seed=1)
LLAMA3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
POSSESSIVE = r"[^\r\n\p{L}\p{N}]?+\p{L}++|\d{2,3}|\s++$|[^(\s|[.,!?])]+?(?=\d)|\w+\z"
BEHAVIOURS = ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]
NORMALIZERS = [
    N.NFC(),
    N.NFKC(),
    N.NFD(),
    N.Sequence([N.NFKD(), N.StripAccents(), N.Lowercase()]),
    N.Sequence([N.Nmt(), N.Strip(right=False), N.Replace("e", ""), N.Replace(Regex(r"\s{2,}"), "_")]),
    N.Sequence([N.Strip(left=False), N.Prepend("▁"), N.Replace(" ", "▁")]),
    N.BertNormalizer(clean_text=False, handle_chinese_chars=False, strip_accents=True, lowercase=False),
    N.BertNormalizer(strip_accents=False),
]
RULES = [
    P.Whitespace(),
    P.Sequence([P.CharDelimiterSplit("e"), P.Digits(), P.Punctuation("merged_with_next")]),
    P.Split(Regex(LLAMA3), "isolated"),
    P.Split(Regex(POSSESSIVE), "isolated"),
    *(P.Split(" ", behaviour, invert) for behaviour in BEHAVIOURS for invert in (False, True)),
    *(P.Metaspace(prepend_scheme=scheme, split=scheme != "first") for scheme in ("always", "first", "never")),
    P.Sequence([P.WhitespaceSplit(), P.Metaspace(prepend_scheme="first")]),
]


def trained(kind, normalizer=None, rule=None, decoder=None, **settings):
    common = {"vocab_size": 1500, "special_tokens": ["<unk>", "<s>", "</s>"], "show_progress": False}
    model, trainer = {
        "bpe": lambda: (models.BPE(**settings), trainers.BpeTrainer(**common, limit_alphabet=300)),
        "wordpiece": lambda: (models.WordPiece(unk_token="<unk>"), trainers.WordPieceTrainer(**common)),
        "unigram": lambda: (models.Unigram(), trainers.UnigramTrainer(**common, unk_token="<unk>")),
    }[kind]()
    tokenizer = Tokenizer(model)
    tokenizer.normalizer, tokenizer.pre_tokenizer, tokenizer.decoder = normalizer, rule, decoder
    tokenizer.train_from_iterator(LINES[:200], trainer)
    return tokenizer


def on_bytes(normalizer=None, rule=None, **settings):
    """It loses nothing, and its merges show where the words end."""
    rule = P.Sequence([*([rule] if rule else []), P.ByteLevel(add_prefix_space=False, use_regex=False)])
    return trained("bpe", normalizer, rule, decoders.ByteLevel(), **settings)


def edited(tokenizer, edit):
    document = json.loads(tokenizer.to_str())
    edit(document)
    return Tokenizer.from_str(json.dumps(document))


def with_byte_tokens(document):
    model, tokens = document["model"], [f"<0x{byte:02X}>" for byte in range(256)]
    model["byte_fallback"] = True
    if isinstance(model["vocab"], list):
        model["vocab"] += [[token, 0.0] for token in tokens]
    else:
        model["vocab"] |= {token: len(model["vocab"]) + i for i, token in enumerate(tokens)}


SENTENCEPIECE = decoders.Sequence(
    [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
)
MODELS = {
    "wordpiece": lambda: trained(
        "wordpiece", rule=P.BertPreTokenizer(), decoder=decoders.WordPiece(cleanup=False)
    ),
    "unigram": lambda: trained("unigram", rule=P.Metaspace(), decoder=decoders.Metaspace()),
    "unigram with bytes": lambda: edited(
        trained("unigram", None, P.Metaspace(), SENTENCEPIECE), with_byte_tokens
    ),
    "bpe with unknowns": lambda: trained("bpe", rule=P.Whitespace(), unk_token="<unk>"),
    "bpe with joined unknowns": lambda: trained("bpe", unk_token="<unk>", fuse_unk=True),
    "bpe with bytes": lambda: edited(
        trained("bpe", None, P.Metaspace(prepend_scheme="first", split=False), SENTENCEPIECE),
        with_byte_tokens,
    ),
    "bpe on whole words": lambda: edited(
        trained("bpe", None, P.ByteLevel(), decoders.ByteLevel()),
        lambda document: document["model"].update(
            ignore_merges=True, merges=document["model"]["merges"][:100]
        ),
    ),
}
