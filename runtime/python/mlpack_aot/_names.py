"""A model's names, which may hold any character, as Python's identifiers and as text to show."""

import json
import keyword
import unicodedata
from collections.abc import Sequence


def _identifier(name: str) -> str:
    # Python reads the names in a program in this normal form.
    text = "".join(c if f"_{c}".isidentifier() else "_" for c in unicodedata.normalize("NFKC", name))
    if not text.isidentifier():
        text = f"_{text}"
    return f"{text}_" if keyword.iskeyword(text) or text == "__debug__" else text


def identifiers(names: Sequence[str]) -> list[str]:
    """One for each name, all different. A name that is an identifier stays, and no other takes it."""
    taken, result = set(names), []
    for name in names:
        stem = chosen = _identifier(name)
        number = 1
        while chosen != name and chosen in taken:
            number += 1
            chosen = f"{stem}_{number}"
        taken.add(chosen)
        result.append(chosen)
    return result


def printable(text: str) -> str:
    """With escapes for what a terminal would act on."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def quote(name: str) -> str:
    return printable(json.dumps(name, ensure_ascii=False))
