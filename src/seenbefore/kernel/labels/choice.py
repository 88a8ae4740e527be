"""Which scale to show. Each scores its merit less the objections to it, and "nothing here" scores 0."""

from seenbefore._utils.compiler import inlined, outlined
from seenbefore.kernel.labels import events, merits, reservoir, signs, visit_statistics
from seenbefore.kernel.labels.signs import SIGN_COUNT, has_regimes
from seenbefore.kernel.simd.memory import Record, Records, view
from seenbefore.kernel.simd.spans import part

NOTHING, SINGLE_ROWS = 0, 1  # The first scales, when there is a choice.
# This many visits of one held row show a stream logged on change, whose visits no block can resolve.
_HELD_VISITS = 3
# The lead in score that it takes to leave a scale with regimes, or to settle on it. Scores are log odds.
MARGIN = 1.5
# The merit and each objection has a weight for each sign, and then a constant.
_TERM_SIZE = SIGN_COUNT + 1
_LONGEST_WAIT = 1024
# No move is worth making to a coarser scale that agrees this well, unless it changes this much less often.
_SAME, _CALMER = 0.85, 1.5
_USUAL_DELAY = 3  # Blocks from a change to its confirmation.
# The choice is final once the coarsest scale has had 64 blocks, and the one shown this many changes.
SETTLING_ROWS, SETTLING_CHANGES = 32_768, 100
# A rebuilt scale's score says little until it has had this many changes, or as many as it had before.
_TELLING_CHANGES = 8


@inlined
def _objection(strength: float) -> float:
    """The positive part, with its corner rounded."""
    return strength if strength > 1 else max(strength + 1, 0.0) ** 2 / 4


@inlined
def _score(weights: Records, values: Records) -> float:
    score = 0.0
    for first in range(0, len(weights), _TERM_SIZE):
        term = weights[first + SIGN_COUNT].value
        for place in range(SIGN_COUNT):
            term += weights[first + place].value * values[place].value
        score += -_objection(term) if first else term
    return score


@inlined
def wait(scale: Record, row: Record) -> int:
    """Rows until a scale's signs can have moved: few just after one of its first changes."""
    changes = visit_statistics.changes(scale.visits)
    if changes == 0:
        return _LONGEST_WAIT
    return int(min((row.index - scale.visits.visit_start) // 8 + (changes - 1) ** 2, _LONGEST_WAIT) + 1)


@inlined
def _is_behind(labels: Record, scale: Record, row: Record) -> bool:
    """Whether a scale may yet find the change last announced, and so announce it again."""
    delay, shown = _USUAL_DELAY * scale.size, view(labels.scales)[labels.shown].visits
    is_recent = row.index - labels.announced_start < delay < row.index / (visit_statistics.changes(shown) + 1)
    return bool(is_recent and scale.visits.visit_start + scale.size < labels.announced_start)


@inlined
def _says_the_same(labels: Record, scale: Record) -> bool:
    """Whether a coarser scale labels the rows as the one shown does, with about as many changes."""
    shown = view(labels.scales)[labels.shown]
    is_calmer = merits.changes(shown) > _CALMER * merits.changes(scale) + 1
    agreement = reservoir.agreement(labels.reservoir, shown.partition, scale.partition)
    return bool(scale.size > shown.size and not is_calmer and agreement > _SAME)


@inlined
def _best(labels: Record, row: Record) -> tuple[int, float, float]:
    """The scale with the highest score, that score, and that of the one shown."""
    scales, best, highest, current = view(labels.scales), NOTHING, 0.0, 0.0
    for index in range(1, len(scales)):
        if has_regimes(scales[index]):
            values = part(view(labels.signs), index * SIGN_COUNT, SIGN_COUNT)
            signs.read(labels, index, row, values)
            score = _score(view(labels.weights), values)
            current = score if index == labels.shown else current
            if score > highest:
                best, highest = index, score
    return best, highest, current


@inlined
def _score_to_beat(shown: Record, score: float) -> float:
    """The evidence that a rebuild lost was for the scale shown, so it widens the margin until outgrown."""
    if not has_regimes(shown):  # They have all merged, so it shows no more than nothing does.
        return score
    if merits.changes(shown) < min(shown.merits.missed_changes, _TELLING_CHANGES):
        score = max(score, 0.0)
    lost = shown.merits.missed_blocks / max(shown.blocks - shown.merits.missed_blocks, 1)
    return float(score + MARGIN * (1 + lost) ** 2)


@outlined
def choose(labels: Record, row: Record) -> None:
    scales, soonest = view(labels.scales), 1 + row.index // 8
    for index in range(1, len(scales)):
        soonest = min(soonest, wait(scales[index], row))
    labels.next_choice, shown = row.index + soonest, scales[labels.shown]
    is_sure = labels.shown != NOTHING and visit_statistics.count_names(shown.visits) > 0
    is_held = labels.held_visits >= _HELD_VISITS and has_regimes(scales[SINGLE_ROWS]) and not is_sure
    if is_held and labels.shown != SINGLE_ROWS:
        events.show(labels, row, SINGLE_ROWS)
    elif not (is_sure or is_held):
        best, highest, current = _best(labels, row)
        is_beaten = highest > _score_to_beat(shown, current)
        if is_beaten and not (_is_behind(labels, scales[best], row) or _says_the_same(labels, scales[best])):
            events.show(labels, row, best)
        is_sure = current > MARGIN and not is_beaten
    is_old = row.index >= SETTLING_ROWS and visit_statistics.changes(shown.visits) >= SETTLING_CHANGES
    if is_held or (is_sure and is_old):
        # The finer scales go on, to date its changes.
        labels.is_pinned, labels.running = True, labels.shown + 1
