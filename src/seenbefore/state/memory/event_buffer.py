"""What one call to the step leaves to be collected: events, and the change log of every scale."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from seenbefore.kernel.labels import ledger
from seenbefore.kernel.labels.events import EVENTS_PER_ROW, STEPS_PER_SCALE
from seenbefore.kernel.labels.ledger import NONE
from seenbefore.kernel.simd.memory import Records
from seenbefore.state.memory.block import Shape
from seenbefore.state.memory.scales import Scale, scales_of

EVENTS, CHANGE_LOG, WAITING, CHANGE_LOG_LENGTH = (
    f"labels.{name}" for name in ("events", "change_log", "waiting", "change_log_length")
)
MOVES, SHAPE_FEATURES = f"{EVENTS}.moves", f"{EVENTS}.shape_features"
# Each collection is a return to Python, so this many wait beside the room kept for one row's.
_SPARE_EVENTS, _SPARE_STEPS = 7, 64
_KINDS = {
    ledger.NEW: "new",
    ledger.RETURN: "return",
    ledger.MERGE: "merge",
    ledger.OVERDUE: "overdue",
    ledger.RESCALE: "rescale",
    ledger.GAP: "gap",
}


def lengths(shape: Shape) -> dict[str, int]:
    scales = scales_of(shape)
    return {
        EVENTS: EVENTS_PER_ROW + _SPARE_EVENTS,
        MOVES: shape.width,
        SHAPE_FEATURES: len(scales[-1].summaries) - shape.width,
        CHANGE_LOG: STEPS_PER_SCALE * len(scales) + _SPARE_STEPS,
    }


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
    scale: Scale
    moves: Records
    """Its `tolist` gives each channel's mean before and after, and then its standard deviations."""
    shape_features: Records
    """Its `tolist` gives the two regimes' means of each of the scale's summaries after the levels."""


class Queue(NamedTuple):
    """A copy of the events of one call to the step. Reading them can wait, and often never happens."""

    events: Records
    moves: Records
    shape_features: Records
    scales: Sequence[Scale]

    def has_gap(self) -> bool:
        return bool((self.events["kind"] == ledger.GAP).any())

    def read(self) -> Iterator[Reported]:
        names = self.events.dtype.names
        for values, moves, shape_features in zip(
            self.events.tolist(), self.moves, self.shape_features, strict=True
        ):
            event = dict(zip(names, values, strict=True))
            event |= {name: None for name in ("name", "previous_name", "nearest") if event[name] == NONE}
            event |= {"kind": _KINDS[event["kind"]], "scale": self.scales[event["scale"]]}
            event |= {"moves": moves, "shape_features": shape_features}
            yield Reported(*map(event.__getitem__, Reported._fields))
