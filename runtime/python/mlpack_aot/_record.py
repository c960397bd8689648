"""How the generated dataclasses are read from and written to what the json module handles."""

import dataclasses
import enum
import functools
import types
import typing
from collections.abc import Hashable
from typing import Any, ClassVar, Self


@dataclasses.dataclass(kw_only=True)
class Record:
    """The base of every generated dataclass."""

    _tag: ClassVar[str | None] = None
    _key: ClassVar[str | None] = None
    _concrete: ClassVar[dict[str, type["Record"]]]

    def __init_subclass__(
        cls, tag: str | None = None, key: str | None = None, abstract: bool = False
    ) -> None:
        if tag is not None:
            cls._tag = tag
            cls._concrete = {}
        if key is not None:
            cls._key = key
            if not abstract:
                cls._concrete[key] = cls

    @classmethod
    def from_json(cls, document: object) -> Self:
        """Ignores members that it does not know. A missing or mistyped one is a ValueError."""
        return typing.cast(Self, _read(cls, document, cls.__name__))

    def to_json(self) -> dict[str, Any]:
        """Leaves out optional fields that are None."""
        document: dict[str, Any] = {self._tag: self._key} if self._tag else {}
        for field in dataclasses.fields(self):
            if (value := getattr(self, field.name)) is not None:
                document[_member_name(field)] = _write(value)
        return document


def _member_name(field: dataclasses.Field[Any]) -> str:
    """A field whose name Python has taken ends in an underscore."""
    return field.name.removesuffix("_")


def _is_required(field: dataclasses.Field[Any]) -> bool:
    has_default = field.default is not dataclasses.MISSING or field.default_factory is not dataclasses.MISSING
    return bool(field.metadata.get("required", not has_default))


@functools.cache
def _annotations(record: Any) -> dict[str, Any]:
    return typing.get_type_hints(record)


def _write(value: object) -> object:
    if isinstance(value, Record):
        return value.to_json()
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, list):
        return [_write(item) for item in value]
    if isinstance(value, dict):
        return {key: _write(item) for key, item in value.items()}
    return value


def _json_type(annotation: Any) -> type:
    """The type of what stands for such a value in a document."""
    plain: type = typing.get_origin(annotation) or annotation
    return dict if issubclass(plain, Record) else str if issubclass(plain, enum.Enum) else plain


def _read(annotation: Any, value: Any, where: str) -> Any:
    is_union = typing.get_origin(annotation) in (types.UnionType, typing.Union)
    choices = {_json_type(one): one for one in (typing.get_args(annotation) if is_union else [annotation])}
    if type(value) is int and int not in choices and float in choices:
        return float(value)
    if type(value) not in choices:
        expected = " or ".join(choice.__name__ for choice in choices)
        raise ValueError(f"{where}: expected {expected}, found {type(value).__name__}")
    chosen = choices[type(value)]
    arguments = typing.get_args(chosen)
    if isinstance(value, list):
        return [_read(arguments[0], item, f"{where}[{index}]") for index, item in enumerate(value)]
    if arguments:
        return {key: _read(arguments[1], item, f"{where}.{key}") for key, item in value.items()}
    if issubclass(chosen, Record):
        return _read_record(chosen, value, where)
    if issubclass(chosen, enum.Enum):
        if not any(member.value == value for member in chosen):
            raise ValueError(f"{where}: unknown value {value!r}")
        return chosen(value)
    return value


def _read_record(base: type[Record], document: dict[str, Any], where: str) -> Record:
    record, key = base, None
    if base._tag:
        key = _read(str, document.get(base._tag), f"{where}.{base._tag}")
        known = base._concrete.get(key)
        record = known if known is not None and issubclass(known, base) else base
    annotations = _annotations(typing.cast(Hashable, record))
    values = {}
    for field in dataclasses.fields(record):
        name = _member_name(field)
        if name in document:
            values[field.name] = _read(annotations[field.name], document[name], f"{where}.{name}")
        elif _is_required(field):
            raise ValueError(f'{where}: the field "{name}" is missing')
    result = record(**values)
    if key != record._key:
        vars(result)["_key"] = key  # a type from a newer schema has the base's fields and keeps its own key
    return result
