"""The latest slots that had rows, as they were given. Each forecast is fitted to these."""

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.compiler import inlined
from seenbefore.kernel.simd.memory import Record, Records, array_of, record, view
from seenbefore.kernel.simd.spans import part

ENTRIES = 4032  # Six weeks of quarter hours, or 24 of hours.

# Means are the better guide to the future, and single rows show how far one may stray. Both may be NaN.
NOTE = record(mean=np.float64, sample=np.float64)
SEASONAL_HISTORY = record(
    times=array_of("entry_times", record(value=np.float64)),  # Of the row that is nearest the slot's middle.
    notes=array_of("notes", NOTE),  # By entry, and then by column.
    counts=array_of("note_counts", record(value=np.float64)),  # The values in each of the latest notes.
    written=np.int64,
)


@inlined
def _latest(seasonal_history: Record) -> Records:
    columns = len(view(seasonal_history.counts))
    return part(view(seasonal_history.notes), (seasonal_history.written - 1) % ENTRIES * columns, columns)


@inlined
def turn_page(seasonal_history: Record) -> None:
    seasonal_history.written += 1
    notes, counts = _latest(seasonal_history), view(seasonal_history.counts)
    for column in range(len(notes)):
        notes[column].mean = notes[column].sample = np.nan
        counts[column].value = 0.0
    view(seasonal_history.times)[(seasonal_history.written - 1) % ENTRIES].value = np.nan


@inlined
def write(seasonal_history: Record, rows: Floats, position: int, time: float, middle: float) -> None:
    notes, counts = _latest(seasonal_history), view(seasonal_history.counts)
    entry = view(seasonal_history.times)[(seasonal_history.written - 1) % ENTRIES]
    is_nearer = not abs(entry.value - middle) < abs(time - middle)
    if is_nearer:
        entry.value = time
    for column in range(len(notes)):
        note, value, count = notes[column], rows[position, column], counts[column].value
        if value == value:
            note.mean = note.mean + (value - note.mean) / (count + 1) if count else value
            note.sample = value if is_nearer or not count else note.sample
            counts[column].value = count + 1
