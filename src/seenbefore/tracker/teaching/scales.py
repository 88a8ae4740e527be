"""The scale at which examples are learned, where the stream has not settled it."""

from collections.abc import Iterator, Sequence

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore.events.change_log import ChangeLog
from seenbefore.kernel.labels.history import CHUNK
from seenbefore.kernel.step import REGIME
from seenbefore.state.durable import Learned
from seenbefore.state.memory import State, summaries
from seenbefore.state.memory.block import Shape
from seenbefore.state.memory.scales import scales_of
from seenbefore.tracker.batch import Batch
from seenbefore.tracker.teaching import examples, lessons, templates
from seenbefore.tracker.teaching.examples import LEAST_BLOCKS, Example

# A trial has at most these rows and examples of each name.
_TRIAL_ROWS, _TRIAL_EXAMPLES = 8192, 32
# A long example may be many visits joined, so a trial changes name after these rows, or these blocks if more.
_VISIT_ROWS, _VISIT_BLOCKS = 256, 3
# At this squared distance one block proves all that the filter lets it.
_PLAIN = 12.0


def learned_at(shape: Shape, index: int, learned: Learned, given: Sequence[Example]) -> Learned:
    """A durable tier whose regimes are those of the examples alone. Ids go by the order of the names."""
    learned = lessons.without_regimes(learned | summaries.of_stream(State(shape), index))
    names = list(dict.fromkeys(each.name for each in given))
    return lessons.taught(learned, sorted(given, key=lambda each: names.index(each.name)), shape, index)[0]


def _fewest_blocks(given: Sequence[Example], size: int) -> int:
    return min(examples.whole_blocks(given, size).values())


def _sample(given: Sequence[Example]) -> list[Example]:
    """Each name's longest examples, in the order given."""
    left = {each.name: (_TRIAL_ROWS, _TRIAL_EXAMPLES) for each in given}
    chosen = {}
    for at, (values, name) in sorted(enumerate(given), key=lambda pair: -len(pair[1].values)):
        rows, count = left[name]
        if rows > 0 and count:
            chosen[at], left[name] = Example(values[:rows], name), (rows - len(values), count - 1)
    return [chosen[at] for at in sorted(chosen)]


def _visits(given: Sequence[Example], size: int) -> Iterator[Example]:
    """The examples cut into visits, with each name's spread evenly among the others'."""
    longest, pieces = max(_VISIT_ROWS, _VISIT_BLOCKS * size), {each.name: list[Floats]() for each in given}
    for values, name in given:
        pieces[name] += np.array_split(values, -(-len(values) // longest))
    turns = [((at + 0.5) / len(own), name, at) for name, own in pieces.items() for at in range(len(own))]
    return (Example(pieces[name][at], name) for _, name, at in sorted(turns))


def _accuracy(shape: Shape, index: int, learned: Learned, given: Sequence[Example]) -> float:
    """The share of each name's rows that are named rightly, averaged over live labels and hindsight."""
    state = templates.opened(shape, learned_at(shape, index, learned, given))
    visits, openings = list(_visits(given, state.scales[index].size)), state.serials()
    truth = np.repeat([each.name for each in visits], [len(each.values) for each in visits])
    batch = Batch(state, np.concatenate([each.values for each in visits]), None, False)
    batch.track()
    path = ChangeLog(openings, batch.steps, state.shown, state.ids(), None).hindsight(0)
    labels = np.stack([batch.results[REGIME], path.at(np.arange(len(truth)))])
    return float(np.mean([np.mean(labels[:, truth == name] == id) for id, name in state.names().items()]))


def best_for_names(shape: Shape, learned: Learned, given: Sequence[Example]) -> int:
    """Try each scale on the examples. The live labels charge a coarse one for its delay."""
    shape, sample = examples.plain_shape(shape), _sample(given)
    sizes = {index: scale.size for index, scale in enumerate(scales_of(shape)) if scale.size}
    able = [index for index, size in sizes.items() if _fewest_blocks(sample, size) >= LEAST_BLOCKS]
    if len(able) < 2:
        return min(sizes)
    if len({each.name for each in given}) == 1:  # The finest blocks that show every kind of difference.
        return max(index for index in able if sizes[index] <= CHUNK)
    return max(able, key=lambda index: _accuracy(shape, index, learned, sample))


def best_for_stream(state: State, given: Sequence[Example]) -> int:
    """The finest scale that plainly tells all examples it can from a stream that has had one regime."""
    learned, sample, found = state.learned(), _sample(given), {}
    for index, scale in enumerate(state.scales):
        stream = learned | summaries.of_stream(state, index)
        if (
            scale.size
            and min(stream["regimes.blocks"][0], _fewest_blocks(sample, scale.size)) >= LEAST_BLOCKS
        ):
            found[index] = sum(min(_contrast(state, index, stream, each), _PLAIN) for each in sample)
    if not any(found.values()):  # As for a lone name.
        return max((index for index in found if state.scales[index].size <= CHUNK), default=1)
    return max(found, key=found.__getitem__)


def _contrast(state: State, index: int, stream: Learned, example: Example) -> float:
    blocks = examples.blocks_of(state.shape, index, example.values, stream["channels.rounding"])
    if not len(blocks):
        return 0.0
    squares = lessons.gaps(stream, examples.moments(examples.tamed(blocks)))
    return 0.0 if lessons.are_alike(stream, squares)[0] else float(squares.sum())
