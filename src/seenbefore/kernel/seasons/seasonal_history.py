"""The latest slots that had rows, as they were given. Each forecast is fitted to these."""

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.compiler import inlined
from seenbefore.kernel.simd.fields import COUNT, FINITE, VALUE, real, whole
from seenbefore.kernel.simd.memory import Record, Records, array_of, record, view
from seenbefore.kernel.simd.spans import part

ENTRIES = 4032  # Six weeks of quarter hours, or 24 of hours.

# Means are the better guide to the future, and single rows show how far one may stray. Both may be NaN.
NOTE = record(mean=real(VALUE, first=np.nan), sample=real(VALUE, first=np.nan))
SEASONAL_HISTORY = record(
    times=array_of("entry_times", record(value=real(FINITE))),  # Of the row nearest the slot's middle.
    notes=array_of("notes", NOTE),  # By entry, and then by column.
    counts=array_of("note_counts", record(value=real(COUNT))),  # The values in each of the latest notes.
    written=whole(COUNT),
)


@inlined
def _latest(history: Record) -> Records:
    columns = len(view(history.counts))
    return part(view(history.notes), (history.written - 1) % ENTRIES * columns, columns)


@inlined
def add_entry(history: Record) -> None:
    history.written += 1
    notes, counts = _latest(history), view(history.counts)
    for column in range(len(notes)):
        notes[column].mean = notes[column].sample = np.nan
        counts[column].value = 0.0
    view(history.times)[(history.written - 1) % ENTRIES].value = np.nan


@inlined
def write(history: Record, rows: Floats, position: int, time: float, middle: float) -> None:
    notes, counts = _latest(history), view(history.counts)
    entry = view(history.times)[(history.written - 1) % ENTRIES]
    is_nearer = not abs(entry.value - middle) < abs(time - middle)
    if is_nearer:
        entry.value = time
    for column in range(len(notes)):
        note, value, count = notes[column], rows[position, column], counts[column].value
        if value == value:
            note.mean = note.mean + (value - note.mean) / (count + 1) if count else value
            note.sample = value if is_nearer or not count else note.sample
            counts[column].value = count + 1
