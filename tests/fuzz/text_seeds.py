"""The first inputs of the targets that read tokenizers and chat templates."""

import base64
import json
import struct

from chat_templates import TEMPLATES
from small_tokenizers import MODELS, NORMALIZERS, RULES, trained
from texts import seeded_lines
from tokenizers import AddedToken, processors


def charsmap():
    """SentencePiece's double array, in which "a" becomes "xy"."""
    units = [0] * 256
    units[0], units[1 ^ ord("a")], units[1 ^ ord("a") ^ 2] = 1 << 10, 2 << 10 | 1 << 8 | ord("a"), 1 << 31
    blob = struct.pack("<257I", 1024, *units) + b"xy\0"
    return {"type": "Precompiled", "precompiled_charsmap": base64.b64encode(blob).decode()}


def shrunk(tokenizer):
    """With so few tokens that most mutations fall elsewhere."""
    document = json.loads(tokenizer.to_str())
    model = document["model"]
    if isinstance(model["vocab"], list):
        model["vocab"] = model["vocab"][:20]
    else:
        model["merges"] = model.get("merges", [])[:8]
        kept = {
            *list(model["vocab"])[:8],
            *(text for pair in model["merges"] for text in (*pair, "".join(pair))),
        }
        model["vocab"] = {
            token: number for number, token in enumerate(t for t in model["vocab"] if t in kept)
        }
    return document


def tokenizer_seeds(_folder):
    documents = [shrunk(make()) for make in MODELS.values()]
    for kind, normalizer, rule in zip(
        ["bpe", "wordpiece", "unigram"] * len(RULES), NORMALIZERS * len(RULES), RULES, strict=False
    ):
        tokenizer = trained(kind, normalizer, rule)
        tokenizer.add_tokens([AddedToken("an", single_word=True, lstrip=True, rstrip=True)])
        tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 1))
        documents.append(shrunk(tokenizer))
    documents.append(documents[1] | {"normalizer": charsmap()})
    for document, text in zip(documents * 3, seeded_lines(3 * len(documents)), strict=True):
        yield f"{json.dumps(document, separators=(',', ':'))}\n{text}".encode()


SEEDS = {
    "tokenizer": tokenizer_seeds,
    "template": lambda _folder: (text.encode() for text in TEMPLATES.values()),
}
