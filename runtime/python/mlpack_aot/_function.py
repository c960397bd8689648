"""A package's function as a Python callable."""

import ctypes
import dataclasses
import difflib
import functools
import inspect
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from . import manifest
from ._abi import mlpk_status
from ._arguments import prepare
from ._loader import c_name, last_error, library
from ._names import identifiers, printable, quote
from ._outputs import Outputs, outputs_type
from ._runners import Runners, Types
from ._strings import add_bytes, encode, is_visible, take_bytes
from ._tensors import Array, numpy_dtype, port_type
from .errors import ArgumentError, Error


def _has_state(document: dict[str, Any], index: int) -> bool:
    def owns_state(position: int) -> bool:
        on_targets = (target["functions"][position] for target in document.get("targets", ()))
        own = document["functions"][position]
        return bool(own.get("states") or own.get("converses")) or any(
            function.get("state_bytes") for function in on_targets
        )

    # In a linked package a function may reach the state of another member.
    return any(map(owns_state, range(len(document["functions"])) if document.get("members") else [index]))


def _type_text(port: manifest.Port) -> str:
    if port.text is manifest.TextPart.WHOLE:
        return "str"
    kind = "string" if port.text else port.dtype.value
    return printable(f"{kind}[{', '.join(map(str, port.shape))}]")


def _default(port: manifest.Port) -> object:
    if port.fallback is None:
        return inspect.Parameter.empty
    if port.labels:
        return port.labels[int(port.fallback)]
    return port.fallback if "float" in port.dtype.value else int(port.fallback)


def _signature(function: manifest.Function) -> inspect.Signature:
    names = identifiers([port.name for port in function.inputs])
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    required = max((i + 1 for i, port in enumerate(function.inputs) if port.fallback is None), default=0)
    parameters = [
        inspect.Parameter(
            name,
            kind,
            annotation=_type_text(port),
            default=_default(port) if i >= required else inspect.Parameter.empty,
        )
        for i, (name, port) in enumerate(zip(names, function.inputs, strict=True))
    ]
    result = _type_text(function.outputs[0]) if len(function.outputs) == 1 else Outputs
    return inspect.Signature(parameters, return_annotation=result)


def _settings_text(settings: manifest.Preprocessing) -> str:
    given = {field.name: getattr(settings, field.name) for field in dataclasses.fields(settings)}
    return ", ".join(f"{key}={getattr(value, 'value', value)}" for key, value in given.items() if value)


def _port_lines(title: str, ports: Sequence[manifest.Port]) -> list[str]:
    lines = ["", f"{title}:"] if ports else []
    for port, identifier in zip(ports, identifiers([port.name for port in ports]), strict=True):
        line = f"    {identifier}: {_type_text(port)}"
        if identifier != port.name:
            line += f"; {quote(port.name)} in the model"
        if port.quantization:
            line += f"; stands for (value - {port.quantization.zero_point}) * {port.quantization.scale:.7g}"
        if port.labels:
            line += f"; has {len(port.labels)} labels"
        if port.picture:
            line += "; a picture in RGB, which the function prepares"
        if port.preprocessing:
            line += f"; is expected to be prepared with {_settings_text(port.preprocessing)}"
        if port.features:
            line += f"; has the columns {', '.join(map(quote, port.features))}"
        lines.append(line)
    return lines


def _doc_string(signature: str, function: manifest.Function, has_state: bool) -> str:
    lines = [signature, *_port_lines("Inputs", function.inputs), *_port_lines("Outputs", function.outputs)]
    if function.free_dims or function.data_dims:
        lines += ["", "Dimensions:"]
        for dims, source in ((function.free_dims, "the inputs' shapes"), (function.data_dims, "the data")):
            lines += [f"    {printable(d.name)}: {d.min} to {d.max}, set by {source}" for d in dims]
    if has_state:
        lines += ["", "State is kept from call to call, until the module's reset()."]
        lines += [
            f"    {printable(state.input.name)}: {_type_text(state.input)}" for state in function.states
        ]
    return "\n".join(lines)


