"""From a state and examples to the state that has learned them. The first is left as it was.

Until its first row a taught tracker keeps its examples, since the next name may need another scale.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from seenbefore._utils.errors import InputError
from seenbefore.io import alignment
from seenbefore.io.channels import Channels
from seenbefore.io.rows import Rows, columns_of, read_rows
from seenbefore.state.memory import State, summaries
from seenbefore.tracker.batch import Batch
from seenbefore.tracker.stream import Stream, require_room
from seenbefore.tracker.teaching import examples, lessons, scales, templates
from seenbefore.tracker.teaching.examples import LEAST_BLOCKS, Example

_MOST_KEPT_CELLS = 1 << 20
# The scale is chosen again at each new name, and whenever the rows have grown by this factor.
_GROWTH = 1.25
_OF_LABELS = ("regimes.", "summaries.", "levels.", "visit.", "timescale", "next_id")


def read_labelled(
    rows: Any, name: Any, time: Any, channels: Sequence[str] | None, known: Channels
) -> tuple[Rows, Any]:
    """The rows, and a name or labels. A column called `name` holds labels, unless it is plainly a channel."""
    rows = list(rows) if isinstance(rows, Iterator) else rows
    if isinstance(name, str) and (columns := columns_of(rows)) is not None:
        rows, asked = (
            columns,
            [channels] if isinstance(channels, str) else () if channels is None else channels,
        )
        if name in columns.names and len(columns.names) > 1 and name not in asked:
            labels = columns.cells(name)
            if name in known.names + known.inputs or LEAST_BLOCKS * len(set(map(str, labels))) > len(labels):
                raise InputError(
                    f"column {name!r} is a channel, or varies too much to hold labels; to call the regime "
                    f"{name!r}, list the column in channels=, and to teach its cells, pass them as name"
                )
            known, name = known._replace(left_out=(*known.left_out, name)), labels
    return read_rows(rows, time, channels, known, is_stream=False), name


def teach(stream: Stream, rows: Rows, labels: Any) -> Any:
    rows, channels = alignment.accepted(rows, stream.channels, True)
    require_room(stream.options, stream.channels, channels)
    given, names = examples.labelled(rows.values, labels, stream.names)
    state, ids = _taught(stream.fitting(channels), given, names)
    stream.channels, stream.names = channels, names
    stream.set_state(state)
    return ids[names.index(labels)] if isinstance(labels, str) else {names[at]: ids[at] for at in ids}


def _taught(state: State, given: Sequence[Example], names: Sequence[str]) -> tuple[State, dict[int, int]]:
    """Also gives, for each name, the id of the regime that learned its last example."""
    columns, wanted = state.shape.channel_columns, {each.name for each in given}
    given = [
        each._replace(values=each.values[~np.isnan(each.values[:, columns]).all(axis=1)]) for each in given
    ]
    for name, count in examples.whole_blocks(given, 1).items():
        if count < LEAST_BLOCKS:
            raise InputError(f"an example of {names[name]!r} needs {LEAST_BLOCKS} rows with values")
    given = [each for each in given if len(each.values)]
    if state.examples or state.is_blank:
        found = _before_any_row(state, given, names)
        return found, {name: id for id, name in found.names().items() if name in wanted}
    given = [examples.unexplained(state, each) for each in given]
    learned, index = state.learned(), state.shown
    if not state.scales[index].size:
        index = scales.best_for_stream(state, given)
        learned |= summaries.of_stream(state, index)
    learned, ids = lessons.taught(learned, given, state.shape, index)
    if not state.rows:
        return templates.opened(state.shape, learned), ids
    found = State(state.shape)
    found.rebuild(learned)
    return found, ids


def _rehearsed(state: State, given: Sequence[Example]) -> State:
    """A copy that has tracked the examples, for its density, its channels' scales and its anomaly counts."""
    state = state.copy()
    for example in given:
        state.restart()
        Batch(state, example.values, None, True).track()
    return state


def _milestone(given: Sequence[Example]) -> tuple[int, int]:
    rows = sum(len(each.values) for each in given)
    return len({each.name for each in given}), int(math.log(rows + 1, _GROWTH))


def _before_any_row(state: State, given: Sequence[Example], names: Sequence[str]) -> State:
    size, first = min(scale.size for scale in state.scales if scale.size), given[0].name
    if state.is_blank and examples.whole_blocks(given, size)[first] < LEAST_BLOCKS:
        raise InputError(
            f"{names[first]!r} needs {LEAST_BLOCKS * size:,} consecutive rows, as the first name shows how "
            f"blocks of {size:,} vary; teach a longer one first, or lower timescale or leave it out"
        )
    earlier, rehearsed = examples.unpacked(state.examples), _rehearsed(state, given)
    every = [*earlier, *given]
    learned = rehearsed.learned() | {
        name: each for name, each in state.learned().items() if name.startswith(_OF_LABELS)
    }
    if _milestone(every) == _milestone(earlier):
        seen = [examples.unexplained(rehearsed, each) for each in given]
        learned, _ = lessons.taught(learned, seen, state.shape, state.shown)
    else:
        seen = [examples.unexplained(rehearsed, each) for each in every]
        index = scales.best_for_names(state.shape, learned, seen)
        learned = scales.learned_at(state.shape, index, learned, seen)
    found = templates.opened(state.shape, learned)
    if sum(each.values.size for each in every) <= _MOST_KEPT_CELLS:
        found.examples = examples.packed(every)
    return found
