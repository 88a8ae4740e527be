"""The fields that follow the time: the stream's clock, its habit of silences, and each regime's time."""

from typing import Any

import numpy as np

from seenbefore.state.durable import COUNT, FINITE, FLAG, PROBABILITY, TIMED_ARRAYS, VARIANCE, Bounds, Learned
from seenbefore.state.memory import ledger, stream
from seenbefore.state.memory.block import Block, Shape

INPUT = ("row.time", "row.offset")
HAS_CLOCK = "row.has_clock"
_TIMING, _SILENCES = "row.timing", "silences"
_IS_RUNNING, _CLOCK, _TAUGHT = (f"{_TIMING}.{name}" for name in ("is_running", "clock", "taught"))
_VISIT_CLOCK, _COUNTED = f"{ledger.LEDGERS}.visit_clock", f"{ledger.LEDGERS}.counted_time"
_LAST_ROW, _LAST_TIME = f"{_SILENCES}.last_row", f"{_SILENCES}.last_time"
_OUTAGE = (f"{_TIMING}.interrupted", f"{_TIMING}.resumed")
_OF_EACH = {f"regimes.{name}": f"{ledger.REGIMES}.{name}" for name in ("time", "usual_time", "time_variance")}
_OF_EACH |= {
    f"regimes.typical_{name}": f"{ledger.REGIMES}.typical.{name}" for name in ("time", "time_variance")
}
_OF_ALL = {
    **{f"timing.{name}": f"{_TIMING}.{name}" for name in ("pace", "resumed")},
    **{f"timing.{name}": f"{_SILENCES}.{name}" for name in ("last_row", "steps", "longest", "shortest")},
}

BOUNDS: dict[str, Bounds] = {
    **{path: TIMED_ARRAYS[name].bounds for name, path in (_OF_EACH | _OF_ALL).items()},
    **dict.fromkeys((_CLOCK, _TAUGHT, _COUNTED, _VISIT_CLOCK, _LAST_TIME), FINITE),
    **{f"{_TIMING}.{name}": FINITE for name in ("margin", "first_clock", "resumed_clock", "marks")},
    **dict.fromkeys((_IS_RUNNING, HAS_CLOCK, f"{_SILENCES}.has_jumped"), FLAG),
    **{f"{_SILENCES}.{name}": FINITE for name in ("log_step", "log_move")},
    **{f"{_SILENCES}.{name}": VARIANCE for name in ("outage", "least_move")},
    f"{_SILENCES}.moves": COUNT,
    f"{_SILENCES}.misfits": PROBABILITY,
    f"{_SILENCES}.holds": (0, 0),  # A row is never left half done.
}


def lengths(shape: Shape) -> dict[str, int]:
    return {}


def as_field(max_gap: Any) -> float:
    return np.nan if max_gap == "auto" else float(max_gap or np.inf)


def settings(shape: Shape) -> dict[str, Any]:
    return {f"{_SILENCES}.max_gap": as_field(shape.options.max_gap)}


def start(block: Block) -> None:
    block.fill(dict.fromkeys(_OUTAGE, -1))
    restart(block)


def restart(block: Block) -> None:
    """The next recording may be from any time, and at another pace."""
    block.fill({_LAST_ROW: -1, _LAST_TIME: np.nan, f"{_SILENCES}.steps": 0, f"{_SILENCES}.longest": 0})
    block[_VISIT_CLOCK] = block[_CLOCK]


def is_running(block: Block) -> bool:
    return bool(block[_IS_RUNNING])


def resumed(block: Block) -> int:
    return int(block[f"{_TIMING}.resumed"])


def rows_in_play(block: Block) -> list[int]:
    return [int(block[path]) for path in (_LAST_ROW, *_OUTAGE)]


def of_regimes(block: Block) -> Learned:
    """Nothing, for a stream that has had no times."""
    if not block[_IS_RUNNING]:
        return {}
    scale, held = ledger.shown(block), ledger.slots(block)
    found = {name: block[path][scale, held] for name, path in _OF_EACH.items()}
    found["regimes.time"][held == block[ledger.CURRENT][scale]] += block[_TAUGHT] - block[_COUNTED][scale]
    return found


def learned(block: Block) -> Learned:
    if not block[_IS_RUNNING]:
        return {}
    began = max(block[_VISIT_CLOCK][ledger.shown(block)], float(block[f"{_TIMING}.resumed_clock"]))
    return {name: block[path] for name, path in _OF_ALL.items()} | {
        "timing.last_time": block[_LAST_TIME].reshape(1)[: int(not np.isnan(block[_LAST_TIME]))],
        "visit.time": np.array(block[_CLOCK] - began),
    }


def rebuild(block: Block, learned: Learned) -> None:
    """The clock begins again, from the start of the current visit."""
    if "visit.time" not in learned:
        block[_LAST_ROW] = learned["rows"] - 1
        return
    ids = learned["regimes.id"]
    slot = ids.searchsorted(learned["visit.regime"])
    block.fill({path: learned[name][slot] for name, path in _OF_EACH.items()}, (slice(None), 0))
    shown = (ledger.shown(block), slice(len(ids)))
    block.fill({path: learned[name] for name, path in _OF_EACH.items()}, shown)
    block.fill({path: learned[name] for name, path in _OF_ALL.items()})
    block.fill(dict.fromkeys((_CLOCK, f"{_TIMING}.first_clock"), learned["visit.time"]))
    block.fill({_IS_RUNNING: True, f"{_TIMING}.first_row": learned["rows"] - 1})
    block[f"{_TIMING}.interrupted"] = max(learned["timing.resumed"] - 1, -1)
    block[f"{_SILENCES}.log_step"] = np.log(learned["timing.pace"] or 1)
    block[_LAST_TIME] = next(iter(learned["timing.last_time"]), np.nan)


def is_consistent(block: Block) -> bool:
    """A row from the future would be taken for one whose silence has been dealt with."""
    return bool(max(rows_in_play(block)) < block[stream.ROWS])
