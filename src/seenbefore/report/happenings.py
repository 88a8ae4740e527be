"""A stream's latest events, under the ids that survive its merges."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from seenbefore.events.events import Event, survivors
from seenbefore.report.chronicle import Moment

_ROUTINE = ("return", "merge", "rescale")


class Happening(NamedTuple):
    event: Event
    moment: Moment
    seemed_new: bool = False
    """Whether it was reported as a new regime, and a merge has since made it a return."""

    @property
    def is_important(self) -> bool:
        return self.event.kind not in _ROUTINE


class Happenings:
    def __init__(self) -> None:
        self.count = 0
        self.undone = 0
        """The changes that were dropped, as both sides proved to be one regime."""
        self.kept: list[Happening] = []

    def add(self, events: Sequence[Event], moment_of: Callable[[int], Moment], most: int) -> None:
        self.count += len(events)
        added = [Happening(event, _UNPLACED) for event in events]
        if survivor := survivors(events):
            before = len(self.kept) + len(added)
            self.kept, added = (_after_merges(some, survivor) for some in (self.kept, added))
            self.undone += before - len(self.kept) - len(added)
        # Looking up a time is slow, and most of a long run's events are not kept.
        self.kept += [one._replace(moment=moment_of(row_of(one.event))) for one in foremost(added, most)]
        if len(self.kept) > 2 * most:
            self.kept = foremost(self.kept, most)


_UNPLACED = Moment(0, 0.0, None)


def row_of(event: Event) -> int:
    """Where an event is marked: a change or a gap where it began, and the others where they were found."""
    return event.start if event.is_change or event.kind == "gap" else event.detected


def foremost(happenings: list[Happening], most: int) -> list[Happening]:
    """The latest, in order. Routine ones cannot crowd out the important, which get up to half the places."""
    important = [at for at, one in enumerate(happenings) if one.is_important][-(most // 2) :]
    rest = sorted(set(range(len(happenings))) - set(important))[len(important) - most :]
    return [happenings[at] for at in sorted(important + rest)]


def _after_merges(happenings: Iterable[Happening], survivor: dict[int, int]) -> list[Happening]:
    found = []
    for one in happenings:
        event = one.event
        if event.regime in survivor or event.previous in survivor:
            regime, previous = (survivor.get(id, id) for id in (event.regime, event.previous))
            if event.is_change and regime == previous:
                continue
            seemed_new = event.kind == "new" and regime != event.regime
            event = replace(
                event, regime=regime, previous=previous, kind="return" if seemed_new else event.kind
            )
            one = Happening(event, one.moment, one.seemed_new or seemed_new)
        found.append(one)
    return found
