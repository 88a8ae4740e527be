"""Which scales a tracker has, and which summaries each of them."""

from functools import lru_cache
from typing import Any, NamedTuple

from seenbefore.kernel.labels import history, summaries
from seenbefore.kernel.simd.lanes import WIDTH
from seenbefore.state.memory.block import Shape, at

SCALES = "labels.scales"
BANKS, LEVELS = f"{SCALES}.banks", f"{SCALES}.levels"
MOMENTS = f"{BANKS}.moments"

# The first finds no regimes. Blocks of two say nothing that single rows and blocks of four do not.
_SIZES = (0, 1, 4, 8, 16, 32, 64, 128, 256, 512)
_LARGEST_SIZE = 1 << 40
# A block holds at least this many of its longest lag.
_LAGS_A_BLOCK = 4
_OF_EACH_LAG = (summaries.ROUGHNESS, summaries.RISE, summaries.BEND, summaries.PERSISTENCE)


class Summary(NamedTuple):
    kind: int
    channel: int
    lane: int

    @property
    def reach(self) -> int:
        """Its lag or, for a concordance, how many channels back the other one is."""
        if self.kind == summaries.LEVEL:
            return 0
        return self.lane + 1 if self.kind == summaries.CONCORDANCE else 1 << self.lane


class Scale(NamedTuple):
    size: int
    summaries: tuple[Summary, ...]
    first_summary: int

    @property
    def has_shape_features(self) -> bool:
        return self.size >= history.CHUNK

    @property
    def span(self) -> slice:
        """Where its summaries are among those of all scales."""
        return slice(self.first_summary, self.first_summary + len(self.summaries))


def of_slots(scale: int, slots: Any) -> tuple[Any, ...]:
    """The index that gives a field of `MOMENTS` by slot and channel."""
    banks, lanes = at(WIDTH + slots)
    return scale, banks, slice(None), lanes


def has_correlations(shape: Shape) -> bool:
    return bool(shape.pairs) and not shape.is_known


def neighbours(shape: Shape) -> int:
    return history.NEIGHBOURS if has_correlations(shape) else 0


def lag_lanes(size: int) -> list[int]:
    return [lane for lane in range(history.LAGS) if _LAGS_A_BLOCK << lane <= size]


def _summaries(shape: Shape, size: int) -> tuple[Summary, ...]:
    channels = range(shape.width if size else 0)
    found = [Summary(summaries.LEVEL, channel, 0) for channel in channels]
    for channel in channels if size >= history.CHUNK else ():
        found += [Summary(kind, channel, lane) for kind in _OF_EACH_LAG for lane in lag_lanes(size)]
        pairs = range(min(channel, neighbours(shape)))
        found += [Summary(summaries.CONCORDANCE, channel, lane) for lane in pairs]
    return tuple(found)


@lru_cache(maxsize=16)
def scales_of(shape: Shape) -> tuple[Scale, ...]:
    timescale = shape.options.timescale
    found, first = [], 0
    for size in _SIZES if timescale == "auto" else (min(round(timescale), _LARGEST_SIZE),):
        found.append(Scale(size, _summaries(shape, size), first))
        first = found[-1].span.stop
    return tuple(found)
