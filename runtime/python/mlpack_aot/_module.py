"""A loaded package as a mapping of functions."""

import operator
from collections.abc import Iterator, Mapping
from typing import Any, Self

from ._function import Function
from ._loader import Content, OpenOptions, Package, StrPath, read_key
from ._runners import Runners
from .errors import ArgumentError, NotFoundError
from .manifest import Descriptor, Manifest


class Module(Mapping[str, Function]):
    """A package's functions by name, as `load` gives them. `module["predict"]` is also `module.predict`.

    It is safe to use from any number of threads. A pickle of it holds the whole package.
    """

    def __init__(self, runners: Runners) -> None:
        self._runners = runners
        count = len(runners.package.document["functions"])
        self._functions = {f.name: f for f in (Function(runners, index) for index in range(count))}

    @property
    def name(self) -> str:
        """The package's name."""
        return self._runners.name

    @property
    def manifest(self) -> Manifest | Descriptor:
        """All that the package says of itself. A stand-alone library has only a `Descriptor`."""
        return self._runners.package.manifest

    @property
    def variant(self) -> str:
        """The instruction set in use, such as "avx2"."""
        return self._runners.variant

    def reset(self) -> None:
        """Returns the state of all functions to its start, once any call that uses it has ended."""
        self._runners.reset()

    def fresh(self) -> "Module":
        """Another module with state of its own, at its start. The two share their code and weights."""
        return Module(Runners(self._runners.package, self._runners.threads, self._runners.seed))

    def close(self) -> None:
        """Frees its memory, threads and files without waiting for the last reference. Calls that have begun
        finish, and later ones raise `StateError`."""
        self._runners.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getitem__(self, name: str) -> Function:
        if not isinstance(name, str):
            raise NotFoundError(f"a function is found by its name, not by {name!r}")
        return self._functions.get(name) or self._functions[self._runners.package.full_name(name)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._functions)

    def __len__(self) -> int:
        return len(self._functions)

    def __getattr__(self, name: str) -> Function:
        if name.startswith("_"):
            raise AttributeError(f"'Module' object has no attribute {name!r}")
        try:
            return self[name]
        except NotFoundError as error:
            raise AttributeError(str(error)) from None

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *(name for name in self if name.isidentifier())]

    # A Mapping compares its items and has no hash, but engines keep modules in sets.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"<mlpack_aot.Module {self.name}: {'; '.join(f.signature for f in self.values())}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Module, (self._runners,)


def load(
    package: StrPath | Content,
    *,
    key: StrPath | bytes | None = None,
    threads: int = 1,
    seed: int = 0,
    trust_weights: bool = False,
    name: str | None = None,
) -> Module:
    """Checks a package's digests and loads its native code.

    package:       the path or the bytes of a .mlpk file, or of a stand-alone libNAME.so
    key:           Ed25519 public keys in PEM, as a path or as text; one of them must have signed the package
    threads:       how many threads each call is spread over
    seed:          where the model's random numbers start, after loading and after each reset()
    trust_weights: maps the file, which must then not change, and skips the weights' digest; not with a key
    name:          which package, in a library that holds several
    """
    if not hasattr(threads, "__index__") or not 1 <= operator.index(threads) < 2**32:
        raise ArgumentError(f"threads must be a whole number from 1, but is {threads!r}")
    if not hasattr(seed, "__index__") or not 0 <= operator.index(seed) < 2**32:
        raise ArgumentError(f"seed must be a whole number from 0 to {2**32 - 1}, but is {seed!r}")
    options = OpenOptions(name=name, key=None if key is None else read_key(key), trust_weights=trust_weights)
    return Module(Runners(Package(package, options), operator.index(threads), operator.index(seed)))


def read_manifest(package: StrPath | Content) -> Manifest | Descriptor:
    """What a package for any machine says of itself. None of its code runs."""
    return Package(package, OpenOptions(list_only=True)).manifest
