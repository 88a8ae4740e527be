"""What alerts and pictures need of a run and a tracker. `Run` draws itself, so they lie below both."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from seenbefore._utils.checks import Floats
from seenbefore.events.change_log import ChangeLog
from seenbefore.events.events import Event
from seenbefore.events.explanations import Explanation
from seenbefore.events.visits import Gap
from seenbefore.io.times.stamps import Stamps
from seenbefore.io.times.timeline import Timeline
from seenbefore.io.words import Words
from seenbefore.regimes import Regime


class RunLike(Protocol):
    channels: tuple[str, ...]
    first_row: int
    values: Floats
    stamps: Stamps | None
    set_back: list[int]
    origin: float | None
    regime: NDArray[np.int64]
    probability: Floats
    anomaly: Floats
    times: Any
    has_inputs: bool
    change_log: ChangeLog
    words: Words
    names: dict[int, str]
    time_of: Callable[[int], Any]

    def __len__(self) -> int: ...

    @property
    def events(self) -> Sequence[Event]: ...

    @property
    def expected(self) -> Floats: ...

    @property
    def spread(self) -> Floats: ...

    @property
    def notes(self) -> NDArray[Any]: ...

    @property
    def faults(self) -> Sequence[Explanation]: ...

    @property
    def gaps(self) -> Sequence[Gap]: ...


class TrackerLike(Protocol):
    @property
    def channels(self) -> tuple[str, ...]: ...

    @property
    def options(self) -> Mapping[str, Any]: ...

    @property
    def timeline(self) -> Timeline: ...

    @property
    def regimes(self) -> Sequence[Regime]: ...
