"""Arrays of strings, which a package takes and gives as spans within one run of bytes, and single texts."""

from collections.abc import Sequence

import numpy as np

from ._frames import table_of
from ._tensors import Array
from .errors import DataError, DTypeError
from .manifest import Port, TextPart

_SHIFT = 32


def is_visible(port: Port) -> bool:
    return port.text is not TextPart.BYTES


def encode(text: object, subject: str) -> object:
    """One text, as its bytes."""
    if isinstance(text, np.ndarray) and text.dtype == np.uint8:
        return text
    if not isinstance(text, str | bytes):
        raise DTypeError(f"{subject} must be a str, but is {type(text).__name__}")
    try:
        return np.frombuffer(text.encode() if isinstance(text, str) else text, np.uint8)
    except UnicodeEncodeError as error:
        raise DataError(f"{subject} is no Unicode text: {error}") from None


def _spans(value: object, port: Port, subject: str, text: bytearray) -> Array:
    table = table_of(value, port.features, subject) if port.features else None
    strings = np.asarray(value if table is None else table, dtype=object)
    spans = []
    for string in strings.flat:
        if not isinstance(string, str | bytes):
            raise DTypeError(f"{subject} must hold only strings, but has {string!r}")
        try:
            encoded = string.encode() if isinstance(string, str) else string
        except UnicodeEncodeError:
            raise DataError(f"{subject} has {string!r}, which is no Unicode text") from None
        spans.append(len(text) << _SHIFT | len(encoded))
        text += encoded
    return np.array(spans, np.int64).reshape(strings.shape)


def add_bytes(ports: Sequence[Port], inputs: Sequence[object], subjects: Sequence[str]) -> tuple[object, ...]:
    """From a value for each visible port to one for each port. `subjects` name all the ports."""
    text, given = bytearray(), iter(inputs)
    values = [next(given) if is_visible(port) else text for port in ports]
    for i, port in enumerate(ports):
        if port.text is TextPart.SPANS:
            values[i] = _spans(values[i], port, subjects[i], text)
    return tuple(np.frombuffer(text, np.uint8) if value is text else value for value in values)


def take_bytes(ports: Sequence[Port], outputs: Sequence[Array]) -> tuple[Array, ...]:
    """The other way, with arrays of `str` objects."""
    pairs = list(zip(ports, outputs, strict=True))
    text = b"".join(array.tobytes() for port, array in pairs if not is_visible(port))

    def strings(spans: Array) -> Array:
        places = (divmod(span, 1 << _SHIFT) for span in spans.ravel().tolist())
        found = [text[offset : offset + length].decode(errors="surrogateescape") for offset, length in places]
        return np.array(found, dtype=object).reshape(spans.shape)

    return tuple(
        strings(array) if port.text is TextPart.SPANS else array for port, array in pairs if is_visible(port)
    )
