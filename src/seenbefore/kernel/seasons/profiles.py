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
    # The slot that `locate` found, its neighbours, and how many slots the time is past its middle.
    here=scratch(np.int64),
    before=scratch(np.int64),
    after=scratch(np.int64),
    lean=scratch(np.float64),
)
CELLS = array_of("cells", CELL)  # By slot, and then by channel.
SPREADS = array_of("spreads", CELL)  # The same for the size of the errors, in the channel's usual ones.


@inlined
def locate(profile: Record, time: float, stride: int, is_dense: bool) -> None:
    """Rows that are further apart than slots use only every `stride`th. Dense ones lie between two."""
    cycles = time * profile.frequency
    place = (cycles - np.floor(cycles)) * profile.slots
    here = math.floor(place / stride + LEAD) * stride
    profile.lean, here = (place - here) * is_dense, here - profile.slots if here >= profile.slots else here
    profile.here = profile.first_slot + here
    profile.before = profile.here - 1 + profile.slots * (here == 0)
    profile.after = profile.here + 1 - profile.slots * (here == profile.slots - 1)


@inlined
def usual(seasons: Record, profile: Record, channel: int) -> float:
    """At the time last located. NaN if that slot has not been seen.

    The slope within a slot has van Leer's limit, so that the edge of a job does not leak into its middle.
    """
    cells, width = view(seasons.cells), len(view(profile.blends))
    found = cells[profile.here * width + channel].usual
    if profile.lean:
        rise = found - cells[profile.before * width + channel].usual
        next_rise = cells[profile.after * width + channel].usual - found
        if rise * next_rise > 0:
            found += profile.lean * 2 * rise * (next_rise / (rise + next_rise))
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
