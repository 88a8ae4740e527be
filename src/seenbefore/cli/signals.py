"""Ending a run between blocks."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Stopped(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        self.number = number


class Signals:
    """Turns Ctrl-C, SIGTERM and SIGHUP into `Stopped`, which waits for the end of a `held` stretch.

    A second signal does not wait, so that a run whose reader has stalled can still be ended.
    """

    def __init__(self) -> None:
        self._holding = False
        self._waiting: int | None = None

    def __enter__(self) -> Self:
        heeded = [number for number in _SIGNALS if signal.getsignal(number) != signal.SIG_IGN]  # As by nohup.
        self._earlier = {number: signal.signal(number, self._receive) for number in heeded}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._earlier.items():
            signal.signal(number, handler)

    def _receive(self, number: int, _: Any) -> None:
        if self._holding and self._waiting is None:
            self._waiting = number
        else:
            self.hold()  # What follows is tidying up.
            raise Stopped(number)

    def hold(self) -> None:
        """From here on, let the run finish."""
        self._holding, self._waiting = True, None

    @contextmanager
    def held(self) -> Iterator[None]:
        self.hold()
        yield
        self._holding = False
        if self._waiting is not None:
            self._receive(self._waiting, None)
