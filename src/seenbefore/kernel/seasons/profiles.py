"""A profile for each season: what each channel usually is in each slot of the cycle."""

import math

import numpy as np

from seenbefore._utils.compiler import inlined
from seenbefore.kernel.channels import median
from seenbefore.kernel.simd.fields import FINITE, PROBABILITY, VALUE, VARIANCE, real, scratch, setting
from seenbefore.kernel.simd.lanes import largest
from seenbefore.kernel.simd.memory import Record, array_of, record, view

SLOTS = 96  # In the shortest season: a quarter of an hour each, in a day.
# A slot is centred on a round time, so that jitter keeps a row in it. Its edge avoids the half hours too.
LEAD = 0.45
_RATE = 0.5

# These are NaN until the slot has been seen in one cycle, two and three.
CELL = record(**dict.fromkeys(("usual", "latest", "earlier"), real(VALUE, first=np.nan)))
# How far one channel's expectation should go from the shorter seasons' to this one's.
BLEND = record(
    recent=real(VALUE),
    agreement=real(FINITE),
    scatter=real(VARIANCE),
    share=real(PROBABILITY, "seasons.shares"),
)
PROFILE = record(
    frequency=setting(np.float64),  # One over the season's length.
    slots=setting(np.int64),
    first_slot=setting(np.int64),  # Among those of all the seasons.
    blends=array_of("blends", BLEND, "channels"),
    # The slot that `locate` found, its nearer neighbour, and how far the time is towards that.
    here=scratch(np.int64),
    beside=scratch(np.int64),
    lean=scratch(np.float64),
)
CELLS = array_of("cells", CELL)  # By slot, and then by channel.


@inlined
def locate(profile: Record, time: float, stride: int, is_dense: bool) -> None:
    """Rows that are further apart than slots use only every `stride`th. Dense ones lie between two."""
    cycles = time * profile.frequency
    place = (cycles - np.floor(cycles)) * profile.slots
    here = math.floor(place / stride + LEAD) * stride
    beside = here + 1 if place > here else here - 1 + profile.slots
    profile.lean = abs(place - here) * is_dense
    profile.here = profile.first_slot + (here - profile.slots if here >= profile.slots else here)
    profile.beside = profile.first_slot + (beside - profile.slots if beside >= profile.slots else beside)


@inlined
def usual(seasons: Record, profile: Record, channel: int) -> float:
    """At the time last located. NaN if that slot has not been seen."""
    cells, width = view(seasons.cells), len(view(profile.blends))
    found = cells[profile.here * width + channel].usual
    if profile.lean:
        beside = cells[profile.beside * width + channel].usual
        found += profile.lean * (beside - found) if beside == beside else 0.0
    return float(found)


@inlined
def blended(shorter: float, longer: float, share: float) -> float:
    if shorter != shorter:
        return longer
    return shorter + share * (longer - shorter) if longer == longer else shorter


@inlined
def learn(cell: Record, value: float) -> None:
    """Follow the median of the last three cycles, so that one odd cycle leaves no trace."""
    if cell.usual != cell.usual:
        cell.usual = value
    elif cell.latest != cell.latest:
        cell.usual, cell.latest = 0.5 * (cell.usual + value), value
    else:
        if cell.earlier != cell.earlier:  # The mean of the first two was taken on trust.
            cell.usual = largest(median(2 * cell.usual - cell.latest, cell.latest, value))
        else:
            cell.usual += _RATE * (largest(median(cell.earlier, cell.latest, value)) - cell.usual)
        cell.earlier, cell.latest = cell.latest, value
