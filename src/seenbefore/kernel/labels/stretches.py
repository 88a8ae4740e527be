"""The mean and variance of all the rows that hindsight gives each regime.

A change is dated some way back, so a row joins a regime only when its visit ends. Until then it waits in a
list of stretches, which all scales share. Neighbours are pooled once no change is likely to be dated between.
"""

from typing import Any

from seenbefore._utils.compiler import inlined, outlined
from seenbefore.kernel.channels import are_wild
from seenbefore.kernel.labels.records import BLOCKS_APART, MOST_STRETCHES, are_inside, bank_of
from seenbefore.kernel.labels.typical import pooled
from seenbefore.kernel.simd.lanes import WIDTH, is_number, lanes, where
from seenbefore.kernel.simd.memory import Record, Records, view
from seenbefore.kernel.simd.spans import part, vector_at

# So many wild values in a row may be an error code. More are a level.
_LONE_ROWS = 2

Group = tuple[Any, Any, Any]  # A count, a mean and a variance, as numbers or as lanes.


@inlined
def _joined(one: Group, other: Group) -> Group:
    rows = one[0] + other[0]
    mean, variance = pooled(one[1], one[2], other[0] / (rows + 1e-300), other[1], other[2])
    return rows, mean, variance


@inlined
def _stretch(stretches: Record, place: int) -> Records:
    width = len(view(stretches.channels))
    return part(view(stretches.groups), place * width, width)


@inlined
def _eight_at(stretch: Records, first: int) -> Group:
    eight = vector_at(stretch, first)
    return eight.rows, eight.mean, eight.variance


@inlined
def _put_eight(stretch: Records, first: int, group: Group) -> None:
    eight, is_own = vector_at(stretch, first), are_inside(stretch, first)
    eight.rows, eight.mean = where(is_own, group[0], eight.rows), where(is_own, group[1], eight.mean)
    eight.variance = where(is_own, group[2], eight.variance)


@inlined
def _at(whole: Record, lane: int) -> Group:
    return whole.rows[lane], whole.mean[lane], whole.variance[lane]


@inlined
def _put(whole: Record, lane: int, group: Group) -> None:
    whole.rows[lane], whole.mean[lane], whole.variance[lane] = group


@inlined
def _of_regime(scale: Record, slot: int, index: int) -> Record:
    return view(view(scale.banks)[bank_of(slot)].moments)[index].whole


@inlined
def _begins_visit(labels: Record, row: Record, after: int, start: int) -> bool:
    scales, found = view(labels.scales), after < row.timing.resumed <= start
    for index in range(len(scales)):
        found |= after < scales[index].visits.entered <= start
    return bool(found)


@outlined
def _thin(labels: Record, row: Record) -> None:
    stretches, last = labels.stretches, 0
    starts, expiries = stretches.starts, stretches.expiries
    for place in range(1, stretches.length):
        is_kept = expiries[place] > stretches.steps or _begins_visit(labels, row, starts[last], starts[place])
        is_apart = is_kept and last < MOST_STRETCHES - 2
        if is_apart:
            last += 1
            starts[last], expiries[last] = starts[place], expiries[place]
        source, target = _stretch(stretches, place), _stretch(stretches, last)
        for first in range(0, len(source) if last < place else 0, WIDTH):
            group = _eight_at(source, first)
            _put_eight(target, first, group if is_apart else _joined(_eight_at(target, first), group))
    stretches.length = last + 1


@inlined
def add_row(labels: Record, row: Record) -> None:
    """Until a channel has three values, none can be told from an error code."""
    stretches, channels, histories = labels.stretches, view(row.channels), view(labels.histories)
    if stretches.length == MOST_STRETCHES:
        _thin(labels, row)
    place = stretches.length
    stretches.starts[place] = row.index
    stretches.expiries[place] = stretches.steps + BLOCKS_APART * stretches.edge
    stretches.length, stretches.edge = place + 1, stretches.next_edge
    for first in range(0, len(channels), WIDTH):
        own, eight = vector_at(view(stretches.channels), first), vector_at(channels, first)
        wild_rows = own.wild_rows = where(are_wild(eight), own.wild_rows + 1.0, 0.0)
        is_sound = (wild_rows == 0.0) | (wild_rows > _LONE_ROWS)
        counts = is_number(eight.value) & (vector_at(histories, first).seen > 2.0) & is_sound
        new = vector_at(_stretch(stretches, place), first)
        new.rows, new.mean = where(counts, 1.0, 0.0), where(counts, eight.value, 0.0)
        new.variance = lanes(0.0)


@outlined
def settle(labels: Record, scale: Record, slot: int, start: int) -> None:
    """Give a regime the rows from `start` up to the scale's last change."""
    stretches, spare = labels.stretches, _stretch(labels.stretches, MOST_STRETCHES)
    for first in range(0, len(spare), WIDTH):
        group = lanes(0.0), lanes(0.0), lanes(0.0)
        for place in range(stretches.length - 1, -1, -1):
            if stretches.starts[place] < start:
                break
            if stretches.starts[place] < scale.visits.entered:
                group = _joined(group, _eight_at(_stretch(stretches, place), first))
        _put_eight(spare, first, group)
    for index in range(len(spare)):
        own, added = _of_regime(scale, slot, index), spare[index]
        _put(own, slot % WIDTH, _joined(_at(own, slot % WIDTH), (added.rows, added.mean, added.variance)))


@inlined
def clear(scale: Record, slot: int) -> None:
    for index in range(len(view(scale.levels))):
        _put(_of_regime(scale, slot, index), slot % WIDTH, (0.0, 0.0, 0.0))


@inlined
def pool(scale: Record, source: int, slot: int) -> None:
    for index in range(len(view(scale.levels))):
        own, added = _of_regime(scale, slot, index), _of_regime(scale, source, index)
        _put(own, slot % WIDTH, _joined(_at(own, slot % WIDTH), _at(added, source % WIDTH)))
