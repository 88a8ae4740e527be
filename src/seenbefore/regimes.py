"""The remembered regimes, as the user sees them."""

import datetime
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.wording import counted, lasting
from seenbefore.events import descriptions
from seenbefore.io.times.reading import Kind
from seenbefore.io.times.timeline import as_length
from seenbefore.state import factors, parts
from seenbefore.state.durable import NO_NAME
from seenbefore.state.memory import State

_KEY = ("kind", "channel", "reach")


@dataclass(frozen=True, eq=False)
class Regime:
    """A regime in a tracker's memory, as it was when asked for.

    Example:
        >>> import numpy as np, seenbefore as sb
        >>> watts = np.repeat([5, 120, 5], 200) + np.random.default_rng(0).normal(size=600)
        >>> tracker = sb.Tracker()
        >>> run = tracker.update_many(watts)
        >>> tracker.name(1, "running")
        >>> idle, running = tracker.regimes
        >>> round(idle.mean[0]), idle.visits, running.name
        (5, 2, 'running')
    """

    id: int
    name: str | None
    mean: Floats
    """Of the rows that `hindsight` gives it, in every visit so far, other than those seen with `learn=False`.

    An error code such as -9999 is left out, here and in `spread`: that is, one or two values in a row that
    lie over 100 of the channel's recent standard deviations away. So are a recording's first two values.
    Where a stream is logged on change, both come from a sample in which a value that held counts repeatedly.
    """
    covariance: Floats = field(repr=False)
    """Of the same rows. Correlations are from a sample of recent ones, and zero under `covariance="diag"`."""
    rows: int
    visits: int
    last_seen: int
    """-1 for one that was taught, and has yet to be seen."""
    last_seen_time: Any = field(repr=False)
    usual_duration: float | None = field(repr=False)
    """The mean number of rows in its complete visits, if it has had any. A freak one is cut down."""
    period: Floats = field(repr=False)
    """The rows in each channel's cycle, where it plainly has one. These three need blocks of 16 rows."""
    rising: Floats = field(repr=False)
    """The share of each channel's steps that go up. A flat step counts as half."""
    roughness: Floats = field(repr=False)
    """The usual size of each channel's `x[t] - 2 x[t-1] + x[t-2]`."""

    share: float = field(default=math.nan, repr=False)
    """Its part of the remembered regimes' time where rows have times, and otherwise of their rows."""
    usual_time: datetime.timedelta | float | None = field(default=None, repr=False)
    """The mean length of its complete visits, where rows have times. A number if those are plain numbers."""

    @property
    def spread(self) -> Floats:
        """Each channel's standard deviation."""
        return np.sqrt(np.diag(self.covariance))


def usual_visit(regime: Regime) -> str | None:
    """The tracker's own figure, which `overdue` goes by, as the page and the terminal spell it."""
    if regime.usual_time is not None:
        return lasting(regime.usual_time, in_words=True)
    return None if regime.usual_duration is None else counted(round(regime.usual_duration), "row")


def describe(state: State, names: Sequence[str], time_of: Callable[[int], Any], kind: Kind) -> list[Regime]:
    learned = state.regimes()
    found = parts.by_id(learned)
    means = np.where(found["counts"] > 0, found["means"], state.latest())
    spreads = np.sqrt(found["variances"])
    if state.shape.is_known:
        root = state.shape.known_root()
        covariances = np.tile(root @ root.T, (len(means), 1, 1))
    else:
        products = spreads[:, None] * spreads[..., None]
        covariances = factors.symmetric(found["correlations"], state.width) * products
    keys = list(zip(*(learned[f"summaries.{name}"].tolist() for name in _KEY), strict=True))
    summaries = np.where(found["has_summaries"], found["summaries"], np.nan).tolist()
    shape_features = [descriptions.shape_features(keys, *own) for own in zip(summaries, spreads, strict=True)]
    periods = np.array([[shape_feature.period for shape_feature in own] for own in shape_features])
    periods[descriptions.FEWEST_CYCLES * periods > found["counts"]] = np.nan
    amounts = found["time"] if "time" in found and found["time"].any() else found["rows"]
    usual_times = np.where(found["timed_visits"], found.get("usual_time", np.nan), np.nan).tolist()
    return [
        Regime(
            id=id,
            name=None if found["name"][at] == NO_NAME else names[found["name"][at]],
            mean=means[at],
            covariance=covariances[at],
            rows=int(found["rows"][at]),
            visits=int(found["visits"][at]) if state.rows else 0,
            last_seen=int(found["last_seen"][at]),
            last_seen_time=time_of(int(found["last_seen"][at])),
            usual_duration=float(found["duration"][at]) if found["timed_visits"][at] else None,
            period=periods[at],
            rising=np.array([shape_feature.rising for shape_feature in shape_features[at]]),
            roughness=np.array([shape_feature.roughness for shape_feature in shape_features[at]]),
            share=float(amounts[at] / (amounts.sum() or 1)),
            usual_time=as_length(usual_times[at], kind),
        )
        for at, id in enumerate(found["id"].tolist())
    ]
