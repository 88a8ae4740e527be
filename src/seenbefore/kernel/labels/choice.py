"""Which scale to show: the one with the most merit, and then another only if it leads by a margin."""

import math

from seenbefore._utils.compiler import inlined, outlined
from seenbefore.kernel.labels import events, visit_statistics
from seenbefore.kernel.labels.verdicts import USUAL_DELAY, Verdict, judge
from seenbefore.kernel.labels.visit_statistics import has_regimes
from seenbefore.kernel.simd.memory import Record, view

NOTHING, SINGLE_ROWS = 0, 1  # The first scales, when there is a choice.
# This many visits of one held row show a stream logged on change, whose visits no block can resolve.
_HELD_VISITS = 3
# The lead in merit that a move takes. It is wider until the coarse scales have had their say.
_MARGIN, _MARGIN_FOR_A_MOVE, _MARGIN_FOR_YOUTH, _YOUTH_ROWS = 1.0, 0.25, 3.0, 2000
_QUIETER = 2.5
_LONGEST_WAIT = 1024
# The choice is final once the coarsest scale has had 64 blocks, and the one shown this many changes.
SETTLING_ROWS, SETTLING_CHANGES = 32_768, 100


@inlined
def wait(scale: Record, row: Record) -> int:
    """Rows until a scale's merit can have moved: few just after one of its first changes."""
    changes = visit_statistics.changes(scale.visits)
    if changes == 0:
        return _LONGEST_WAIT
    return int(min((row.index - scale.visits.visit_start) // 8 + (changes - 1) ** 2, _LONGEST_WAIT) + 1)


@inlined
def _quietest(labels: Record) -> int:
    """The scale with the fewest changes, if they are far fewer than those of the one shown."""
    scales, best = view(labels.scales), labels.shown
    fewest = visit_statistics.changes(scales[best].visits) / _QUIETER
    for index in range(len(scales) - 1, NOTHING, -1):
        changes = visit_statistics.changes(scales[index].visits) + 1
        if changes <= fewest:
            best, fewest = index, changes
    return int(best)


@inlined
def _best(labels: Record, shown: Verdict) -> int:
    scales, best, leading, is_any_real = view(labels.scales), NOTHING, Verdict(-math.inf, False, False), False
    for index in range(1, len(scales)):
        verdict = shown if index == labels.shown else judge(labels, index)
        is_any_real |= verdict.is_real
        if verdict.is_tenable and verdict.merit >= leading.merit:
            best, leading = index, verdict
    if not shown.is_tenable:
        return best if is_any_real else _quietest(labels)
    youth = _YOUTH_ROWS / (_YOUTH_ROWS + scales[NOTHING].blocks)
    margin = _MARGIN + _MARGIN_FOR_YOUTH * youth + _MARGIN_FOR_A_MOVE * labels.moves
    is_better = leading.merit > shown.merit + margin and (leading.is_real or not shown.is_real)
    return best if is_better else int(labels.shown)


@inlined
def _is_behind(labels: Record, scale: Record, row: Record) -> bool:
    """Whether a scale may yet find the change last announced, and so announce it again."""
    delay, shown = USUAL_DELAY * scale.size, view(labels.scales)[labels.shown].visits
    is_recent = row.index - labels.announced_start < delay < row.index / (visit_statistics.changes(shown) + 1)
    return bool(is_recent and scale.visits.visit_start + scale.size < labels.announced_start)


@outlined
def choose(labels: Record, row: Record) -> None:
    scales, soonest = view(labels.scales), 1 + row.index // 8
    for index in range(1, len(scales)):
        soonest = min(soonest, wait(scales[index], row))
    labels.next_choice, shown = row.index + soonest, scales[labels.shown]
    is_sure = labels.shown != NOTHING and visit_statistics.count_names(shown.visits) > 0
    is_held = labels.held_visits >= _HELD_VISITS and has_regimes(scales[SINGLE_ROWS].visits) and not is_sure
    if is_held and labels.shown != SINGLE_ROWS:
        events.show(labels, row, SINGLE_ROWS)
    elif not (is_sure or is_held):
        verdict = judge(labels, labels.shown)
        best = _best(labels, verdict)
        is_sure = best == labels.shown and verdict.is_tenable
        if best != labels.shown and not _is_behind(labels, scales[best], row):
            events.show(labels, row, best)
    is_old = row.index >= SETTLING_ROWS and visit_statistics.changes(shown.visits) >= SETTLING_CHANGES
    if is_held or (is_sure and is_old):
        # The finer scales go on, to date its changes.
        labels.is_pinned, labels.running = True, labels.shown + 1
