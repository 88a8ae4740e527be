"""What one call to the step has to say of single channels, left to be collected."""

import numpy as np

from seenbefore._utils.compiler import inlined
from seenbefore.kernel.simd.memory import Record, array_of, record, view

# A row that is odd or shifted has an EXPECTED for each channel with a value, and then a note for the cause.
ODD, MISSING, STUCK, SHIFT, EXPECTED = range(5)

NOTE = record(
    row=np.int64,
    kind=np.int64,
    channel=np.int64,
    value=np.float64,  # Its latest.
    previous=np.float64,
    expected=np.float64,
    spread=np.float64,  # Of values about that expectation, as a standard deviation.
    score=np.float64,  # Of the row for ODD, and of the shift for SHIFT.
)
NOTES = record(queue=array_of("anomaly_notes", NOTE), waiting=np.int64)


@inlined
def is_full(notes: Record, channels: int) -> bool:
    """Whether there may be no room for a row's: two for each channel, and two for the row."""
    return bool(notes.waiting + 2 * channels + 2 > len(view(notes.queue)))


@inlined
def add(notes: Record, row: int, kind: int, channel: int, figures: tuple[float, ...]) -> None:
    note = view(notes.queue)[notes.waiting]
    note.row, note.kind, note.channel = row, kind, channel
    note.value, note.previous, note.expected, note.spread, note.score = figures
    notes.waiting += 1
