"""What one tracker knows of its times, outside the kernel."""

import datetime
import logging
from dataclasses import dataclass, field
from typing import Any, Self

from seenbefore.times.order import Order
from seenbefore.times.reading import Kind, Reading

_LOG = logging.getLogger("seenbefore")
_LONGEST_TIMEDELTA = 8e13


@dataclass(slots=True)
class Timeline:
    reading: Reading = field(default_factory=Reading)
    order: Order = field(default_factory=Order)

    def copy(self) -> Self:
        return type(self)(self.reading, self.order.copy())

    def restart(self) -> None:
        self.reading, self.order = self.reading.restarted(), Order()

    @property
    def origin(self) -> float | None:
        """The time of the recording's first row."""
        return None if self.order.first is None else self.order.first[0]

    def is_overlapped_from(self, time: float) -> bool:
        """Whether a file that begins then goes over this recording again. Counts all begin alike."""
        origin = self.origin
        return (
            origin is not None
            and origin <= time <= self.order.latest
            and (self.reading.has_clock or time > origin)
        )

    def to_json(self) -> dict[str, Any]:
        saved: dict[str, Any] = {} if self.reading == Reading() else {"reading": self.reading}
        return saved | ({"order": self.order.to_json()} if self.order.recent else {})

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        reading = Reading.from_json(saved["reading"]) if "reading" in saved else Reading()
        return cls(reading, Order.from_json(saved["order"]) if "order" in saved else Order())


def as_length(seconds: float, kind: Kind) -> datetime.timedelta | float | None:
    """A timedelta, or a number where the times are plain numbers. None for NaN."""
    if seconds != seconds:
        return None
    return seconds if kind is Kind.NUMBER else datetime.timedelta(seconds=min(seconds, _LONGEST_TIMEDELTA))


def warn_of_skipping(rows: str) -> None:
    _LOG.warning(
        "seenbefore: skipping %s no later than the last one tracked; restart() begins another recording", rows
    )


def warn_of_unread(time: Any) -> None:
    _LOG.warning("seenbefore: times like %.60r cannot be read for certain, so rows are counted instead", time)
