"""Examples added to the durable tier, at the scale that it shows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from seenbefore._utils.checks import Floats
from seenbefore._utils.errors import InputError
from seenbefore.kernel.labels.history import CHUNK
from seenbefore.state import durable, parts
from seenbefore.state.durable import NO_NAME, Learned
from seenbefore.state.memory.block import Shape
from seenbefore.state.memory.scales import scales_of
from seenbefore.state.options import Options
from seenbefore.tracker.teaching.examples import (
    LEAST_BLOCKS,
    Example,
    Moments,
    blocks_of,
    moments,
    tamed,
    whole_blocks,
)

# An example is like a regime if its summaries are on average within the noise, and no level is this far off.
_FARTHEST_LEVEL = 3.0
# Unlike examples of one name become up to this many parts, while half of the memory is still free for names.
_MOST_PARTS = 4
# However still a summary is, a gap under a twentieth of its whole standard deviation is no difference.
_VISIBLE = 0.0025
# A step between two noisy blocks is this much larger than the noise of one.
_STEP = 2**0.5
# A block's level is a mean of running medians, which take a few rows to begin.
_SHORTEST_BLOCK = 4
# A short example has a regime's shape if its features are on average within this squared distance.
_SAME_SHAPE = 4.0
_OF_STREAM = ("summaries.count", "summaries.mean", "summaries.variance")


def without_regimes(learned: Learned) -> Learned:
    emptied = {name: each[:0] for name, each in learned.items() if name.startswith("regimes.")}
    return learned | emptied | {"regimes.transitions": np.zeros((0, 0), np.int64), "next_id": np.array(0)}


def _pooled(one: Moments, other: Moments) -> Moments:
    both = np.array([one, other]).swapaxes(0, 1)
    return Moments(one.counts + other.counts, *parts.pooled(*both))


def _of_stream(learned: Learned) -> Moments:
    """Those of every block's summaries."""
    return Moments._make(learned[name] for name in _OF_STREAM)


def _noise(learned: Learned, own: Moments) -> Floats:
    """Each summary's variance about a regime's mean, going by the example too."""
    known, before = learned["summaries.count"], np.pi / 4 * learned["summaries.step"] ** 2
    noise = (known * before + own.counts * own.variances) / np.maximum(known + own.counts - 1, 1)
    return np.asarray(noise + _VISIBLE * _pooled(_of_stream(learned), own).variances + 1e-280)


def gaps(learned: Learned, own: Moments) -> Floats:
    """By regime and summary, the example's squared distance in units of the noise, less what chance gives."""
    counts, means, _ = own
    scarcity = 1 / np.maximum(counts, 1) + 1 / np.maximum(learned["regimes.blocks"], 1)[:, None]
    with np.errstate(over="ignore"):
        squares = (means - learned["regimes.summaries"]) ** 2 / _noise(learned, own) - scarcity
    return np.where((counts > 0) & (learned["regimes.has_summaries"] > 0), squares, 0.0)


def are_alike(learned: Learned, squares: Floats) -> NDArray[np.bool_]:
    levels = squares[:, : len(learned["channels.count"])]
    is_near = (squares.mean(axis=1) < 1) & (levels.max(axis=1) < _FARTHEST_LEVEL**2)
    return np.asarray(is_near & (learned["regimes.blocks"] > 0))


def _are_kept(learned: Learned) -> NDArray[np.bool_]:
    return np.asarray((learned["regimes.name"] != NO_NAME) | durable.are_parts(learned["regimes.id"]))


def _taken(learned: Learned, places: NDArray[np.intp]) -> Learned:
    found = {name: each[places] for name, each in learned.items() if name.startswith("regimes.")}
    return learned | found | {"regimes.transitions": found["regimes.transitions"][:, places]}


def _with_room(learned: Learned, options: Options) -> Learned:
    """When memory is full, the regime with the fewest rows goes, unless it is current, named or merged."""
    ids = learned["regimes.id"]
    if len(ids) < options.most_regimes:
        return learned
    rows = np.where(_are_kept(learned) | (ids == learned["visit.regime"]), np.inf, learned["regimes.rows"])
    return _taken(learned, np.delete(np.arange(len(ids)), rows.argmin()))


