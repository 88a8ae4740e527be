"""Which scale to show. A small fitted network gives each a score from its signs; "nothing here" scores 0."""

from seenbefore.base.compiling import inlined, outlined
from seenbefore.kernel.labels import announcing, ledger, merits, witnesses
from seenbefore.kernel.labels.merits import SIGN_COUNT
from seenbefore.kernel.simd.memory import Record, Records, part, view

NOTHING = 0  # The first scale, when there is a choice.
# The lead in score that it takes to show a first scale, and to leave one. Scores are log odds.
_ENTRY, _MOVE = 0.0, 2.5
# Each unit has a weight for each sign, a bias, and its own weight in the score.
UNIT_SIZE = SIGN_COUNT + 2
_LONGEST_WAIT = 1024
# No move is worth making to a scale that agrees this well, unless it changes this much less often.
_SAME, _CALMER = 0.85, 1.5
_USUAL_DELAY = 3  # Blocks from a change to its confirmation.
# The choice is final once the coarsest scale has had 64 blocks, and the one shown this many changes.
_SETTLING_ROWS, SETTLING_CHANGES = 32_768, 100


@inlined
def _score(network: Records, signs: Records) -> float:
    """The first unit is linear, and the others are rectified."""
    score = 0.0
    for first in range(0, len(network), UNIT_SIZE):
        unit = part(network, first, UNIT_SIZE)
        bias, weight = unit[SIGN_COUNT].value, unit[SIGN_COUNT + 1].value
        activity = bias
        for place in range(SIGN_COUNT):
            activity += unit[place].value * signs[place].value
        score += weight * (max(activity, 0.0) if first else activity)
    return score


@inlined
def wait(scale: Record, row: Record) -> int:
    """Rows until a scale's signs can have moved: few just after one of its first changes."""
    changes = ledger.changes(scale.ledger)
    if changes == 0:
        return _LONGEST_WAIT
    return int(min((row.index - scale.ledger.visit_start) // 8 + (changes - 1) ** 2, _LONGEST_WAIT) + 1)


@inlined
def _is_behind(labels: Record, scale: Record, row: Record) -> bool:
    """Whether a scale may yet find the change last announced, and so announce it again."""
    delay, shown = _USUAL_DELAY * scale.size, view(labels.scales)[labels.shown].ledger
    is_recent = row.index - labels.announced_start < delay < row.index / (ledger.changes(shown) + 1)
    return bool(is_recent and scale.ledger.visit_start + scale.size < labels.announced_start)


@inlined
def _says_the_same(labels: Record, scale: Record) -> bool:
    """Whether a scale labels the rows as the one shown does, with about as many changes."""
    shown = view(labels.scales)[labels.shown]
    is_calmer = ledger.changes(shown.ledger) > _CALMER * ledger.changes(scale.ledger) + 1
    return bool(
        not is_calmer and witnesses.agreement(labels.witnesses, shown.partition, scale.partition) > _SAME
    )


@outlined
def choose(labels: Record, row: Record) -> None:
    scales = view(labels.scales)
    best, highest, current, soonest = NOTHING, 0.0, 0.0, _LONGEST_WAIT
    for index in range(1, len(scales)):
        soonest = min(soonest, wait(scales[index], row))
        if merits.has_regimes(scales[index]):
            signs = part(view(labels.signs), index * SIGN_COUNT, SIGN_COUNT)
            merits.read_signs(labels, index, row, signs)
            score = _score(view(labels.network), signs)
            current = score if index == labels.shown else current
            if score > highest:
                best, highest = index, score
    labels.next_choice = row.index + min(soonest, 1 + row.index // 8)
    # A scale whose regimes have all merged shows no more than nothing does.
    has_shown = merits.has_regimes(scales[labels.shown])
    is_named = labels.shown != NOTHING and ledger.count_names(scales[labels.shown].ledger) > 0
    if highest > current + (_MOVE if has_shown else _ENTRY) and not is_named:
        if not (_is_behind(labels, scales[best], row) or _says_the_same(labels, scales[best])):
            announcing.show(labels, row, best)
    elif (
        has_shown
        and row.index >= _SETTLING_ROWS
        and ledger.changes(scales[labels.shown].ledger) >= SETTLING_CHANGES
    ):
        labels.is_pinned, labels.running = (
            True,
            labels.shown + 1,
        )  # The finer scales go on, to date its changes.
