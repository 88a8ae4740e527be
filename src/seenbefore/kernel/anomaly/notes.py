"""What one call to the step has to say of single channels, left to be collected."""

import numpy as np

from seenbefore._utils.compiler import inlined
from seenbefore.kernel.simd.memory import Record, array_of, record, view

ODD, MISSING, STUCK, SHIFT = range(4)

NOTE = record(
    row=np.int64,
    kind=np.int64,
    channel=np.int64,
    value=np.float64,  # Its latest.
    previous=np.float64,
    expected=np.float64,
    spread=np.float64,  # Of values about that expectation, as a standard deviation.
    score=np.float64,  # Of the row for ODD, and of the shift for SHIFT.
    is_sudden=np.int64,  # Odd only beside the latest values, as a recovery is.
    is_scheduled=np.int64,
)
NOTES = record(queue=array_of("anomaly_notes", NOTE), waiting=np.int64)


@inlined
def is_full(notes: Record, channels: int) -> bool:
    """Whether there may be no room for a row's: one for each channel, and two for the row."""
    return bool(notes.waiting + channels + 2 > len(view(notes.queue)))


@inlined
def add(notes: Record, row: Record, kind: int, channel: int, figures: tuple[float, ...]) -> None:
    note = view(notes.queue)[notes.waiting]
    note.row, note.kind, note.channel, note.is_scheduled = row.index, kind, channel, row.keeps_schedule
    note.value, note.previous, note.expected, note.spread, note.score = figures
    note.is_sudden = False
    notes.waiting += 1
