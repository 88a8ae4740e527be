"""The events that one call to the step leaves to be collected."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from seenbefore.kernel.labels.visit_statistics import GAP, MERGE, NEW, NONE, OVERDUE, RESCALE, RETURN
from seenbefore.kernel.simd.memory import Records
from seenbefore.state.memory.scales import Scale

_KINDS = {NEW: "new", RETURN: "return", MERGE: "merge", OVERDUE: "overdue", RESCALE: "rescale", GAP: "gap"}


class Reported(NamedTuple):
    """One event as the kernel reported it. Names are indexes, and None stands for none."""

    kind: Any
    regime: int
    previous: int
    start: int
    detected: int
    name: int | None
    previous_name: int | None
    visits: int
    last_seen: int
    nearest: int | None
    usual_duration: float
    usual_time: float
    elapsed: float
    is_scheduled: int
    scale: Scale
    moves: Records
    """Its `tolist` gives each channel's mean before and after, and then its standard deviations."""
    shape_features: Records
    """Its `tolist` gives the two regimes' means of each of the scale's summaries after the levels."""
    retired: tuple[int, ...]


class Queue(NamedTuple):
    """A copy of the events of one call to the step. Reading them can wait, and often never happens."""

    events: Records
    moves: Records
    shape_features: Records
    scales: Sequence[Scale]
    retired: tuple[int, ...] = ()
    """The ids that its last rescale retired. A call ends at one that retires any."""

    def has_gap(self) -> bool:
        return bool((self.events["kind"] == GAP).any())

    def read(self) -> Iterator[Reported]:
        names, rescales = self.events.dtype.names, (self.events["kind"] == RESCALE).nonzero()[0][-1:].tolist()
        for place, (values, moves, shape_features) in enumerate(
            zip(self.events.tolist(), self.moves, self.shape_features, strict=True)
        ):
            event = dict(zip(names, values, strict=True))
            event |= {name: None for name in ("name", "previous_name", "nearest") if event[name] == NONE}
            event |= {"kind": _KINDS[event["kind"]], "scale": self.scales[event["scale"]]}
            event |= {"moves": moves, "shape_features": shape_features}
            event["retired"] = self.retired if place in rescales else ()
            yield Reported(*map(event.__getitem__, Reported._fields))