def _founded(learned: Learned, id: int) -> tuple[Learned, int]:
    """With a blank part, after any others of this id."""
    place = int(learned["regimes.id"].searchsorted(id, side="right"))
    found = {
        name: np.insert(each, place, 0, axis=0)
        for name, each in learned.items()
        if name.startswith("regimes.")
    }
    found["regimes.transitions"] = np.insert(found["regimes.transitions"], place, 0, axis=1)
    found["regimes.id"][place], found["regimes.last_seen"][place] = id, -1
    return learned | found | {"next_id": np.maximum(learned["next_id"], id + 1)}, place


def _placed(learned: Learned, own: Moments, name: int, options: Options) -> tuple[Learned, int]:
    """The part that is to learn the example: one like it that has this name or none, or else a new one."""
    names, squares = learned["regimes.name"], gaps(learned, own)
    has_name, distances, kept = names == name, squares.mean(axis=1), _are_kept(learned).sum()
    is_alike = are_alike(learned, squares) & (has_name | ((names == NO_NAME) & (kept < options.most_names)))
    if is_alike.any():
        return learned, int(np.where(is_alike, distances, np.inf).argmin())
    if has_name.any():
        nearest = int(np.flatnonzero(has_name)[distances[has_name].argmin()])
        if has_name.sum() >= _MOST_PARTS or 2 * kept >= options.most_names:
            return learned, nearest
        return _founded(_with_room(learned, options), int(learned["regimes.id"][nearest]))
    if kept >= options.most_names:
        raise InputError(f"at most remember={options.remember} regimes can have names or be merged")
    return _founded(_with_room(learned, options), int(learned["next_id"]))


def _learn_rows(learned: Learned, place: int, values: Floats) -> None:
    names = [f"regimes.{name}" for name in ("counts", "means", "variances", "correlations")]
    counts, means, variances = moments(values)
    scaled = np.where(np.isnan(values), 0, values - means) / np.sqrt(
        np.where(variances > 0, variances * counts, 1)
    )
    correlations = (scaled.T @ scaled)[np.tril_indices(len(means), -1)][: learned[names[-1]].shape[1]]
    added = zip(names, (counts, means, variances, correlations), strict=True)
    both = [np.array([learned[name][place], more]) for name, more in added]
    pooled = (both[0].sum(axis=0), *parts.pooled(*both[:3]), parts.pooled_correlations(*both))
    for name, value in zip(names, pooled, strict=True):
        learned[name][place] = value


def _learn_blocks(learned: Learned, place: int, own: Moments, count: int) -> None:
    known = learned["regimes.blocks"][place] * learned["regimes.has_summaries"][place]
    width, before = len(learned["channels.count"]), np.zeros(len(known))
    before[:width] = learned["regimes.level_variances"][place]
    _, mean, variance = _pooled(Moments(known, learned["regimes.summaries"][place], before), own)
    learned["regimes.summaries"][place], learned["regimes.level_variances"][place] = mean, variance[:width]
    learned["regimes.has_summaries"][place] |= own.counts > 0
    learned["regimes.blocks"][place] += count


def _learn_noise(learned: Learned, place: int, own: Moments, blocks: Floats) -> None:
    """The kernel takes noise from steps, as it cannot trust residuals. With labels they can be trusted."""
    whole, size = _pooled(_of_stream(learned), own), learned["regimes.blocks"][place]
    learned.update(zip(_OF_STREAM, whole, strict=True))
    if size > 1:  # A lone block is its own mean.
        errors = moments(np.abs(blocks - learned["regimes.summaries"][place])).means
        steps = _STEP * errors * (size / (size - 1)) ** 0.5
        _learn_steps(learned, steps, own.counts / np.maximum(whole.counts, 1))
    # Levels that differ between labels are regimes, however smoothly the rows may pass between them.
    spreads = whole.variances[: len(learned["levels.jump"])]
    learned["levels.jump"] = np.maximum(learned["levels.jump"], _STEP**2 * spreads)


