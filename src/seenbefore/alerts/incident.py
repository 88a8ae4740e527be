"""Whether a spike in the quiet period is clearly worse than what began it."""

from dataclasses import dataclass

# The rows just after an alert are still its own.
_OWN_ROWS = 4
# A spike is worse if it scores this many times all since the alert,
_HIGHER = 1.5
# or if it is the first to last this many rows, each this many standard deviations from what was expected.
# That leaves out the wake of a blip, which scores high while the values are back to normal.
_LASTING_ROWS, _FAR = 3, 3.0


@dataclass
class Incident:
    """The spikes since the last alert for one."""

    peak: float = 0.0
    has_lasted: bool = False
    stretch: int = 0
    """How many far rows there were in a row, up to `stretch_end`."""
    stretch_end: int = -1

    def begin(self, anomaly: float) -> None:
        self.peak, self.has_lasted = anomaly, False

    def add(self, row: int, anomaly: float, size: float, alerted: int) -> bool:
        """Take in a spike, and say whether it is worse. The last alert was at the row `alerted`."""
        lasts = False
        if abs(size) >= _FAR:
            self.stretch, self.stretch_end = self.stretch + 1 if row == self.stretch_end + 1 else 1, row
            lasts = self.stretch >= _LASTING_ROWS
        is_worse = anomaly >= _HIGHER * self.peak or (lasts and not self.has_lasted)
        self.peak, self.has_lasted = max(self.peak, anomaly), self.has_lasted or lasts
        return is_worse and row > alerted + _OWN_ROWS
