"""What the labels are told of a channel that holds words."""

from collections.abc import Iterable

from seenbefore.state.memory.block import Block

_STEP = 0.5


def set_apart(block: Block, channels: Iterable[int]) -> None:
    """The smallest step so far is taken for rounding, which would blur two words with neighbouring codes."""
    steps = block["labels.histories.smallest_step"]
    for channel in channels:
        steps[channel] = min(steps[channel] or _STEP, _STEP)