def _learn_steps(learned: Learned, steps: Floats, shares: Floats) -> None:
    found = {"summaries.step": steps, "levels.double_step": steps}
    found |= {"levels.squared_step": np.pi / 2 * steps**2, "levels.within": np.pi / 4 * steps**2}
    for name, values in found.items():
        length = len(learned[name])
        learned[name] = learned[name] + shares[:length] * (values[:length] - learned[name])


def _lesson(learned: Learned, example: Example, blocks: Floats, options: Options) -> tuple[Learned, int]:
    """A durable tier that has learned the example's rows and blocks, and the id of the regime that did."""
    blocks = tamed(blocks)
    own = moments(blocks)
    learned, place = _placed(learned, own, example.name, options)
    learned = {name: each.copy() if name.startswith("regimes.") else each for name, each in learned.items()}
    id = int(learned["regimes.id"][place])
    learned["regimes.name"][learned["regimes.id"] == id] = example.name
    _learn_rows(learned, place, tamed(example.values))
    _learn_blocks(learned, place, own, len(blocks))
    _learn_noise(learned, place, own, blocks)
    return learned, id


def _short_blocks(learned: Learned, shape: Shape, index: int, values: Floats) -> Floats:
    """Two blocks' summaries, from rows that do not fill them.

    A summary is a mean over rows, so a shorter block estimates it too, with more noise and no long lags.
    If that leaves the shape features like a regime's, that regime's are the better estimate.
    """
    scale, width = scales_of(shape)[index], shape.width
    size = min(scale.size, max(len(values) // 2, CHUNK if len(values) >= CHUNK else _SHORTEST_BLOCK))
    finer = shape._replace(options=replace(shape.options, timescale=size))
    ends = [
        blocks_of(finer, 0, rows, learned["channels.rounding"]) for rows in (values[:size], values[-size:])
    ]
    found = dict(zip(scales_of(finer)[0].summaries, np.concatenate(ends).T, strict=True))
    blocks = np.column_stack([found.get(each, [np.nan, np.nan]) for each in scale.summaries])
    counts, means, _ = moments(blocks)
    centre, errors = np.where(counts, means, np.nan), np.nan_to_num(blocks - means)
    known = np.where(learned["regimes.has_summaries"], learned["regimes.summaries"], np.nan)
    noise = np.pi / 4 * learned["summaries.step"] ** 2 * scale.size / len(values) + 1e-12
    distances = moments(((centre - known)[:, width:] ** 2 / noise[width:]).T).means
    if distances.min(initial=np.inf) < _SAME_SHAPE:
        centre[width:] = known[distances.argmin(), width:]
    return np.asarray(centre + errors * (size / scale.size) ** 0.5)  # With the noise of whole blocks.


def _with_short_joined(given: Sequence[Example], size: int) -> Iterator[tuple[Example, bool]]:
    """A name whose examples hold too few whole blocks has one of all its rows. Also whether it is short."""
    counts = whole_blocks(given, size)
    joined = {name for name in counts if counts[name] < LEAST_BLOCKS}
    for example in given:
        if counts[example.name] >= LEAST_BLOCKS:
            yield example, False
        elif example.name in joined:
            joined.remove(example.name)
            values = np.concatenate([each.values for each in given if each.name == example.name])
            values = np.resize(values, (max(len(values), _SHORTEST_BLOCK), values.shape[1]))
            yield example._replace(values=values), len(values) < LEAST_BLOCKS * size


def taught(
    learned: Learned, given: Sequence[Example], shape: Shape, index: int
) -> tuple[Learned, dict[int, int]]:
    """The same of several, at the scale with this index. For each name, the id that learned its last."""
    ids = {}
    for example, is_short in _with_short_joined(given, scales_of(shape)[index].size):
        if is_short:
            blocks = _short_blocks(learned, shape, index, example.values)
        else:
            blocks = blocks_of(shape, index, example.values, learned["channels.rounding"])
        if len(blocks):
            learned, ids[example.name] = _lesson(learned, example, blocks, shape.options)
    return learned, ids
