"""The fields of the stream as a whole: its channels' scales, its clock and its regression on known inputs."""

import numpy as np

from seenbefore.state.durable import Learned, with_infinity, with_nan
from seenbefore.state.memory import visits
from seenbefore.state.memory.block import IS_TIMED, ROWS, Block, at

_CLOCK, _LAST_ROW, _LAST_TIME = "row.timing.clock", "silences.last_row", "silences.last_time"
_VISIT_CLOCK, _REGRESSORS = f"{visits.VISITS}.visit_clock", "inputs.regressors"
_RESPONSES = ("inputs.responses", "inputs.responses.terms", "inputs.responses.slopes")


def restart(block: Block) -> None:
    block[_VISIT_CLOCK] = block[_CLOCK]


def rows_in_play(block: Block) -> list[int]:
    return [int(block[path]) for path in (_LAST_ROW, "row.timing.interrupted", "row.timing.resumed")]


def of_clock(block: Block) -> Learned:
    """Nothing, for a stream that has had no times."""
    if not block[IS_TIMED]:
        return {}
    began = max(block[_VISIT_CLOCK][visits.shown(block)], float(block["row.timing.resumed_clock"]))
    return {
        "timing.last_time": block[_LAST_TIME].reshape(1)[: int(not np.isnan(block[_LAST_TIME]))],
        "visit.time": np.array(block[_CLOCK] - began),
    }


def learned(block: Block) -> Learned:
    found = block.saved("") | block.saved("row.channels") | of_clock(block)
    if block.shape.inputs:
        found |= block.saved(_REGRESSORS) | {"inputs.latest": with_infinity(block[f"{_REGRESSORS}.latest"])}
        for array in _RESPONSES:
            found |= block.saved(array, at(np.arange(block.width)))
    return found


def rebuild(block: Block, learned: Learned) -> None:
    block[IS_TIMED], block[_LAST_ROW] = "visit.time" in learned, learned["rows"] - 1
    block.load("", learned)
    block.load("row.channels", learned)
    block["row.channels.earlier"] = block["row.channels.cleaned"] = learned["channels.latest"]
    if block[IS_TIMED]:  # The clock begins again, from the start of the current visit.
        block[_CLOCK] = block["row.timing.first_clock"] = learned["visit.time"]
        block["row.timing.first_row"] = learned["rows"] - 1
        block["row.timing.interrupted"] = max(learned["timing.resumed"] - 1, -1)
        block["silences.log_step"] = np.log(learned["timing.pace"] or 1)
        block[_LAST_TIME] = next(iter(learned["timing.last_time"]), np.nan)
    if block.shape.inputs:
        block.load(_REGRESSORS, learned)
        for array in _RESPONSES:
            block.load(array, learned, at(np.arange(block.width)))
        block["inputs.responses.speed"] = block["inputs.responses.mean_speed"]
        block[f"{_REGRESSORS}.latest"] = with_nan(learned["inputs.latest"])


def is_consistent(block: Block) -> bool:
    """A row from the future would be taken for one whose silence has been dealt with."""
    return bool(max(rows_in_play(block)) < block[ROWS])
