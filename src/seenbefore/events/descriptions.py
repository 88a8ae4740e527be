"""What a regime is like beside its mean, and what changed between two, in words to check against a plot."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from seenbefore._utils.wording import number
from seenbefore.kernel.labels.summaries import CONCORDANCE, PERSISTENCE, RISE, ROUGHNESS

# Persistence above the first shows a wave. Noise alone gives -1/3, so below the second is a wave's far side.
_PERSISTENT, _OPPOSED = 0.1, -0.45
# A wave that turns falls below this at that lag or the next. A shallower dip is a ripple on a longer wave.
_SHALLOW = -0.25
# Two lags must give periods within this ratio. Smooth noise gives each lag a longer one.
_AGREEMENT = 1.4
# A wave that does not turn within the longest lag is measured up to this many times that lag, if it
# persists this much. Taking noise out as if the wave were Gaussian overdoes it, so only this part is done.
_LONGEST_PERIOD, _VERY_PERSISTENT, _CORRECTION = 20, 0.2, 0.7
# A wave's bends imply a spread. One that is not seen to turn must account for this part of the channel's.
# Smoothed noise gives about 0.55, and a smoothed random walk 0.1.
_OWN_SPREAD = 0.75

# The least differences that are worth words: ratios, and then gaps. A level's is in standard deviations.
PERIOD_RATIO, _SPREAD_RATIO, ROUGHNESS_RATIO = 1.25, 2.0, 2.0
RISING_GAP, _CONCORDANCE_GAP, _LEVEL_GAP = 0.2, 0.3, 0.5
# A regime may be a few rows old, so a difference must also be this many times its standard error.
_ERRORS = 3.5
# When nothing is notable, the strongest finding is given if it comes this near.
_HINT = 0.4
# A smaller concordance is no link, fewer rows show no spread, and fewer cycles no period.
_LINKED, _FEWEST_ROWS, FEWEST_CYCLES = 0.25, 8, 3
# What a move from a constant to a constant counts as, in standard deviations.
_LARGEST_SIZE = 1000.0

Key = tuple[int, int, int]  # A summary's kind, channel and reach.


class ShapeFeature(NamedTuple):
    """One channel of one regime. What its scale does not show is NaN."""

    period: float
    rising: float
    roughness: float
    """The usual size of `x[t] - 2 x[t-1] + x[t-2]`."""
    is_aimless: bool
    """Whether steps plainly do not persist, at any lag."""
    concordances: dict[int, float]
    """With earlier channels: 2/pi asin of the correlation of their steps."""


def shape_features(
    keys: Iterable[Key], means: Iterable[float], spreads: Sequence[float]
) -> list[ShapeFeature]:
    """Each channel's, from a regime's means of its scale's summaries, and its standard deviations."""
    found: list[dict[int, dict[int, float]]] = [
        {kind: {} for kind in (PERSISTENCE, RISE, ROUGHNESS, CONCORDANCE)} for _ in spreads
    ]
    for (kind, channel, reach), mean in zip(keys, means, strict=True):
        if kind in found[channel] and mean == mean:
            found[channel][kind][reach] = mean
    return [
        ShapeFeature(
            period=_cycle_period(own[PERSISTENCE], own[ROUGHNESS], spreads[channel]),
            rising=(1 + own[RISE].get(1, math.nan)) / 2,
            roughness=math.exp(own[ROUGHNESS].get(1, math.nan)),
            is_aimless=max(own[PERSISTENCE].values(), default=1) < _PERSISTENT / 2,
            concordances={channel - back: mean for back, mean in own[CONCORDANCE].items()},
        )
        for channel, own in enumerate(found)
    ]


def _cycle_period(persistences: dict[int, float], roughnesses: dict[int, float], spread: float) -> float:
    """Over short lags anything smooth looks like a wave, but wander strays further than that wave would."""
    period = _period(persistences, roughnesses)
    if period != period or min(persistences.values()) < _SHALLOW:
        return period
    lag = max((lag for lag in roughnesses if lag <= period / 2), default=1)
    # A sine's bends are itself times this gain, and its standard deviation is 1.11 times its mean size.
    gain = 4 * math.sin(math.pi * lag / period) ** 2
    return (
        period if 1.11 * math.exp(roughnesses.get(lag, math.nan)) >= _OWN_SPREAD * gain * spread else math.nan
    )


