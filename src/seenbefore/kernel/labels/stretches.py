"""The mean and variance of all the rows that hindsight gives each regime.

A change is dated some way back, so a row joins a regime only when its visit ends. Until then it waits in a
list of stretches, which all scales share. Neighbours are pooled once no change is likely to be dated between.
"""

from seenbefore._utils.compiler import inlined, outlined
from seenbefore.kernel.channels import are_wild
from seenbefore.kernel.labels.records import BLOCKS_APART, MOST_STRETCHES, bank_of
from seenbefore.kernel.labels.typical import pooled
from seenbefore.kernel.simd.lanes import WIDTH, is_number, where
from seenbefore.kernel.simd.memory import Record, view
from seenbefore.kernel.simd.spans import vector_at

# So many wild values in a row may be an error code. More are a level.
_LONE_ROWS = 2

Group = tuple[float, float, float]  # A count, a mean and a variance.


@inlined
def _joined(one: Group, other: Group) -> Group:
    rows = one[0] + other[0]
    mean, variance = pooled(one[1], one[2], other[0] / max(rows, 1.0), other[1], other[2])
    return rows, mean, variance


@inlined
def _at(channel: Record, place: int) -> Group:
    return channel.rows[place], channel.mean[place], channel.variance[place]


@inlined
def _put(channel: Record, place: int, group: Group) -> None:
    channel.rows[place], channel.mean[place], channel.variance[place] = group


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
    stretches, channels, last = labels.stretches, view(labels.stretches.channels), 0
    starts, expiries = stretches.starts, stretches.expiries
    for place in range(1, stretches.length):
        is_apart = expiries[place] > stretches.steps or _begins_visit(
            labels, row, starts[last], starts[place]
        )
        if is_apart and last < MOST_STRETCHES - 2:
            last += 1
            starts[last], expiries[last] = starts[place], expiries[place]
            for index in range(len(channels) if last < place else 0):
                _put(channels[index], last, _at(channels[index], place))
        else:
            for index in range(len(channels)):
                _put(channels[index], last, _joined(_at(channels[index], last), _at(channels[index], place)))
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
        own.counts, own.value = where(counts, 1.0, 0.0), where(counts, eight.value, 0.0)
    for index in range(len(channels)):
        one = view(stretches.channels)[index]
        _put(one, place, (one.counts, one.value, 0.0))


@outlined
def settle(labels: Record, scale: Record, slot: int, start: int) -> None:
    """Give a regime the rows from `start` up to the scale's last change."""
    stretches, channels = labels.stretches, view(labels.stretches.channels)
    for place in range(stretches.length - 1, -1, -1):
        if stretches.starts[place] < start:
            break
        for index in range(len(channels) if stretches.starts[place] < scale.visits.entered else 0):
            own = _of_regime(scale, slot, index)
            _put(own, slot % WIDTH, _joined(_at(own, slot % WIDTH), _at(channels[index], place)))


@inlined
def clear(scale: Record, slot: int) -> None:
    for index in range(len(view(scale.levels))):
        _put(_of_regime(scale, slot, index), slot % WIDTH, (0.0, 0.0, 0.0))


@inlined
def pool(scale: Record, source: int, slot: int) -> None:
    for index in range(len(view(scale.levels))):
        own, added = _of_regime(scale, slot, index), _of_regime(scale, source, index)
        _put(own, slot % WIDTH, _joined(_at(own, slot % WIDTH), _at(added, source % WIDTH)))
