"""What the anomaly score says of single channels."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from seenbefore.kernel.anomaly import notes
from seenbefore.kernel.simd.memory import Records

Kind = Literal["odd", "missing", "stuck"]
_KINDS: dict[int, Kind] = {notes.ODD: "odd", notes.MISSING: "missing", notes.STUCK: "stuck"}
_READ = ["row", "kind", "channel", "value", "expected", "spread"]


class Explanation(NamedTuple):
    """The channel behind a row whose `anomaly` is 2 or more, or one that has just proved missing or stuck.

    Example:
        >>> import numpy as np, seenbefore as sb
        >>> rows = np.random.default_rng(0).normal([20, 5], 1, (1000, 2))
        >>> rows[900, 1] = 120
        >>> run = sb.Tracker().update_many(rows, channels=["heat", "watts"])
        >>> (found,) = [one for one in run.explanations if one.row == 900]
        >>> found.kind, found.channel, found.value, round(found.expected)
        ('odd', 'watts', 120.0, 5)
    """

    kind: Kind
    row: int
    channel: str
    value: float
    """For a missing channel, the last that came."""
    expected: float
    size: float
    """`value - expected`, in standard deviations of the channel about that expectation."""


def read(noted: Records, channels: Sequence[str], kinds: Sequence[int] = tuple(_KINDS)) -> list[Explanation]:
    """From notes as the kernel wrote them."""
    wanted = noted[(noted["kind"][:, None] == kinds).any(axis=1)]
    return [
        Explanation(_KINDS[kind], row, channels[channel], value, expected, (value - expected) / spread)
        for row, kind, channel, value, expected, spread in wanted[_READ].tolist()
    ]