def _period(persistences: dict[int, float], roughnesses: dict[int, float]) -> float:
    """A wave with one peak has a persistence of 1 - 4 lag / period, up to half its period.

    Noise spoils short lags most, so this goes by the last two before the wave turns.
    """
    periods, has_persisted = [math.nan], False
    for lag, persistence in sorted(persistences.items()):
        periods.append(4 * lag / max(1 - persistence, 1e-9))
        is_ripple = min(persistence, persistences.get(2 * lag, -1)) > _SHALLOW
        if persistence < (_PERSISTENT if has_persisted else _OPPOSED) and not is_ripple:
            break
        has_persisted |= persistence >= _PERSISTENT
    if not has_persisted:
        return math.nan
    if 1 / _AGREEMENT < periods[-1] / periods[-2] < _AGREEMENT and periods[-1] < _LONGEST_PERIOD * lag:
        return periods[-1]
    if persistence < _VERY_PERSISTENT or not {1, lag} <= roughnesses.keys():
        return math.nan
    corrected = _period_in_noise(lag, persistence, math.exp(2 * min(roughnesses[1] - roughnesses[lag], 0)))
    return periods[-1] * math.pow(corrected / periods[-1], _CORRECTION)


def _period_in_noise(lag: int, persistence: float, noise: float) -> float:
    """Take noise out of one lag's persistence. `noise` is its share of the variance of that lag's bends."""
    steps = 1 / max(2 - 2 * math.sin(math.pi / 2 * persistence), 1e-9)  # Their variance, over the bends'.
    # Independent noise adds twice its variance to a step's, and six times to a bend's.
    angle = math.acos(max(1 - (1 - noise) / (2 * (steps - noise / 3)), -1))
    return 2 * math.pi * lag / angle if angle > 2 * math.pi / _LONGEST_PERIOD else math.nan


class ChangeMoments(NamedTuple):
    """One channel's mean and standard deviation on each side of a change. NaN on a side with no value."""

    before: float
    after: float
    spread_before: float
    spread_after: float

    @property
    def size(self) -> float:
        """The move in standard deviations of the regime that ended, or of the next if that was constant."""
        gap = self.after - self.before
        if not abs(gap) > 0:
            return 0.0
        return gap / max(self.spread_before or self.spread_after, abs(gap) / _LARGEST_SIZE, 1e-300)


class Finding(NamedTuple):
    strength: float
    """The difference, over the least that is notable."""
    words: str


class Contrast(NamedTuple):
    """How one channel differs across a change."""

    channel: int
    words: str
    """Empty if there is nothing to remark on."""


def contrasts(
    names: Sequence[str], moments: Sequence[ChangeMoments], sides: Sequence[Sequence[ShapeFeature]], rows: int
) -> list[Contrast]:
    """Every channel, the most changed first.

    `sides` has the shape features before and after, if there are any. The later is known from `rows` rows.
    """
    found = [[_level(own, rows), *_spread(own, rows)] for own in moments]
    for channel, (before, after) in enumerate(zip(*sides, strict=True)):
        found[channel] = _with_shape_feature(found[channel], moments[channel], before, after, rows)
        found[channel] += _links(before, after, names, rows)
    notable = [[finding for finding in own if finding.strength >= 1] for own in found]
    likeliest = max(range(len(found)), key=lambda channel: max(found[channel]))
    # Something changed, and without shape features it can only have been a level.
    if not any(notable) and (not sides or max(found[likeliest]).strength >= _HINT):
        notable[likeliest] = [max(found[likeliest]) if sides else found[likeliest][0]]

    def rank(channel: int) -> tuple[bool, float]:
        others = [finding.strength for finding in notable[channel] if finding is not found[channel][0]]
        return not notable[channel], -max([abs(moments[channel].size), *others])

    order = sorted(range(len(found)), key=rank)
    return [Contrast(channel, ", ".join(finding.words for finding in notable[channel])) for channel in order]


def _log_ratio(after: float, before: float) -> float:
    """Zero if either is NaN, and finite if either is zero."""
    floor = max(after, before) / _LARGEST_SIZE
    return math.log(max(after, floor) / max(before, floor)) if after + before > 0 and floor else 0.0


