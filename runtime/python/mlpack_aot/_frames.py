"""Data frames, whose columns are matched to an input's features by name."""

import collections
import difflib
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._names import quote
from ._tensors import Array
from .errors import ArgumentError


def _loose(name: str) -> str:
    """As `mlpack run` compares the names of columns."""
    return re.sub("[ _-]", "", name.lower())


def _positions(features: Sequence[str], names: Sequence[str], subject: str) -> list[int]:
    exact: dict[str, list[int]] = collections.defaultdict(list)
    loose: dict[str, list[int]] = collections.defaultdict(list)
    wanted = set(features)
    for position, name in enumerate(names):
        (exact[name] if name in wanted else loose[_loose(name)]).append(position)
    positions = []
    for feature in features:
        found = exact.get(feature) or loose.pop(_loose(feature), [])
        if len(found) > 1:
            raise ArgumentError(f"{subject} has several columns called {quote(feature)}")
        if not found:
            spare = {_loose(name): name for name in names if name not in wanted}
            near = difflib.get_close_matches(_loose(feature), spare, 1)
            hint = f"\n  did you mean {quote(spare[near[0]])}?" if near else ""
            listed = ", ".join(map(quote, features))
            raise ArgumentError(f"{subject} has no column {quote(feature)}{hint}\n  features: {listed}")
        positions += found
    return positions


def table_of(value: Any, features: Sequence[str], subject: str) -> Array | None:
    """The features as [rows, columns], of a frame of pandas, Polars or Arrow, or of one of pandas' rows.
    None for anything else, and for columns that are only numbered."""
    is_row = not hasattr(value, "columns") and hasattr(value, "iloc")
    keys = list(value.index if is_row else getattr(value, "column_names", getattr(value, "columns", ())))
    names = [str(key) for key in keys]
    if keys == list(range(len(keys))) and not set(features) <= set(names):
        return None
    columns = [np.atleast_1d(value[keys[position]]) for position in _positions(features, names, subject)]
    return np.stack(columns, axis=1)
