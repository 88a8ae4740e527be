"""What the labels know of each channel's values: the latest, the smallest step and the usual range."""

import math

RESERVOIR = 64
TAIL = 1 / 9
LATE, TRIAL, SLOWING = 128, 20, 32
SMALLEST_STEP = 1e-130
STUCK_ROWS, STUCK_BLOCKS = 32, 4
GOLDEN_RATIO, WORD = 2654435769, 2**32


class Signal:
    """One channel, as the labels see it."""

    def __init__(self):
        self.values = []  # One for each row that was not empty. NaN where this channel was missing.
        self.medians = []  # Likewise, of the last three values that were there.
        self.last_three = []
        self.repeats = 0
        self.resolution = 0.0  # The smallest step. Zero until the channel varies.
        self.sampled = {}  # Its value at each member of the reservoir sample.
        self.seen = 0
        self.low = self.high = 0.0  # The usual range.

    def append(self, value, learning):
        self.values.append(value)
        if math.isnan(value):
            self.medians.append(value)
            return
        _, earlier, latest = self.last_three or [value] * 3
        self.last_three = [earlier, latest, value]
        self.seen += 1
        self.medians.append(sorted(self.last_three)[1] if self.seen >= 3 else math.nan)
        if abs(value - latest) > SMALLEST_STEP:
            self.repeats = 0
            if learning:
                self.resolution = min(self.resolution or math.inf, abs(value - latest))
        else:
            self.repeats += 1

    def is_stuck(self, size):
        return self.repeats > STUCK_ROWS + STUCK_BLOCKS * size

    def stand_in(self, row):
        """Whether its latest value has taken the place of a member that it missed."""
        value, count, width = self.values[-1], len(self.sampled), self.high - self.low
        is_due = _scrambled(row) % (1 + count**2 // SLOWING) == 0
        is_taken = not math.isnan(value) and (is_due or not self.low - width <= value <= self.high + width)
        if is_taken:
            self.sample(min(set(range(RESERVOIR)) - self.sampled.keys()))
        return is_taken

    def sample(self, member):
        self.sampled[member] = self.last_three[-1]
        ordered = sorted(self.sampled.values())
        tail = int(TAIL * len(ordered))
        self.low, self.high = ordered[tail], ordered[-1 - tail]

    @property
    def limits(self):
        """The usual range with as much again on each side. Beyond it, a value may be an error code."""
        width = max(self.high - self.low, self.resolution)
        return self.low - width, self.high + width


class Reservoir:
    """Draws rows evenly from the whole stream, as a reservoir would but without chance."""

    def __init__(self):
        self.offered, self.credit = 0, 0.0

    def offer(self, signals):
        seen = [signal for signal in signals if signal.last_three]
        if all(signal.is_stuck(0) for signal in seen):  # An idle machine must not narrow the range.
            return
        member = self._draw()
        if member is not None:
            for signal in seen:
                signal.sample(member)

    def is_late(self, signal, fewer_than=RESERVOIR):
        return self.offered > LATE and len(signal.sampled) < fewer_than

    def _draw(self):
        self.offered += 1
        if self.offered <= RESERVOIR:
            return self.offered - 1
        self.credit += RESERVOIR / self.offered
        if self.credit < 1:
            return None
        self.credit -= 1
        return _scrambled(self.offered) % RESERVOIR


def _scrambled(number):
    mixed = number * GOLDEN_RATIO % WORD
    return ((mixed ^ (mixed >> 15)) * 1540483477 % WORD) >> 13