def _level(moments: ChangeMoments, rows: int) -> Finding:
    gap = abs(moments.after - moments.before)
    before, after = (number(mean, gap) if mean == mean else "missing" for mean in moments[:2])
    spread = max(moments.spread_before, moments.spread_after)
    least = max(spread * max(_LEVEL_GAP, _ERRORS / math.sqrt(rows)), gap / _LARGEST_SIZE)
    return Finding(gap / least if gap > 0 and least else 0.0, f"{before} to {after}")


def _spread(moments: ChangeMoments, rows: int) -> Iterator[Finding]:
    _, _, before, after = moments
    # Beside a far larger move, a plot would not show it.
    if rows >= _FEWEST_ROWS and abs(after - before) > abs(moments.after - moments.before) / 4:
        least = max(math.log(_SPREAD_RATIO), _ERRORS / math.sqrt(rows))
        yield Finding(abs(_log_ratio(after, before)) / least, f"spread {_rough(before)} to {_rough(after)}")


def _rough(value: float) -> str:
    return number(float(f"{value:.2g}"))


def _with_shape_feature(
    found: list[Finding], moments: ChangeMoments, before: ShapeFeature, after: ShapeFeature, rows: int
) -> list[Finding]:
    """Add to the findings of level and spread, which come from few rows and so are checked against these."""
    (level, *spreads), cycles = found, list(_cycle(before, after, rows))
    bends = _log_ratio(after.roughness, before.roughness)
    widths = _log_ratio(moments.spread_after, moments.spread_before)
    rougher = Finding(0.0, "")
    if bends * (bends - widths) > 0 and not any(cycle.strength >= 1 for cycle in cycles):
        strength = min(abs(bends), abs(bends - widths)) / math.log(ROUGHNESS_RATIO)
        rougher = Finding(strength, "rougher" if bends > 0 else "smoother")
    if rougher.strength >= _HINT or before.period > 0 or after.period > 0:
        # A short stretch of a smooth channel is off its mean, and narrower than the whole.
        level, *spreads = (finding._replace(strength=finding.strength / 2) for finding in (level, *spreads))
    return [level, *spreads, *cycles, *_rise(before, after, rows), *([rougher] if rougher.words else [])]


def _cycle(before: ShapeFeature, after: ShapeFeature, rows: int) -> Iterator[Finding]:
    is_measured = rows >= FEWEST_CYCLES * after.period
    if before.period > 0 and after.period > 0:
        strength = abs(math.log(after.period / before.period)) / math.log(PERIOD_RATIO)
        turn = "slows down" if after.period > before.period else "speeds up"
        end = f"to {_rows(after.period)}" if is_measured else turn
        if strength >= 1:  # Two estimates of one period can differ by less, so that is not even a hint.
            words = f"a cycle of about {_rows(before.period)} rows {end}"
            yield Finding(strength / (1 if is_measured else 2), words)
    elif before.period > 0 and after.is_aimless:
        yield Finding(2.0, f"a cycle of about {_rows(before.period)} rows ends")
    elif is_measured and before.is_aimless:
        yield Finding(2.0, f"a cycle of about {_rows(after.period)} rows begins")


def _rows(period: float) -> str:
    return _rough(round(period))


def _rise(before: ShapeFeature, after: ShapeFeature, rows: int) -> Iterator[Finding]:
    if (gap := abs(after.rising - before.rising)) > 0:
        # Part of a cycle can rise all the way.
        unfinished = before.period / (2 * rows) if before.period > 0 else 0.0
        least = max(RISING_GAP, _ERRORS / math.sqrt(12 * rows), unfinished)
        yield Finding(gap / least, f"rises on {before.rising:.0%} of steps, then {after.rising:.0%}")


def _links(before: ShapeFeature, after: ShapeFeature, names: Sequence[str], rows: int) -> list[Finding]:
    """The one that changed most, of those that changed in kind."""
    found, least = [], max(_CONCORDANCE_GAP, _ERRORS / math.sqrt(rows))
    for other in before.concordances.keys() & after.concordances.keys():
        pair = before.concordances[other], after.concordances[other]
        was, now = (
            "with" if one > _LINKED else "against" if one < -_LINKED else "apart from" for one in pair
        )
        if was != now:
            then = "apart" if now == "apart from" else now
            found.append(Finding(abs(pair[1] - pair[0]) / least, f"moves {was} {names[other]}, then {then}"))
    return sorted(found)[-1:]
