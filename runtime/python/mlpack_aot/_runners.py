"""Which runner a call gets: the rules for threads, state, forks and pickles.

A call without state takes an idle runner or makes one, so such calls overlap and need no lock: a list's `pop`
and `append` are atomic. Calls with state take turns on the one runner that holds it.
"""

import os
import threading
import weakref
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from ._loader import Package, Runner, native
from ._tensors import Array, PortType
from .errors import StateError

Result: TypeAlias = tuple[Array, ...] | int | None
Types: TypeAlias = tuple[PortType, ...]

_everyone: "weakref.WeakSet[Runners]" = weakref.WeakSet()


class Runners:
    """What a module and its functions share."""

    def __init__(self, package: Package, threads: int, seed: int = 0) -> None:
        if TYPE_CHECKING:
            from ._native import call
        else:
            call = native().call
        self._call = call
        self.threads, self.seed = threads, seed
        self.name: str = package.document["name"]
        self._package: Package | None = package
        # Made at once, so that a package which cannot run here is refused when it is loaded.
        self._idle = [Runner(package, threads, seed)]
        self.variant = self._idle[0].variant
        self._lock = threading.Lock()
        self._keeper: Runner | None = None  # of the state
        self._advanced = False  # whether the state has left its start; without a keeper, it is then lost
        _everyone.add(self)

    @property
    def package(self) -> Package:
        package = self._package
        if package is None:
            raise StateError(f"the module {self.name} is closed")
        return package

    def _take(self) -> Runner:
        try:
            return self._idle.pop()
        except IndexError:
            pass
        return Runner(self.package, self.threads, self.seed)

    def call(self, name: bytes, inputs: tuple[object, ...], takes: Types, gives: Types) -> Result:
        idle = self._idle  # after `close` nobody else has this list, so the runner goes with it
        runner = self._take()
        result = self._call(np.ndarray, runner.address, name, inputs, takes, gives)
        idle.append(runner)
        return result

    def call_with_state(self, name: bytes, inputs: tuple[object, ...], takes: Types, gives: Types) -> Result:
        with self._lock:
            if self._keeper is None:
                if self._advanced:
                    raise StateError(
                        f"the state of {self.name} did not survive the fork\n  call reset() in this process"
                    )
                self._keeper = self._take()
            # Set beforehand, since an interrupt may follow a call that has succeeded.
            advanced, self._advanced = self._advanced, True
            result = self._call(np.ndarray, self._keeper.address, name, inputs, takes, gives)
            if result is None or isinstance(result, int):
                self._advanced = advanced
            return result

    def reset(self) -> None:
        with self._lock:
            if self.package and self._keeper is not None:
                self._keeper.reset()
            self._advanced = False

    def close(self) -> None:
        with self._lock:
            self._package = self._keeper = None
            self._idle = []
            self._advanced = False

    def __reduce__(self) -> tuple[Any, ...]:
        with self._lock:
            if self._advanced:
                raise StateError(
                    f"{self.name} holds state from earlier calls, which a pickle or a copy would lose\n"
                    "  call reset() first, or use fresh()"
                )
            return Runners, (self.package, self.threads, self.seed)

    def after_fork(self) -> None:
        """The child has no pool's workers, and no thread that was in a call."""
        if self.threads > 1:
            self._idle = []
        if self.threads > 1 or self._lock.locked():
            self._keeper = None
        self._lock = threading.Lock()


def _after_fork() -> None:
    for runners in list(_everyone):
        runners.after_fork()


os.register_at_fork(after_in_child=_after_fork)
