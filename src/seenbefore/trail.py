"""What happened at every scale during a run. Hindsight is the part of it that belongs to the last one shown.

A scale numbers its own regimes by serials, and they get ids only while it is shown.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from seenbefore.kernel.labels.ledger import FORGET, MERGE
from seenbefore.kernel.simd.memory import Records


class Trail(NamedTuple):
    openings: Sequence[int]
    """The serial of the regime that each scale was in before the run."""
    steps: Sequence[Records]
    shown: int
    """The scale that was shown at the end."""
    ids: Mapping[int, int]
    """The id of each regime that it then held, by serial."""

    def of(self, scale: int) -> Iterator[tuple[int, int, int, int]]:
        """The kind, regime, other regime and start of each step."""
        for steps in self.steps:
            yield from steps[steps["scale"] == scale][["kind", "regime", "other", "start"]].tolist()

    def changes(self) -> tuple[int, list[tuple[int, int]]]:
        """The id of the opening regime, and the start and id of each later visit."""
        steps = list(self.of(self.shown))
        ids = {regime: other for kind, regime, other, _ in steps if kind == FORGET} | dict(self.ids)
        for kind, regime, other, _ in reversed(steps):
            if kind == MERGE:
                ids[other] = ids.get(regime, -2 - regime)
        opening = self.openings[self.shown]
        return ids.get(opening, -2 - opening), [
            (start, ids.get(regime, -2 - regime)) for kind, regime, _, start in steps if kind < MERGE
        ]
