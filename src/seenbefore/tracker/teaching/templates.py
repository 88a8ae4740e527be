"""A memory that is ready for a stream's first row."""

import numpy as np

from seenbefore._utils.errors import InputError
from seenbefore.io.row_times import Clock
from seenbefore.io.times.reading import Reading
from seenbefore.io.times.timeline import Timeline
from seenbefore.state import durable
from seenbefore.state.durable import Learned
from seenbefore.state.memory import State
from seenbefore.state.memory.block import Shape
from seenbefore.tracker.stream import Stream

_ZERO = (
    *("rows", "regimes.rows", "regimes.time", "channels.repeats", "timing.steps", "timing.longest"),
    *("visit.start", "visit.is_piece", "visit.is_overdue", "visit.time"),
)
_NONE = ("regimes.last_seen", "timing.last_row", "timing.resumed")
# No two machines read quite alike, so a template's regime counts for at most these blocks.
_MOST_BLOCKS = 12.0


def make_template(stream: Stream) -> None:
    if (state := stream.state) is None or state.is_blank:
        raise InputError("a template must have learned something; give it rows or teach it first")
    stream.clock, stream.timeline = Clock(), Timeline(Reading.of_unit(stream.options.time_unit))
    learned = state.learned()
    learned["regimes.blocks"] = learned["regimes.blocks"].clip(max=_MOST_BLOCKS)
    stream.set_state(opened(state.shape, learned))


def opened(shape: Shape, learned: Learned) -> State:
    """It keeps what describes the regimes. Rows, visits and seasons belong to the stream that had them."""
    left_out = durable.SEASONAL_ARRAYS | durable.EXAMPLE_ARRAYS
    found = {name: each for name, each in learned.items() if name not in left_out}
    for names, value in ((_ZERO, 0), (_NONE, -1), (("visit.is_cut",), 1)):
        found |= {name: np.full_like(found[name], value) for name in names if name in found}
    if "timing.last_time" in found:
        found["timing.last_time"] = np.empty(0)
    found["visit.regime"] = found["regimes.id"][0]
    found["regimes.visits"] = (np.arange(len(found["regimes.id"])) == 0).astype(np.int64)
    state = State(shape)
    state.rebuild(found)
    state.restart()
    return state