class Function:
    """A function of a `Module`. It is safe to call from any number of threads.

    name:      as the module lists it
    signature: such as "predict(image: f32[1,64]) -> (scores: f32[1,10])"
    inputs:    the manifest's ports, with each one's name, dtype and shape; so are `outputs`
    has_state: whether a call depends on earlier ones
    """

    def __init__(self, runners: Runners, index: int) -> None:
        package = runners.package
        details = manifest.Function.from_json(package.document["functions"][index])
        self._takes, self._gives = tuple(details.inputs), tuple(details.outputs)
        self._has_strings = not all(map(is_visible, self._takes + self._gives))
        details = dataclasses.replace(
            details,
            inputs=list(filter(is_visible, self._takes)),
            outputs=list(filter(is_visible, self._gives)),
        )
        self.name = self.__name__ = details.name
        self.signature = printable(package.function(index).signature.decode(errors="replace"))
        self.inputs = tuple(details.inputs)
        self.outputs = tuple(details.outputs)
        self.has_state = _has_state(package.document, index)
        self.__qualname__ = f"{runners.name}.{self.name}"
        self.__signature__ = _signature(details)
        self.__doc__ = _doc_string(self.signature, details, self.has_state)

        self._texts_in, self._texts_out = (
            [i for i, port in enumerate(ports) if port.text is manifest.TextPart.WHOLE]
            for ports in (self.inputs, self.outputs)
        )
        self._optional = {i: port for i, port in enumerate(self.inputs) if port.fallback is not None}
        self._runners, self._index = runners, index
        self._call = runners.call_with_state if self.has_state else runners.call
        self._c_name = c_name(self.name)
        self._output_names = tuple(port.name for port in self.outputs)
        self._outputs_type = outputs_type(self._output_names)
        self._subjects = [f"input {quote(port.name)} of {printable(self.name)}" for port in self._takes]
        names = [port.name for port in self.inputs]
        self._positions = {name: i for each in (identifiers(names), names) for i, name in enumerate(each)}

    @functools.cached_property
    def _types(self) -> tuple[Types, Types, bool]:
        """Of the inputs and the outputs, and whether all travel as themselves. It waits for the first call,
        because some types need ml_dtypes."""
        ports = self._takes + self._gives
        types = tuple(port_type(port.dtype.value, len(port.shape)) for port in ports)
        plain = all(found.dtype.name == port.dtype.value for found, port in zip(types, ports, strict=True))
        return types[: len(self._takes)], types[len(self._takes) :], plain

    def __call__(self, /, *inputs: object, **named: object) -> Any:
        """Gives an array, or a `str` for a text, if the function has one output, and otherwise `Outputs`."""
        if named or len(inputs) != len(self.inputs):
            inputs = self._bind(inputs, named)
        arrays = self._run(inputs)
        return arrays[0] if len(arrays) == 1 else self._outputs_type(arrays)

    def run(self, inputs: Mapping[str, object]) -> dict[str, Array]:
        """The same call from inputs by name to outputs by name, for code that takes any model."""
        return dict(zip(self._output_names, self._run(self._bind((), inputs)), strict=True))

    def stream(self, /, *inputs: object, **named: object) -> Iterator[str]:
        """For a function that generates: takes the message at once, and yields the reply as it comes.

        A reply that is not read to its end stays as short in the conversation.
        """
        start, following = self._pieces
        start(*inputs, **named)
        return iter(following, "")

    @functools.cached_property
    def _pieces(self) -> tuple["Function", "Function"]:
        names = [function["name"] for function in self._runners.package.document["functions"]]
        try:
            start, following = (names.index(self.name + ending) for ending in ("_start", "_next"))
        except ValueError:
            raise self._misuse("does not give its result in pieces") from None
        return Function(self._runners, start), Function(self._runners, following)

    def _bind(self, inputs: tuple[object, ...], named: Mapping[str, object]) -> tuple[object, ...]:
        given = dict(enumerate(inputs))
        for name, value in named.items():
            position = self._positions.get(name)
            if position is None:
                raise self._unknown_input(name)
            if position in given:
                raise self._misuse(f"was given the input {quote(self.inputs[position].name)} twice")
            given[position] = value
        if len(inputs) > len(self.inputs):
            raise self._misuse(f"takes {len(self.inputs)} input(s), but was given {len(inputs)}")
        given = dict.fromkeys(self._optional) | given
        if len(given) < len(self.inputs):
            missing = [quote(port.name) for i, port in enumerate(self.inputs) if i not in given]
            raise self._misuse(f"is missing the input(s) {', '.join(missing)}")
        return tuple([given[position] for position in range(len(given))])

    def _unknown_input(self, name: object) -> Error:
        if not isinstance(name, str):
            return self._misuse(f"takes inputs by their names, not by {name!r}")
        package = self._runners.package  # held while the loader reads it
        function = package.function(self._index)
        status = library().mlpk_function_find_input(function, c_name(name), ctypes.c_size_t())
        return last_error(status, ArgumentError)

    def _misuse(self, problem: str) -> ArgumentError:
        return ArgumentError(f"{printable(self.name)} {problem}\n  {self.signature}")

    def _choice(self, value: object, port: manifest.Port) -> object:
        if isinstance(value, str) and port.labels:
            if value not in port.labels:
                near = difflib.get_close_matches(value, port.labels, 1)
                hint = f"\n  did you mean {quote(near[0])}?" if near else ""
                choices = ", ".join(port.labels)
                raise self._misuse(f"takes one of {choices} for {port.name}, not {quote(value)}{hint}")
            return port.labels.index(value)
        return port.fallback if value is None else value

    def _run(self, inputs: tuple[object, ...]) -> tuple[Any, ...]:
        if not (self._texts_in or self._texts_out or self._optional):
            return self._run_arrays(inputs)
        values = list(inputs)
        for i in self._texts_in:
            values[i] = encode(values[i], self._subjects[i])
        for i, port in self._optional.items():
            values[i] = self._choice(values[i], port)
        results: list[Any] = list(self._run_arrays(tuple(values)))
        for i in self._texts_out:
            results[i] = results[i].tobytes().decode()
        return tuple(results)

    def _run_arrays(self, inputs: tuple[object, ...]) -> tuple[Array, ...]:
        if not self._has_strings:
            return self._run_numbers(inputs)
        return take_bytes(self._gives, self._run_numbers(add_bytes(self._takes, inputs, self._subjects)))

    def _run_numbers(self, inputs: tuple[object, ...]) -> tuple[Array, ...]:
        takes, gives, plain = self._types
        given = takes
        result = self._call(self._c_name, inputs, takes, gives) if plain else None
        if result is None:
            prepared = list(map(prepare, inputs, self._takes, self._subjects))
            given = tuple([found for _, found in prepared])
            result = self._call(self._c_name, tuple([array for array, _ in prepared]), given, gives)
            assert result is not None
        if isinstance(result, int):
            raise last_error(result, advice=self._advice(result, given, takes))
        if plain:
            return result
        return tuple(
            np.asarray(array, numpy_dtype(port.dtype.value))
            for array, port in zip(result, self._gives, strict=True)
        )

    def _advice(self, status: int, given: Types, takes: Types) -> str:
        if status == mlpk_status.MLPK_ERROR_DTYPE:
            for found, wanted, port in zip(given, takes, self._takes, strict=True):
                if (found.code, found.bits) != (wanted.code, wanted.bits):
                    return f'\n  an array is never converted silently: use astype("{port.dtype.value}")'
        return ""

    def __repr__(self) -> str:
        return f"<mlpack_aot.Function {self.signature}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Function, (self._runners, self._index)
