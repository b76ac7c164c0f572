"""Timing a run without its compiling, which only the first use of a kernel pays for."""

from collections.abc import Callable
from typing import Any, Self

from numba.core import event

_COMPILING = "numba:compiler_lock"  # also held while a compiled kernel is loaded from the cache


class Stopwatch(event.Listener):
    """Runs within its `with` block, and stands still while Numba compiles. `on_switch` is told of both."""

    def __init__(self, clock: Callable[[], float], on_switch: Callable[[], object] = lambda: None) -> None:
        self._clock, self._on_switch = clock, on_switch
        self._holds, self._counted, self._since = 1, 0.0, 0.0

    @property
    def running(self) -> bool:
        return not self._holds

    @property
    def seconds(self) -> float:
        return self._counted + (self._clock() - self._since) * self.running

    def __enter__(self) -> Self:
        event.register(_COMPILING, self)
        self._hold(-1)
        return self

    def __exit__(self, *_: object) -> None:
        event.unregister(_COMPILING, self)
        self._hold(1)

    def on_start(self, _event: Any) -> None:
        self._hold(1)

    def on_end(self, _event: Any) -> None:
        self._hold(-1)

    def _hold(self, change: int) -> None:
        was_running, self._counted, self._since = self.running, self.seconds, self._clock()
        self._holds += change
        if self.running != was_running:
            self._on_switch()
