"""Following a clock that stamps some rows late, is set back, and now and then stamps one wildly."""

from typing import Any

import numpy as np

from seenbefore._utils.compiler import inlined
from seenbefore._utils.lengths import DAY

# Rows behind the clock are late, until this many rise in turn. Twice as many, if others were lately late.
_CONFIRMING_ROWS = 4
_LATELY = 32  # Rows.
_LEAP = 32.0  # Times the step before.
RESET_ERA = 365 * DAY  # A date in 1970 is that of a clock which has lost the time.
_LARGEST_SHIFT = 1e10  # Beyond this, adding it would round the times away.

CLOCK = [
    ("origin", "<f8"),  # The recording's first time. These are NaN until there is one.
    ("latest", "<f8"),
    ("step", "<f8"),
    ("before_leap", "<f8"),
    ("since_leap", "<i8"),
    ("behind", "<f8"),  # The time of the last row, if it was late.
    ("rising", "<i8"),
    ("since_late", "<i8"),
    # Until a clock that was set back passes the time that it `left`, its times plus `shift` go on from there.
    ("left", "<f8"),
    ("shift", "<f8"),
    ("is_learning", "<i8"),
]


def start(clock: Any) -> None:
    for name in ("origin", "latest", "step", "before_leap", "behind", "left"):
        clock[name] = np.nan
    clock["since_leap"] = clock["since_late"] = _LATELY
    clock["rising"] = clock["shift"] = 0


@inlined
def _advance(clock: Any, time: float) -> None:
    step = time - clock.latest
    if step > _LEAP * clock.step or (step > 0 and clock.step != clock.step):
        clock.before_leap, clock.since_leap = clock.latest, 0
    if step > 0:
        clock.step = step
    if time > clock.left:
        clock.left, clock.shift = np.nan, 0.0
    clock.since_late = 0 if clock.behind == clock.behind else min(clock.since_late + 1, _LATELY)
    clock.latest, clock.behind, clock.rising = time, np.nan, 0


@inlined
def _set_back(clock: Any, time: float, elapsed: float) -> None:
    shift = clock.shift + clock.latest + elapsed - time
    clock.left, clock.shift = np.fmax(clock.left, clock.latest), shift if shift < _LARGEST_SHIFT else 0.0
    clock.latest, clock.behind, clock.rising = time, np.nan, 0


@inlined
def _fall_behind(clock: Any, time: float) -> bool:
    step, clock.behind = time - clock.behind, time
    if step != 0:
        clock.rising = clock.rising + 1 if step > 0 else 1
    if clock.rising < _CONFIRMING_ROWS * (1 if clock.since_late == _LATELY else 2):
        return False
    _set_back(clock, time, clock.rising * step)
    return True


@inlined
def follow(clock: Any, time: float, learn: bool) -> bool:
    """Bring `latest` to the time at which this row is to be tracked. True if the clock proves set back."""
    is_other_pass, clock.is_learning = clock.is_learning != learn, learn
    clock.since_leap = min(clock.since_leap + 1, _LATELY)
    if clock.origin != clock.origin and learn:
        clock.origin = time
    if not time < clock.latest:
        _advance(clock, time)
    elif is_other_pass:  # Scored rows may be from any time.
        _set_back(clock, time, 0.0)
    elif clock.since_leap < _LATELY and _LEAP * abs(time - clock.before_leap) < clock.latest - time:
        # The leap was a wild stamp, and has been reported as a gap.
        clock.latest, clock.since_leap = max(clock.before_leap, time), _LATELY
        clock.step = time - clock.before_leap if time > clock.before_leap else np.nan
    else:
        return _fall_behind(clock, time)
    return False
