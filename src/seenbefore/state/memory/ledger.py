"""The ledger's fields: regimes' ids, names and visits, and the queue of events."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seenbefore.kernel.labels import ledger
from seenbefore.kernel.labels.ledger import NONE
from seenbefore.kernel.simd.memory import Records
from seenbefore.state.durable import Bounds, Learned
from seenbefore.state.memory import stream
from seenbefore.state.memory.block import Block, Shape

REGIMES, EVENTS = "labels.ledger.regimes", "labels.ledger.events"
MOVES, WAITING = f"{EVENTS}.moves", "labels.ledger.waiting"
CURRENT, VISIT_START = "labels.ledger.current", "labels.ledger.visit_start"
IDS, NAMES = f"{REGIMES}.id", f"{REGIMES}.name"
_QUEUED_EVENTS = 8
_KINDS = {ledger.NEW: "new", ledger.RETURN: "return", ledger.MERGE: "merge", ledger.OVERDUE: "overdue"}
_OF_EACH = {
    f"regimes.{name}": f"{REGIMES}.{name}"
    for name in ("id", "name", "rows", "visits", "last_seen", "timed_visits", "duration", "duration_variance")
}
_OF_ALL = {
    "next_id": "labels.ledger.next_id",
    "visit.start": VISIT_START,
    "visit.is_cut": "labels.ledger.visit_is_cut",
    "visit.is_overdue": "labels.ledger.visit_is_overdue",
}
# For the empty slots. The others must equal the durable tier's.
BOUNDS: dict[str, Bounds] = {f"{REGIMES}.duration": (0, 2**53), f"{REGIMES}.duration_variance": (0, 2**106)}


def lengths(shape: Shape) -> dict[str, int]:
    return {REGIMES: shape.options.most_regimes, EVENTS: _QUEUED_EVENTS, MOVES: shape.width}


def settings(shape: Shape) -> dict[str, Any]:
    return {"labels.ledger.remember": shape.options.remember}


def start(block: Block) -> None:
    block[IDS][1:] = block[NAMES][:] = NONE
    block[f"{REGIMES}.visits"][0] = 1
    block.fill({"labels.ledger.next_id": 1, "labels.ledger.visit_is_cut": True})


def restart(block: Block) -> None:
    block[VISIT_START] = block[stream.ROWS]
    block.fill({"labels.ledger.visit_is_cut": True, "labels.ledger.visit_is_overdue": False})


def slots(block: Block) -> NDArray[np.intp]:
    """Those that hold a regime, oldest first."""
    ids = block[IDS]
    return ids.argsort()[np.count_nonzero(ids == NONE) :]


def rows_in_play(block: Block) -> list[int]:
    return list(block[f"{REGIMES}.last_seen"].tolist())


def learned(block: Block) -> Learned:
    held = slots(block)
    of_each = {name: block[path][held] for name, path in _OF_EACH.items()}
    of_all = {name: block[path] for name, path in _OF_ALL.items()}
    return of_each | of_all | {"visit.regime": block[IDS][block[CURRENT]]}


def rebuild(block: Block, learned: Learned) -> None:
    ids = learned["regimes.id"]
    block.fill({path: learned[name] for name, path in _OF_EACH.items()}, slice(len(ids)))
    block.fill({path: learned[name] for name, path in _OF_ALL.items()})
    block[CURRENT] = ids.searchsorted(learned["visit.regime"])


def agrees(block: Block, durable: Learned) -> bool:
    """Whether the ledger says what a durable tier says, which has been checked."""
    found = learned(block) | {"rows": block[stream.ROWS]}
    same = all(values.tolist() == durable[name].tolist() for name, values in found.items())
    return same and bool(block[CURRENT] >= 0)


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
    moves: Records
    """Its `tolist` gives each channel's mean before and after, and the size of the move."""


class Queue(NamedTuple):
    """A copy of the events of one call to the step. Reading them can wait, and often never happens."""

    events: Records
    moves: Records

    def read(self) -> Iterator[Reported]:
        names = self.events.dtype.names
        for values, moves in zip(self.events.tolist(), self.moves, strict=True):
            event = dict(zip(names, values, strict=True))
            event |= {name: None for name in ("name", "previous_name", "nearest") if event[name] == NONE}
            event |= {"kind": _KINDS[event["kind"]], "moves": moves}
            yield Reported(*map(event.__getitem__, Reported._fields))
