"""The step, keeping the summaries of every block. Like `predictions`, it is compiled on first use."""

from functools import partial
from typing import NamedTuple

from seenbefore._utils.checks import Floats
from seenbefore._utils.compiler import compiled, inlined
from seenbefore.kernel.labels.records import summaries_of
from seenbefore.kernel.predictions import advance_at
from seenbefore.kernel.simd.memory import Record, record_at, view
from seenbefore.kernel.step import STATE, empty_buffers


class Recorder(NamedTuple):
    advance_address: int
    stride: int
    """A number of rows that divides the size of each scale that is wanted."""
    tables: tuple[Floats, ...]
    """For each scale, (block, summary). One that is not wanted has room for no blocks."""


@inlined
def _keep(labels: Record, tables: tuple[Floats, ...], rows: int) -> None:
    scales = view(labels.scales)
    for index in range(len(scales)):
        table, size = tables[index], scales[index].size
        if len(table) and rows % size == 0:
            summaries = summaries_of(labels, scales[index])
            for place in range(len(summaries)):
                table[rows // size - 1, place] = summaries[place].value


@partial(compiled, allocates=False)
def advance_recording(
    recorder: Recorder, address: int, rows: Floats, results: Floats, first: int, learning: bool
) -> int:
    """As `advance`, for a new state that has no later use. Each row must have a value, and none a time."""
    state, position = record_at(address, STATE), first
    state.only_labels = True
    empty_buffers(state)
    while position < len(rows):
        end = min((position // recorder.stride + 1) * recorder.stride, len(rows))
        position = advance_at(recorder.advance_address, address, rows[:end], results, position, learning)
        if position < end:
            break
        _keep(state.labels, recorder.tables, position)
    return position
