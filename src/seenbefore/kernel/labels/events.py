"""What the caller collects: the shown scale's events, and the change log of every scale.

Only the shown scale's regimes have ids. When another is shown, its regimes take over the ids of those
that stand for the same rows, and the other ids are retired.
"""

import numpy as np

from seenbefore._utils.compiler import inlined, outlined
from seenbefore.kernel.labels import moments, visit_statistics
from seenbefore.kernel.labels.records import summaries_of
from seenbefore.kernel.labels.regimes import mean_of
from seenbefore.kernel.labels.visit_statistics import MERGE, NEW, NONE, RESCALE, RETURN, has_regimes
from seenbefore.kernel.simd.lanes import WIDTH, count_bits
from seenbefore.kernel.simd.memory import Record, Records, view

EVENTS_PER_ROW = 5  # A change, a merge, a move to another scale with its own change, and an overdue.
STEPS_PER_SCALE = 3  # A regime forgotten, a change and a merge.
# A change that a move brings to light is announced only if it is no older than one of these.
_RECENT_BLOCKS, _RECENT_ROWS = 8, 100
_SAME_ROWS = 0.75  # Of the rows that either of two regimes has, both must have this part to share an id.


@inlined
def is_full(labels: Record) -> bool:
    """Whether one more row could overflow what is waiting. There is room for the ids of one move."""
    steps = labels.change_log_length + STEPS_PER_SCALE * len(view(labels.scales))
    is_short = labels.waiting + EVENTS_PER_ROW > len(view(labels.events))
    return bool(is_short or steps > len(view(labels.change_log)) or labels.retired_count > 0)


@inlined
def trace(labels: Record, index: int, kind: int, slot: int, other: int) -> None:
    step, visits = view(labels.change_log)[labels.change_log_length], view(labels.scales)[index].visits
    step.kind, step.scale, step.regime = kind, index, view(visits.regimes)[slot].serial
    step.other, step.start, step.detected = other, visits.entered, visits.counted
    labels.change_log_length += 1


@outlined
def event(labels: Record, row: Record, kind: int, previous: int, previous_name: int) -> None:
    """Queue an event about the current regime."""
    found, visits = view(labels.events)[labels.waiting], view(labels.scales)[labels.shown].visits
    regime = view(visits.regimes)[visits.current]
    found.kind, found.detected, found.scale = kind, row.index, labels.shown
    found.start = row.index if kind in (MERGE, RESCALE) else visits.visit_start
    found.regime, found.name, found.is_scheduled = regime.id, regime.name, row.keeps_schedule
    found.previous, found.previous_name = previous, previous_name
    found.visits, found.last_seen, found.nearest = visits.earlier_visits, visits.last_seen, NONE
    found.usual_duration = regime.duration if regime.timed_visits else np.nan
    found.usual_time, found.elapsed = visit_statistics.times_of_visit(visits, row)
    labels.waiting += 1


@inlined
def _give_id(labels: Record, regime: Record) -> None:
    if regime.id == NONE:
        regime.id = labels.next_id
        labels.next_id += 1


@outlined
def change(labels: Record, row: Record, previous: int, previous_name: int) -> None:
    """Announce the shown scale's last change. A regime is new to the user until it has an id."""
    scale, found = view(labels.scales)[labels.shown], view(labels.events)[labels.waiting]
    visits, summaries, levels = scale.visits, summaries_of(labels, scale), view(scale.levels)
    regime = view(visits.regimes)[visits.current]
    kind = NEW if regime.id == NONE else RETURN
    _give_id(labels, regime)
    event(labels, row, kind, previous, previous_name)
    is_previous = visits.nearest == visits.previous
    found.nearest = previous if is_previous else visit_statistics.id_of(visits, visits.nearest)
    labels.announced_start = visits.visit_start
    for index in range(len(levels)):
        move, level = view(found.moves)[index], levels[index]
        move.before, move.spread_before = level.before, level.spread_before
        move.after, move.spread_after = moments.describe(scale, visits.current, index)
    for index in range(len(levels), len(summaries)):
        shape_feature, summary = view(found.shape_features)[index - len(levels)], summaries[index]
        shape_feature.before, shape_feature.after = summary.before, mean_of(summary, WIDTH + visits.current)


@inlined
def _most_shared(members: int, regimes: Records, barred: int) -> int:
    """The slot whose regime has the most of these sampled rows, or the first that may be taken."""
    best, most = NONE, -1
    for slot in range(len(regimes)):
        shared = count_bits(members & regimes[slot].members)
        if regimes[slot].serial != NONE and slot != barred and shared > most:
            best, most = slot, shared
    return best


@inlined
def _hand_over(labels: Record, old: Record, new: Record, is_news: bool) -> None:
    """Pass on the id of each regime that stands for the same rows as one of the new scale's.

    A stream's only regime said nothing of its rows, so its id goes to the one that has most of them.
    """
    leaving, coming = view(old.regimes), view(new.regimes)
    labels.retired_count = 0
    for slot in range(len(coming)):
        coming[slot].id = NONE
    for slot in range(len(leaving)):
        regime = leaving[slot]
        if regime.serial == NONE:
            continue
        heir = _most_shared(regime.members, coming, new.current if is_news and slot == old.current else NONE)
        both, either = regime.members & coming[heir].members, regime.members | coming[heir].members
        is_same = count_bits(both) > _SAME_ROWS * count_bits(either) or not has_regimes(old)
        if heir != NONE and is_same and coming[heir].id == NONE:
            coming[heir].id, coming[heir].name = regime.id, regime.name
        else:
            view(labels.retired)[labels.retired_count].id = regime.id
            labels.retired_count += 1
        regime.id = regime.name = NONE


@inlined
def _is_news(labels: Record, scale: Record, row: Record) -> bool:
    """Whether a scale's current visit began lately, and after the last change announced."""
    visits, leaving = scale.visits, view(labels.scales)[labels.shown]
    slack = max(scale.size, leaving.size) if labels.announced_start else 0
    is_recent = row.index - visits.visit_start <= max(_RECENT_BLOCKS * scale.size, _RECENT_ROWS)
    return bool(is_recent and not visits.visit_is_cut and visits.visit_start > labels.announced_start + slack)


@outlined
def show(labels: Record, row: Record, index: int) -> None:
    """Move to another scale."""
    leaving, scale = view(labels.scales)[labels.shown], view(labels.scales)[index]
    visits, regimes = scale.visits, view(scale.visits.regimes)
    before = view(leaving.visits.regimes)[leaving.visits.current]
    previous, previous_name, is_news = before.id, before.name, _is_news(labels, scale, row)
    _hand_over(labels, leaving.visits, visits, is_news)
    labels.shown, labels.moves = index, labels.moves + (leaving.size > 0)
    visits.visit_is_overdue |= leaving.visits.visit_is_overdue and not is_news
    for slot in range(len(regimes)):
        if regimes[slot].serial != NONE and not (is_news and slot == visits.current):
            _give_id(labels, regimes[slot])
    # The first scale shown retires nothing, so there is something to say only if the id changes without news.
    if leaving.size or not (is_news or regimes[visits.current].id == previous):
        event(labels, row, RESCALE, previous, previous_name)
        if is_news:
            found = view(labels.events)[labels.waiting - 1]
            found.regime, found.name = previous, previous_name
    if is_news:
        change(labels, row, previous, previous_name)
