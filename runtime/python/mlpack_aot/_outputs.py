"""The result of a function with several outputs."""

import functools
from typing import Any, ClassVar

from ._names import identifiers, quote
from ._tensors import Array
from .errors import NotFoundError


class Outputs(tuple[Array, ...]):
    """A tuple of arrays in the model's order. Each is also `outputs["name"]` and `outputs.name`, and
    `dict(outputs)` has them all by name."""

    __slots__ = ()
    _names: ClassVar[tuple[str, ...]] = ()
    _fields: ClassVar[tuple[str, ...]] = ()

    def keys(self) -> tuple[str, ...]:
        """The model's names for the outputs."""
        return self._names

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            if key not in self._names:
                names = ", ".join(map(quote, self._names))
                raise NotFoundError(f"there is no output {quote(key)}\n  outputs: {names}")
            key = self._names.index(key)
        return super().__getitem__(key)

    def __getattr__(self, name: str) -> Array:
        raise AttributeError(f"there is no output {quote(name)}\n  outputs: {', '.join(self._fields)}")

    def __repr__(self) -> str:
        return f"Outputs({', '.join(f'{n}={a!r}' for n, a in zip(self._fields, self, strict=True))})"

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._names, tuple(self))


@functools.lru_cache(maxsize=256)
def outputs_type(names: tuple[str, ...]) -> type[Outputs]:
    fields = tuple(identifiers(names))
    members: dict[str, object] = {"__slots__": (), "_names": names, "_fields": fields}
    for index, field in enumerate(fields):
        # An output may hide a tuple's `count` and `index`, which are of no use on arrays.
        if field in ("count", "index") or not (hasattr(Outputs, field) or field.startswith("__")):
            members[field] = property(lambda self, index=index: self[index])  # type: ignore[misc]
    return type("Outputs", (Outputs,), members)


def _restore(names: tuple[str, ...], arrays: tuple[Array, ...]) -> Outputs:
    return outputs_type(names)(arrays)
