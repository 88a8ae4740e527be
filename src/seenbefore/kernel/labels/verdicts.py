"""What speaks for a scale's regimes, and whether that makes them real, the best, or refuted."""

import math
from typing import NamedTuple

from seenbefore._utils.compiler import inlined, outlined
from seenbefore.kernel.labels import merits, reservoir, visit_statistics
from seenbefore.kernel.labels.visit_statistics import has_regimes
from seenbefore.kernel.simd.memory import Record, view

# Visits of more blocks than this, and regimes that are further apart, are no more convincing.
_LASTING_BLOCKS, _FULL_CONTRAST = 30.0, 3.5
# Regimes that only their own scale can see must predict this many nats better than a constant.
_LEAST_GAIN = 8.0
# A regime is late at each change, where the last value is not. These nats are allowed for that.
_CHANGE_ALLOWANCE, _RETURN_ALLOWANCE = 1.0, 2.5
_LEAST_CONTRAST = 1.2  # A gap of one and a half standard deviations. The steps of a drift are smaller.
LEAST_MERIT = 2.25


class Verdict(NamedTuple):
    merit: float
    is_real: bool
    is_refuted: bool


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
    lasting = math.log(min(max(scale.blocks, 1) / (visit_statistics.changes(visits) + 1), _LASTING_BLOCKS))
    if not has_regimes(visits):
        return Verdict(lasting, False, False)
    loss, constant, rival = merits.losses(scale)
    explained, lead = math.log((constant + 1) / (loss + 1)), math.asinh((rival - loss) / (changes + 1))
    agreement, contrast = _agreement(labels, index), scale.merits.contrast / max(changes, 1)
    plainness, coarseness = min(contrast, _FULL_CONTRAST), math.log(scale.size)
    economy = coarseness - math.log(visits.founded - visits.merges)

    merit = agreement + lasting + 0.25 * (plainness + economy) + 0.15 * lead
    is_agreed = agreement + lasting + plainness + 1.25 * explained + 0.4 * lead - 0.5 * coarseness > 7
    allowance = _CHANGE_ALLOWANCE * changes + _RETURN_ALLOWANCE * min(visits.returns, changes)
    predicts = constant - loss > _LEAST_GAIN and loss - rival < allowance
    is_plain = predicts and contrast > max(_LEAST_CONTRAST, 3 - 10 * explained)
    is_useless = agreement < 0.5 and loss - constant > 2 * (changes + 10)
    return Verdict(merit, is_agreed or is_plain, is_useless or merit < LEAST_MERIT)
