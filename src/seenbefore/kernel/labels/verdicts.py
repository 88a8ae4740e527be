"""What speaks for a scale's regimes, and whether that makes them real, or at least tenable."""

import math
from typing import NamedTuple

from seenbefore._utils.compiler import inlined, outlined
from seenbefore.kernel.labels import merits, reservoir, visit_statistics
from seenbefore.kernel.labels.visit_statistics import has_regimes
from seenbefore.kernel.simd.memory import Record, view

USUAL_DELAY = 3  # Blocks from a change to its confirmation.
# Visits of more blocks than this, and regimes that are further apart, are no more convincing.
_LASTING_BLOCKS, _FULL_CONTRAST = 30.0, 3.5
# Regimes that only their own scale can see must predict this many nats better than a constant.
_LEAST_GAIN = 10.0
# A regime is late at each change, where the last value is not. It is allowed a nat, and more if it returns.
_RETURN_ALLOWANCE = 2.5
# Through a calm a regime, which forgets, loses up to this much a block to a constant, which does not.
_CALM_ALLOWANCE = 0.004
_LEAST_CONTRAST = 1.35  # A gap of 1.7 standard deviations. The steps of a drift are smaller.
_REAL, _TENABLE = 7.0, 6.0  # The support that it takes to believe in regimes, and to go on showing them.
# A rebuild loses the sums, so saved regimes are trusted for as many changes again, or for these.
_TELLING_CHANGES = 8


class Verdict(NamedTuple):
    merit: float
    is_real: bool
    is_tenable: bool


@inlined
def _agreement(labels: Record, index: int) -> float:
    """With the three scales that agree with it most. The finest and coarsest have no more neighbours."""
    scales, first, second, third = view(labels.scales), 0.0, 0.0, 0.0
    for other in range(1, len(scales)):
        if other != index and has_regimes(scales[other].visits):
            found = reservoir.agreement(labels.reservoir, scales[index].partition, scales[other].partition)
            first, found = max(first, found), min(first, found)
            second, third = max(second, found), max(third, min(second, found))
    return first + second + third


@outlined
def judge(labels: Record, index: int) -> Verdict:
    scale = view(labels.scales)[index]
    visits, changes = scale.visits, scale.merits.changes
    if not has_regimes(visits):
        return Verdict(-math.inf, False, False)
    if changes < min(visit_statistics.changes(visits) - changes, _TELLING_CHANGES):
        return Verdict(math.inf if index == labels.shown else _REAL, True, True)
    loss, constant, rival = merits.losses(scale)
    explained, lead = math.log((constant + 1) / (loss + 1)), math.asinh((rival - loss) / (changes + 1))
    length = scale.blocks / (visit_statistics.changes(visits) + 1)
    contrast, coarseness = min(scale.merits.contrast / max(changes, 1), _FULL_CONTRAST), math.log(scale.size)

    merit = (
        _agreement(labels, index)
        + math.log(min(length, _LASTING_BLOCKS))
        + contrast / 2
        + (lead + coarseness) / 4
    )
    support = merit + contrast / 2 + 0.75 * explained
    merit += 0.75 * (scale.size == 1 and loss < rival)  # Where single rows will do, blocks are only later.
    loss -= _CALM_ALLOWANCE * scale.blocks * (changes == 1 and contrast == _FULL_CONTRAST)
    lateness = _RETURN_ALLOWANCE * min(visits.returns, changes) + 3 * max(explained, 0.0)
    lateness = changes + lateness * (length > 2 * USUAL_DELAY)  # Unless it is late for most of a visit.
    predicts = constant - loss > _LEAST_GAIN and loss - rival < lateness
    is_plain = predicts and contrast > max(_LEAST_CONTRAST, 3 - 10 * explained)
    return Verdict(merit, is_plain or support > _REAL + 0.75 * coarseness, is_plain or support >= _TENABLE)
